"""Axes meet by name, labels are matched, and coordinates follow their axes, as in xarray."""

import math

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from beside_xarray import command, expect_as_xarray, expect_refused, in_eval, in_xarray, labelled
from programs import job

TIME = pd.date_range("2000-01-30", periods=5)
LAT, LON = [-20.0, 0, 20, 40], [0.0, 90, 180, 270]
T = labelled(time=TIME, lat=LAT, lon=LON, gaps=0.2)
CURVED = labelled(time=TIME, y=3, x=4).assign_coords(
    nav_lat=labelled(y=3, x=4, seed=1).variable,
    width=("x", [1.0, 2, 4, 8]),
    height=2.0,
)
ARRAYS = {
    "t": T,
    "u": labelled(lon=LON[::-1], time=TIME[[2, 0, 1, 4, 3]], lat=LAT, seed=1),
    "w": labelled(lat=LAT, seed=2),
    "m": labelled(lon=LON, lat=LAT[::-1], seed=3),
    "e": labelled(member=3, seed=4),
    "k": labelled("i2", time=TIME, lat=LAT),
    "c": CURVED,
}


def inputs_of(text):
    names = compile(text, "", "exec").co_names
    return {name: array for name, array in ARRAYS.items() if name in names}


@pytest.mark.parametrize(
    "text",
    [
        "t * w",
        "t - u",
        "t > u",
        "hypot(t, m)",
        "w * e",
        "t * e",
        "cos(radians(t.lat))",
        "m * t.lat",
        "t.mean('lat') * t.mean('lon')",
        "abs(t - t.rename(lat='other')).mean(('lat', 'other'))",
        "t.clip(w, 70)",
        "c * cos(radians(c.nav_lat))",
        "c['nav_lat'] + c.width + c.height",
        "c.mean('time')",
        "c.mean('y')",
        "c[:, 1:, ::2].transpose('x', ...)",
        "c.isel(y=1)",
        "c[2, :, -1]",
        "c[:, 0] - c[:, 1]",
        "c.isel(y=2).isel(x=1)",
        "c.isel(x=[3, 0]).rename(nav_lat='lat', x='i')",
        "c.drop_vars(['nav_lat', 'time'])",
        "c.reset_coords(drop=True) * c.x",
        "c.swap_dims(x='width')",
        "c.assign_coords(twice=2 * c.nav_lat, run='a', row=('y', [5, 6, 7]))",
        "c.expand_dims('height').squeeze()",
        "w.expand_dims(member=['a', 'b'], axis=1)",
        "e.broadcast_like(m) + t.sizes['time']",
        "t.assign_coords(lon=(t.lon + 180) % 360 - 180).load()",
        "t.where(w > 50)",
        "k.where(k > 50)",
        "t.where(k > 50, -w)",
        "t.where((t.lat > 0) & (t.lon != 90), drop=True)",
        "xr.where(t > 50, w, 0)",
        "t.fillna(m)",
        "t.isnull() ^ k.notnull()",
        "t.round().isin([40, 50, 51, nan])",
        "k.isin(arange(0, 100, 3))",
        "t.fillna(0).astype(int) + k.astype('f4')",
        "concat([t, t * 2], 'member')",
        "concat([t[:2], u.sortby('time').isel(time=[3, 4])], dim='time')",
        "concat([c.isel(x=0), c.isel(x=2)], 'side').drop_vars('nav_lat', errors='ignore')",
    ],
)
def test_as_xarray(text):
    expect_as_xarray(text, **inputs_of(text))


@pytest.mark.parametrize(
    ("text", "theirs"),
    [
        ("w * t.chunk(time=2)", "t * w"),
        ("t.where(u > 50, m)", "t.where(u.reindex_like(t) > 50, m.reindex_like(t))"),
        ("t - mean(u.transpose(1, 0, 2), axis=0, keepdims=True)", "t - u.mean('time')"),
        ("average(u, axis=2, weights=w)", "u.weighted(w).mean('lat')"),
        ("t[1:] - t[:-1]", "t.diff('time')"),
    ],
)
def test_beyond_xarray(text, theirs):
    expect_as_xarray(text, theirs=theirs, **inputs_of(text))


def test_a_coordinate_keeps_its_place_against_an_array_without_names():
    got = in_eval("t.lat * t.values", {"t": T})
    np.testing.assert_array_equal(got, T * T.lat)


def test_large_operands_stream_on_several_ranks():
    f = labelled(time=40, number=6, lat=np.arange(30.0), lon=50)
    m = labelled(lon=50, lat=np.arange(30.0)[::-1], seed=1)
    text = "abs(f * m - f.rename(number='other')).mean(('number', 'other'))"
    expect_as_xarray(text, ranks=2, options="--memory 16M", f=f, m=m)


