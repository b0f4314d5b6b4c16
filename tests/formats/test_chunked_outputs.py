"""Zarr and NetCDF-4 as outputs, opened by xarray, zarr-python and netCDF4."""

import os
import stat
import warnings
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from beside_xarray import labelled
from programs import DTYPES, attempt, expect_job_refusal, job, sample

DAYS = pd.date_range("2001-01-01", periods=23)
# The name and options of each kind of file.
KINDS = ["o.nc", "o.nc --compress", "o.zarr", "o.zarr --compress"]


def opened(output):
    path = output.split()[0]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", "numpy.ndarray size changed")
        return xr.load_dataset(path, engine="zarr" if ".zarr" in path else "netcdf4")


def contents(path):
    files = sorted(Path(path).rglob("*")) if Path(path).is_dir() else [Path(path)]
    return {str(file.relative_to(path)): file.read_bytes() for file in files if file.is_file()}


def hidden_files():
    return [name for name in os.listdir() if name.startswith(".gpubatch")]


@pytest.fixture
def t():
    t = labelled("f4", gaps=0.1, time=DAYS, lat=np.arange(7.0), lon=np.arange(10.0))
    t = t.assign_coords(height=2.0, zone=("lat", list("aabbccé"))).assign_attrs(units="K")
    t.rename("t").to_netcdf("t.nc")
    return t


@pytest.mark.parametrize("output", KINDS)
def test_a_result_has_its_coordinates_and_history(t, output):
    record = job(f"eval t t=t.nc -o {output}")
    got = opened(output)
    xr.testing.assert_identical(got.t, t.rename("t"))
    assert got.attrs == {"history": "gpubatch eval: t"}
    assert list(got.data_vars) == ["t"]
    assert f"{int(t.isnull().sum())} NaN of {t.size} values" in record["warnings"][0]
    job(f"eval t t={output.split()[0]} --expect t.nc --rtol 0")


@pytest.mark.parametrize("path", ["o.nc", "o.zarr"])
@pytest.mark.parametrize(
    ("chunks", "shape"),
    [("time=-1,lat=4,lon=4", (23, 4, 4)), ("time=5", (5, 7, 10)), ("lon=1,lat=99", (23, 7, 1))],
)
def test_chunks(t, path, chunks, shape):
    job(f"eval t t=t.nc -o {path} --chunks {chunks}")
    got = opened(path).t
    xr.testing.assert_equal(got, t)
    assert got.encoding["chunks" if path == "o.zarr" else "chunksizes"] == shape


@pytest.mark.parametrize("path", ["o.nc", "o.zarr"])
def test_the_bytes_do_not_depend_on_ranks_or_memory(path):
    x = sample((70, 90, 130)).round()
    x[3, 4, 5] = x[-1, -1, -1] = np.nan
    np.save("x.npy", x)
    command = f"eval x x.npy -o {path} --compress --chunks dim_0=33,dim_1=4,dim_2=50"
    job(command)
    whole = contents(path)
    np.testing.assert_array_equal(*opened(path).values(), x)
    assert sum(map(len, whole.values())) < x.nbytes / 2
    record = job(f"{command} --memory 8M --chunk-size 64K", ranks=3)
    assert contents(path) == whole
    assert "2 NaN" in record["warnings"][0]
    assert not hidden_files()


@pytest.mark.parametrize("chunks", ["dim_0=2", "dim_0=1,dim_1=70"])
@pytest.mark.parametrize("formula", ["x", "transpose(x, (1, 0, 2))"])
def test_chunks_that_are_made_as_the_elements_come(formula, chunks):
    x = sample((75, 81, 250))
    x[-1, -1, -1] = np.nan
    np.save("x.npy", x)
    command = f"eval '{formula}' x.npy -o o.zarr --chunks {chunks} --chunk-size 100K"
    job(f"{command} --checkpoint saved")
    from_copy = contents("o.zarr")
    assert "1 NaN" in job(f"{command} --memory 4M")["warnings"][0]
    assert contents("o.zarr") == from_copy
    np.testing.assert_array_equal(
        *opened("o.zarr").values(), x if formula == "x" else x.swapaxes(0, 1)
    )


@pytest.mark.parametrize("path", ["o.nc", "o.zarr"])
def test_a_stopped_job_leaves_the_older_output_and_resumes(path):
    np.save("x.npy", sample((600, 50)))
    command = f"eval 'x + 1, x[:, ::2]' x.npy --compress --chunk-size 4K -o {path}"
    job(command)
    whole = contents(path)
    job(f"eval x x.npy --compress -o {path}")
    older = contents(path)
    done = attempt(f"gpubatch {command} --checkpoint saved --time-limit 0.001s")
    assert done.returncode == 75, done.stderr
    assert contents(path) == older
    job(f"{command} --checkpoint saved", ranks=2)
    assert contents(path) == whole
    assert not hidden_files()


@pytest.mark.parametrize("output", KINDS)
def test_several_results(t, output):
    job(f"eval 'a = t * 2; b = t > 50; a, b' t=t.nc -o {output}")
    xr.testing.assert_equal(opened(output), xr.Dataset({"a": t * 2, "b": t > 50}))
    assert opened(output).b.dtype == bool

    formula = "high = nanmax(t, axis=0); part = t[:5]; n = sum(t > 50); t, high, part, n"
    job(f"eval '{formula}' t=t.nc -o {output} --verify")
    got = opened(output)
    xr.testing.assert_equal(got.t, t)
    xr.testing.assert_equal(got.high, t.max("time"))
    xr.testing.assert_equal(got.part.rename(time_2="time"), t[:5])
    assert got.n == (t > 50).sum()


