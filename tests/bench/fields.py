"""Analyses of daily maps, as whole processes from compressed files to a file, beside Dask and CDO.

`bench.py fields --field-gb 1 --quick` needs only gpubatch on PATH and this folder's requirements.
"""

import ctypes
import json
import math
import os
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from harness import Bench, in_mib, verdict

FILES = 10
DAYS_IN_FILE = 365
CHUNK_DAYS = 5
CORES = len(os.sched_getaffinity(0))
INPUTS = {"Zarr": "daily.zarr", "NetCDF-4": "daily_*.nc"}
OUTPUT_SUFFIXES = {"Zarr": ".zarr", "NetCDF-4": ".nc"}


@dataclass(frozen=True)
class Analysis:
    name: str
    text: str  # Of the temperature `t`, for both xarray and gpubatch.
    quick_format: str  # The only one under --quick.
    cdo: str = ""


BASE = 't.sel(time=slice("2001", "2005")).groupby("time.month").mean()'
MEAN = 't.weighted(cos(radians(t.lat))).mean(("lat", "lon"))'
ANALYSES = [
    Analysis("global mean", MEAN, "NetCDF-4", "fldmean"),
    Analysis("monthly means", 't.resample(time="MS").mean()', "NetCDF-4", "monmean"),
    Analysis("climatology", 't.groupby("time.month").mean()', "Zarr", "ymonmean"),
    Analysis("anomalies", f't.groupby("time.month") - {BASE}', "Zarr"),
    Analysis(
        "mean of a period",
        't.sel(time=slice("2003-03-15", "2007-08")).mean("time")',
        "NetCDF-4",
        "timmean -seldate,2003-03-15,2007-08-31",
    ),
    Analysis("warm days", '(t > 295).resample(time="YS").sum()', "Zarr", "yearsum -gtc,295"),
    Analysis("warmest five days", 't.rolling(time=5).mean().resample(time="YS").max()', "Zarr"),
    Analysis("daily changes", 't.diff("time").std("time")', "Zarr", "timstd -deltat"),
    Analysis("zonal variance", '((t - t.mean("lon")) ** 2).mean(("time", "lon"))', "Zarr"),
    Analysis("correlation map", f'corr(t, {MEAN}, "time")', "Zarr"),
    Analysis("coarser grid", "t.coarsen(lat=4, lon=4).mean()", "NetCDF-4", "gridboxmean,4,4"),
    Analysis("hottest day", 't.idxmax("time").dt.dayofyear', "Zarr"),
]


def grid_for(gigabytes: float) -> tuple[int, int]:
    latitudes = 4 * max(1, round(math.sqrt(gigabytes * 1e9 / (8 * FILES * DAYS_IN_FILE)) / 4))
    return latitudes, 2 * latitudes


def chunks_for(grid: tuple[int, int]) -> tuple[int, int, int]:
    return CHUNK_DAYS, min(grid[0], 320), min(grid[1], 640)


def coordinates(days: range, grid: tuple[int, int]) -> dict[str, tuple[np.ndarray, dict[str, str]]]:
    latitudes = 90 - (np.arange(grid[0]) + 0.5) * 180 / grid[0]
    return {
        "time": (np.array(days, "f8"), {"units": "days since 2001-01-01", "calendar": "standard"}),
        "lat": (latitudes, {"units": "degrees_north"}),
        "lon": (np.arange(grid[1]) * 360 / grid[1], {"units": "degrees_east"}),
    }


def write_part(folder: Path, part: int, grid: tuple[int, int]) -> None:
    """Seasons and noise, in steps of 1/128 K, which compress about as a reanalysis does."""
    import netCDF4
    import zarr

    days = range(part * DAYS_IN_FILE, (part + 1) * DAYS_IN_FILE)
    axes = coordinates(days, grid)
    latitude = np.radians(axes["lat"][0]).astype("f4")[:, None]
    random = np.random.default_rng(part)
    store = zarr.open_array(folder / "daily.zarr/t", mode="r+")
    with netCDF4.Dataset(folder / f"daily_{part}.nc", "w") as file:
        for name, (values, attributes) in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", name).setncatts(attributes)
            file[name][:] = values
        variable = file.createVariable(
            "t", "f4", tuple(axes), zlib=True, complevel=1, chunksizes=chunks_for(grid)
        )
        variable.units = "K"
        for first in days[::CHUNK_DAYS]:
            season = math.cos(2 * math.pi * first / 365.25)
            maps = 2 * random.standard_normal((CHUNK_DAYS, *grid), "f4")
            maps += 250 + 48 * np.cos(latitude) - 12 * season * np.sin(latitude)
            maps[:] = np.round(maps * 128) / 128
            store[first : first + CHUNK_DAYS] = maps
            variable[first - days.start : first - days.start + CHUNK_DAYS] = maps


