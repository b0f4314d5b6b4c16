"""Coordinates and dates in .csv, .parquet and the record."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from beside_xarray import labelled
from programs import job, write_netcdf

HOURS = pd.date_range("2001-01-01", periods=3, freq="12h")


def test_a_time_series_has_its_dates():
    t = labelled(time=HOURS, lat=[0.5, 1.0]).assign_coords(run=("time", ["a", "=b", "c"]))
    t.rename("t").to_netcdf("t.nc")
    for path in ["o.csv", "o.parquet"]:
        record = job(f"eval 'max(t, axis=1)' t=t.nc -o {path}")
        assert not record["warnings"]
        table = pd.read_csv(path, parse_dates=["time"]) if "csv" in path else pd.read_parquet(path)
        assert list(table.columns[:2]) == ["time", "run"]
        assert list(table.time) == list(HOURS)
        assert table.run[1] == ("'=b" if "csv" in path else "=b")
        np.testing.assert_allclose(table.iloc[:, 2], t.max("lat"), 1e-15)
    assert [pd.Timestamp(key) for key in record["result"]["keys"]] == list(HOURS)
    job("add t.nc t.nc -o o.csv")
    assert list(pd.read_csv("o.csv").columns) == ["time", "run", "lat=0.5", "lat=1"]


def test_other_calendars_are_text():
    time = xr.date_range("2001-02-29", periods=3, calendar="360_day", use_cftime=True)
    labelled(time=time).rename("t").to_netcdf("t.nc")
    dates = ["2001-02-29", "2001-02-30", "2001-03-01"]
    assert job("eval t t=t.nc -o o.parquet")["result"]["keys"] == dates
    assert list(pd.read_parquet("o.parquet").time) == dates


def test_numbers_and_durations():
    labelled(depth=np.float32([0.1, 5])).rename("t").to_netcdf("t.nc")
    job("eval 't.sel(depth=slice(0, 9))' t=t.nc -o o.csv")
    assert list(pd.read_csv("o.csv", dtype=str).depth) == ["0.1", "5"]
    steps = pd.to_timedelta([6, 30], "h")
    labelled(step=steps).rename("t").to_netcdf("t.nc")
    job("eval t t=t.nc -o o.csv")
    assert list(pd.to_timedelta(pd.read_csv("o.csv").step)) == list(steps)


def test_a_later_step_does_not_add_up_the_coordinates():
    t = labelled(lat=[10.0, 20.0], lon=[1.0, 2.0]).assign_coords(height=("lat", [5, 7]))
    t.rename("t").to_netcdf("t.nc")
    for path in ["o.csv", "o.parquet"]:
        for step in ["add t.nc t.nc", "eval 'sum(2 * t, axis=1)' t=t.nc"]:
            job(f"{step} -o {path}")
            total = job(f"eval 'sum(x)' {path}")["result"]["value"]
            np.testing.assert_allclose(total, 2 * t.sum(), 1e-14)


def test_values_that_are_dates():
    write_netcdf("t.nc", [0.5, np.nan], units="days since 2001-01-01")
    result = job("eval t t=t.nc -o o.csv")["result"]
    assert pd.Timestamp(result["dates"][0]) == HOURS[1]
    assert result["dates"][1] is None
    assert Path("o.csv").read_text() == "2001-01-01T12:00:00\nnan\n"
    job("eval t t=t.nc -o o.parquet")
    assert list(pd.read_parquet("o.parquet").iloc[:, 0]) == [HOURS[1], pd.NaT]
