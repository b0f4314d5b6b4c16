"""Random formulas beside NumPy. GPUBATCH_FORMULAS sets how many, and GPUBATCH_SEED the first."""

import os
import random
import re
import shlex

import numpy as np
import pytest
from programs import job
from random_formulas import Formulas

BATCH = 10  # formulas to a run, which then share passes
FIRST = int(os.environ.get("GPUBATCH_SEED", "0"))
RUNS = int(os.environ.get("GPUBATCH_FORMULAS", "300")) // BATCH


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(FIRST, FIRST + RUNS))
def test_random_formulas_equal_numpy_on_any_number_of_ranks(seed):
    formulas = Formulas(random.Random(seed), np.random.default_rng(seed))
    terms = [formulas.next() for _ in range(BATCH)]
    text = "".join(f"r{i} = {term.text}\n" for i, term in enumerate(terms)) + "0"
    used = [name for name in formulas.inputs if re.search(rf"\b{name}\b", text)]
    for name in used:
        np.save(name, formulas.inputs[name])

    def results(ranks):
        saves = ",".join(f"r{i}=r{i}.npy" for i in range(BATCH))
        files = " ".join(f"{name}={name}.npy" for name in used)
        job(f"eval {shlex.quote(text)} {files} --save {saves} --chunk-size 16K", ranks)
        return [np.load(f"r{i}.npy") for i in range(BATCH)]

    found = results(1)
    types = {name: str(formulas.inputs[name].dtype) for name in used}
    for term, value in zip(terms, found, strict=True):
        expected, about = term.wide.astype(term.stored.dtype), f"{term.text} of {types}"
        if expected.dtype.kind == "f":
            tolerance = max(1e-10, float(np.finfo(expected.dtype).eps))
            np.testing.assert_allclose(value, expected, tolerance, 1e-7, err_msg=about, strict=True)
        else:
            np.testing.assert_array_equal(value, expected, err_msg=about, strict=True)
    if seed % 8 == 0:
        assert [a.tobytes() for a in results(3)] == [a.tobytes() for a in found]
