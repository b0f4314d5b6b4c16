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
    encoding = {"station": {"filters": [numcodecs.Delta("i8")]}}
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
