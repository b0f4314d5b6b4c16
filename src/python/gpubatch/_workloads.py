"""Runs a workload here and now."""

import json
import math
import os
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ._arguments import Arguments, Input, PathLike
from ._errors import InputError, Record, error_for
from ._program import attempt, call

LABELS = {"name", "names", "keys"}
SPELLED_OUT = {None: math.nan, "inf": math.inf, "-inf": -math.inf}


@dataclass(frozen=True)
class Outcome:
    """What a workload gave."""

    result: dict[str, Any]
    """The workload's own keys, with NaN and infinity as floats."""
    record: Record = field(repr=False)
    """The whole record, as its JSON has it."""
    outputs: dict[str, np.ndarray] = field(repr=False)
    """Each .npy output by its keyword, mapped read-only."""

    @property
    def output(self) -> np.ndarray:
        if "output" not in self.outputs:
            raise AttributeError(f"this run of {self.record['workload']} wrote no .npy as `output`")
        return self.outputs["output"]


def run(workload: PathLike, /, *inputs: Input, ranks: int = 1, **options: Any) -> Outcome:
    """Runs a workload on this host, and waits for it.

    `workload` is a name, or the path of a program of your own. An input is a path, a list of paths
    or an array. Options are those of its `--help`, with underscores for dashes. An output that is
    True goes to a temporary file, as the main one does by default.
    """
    return run_with(workload, [("", value) for value in inputs], ranks, options)


def run_with(
    workload: PathLike, inputs: list[tuple[str, Input]], ranks: int, options: dict[str, Any]
) -> Outcome:
    program = workload if isinstance(workload, str) else os.path.abspath(workload)
    if os.sep in program and not os.path.exists(program):
        raise InputError(f"there is no program {program}", 2)
    description = json.loads(call(program, "--describe", shows_messages=False))
    with tempfile.TemporaryDirectory(prefix="gpubatch-") as folder:
        arguments = Arguments(description, Path(folder))
        for name, value in inputs:
            arguments.add_input(value, name)
        defaults = {"output": True} if arguments.has_option("output") else {}
        for keyword, value in (defaults | options).items():
            arguments.add_keyword(keyword, value)
        record = record_of(program, ranks, arguments.words)
        # A mapping outlives its file's name, and the space is freed with the array.
        outputs = {
            keyword: np.load(path, mmap_mode="r")
            for keyword, path in arguments.outputs.items()
            if path.suffix == ".npy" and record["status"] == "complete"
        }
    return Outcome(with_floats(record["result"]), record, outputs)


def eval(formula: str, /, *inputs: Input, ranks: int = 1, **named: Any) -> Outcome:
    """Computes a NumPy formula. A keyword that it uses is an input, and another is an option."""
    code = re.sub(r"""([`'"]).*?\1|#.*""", "", formula)
    used = set(re.findall(r"(?<![.\w])(\w+)\b(?!\s*\()", code))
    used -= set(re.findall(r"(\w+)\s*=(?!=)", code))
    arrays = [("", value) for value in inputs]
    arrays += [(name, value) for name, value in named.items() if name in used]
    options = {name: value for name, value in named.items() if name not in used}
    defaults = {"formula": formula, "output": not has_several_results(code)}
    return run_with("eval", arrays, ranks, defaults | options)


def has_several_results(code: str) -> bool:
    """Those may differ in shape, and then fit in no one file."""
    depth = 0
    for letter in code:
        depth += (letter in "([") - (letter in ")]")
        if letter == "," and depth == 0:
            return True
    return False


def record_of(program: str, ranks: int, words: list[str]) -> Record:
    finished = attempt("on-ranks", str(ranks), program, "--json", *words)
    # The workload's own prints may come first. Only the record has a brace alone on a line.
    start = f"\n{finished.out}".rfind("\n{\n")
    if start < 0:
        raise finished.error()
    record: Record = json.JSONDecoder().raw_decode(finished.out, start)[0]
    if record["status"] in ("failed", "stopped"):
        raise error_for(record.get("error") or record["reason"], record["exit_status"], record)
    if finished.status != 0:
        raise finished.error()
    return record


def with_floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: item if key in LABELS else with_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_floats(item) for item in value]
    return SPELLED_OUT.get(value, value)
