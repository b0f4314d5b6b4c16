"""Odd shapes, types and layouts, where a pipeline that is tuned for one case falls off."""

import os
import sys

import numpy as np
from harness import Bench, Timing, in_mib, require_close, verdict


def streaming_jobs(bench: Bench, shape: str, dtype: str) -> dict[str, Timing]:
    """Times each streaming workload on one array, beside the plain read of it."""
    rows, columns = map(int, shape.split("x"))
    bench.generate("x.npy", shape, dtype)
    bench.generate("v.npy", str(columns), dtype, seed=1)
    read = bench.ceiling("read", "x.npy")
    timings = {}
    for name, operands, reads in (
        ("stats", "x.npy", 1),
        ("stats --per-column", "x.npy", 1),
        ("cov", "x.npy", 1),
        ("dot", "x.npy x.npy", 2),
        ("matvec", "x.npy v.npy", 1),
    ):
        ours = timings[name] = bench.product(f"{name} {operands}")
        case = f"{name} {shape} {dtype}: stream + reduce"
        bench.within(case, ours.seconds["work"], "plain read", reads * read)

    # Four different kernels have to agree on the sum of squares.
    whole, by_column, cov, dot, _ = (timing.record["result"] for timing in timings.values())
    squares = whole["variance"] * (whole["count"] - 1) + whole["sum"] * whole["mean"]
    require_close("dot", dot["value"], squares, 1e-9)
    require_close("cov", cov["trace"], sum(by_column["variance"]), 1e-9)
    require_close("stats", whole["count"], rows * columns, 0)
    return timings


def tall(bench: Bench) -> None:
    streaming_jobs(bench, f"{bench.sized(gpu=10**9, cpu=10**8)}x3", "float32")


def wide(bench: Bench) -> None:
    shape = "10000x20000" if bench.on_gpu else "2500x5000"
    ours = streaming_jobs(bench, shape, "float32")["cov"]
    for library in bench.peers()[:1]:
        peer = bench.peer(library, "cov_on_host", "x.npy", runs=2)
        require_close("cov", ours.record["result"]["trace"], peer.record["value"], 1e-9)
        case = f"cov {shape} float32: stream + reduce"
        bench.faster(case, ours.seconds["work"], library, peer.seconds["work"], 0)


def types(bench: Bench) -> None:
    rows = bench.sized(gpu=2_500_000, cpu=250_000)
    streaming_jobs(bench, f"{rows}x784", "uint8")
    streaming_jobs(bench, f"{rows // 2}x784", "float16")


def tiny(bench: Bench) -> None:
    """A job of 100 values is all set-up and exit."""
    bench.generate("x.npy", "10x10")
    for job in "stats", "cov":
        ours, empty = [], []
        for _ in range(2 * bench.runs):  # by turns, because the driver's start drifts
            ours.append(bench.product(f"{job} x.npy", runs=1).seconds["process"])
            if bench.on_gpu:
                empty.append(bench.execute("mpirun", "-n", "1", "ceiling-empty")[1])
        if empty:
            bench.within(f"{job} of 100 values: process", min(ours), "empty process", min(empty))
            bench.under(f"{job}: added to an empty process", min(ours) - min(empty), 0.15)
        else:
            bench.under(f"{job} of 100 values: process", min(ours), None)


def evict(bench: Bench, name: str) -> None:
    with (bench.folder / name).open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def layouts(bench: Bench) -> None:
    """One array, stored and delivered in several ways."""
    shape = f"{bench.sized(gpu=200_000, cpu=20_000)}x2475"
    bench.generate("x.npy", shape)
    array = np.load(bench.folder / "x.npy", mmap_mode="r")
    for number, shard in enumerate(np.split(array, 4000)):
        np.save(bench.folder / f"shard-{number}.npy", shard)
    del array, shard  # or their pages could not be evicted
    os.sync()

    plain = bench.product("stats x.npy")

    def compare(label: str, ours: Timing, beside: str, theirs: float) -> None:
        if ours.record["result"] != plain.record["result"]:
            sys.exit(f"{label} changes the result")
        bench.within(f"stats {shape}, {label}: stream", ours.seconds["stream"], beside, theirs)

    shards = bench.product("stats shard-*.npy")
    compare("4000 shards", shards, "one file", plain.seconds["stream"])
    case = f"stats {shape}, 4000 shards: process"
    bench.within(case, shards.seconds["process"], "one file", plain.seconds["process"])

    read, scatter = (
        bench.product(f"stats x.npy --distribute {way}", ranks=2) for way in ("read", "scatter")
    )
    compare("2 ranks by scatter", scatter, "by read", read.seconds["stream"])
    devices = bench.product("devices --test --duration 0s --memory 64M", runs=1, ranks=2)
    link = 1e9 * devices.record["result"]["devices"][1]["gb_per_second"]["mpi"]
    compare("2 ranks by scatter", scatter, "MPI", scatter.record["plan"]["bytes"] / 2 / link)

    evict(bench, "x.npy")
    cold_read = bench.ceiling("read-once", "x.npy")
    evict(bench, "x.npy")
    compare("cold cache", bench.product("stats x.npy", runs=1), "plain read", cold_read)


def growth(bench: Bench) -> None:
    """One file named ten times is a large input that needs little disk."""
    bench.generate("x.npy", f"{bench.sized(gpu=202599, cpu=20000)}x2475")
    for job in "stats", "cov":
        once, tenfold = bench.product(f"{job} x.npy"), bench.product(job + " x.npy" * 10)
        case = f"{job} of ten times the input"
        bench.within(
            f"{case}: stream + reduce", tenfold.seconds["work"], "once", once.seconds["work"], 11
        )
        # The allocator and the driver move the peak by a little from run to run.
        flat = verdict("no more", tenfold.peak_bytes <= 1.02 * once.peak_bytes)
        peaks = f"{in_mib(tenfold.peak_bytes)} after {in_mib(once.peak_bytes)}"
        bench.note(f"{case}: memory", peaks, flat)
