"""Arrays and tables of other libraries keep their labels and their missing values."""

import cftime
import gpubatch
import netCDF4
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from programs import sample

X = sample((3, 3), "f8")
DAYS = pd.date_range("2000-01-01", periods=4)
GRID = xr.DataArray(X, {"time": DAYS[:3], "lat": [0.0, 30, 60]}, attrs={"units": "K"}, name="t")
TABLE = pd.DataFrame(X, index=[70, 30, 50], columns=list("abc"))


def in_calendar(name):
    return GRID.assign_coords(
        time=[cftime.datetime(2000, 1, day, calendar=name) for day in (1, 2, 3)]
    )


def stations(*heights):
    return xr.DataArray(X[0], {"height": ("station", list(heights))}, "station")


def difference(a, b, **options):
    return gpubatch.eval("a - b", a=a, b=b, **options).output


@pytest.mark.parametrize(
    "a, b",
    [
        (GRID, GRID[::-1, ::-1]),
        (GRID, GRID.assign_coords(time=DAYS[:3].astype("M8[s]"))),
        (in_calendar("360_day"), in_calendar("360_day")[::-1]),
        (TABLE, TABLE.iloc[::-1, ::-1]),
        (pd.DataFrame(X), pd.DataFrame(X).iloc[::-1, ::-1]),
        (
            TABLE.set_index([["x", "x", "y"], DAYS[:3]]),
            TABLE.set_index([["x", "x", "y"], DAYS[:3]])[::-1],
        ),
        (TABLE, pa.Table.from_pandas(TABLE[::-1])),
        (pa.table(TABLE.to_dict("list")), pa.table(TABLE[list("cab")].to_dict("list"))),
        (TABLE.a, TABLE.a.sort_index()),
        ([TABLE.a, TABLE.a], [TABLE.a[::-1], TABLE.a[::-1]]),
        (GRID, X),
    ],
)
def test_the_same_labels_are_matched(a, b):
    assert not difference(a, b).any()


@pytest.mark.parametrize(
    "a, b",
    [
        (GRID, GRID.assign_coords(time=DAYS[1:])),
        (GRID, GRID.assign_coords(lat=[0.0, 30, 61])),
        (GRID, GRID.assign_attrs(units="degC")),
        (GRID, in_calendar("360_day")),
        (stations(1, 2, 3), stations(1, 2, 4)),
        (TABLE, TABLE.set_axis([1, 2, 3])),
        (TABLE, TABLE.reset_index(drop=True)),
        (TABLE, pa.table({"a": X[0], "b": X[1], "d": X[2]})),
        (TABLE, TABLE.iloc[0].set_axis(list("abd"))),
        (TABLE.a, GRID.isel(time=0, drop=True)),
        (pd.Series(range(4))[1:], pd.Series(range(3))),
    ],
)
def test_other_labels_are_refused(a, b):
    with pytest.raises(gpubatch.InputError, match="--ignore-labels"):
        difference(a, b)


@pytest.mark.parametrize(
    "a, b", [(GRID, GRID.isel(lat=0, drop=True)), (xr.DataArray(X), xr.DataArray(X).T)]
)
def test_axes_meet_by_name(a, b):
    np.testing.assert_array_equal(difference(a, b), a - b)


def test_labels_may_be_ignored():
    assert not difference(TABLE, TABLE.set_axis([1, 2, 3]), ignore_labels=True).any()


def test_only_the_axes_that_meet_must_agree():
    queries = TABLE.iloc[[2, 0], ::-1].set_axis(["p", "q"])
    assert gpubatch.run("knn", TABLE, queries=queries, k=1).output.tolist() == [[2], [0]]
    weights = pd.Series([1.0, 2, 3], list("cab"))
    np.testing.assert_allclose(gpubatch.run("matvec", TABLE, weights).output, TABLE @ weights)


