"""Dates and durations in formulas are xarray's, in every calendar."""

import re

import cftime
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from beside_xarray import expect_as_xarray, expect_refused, in_eval, labelled
from programs import expect_job_refusal, job, write_netcdf

CALENDARS = ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"]
HOURS = pd.date_range("2003-12-30", periods=20, freq="7h")


def value(text, inputs="t=a.nc:v"):
    return job(f'eval "{text}" {inputs}')["result"]["value"]


def series(times, units, calendar="standard", path="a.nc"):
    """Its values are its times, so that they can be streamed too."""
    notes = {"units": units, "calendar": calendar}
    coords = {"time": ("time", times, notes)}
    xr.DataArray(times, coords, ["time"], "v", notes).to_netcdf(path)


def digits(owner):
    """All the fields, as two numbers."""
    stamp = "(((({0}.year * 100 + {0}.month) * 100 + {0}.day) * 100 + {0}.hour) * 100 + {0}.minute)"
    rest = "((({0}.second * 1000 + {0}.dayofyear) * 10 + {0}.dayofweek) * 10 + {0}.quarter) * 100"
    return [stamp.format(owner), f"{rest} + {{0}}.days_in_month".format(owner)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("calendar", CALENDARS)
def test_fields_of_coordinates_and_of_streamed_dates(calendar):
    random = np.random.default_rng(CALENDARS.index(calendar))
    units = "days since 1582-09-01 06:00"
    days = [
        *range(70),
        *range(6290, 6420),
        *range(152380, 152600),
        *random.integers(-7e5, 4e5, 500),
    ]
    seconds = np.unique(days) * 86400 + random.integers(0, 86400, len(set(days)))
    series(seconds / 86400, units, calendar)
    dates = xr.DataArray(cftime.num2date(seconds, units.replace("days", "seconds"), calendar))
    names = {"dates": dates, "quarter": lambda month: (month + 2) // 3}
    for ours in ["t.time", "t.dt"]:
        for text, theirs in zip(digits(ours), digits("dates.dt"), strict=True):
            expected = eval(theirs.replace("quarter", "month.pipe(quarter)"), names)
            assert value(text) == expected.values.tolist(), text


@pytest.mark.parametrize(
    ("times", "units", "stamps"),
    [
        ([0, 1, 13, -1], "months since 2000-01-31", [20000131, 20000229, 20010228, 19991231]),
        ([0.0, 3], "years since 1996-02-29", [19960229, 19990228]),
        ([20000116.5, 19991231.0], "day as %Y%m%d.%f", [20000116.12, 19991231]),
        ([200012, 200101], "month as %Y%m.%f", [20001201, 20010101]),
        (
            np.float32([11352 + 1 / 24, 11352 + 2 / 24]),
            "days since 1992-01-01",
            [20230130.01, 20230130.02],
        ),
    ],
)
def test_months_digits_and_float32(times, units, stamps):
    series(np.asarray(times), units)
    text = "{0}.year * 10000 + {0}.month * 100 + {0}.day + {0}.hour / 100 + {0}.minute"
    assert (
        value(text.format("t.time")) == value(text.format("t")) == pytest.approx(stamps, abs=1e-6)
    )


def test_absolute_times_have_a_mean_and_differences():
    series(np.array([19991231.0, 20000102]), "day as %Y%m%d.%f")
    assert value("t.time.mean() == '2000-01-01'")
    assert value("t.time.diff('time').dt.days") == [2]


@pytest.mark.parametrize(
    ("calendar", "arguments"),
    [
        ("standard", "'W-TUE'"),
        ("standard", "'2QE-NOV', label='left'"),
        ("standard", "'MS', closed='right'"),
        ("noleap", "'YE-JUN'"),
        ("360_day", "'5ME', closed='left'"),
        ("julian", "'11D', origin='epoch', offset='-5h'"),
    ],
)
def test_frequencies_cut_as_in_xarray(calendar, arguments):
    time = xr.date_range("1999-03-01", periods=60, freq="300h", calendar=calendar)
    expect_as_xarray(f"t.resample(time={arguments}).mean()", t=labelled(time=time))


def test_a_part_of_a_month_is_no_date():
    series(np.array([0.5, 1.5]), "months since 1990-01-01")
    expect_job_refusal("eval t.time.month t=a.nc:v", "0.5", "months since 1990-01-01")
    expect_job_refusal("eval t.month t=a.nc:v", "a part of a month")


def test_files_that_count_months_and_days_join():
    for path, times, units in [("p1.nc", [0, 1], "months"), ("p2.nc", [74, 105], "days")]:
        coords = {"time": (times, {"units": f"{units} since 2000-01-01"})}
        write_netcdf(path, np.zeros(2), ["time"], coords)
    assert value("t.time.month * 100 + t.time.day", "t=p*.nc") == [101, 201, 315, 415]


@pytest.mark.parametrize(
    "text",
    [
        "f.time + f.step",
        "(f.time - f.step).dt.dayofyear",
        "f.time + 3 * np.timedelta64(20, 'm')",
        "f.time - np.datetime64('2000-01-01T00:00:01')",
        "(f.time - f.time.min()) / np.timedelta64(1, 'D')",
        "(np.datetime64('2004-01-01') - f.time).dt.days",
        "(f.time - f.time.max()).dt.total_seconds()",
        "-f.step + np.timedelta64(1, 's')",
        "f.step // np.timedelta64(7, 'h')",
        "f.step > np.timedelta64(1, 'D')",
        "f.time.dt.floor('D')",
        "f.time.dt.ceil('6h')",
        "f.time.dt.round('2h')",
        "f.time.dt.season == 'DJF'",
        "f.time >= np.datetime64('2004-01-01')",
        "maximum(f.time, np.datetime64('2004-01-01T00:30'))",
        "f['time.quarter']",
        "f.idxmax('time').dt.dayofyear / (1 + f.step.dt.days)",
        "f.time.mean() + f.step.max()",
        "concat([d, f.time + np.timedelta64(1, 's')], 'time')",
        "e / np.timedelta64(1, 'h')",
        "e / f.step",
        "d.dt.is_leap_year",
        "d.dt.is_month_start | d.dt.is_month_end",
        "f.time.roll(time=3).dt.day",
        "d - f.time",
        "d + np.timedelta64(1, 's') + np.timedelta64(1, 'D') - np.timedelta64(1, 'h') + e",
        "d.dt.dayofyear",
        "d.dt.floor('D')",
        "d != f.time",
        "d <= f.time + f.step",
        "where(d > f.time, d, f.time)",
    ],
)
def test_arithmetic_is_that_of_xarray(text):
    f = labelled(time=HOURS, step=pd.to_timedelta([6, 24, 45], "h"))
    shifts = pd.to_timedelta([0, 90, None, -3000] * 5, "min")
    d = xr.DataArray(HOURS + shifts, {"time": HOURS}, ["time"])
    arrays = {"f": f if "step" in text else f.isel(step=0, drop=True), "d": d, "e": d - d.time}
    expect_as_xarray(text, **{name: arrays[name] for name in re.findall(r"\b[def]\b", text)})


def test_dates_are_compared_with_text_in_their_own_calendar():
    series(np.arange(58, 62), "days since 2001-01-01", "360_day")
    for dates in ["t", "t.time"]:
        assert value(f"{dates} >= '2001-02-30'") == [False, True, True, True]
        assert value(f"{dates} == np.datetime64('2001-03')") == [False, False, True, False]
    expect_job_refusal("eval \"t.time < '2001-01-31'\" t=a.nc:v", "no date '2001-01-31'")
    expect_job_refusal("eval \"t.time < 'May'\" t=a.nc:v", "'May' is not a date")


def test_nat_among_integers_is_missing():
    series(np.array([3600 * 10**9, -(2**63), 0]), "nanoseconds since 2000-01-01")
    assert value("isnan(t.time[:2].dt.hour)") == [False, True]
    assert value("isnan(t.time - t.time[0])") == [False, True, False]
    assert value("t.time < t.time[0]") == [False, False, True]


def test_the_julian_calendar_rounds_from_its_own_1970():
    series(np.arange(3), "days since 1970-01-01", "julian")
    assert value("t.time.dt.floor('2D').day") == [1, 1, 3]


def test_differences_of_inexact_times_are_exact():
    series(40000 + np.arange(48) / 24, "days since 1900-01-01")
    assert value("(t.time - t.time[0]).dt.total_seconds()") == list(range(0, 48 * 3600, 3600))
    assert value("t.time[1:] - t.time[:-1]") == [1 / 24] * 47


def test_the_days_since_the_start_are_still_a_number():
    t = labelled(time=pd.date_range("2000", periods=5)).assign_attrs(units="K")
    got = in_eval("t - 2 * (t.time - t.time[0])", {"t": t})
    np.testing.assert_array_equal(got, t - 2 * np.arange(5))


def test_other_calendars_and_senseless_operations_are_refused():
    series(np.arange(3), "days since 2001-01-01", "noleap")
    series(np.arange(3), "days since 2001-01-01", "360_day", "b.nc")
    expect_job_refusal("eval 'a.max() - b.max()' a=a.nc:v b=b.nc:v", "noleap", "360_day")
    t = labelled(time=HOURS)
    expect_refused("t.time + np.timedelta64(1, 'M')", "months and years differ", t=t)
    expect_refused("np.timedelta64(1, 'D') - t.time", "a date and a duration", t=t)
    expect_refused("t.time.dt.floor('MS')", "'MS' is not one length", t=t)
    expect_refused("t.time.dt.yaer", "did you mean 'year'", t=t)


def test_a_mean_stays_in_its_period_wherever_its_stamp_goes():
    notes = {"units": "days since 2001-01-01", "calendar": "noleap", "bounds": "edges"}
    edges = (("time", "ends"), [[0.0, 31], [31, 59], [59, 90]])
    time = ("time", [31.0, 59, 90], notes)
    xr.Dataset({"v": ("time", [1.0, 5, 2]), "edges": edges}, {"time": time}).to_netcdf("a.nc")
    assert value("t.time[1:].dt.month") == [2, 3]
    assert value("t.idxmax('time').dt.month") == 2
    assert value("t.time.max().dt.month") == 3
    assert value("t.time >= '2001-02'") == [False, True, True]


@pytest.mark.parametrize(
    ("left", "right", "are_same"),
    [
        ("W m-2", "W/m2", True),
        ("mm/day", "mm d-1", True),
        ("kg m**-2 s**-1", "kg/m^2/s", True),
        ("hPa", "millibar", True),
        ("°C", "degrees_Celsius", True),
        ("deg C", "degC", True),
        ("K", "degC", False),
        ("mm/day", "mm/s", False),
        ("Hz", "s", False),
        ("m m", "mm", False),
        ("psu", "g/kg", False),
        ("0", "1", False),
    ],
)
def test_units_are_compared_by_their_meaning(left, right, are_same):
    for path, units in [("a.nc", left), ("b.nc", right)]:
        xr.DataArray([3.0], name="v", attrs={"units": units}).to_netcdf(path)
    if are_same:
        assert value("a + b", "a=a.nc b=b.nc") == [6]
    else:
        expect_job_refusal("eval a+b a=a.nc b=b.nc", "a.nc", "b.nc", f"'{left}'", f"'{right}'")


def test_a_slope_along_durations_needs_its_unit_unless_they_are_nanoseconds():
    steps = pd.to_timedelta([0, 6, 24], "h")
    expect_as_xarray('f.differentiate("step")', f=labelled(step=steps.as_unit("ns")))
    coarse = labelled(step=steps.as_unit("s"))
    expect_refused('f.integrate("step")', "datetime_unit", f=coarse)
    expect_as_xarray('f.integrate("step", "h")', f=coarse)
