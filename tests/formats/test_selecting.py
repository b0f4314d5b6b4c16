"""Selecting, moving and interpolating along named axes, beside xarray and NumPy."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from beside_xarray import command, expect_as_xarray, expect_refused, labelled
from programs import job

DAYS = pd.date_range("2003-01-20", periods=60, unit="ns")
LAT = np.array([60, 40.5, 30, 10, -5, -20.0])
LON = np.arange(0, 360, 45.0)


def arrays_in(text):
    t = labelled(gaps=0.02, time=DAYS, lat=LAT, lon=LON)
    station = {"station": ["a", "b", "c"]}
    months = xr.date_range("1990-01-01", periods=30, freq="MS", calendar="noleap", use_cftime=True)
    every = {
        "t": t,
        "u": labelled(seed=1, time=DAYS[40:] + pd.Timedelta("10D"), lat=LAT[::-1][1:], lon=LON),
        "n": labelled(time=months, lat=LAT),
        "k": labelled("i2", x=np.float32([0.1, 0.2, 0.3, 0.4, 0.7]), y=4),
        "h": labelled("f4", x=np.float32([0.1, 0.2, 0.3, 0.4, 0.7]), name=["p", "r", "q"]),
        "f": labelled(time=DAYS[:5], step=pd.to_timedelta([1, 2, 9], "D")),
        "la": xr.DataArray([41.0, -19, 12], station),
        "lo": xr.DataArray([300.0, 10, 50], station),
    }
    words = "".join(c if c.isalnum() else " " for c in text).split()
    return {name: array for name, array in every.items() if name in words}


SELECTING = [
    't.sel(time=slice("2003-01-30", "2003-02"), lat=slice(45, 0), lon=90)',
    't.sel(time="2003-02-03", lon=[90, 0, 90], drop=True)',
    't.sel(time="2003-02", lat=slice(-10, None, -2))',
    't.sel(time=["2003-02-03", "2003-01-21"]).sel({"lat": 30})',
    't.sel(lat=[20, 35], lon=[22.5, 400], method="nearest")',
    't.sel(lat=[20, 35], lon=100, method="ffill")',
    't.sel(time="2003-02-03T05", method="bfill", tolerance="1D")',
    "t.sel(time=t.time.dt.month == 2, lat=t.lat > 0)",
    't[t.time.dt.day != 25].sel(time="2003-02-03")',
    't[t.time.dt.month == 2].sel(time=slice("2003-01-30", "2003-02-20"))',
    't.sel(lat=la, lon=lo, method="nearest")',
    '(t * t.lat).isel(time=slice(3, 50)).sel(lon=lo, lat=la, method="nearest")',
    'g = t.assign_coords(height=t.lat * t.lon); g.sel(lat=la, lon=lo, method="nearest")',
    't.rename(time="valid").sel(valid=f.time + f.step)',
    'c = t.groupby("time.month").mean(); t - c.sel(month=t.time.dt.month)',
    't.isel(time=t.fillna(0).argmax("time"))',
    'n.sel(time="1991-02-01")',
    'n.sel(time=slice("1991", None))',
    'h.sel(x=slice(0.1, 0.3), name=["q", "p"])',
    'h.sel(x=0.7, name=slice("r", "q"))',
    "k.sel(y=[-1, 0]).isel(x=slice(None, None, -2))",
    't.mean("time").isel(lat=[4, 0], lon=-1)',
    't.mean("lon").isel(time=[5, 3, 3, 40])',
    't.cumsum("time").isel(time=[9, 2], lon=[1, 7, 2])',
    't.transpose("lon", "time", "lat").isel(time=[9, 2, 4], lon=3)',
    "t[3, :, -1] - t[4, :, -1]",
    "t[[3, 1], :, [0, 5, 2]]",
    "t[:, ::-1].where(t.lat > 20)",
    "t.where(t.lat[::-1] > 20)",
    't[:, ::-1].weighted(t.lat + 30).mean("lat")',
    't[::-1].cumsum("time")[::-1] - t',
    "t.drop_sel(lat=[30, 60]).drop_isel(lon=2).head(time=7).tail(3).thin(lon=2)",
    't.sortby(["lat", -t.lon])',
    'h.sortby("name", ascending=False)',
    't.dropna("time")',
    't.dropna("lon", thresh=353)',
    "a, b = align(t, u); a - b",
    'a, b = align(t, u, join="outer"); b',
    'a, b = xr.align(t, u, join="right", fill_value=0); a',
    "k.reindex(x=k.x[::2] * 2)",
    't.reindex(lat=[61, 29, 20], method="nearest", tolerance=2)',
    "u.reindex_like(t)",
]
MOVING = [
    "t.shift(time=2, lon=-3)",
    "k.shift(x=1)",
    "k.shift(y=-9, fill_value=7)",
    "t.roll(lon=3) - t.roll(lon=-1, time=61)",
    "t.roll(lon=3, roll_coords=True)",
    "t.pad(lat=(1, 2))",
    "k.pad(y=2, constant_values=0)",
    *(f'k.pad(y=(9, 2), x=1, mode="{it}")' for it in ["edge", "wrap", "reflect", "symmetric"]),
    't.diff("time").diff("lat", 2)',
    'k.diff("x", label="lower")',
]
BETWEEN = [
    "t.interp(lat=[70, 50, -20, 30, 11], lon=100.5)",
    't.interp(time=["2003-02-01T06", "2003-01-01"])',
    't.interp(lat=[35.25, 80, 0], method="nearest")',
    't.interp(lat=[70, 0], kwargs={"fill_value": "extrapolate"})',
    "t.interp(lat=la, lon=lo)",
    "t.interp(lat=la)",
    "h.assign_coords(x=arange(5) / 4).interp(x=[0.15, 0.5])",
    'h.interp(x=[0.16, 0.5], method="nearest")',
    "k.interp(y=1.5)",
    "t.assign_coords(zone=t.lat * 0).interp(lat=[70, 20])",
    "u.interp_like(t)",
    't.differentiate("lat")',
    't.differentiate("lon", edge_order=2)',
    't.differentiate("time")',
    'n.differentiate("time", 2, "D")',
    'h.differentiate("x")',
    't.integrate("lat")',
    'n.integrate("time")',
    'f.integrate("step", "D")',
    'h.integrate("x")',
]


@pytest.mark.parametrize("text", SELECTING + MOVING + BETWEEN)
def test_as_xarray(text):
    expect_as_xarray(text, **arrays_in(text))


@pytest.mark.parametrize(
    "text, message",
    [
        ("t.sel(lat=slice(0, 45))", "60, 40.5, 30, 10, -5, -20; give its ends in that order"),
        ('t.sel(time="2004")', "60 labels, rising from 2003-01-20 to 2003-03-20"),
        ("t.sel(lat=31)", "there is no label 31"),
        ("t.sel(time=3)", "3 is a number"),
        ('t.sel(lat=35, method="nearest", tolerance=1)', "no label is near enough to 35"),
        ("t.isel(lat=[6])", "6 is outside an axis of length 6"),
        ('a, b = align(t, u, join="exact"); a', "the labels differ"),
        ('t.interp(lat=3, method="cubic")', "linear, nearest"),
    ],
)
def test_refusal_says_what_the_axis_holds(text, message):
    expect_refused(text, message, **arrays_in(text))


@pytest.mark.parametrize(
    "text",
    [
        "x[[4, -1, 0]]",
        "x[:, [2, 0], [1, 3]]",
        "x[[1, 0], :, 2]",
        "x[1, :, [3, 0]]",
        "x[:, np.arange(4).reshape(2, 2) % 3]",
        "x[..., x[0, 0] > 0]",
        "np.take(x, [5, 70])",
        "np.take(x, 2, axis=1)",
        "np.roll(x, 7)",
        "np.roll(x, (1, -2), (0, 2))",
        "np.diff(x, 2) + np.diff(x, axis=0).sum()",
    ],
)
def test_as_numpy(text):
    x = np.random.default_rng(0).normal(size=(6, 3, 5))
    np.save("x.npy", x)
    job(f"eval '{text}' x.npy -o result.npy")
    np.testing.assert_allclose(np.load("result.npy"), eval(text), 1e-12, strict=True)


@pytest.mark.parametrize(
    "text, share",
    [
        ('t.sel(time="2003-02-01").sum()', 1 / 60),
        ('(t * 2).mean("time").sel(lat=30, lon=slice(0, 50))', 1 / 24),
        ('t.cumsum("time").sel(lat=30, lon=45)', 1 / 48),
        ("t.isel(time=[1, 30, 31, 59]).sum()", 1 / 5),
        ("t[:, 2, 3]", 1 / 48),
        ("t[t.time.month == 1].sum()", 1 / 3),
        ("t.interp(lat=[50, 20, 0], lon=[10, 100, 200, 300])", 1),
    ],
)
def test_reads_only_what_is_selected(text, share):
    t = arrays_in("t")["t"]
    t.encoding = {"zlib": True, "chunksizes": (10, 1, 2)}
    record = job(command(text, {"t": t}) + " -o result.nc")
    assert 0 < record["plan"]["bytes_read"] <= share * t.nbytes


@pytest.mark.parametrize(
    "text",
    [
        "t.isel(time=arange(300) * 77 % 290).roll(lon=5) - 1",
        't.cumsum("time").shift(time=3).differentiate("time").interp(lon=arange(50) * 1.3)',
        'm = t.isel(time=slice(0, 9)).mean("lat"); m.isel(time=arange(20000) % 9)',
    ],
)
def test_large_on_ranks(text):
    t = labelled(time=np.arange(300.0), lat=np.arange(60.0), lon=np.arange(70.0))
    t.encoding = {"zlib": True, "chunksizes": (20, 30, 35)}
    expect_as_xarray(text, options="--memory 64M", ranks=2, t=t)


def test_aligned_arrays_meet_though_each_lacks_some_stations():
    x = labelled(station=np.arange(5)).assign_coords(zone=("station", np.arange(5) * 2))
    text = 'a, b = align(x[::2], x[1:], join="outer"); a + b'
    expect_as_xarray(text, theirs=f"{text[:-5]}(a + b).assign_coords(zone=x.zone)", x=x)
