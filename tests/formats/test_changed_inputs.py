"""A job resumes only on the data that it began with, whatever the files' times say."""

import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from programs import attempt, expect_job_refusal, job

ROWS = 200_000
ZEROS = np.zeros((ROWS, 4))


def stop(arguments):
    arguments = f"stats {arguments} --checkpoint saved"
    done = attempt(f"gpubatch {arguments} --time-limit 0.001s")
    assert done.returncode == 75, done.stderr
    return arguments


def overwrite(path, offset):
    """Changes one byte, and puts the file's times back."""
    before = os.stat(path)
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(b"\x40")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def save_zarr():
    data = xr.Dataset({"v": (("row", "column"), ZEROS + 1)}, {"column": [1.0, 2, 3, 4]})
    plain = {"compressors": None}
    encoding = {"v": plain | {"chunks": (5000, 4)}, "column": plain}
    data.to_zarr("a.zarr", zarr_format=2, encoding=encoding)
    return "a.zarr"


def save_npy():
    np.save("a.npy", ZEROS)
    return "a.npy"


def save_virtual():
    with h5py.File("source.h5", "w") as file:
        layout = h5py.VirtualLayout(ZEROS.shape, "f8")
        layout[:] = h5py.VirtualSource(file.create_dataset("v", data=ZEROS))
    with h5py.File("a.h5", "w") as file:
        file.create_virtual_dataset("v", layout)
    return "a.h5"


@pytest.mark.parametrize(
    "save, path, offset",
    [
        (save_npy, "a.npy", 100_007),
        (save_zarr, "a.zarr/v/0.0", 100_007),
        (save_zarr, "a.zarr/column/0", 7),
        (save_virtual, "source.h5", 100_007),
    ],
)
def test_one_changed_byte_is_noticed(save, path, offset):
    arguments = stop(f"{save()} --chunk-size 64K")
    overwrite(path, offset)
    expect_job_refusal(arguments, "have changed")


def test_a_copy_resumes():
    arguments = stop(f"{save_zarr()} --chunk-size 64K")
    shutil.copytree("a.zarr", "elsewhere/a.zarr")
    assert job(arguments.replace("a.zarr", "elsewhere/a.zarr"))["tasks"]["resumed"] > 0


def test_a_large_input_is_known_by_its_time_of_change():
    # Files are quicker to make many than to make large.
    Path("parts").mkdir()
    for number in range(4100):
        np.save(f"parts/{number}.npy", ZEROS[:20])
    arguments = stop("'parts/*.npy' --chunk-size 4K")
    stop("'parts/*.npy' --chunk-size 4K")
    os.chmod("parts/7.npy", 0o600)
    expect_job_refusal(arguments, "too large to compare", "--trust-inputs")
    assert job(f"{arguments} --trust-inputs")["tasks"]["resumed"] > 0
