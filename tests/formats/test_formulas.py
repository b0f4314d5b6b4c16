"""Random formulas beside NumPy. GPUBATCH_FORMULAS sets how many, and GPUBATCH_SEED the first."""

import os
import random
import shlex
import warnings

import numpy as np
import pytest
from programs import job

BATCH = 5  # formulas to a run, which then share passes
FIRST = int(os.environ.get("GPUBATCH_SEED", "0"))
RUNS = int(os.environ.get("GPUBATCH_FORMULAS", "100")) // BATCH
SHAPES = [(1,), (777,), (9001,), (50, 1), (300, 7), (9, 700), (3000, 3), (40, 5, 6)]
REDUCTIONS = ["sum", "mean", "var", "std", "min", "max", "median", "quantile"]


def grouped(function, values, keys, keepdims, *more):
    names, rows = np.unique(keys, return_inverse=True)
    result = np.array([function(values[keys == name], *more, axis=0) for name in names])
    return result[rows] if keepdims else result


def elementwise(draw, depth):
    """Only operations that round as IEEE 754 says, so that both sides reduce the same numbers."""
    if depth == 0:
        return draw.choice("xyn")
    a, b = elementwise(draw, depth - 1), elementwise(draw, draw.randrange(depth))
    return draw.choice(
        [
            f"({a} + {b})",
            f"({a} - {b} * 2)",
            f"({a} * {b})",
            f"({a} / (1 + abs({b})))",
            f"sqrt(abs({a}))",
            f"({a} // 3)",
            f"({a} % 7)",
            f"maximum({a}, {b})",
            f"fmin({a}, {b})",
            f"where({a} > {b}, {b}, 0.5)",
            f"where(({a} < 3) & ~isnan({b}), 1, -2)",
            f"clip({a}, -4, 9)",
            f"floor({a} / 2)",
        ]
    )


def formula(draw, shape):
    """Ours, and the same in Python."""
    body = elementwise(draw, draw.randrange(3))
    kind = draw.choice(["map", "mask", "group", "center", "position", *["reduce"] * 4])
    if kind == "map":
        function = draw.choice(["tanh", "sin", "arctan", "cbrt", "negative"])
        return [f"{function}({body} / 8)"] * 2
    if kind == "mask":
        return [f"{draw.choice(['', 'nansum'])}({body}[k > 0])"] * 2
    axis = draw.choice([None, *range(len(shape))])
    if kind == "position":
        return [f"{draw.choice(['argmin', 'argmax', 'count_nonzero'])}({body}, axis={axis})"] * 2
    name = draw.choice(["", "nan"]) + draw.choice(REDUCTIONS)
    share = f", {draw.choice([0, 0.25, 0.9, 1])}" if name.endswith("quantile") else ""
    if kind == "group":
        keep = draw.random() < 0.3
        return (
            f"{name}({body}{share}, axis=0, by=k, keepdims={keep})",
            f"grouped({name}, {body}, k, {keep}{share})",
        )
    if kind == "center":
        return [f"{body} - {name}({body}{share}, axis={axis}, keepdims=True)"] * 2
    return [f"{name}({body}{share}, axis={axis})"] * 2


def inputs(draw, seed):
    shape, numbers = draw.choice(SHAPES), np.random.default_rng(seed)
    x = numbers.normal(0, 9, shape)
    x[numbers.random(shape) < draw.choice([0, 0, 0.01, 0.5])] = np.nan
    return {
        "x": x.astype(draw.choice(["f2", "f4", "f8"])),
        "y": numbers.normal(1, 3, shape),
        "n": numbers.integers(0, 99, shape).astype(draw.choice(["u1", "i2", "i4", "i8"])),
        "k": numbers.integers(-1, draw.choice([2, 12, 200]), shape[0]),
    }


@pytest.mark.parametrize("seed", range(FIRST, FIRST + RUNS))
def test_random_formulas_equal_numpy_on_any_number_of_ranks(seed):
    draw = random.Random(seed)
    arrays = inputs(draw, seed)
    for name, array in arrays.items():
        np.save(name, array)
    formulas = [formula(draw, arrays["x"].shape) for _ in range(BATCH)]
    text = "".join(f"r{i} = float64({ours})\n" for i, (ours, _) in enumerate(formulas))
    text += "nansum(x + y + n) + sum(k)"

    def results(ranks):
        saves = ",".join(f"r{i}=r{i}.npy" for i in range(BATCH))
        files = " ".join(f"{name}={name}.npy" for name in arrays)
        job(f"eval {shlex.quote(text)} {files} --save {saves} --chunk-size 16K", ranks)
        return [np.load(f"r{i}.npy") for i in range(BATCH)]

    found = results(1)
    wide = {name: a.astype("f8" if a.dtype.kind == "f" else "i8") for name, a in arrays.items()}
    for (ours, theirs), value in zip(formulas, found, strict=True):
        with warnings.catch_warnings(action="ignore"):
            expected = np.float64(eval(theirs, {**vars(np), **wide, "grouped": grouped}))
        np.testing.assert_allclose(value, expected, 1e-10, 1e-8, err_msg=ours, strict=True)
    if seed % 4 == 0:
        assert [a.tobytes() for a in results(3)] == [a.tobytes() for a in found]
