"""Which files make an array, in what order, and which of their rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from programs import (
    expect_array,
    expect_job_refusal,
    expect_refusal,
    job,
    read,
    sample,
    write_netcdf,
)

X = sample((12, 3, 2), "f8")
X[::2, 0, 0] = np.nan


def days(path, rows, x=X, start=0, **notes):
    """Those rows of X, each at the day of its number."""
    notes = {"units": f"days since 2000-01-{start + 1:02}"} | notes
    times = np.array(rows, "f8") - start
    write_netcdf(path, x[list(rows)], ["time", "y", "x"], {"time": (times, notes)})


def test_files_are_ordered_by_time():
    days("p_jan.nc", range(4))
    days("p_feb.nc", range(4, 8), start=4)
    days("p_apr.nc", range(8, 12), start=20)
    found = expect_array("p_*.nc", X)
    assert [date[2] for date in found.dates] == list(range(1, 13))
    expect_array("p_feb.nc p_apr.nc p_jan.nc", X)
    by_name = np.vstack([X[8:], X[4:8], X[:4]])
    expect_array("p_*.nc --order natural", by_name)
    expect_array("p_*.nc --ignore-labels", by_name)


def test_times_that_run_backwards_go_on_doing_so():
    days("p1.nc", range(5, -1, -1))
    days("p2.nc", range(11, 4, -1))
    expect_array("p*.nc", X[::-1])


def test_a_time_that_two_files_hold_is_taken_once():
    days("p1.nc", range(5, 12), start=5)
    days("p2.nc", range(7))
    days("p3.nc", [2, 3])
    assert expect_array("p*.nc", X).axes[0] == ["time", list(range(12))]
    expect_array("p*.nc --order natural", np.vstack([X[5:], X[:5]]))
    mean = job("eval 'nanmean(t)' t=p*.nc", ranks=2)["result"]["value"]
    assert mean == pytest.approx(np.nanmean(X))
    days("p3.nc", [2, 3], X + (np.arange(12) == 3)[:, None, None])
    expect_refusal("p*.nc", "p2.nc", "p3.nc", "2000-01-04", "--stack")
    assert read("p*.nc --ignore-labels").shape[0] == 16


def test_interleaved_times_are_merged():
    days("p1.nc", range(1, 12, 2))
    days("p2.nc", range(0, 12, 2))
    expect_array("p*.nc", X)


def test_runs_over_the_same_times_can_be_stacked():
    days("p1.nc", range(12))
    days("p2.nc", range(12), X + 1)
    expect_refusal("p*.nc", "--stack")
    expect_array("p*.nc --stack", np.stack([X, X + 1]))


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"calendar": "noleap"}, {"calendar": "360_day"}, "the calendar '360_day'"),
        ({}, {"calendar": "julian"}, "the calendar 'standard'"),
        ({"units": "eons since 2000-1-11"}, {"units": "eons since 2000-11-1"}, "the units"),
        ({}, {"units": ""}, "the units"),
        (
            {"units": "days since 1000-01-01"},
            {"units": "days since 1000-01-01", "calendar": "proleptic_gregorian"},
            "the calendar",
        ),
    ],
)
def test_times_that_cannot_share_an_axis_are_refused(first, second, message):
    days("p1.nc", range(6), **first)
    days("p2.nc", range(6, 12), **second)
    expect_refusal("p*.nc", "p1.nc", "p2.nc", message)
    expect_array("p*.nc --ignore-labels", X)


def test_origins_that_only_look_alike_are_converted():
    days("p1.nc", [0], units="days since 0001-01-01", start=-730121)
    days("p2.nc", [1], units="days since 0001-01-01", start=-730119, calendar="proleptic_gregorian")
    assert read("p*.nc").dates == [[2000, 1, 1, 1, 0], [2000, 1, 2, 2, 0]]


def write_map(path, values, **scalars):
    coords = {"lat": [-30.0, 0, 30], "lon": [0.0, 90], **scalars}
    field = xr.DataArray(values, coords, ["lat", "lon"], "v")
    field.to_zarr(path) if path.endswith("zarr") else field.to_netcdf(path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["nc", "zarr"])
def test_maps_with_a_scalar_time_are_stacked_along_it(kind):
    for name, day in zip("abcd", [2, 0, 1, 1], strict=True):
        write_map(f"{name}.{kind}", X[day], time=pd.Timestamp(2000, 1, day + 1), height=2.0)
    found = expect_array(f"?.{kind}", X[:3])
    assert [axis[0] for axis in found.axes] == ["time", "lat", "lon"]
    assert [date[2] for date in found.dates] == [1, 2, 3]
    write_map(f"e.{kind}", X[3], time=pd.Timestamp(2000, 1, 9), height=10.0)
    expect_refusal(f"?.{kind}", "height = 2", "height = 10")


def test_the_steps_of_a_forecast_are_stacked_along_their_valid_time():
    start = pd.Timestamp(2000, 1, 1)
    for name, day in zip("abc", [2, 0, 1], strict=True):
        step = pd.Timedelta(days=day)
        write_map(f"{name}.nc", X[day], time=start, step=step, valid_time=start + step)
    assert expect_array("?.nc", X[:3]).axes[0][0] == "valid_time"


def test_maps_are_not_joined_along_their_latitudes():
    write_map("p1.nc", X[0])
    write_map("p2.nc", X[1])
    expect_refusal("p*.nc", "p1.nc", "p2.nc", "lat = -30", "--stack")
    write_map("p1.nc", X[0], level=850)
    write_map("p2.nc", X[1], level=500)
    expect_refusal("p*.nc", "level = 850", "level = 500")
    assert expect_array("p*.nc --stack", X[:2]).axes[0] == ["level", [850, 500]]


def test_files_may_each_count_their_own_rows():
    for number in 1, 2:
        write_netcdf(f"p{number}.nc", X[:, 1], ["sample", "x"], {"sample": (np.arange(12), {})})
    expect_array("p*.nc", np.vstack([X[:, 1], X[:, 1]]))


def test_observations_may_share_a_time():
    for name, times in ("p1.nc", [1, 1, 2]), ("p2.nc", [0, 0, 1]):
        coords = {"time": ("obs", pd.to_datetime(times, unit="D"))}
        xr.DataArray(np.float64(times), coords, "obs", "v").to_netcdf(name)
    expect_array("p*.nc", [0.0, 0, 1, 1, 1, 2])


def test_two_stars_stand_for_any_folders():
    for number, path in enumerate(
        ["d/1/2/c.npy", "d/1/b.npy", "d/a.npy", "far/e.npy", "d/.x/f.npy"]
    ):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        np.save(path, [number])
    Path("d/latest").symlink_to("1")
    Path("d/1/2/top").symlink_to("../..")
    Path("d/more").symlink_to("../far")
    for pattern in "d/**/*.npy", "d/**", "?/**/*", "d/**/**/*.npy":
        expect_array(pattern, [0, 1, 2, 3])
    expect_array("**/b.npy", [1])
    expect_refusal("d/**.npy", "** must stand alone")


def test_the_order_of_a_shell_is_refused_where_the_result_goes_by_row():
    for number in range(11):
        np.save(f"part-{number}.npy", [[number, 1.0]])
    in_c = sorted(str(path) for path in Path().glob("part-*"))
    in_english = [in_c[0], in_c[2], in_c[1], *in_c[3:]]
    as_text = [0, 1, 10, *range(2, 10)]
    assert read("part-*.npy --order text").values[:, 0].tolist() == as_text
    assert read(" ".join(in_c) + " --order natural").values[:, 0].tolist() == list(range(11))
    assert read(" ".join(in_c[::-1]) + " --order given").values[:, 0].tolist() == as_text[::-1]
    names = " ".join(in_c)
    for command in "eval x[:,0]", "eval argmax(x)", "eval sum(x[:3])", "knn -k 1 -o out.npy":
        expect_job_refusal(f"{command} {names}", "part-10.npy comes before part-2.npy", "--order")
    expect_job_refusal(f"kmeans -k 2 --save-labels out.npy {' '.join(in_english)}", "--order")
    assert job(f"eval x[:,0] {names} --order given")["result"]["value"] == as_text
    assert job("eval x[:,0] part-2.npy part-10.npy part-1.npy")["result"]["value"] == [2, 10, 1]
    assert job(f"eval sum(x[:,0]) {names}")["result"]["value"] == 55
    assert job(f"stats {names}")["result"]["count"] == 22
