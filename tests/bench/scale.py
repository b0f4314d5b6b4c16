"""What a round costs rank 0 as ranks grow. Ranks merge on the host, so this runs on the CPU."""

import math
import os
import statistics
import sys
from dataclasses import replace

from harness import Bench, in_ms

RANK_COUNTS = [1, 2, 4, 8, 16, 32, 64]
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
        costs[count] = (ours.seconds["work"] - own) / ours.record["plan"]["rounds"]
    return costs


def ranks(bench: Bench) -> None:
    on_cpu = replace(bench, device="cpu")
    cores = len(os.sched_getaffinity(0))
    columns = 2475 if cores >= 16 else 784
    on_cpu.generate("x.npy", f"256x{columns}")
    for name, job in (
        ("stats", "stats x.npy --chunk-size 1K"),
        (f"cov of {columns} columns", "cov x.npy --chunk-size 1"),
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
