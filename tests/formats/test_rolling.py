"""Windows, scans and ranks along a named axis, beside xarray."""

import re

import netCDF4
import numpy as np
import pandas as pd
import pytest
from beside_xarray import expect_as_xarray, expect_refused, in_eval, labelled
from programs import attempt, job

DAYS = pd.date_range("2001-11-20", periods=90)
SMALL_BOXES = "--chunk-size 2KiB"


def grid(dtype="f8", gaps=0.2):
    return labelled(dtype, gaps=gaps, time=DAYS, lat=[30.0, 10, -5], lon=np.arange(11) * 30.0)


@pytest.mark.parametrize(
    "statistic", ["sum", "mean", "count", "prod", "min", "max", "std", "var", "median"]
)
@pytest.mark.parametrize(
    ("window", "dtype"),
    [
        ("time=5", "f4"),
        ("lon=4, center=True, min_periods=2", "f8"),
        ('{"time": 6, "lon": 3}, min_periods=9, center={"time": True}', "f8"),
    ],
)
def test_rolling_statistics(statistic, window, dtype):
    expect_as_xarray(f"t.rolling({window}).{statistic}()", t=grid(dtype), options=SMALL_BOXES)


@pytest.mark.parametrize(
    "text",
    [
        "t.rolling(time=1).mean()",
        "t.rolling(time=100, min_periods=3, center=True).sum()",
        "t.rolling(lat=7, min_periods=1).median()",
        "t.rolling(time=3, min_periods=1).std(ddof=1)",
        "t.rolling(time=3, lat=2, lon=4, center=True, min_periods=1).var()",
        "(t > 50).rolling(time=4).sum()",
        't.rolling(time=4, center=True).construct("w")',
        't.rolling(lon=3).construct(lon="w", stride=4, fill_value=0.1)',
        't.rolling(time=3, lon=2).construct({"time": "a", "lon": "b"}, stride={"time": 7})',
        '(t > 50).rolling(time=3).construct("w", fill_value=False)',
        't.cumsum(["time", "lon"])',
        't.cumsum(dim="time", skipna=False)',
        '(t / 50).cumprod("lon")',
        "t.cumsum()",
        't.ffill("time")',
        't.bfill("lon")',
        't.ffill("lon", limit=1)',
        't.bfill("time", 2)',
        't.ffill("time", limit=0)',
    ],
)
def test_along_an_axis(text):
    expect_as_xarray(text, t=grid(gaps=0.5), options=SMALL_BOXES)


def test_a_window_owes_nothing_to_values_outside_it():
    t = labelled(time=200)
    t[[20, 60, 100, 140]] = [1e18, np.inf, np.nan, -np.inf]
    windows = np.lib.stride_tricks.sliding_window_view(t.values, 7)
    for name in ["sum", "max", "var"]:
        with np.errstate(invalid="ignore"):
            want = getattr(windows, name)(1)
        got = in_eval(f"t.rolling(time=7).{name}()", {"t": t})
        np.testing.assert_allclose(got[6:], want, 1e-13)


def test_no_bit_of_a_window_depends_on_boxes_or_ranks():
    text = "t.rolling(time=37, lon=3, min_periods=1).std() + t.rolling(time=9).mean()"
    arrays = {"t": grid(gaps=0.02)}
    np.testing.assert_array_equal(in_eval(text, arrays, SMALL_BOXES, 3), in_eval(text, arrays))


def test_gaps_are_filled_across_the_blocks_of_a_long_axis():
    t = labelled(gaps=0.998, time=40_000)
    expect_as_xarray('t.ffill("time") - t.bfill("time")', t=t)


@pytest.mark.parametrize("length", [1, 51, 129, 1000])
@pytest.mark.parametrize(("dtype", "pct"), [("f4", False), ("f8", True), ("i8", True)])
def test_ranks(length, dtype, pct):
    t = labelled(gaps=0 if dtype == "i8" else 0.2, step=2, number=length, lon=9).round()
    t = t.astype(dtype)
    if dtype != "i8":
        t[0, :, 0] = np.nan
        t[1, 0, :2] = [np.inf, -np.inf]
    expect_as_xarray(f't.rank("number", pct={pct})', t=t)


