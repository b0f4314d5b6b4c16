"""The corners of the formula language, where an answer could be wrong without a word."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from programs import attempt, expect_job_refusal, job, sample, write_netcdf


def run(formula, arguments):
    return job(f"eval {shlex.quote(formula)} {arguments}")


def value(formula, arguments):
    record = run(formula, arguments)
    assert not record["warnings"]
    result = record["result"]
    return [one["value"] for one in result["results"]] if "results" in result else result["value"]


def refused(formula, arguments, *parts):
    expect_job_refusal(f"eval {shlex.quote(formula)} {arguments}", *parts)


@pytest.fixture
def sales():
    Path("s.csv").write_text(
        "year,shop,k,v\n2020,A,1,1\n2020,B,2,10\n2021,B,2,20\n2021,C,,300\n", encoding="utf-8"
    )
    return "s.csv"


@pytest.fixture
def grids():
    """`b` is `a` with its latitudes reversed, `c` has others, and `d` has them last."""
    values = sample((4, 3, 2), "f8")
    for name, stored, latitudes, dims in [
        ("a", values, [-30, 0, 30], ["time", "lat", "lon"]),
        ("b", values[:, ::-1], [30, 0, -30], ["time", "lat", "lon"]),
        ("c", values, [1, 2, 3], ["time", "lat", "lon"]),
        ("d", values.transpose(0, 2, 1), [-30, 0, 30], ["time", "lon", "lat"]),
    ]:
        coords = {
            "time": (np.arange(4.0), {"units": "days since 2000-01-01"}),
            "lat": (np.array(latitudes, "f8"), {}),
            "lon": (np.array([5.0, 15.0]), {}),
        }
        write_netcdf(f"{name}.nc", stored, dims, coords)
    np.save("one", np.ones(1))
    return values


def grids_in(formula):
    files = {"w": "one.npy", "a": "a.nc", "b": "b.nc", "c": "c.nc", "d": "d.nc"}
    return " ".join(f"{name}={files[name]}" for name in set(re.findall(r"\b[wa-d]\b", formula)))


@pytest.mark.parametrize(
    ("formula", "part"),
    [
        ("a=year==2020; b=~a; sum(v[b], by=shop[b]) / sum(v[a], by=shop[a])", "groups differ"),
        ("m=v>100; sum(v[m], by=shop[m]) / sum(v, by=shop)", "groups differ"),
        ("m=v>999; sum(v[m], by=shop[m]) / sum(v, by=shop)", "no more keys"),
        ("sum(v, by=year), sum(v, by=v>15)", "groups differ"),
        ("sum(v, by=year)[::-1] - sum(v, by=year + 5)[::-1]", "groups differ"),
        ("v - mean(v, by=-v)", "keepdims=True"),
        ("v.values.where(v > 18, 0)", "where(condition, x, y)"),
        ("v.shape", "x.shape[0]"),
    ],
)
def test_what_would_meet_wrongly_is_refused(sales, formula, part):
    refused(formula, f"{sales} -o out.csv", part)


def test_groups_with_the_same_keys_meet(sales):
    shares = "sum(where(year == 2020, v, 0), by=shop) / sum(v, by=shop)"
    assert value(shares, sales) == [1, 1 / 3, 0]
    assert value("g = sum(v, by=year); g[1:] - g[:-1], len(g), g.size", sales) == [[309], 2, 2]
    assert value("m = v > 0; sum(v, by=shop), sum(v[m], by=shop[m])", f"{sales} -o out.npy")
    assert np.load("out.npy").tolist() == [[1, 1], [30, 30], [300, 300]]


def test_a_saved_climatology_meets_the_groups_of_its_months(grids):
    run("mean(a, axis=0, by=a.time.day % 2)", "a=a.nc -o saved.nc")
    assert value("max(abs(mean(a, axis=0, by=a.time.day % 2) - s))", "a=a.nc s=saved.nc") == 0
    refused("mean(a, axis=0, by=a.time.day // 3 + 7) - s", "a=a.nc s=saved.nc", "--ignore-labels")


def test_a_filter_may_leave_no_groups(sales):
    start = "m = v > 999; g = sum(v[m], by=shop[m]); "
    empty = "g + 1, ptp(v[m], by=shop[m]), g[g > 0], g[:], g[:, None] * [1, 2]"
    assert value(start + empty, sales) == [[]] * 5
    assert value(start + "sum(g), len(g), isnan(mean(g)), any(g)", sales) == [0, 0, True, False]


def test_groups_meet_vectors_before_their_keys_are_found(sales):
    start = "g = sum(v, by=int64(v > 5) + (v > 99)); "
    assert value(start + "sum(g[arange(3) < 2])", sales) == 31
    assert value(start + "g - mean(g, by=[0, 0, 1], keepdims=True)", sales) == [-14.5, 14.5, 0]
    assert value("m = v > 0; sum(mean(v, by=shop)[sum(v[m], by=shop[m]) > 5])", sales) == 315


def test_a_missing_key_is_named_only_in_rows_that_the_mask_keeps(sales):
    assert value("m = v < 99; sum(v[m], by=k[m])", sales) == [1, 30]
    assert "no k" in run("m = v > 5; sum(v[m], by=k[m])", sales)["warnings"][0]


@pytest.mark.parametrize(
    "formula", ["max(w * abs(a - b))", "max(abs(a - d))", "sum(a[b > 50]) - sum(a[a > 50])"]
)
def test_inputs_that_meet_are_reordered(grids, formula):
    assert value(formula, grids_in(formula)) == 0


@pytest.mark.parametrize("formula", ["t - m", "m - t", "t[1:] * w[:, None]", "t.max(axis=2) - z"])
def test_grids_that_share_some_axes_are_matched(grids, formula):
    t = xr.load_dataarray("a.nc", decode_times=False)
    turned = t[::-1, ::-1, ::-1]
    arrays = {"t": t, "m": turned.sum("time"), "w": turned.lat * 2.0, "z": turned.min("lon")}
    used = set(re.findall(r"\b[tmwz]\b", formula))
    for name in used:
        arrays[name].rename("v").to_netcdf(f"{name}.nc")
    run(formula, " ".join(f"{name}={name}.nc" for name in used) + " -o out.nc")
    found = xr.load_dataarray("out.nc", decode_times=False)
    expected = eval(formula.replace("[:, None]", ""), arrays)
    xr.testing.assert_allclose(found, expected.transpose(*found.dims))


def test_inputs_that_fit_stay_as_they_are_stored(grids):
    assert value("max(abs(a[:, ::-1] - b))", "a=a.nc b=b.nc") == 0
    assert value("max(a), max(d, axis=(0, 1))", "a=a.nc d=d.nc")[1] == grids.max((0, 2)).tolist()
    assert value("max(a[1:] - c[:-1, 0, 0, None, None])", "a=a.nc c=c.nc") == np.max(
        grids[1:] - grids[:-1, :1, :1]
    )


@pytest.mark.parametrize("formula", ["a[:, 1:] - c[:, 1:]", "sum(a[c > 50])", "a[0], c[0]"])
def test_other_coordinates_are_refused_in_slices_masks_and_tables(grids, formula):
    refused(formula, f"{grids_in(formula)} -o out.npy", "lat", "--ignore-labels")


def test_a_coordinate_makes_no_outer_product_with_its_own_axis(grids):
    found = value("max(a, axis=(0, 2)) * a.lat", "a=a.nc")
    assert found == (grids.max((0, 2)) * [-30, 0, 30]).tolist()
    refused("a[0] * a.lat[:, None]", "a=a.nc", "twice", "take the coordinate from")


def test_a_coordinate_meets_the_value_that_it_is_taken_from(grids):
    zonal = grids.max((0, 2))
    found = value("z = max(a, axis=(0, 2)); z * z.lat, z[:, None] - z", "a=a.nc")
    assert found == [(zonal * [-30, 0, 30]).tolist(), (zonal[:, None] - zonal).tolist()]


def test_columns_with_gaps_reduce_as_in_pandas():
    Path("t.csv").write_text("v,z,m\n1,0,True\n3,,\n1,0,False\n3,0,False\n", encoding="utf-8")
    assert value("sum(m), sum(~m), mean(m), (z * 2).any()", "t.csv") == [1, 2, 1 / 3, False]
    assert value("count_nonzero(m * (v > 0)), count_nonzero(max(m, by=isnan(z)))", "t.csv") == [
        1,
        1,
    ]
    assert value("where(v > 0, v, 0).var(), v.var()", "t.csv") == [1, 4 / 3]


def test_a_spread_of_times_is_no_date(grids):
    run("std(a.time, axis=0)", "a=a.nc -o spread.nc")
    with xr.open_dataarray("spread.nc", decode_times=False) as spread:
        assert "units" not in spread.attrs


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8", "i1"])
def test_an_inverse_has_the_bits_of_its_type(dtype):
    x = np.array([5, 100, 0], dtype)
    np.save("x", x)
    expected = [(~x).tolist(), (~x).tolist(), np.bitwise_count(~x).tolist()]
    assert value("~x, ~(x + 0), bitwise_count(~x)", "x.npy") == expected


def test_weights_go_along_the_reduced_axes():
    x, w = sample((3, 3, 3), "f8"), sample((3, 3), "f8", 1)
    np.save("x", x)
    np.save("w", w)
    for axes in (0, 1), (0, 2), (1, 2):
        found = value(f"average(x, axis={axes}, weights=w)", "x=x.npy w=w.npy")
        np.testing.assert_allclose(found, np.average(x, axes, w), 1e-13)
    refused("average(x, axis=(1, 0), weights=w)", "x=x.npy w=w.npy", "rising")
    refused("average(x, weights=w[0])", "x=x.npy w=w.npy", "give axis")


def test_a_resume_refuses_to_save_another_value():
    np.save("x", sample((20000, 5)))
    command = "gpubatch eval 'a = sum(x); b = sum(x * 100); 1' x.npy --chunk-size 1K --checkpoint c"
    assert attempt(f"{command} --save a=a.npy --time-limit 0s").returncode == 75
    done = attempt(f"{command} --save b=b.npy")
    assert done.returncode == 2
    assert "--save" in done.stderr


def test_a_sample_of_rows_is_read_once_and_without_those_between():
    x = sample((100_000, 32))
    np.save("x", x)
    record = run("sum(x[:, None, :] * x[::25000])", "x.npy --chunk-size 1M")
    wide = x.astype("f8")
    assert record["result"]["value"] == pytest.approx(wide.sum(0) @ wide[::25000].sum(0))
    assert record["plan"]["bytes_read"] < 1.01 * x.nbytes


def test_quantiles_within_rows_share_their_keys():
    x = sample((300, 7, 5), "f8")
    np.save("x", x)
    run("quantile(x, [0.1, 0.5, 0.9], axis=1) + median(x, axis=2)[:, :5]", "x.npy -o q.npy")
    expected = np.quantile(x, [0.1, 0.5, 0.9], 1) + np.median(x, 2)[:, :5]
    np.testing.assert_allclose(np.load("q.npy"), expected, 1e-14)


def test_deep_constants_are_worked_out_once():
    assert value("round(1, " * 90 + "1" + ")" * 90, "") == 1