def test_labels_are_matched_with_those_of_a_file():
    GRID.to_netcdf("t.nc")
    TABLE.to_parquet("t.parquet")
    assert not difference("t.nc", GRID[::-1, ::-1]).any()
    assert not difference("t.parquet", TABLE.iloc[::-1, ::-1]).any()
    for path, other in (
        ("t.nc", GRID.assign_coords(time=DAYS[1:])),
        ("t.parquet", TABLE.add_prefix("_")),
    ):
        with pytest.raises(gpubatch.InputError, match="--ignore-labels"):
            difference(path, other)


def test_a_large_labelled_array_keeps_its_values():
    large = xr.DataArray(sample((3, 1_100_001)), dims=["time", "cell"])
    found = gpubatch.run("add", large, large).output
    np.testing.assert_array_equal(found, 2 * large.values, strict=True)


def test_the_items_of_a_list_must_agree():
    assert gpubatch.run("stats", list(GRID)).result["max"] == X.max()
    with pytest.raises(gpubatch.InputError, match="items of .* differ"):
        gpubatch.run("stats", [TABLE.a, TABLE.a[::-1]])
    with pytest.raises(TypeError, match="one of its variables"):
        gpubatch.run("stats", GRID.to_dataset())


MASKED = np.ma.masked_equal([1, -999, 3], -999)


@pytest.mark.parametrize(
    "value",
    [
        [[MASKED]],
        list(MASKED),
        pd.array([1, None, 3], "Int8"),
        pd.DataFrame({"a": pd.array([1, None, 3], "int64[pyarrow]")}),
        pd.Series([1, pd.NA, 3], dtype=object),
        pa.table({"a": [1, None, 3]}),
    ],
)
def test_missing_values_stay_missing(value):
    np.testing.assert_array_equal(gpubatch.eval("x", x=value).output.ravel(), [1, np.nan, 3])


def test_a_netcdf_variable_keeps_its_mask():
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("n", 3)
        file.createVariable("v", "i4", ["n"], fill_value=-999)[:] = MASKED
        assert gpubatch.run("stats", file["v"]).result["mean"] == 2


def test_a_missing_flag_is_not_true():
    flags = pd.array([True, None, False], "boolean")
    assert gpubatch.eval("sum(where(m, v, 0))", m=flags, v=[1, 2, 4]).result["value"] == 1


GAPPY = [1.0, None, 4.0, 8.0]


@pytest.mark.parametrize(
    "value, ddof",
    [
        (pd.Series(GAPPY, list("abcd")), 1),
        (pl.Series(GAPPY), 1),
        (xr.DataArray(np.array(GAPPY, float)), 0),
        (np.ma.masked_invalid(np.array(GAPPY, float)), 0),
    ],
)
def test_methods_are_those_of_the_library(value, ddof):
    found = gpubatch.eval("x.std()", x=value).output
    assert found == pytest.approx(np.std([1, 4, 8], ddof=ddof))


def test_the_labels_of_a_lone_input_can_be_named():
    np.testing.assert_array_equal(gpubatch.eval("t * t.lat", t=GRID).output, GRID * GRID.lat)
    assert gpubatch.eval("d.b.std()", d=TABLE).output == pytest.approx(TABLE.b.std())
    assert gpubatch.run("stats", TABLE, columns=["b"]).result["max"] == TABLE.b.max()
    assert gpubatch.eval("t + 1", t=GRID[0, 0]).output == X[0, 0] + 1


def test_a_column_of_a_mixed_table_keeps_its_threshold_and_its_gaps():
    table = pd.DataFrame(
        {"v": np.float32([0.3, 0.7]), "w": [0.3, 0.7], "m": pd.array([True, None])}
    )
    table.to_parquet("t.parquet")
    for given in table, "t.parquet":
        found = gpubatch.eval("sum(d.v > 0.3), sum(d['w'] == 0.3), count_nonzero(d.m)", d=given)
        assert [it["value"] for it in found.result["results"]] == [1, 1, 1]


def test_a_scalar_of_numpy_keeps_its_type_and_may_be_an_index():
    x, n, limit = np.float32([1, 0.3, 0.1]), np.int64(1), np.float64(0.3)
    assert gpubatch.eval("x[n:] > limit", x=x, n=n, limit=limit).output.tolist() == [True, False]


BIG = 2**60 + 1


