"""`@`, `cov` and `pca` in formulas, beside NumPy."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from programs import attempt, expect_job_refusal, job


def saved(**arrays):
    """The arguments that name these arrays."""
    for name, array in arrays.items():
        np.save(f"{name}.npy", array)
    return " ".join(f"{name}={name}.npy" for name in arrays)


def evaluated(formula, arguments, ranks=1):
    job(f"eval {shlex.quote(formula)} {arguments} -o out.npy", ranks)
    return np.load("out.npy")


def expect_numpy(formula, options="", **arrays):
    expected = np.asarray(eval(formula, vars(np) | arrays))
    found = evaluated(formula, f"{saved(**arrays)} {options}")
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    tolerance = 1e-4 if expected.dtype == "f4" else 1e-10
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def normal(*shape, dtype="f8"):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((7,), (7,)),
        ((50, 7), (7,)),
        ((7,), (7, 3)),
        ((1, 1), (1, 1)),
        ((3000, 300), (300, 5)),
        ((40, 3, 7), (7, 5)),
        ((2, 1100, 300), (300, 2)),
        ((9, 4, 7), (7,)),
        ((7,), (9, 7, 4)),
        ((9, 3, 2), (9, 2, 4)),
        ((5, 1, 20, 30), (3, 30, 10)),
        ((4, 6), (5, 6, 2)),
        ((3, 33000), (33000, 2)),
        ((2, 2, 33000), (33000, 2)),
    ],
)
def test_products_of_all_shapes(left, right):
    expect_numpy("(2 * a) @ b", "--chunk-size 100k", a=normal(*left), b=normal(*right, dtype="f4"))


@pytest.mark.parametrize(
    "formula",
    [
        "1 + 2 * x @ w * 3 @ w.T",
        "(x - mean(x, axis=0)) @ w",
        "sum(tanh(x @ w) ** 2, axis=1)",
        "x.T @ x",
        "x.T @ exp(x[:, :4])",
        "(2 * x.T) @ y",
        "w[:, 0] @ x.T",
        "x[:9] @ x.T",
        "w.T @ (x.T @ x) @ w",
        "x[y > 0] @ w",
        "x[y > 0].T @ x[y > 0]",
        "y[y > 0] @ x[y > 0]",
        "dot(x, w) + matmul(x, w) + dot(2, y)[:, None]",
        "outer(y, w)",
        "cov(x.T)",
        "cov(log1p(x * x), rowvar=False, ddof=3)",
        "cov(x[:9], bias=True)",
        "cov(y)",
        "cov(x.T, y)",
        "corrcoef(x[y > 0], rowvar=False)",
        "corrcoef(y, x[:, 0])",
    ],
)
def test_products_and_covariances_compose(formula):
    arrays = {"x": normal(700, 12), "w": normal(12, 3), "y": normal(700)}
    used = {name: array for name, array in arrays.items() if re.search(rf"\b{name}\b", formula)}
    expect_numpy(formula, "--chunk-size 16k --verify", **used)


def test_rows_are_read_as_they_are_stored():
    inputs = saved(x=normal(3000, 4))
    for formula in "x.T @ exp(x)", "x.T @ x[:, 0]", "x[0] @ x.T", "cov(exp(x).T)":
        plan = job(f"eval '{formula}' {inputs} -o out.npy --dry-run")["result"]["passes"]
        assert not any("transpose" in line["does"] for line in plan)
    assert (
        len(job(f"eval 'exp(x) @ exp(x[:4])' {inputs} -o out.npy --dry-run")["result"]["passes"])
        == 1
    )


def test_float32_is_summed_in_float64():
    for depth in 3, 33000:
        a = np.zeros((2, depth), "f4")
        a[:, :3] = 1e9, 1, -1e9
        found = evaluated("a @ b", saved(a=a, b=np.ones((depth, 2), "f4")))
        np.testing.assert_array_equal(found, np.ones((2, 2), "f4"), strict=True)


@pytest.mark.parametrize(("dtype", "most"), [("u1", 255), ("i8", 2**28), ("?", 2)])
def test_integer_products_are_exact(dtype, most):
    a = np.random.default_rng(0).integers(0, most, (90, 40)).astype(dtype)
    wide = a if dtype == "?" else a.astype("i8")
    for formula in "a @ a.T", "a.T @ a", "a[:, :3].T @ a", "a @ a[0]":
        expected = eval(formula, {"a": wide})
        np.testing.assert_array_equal(evaluated(formula, saved(a=a)), expected, strict=True)


def test_nan_spoils_only_its_own_variable():
    x = normal(300, 5)
    x[7, 1], x[200, 3], x[:, 4] = np.nan, np.inf, 0.5
    with np.errstate(invalid="ignore"):
        expect_numpy("cov(x.T)", "--chunk-size 2k", x=x)
        expect_numpy("corrcoef(x.T)", x=x)


def test_labels_are_matched_and_kept():
    table = pd.DataFrame(normal(20, 3), columns=list("abc"))
    weights = pd.DataFrame(normal(3, 2), list("cab"), ["u", "v"])
    table.to_csv("t.csv", index=False)
    weights.to_csv("w.csv")
    weights.rename(index={"c": "d"}).to_csv("other.csv")
    job("eval 't @ w' t=t.csv w=w.csv -o out.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), table @ weights)
    expect_job_refusal("eval 't @ w' t=t.csv w=other.csv", "--ignore-labels")
    job("eval 'cov(t.T)' t=t.csv -o out.csv")
    pd.testing.assert_frame_equal(
        pd.read_csv("out.csv", index_col=0), table.cov(), check_names=False
    )


@pytest.mark.parametrize(
    ("keywords", "options"),
    [
        ("", ""),
        ("correlation=True, whiten=True, nan='omit'", "--correlation --whiten --nan omit"),
        ("weights=w, nan='drop-columns', method='gram'", "--weights w.npy --nan drop-columns"),
    ],
)
def test_pca_is_that_of_the_command(keywords, options):
    x = normal(200, 6) * np.arange(1, 7)
    if options:
        x[5, 2] = np.inf
    inputs = saved(x=x, w=np.linspace(2, 1, 6)) if "weights" in options else saved(x=x)
    record = job(f"pca x.npy -k 2 {options} -o c.npy --save-scores s.npy --save-mean m.npy")
    formula = (
        f"p = pca(x, k=2, {keywords}); c = p.components; m = p.mean; v = p.eigenvalues; p.scores"
    )
    scores = evaluated(formula, f"{inputs} --save c=c2.npy,m=m2.npy,v=v.npy --verify")
    np.testing.assert_allclose(scores, np.load("s.npy"), atol=1e-10)
    np.testing.assert_allclose(np.load("c2.npy"), np.load("c.npy"), atol=1e-10)
    np.testing.assert_allclose(np.load("m2.npy"), np.load("m.npy"))
    np.testing.assert_allclose(np.load("v.npy"), record["result"]["eigenvalues"])


def test_pca_of_kept_rows_of_a_field_gives_maps():
    coords = {"time": np.arange(30.0), "lat": [10.0, 20, 30], "lon": [0.0, 90, 180, 270]}
    field = xr.DataArray(normal(30, 3, 4) ** 2, coords, name="t")
    field.to_netcdf("t.nc")
    formula = "p = pca(log1p(t[t[:, 0, 0] > 0.1]), k=2); s = p.scores; p.components"
    job(f"eval '{formula}' t=t.nc -o eofs.nc --save s=pcs.nc")
    kept = np.log1p(field[field.values[:, 0, 0] > 0.1])
    centred = (kept - kept.mean("time")).values.reshape(-1, 12)
    vectors = np.linalg.svd(centred)[2][:2].T
    eofs, pcs = map(xr.load_dataarray, ("eofs.nc", "pcs.nc"))
    assert eofs.dims == ("lat", "lon", "component")
    np.testing.assert_allclose(abs(eofs.values.reshape(12, 2)), abs(vectors), atol=1e-10)
    np.testing.assert_allclose(pcs, centred @ eofs.values.reshape(12, 2), atol=1e-10)
    np.testing.assert_array_equal(pcs.time, kept.time)


def test_ranks_memory_and_stops_change_no_bit():
    inputs = f"{saved(x=normal(9000, 70, dtype='f4'))} --chunk-size 1M"
    formula = "z = tanh(x); z @ (x.T @ z) @ pca(z, k=3).components + sum(cov(z.T))"
    expected = evaluated(formula, inputs).tobytes()
    assert evaluated(formula, f"{inputs} --memory 24M", 3).tobytes() == expected
    Path("out.npy").unlink()
    command = f"gpubatch eval '{formula}' {inputs} -o out.npy --checkpoint saved --time-limit 0s"
    stops = 0
    while attempt(f"{command} --threads 1 --streams 1").returncode == 75:
        stops += 1
    assert stops >= 3
    assert np.load("out.npy").tobytes() == expected


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x @ x", "the first has 3 columns, and the second 20 rows"),
        ("x @ 2", "@ needs arrays"),
        ("n @ n.T", "overflows int64"),
        ("n[0] @ n[1]", "overflows int64"),
        ("x.cov()", "rowvar=False"),
        ("cov(x, x[:, :2])", "has 2 observations, and the first argument 3"),
        ("cov(x, ddof=3)", "needs more observations than 3"),
        ("pca(x, k=4).mean", "too few rows or columns for k=4"),
        ("pca(x, k=1, weights=x).mean", "must broadcast to one row"),
    ],
)
def test_it_names_what_is_wrong(formula, message):
    arrays = {"n": np.full((40, 40), 2**40)} if formula[0] == "n" else {"x": normal(20, 3)}
    expect_job_refusal(f"eval '{formula}' {saved(**arrays)} -o out.npy", message)
