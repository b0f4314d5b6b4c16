"""Functions that rearrange an array, beside NumPy."""

import shlex

import numpy as np
import pytest
import xarray as xr
from programs import expect_job_refusal, job, sample, write_netcdf

REARRANGED = [
    "x.reshape(-1)",
    "x.reshape(4, 3, 30)",
    "reshape(x * 2 + y, (6, -1)).sum(1)",
    "(x - x.mean(0)).reshape(12, 30)",
    "(x - x.mean(0)).reshape(-1, 6, 5, 6).max(1)",
    "(x - x.mean(1, keepdims=True)).ravel()",
    "x.mean(0).reshape(3, 10).T",
    "x[k > 2].reshape(-1, 30)",
    "x[k > 2].reshape(-1, 5)",
    "x[k > 2][::-1, 1] + x[k > 2][0, 0]",
    "x[x > 60][:5]",
    "x[x > 60].reshape(-1, 1)",
    "x.reshape(x.shape[0], -1)[::-2, ::-3]",
    "x[k > 2].shape[0] + len(x[k > 4]) * x[x > 60].size",
    "x.transpose(2, 0, 1) + 1",
    "transpose(x * y, (1, 0, 2))",
    "swapaxes(x[k > 2], 0, -1)",
    "moveaxis(x, 0, -1).sum(0)",
    "flip(x) - flip(y, (0, 2))",
    "squeeze(expand_dims(x[:, :1], -1))",
    "concatenate([x, y])",
    "concatenate([x, x[::-1] * 2, x[k > 2]])[1:] + 1",
    "concatenate([x, y * 2, ones((12, 1, 6))], axis=1)",
    "concatenate([x > 50, y > 50], -1).sum(0)",
    "concatenate([x.sum(2), k[:, None]], 1)[::2]",
    "concatenate([k, arange(3), [7]])",
    "concatenate([x.mean(0), zeros((1, 6)), full((2, 6), 3)])",
    "stack([x, y], axis=1)",
    "stack([x.min(), y.max()])",
    "vstack([k, k * 2])",
    "hstack([k, k])",
    "column_stack([k, x[:, 0, 0], x[:, 1]])",
    "concatenate([x[k > 2], k], axis=None)",
    "append(x, 1) + append(0, y)",
    "append(x, y[:, :2], axis=1)",
    "flipud(x) - fliplr(y)",
    "moveaxis(expand_dims(x, (-1, 1)), (0, 2), (-1, 1))",
    "x.ravel('F') + y.reshape(9, 4, -1, order='F').ravel()",
    "x[k > 2].reshape(-1, 30, order='F')",
    "x.reshape(y.T.shape) + ones(x.T.shape)",
    "x[k > 2].ravel().reshape(y[k > 2].T.shape)",
    "diag(x[0]) + diagonal(y[k > 1][:, 0, 1:])",
]


@pytest.fixture
def arrays():
    named = {"x": sample((12, 5, 6)), "y": sample((12, 5, 6), "f8", 1), "k": np.arange(12) % 7}
    for name, values in named.items():
        np.save(name, values)
    return named


def inputs_of(formula, names):
    used = compile(formula, "", "eval").co_names
    return " ".join(f"{name}={name}.npy" for name in names if name in used)


@pytest.mark.parametrize("formula", REARRANGED)
def test_rearranging_is_numpys(arrays, formula):
    expected = np.asarray(eval(formula, vars(np) | arrays))
    ranks = 3 if REARRANGED.index(formula) % 5 == 4 else 1
    job(
        f"eval {shlex.quote(formula)} {inputs_of(formula, arrays)} --chunk-size 300 -o o.npy", ranks
    )
    np.testing.assert_allclose(np.load("o.npy"), expected, rtol=1e-5, atol=1e-4, strict=True)


@pytest.mark.parametrize(
    ("formula", "why"),
    [
        ("x.reshape(7, -1)", "360 values"),
        ("x.reshape(-1, -1)", "just one"),
        ("x.transpose(0, 0, 1)", "each axis"),
        ("concatenate([x, x[:, 1:]])", "differ in more than"),
        ("concatenate(x)", "in brackets"),
        ("squeeze(x, 0)", "length 1"),
        ("moveaxis(x, (0, 1), 2)", "one destination for each"),
        ("fliplr(x[0, 0])", "no axis 1"),
        ("diag(x)", "needs a matrix"),
    ],
)
def test_shapes_that_do_not_fit_are_refused(arrays, formula, why):
    expect_job_refusal(f"eval {shlex.quote(formula)} x.npy -o o.npy", why)


@pytest.mark.parametrize(
    "joined",
    ["concatenate([x * 10, ones(2)])", "where(x > 0, x * 10, ones(10))", "outer(x * 10, ones(2))"],
)
def test_a_float32_part_keeps_its_rounding_among_float64(joined):
    tenths = (np.arange(10) / 10).astype("f4")
    np.save("x", tenths)
    job(f"eval 'floor({joined})' x.npy -o o.npy")
    np.testing.assert_array_equal(np.load("o.npy"), eval(joined, vars(np) | {"x": tenths}))


def test_a_result_with_several_parts_is_not_saved_whole(arrays):
    expect_job_refusal("eval 'm = kmeans(x, k=2); m.labels' x.npy --save m=m.npy", "several parts")


def test_labels_follow_their_axes():
    values = sample((4, 3))
    for name, start, latitudes in [("a", 0, [1, 2, 3]), ("b", 4, [1, 2, 3]), ("c", 4, [1, 2, 4])]:
        days = (np.arange(4.0), {"units": f"days since 2000-01-0{start + 1}"})
        coords = {"time": days, "lat": (np.array(latitudes, "f8"), {})}
        write_netcdf(f"{name}.nc", values + start, ["time", "lat"], coords)
    job("eval 'concatenate([a, b]).T' a=a.nc b=b.nc -o o.nc")
    expected = xr.concat([xr.load_dataarray("a.nc"), xr.load_dataarray("b.nc")], "time").T
    xr.testing.assert_equal(xr.load_dataarray("o.nc"), expected)
    expect_job_refusal("eval 'concatenate([a, c])' a=a.nc c=c.nc -o o.nc", "lat")
