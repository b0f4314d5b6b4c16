"""Each saves a matrix in one format, by the library that people use for it, and gives its name."""

import gzip
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
import zarr
from programs import write_netcdf


def saved(name, write):
    write(name)
    return name


def compressed(name, extension):
    data = Path(name).read_bytes()
    packed = gzip.compress(data) if extension == ".gz" else pa.compress(data, "zstd", asbytes=True)
    Path(name + extension).write_bytes(packed)
    return name + extension


def hdf5(x, name="a.h5", **options):
    with h5py.File(name, "w") as file:
        file.create_dataset("x", data=x, **options)
    return name


def zarr_array(x, name="a.zarr", **options):
    zarr.create_array(name, data=x, overwrite=True, **options)
    return name


def parquet_table(x, name="a.parquet", **options):
    pq.write_table(pa.table({f"c{i}": x[:, i] for i in range(x.shape[1])}), name, **options)
    return name


def parquet_list(x, name="a.parquet", **options):
    vectors = pa.FixedSizeListArray.from_arrays(x.ravel(), x.shape[1])
    pq.write_table(pa.table({"e": vectors}), name, **options)
    return name


def vecs(x, name="a.fvecs"):
    length = np.int32(x.shape[1]).tobytes()
    Path(name).write_bytes(b"".join(length + row.tobytes() for row in x))
    return name


def xbin(x, name="a.fbin"):
    Path(name).write_bytes(np.int32(x.shape).tobytes() + x.tobytes())
    return name


def npy(x):
    return saved("a.npy", lambda name: np.save(name, x))


def netcdf(x, format, **options):
    return saved("a.nc", lambda name: write_netcdf(name, x, format=format, options=options))


SAVERS = {
    "npy.gz": lambda x: compressed(npy(x), ".gz"),
    "npy.zst": lambda x: compressed(npy(x), ".zst"),
    "fortran": lambda x: npy(np.asfortranarray(x)),
    "npz": lambda x: saved("a.npz", lambda name: np.savez(name, x)),
    "packed npz": lambda x: saved("a.npz", lambda name: np.savez_compressed(name, x)),
    "safetensors": lambda x: saved(
        "a.safetensors", lambda name: safetensors.numpy.save_file({"w": x}, name)
    ),
    "hdf5": hdf5,
    "hdf5 gzip": lambda x: hdf5(x, chunks=(64, 5), compression="gzip", shuffle=True),
    "hdf5 lzf": lambda x: hdf5(x, chunks=(64, 5), compression="lzf"),
    "zarr 2": lambda x: zarr_array(x, chunks=(64, 5), zarr_format=2),
    "zarr 3": lambda x: zarr_array(x, chunks=(32, 4), shards=(128, 8)),
    "parquet table": lambda x: parquet_table(x, row_group_size=130),
    "parquet list": lambda x: parquet_list(x, row_group_size=130),
    "netcdf 5": lambda x: netcdf(x, "NETCDF3_64BIT_DATA"),
    "netcdf 4": lambda x: netcdf(x, "NETCDF4", zlib=True, chunksizes=(64, 5)),
    "fvecs": vecs,
    "fbin": xbin,
}
