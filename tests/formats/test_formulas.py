"""Random formulas beside NumPy. GPUBATCH_FORMULAS sets how many, and GPUBATCH_SEED the first."""

import json
import os
import random
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from composed_formulas import LARGE_SHAPES, SHAPES, ComposedFormulas
from programs import MIB, OVERHEAD, attempt, job, peak_of
from random_formulas import Formulas

BATCH = 10  # formulas to a run, which then share passes
FIRST = int(os.environ.get("GPUBATCH_SEED", "0"))
RUNS = int(os.environ.get("GPUBATCH_FORMULAS", "300")) // BATCH

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


class Batch:
    """Some formulas as one job, which saves the result of each."""

    def __init__(self, formulas, count, options):
        self.terms = [formulas.next() for _ in range(count)]
        text = "".join(f"r{i} = {term.text}\n" for i, term in enumerate(self.terms)) + "0"
        used = [name for name in formulas.inputs if re.search(rf"\b{name}\b", text)]
        for name in used:
            np.save(name, formulas.inputs[name])
        self.types = {name: str(formulas.inputs[name].dtype) for name in used}
        files = " ".join(f"{name}={name}.npy" for name in used)
        saves = ",".join(f"r{i}=r{i}.npy" for i in range(count))
        self.arguments = f"eval {shlex.quote(text)} {files} --save {saves} {options}"

    def take_results(self):
        paths = [Path(f"r{i}.npy") for i in range(len(self.terms))]
        found = [np.load(path) for path in paths]
        for path in paths:
            path.unlink()
        return found

    def expect_numpy(self, cancels=False):
        """With `cancels`, errors are relative to the largest value, and not to each."""
        job(self.arguments)
        self.found = self.take_results()
        for term, value in zip(self.terms, self.found, strict=True):
            expected, about = term.wide.astype(term.stored.dtype), f"{term.text} of {self.types}"
            if expected.dtype.kind == "f":
                rtol = max(1e-10, float(np.finfo(expected.dtype).eps))
                atol = 1e-7 + (rtol * np.abs(expected).max() if cancels else 0)
                np.testing.assert_allclose(value, expected, rtol, atol, err_msg=about, strict=True)
            else:
                np.testing.assert_array_equal(value, expected, err_msg=about, strict=True)

    def expect_same_bytes(self):
        for term, first, again in zip(self.terms, self.found, self.take_results(), strict=True):
            assert (again.shape, again.tobytes()) == (first.shape, first.tobytes()), term.text

    def run_within(self, memory, ranks, options=""):
        """Gives its status. A refusal must say how much more it needs, and write nothing."""
        command = f"gpubatch {self.arguments} --threads 2 --memory {memory} --json {options}"
        done = attempt(command, ranks)
        about = f"{ranks} ranks of {command}\n{done.stderr}"
        assert done.returncode in (0, 2, 75), about
        if done.returncode == 2:
            needed = re.search(r"\((\d+) bytes\) of (host|GPU) memory", done.stderr)
            assert needed and int(needed[1]) > memory, about
            assert not list(Path().glob("r[0-9].npy")), about
            return 2
        record = json.loads(done.stdout)
        if record["plan"]["backend"] == "cpu":
            assert peak_of(record) <= memory + OVERHEAD, about
        if done.returncode == 0:
            self.expect_same_bytes()
        return done.returncode

    def expect_no_effect_of_resources(self, draw, budgets):
        self.run_within(draw.choice(budgets), draw.randint(1, 3))
        stops = "--checkpoint saved --time-limit 0s"
        for _ in range(draw.randint(1, 3)):
            if self.run_within(draw.choice(budgets), draw.randint(1, 2), stops) == 0:
                return
        if self.run_within(draw.choice(budgets), draw.randint(1, 3), "--checkpoint saved") == 2:
            assert self.run_within(2048 * MIB, 1, "--checkpoint saved") == 0


@pytest.mark.parametrize("seed", range(FIRST, FIRST + RUNS))
def test_random_formulas_equal_numpy_with_any_resources(seed):
    draw = random.Random(seed)
    batch = Batch(Formulas(draw, np.random.default_rng(seed)), BATCH, "--chunk-size 16K")
    batch.expect_numpy()
    if seed % 8 == 0:
        batch.expect_no_effect_of_resources(draw, [MIB // 4, MIB, 16 * MIB])


@pytest.mark.parametrize("seed", range(FIRST, FIRST + RUNS // 2))
def test_composed_formulas_equal_numpy_with_any_resources(seed):
    draw = random.Random(seed)
    formulas = ComposedFormulas(draw, np.random.default_rng(seed), SHAPES)
    batch = Batch(formulas, 4, "--chunk-size 8K")
    batch.expect_numpy(cancels=True)
    if seed % 4 == 0:
        batch.expect_no_effect_of_resources(draw, [MIB // 4, MIB, 16 * MIB])


@pytest.mark.parametrize("seed", range(FIRST, FIRST + RUNS // 8))
def test_formulas_of_large_arrays_stay_within_memory(seed):
    draw = random.Random(seed)
    formulas = ComposedFormulas(draw, np.random.default_rng(seed), LARGE_SHAPES)
    batch = Batch(formulas, 1, draw.choice(["", "--chunk-size 1M"]))
    batch.expect_numpy(cancels=True)
    batch.expect_no_effect_of_resources(draw, [8 * MIB, 16 * MIB, 48 * MIB])
