"""No label is dropped: not an auxiliary one, nor one that is long or cannot be decoded."""

from pathlib import Path

import numcodecs
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from programs import expect_array, expect_job_refusal, expect_refusal, job, sample, write_netcdf

pytestmark = pytest.mark.filterwarnings("ignore")
X = sample((2, 3), "f8")
NAMES = ["north", "middle", "south"]
WAYS = ["NETCDF3_CLASSIC", "NETCDF4_CLASSIC", "NETCDF4", 2, 3]


def save(data, path, way="NETCDF4", **more):
    if way in (2, 3):
        data.to_zarr(path, mode="w", zarr_format=way, **more)
    else:
        data.to_netcdf(path, format=way, **more)


def stations(day=0, **coords):
    coords["time"] = pd.to_datetime([day, day + 1], unit="D")
    return xr.DataArray(X, coords, ["time", "station"], "v")


def dot(left, right):
    return job(f"eval 'sum(a * b)' a={left} b={right}")["result"]["value"]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "coords",
    [
        {"height": ("station", [1.0, 1, 2]), "name": ("station", NAMES)},
        {"lat": ("station", [52.1, 51, 50])},
        {"station": np.array(NAMES, "S")},
    ],
)
def test_stations_are_matched_by_any_coordinate(way, coords):
    save(stations(**coords), "p1", way)
    save(stations(2, **coords).isel(station=[2, 0, 1]), "p2", way)
    expect_array("p?", np.vstack([X, X]))
    save(stations(2, **coords).isel(station=[2, 0, 0]), "p2", way)
    expect_refusal("p?", "p1", "p2", next(iter(coords)))


def test_an_auxiliary_coordinate_reaches_the_next_step():
    data = stations(name=("station", NAMES))
    save(data, "a.nc")
    save(data.isel(station=[2, 0, 1]), "b.nc")
    job("eval 2*b b=b.nc -o c.nc")
    assert list(xr.load_dataarray("c.nc")["name"]) == ["south", "north", "middle"]
    assert dot("a.nc", "c.nc") == pytest.approx(2 * (X * X).sum())


def test_auxiliary_coordinates_may_not_contradict_the_axis():
    save(stations(station=[1, 2, 3], name=("station", NAMES)), "p1")
    save(stations(2, station=[1, 2, 3], name=("station", NAMES[::-1])), "p2")
    expect_refusal("p?", "name in one order")


@pytest.mark.parametrize("way", ["NETCDF3_CLASSIC", "NETCDF4", 3])
def test_grids_of_two_axes(way):
    values, lat = sample((1, 3, 4), "f8"), sample((3, 4), "f8", seed=1)

    def grid(day, lat):
        coords = {"time": pd.to_datetime([day], unit="D"), "lat": (["y", "x"], lat)}
        return xr.DataArray(values, coords, ["time", "y", "x"], "v")

    save(grid(0, lat), "p1", way)
    save(grid(1, lat.astype("f4")).isel(y=[2, 1, 0]).transpose("time", "x", "y"), "p2", way)
    expect_array("p?", np.vstack([values, values]))
    save(grid(1, lat + 1), "p2", way)
    expect_refusal("p?", "grid of lat")


def test_swaths_are_joined_though_their_pixels_move():
    for number in 1, 2:
        coords = {"lat": (["line", "pixel"], X + number)}
        save(xr.DataArray(X, coords, ["line", "pixel"], "v"), f"p{number}")
    expect_array("p?", np.vstack([X, X]))
    expect_job_refusal("eval a-b a=p1 b=p2", "grid of lat")


def test_zarr_coordinates_that_cannot_be_decoded_must_be_stored_alike():
    data = stations(station=[10, 20, 30]).drop_vars("time")
    encoding = {"station": {"filters": [numcodecs.BZ2()]}}
    for path in "p1", "p2":
        save(data, path, 2, encoding=encoding)
    expect_array("p?", np.vstack([X, X]))
    save(data.isel(station=[2, 1, 0]), "p2", 2, encoding=encoding)
    expect_refusal("p?", "station", "cannot be decoded")


@pytest.mark.parametrize("way", ["NETCDF4", 3])
def test_coordinates_in_a_group_above(way):
    for number, order in enumerate([[0, 1, 2], [2, 1, 0]]):
        data = stations(station=[10, 20, 30]).drop_vars("time").isel(station=order).to_dataset()
        groups = {"/": xr.Dataset(coords=data.coords), "/g": data.drop_vars("station")}
        save(xr.DataTree.from_dict(groups), f"p{number}.{'zarr' if way == 3 else 'nc'}", way)
    expect_array(f"p?.{'zarr' if way == 3 else 'nc'}:g/v", np.vstack([X, X]))


