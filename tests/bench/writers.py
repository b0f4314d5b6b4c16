"""Saves a matrix in each format, quickly, and with its library's usual settings."""

import importlib
import itertools
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float32]


def parquet_table(path: Path, values: Values) -> None:
    arrow, parquet = map(importlib.import_module, ("pyarrow", "pyarrow.parquet"))
    # Any numbers will do in any column, and this needs no transposing.
    columns = values.reshape(64, -1)
    parquet.write_table(arrow.table({f"c{i}": column for i, column in enumerate(columns)}), path)


def parquet_list(path: Path, values: Values) -> None:
    arrow, parquet = map(importlib.import_module, ("pyarrow", "pyarrow.parquet"))
    vectors = arrow.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
    parquet.write_table(arrow.table({"embedding": vectors}), path, row_group_size=100_000)


def zarr(path: Path, values: Values, version: int) -> None:
    chunk = [4096, values.shape[1]]
    layouts = {
        2: {"chunks": chunk, "compressor": {"id": "blosc", "cname": "lz4", "shuffle": 1}},
        3: {
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk}},
            "codecs": [{"name": "bytes"}, {"name": "zstd"}],
        },
    }
    spec = {
        "driver": "zarr" if version == 2 else "zarr3",
        "kvstore": {"driver": "file", "path": str(path)},
        "metadata": layouts[version],
    }
    tensorstore = importlib.import_module("tensorstore")
    array = tensorstore.open(spec, create=True, dtype=values.dtype, shape=values.shape).result()
    array.write(values).result()


def hdf5_gzip(path: Path, values: Values, chunk: tuple[int, ...]) -> None:
    """Threads compress the chunks, which h5py would do one by one."""

    def packed(corner: tuple[int, ...]) -> bytes:
        part = values[tuple(slice(at, at + n) for at, n in zip(corner, chunk, strict=True))]
        padding = [(0, n - held) for n, held in zip(chunk, part.shape, strict=True)]
        return zlib.compress(np.pad(part, padding).tobytes(), 1)

    starts = (range(0, length, n) for length, n in zip(values.shape, chunk, strict=True))
    corners = list(itertools.product(*starts))
    with importlib.import_module("h5py").File(path, "w") as file, ThreadPoolExecutor() as pool:
        dataset = file.create_dataset("x", values.shape, "f4", chunks=chunk, compression="gzip")
        for corner, data in zip(corners, pool.map(packed, corners), strict=True):
            dataset.id.write_direct_chunk(corner, data)


def safetensors(path: Path, values: Values) -> None:
    importlib.import_module("safetensors.numpy").save_file({"x": values}, path)


def fbin(path: Path, values: Values) -> None:
    with path.open("wb") as file:
        file.write(np.array(values.shape, np.int32).tobytes())
        values.tofile(file)


def fvecs(path: Path, values: Values) -> None:
    length = np.array(values.shape[1], np.int32).view(np.float32)
    with path.open("wb") as file:
        for part in np.array_split(values, 100):
            np.insert(part, 0, length, axis=1).tofile(file)


def fortran_order(path: Path, values: Values) -> None:
    turned = np.empty(values.shape, values.dtype, order="F")

    def turn(first: int) -> None:
        turned[first : first + 256] = values[first : first + 256]

    with ThreadPoolExecutor() as pool:
        list(pool.map(turn, range(0, len(values), 256)))
    np.save(path, turned)