def write_inputs(folder: Path, grid: tuple[int, int]) -> None:
    import zarr

    axes = coordinates(range(FILES * DAYS_IN_FILE), grid)
    group = zarr.open_group(folder / "daily.zarr", mode="w")
    for name, (values, attributes) in axes.items():
        group.create_array(name, data=values, dimension_names=[name], attributes={**attributes})
    group.create_array(
        "t",
        shape=(FILES * DAYS_IN_FILE, *grid),
        chunks=chunks_for(grid),
        dtype="f4",
        dimension_names=list(axes),
        attributes={"units": "K"},
    )
    with ProcessPoolExecutor(min(CORES, FILES), get_context("spawn")) as pool:
        list(pool.map(write_part, [folder] * FILES, range(FILES), [grid] * FILES))


def sample_of(path: Path) -> np.ndarray:
    """Some of the values of a result, from end to end of each axis."""
    import xarray as xr

    options = {"engine": "zarr", "consolidated": False} if path.is_dir() else {}
    with xr.open_dataset(path, **options) as dataset:
        result = max(dataset.data_vars.values(), key=lambda variable: variable.size)
        result = result.transpose(*sorted(result.dims))
        picks = {axis: np.linspace(0, n - 1, 4).astype(int) for axis, n in result.sizes.items()}
        return np.array(result.isel(picks), "f8")


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


class Contest:
    """A job that fails or disagrees gets a row that says so, and the others still run."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.speedups: list[float] = []
        self.peaks: dict[str, int] = {}
        self.has_failed = False

    def best_of(self, output: str, *command: str) -> tuple[str, float]:
        runs = []
        for _ in range(1 if self.bench.is_quick else self.bench.runs):
            remove(self.bench.folder / output)
            runs.append(self.bench.execute(*command))
        return min(runs, key=lambda run: run[1])

    def ours(self, text: str, files: str, output: str, *options: str) -> tuple[float, int]:
        command = ["gpubatch", "eval", text, f"t={files}:t", "-o", output, *options]
        record, seconds = self.best_of(output, *command, "--device", self.bench.device, "--json")
        return seconds, json.loads(record)["ranks"][0]["peak_host_bytes"]

    def dask(self, text: str, files: str, output: str, *chunks: str) -> float:
        """Threads share HDF5's one lock, so for NetCDF it also gets to try processes."""
        script = str(Path(__file__).resolve().with_name("field_peer.py"))
        tries_processes = files.endswith(".nc") and not self.bench.is_quick
        return min(
            self.best_of(output, sys.executable, script, workers, text, files, output, *chunks)[1]
            for workers in (["threads", "processes"] if tries_processes else ["threads"])
        )

    def beside_dask(
        self, case: str, text: str, kind: str, target: float, chunks: str = ""
    ) -> float:
        ours, theirs = (name + OUTPUT_SUFFIXES[kind] for name in ("ours", "dask"))
        options = ["--chunks", chunks] if chunks else []
        seconds, self.peaks[case] = self.ours(text, INPUTS[kind], ours, *options)
        peer = self.dask(text, INPUTS[kind], theirs, *options[1:])
        paths = [self.bench.folder / name for name in (ours, theirs)]
        # Dask sums float32 as float32.
        np.testing.assert_allclose(sample_of(paths[0]), sample_of(paths[1]), rtol=1e-3, atol=1e-2)
        for path in paths:
            remove(path)
        self.bench.faster(case, seconds, "Dask", peer, target, on_cpu=not self.bench.on_gpu)
        if not chunks:
            self.speedups.append(peer / seconds)
        return seconds

    def analyse(self, analysis: Analysis, kind: str) -> None:
        case = f"{analysis.name}, {kind}"
        seconds = self.beside_dask(case, analysis.text, kind, self.bench.sized(10, 4))
        if not (kind == "NetCDF-4" and analysis.cdo and shutil.which("cdo")):
            return
        if self.bench.is_quick and analysis is not ANALYSES[0]:
            return
        files = [f"daily_{part}.nc" for part in range(FILES)]
        command = ["cdo", "-s", "-L", "-P", str(CORES), "-f", "nc4", *f"-{analysis.cdo}".split()]
        peer = self.best_of("cdo.nc", *command, "-cat", "[", *files, "]", "cdo.nc")[1]
        self.bench.faster(case, seconds, "CDO", peer, 2, on_cpu=True)

    def to_time_series(self) -> None:
        self.beside_dask("maps to time series, Zarr", "t", "Zarr", 5, "time=-1,lat=16,lon=16")

    def memory(self) -> None:
        case = max(self.peaks, key=self.peaks.__getitem__)
        most = self.peaks[case]
        self.bench.note(f"peak memory, of {case}", in_mib(most), verdict("1 GiB", most < 2**30))
        short, long = (
            self.ours(ANALYSES[1].text, files, "ours.nc")[1]
            for files in ("daily_0.nc", INPUTS["NetCDF-4"])
        )
        self.bench.note(
            "peak memory of monthly means: one file, and ten", f"{in_mib(short)}, {in_mib(long)}"
        )

    def streaming(self, kind: str) -> None:
        command = ["gpubatch", "stats", f"{INPUTS[kind]}:t", "--device", self.bench.device]
        seconds = json.loads(self.best_of("none", *command, "--json")[0])["seconds"]
        ours, codec = seconds["stream"] + seconds["reduce"], codec_seconds(self.bench.folder, kind)
        self.bench.within(f"streaming {kind}", ours, "the codec alone", codec, 1.25)

    def attempt(self, case: str, step: Callable[..., None], *arguments: object) -> None:
        try:
            step(*arguments)
        except (SystemExit, AssertionError, OSError, ValueError) as failure:
            self.has_failed = True
            print(failure, file=sys.stderr)
            self.bench.note(case, "FAILED")


