"""Runs the product, its ceilings and its peers, and keeps the table."""

import functools
import json
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Record = dict[str, Any]


@dataclass
class Timing:
    """The best of several runs. `process` is the wall time of the whole command."""

    record: Record
    seconds: dict[str, float]

    @property
    def peak_bytes(self) -> int:
        return int(self.record["ranks"][0]["peak_host_bytes"])


@dataclass
class Bench:
    device: str
    folder: Path
    runs: int
    field_gigabytes: float = 12
    is_quick: bool = False
    rows: list[list[str]] = field(default_factory=list)

    @property
    def on_gpu(self) -> bool:
        return self.device == "gpu"

    def sized(self, gpu: int, cpu: int) -> int:
        return gpu if self.on_gpu else cpu

    def execute(self, *command: str) -> tuple[str, float]:
        start = time.perf_counter()
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
        return done.stdout, time.perf_counter() - start

    def product(
        self, arguments: str, runs: int | None = None, ranks: int = 1, program: str = "gpubatch"
    ) -> Timing:
        launcher = "mpirun -n 1" if ranks == 1 else f"mpirun --oversubscribe -n {ranks}"
        command = f"{launcher} {program} {arguments} --device {self.device} --json".split()
        samples = []
        for _ in range(runs or self.runs):
            output, wall = self.execute(*command)
            record = json.loads(output)
            seconds = record["seconds"]
            samples.append(
                seconds | {"process": wall, "work": seconds["stream"] + seconds["reduce"]}
            )
        best = {key: min(sample[key] for sample in samples) for key in samples[0]}
        phases = " ".join(f"{key} {value:.4f}" for key, value in best.items())
        print(f"  {arguments[:60]}: {phases}", file=sys.stderr, flush=True)
        return Timing(record, best)

    def in_turn(self, *commands: tuple[str, str], runs: int) -> list[Timing]:
        """Alternates between (program, arguments), so that a host's moods touch all alike."""
        rounds = [
            [self.product(arguments, runs=1, program=program) for program, arguments in commands]
            for _ in range(runs)
        ]
        return [
            Timing(own[0].record, {key: min(t.seconds[key] for t in own) for key in own[0].seconds})
            for own in zip(*rounds, strict=True)
        ]

    def generate(self, name: str, shape: str, dtype: str = "float32", seed: int = 0) -> None:
        self.product(f"generate -o {name} --shape {shape} --dtype {dtype} --seed {seed}", runs=1)

    def sum_of(self, name: str) -> float:
        return float(self.product(f"stats {name}", runs=1).record["result"]["sum"])

    def ceiling(self, *arguments: str) -> float:
        return float(self.execute(f"ceiling-{self.device}", *arguments)[0])

    def peers(self) -> list[str]:
        names = ["cupy", "torch"] if self.on_gpu else ["numpy"]
        return [name for name in names if self.has(name)]

    @staticmethod
    def has(library: str) -> bool:
        return python_with(library) is not None

    def script(self, name: str, library: str, *arguments: str) -> Record:
        """What a script of this folder prints, in a Python that has the library."""
        path = str(Path(__file__).resolve().with_name(name))
        output, wall = self.execute(python_with(library) or sys.executable, path, *arguments)
        answer: Record = json.loads(output.splitlines()[-1])
        return answer | {"process": wall}

    def peer(self, library: str, job: str, *arguments: str, runs: int = 3) -> Timing:
        answer = self.script("peers.py", library, library, job, str(runs), *arguments)
        return Timing(answer, {"work": answer["seconds"], "process": answer["process"]})

    def within(
        self, case: str, ours: float, ceiling: str, theirs: float, target: float | None = None
    ) -> None:
        """Adds a row for our time over a ceiling's, which on a GPU should be at most `target`."""
        ratio = ours / theirs
        judged = verdict(f"{target:.3g}x", ratio <= target) if target and self.on_gpu else ""
        self._add(case, in_ms(ours), ceiling, in_ms(theirs), f"{ratio:.2f}x its time", judged)

    def faster(
        self, case: str, ours: float, peer: str, theirs: float, target: float, on_cpu: bool = False
    ) -> None:
        """Adds a row for our speed-up over a peer, which should be at least `target`."""
        ratio = theirs / ours
        applies = target and on_cpu != self.on_gpu
        judged = verdict(f"{target:.3g}x", ratio >= target) if applies else ""
        self._add(case, in_ms(ours), peer, in_ms(theirs), f"{ratio:.2f}x faster", judged)

    def smaller(self, case: str, ours: int, peer: str, theirs: int, target: float) -> None:
        judged = verdict(f"{target:.3g}x", theirs / ours >= target)
        self._add(case, in_mib(ours), peer, in_mib(theirs), f"{theirs / ours:.2f}x smaller", judged)

    def under(self, case: str, ours: float, limit: float | None) -> None:
        self.note(case, in_ms(ours), verdict(f"{limit} s", ours <= limit) if limit else "")

    def note(self, case: str, figure: str, judged: str = "") -> None:
        self._add(case, figure, "", "", "", judged)

    def _add(self, *row: str) -> None:
        self.rows.append(list(row))
        print(" | ".join(row), file=sys.stderr, flush=True)

    def table(self) -> str:
        rows = [["case", "gpubatch", "beside", "its figure", "ratio", "target"], *self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


@functools.cache
def python_with(library: str) -> str | None:
    """PyTorch or CuPy may be in the user's Python or the system's, and not in this one."""
    probe = f"import importlib.util as u; raise SystemExit(not u.find_spec({library!r}))"
    for python in filter(None, map(shutil.which, (sys.executable, "python3", "/usr/bin/python3"))):
        if subprocess.run([python, "-c", probe], check=False).returncode == 0:
            return python
    return None


def in_ms(seconds: float) -> str:
    return f"{seconds * 1000:.{1 if abs(seconds) > 0.01 else 3}f} ms"


def in_mib(size: int) -> str:
    return f"{size / 2**20:.0f} MiB"


def verdict(target: str, met: bool) -> str:
    return f"{target} {'met' if met else 'MISSED'}"


def require_close(what: str, ours: float, theirs: float, rtol: float) -> None:
    if not abs(ours - theirs) <= rtol * abs(theirs):
        sys.exit(f"{what}: gpubatch gives {ours!r}, but {theirs!r} was expected")