@pytest.mark.parametrize(
    ("other", "text", "parts"),
    [
        (T.isel(lat=[0, 1, 2]), "t - o", ["axis lat has 4 labels from -20 to 40", "align(a, b)"]),
        (T.assign_coords(lat=T.lat + 1), "t - o", ["lat = -19", "align(a, b)"]),
        (T.assign_coords(lon=T.lon - 180), "t - o", ['(lon=v.lon % 360).sortby("lon")']),
        (T.isel(lat=[0]), "t.fillna(o)", ["just -20", '.squeeze("lat")']),
        (T, "t.isel(lat=slice(1, 4)) - o.isel(lat=slice(3))", ["lat = 0", "lat = -20"]),
        (T, "t.rename(lat='lon') + o", ["'lon' is taken"]),
        (T, "t.assign_coords(lat=[1, 2]) + o", ["lat needs the shape (4,)"]),
        (T, "(t + o).astype(int)", ["int64 cannot hold"]),
    ],
)
def test_refusals_say_the_way_out(other, text, parts):
    expect_refused(text, *parts, t=T, o=other)


def test_axes_of_length_1_in_another_order_keep_their_names():
    point = labelled(lat=[10.0], lon=[20.0])
    expect_as_xarray("a + b", a=point, b=point.T)


def test_one_grid_meets_itself_from_minus_180():
    east = labelled(lat=[0.0, 10], lon=[0.0, 90, 180, 270])
    west = (2 * east).assign_coords(lon=[0.0, 90, -180, -90]).sortby("lon")
    for array in east, west:
        array.lon.attrs["units"] = "degrees_east"
    expect_as_xarray("e - w", theirs="-e", e=east, w=west)
    expect_as_xarray("w - e", theirs="w / 2", e=east, w=west)


def test_a_named_file_gives_its_variables():
    d = xr.Dataset({"t2m": T, "area": ARRAYS["w"]})
    expect_as_xarray("d.t2m * d['area'] * d.lon", d=d)
    expect_refused("d.t2n", "no 't2n'", "t2m", d=d)


def test_stacked_files_may_run_the_other_way():
    field = ARRAYS["m"].rename("v")
    field.to_netcdf("run1.nc")
    field[::-1, ::-1].to_netcdf("run2.nc")
    assert job("eval 'max(ptp(x, axis=0))' run*.nc --stack")["result"]["value"] == 0


def test_error_functions():
    x = xr.DataArray([-3.0, 0, 0.5, 6], dims="i")
    got = job(command("erf(x), erfc(x)", {"x": x}))["result"]["results"]
    for result, function in zip(got, [math.erf, math.erfc], strict=True):
        np.testing.assert_allclose(result["value"], [function(v) for v in x.values], 1e-14)


@pytest.mark.parametrize(
    "text",
    [
        "v.fillna(-1).astype(int)",
        "v.where(n > 2, n)",
        "n.where(v.notnull()).isna()",
        "v.clip(lower=1, upper=3).round(1).fillna(9)",
        "v.isin([2.5, nan])",
        "name.fillna('b').isin(['b', 'z'])",
        "name.isnull()",
    ],
)
def test_columns_as_in_pandas(text):
    table = pd.DataFrame(
        {"v": [0.54, None, 2.5, 7], "n": [1, 2, 3, 1], "name": ["c", "a", None, "z"]}
    )
    table.to_csv("table.csv", index=False)
    want = eval(text, {"nan": np.nan} | dict(table.items()))
    assert job(f'eval "{text}" table.csv')["result"]["value"] == want.tolist()


@pytest.mark.parametrize(
    "name",
    [
        "sum",
        "prod",
        "mean",
        "var",
        "std",
        "min",
        "max",
        "amax",
        "cumsum",
        "cumprod",
        "median",
        "average",
    ],
)
def test_numpys_functions_skip_nan_where_they_call_xarrays_method(name):
    t = labelled(gaps=0.2, time=range(6), lat=range(4))
    for text in f"np.{name}(t, axis=0)", f"np.{name}(t.values, axis=0)":
        job(f"{command(text, {'t': t})} -o o.npy")
        np.testing.assert_allclose(np.load("o.npy"), in_xarray(text, {"t": t}), 1e-12)


@pytest.mark.parametrize(
    "text",
    [
        "xr.ones_like(t).where(t > 50).sum('time')",
        "xr.zeros_like(t > 50)",
        "xr.full_like(t.count('time'), -3)",
        "xr.full_like(t.astype('f4'), 0.1) > 0.1",
        "xr.full_like(t, np.nan).isnull().sum()",
        "t.isel(time=0) * xr.ones_like(t.time.dt.day)",
    ],
)
def test_arrays_of_one_value(text):
    expect_as_xarray(text, t=T)


def test_integers_are_not_filled_with_nan():
    expect_refused("xr.full_like(t.count('time'), np.nan)", "int64 cannot hold", t=T)