def codec_seconds(folder: Path, kind: str) -> float:
    """The libraries that gpubatch calls, on all cores, from memory into buffers that are reused."""
    import h5py

    with h5py.File(folder / "daily_0.nc") as file:
        dataset = file["t"]
        size = 4 * math.prod(dataset.chunks)
        corners = [[part.start for part in box] for box in dataset.iter_chunks()]
        chunks = [dataset.id.read_direct_chunk(tuple(corner))[1] for corner in corners]
    if kind == "Zarr":
        paths = sorted(path for path in (folder / "daily.zarr/t/c").rglob("*") if path.is_file())
        chunks = [path.read_bytes() for path in paths[::FILES]]
    zstd, deflate = ctypes.CDLL("libzstd.so.1"), ctypes.CDLL("libdeflate.so.0")
    deflate.libdeflate_alloc_decompressor.restype = ctypes.c_void_p
    work = iter(chunks * FILES)

    def decode(buffer: ctypes.Array[ctypes.c_char]) -> None:
        state = ctypes.c_void_p(deflate.libdeflate_alloc_decompressor())
        for chunk in work:
            packed, room = (chunk, ctypes.c_size_t(len(chunk))), (buffer, ctypes.c_size_t(size))
            if kind == "Zarr":
                is_whole = zstd.ZSTD_decompress(*room, *packed) == size
            else:
                is_whole = deflate.libdeflate_zlib_decompress(state, *packed, *room, None) == 0
            if not is_whole:
                raise ValueError(f"a chunk of the {kind} input does not decode")
        deflate.libdeflate_free_decompressor(state)

    buffers = [ctypes.create_string_buffer(size) for _ in range(CORES)]
    start = time.perf_counter()
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(decode, buffers))
    return time.perf_counter() - start


def fields(bench: Bench) -> None:
    grid = grid_for(bench.field_gigabytes)
    write_inputs(bench.folder, grid)
    bench.note("fields: float32", f"{FILES * DAYS_IN_FILE}x{grid[0]}x{grid[1]}")
    contest = Contest(bench)
    for kind in INPUTS:
        contest.attempt(f"streaming {kind}", contest.streaming, kind)
    contest.attempt("maps to time series", contest.to_time_series)
    for analysis in ANALYSES:
        for kind in [analysis.quick_format] if bench.is_quick else INPUTS:
            contest.attempt(f"{analysis.name}, {kind}", contest.analyse, analysis, kind)
    if contest.speedups:
        mean = statistics.geometric_mean(contest.speedups)
        judged = verdict("15x", mean >= 15) if bench.on_gpu else ""
        bench.note(f"{len(contest.speedups)} analyses beside Dask", f"{mean:.2f}x faster", judged)
    contest.attempt("peak memory", contest.memory)
    if contest.has_failed:
        sys.exit(f"{bench.table()}\nsome of the analyses failed")
