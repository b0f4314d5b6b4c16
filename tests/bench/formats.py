"""The same numbers in each format, beside the libraries that people read those with."""

import io
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import writers
from harness import Bench, Timing, in_mib, require_close, verdict

WRITERS: dict[str, Callable[[Path, writers.Values], None]] = {
    "table.parquet": writers.parquet_table,
    "list.parquet": writers.parquet_list,
    "2.zarr": partial(writers.zarr, version=2),
    "3.zarr": partial(writers.zarr, version=3),
    "gzip.h5": partial(writers.hdf5_gzip, chunk=(1024, 384)),
    "x.safetensors": writers.safetensors,
    "x.fbin": writers.fbin,
    "x.fvecs": writers.fvecs,
}

# The file, what it is, the peer and its job, and how many times as fast we should be.
DECODED = [
    ("table.parquet", "Parquet, 64 columns", "pyarrow", "stats_of_table", 1.5),
    ("list.parquet", "Parquet, a list column", "pyarrow", "stats_of_list", 1.5),
    ("2.zarr", "Zarr 2, Blosc", "tensorstore", "stats_of_zarr", 1.5),
    ("3.zarr", "Zarr 3, zstd", "tensorstore", "stats_of_zarr", 1.5),
    ("gzip.h5", "HDF5, gzip", "h5py", "stats_of_hdf5", 4.0),
]

# The record's own peak is taken before the record is written, so a parent asks the system.
REPORT_PEAK = """
import os, resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True, close_fds=False)
os.write(1, b"%d\\n" % (1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
"""


def require_same(case: str, ours: Timing, plain: Timing) -> None:
    if ours.record["result"] != plain.record["result"]:
        sys.exit(f"{case} changes the result")


def beside_peer(bench: Bench, case: str, ours: Timing, peer: Timing, name: str, aim: float) -> None:
    require_close(case, ours.record["result"]["stddev"], peer.record["value"], 1e-2)
    work, process = peer.seconds["work"], peer.seconds["process"]
    bench.faster(f"{case}: stream + reduce", ours.seconds["work"], name, work, aim)
    bench.faster(f"{case}: process", ours.seconds["process"], name, process, aim)


@contextmanager
def saved_as(bench: Bench, names: list[str]) -> Iterator[str]:
    """Writes x.npy in those formats, and gives a title. They are gone before most reaches disk."""
    values = np.asarray(np.load(bench.folder / "x.npy", mmap_mode="r"))
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: WRITERS[name](bench.folder / name, values), names))
    yield f"stats {values.nbytes / 1e9:.2g} GB"
    bench.execute("rm", "-r", *names)


def plain_formats(bench: Bench, plain: Timing) -> None:
    targets = {"x.safetensors": 1.1, "x.fbin": 1.1, "x.fvecs": 1.3}
    with saved_as(bench, list(targets)) as title:
        for name, target in targets.items():
            ours = bench.product(f"stats {name}")
            require_same(name, ours, plain)
            case, read = f"{title}, {name[1:]}: stream", bench.ceiling("read", name)
            bench.within(case, ours.seconds["stream"], "plain read", read, target)


def decoded_formats(bench: Bench, plain: Timing) -> None:
    with saved_as(bench, [name for name, *_ in DECODED]) as title:
        for name, what, library, job, target in DECODED:
            case = f"{title}, {what}"
            ours = bench.product(f"stats {name}", runs=2)
            if name == "table.parquet":  # which has the numbers in another order
                total = plain.record["result"]["sum"]
                require_close(case, ours.record["result"]["sum"], total, 1e-12)
            else:
                require_same(case, ours, plain)
            peer = bench.peer(library, job, name, runs=1)
            beside_peer(bench, case, ours, peer, f"{library} + numpy", target)
        bounded_memory(bench)


def bounded_memory(bench: Bench) -> None:
    """On the CPU, where no driver's memory hides ours. A tiny file shows what libraries take."""
    on_cpu = replace(bench, device="cpu", runs=1)
    limit = 256 << 20
    for name, what, *_ in DECODED:
        WRITERS[name](bench.folder / f"tiny-{name}", np.ones((4096, 384), np.float32))
        floor = on_cpu.product(f"stats tiny-{name} --threads 1").peak_bytes
        ours = on_cpu.product(f"stats {name} --memory {limit}")
        added = ours.peak_bytes - floor
        figure = f"{in_mib(added)} in {ours.seconds['work']:.2f} s"
        judged = verdict(in_mib(limit), added <= limit)
        bench.note(f"stats, {what}, --memory 256M: added to a tiny job", figure, judged)


