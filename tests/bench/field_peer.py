"""An analysis in xarray with Dask and flox: threads|processes TEXT INPUT OUTPUT [CHUNKS]."""

import os
import sys
import warnings

import flox  # noqa: F401  Without it, xarray would go on, slowly.
import numpy as np
import xarray as xr

CORES = len(os.sched_getaffinity(0))


def opened(files: str) -> xr.DataArray:
    """In whole stored chunks, of up to the 128 MiB that Dask advises, and enough for every core."""
    if files.endswith(".zarr"):
        stored = xr.open_zarr(files, consolidated=False, chunks=None)["t"]
    else:
        stored = xr.open_dataset(files.replace("*", "0"))["t"]
    step = stored.encoding["preferred_chunks"]["time"]
    days = min(2**27 // stored[0].nbytes, 3650 // (2 * CORES))
    chunks = {"time": max(days // step, 1) * step, "lat": -1, "lon": -1}
    if files.endswith(".zarr"):
        return xr.open_zarr(files, consolidated=False, chunks=chunks)["t"]
    return xr.open_mfdataset(files, chunks=chunks)["t"]


def analyse(text: str, files: str, output: str, chunks: str = "") -> None:
    names = {"t": opened(files), "cos": np.cos, "radians": np.radians, "corr": xr.corr}
    result = eval(text, names).rename("result").drop_encoding()
    if output.endswith(".nc"):
        result.to_netcdf(output)
        return
    # Like gpubatch, it does not compress. Zarr needs chunks of one size.
    encoding: dict[str, object] = {"compressors": None}
    if chunks:
        lengths = {axis: int(n) for axis, n in (pair.split("=") for pair in chunks.split(","))}
        encoding["chunks"] = [n if n > 0 else result.sizes[axis] for axis, n in lengths.items()]
        result = result.chunk(lengths | {"lon": -1})
    else:
        result = result.chunk({axis: max(sizes) for axis, sizes in result.chunksizes.items()})
    result.to_zarr(output, encoding={"result": encoding}, consolidated=False)


def main(workers: str, *arguments: str) -> None:
    warnings.simplefilter("ignore")
    if workers == "threads":
        analyse(*arguments)
        return
    from distributed import Client

    with Client(n_workers=CORES, threads_per_worker=1, dashboard_address=None):
        analyse(*arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