def test_texts_are_compared_with_numbers():
    save(stations(station=[10, 20, 30]), "p1")
    save(stations(2, station=["10", "20", "30"]).isel(station=[2, 1, 0]), "p2")
    expect_array("p?", np.vstack([X, X]))
    save(stations(2, station=NAMES), "p2")
    expect_refusal("p?", "station = 10", "'north'")


def test_a_long_axis_is_compared_by_its_digest():
    count = 2**21 + 2
    times = np.arange(count, dtype="i4")

    def series(path, times, since="2000-01-01"):
        coords = {"time": (times, {"units": f"minutes since {since}"})}
        write_netcdf(path, np.ones(len(times), "i1"), ["time"], coords)

    series("whole.nc", times)
    series("p1.nc", times[1440:] - 1440, "2000-01-02")
    series("p2.nc", times[:1440])
    assert job("dot whole.nc p?.nc")["result"]["value"] == count
    assert "coordinates time" in job("eval v[:2] v=whole.nc -o start.nc")["warnings"][0]
    times[[5, 6]] = 6, 5
    series("p2.nc", times[:1440])
    expect_job_refusal("dot whole.nc p?.nc", "coordinates of time", "too many")


def test_many_row_names_are_compared_by_their_digest():
    rows = [f"r{i},1\n" for i in range(2**20 + 1)]
    Path("a.csv").write_text(",v\n" + "".join(rows))
    Path("b.csv").write_text(",v\n" + "".join(reversed(rows)))
    expect_job_refusal("dot a.csv b.csv", "row names", "--ignore-labels")


def test_rows_with_other_names_are_refused():
    Path("a.csv").write_text("city,v\nGraz,1\nLinz,2\n")
    Path("b.csv").write_text("station,v\nLinz,1\nWels,2\n")
    expect_job_refusal("dot a.csv b.csv --columns v", "'Graz'", "'Linz'", "--ignore-labels")


def test_the_index_of_pandas_is_a_label():
    frame = pd.DataFrame({"v": [3.0, 1, 2]})
    frame.to_parquet("a.parquet")
    frame.sort_values("v").to_parquet("b.parquet")
    assert dot("a.parquet", "b.parquet") == 14
    frame.set_axis([0, 2, 5]).to_parquet("b.parquet")
    expect_job_refusal("dot a.parquet b.parquet", "--ignore-labels")
    frame[:2].to_parquet("p1.parquet")
    frame[2:].reset_index(drop=True).to_parquet("p2.parquet")
    assert dot("a.parquet", "p?.parquet") == 14


def test_named_rows_that_a_table_cannot_hold_are_reported():
    pd.DataFrame(X, ["a", "b"], NAMES).to_parquet("a.parquet")
    assert "names of the rows" in job("add a.parquet a.parquet -o b.csv")["warnings"][0]
    pd.DataFrame(X, columns=NAMES).to_csv("a.csv")
    assert not any("names" in text for text in job("add a.csv a.csv -o b.csv")["warnings"])


@pytest.mark.parametrize("way", ["NETCDF3_CLASSIC", "NETCDF4", 3])
@pytest.mark.parametrize("dtype", ["i4", "f8"])
def test_a_coordinate_that_is_marked_as_missing_is_no_number(way, dtype):
    data = stations(altitude=("station", [1, np.nan, 3])).assign_coords(
        time=pd.to_datetime(["2000-01-01", None])
    )
    marks = {name: {"_FillValue": -999, "dtype": dtype} for name in ("altitude", "time")}
    save(data, "a", way, encoding=marks)
    job("eval v v=a -o b.nc")
    xr.testing.assert_equal(xr.load_dataarray("b.nc"), data)
    assert job("eval 'sum(v, axis=0, by=v.time.month)' v=a")["result"]["keys"] == [1]


def test_scalar_coordinates_reach_outputs():
    data = stations(height=2.0, run="a", start=pd.Timestamp(2000, 1, 2))
    save(data, "a.nc")
    assert not job("eval 'mean(v, axis=0)' v=a.nc -o b.nc")["warnings"]
    xr.testing.assert_allclose(xr.load_dataarray("b.nc"), data.mean("time"))
    save(data.assign_coords(height=10.0), "c.nc")
    job("eval a-c a=a.nc c=c.nc -o d.nc")
    assert set(xr.load_dataarray("d.nc").coords) == {"time", "run", "start"}
    save(data[0], "first.nc")
    job("eval 'mean(a - f, axis=0)' a=a.nc f=first.nc -o d.nc")
    assert set(xr.load_dataarray("d.nc").coords) == {"height", "run", "start"}


def test_maps_keep_their_time_through_a_step():
    data = stations(station=NAMES, run="a")
    for day, name in enumerate("ba"):
        save(data[day], "map.nc")
        job(f"eval 2*v v=map.nc -o {name}.nc")
    job("eval v v=?.nc -o both.nc")
    xr.testing.assert_equal(xr.load_dataarray("both.nc"), 2 * data)