def awkward_chunks(bench: Bench) -> None:
    """Each row crosses hundreds of chunks. If each is decoded once, that costs little."""
    for shape, across, along in (
        ((24, 721, 1440), (24, 23, 90), (1, 36, 1440)),
        ((500, 60000), (500, 16), (1, 7500)),
    ):
        values = np.random.default_rng(0).random(shape, np.float32)
        writers.hdf5_gzip(bench.folder / "across.h5", values, across)
        writers.hdf5_gzip(bench.folder / "along.h5", values, along)
        case = f"stats {'x'.join(map(str, shape))}, gzip chunks of {across}"
        ours, easy = (bench.product(f"stats {name}.h5", runs=2) for name in ("across", "along"))
        require_same(case, ours, easy)
        work = ours.seconds["work"]
        bench.within(f"{case}: stream + reduce", work, "chunks along rows", easy.seconds["work"], 2)
        peer = bench.peer("h5py", "stats_of_hdf5", "across.h5", runs=1)
        require_close(case, ours.record["result"]["stddev"], peer.record["value"], 1e-2)
        bench.faster(f"{case}: stream + reduce", work, "h5py + numpy", peer.seconds["work"], 1)


def many_columns(bench: Bench) -> None:
    """Ten times the columns should take ten times as long, and not a hundred."""
    on_cpu = replace(bench, device="cpu", runs=2)

    def picked(columns: int) -> float:
        on_cpu.generate("wide.npy", f"4x{columns}")
        ours = on_cpu.product(f"stats wide.npy --columns 1-{columns - 1}")
        require_close("--columns", ours.record["result"]["count"], 4 * (columns - 1), 0)
        return ours.seconds["total"]

    def multiplied(columns: int) -> float:
        left = np.random.default_rng(0).integers(0, 100, (100, columns))
        header = ",".join(f"c{i}" for i in range(columns))
        np.savetxt(bench.folder / "a.csv", left, "%d", ",", header=header, comments="")
        np.save(bench.folder / "b.npy", np.ones((columns, 8)))
        ours = on_cpu.product("matmul a.csv b.npy -o c.npy")
        require_close("matmul", np.load(bench.folder / "c.npy").sum(), 8 * left.sum(), 0)
        return ours.seconds["total"]

    bench.within("stats --columns of 10^7: total", picked(10**7), "10^6", picked(10**6), 11)
    bench.within(
        "matmul, CSV of 20000 columns: total", multiplied(20000), "2000", multiplied(2000), 11
    )


def many_shards(bench: Bench) -> None:
    count, folder = 100_000, bench.folder / "shards"
    folder.mkdir()
    shard = io.BytesIO()
    np.save(shard, np.ones((4, 8), np.float32))
    for number in range(count):
        (folder / f"part-{number}.npy").write_bytes(shard.getvalue())
    job = "gpubatch stats shards/*.npy --memory 16M --device cpu --json --record record.json"
    launcher = ["mpirun", "--oversubscribe", "-n", "2", sys.executable, "-c", REPORT_PEAK]
    output, seconds = bench.execute(*launcher, *job.split())
    peaks = sorted(map(int, output.split()))
    figure = f"{' and '.join(map(in_mib, peaks))} in {seconds:.1f} s"
    case = f"stats of {count} shards, --memory 16M, with a record: 2 ranks' peaks"
    bench.note(case, figure, verdict("100 MiB", peaks[-1] < 100 << 20))
    shutil.rmtree(folder)


def fortran_order(bench: Bench) -> None:
    rows = bench.sized(gpu=200_000, cpu=20_000)
    for shape in f"{rows}x2475", f"{rows // 40}x100000":
        bench.generate("c.npy", shape)
        values = np.load(bench.folder / "c.npy", mmap_mode="r")
        writers.fortran_order(bench.folder / "fortran.npy", values)
        plain, ours = bench.product("stats c.npy"), bench.product("stats fortran.npy")
        require_same("Fortran order", ours, plain)
        case = f"stats {shape}, Fortran order: stream"
        bench.within(case, ours.seconds["stream"], "C order", plain.seconds["stream"], 2)


def formats(bench: Bench) -> None:
    needed = "pyarrow", "tensorstore", "h5py", "safetensors"
    if absent := [library for library in needed if not find_spec(library)]:
        bench.note("formats", f"not run: needs {', '.join(absent)}")
        return
    bench.generate("x.npy", f"{bench.sized(gpu=1_310_000, cpu=200_000)}x384")
    plain = bench.product("stats x.npy", runs=1)
    plain_formats(bench, plain)
    decoded_formats(bench, plain)
    awkward_chunks(bench)
    many_columns(bench)
    many_shards(bench)
    fortran_order(bench)
