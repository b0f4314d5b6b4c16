"""Reductions, groups, weights and fits give what xarray gives for the same text."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from beside_xarray import expect_as_xarray, expect_refused, in_eval, labelled
from programs import job

GRID = {"lat": [60.0, 30.0, 10.0, -5.0], "lon": np.arange(0, 360, 60)}
DAYS = pd.date_range("2000-11-20", periods=90, freq="5D")


def arrays_for(text):
    """Each array that the text uses."""
    regions = labelled(lon=GRID["lon"], lat=GRID["lat"], gaps=0.2, seed=3) // 25
    months = xr.date_range("1990-01", periods=40, freq="MS", calendar="360_day", use_cftime=True)
    arrays = {
        "t": labelled(time=DAYS, **GRID, gaps=0.15),
        "m": labelled(member=[1, 2, 3], time=DAYS, lat=GRID["lat"], gaps=0.1, seed=1),
        "n": labelled("i4", time=DAYS, lat=GRID["lat"], seed=2),
        "s": labelled(time=months, lat=GRID["lat"], seed=4),
        "c": labelled(y=5, x=6).assign_coords(height=2.0, lat=labelled(x=6, y=5, seed=5)),
        "r": regions.rename("r"),
    }
    arrays["t"][:, 0, 0] = np.nan
    used = set(compile(text, "", "exec").co_names)
    return {name: array for name, array in arrays.items() if name in used}


@pytest.mark.parametrize(
    "text",
    [
        't.mean("time")',
        't.sum(("lon", "time"), min_count=400)',
        't.std(dim="lon", ddof=1, skipna=False)',
        "t.max(...)",
        't.count("time")',
        'n.count("lat")',
        '(t / 50).prod("time")',
        'n.prod("lat")',
        'm.argmax("time")',
        't.idxmin("lon")',
        't.idxmax("time").dt.dayofyear',
        't.quantile(0.3, "time", method="hazen")',
        'm.quantile([0.1, 0.9], ("member", "time"))',
        't.groupby("time.month").mean()',
        't.groupby("time.season").std(ddof=1)',
        't.groupby("time.month").first()',
        'm.groupby("time.month").last()',
        'm.groupby("time.month").sum(min_count=7)',
        'm.groupby("time.year").max(("time", "member"))',
        'm.groupby("time.month").count(...)',
        'm.groupby("time.month").quantile([0.25, 0.5])',
        '(m / 50).groupby("time.month").prod()',
        'n.groupby(["time.year", "time.month"]).sum()',
        "t.groupby(r).mean()",
        "t.groupby(r).quantile([0.2, 0.6])",
        't.groupby("time.month") - t.groupby("time.month").mean()',
        'm.groupby("time.season").median() < m.groupby("time.season")',
        'm.groupby("time.month") / m.sel(time="2000").groupby("time.month").max()',
        't.groupby_bins("lat", [-10, 10, 20, 60], labels=[0, 15, 40]).mean()',
        't.resample(time="QS-DEC").mean()',
        'n.resample(time="3D").count()',
        'm.resample(time="2W", closed="left", label="left").min()',
        's.resample(time="YE").var()',
        'n.resample(time="60h").nearest()',
        'm.resample(time="MS").ffill()',
        "t.coarsen(lat=2, lon=3).mean()",
        'c.coarsen(y=2, x=3, boundary="pad").median()',
        "c.groupby(c.lat > 50).mean()",
        "k = n.time.dt.month // 4; n.groupby(k).max()",
        'n.coarsen(time=7, lat=3, boundary="pad").sum()',
        'm.coarsen(time=4, boundary="trim", side="right").max()',
        't.weighted(cos(radians(t.lat))).mean(("lat", "lon"))',
        't.weighted(r.fillna(0)).std("lon")',
        't.weighted(t.lat).sum_of_weights("lat")',
        'n.weighted(n.time.dt.days_in_month).sum("time")',
        'corr(t, m, "time")',
        'xr.cov(t, n, "time", ddof=0)',
        "dot(n, m)",
        'n.dot(r, dim="lat")',
        's.polyfit("time", 1).polyfit_coefficients',
        'm.polyfit("lat", 0).polyfit_coefficients',
    ],
)
def test_as_xarray(text):
    expect_as_xarray(text, rtol=1e-9, **arrays_for(text))


def test_a_fit_with_gaps_is_well_conditioned():
    """Far from 0, and with points in only a corner, normal equations lose every digit."""
    x = 1e4 + np.arange(2000.0)
    exact = xr.DataArray(3 + (x - 1e4) ** 3 / 50, {"x": x}, "x")
    y = exact.where(exact.x < 1e4 + xr.DataArray([8, 2000, 3], dims="cell"))
    got = in_eval('polyval(y.x, y.polyfit("x", 3).polyfit_coefficients)', {"y": y})
    np.testing.assert_allclose(got[:8, :2], exact[:8].broadcast_like(y)[:8, :2], atol=2e-3)
    assert np.isnan(got[:, 2]).all()


@pytest.mark.parametrize(
    "text",
    [
        'w.groupby("time.month") - w.groupby("time.month").mean()',
        'w.transpose("cell", "time").resample(time="MS").std()',
    ],
)
def test_wide_groups_have_the_same_bits_on_any_ranks(text):
    """The result has too many cells for a partial."""
    w = labelled("f4", time=pd.date_range("2001", periods=24, freq="15D"), cell=25000, gaps=0.1)
    alone = expect_as_xarray(text, w=w)
    xr.testing.assert_equal(in_eval(text, {"w": w}, "--memory 16MiB", ranks=3), alone)


@pytest.mark.parametrize("method", ["mean()", "count()", "max(skipna=False)", "sum(...)"])
def test_large_regions_are_reduced_in_pieces(method):
    w = labelled(time=3, lat=70, lon=90, gaps=2e-4)
    r = (labelled(lat=70, lon=90, gaps=0.1, seed=1).clip(0, 80) // 30).rename("r")
    expect_as_xarray(f"w.groupby(r).{method}", w=w, r=r)


def test_bins_are_labelled_by_their_intervals():
    got = in_eval('n.groupby_bins("lat", [-5, 10, 60], right=False).count(...)', arrays_for("n"))
    assert got.to_series().to_dict() == {"[-5, 10)": 90, "[10, 60)": 180}


def test_by_groups_a_later_axis():
    m = arrays_for("m")["m"]
    got = in_eval('nanmean(m, axis="time", by=m.time.month)', {"m": m})
    np.testing.assert_allclose(got, m.groupby("time.month").mean().transpose("month", ...))


def test_a_product_of_integers_overflows_unless_one_is_zero():
    np.save("k.npy", np.array([2**40, 2**40, 0]))
    assert job("eval 'prod(k)' k=k.npy")["result"]["value"] == 0
    expect_refused("n.prod()", "the product overflows int64", **arrays_for("n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('t.mean("level")', "the axes are time, lat, lon"),
        ("t.weighted(r).mean()", "a weight is NaN"),
        ('t.groupby("time.month") - t.mean("time")', "there is no axis 'month'"),
        ("t.head(time=40).groupby(t.time.tail(40).dt.month).mean()", "at position 0"),
        ("t.groupby_bins(t.lat.assign_coords(lat=t.lat + 1), 2).mean()", "at position 0"),
        ("t.coarsen(lon=4).mean()", "lon has 6 values"),
        ('t.groupby_bins("lat", [70, 80]).mean()', "no value is in any group"),
        ('t.polyfit("lat", 4)', "5 different coordinates"),
    ],
)
def test_refusals(text, message):
    expect_refused(text, message, **arrays_for(text))
