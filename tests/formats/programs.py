"""Runs gpubatch's programs in the current folder."""

import functools
import json
import os
import shlex
import subprocess
from pathlib import Path
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

DTYPES = [*["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]]
MIB = 1 << 20
# What the manual lets two threads take beyond --memory, with no GPU, Parquet or HDF5.
OVERHEAD = (20 + 2 + 8) * MIB


def sample(shape, dtype="f4", seed=0):
    values = np.random.default_rng(seed).normal(50, 20, shape).clip(0, 120)
    return values > 50 if dtype == "?" else values.astype(dtype)


@functools.cache
def mpirun():
    is_open_mpi = b"open-mpi" in subprocess.check_output(["mpirun", "--version"])
    return ["mpirun", "--oversubscribe"] if is_open_mpi else ["mpirun"]


def attempt(command, ranks=1):
    launcher = [*mpirun(), "-n", str(ranks)] if ranks > 1 else []
    words = launcher + shlex.split(command)
    return subprocess.run(
        words,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
    )


def read(arguments):
    """The array that these inputs and options stand for, with its labels."""
    Path("elements.bin").unlink(missing_ok=True)
    done = attempt(f"read-array {arguments}")
    assert done.returncode == 0, done.stderr
    found = SimpleNamespace(**json.loads(done.stdout))
    dtype = ml_dtypes.bfloat16 if found.dtype == "bfloat16" else found.dtype
    found.values = np.fromfile("elements.bin", dtype).reshape(found.shape)
    found.warning = "\n".join(found.warnings)
    return found


def expect_array(arguments, expected, warning=None):
    found = read(arguments)
    expected = np.asarray(expected)
    np.testing.assert_array_equal(
        found.values, expected.astype(expected.dtype.newbyteorder("=")), strict=True
    )
    assert warning in found.warning if warning else not found.warnings
    return found


def expect_refusal(arguments, *parts, program="read-array"):
    done = attempt(f"{program} {arguments}")
    assert done.returncode == 2, done.stdout + done.stderr
    for part in parts:
        assert part in done.stderr
    return done.stderr


def job(arguments, ranks=1):
    """The record of a job, which runs on the GPU if there is one."""
    done = attempt(f"gpubatch {arguments} --json", ranks)
    assert done.returncode == 0, done.stderr
    record = json.loads(done.stdout)
    assert all(warning in done.stderr for warning in record.setdefault("warnings", []))
    return record


def peak_of(record):
    return max(rank["peak_host_bytes"] for rank in record["ranks"])


def expect_job_refusal(arguments, *parts):
    return expect_refusal(arguments, *parts, program="gpubatch")


def public(name):
    path = Path(os.environ.get("GPUBATCH_TEST_DATA", "absent")) / name
    if not path.exists():
        pytest.skip(f"GPUBATCH_TEST_DATA has no {name}")
    return path


def write_netcdf(
    path, values, dims=None, coords=None, format="NETCDF4", options=None, **attributes
):
    """The variable `v`, with just these stored numbers and attributes."""
    import netCDF4

    values = np.asarray(values)
    dims = dims or [f"d{i}" for i in range(values.ndim)]
    with netCDF4.Dataset(path, "w", format=format) as file:
        for name, length in zip(dims, values.shape, strict=True):
            file.createDimension(name, length)
        for name, (numbers, notes) in (coords or {}).items():
            coordinate = file.createVariable(name, np.asarray(numbers).dtype, [name])
            coordinate[:] = numbers
            coordinate.setncatts(notes)
        variable = file.createVariable("v", values.dtype, dims, **(options or {}))
        variable.set_auto_maskandscale(False)
        variable[:] = values
        variable.setncatts(attributes)