@pytest.mark.parametrize("dtype", DTYPES)
def test_types(dtype):
    x = sample((5, 3), dtype)
    np.save("x.npy", x)
    job("eval x x.npy -o o.zarr --compress --chunks dim_0=2")
    job("eval x x.npy -o o.nc --compress --chunks dim_0=2")
    (array,) = zarr.open_group("o.zarr").array_values()
    np.testing.assert_array_equal(array[:], x, strict=True)
    (variable,) = opened("o.nc").values()
    np.testing.assert_array_equal(variable, x.astype("f4") if dtype == "f2" else x, strict=True)


def test_netcdf_4_hides_no_value_as_missing():
    np.save("x.npy", np.array([1, 65535], "u2"))
    job("eval x x.npy -o o.nc --compress")
    with netCDF4.Dataset("o.nc") as file:
        (variable,) = file.variables.values()
        assert file.data_model == "NETCDF4"
        assert variable.filters()["zlib"]
        assert variable[:].tolist() == [1, 65535]


@pytest.mark.parametrize("output", ["o.nc --compress", "o.zarr"])
def test_an_empty_result(output):
    np.save("x.npy", sample((5, 3)))
    job(f"eval 'x[x[:, 0] > 1000]' x.npy -o {output}")
    (variable,) = opened(output).values()
    assert variable.shape == (0, 3)


def test_other_workloads(t):
    t.fillna(0).rename("t").to_netcdf("t.nc")
    job("stats t.nc --per-column -o stats.zarr/")
    (table,) = opened("stats.zarr").values()
    np.testing.assert_allclose(table.sel(statistic="max"), t.fillna(0).max("time"))
    job("cov t.nc -o cov.zarr --compress --chunks lat=2 --record cov.json")
    (matrix,) = opened("cov.zarr").values()
    assert matrix.dims == ("lat", "lon", "lat_2", "lon_2")
    job("cov t.nc --expect cov.zarr --verify")
    done = attempt("gpubatch report cov.json -o page.html")
    assert (done.returncode, done.stderr) == (0, "")
    assert 'aria-label="Covariance"' in Path("page.html").read_text()


def test_a_store_keeps_the_access_of_the_one_that_it_replaces(t):
    job("eval t t=t.nc -o o.zarr")
    os.chmod("o.zarr", 0o750)
    os.chmod("o.zarr/zarr.json", 0o640)
    job("eval 'u = t; u, t' t=t.nc -o o.zarr")
    for path in [Path("o.zarr"), *Path("o.zarr").rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o750 if path.is_dir() else 0o640)


def test_nothing_but_a_store_is_replaced(t):
    Path("mine.zarr/c").mkdir(parents=True)
    expect_job_refusal("eval t t=t.nc -o mine.zarr", "would delete mine.zarr/c")
    job("eval t t=t.nc -o o.zarr")
    before = contents("o.zarr")
    os.symlink("o.zarr", "link.zarr")
    for source in ["o.zarr", "o.zarr/t", "link.zarr:t"]:
        expect_job_refusal(f"eval t t={source} -o o.zarr", "would replace the input")
    for option in ["--expect o.zarr:t", "--checkpoint o.zarr/saved"]:
        expect_job_refusal(f"eval t t=t.nc -o o.zarr {option}", "would replace what")
    expect_job_refusal("eval t t=t.nc -o o.zarr --output-dtype int8", "int8 cannot hold")
    assert contents("o.zarr") == before
    Path("o.zarr/2020").mkdir()
    Path("o.zarr/2020/notes.txt").write_text("mine")
    expect_job_refusal("eval t t=t.nc -o o.zarr", "would delete o.zarr/2020/notes.txt")
    Path("o.zarr/2020/notes.txt").unlink()
    Path("o.zarr/t/notes.txt").write_text("mine")
    expect_job_refusal("eval t t=t.nc -o o.zarr", "would delete o.zarr/t/notes.txt")
    assert not hidden_files()


def test_refused_chunks(t):
    expect_job_refusal(
        "eval t t=t.nc -o o.zarr --chunks tme=1", "no axis 'tme'", "(time, lat, lon)"
    )
    for chunks in ["time", "time=0", "time=-2", "time=1,time=2", "=3"]:
        expect_job_refusal(f"eval t t=t.nc -o o.zarr --chunks {chunks}", "is not AXIS=LENGTH")
    expect_job_refusal("eval t t=t.nc -o o.npy --compress", "ends in .zarr or .nc")


@pytest.mark.parametrize("output", KINDS)
def test_time_bounds_and_coordinates_of_two_axes(output):
    t = labelled(time=DAYS + pd.Timedelta("12h"), y=3, x=4)
    t = t.assign_coords(lat=(("y", "x"), sample((3, 4))))
    data = xr.Dataset({"t": t, "time_bnds": (("time", "nv"), np.c_[DAYS, DAYS.shift(1)])})
    data.time.attrs["bounds"] = "time_bnds"
    for name, part, since in [
        ("a", data.isel(time=slice(9)), 2000),
        ("b", data.isel(time=slice(9, None)), 2001),
    ]:
        part.to_netcdf(f"{name}.nc", encoding={"time": {"units": f"hours since {since}-01-01"}})
    job(f"eval 't[2:, 1:]' t=a.nc t=b.nc -o {output}")
    got = opened(output)
    assert list(got.data_vars) == ["t"]
    xr.testing.assert_equal(got.t, t[2:, 1:])
    np.testing.assert_array_equal(got[got.time.attrs["bounds"]], data.time_bnds[2:])
