"""Many ranks: what a round costs, writing side by side, and a slow rank. All on the CPU."""

import contextlib
import json
import math
import os
import signal
import statistics
import subprocess
import sys
import time
from dataclasses import replace

from harness import Bench, in_ms, verdict

RANK_COUNTS = [1, 2, 4, 8, 16]
SAVING = "--checkpoint saved --checkpoint-every 0s"
ROUND_SECONDS = 5


def round_costs(bench: Bench, job: str) -> dict[int, float]:
    """Rounds are as short as can be, so that they hold little but their own cost."""
    costs, first_result = {}, None
    for count in RANK_COUNTS:
        ours = bench.product(f"{job} --threads 1 --round-time 0.000001s", runs=1, ranks=count)
        first_result = first_result or ours.record["result"]
        if ours.record["result"] != first_result:
            sys.exit(f"{job} gives another result on {count} ranks")
        # Waiting for the other ranks counts too: it is all that rank 0 does not spend on tasks.
        own = ours.record["ranks"][0]["seconds"]
        seconds = ours.seconds["total"] - ours.seconds["setup"] - ours.seconds["write"]
        costs[count] = (seconds - own) / ours.record["plan"]["rounds"]
    return costs


def ranks(bench: Bench) -> None:
    on_cpu = replace(bench, device="cpu")
    cores = len(os.sched_getaffinity(0))
    columns = 2475 if cores >= 16 else 784
    on_cpu.generate("x.npy", f"256x{columns}")
    on_cpu.generate("rows.npy", "1024x768")
    on_cpu.generate("start.npy", "1024x768", seed=1)
    for name, job in (
        ("stats", "stats x.npy --chunk-size 1K"),
        (f"cov of {columns} columns", "cov x.npy --chunk-size 1"),
        ("add, saving every round", f"add x.npy x.npy -o y.npy --chunk-size 8K {SAVING}"),
        (
            "kmeans of 1024 x 768",
            "kmeans rows.npy -k 1024 --init start.npy --iterations 2 --chunk-size 48K",
        ),
    ):
        costs = round_costs(on_cpu, job)
        for count, cost in costs.items():
            bench.note(f"{name}: rank 0 per round, -n {count}", in_ms(cost))

        # Ranks without a core of their own would measure the operating system's scheduler.
        fitted = [count for count in RANK_COUNTS if count <= max(cores, 2)]
        per_level, base = statistics.linear_regression(
            [math.log2(count) for count in fitted], [costs[count] for count in fitted]
        )
        cost = base + per_level * math.log2(1024)
        efficiency = ROUND_SECONDS / (ROUND_SECONDS + cost)
        bench.note(f"{name}: MODEL of 1024 ranks", f"{in_ms(cost)}, {efficiency:.1%} efficient")


def writing(bench: Bench) -> None:
    on_cpu = replace(bench, device="cpu")
    count = 2**28
    on_cpu.generate("x.npy", str(count))
    for writers in (1, 4, 8):
        plain, ours = math.inf, math.inf
        for _ in range(bench.runs):
            plain = min(plain, on_cpu.ceiling("write", "y.npy", str(4 * count), str(writers)))
            (bench.folder / "y.npy").unlink()
            seconds = on_cpu.product("add x.npy x.npy -o y.npy", runs=1, ranks=writers).seconds
            ours = min(ours, seconds["work"] + seconds["write"])
        figure = f"{in_ms(ours)}, {ours / plain:.2f}x a plain write's {in_ms(plain)}"
        bench.note(f"add to 1 GiB, -n {writers}", figure, verdict("1.25x", ours <= 1.25 * plain))


def matches(bench: Bench) -> None:
    """Every pair matches, so the job is little but its list. Each rank adds one thread."""
    on_cpu = replace(bench, device="cpu")
    on_cpu.generate("codes.npy", "8192x8", "uint8")
    job = "hamming codes.npy --pairs --radius 64 --threads 1 -o pairs.npy"
    for count in RANK_COUNTS:
        if count > len(os.sched_getaffinity(0)):
            break
        ours = on_cpu.product(job, ranks=count)
        search, write = in_ms(ours.seconds["work"]), in_ms(ours.seconds["write"])
        case = f"{ours.record['result']['matches']} matches, -n {count}"
        written = [rank["bytes_written"] for rank in ours.record["ranks"]]
        share = f"{written[0] / sum(written):.0%} of it by rank 0"
        bench.note(case, f"search {search}, sort and write {write}, {share}")


def laggard(bench: Bench) -> None:
    """One of two ranks is paused for three quarters of the time, so 1.6 is the best ratio."""
    job = "pi --samples 4e9 --threads 1 --round-time 0.5s"
    even = replace(bench, device="cpu").product(job, runs=1, ranks=2)
    leave_id = f"echo $$ >rank-$OMPI_COMM_WORLD_RANK; exec gpubatch {job} --device cpu --json"
    launcher = ["mpirun", "--oversubscribe", "-n", "2", "sh", "-c", leave_id]
    with subprocess.Popen(launcher, cwd=bench.folder, stdout=subprocess.PIPE) as running:
        time.sleep(0.3)
        slow = int((bench.folder / "rank-1").read_text())
        with contextlib.suppress(ProcessLookupError):
            while running.poll() is None:
                for sign, seconds in ((signal.SIGSTOP, 0.03), (signal.SIGCONT, 0.01)):
                    os.kill(slow, sign)
                    time.sleep(seconds)
        record = json.loads(running.communicate()[0])
    if record["result"] != even.record["result"]:
        sys.exit("a slow rank changes the result")
    ratio = (record["seconds"]["stream"] + record["seconds"]["reduce"]) / even.seconds["work"]
    figure = (
        f"{ratio:.2f}x as long in {record['plan']['rounds']} rounds, {1.6 / ratio:.0%} of ideal"
    )
    bench.note("pi with one of two ranks slowed", figure, verdict("85%", 1.6 / ratio >= 0.85))