@pytest.mark.parametrize(
    "value",
    [
        [BIG, 0.5],
        [[BIG], [0.5]],
        np.ma.masked_equal([BIG, 0], 0),
        pd.array([BIG, None]),
        pd.DataFrame({"id": [BIG], "score": [0.5]}),
        pa.array([BIG, None]),
    ],
)
def test_integers_are_never_rounded(value):
    with pytest.raises(gpubatch.InputError, match="would round its integers"):
        gpubatch.run("stats", value)


def test_integers_with_no_gap_stay_integers():
    for value in pd.array([BIG]), pa.table({"id": [BIG]}), np.ma.masked_equal([BIG], 0):
        assert gpubatch.eval("max(x)", x=value).result["value"] == BIG


def test_polars():
    frame = pl.DataFrame({"a": [1, None], "b": [True, False]})
    np.testing.assert_array_equal(difference(frame, frame["b", "a"]), [[0, 0], [np.nan, 0]])
    with pytest.raises(gpubatch.InputError, match="would round its integers"):
        gpubatch.run("stats", pl.Series([BIG, None]))


@pytest.mark.parametrize(
    "gappy",
    [
        np.ma.masked_equal([1, -9, 3, 5], -9),
        pd.Series([1, None, 3, 5], dtype="Int64"),
        pd.Series([1, None, 3, 5], dtype="float32[pyarrow]"),
        pa.array([1, None, 3, 5]),
    ],
)
def test_a_comparison_with_a_null_is_missing(gappy):
    formula = (
        "(m > 2).mean(), (m != 3).sum(), (m < 9).all(), (~(m[1:] / 2 > 2)).sum(), m[m != 3].sum()"
    )
    results = gpubatch.eval(formula, m=gappy).result["results"]
    assert [it["value"] for it in results] == [2 / 3, 2, True, 1, 6]
    assert gpubatch.eval("((m > 2) + (m > 4)).sum()", m=gappy).output == 2


def test_a_comparison_with_nan_is_false():
    assert gpubatch.eval("(s > 2).mean()", s=pd.Series([1, np.nan, 3, 5])).output == 0.5


@pytest.mark.parametrize("formula", ["s[0]", "(s + 0)[0]", "d.v[0]"])
def test_a_position_that_is_the_index_of_another_row_is_refused(formula):
    column = pd.Series([5.0, 7, 1], name="v").sort_values()
    given = {"d": column.to_frame()} if formula.startswith("d") else {"s": column}
    with pytest.raises(gpubatch.InputError, match="position of one row and the index of another"):
        gpubatch.eval(formula, **given)
    assert gpubatch.eval(formula, **given, ignore_labels=True).output == column.iloc[0]


@pytest.mark.parametrize("index", [None, [2, 1, 0], list("abc")])
def test_a_position_that_is_no_other_index_picks_its_row(index):
    assert gpubatch.eval("s[1]", s=pd.Series([5.0, 7, 1], index)).output == 7


def test_durations_in_different_units_meet():
    steps = pd.to_timedelta([6, 36, 12], "h")
    grid = GRID.assign_coords(
        step=("time", steps), span=("time", pd.to_timedelta([1, 2, None], "D"))
    )
    np.testing.assert_array_equal(
        gpubatch.eval("t.step / t.span", t=grid).output, grid.step / grid.span
    )


@pytest.mark.parametrize("name", ["mean", "std", "argmin", "cumsum", "median"])
def test_numpys_functions_skip_nan_where_they_call_a_columns_method(name):
    s = pd.Series([3, np.nan, 1, 8])
    np.testing.assert_allclose(gpubatch.eval(f"np.{name}(s)", s=s).output, getattr(np, name)(s))


def test_a_derivative_in_time_needs_its_unit_where_xarrays_would_vary():
    grid = GRID.assign_coords(time=DAYS[:3].as_unit("s"))
    with pytest.raises(gpubatch.InputError, match="datetime_unit"):
        gpubatch.eval('t.differentiate("time")', t=grid)
    found = gpubatch.eval('t.differentiate("time", datetime_unit="h")', t=grid).output
    np.testing.assert_allclose(found, grid.differentiate("time", datetime_unit="h"))
