"""Odd files, read beside the library of their format."""

import io
import json
import zipfile
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import safetensors.numpy
import zarr
from programs import expect_array, expect_refusal, read, sample


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (7, 5), (4, 5, 6)])
@pytest.mark.parametrize("storage", ["plain", "chunks", "fletcher32"])
def test_a_matlab_array_has_matlabs_shape(shape, storage):
    x = sample(shape, "f8")
    chunks = tuple(min(length, 3 + axis) for axis, length in enumerate(shape))[::-1]
    options = {"chunks": chunks, "compression": "gzip", "fletcher32": storage == "fletcher32"}
    with h5py.File("a.mat", "w", userblock_size=512) as file:
        for name, values in ("double", x), ("logical", np.uint8(x > 50)):
            stored = file.create_dataset(
                name, data=values.T, **({} if storage == "plain" else options)
            )
            stored.attrs["MATLAB_class"] = np.bytes_(name)
    expect_array("a.mat:double", x)
    expect_array("a.mat:logical", x > 50)


@pytest.mark.parametrize("has_time", [True, False])
@pytest.mark.parametrize(
    "dtype, options",
    [
        ("f4", {}),
        ("f8", {"fill_value": False, "chunksizes": (4, 2), "zlib": True}),
        ("i2", {"fill_value": -9, "chunksizes": (2, 2), "fletcher32": True}),
    ],
)
def test_a_netcdf_variable_is_as_long_as_its_unlimited_dimensions(has_time, dtype, options):
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("time", None)
        file.createDimension("station", None)
        if has_time:
            file.createVariable("time", "f8", ["time"])[:7] = np.arange(7)
        file.createGroup("g").createVariable("long", "f4", ["station", "time"])[:5, :7] = 1
        file.createVariable("v", dtype, ["time", "station"], **options)[:3, :3] = sample(
            (3, 3), dtype
        )
        file.createVariable("unwritten", "f4", ["time"])
    with netCDF4.Dataset("a.nc") as file:
        # Row by row, since the library misplaces a block that is short along two axes.
        rows = [np.ma.filled(file["v"][row].astype("f8"), np.nan) for row in range(7)]
        assert file["v"].shape == (7, 5)
    found = read("a.nc:v")
    np.testing.assert_array_equal(found.values, rows)
    assert found.axes[0] == ["time", list(range(7)) if has_time else []]
    expect_array("a.nc:unwritten", np.full(7, np.nan, "f4"))


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_the_later_of_two_members_of_an_npz_counts():
    np.savez("a.npz", x=[1, 2])
    with zipfile.ZipFile("a.npz", "a") as archive:
        np.save(later := io.BytesIO(), [3, 4, 5])
        archive.writestr("x.npy", later.getvalue())
    expect_array("a.npz", np.load("a.npz")["x"])
    expect_array("a.npz:x", [3, 4, 5])


@pytest.mark.parametrize("second, offsets", [("x", [1, 2]), ("y", [0, 2])])
def test_repeated_or_overlapping_tensors_are_refused(second, offsets):
    def tensor(first, last):
        return json.dumps({"dtype": "U8", "shape": [last - first], "data_offsets": [first, last]})

    header = f'{{"x": {tensor(0, 1)}, "{second}": {tensor(*offsets)}}}'.encode()
    Path("a.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + b"\1\2")
    with pytest.raises(safetensors.SafetensorError):
        safetensors.numpy.load_file("a.safetensors")
    expect_refusal("a.safetensors:x", "overlap or leave a gap")


def test_the_later_of_two_keys_in_zarrs_metadata_counts():
    zarr.create_array("a.zarr", shape=[2], dtype="f8", fill_value=1, zarr_format=2)
    metadata = Path("a.zarr/.zarray")
    metadata.write_text(metadata.read_text().rstrip()[:-1] + ', "fill_value": 7}')
    expect_array("a.zarr", zarr.open_array("a.zarr")[:])
    expect_array("a.zarr", [7.0, 7.0])
