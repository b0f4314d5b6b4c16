"""A time is the date that cftime gives, and a mean belongs to the period that it covers."""

import cftime
import netCDF4
import numpy as np
import pytest
from programs import expect_job_refusal, job, read, write_netcdf

CALENDARS = ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"]
SECONDS = {"days": 86400, "Day": 86400, "d": 86400, "hours": 3600, "hrs": 3600, "min": 60}
SECONDS |= {"seconds": 1, "s": 1, "msec": 1e-3, "milliseconds": 1e-3, "microseconds": 1e-6}


def dates(times, units, calendar="standard"):
    coords = {"time": (times, {"units": units, "calendar": calendar})}
    write_netcdf("a.nc", np.zeros(len(times)), ["time"], coords, format="NETCDF3_64BIT_DATA")
    return read("a.nc").dates


def fields(moments):
    return [[it.year, it.month, it.day, it.dayofyr, it.hour] for it in moments]


def reference_date(random):
    year = random.choice([1, 850, 1582, 1850, 1900, 1970, 2000, 2100, -4712, -1])
    month, day = random.integers(1, 10), random.integers(1, 29)
    hour, minute, second = random.integers(0, [24, 60, 60])
    date = random.choice([f"{year}-{month}-{day}", f"{year:04}-{month:02}-{day:02}"])
    clock = f"{hour:02}:{minute:02}:{second:02}"
    zone = random.choice(["", "Z", " UTC", "+05:30", " -06:00", " +0100", "-03"])
    return date + random.choice(
        ["", f" {hour}:{minute}", f" {clock}{zone}", f"T{clock}.25{zone}", f"_{clock}"]
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("calendar", CALENDARS)
def test_dates_are_those_of_cftime(calendar):
    random = np.random.default_rng(CALENDARS.index(calendar))
    for _ in range(25):
        unit = random.choice(list(SECONDS))
        units = f"{unit} since {reference_date(random)}"
        times = (random.uniform(-3e9, 3e10, 200) / SECONDS[unit]).astype("i8")
        times = times + random.choice([0, 0.25]) if SECONDS[unit] >= 1 else times
        expected = fields(cftime.num2date(times, units, calendar))
        assert dates(times, units, calendar) == expected, units


@pytest.mark.parametrize(
    ("units", "calendar", "date"),
    [
        ("hours since 1990-3-4 6", "standard", (1990, 3, 4, 7)),
        ("hours since 19900304T063000Z", "standard", (1990, 3, 4, 7)),
        ("hours since 1990-03-04 0630", "standard", (1990, 3, 4, 7)),
        ("hours since 1992-10-8 15:15:42.5 -6:00", "standard", (1992, 10, 8, 22)),
        ("hours since 1990-03-04 00:00:00 0:00", "standard", (1990, 3, 4, 1)),
        ("hours since 1-1-1 00:00:0.0", "standard", (1, 1, 1, 1)),
        ("days after 1990", "standard", (1990, 1, 2, 0)),
        ("weeks since 1990-03", "standard", (1990, 3, 8, 0)),
        ("days since 1582-10-04", "standard", (1582, 10, 15, 0)),
        ("days since 0000-01-01", "noleap", (0, 1, 2, 0)),
        ("months since 1990-02-30", "360_day", (1990, 3, 30, 0)),
        ("common_years since 1990-02-01", "noleap", (1991, 2, 1, 0)),
    ],
)
def test_forms_of_a_reference_date(units, calendar, date):
    [[year, month, day, _, hour]] = dates([1], units, calendar)
    assert (year, month, day, hour) == date


def test_a_date_with_no_one_meaning_is_not_read():
    for date in [
        *["01-01-1990", "1990/01/02", "1990-02-30", "1990-13-01", "1582-10-10", "0000-01-01"],
        *["1990-01-01 25:00", "1990-01-01 12:00 EST", "1990-01-01 12 30", "1990-01-01-06:00"],
    ]:
        assert dates([1], f"days since {date}") == [], date
    assert dates([1], "days since 2000-02-29", "noleap") == []
    assert dates([1.5], "months since 1990-01-01") == []
    expect_job_refusal("eval t.time.month t=a.nc", "months since 1990-01-01")


@pytest.mark.parametrize("first", [0, 10, 11352, 60000])
def test_float32_times_are_rounded_to_their_precision(first):
    units = "days since 1992-01-01"
    expected = fields(cftime.num2date(24 * first + np.arange(96), "hours since 1992-01-01"))
    assert dates(np.float32(first + np.arange(96) / 24), units) == expected
    if first < 100:
        assert dates(first + np.arange(96, dtype="f4") * np.float32(1 / 24), units) == expected


def test_the_last_moment_of_a_day_stays_in_it():
    assert dates(np.float32([86399]), "seconds since 2000-01-01") == [[2000, 1, 1, 1, 23]]
    assert dates([86400 * 10**9 - 1], "nanoseconds since 2000-01-01") == [[2000, 1, 1, 1, 23]]


def monthly_means(path, year, methods="time: mean", format="NETCDF4"):
    lengths = np.array([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
    ends = np.cumsum(lengths).astype("f8")
    notes = {"units": f"days since {year}-01-01", "calendar": "noleap", "bounds": "edges"}
    values = np.arange(1.0, 13)
    write_netcdf(path, values, ["time"], {"time": (ends, notes)}, format, cell_methods=methods)
    with netCDF4.Dataset(path, "a") as file:
        file.createDimension("ends", 2)
        file.createVariable("edges", "f4", ["time", "ends"])[:] = np.c_[ends - lengths, ends]


def test_a_mean_stamped_at_its_end_belongs_to_its_period():
    monthly_means("p1.nc", 2001)
    monthly_means("p2.nc", 2002, format="NETCDF3_CLASSIC")
    months = [[year, month] for year in (2001, 2002) for month in range(1, 13)]
    assert [date[:2] for date in read("p*.nc").dates] == months
    job("eval t[1:] t=p*.nc -o later.nc")
    assert [date[:2] for date in read("later.nc").dates] == months[1:]
    by_month = job("eval 'mean(t, by=t.time.month)' t=later.nc")["result"]["value"]
    assert by_month == list(range(1, 13))
    monthly_means("p1.nc", 2001, "time: point")
    assert read("p1.nc").dates[0][:3] == [2001, 2, 1]


def test_a_time_is_not_compared_with_a_year():
    coords = {"time": ([0.0, 400, 800], {"units": "days since 1999-01-01"})}
    write_netcdf("a.nc", np.zeros(3), ["time"], coords)
    for condition in ["x.time >= 2000", "20000615 > x.time", "x[1:].time < 2001.5"]:
        expect_job_refusal(f"eval 'sum({condition})' a.nc", "time.year", "float64(time)")
    formula = "sum(x.time.year >= 2000), sum(float64(x.time) < 2000), sum(x.time > 500)"
    assert [it["value"] for it in job(f"eval '{formula}' a.nc")["result"]["results"]] == [2, 3, 1]