def test_coordinates_that_an_output_lacks_are_reported():
    # Its x has no coordinates, and so is no name that a formula could mean.
    save(xr.DataArray(X, {"lat": (["y", "x"], X)}, ["y", "x"], "v"), "a.nc")
    assert not job("eval 2*x a.nc -o b.nc")["warnings"]
    np.testing.assert_array_equal(xr.load_dataarray("b.nc").lat, X)
    np.testing.assert_array_equal(xr.load_dataarray("b.nc"), 2 * X)
    assert not job("eval 'sum(x)' a.nc -o b.nc")["warnings"]
    save(stations(quality=("time", [1, 2])), "p1")
    save(stations(2), "p2")
    assert "coordinates quality" in job("eval x p? -o b.nc")["warnings"][0]


def test_a_table_has_the_times_of_its_rows():
    save(stations(), "p")
    assert not job("eval 'sum(x, axis=1)' p -o b.csv")["warnings"]
    with open("b.csv") as table:
        assert table.readline().startswith("time,")
    assert not job("eval 'sum(x, axis=0, by=x.time.day)' p -o b.csv")["warnings"]


def test_a_scalar_text_may_change_with_time():
    save(stations(2, experiment="ssp585"), "p1")
    save(stations(experiment="historical") + 1, "p2")
    expect_array("p?", np.vstack([X + 1, X]))
    assert "coordinates experiment" in job("eval x p? -o b.nc")["warnings"][0]
    save(stations(1.5, experiment="historical"), "p2")
    expect_refusal("p?", "'ssp585'", "'historical'")


def test_a_grid_that_moves_with_time_does_not_part_files():
    values = sample((4, 2, 3), "f8")
    axes = ["time", "level", "x"]
    data = xr.DataArray(values, {"time": np.arange(4.0) + 2, "z": (axes, values)}, axes, "v")
    save(data[2:], "p1")
    save(data[:2], "p2")
    expect_array("p?", values)
    save(data[2:].assign_coords(z=(axes, values[[0, 0]])), "p1")
    save(data[:2].assign_coords(z=(axes, values[[1, 1]])), "p2")
    expect_refusal("p?", "grid of z")


def test_durations_are_converted():
    steps = pd.to_timedelta([0, 24, 36, 48], unit="h")
    data = xr.DataArray(np.arange(4.0), {"step": steps}, "step", "v")
    save(data[:2], "p1")
    save(data[2:], "p2")
    job("eval x p? -o a.nc")
    xr.testing.assert_equal(xr.load_dataarray("a.nc"), data)
    save(data[::-1], "b.nc")
    assert dot("a.nc", "b.nc") == 14
    save(data[1:], "p2")
    expect_refusal("p?", "both hold step = 1")


@pytest.mark.parametrize(
    "times", [{"year": [1990, 1991, 1992]}, {"date": ["2000-9-30", "2000-10-1", "2000-10-2"]}]
)
def test_years_and_written_dates_put_files_in_order(times):
    data = xr.DataArray(X.T, times, [*times, "station"], "v")
    save(data[1:], "p1")
    save(data[:2], "p2")
    expect_array("p?", X.T)


@pytest.mark.parametrize("count", [2, 3])
def test_a_map_is_matched_with_the_maps_of_a_series(count):
    lat = {"lat": ("lat", [10.0, 20], {"units": "degrees_north"}), "lon": [0.0, 5, 10]}
    data = xr.DataArray(sample((count, 2, 3), "f8"), lat, ["time", "lat", "lon"], "v")
    save(data, "a.nc")
    first = data[0, ::-1, [2, 0, 1]]
    save(first.assign_coords(lat=first.lat.assign_attrs(units="degree_N")), "b.nc")
    job("eval a-b a=a.nc b=b.nc -o c.nc")
    xr.testing.assert_equal(xr.load_dataarray("c.nc"), data - data[0])


@pytest.mark.parametrize("first", [0, 1])
def test_a_default_index_is_matched_but_not_written(first):
    frame = pd.DataFrame({"u": [3, 1, 2], "v": [4, 5, 6]}, range(first, first + 3))
    frame.to_csv("a.csv")
    frame.sort_values("u").to_csv("sorted.csv")
    frame.set_axis(range(1 - first, 4 - first)).to_csv("other.csv")
    frame[:2].to_csv("p1.csv")
    frame[2:].to_csv("p2.csv")
    for later in "a.csv", "sorted.csv", "other.csv":
        job(f"eval a+b a=p?.csv b={later} -o sum.csv")
        assert Path("sum.csv").read_text() == "u,v\n6,8\n2,10\n4,12\n"
    job("eval a+b a=sorted.csv b=a.csv -o sum.csv")
    assert dot("a.csv", "sum.csv") == 2 * (frame**2).to_numpy().sum()
