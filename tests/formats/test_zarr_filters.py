"""Zarr's filters and checksums give what zarr-python reads."""

import json
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import zarr
from programs import expect_array, expect_refusal
from zarr.codecs import numcodecs as version_3

pytestmark = pytest.mark.filterwarnings("ignore:Numcodecs codecs")
VALUES = np.random.default_rng(0).normal(280, 20, (70, 45))


def save(version, dtype, filters=(), codecs=(), **more):
    """Each step is the name of a numcodecs class, and its settings."""
    module = numcodecs if version == 2 else version_3
    filters, codecs = ([getattr(module, name)(**how) for name, how in s] for s in (filters, codecs))
    if version == 2:
        filters, codecs = filters + codecs[:-1], codecs[-1] if codecs else None
    layout = {"chunks": (41, 27), "filters": filters, "compressors": codecs} | more
    zarr.create_array("a.zarr", data=VALUES.astype(dtype), zarr_format=version, **layout)
    return zarr.open_array("a.zarr")[:]


def scaled(dtype, astype):
    return "FixedScaleOffset", {"offset": 273.15, "scale": 9.7, "dtype": dtype, "astype": astype}


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    ("dtype", "filters"),
    [
        ("f4", [("BitRound", {"keepbits": 7})]),
        ("f8", [("Quantize", {"digits": 1, "dtype": "f8"})]),
        ("f8", [("AsType", {"encode_dtype": "f4", "decode_dtype": "f8"})]),
        ("i2", [("AsType", {"encode_dtype": "f8", "decode_dtype": "i2"})]),
        ("f4", [scaled("f4", "i2"), ("Delta", {"dtype": "i2"})]),
        ("f8", [scaled("f8", "f4")]),
        ("i4", [scaled("i4", "i2")]),
        ("f4", [("Delta", {"dtype": "float32"})]),
        ("u2", [("Delta", {"dtype": "u2"})]),
        ("i8", [("Delta", {"dtype": "i8", "astype": "i2"})]),
    ],
)
def test_filters(version, dtype, filters):
    expect_array(
        "a.zarr", save(version, dtype, filters, [("Shuffle", {"elementsize": 2}), ("Zlib", {})])
    )


def test_filters_of_big_endian_columns():
    expect_array(
        "a.zarr", save(2, ">f4", [scaled(">f4", ">i2"), ("Delta", {"dtype": ">i2"})], order="F")
    )


@pytest.mark.parametrize("size", [1, 3, 4, 24])
def test_shuffle_of_any_size(size):
    expect_array("a.zarr", save(2, "f8", codecs=[("Shuffle", {"elementsize": size})]))


@pytest.mark.parametrize("size", [0, "0"])
def test_shuffle_as_netcdf_describes_it(size):
    values = save(2, "f8", codecs=[("Shuffle", {"elementsize": 8}), ("Zlib", {})])
    metadata = json.loads(Path("a.zarr/.zarray").read_text())
    metadata["filters"][0]["elementsize"] = size
    Path("a.zarr/.zarray").write_text(json.dumps(metadata))
    expect_array("a.zarr", values)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    "checksum",
    [("Fletcher32", {})]
    + [
        (name, how)
        for name in ("CRC32", "Adler32", "CRC32C")
        for how in ({}, {"location": "start" if name == "CRC32C" else "end"})
    ],
)
def test_checksums_are_verified(version, checksum):
    expect_array("a.zarr", save(version, "u1", codecs=[checksum]))
    chunk = Path("a.zarr/0.0" if version == 2 else "a.zarr/c/0/0")
    stored = bytearray(chunk.read_bytes())
    stored[100] ^= 1
    chunk.write_bytes(stored)
    expect_refusal("a.zarr", "its checksum is wrong")


def test_other_codecs_are_refused_by_name():
    save(2, "f4", codecs=[("BZ2", {})])
    expect_refusal("a.zarr", "its codec 'bz2' is not one of")
