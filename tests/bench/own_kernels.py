"""What the public interface costs: a user's body beside a built-in kernel, and resident passes."""

import statistics

from harness import Bench, require_close


def own(bench: Bench) -> None:
    power = bench.sized(gpu=30, cpu=26)
    bench.generate("x.npy", str(2**power))
    above, stats = bench.in_turn(
        ("example-above", "x.npy --limit 0.25"), ("gpubatch", "stats x.npy"), runs=2 * bench.runs
    )
    require_close("above", above.record["result"]["count"], 0.75 * 2**power, 1e-3)
    case = f"above 2^{power} float32: stream"
    bench.within(case, above.seconds["stream"], "stats", stats.seconds["stream"], 1.05)

    passes = 20
    memory = "" if bench.on_gpu else " --memory 1G"
    job = f"passes x.npy --case again --iterations {passes}{memory}"
    records = [bench.product(job, runs=1).record for _ in range(bench.runs)]
    require_close(
        "passes", records[0]["result"]["sum"], passes * stats.record["result"]["sum"], 1e-12
    )
    require_close("bytes read", records[0]["plan"]["bytes_read"], 4 * 2**power, 0)
    second = min(record["pass_seconds"][1] for record in records)
    later = min(statistics.median(record["pass_seconds"][2:]) for record in records)
    beside = (
        ("CUB sum", bench.ceiling("sum", "4G"))
        if bench.on_gpu
        else ("stats", stats.seconds["stream"])
    )
    for label, seconds in ("second pass", second), ("later passes", later):
        bench.within(f"sum of 2^{power} resident float32: {label}", seconds, *beside, 1 / 0.7)
