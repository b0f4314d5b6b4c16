"""What the front end costs for each point of a large sweep, on the site `local`."""

import json
import sys

from harness import Bench, in_ms, verdict

POINTS = 100_000
PACKED_POINTS = 2000


def submit(bench: Bench, name: str, points: int, pack: dict[str, int]) -> float:
    """Gives the seconds until the sweep has ended. Its points do nothing."""
    job = {"command": ["true", "{{i}}"], "sweep": {"i": {"range": points}}, "pack": pack}
    (bench.folder / f"{name}.yaml").write_text(json.dumps(job))
    options = ["--site", "local", "--run-dir", name, "--wait"]
    return bench.execute("gpubatch", "submit", f"{name}.yaml", *options)[1]


def packing(bench: Bench) -> None:
    """One point at a time, so that none hides the cost of another."""
    seconds = min(
        submit(bench, f"run{run}", PACKED_POINTS, {"at_once": 1}) for run in range(bench.runs)
    )
    each = seconds / PACKED_POINTS
    bench.note("pack: for each point, with submit", in_ms(each), verdict("50 ms", each < 0.05))


def status(bench: Bench) -> None:
    seconds = submit(bench, "run", POINTS, {"points_per_job": 10_000, "at_once": 2})
    bench.under(f"pack: {POINTS} points, two at a time", seconds, None)
    for command, limit in (("status", 5), ("report", None)):
        samples = [bench.execute("gpubatch", command, "run") for _ in range(bench.runs)]
        table = samples[0][0]
        if f" {POINTS} complete" not in table and table.count(" complete ") != POINTS:
            sys.exit(f"{command} does not show {POINTS} complete points:\n{table[:1000]}")
        bench.under(f"{command} of {POINTS} points", min(took for _, took in samples), limit)