def test_only_units_that_still_hold_are_kept():
    arrays = {"t": grid().assign_attrs(units="K")}
    assert in_eval("t.rolling(time=3).mean()", arrays).attrs["units"] == "K"
    assert "units" not in in_eval("t.rolling(time=3).var()", arrays).attrs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t.rolling(day=3).sum()", "no axis 'day'"),
        ("t.rolling(time=0).sum()", "1 or more"),
        ("t.rolling().sum()", "rolling(time=5)"),
        ("t.rolling(time=3, min_periods=0).sum()", "min_periods"),
        ('t.rolling(time=3).construct("lat")', "'lat' already"),
        ("t.rolling(time=3).construct()", "give a name"),
        ("t.rolling(time=3).mean(ddof=1)", "ddof"),
        ('t.ffill("time", limit=-1)', "limit"),
    ],
)
def test_refusals(text, message):
    expect_refused(text, message, t=grid())


RUNS = 'b = p < 55; c = b.cumsum("time"); run = c - c.where(~b).ffill("time").fillna(0); '
WINDOWS = 'p.rolling(time=5, center=True).construct("w").groupby("time.dayofyear")'


@pytest.mark.parametrize(
    ("text", "copies"),
    [
        ('p.rolling(time=5).sum().max("time")', 1),
        ('p.rolling(time=31).sum().resample(time="YS").max()', 0),
        (RUNS + 'run.groupby("time.year").max()', 1),
        (WINDOWS + '.quantile(0.9, ("time", "w"))', 1),
    ],
)
def test_nothing_large_is_stored_but_the_input(text, copies):
    # A plan needs only the shape, so this file has just one map.
    with netCDF4.Dataset("maps.nc", "w") as file:
        for name, length in {"time": 3652, "lat": 180, "lon": 360}.items():
            file.createDimension(name, length)
            file.createVariable(name, "f8", name)[:] = np.arange(length)
        file["time"].units = "days since 2001-01-01"
        chunks = {"zlib": True, "chunksizes": (1, 180, 360)}
        file.createVariable("p", "f4", tuple(file.dimensions), **chunks)[0] = 1
    plan = attempt(f"gpubatch eval '{text}' p=maps.nc:p -o result.nc --dry-run")
    assert plan.returncode == 0, plan.stderr
    kept = re.findall(r"(?m)^ +\d+ +(.*keep an array), over 3652x(\S+)", plan.stdout)
    assert kept == [("keep an array", "180x360")] * copies

    p = labelled("f4", time=pd.date_range("2001-01-01", periods=800), lat=5, lon=30)
    p.encoding = {"zlib": True, "chunksizes": (1, 5, 30)}
    # NumPy's quantile of float32 is float64, but it subtracts in float32.
    expect_as_xarray(text, p=p, rtol=1e-6, options="--chunk-size 64KiB")


def test_windows_feed_long_groups_of_compressed_maps():
    with netCDF4.Dataset("maps.nc", "w") as file:
        for name, length in {"time": 730, "lat": 360, "lon": 370}.items():
            file.createDimension(name, length)
            file.createVariable(name, "f8", name)[:] = np.arange(length)
        file["time"].units = "days since 2001-01-01"
        maps = file.createVariable(
            "p", "f4", tuple(file.dimensions), zlib=True, chunksizes=(5, 360, 370), fill_value=-1
        )
        maps[360:370] = np.arange(10.0)[:, None, None] * np.ones((360, 370))
    job("""eval 'p.rolling(time=5).sum().resample(time="YS").max()' p=maps.nc:p -o result.nc""")
    with netCDF4.Dataset("result.nc") as file:
        assert [set(year.ravel()) for year in file["p"][:]] == [{10}, {35}]
