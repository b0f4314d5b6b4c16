"""--verify of the built-in workloads can fail."""

import numpy as np
import pytest
from programs import attempt, job, sample


@pytest.mark.parametrize("command", ["eval 'sum(x * x, axis=0)' x.npy", "cov x.npy"])
def test_verify_works_the_answer_out_in_another_way(command):
    np.save("x.npy", sample((3000, 20), "f8"))
    command += " --chunk-size 40k --verify"
    assert job(command)["checks"]["verify"]["passed"]
    strict = attempt(f"gpubatch {command} --rtol 0")
    assert strict.returncode == 3
    assert "values differ" in strict.stderr
