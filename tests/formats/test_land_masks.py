"""`pca` and `kmeans` of a masked field are those of its cells and time steps that have data."""

import numpy as np
import pytest
from programs import expect_job_refusal, job

SEA = np.random.default_rng(0).random((4, 6)) > 0.3


def masked(empty_rows=()):
    field = np.where(SEA, np.random.default_rng(1).normal(size=(30, 4, 6)), np.nan)
    field[list(empty_rows)] = np.nan
    np.save("x.npy", field)
    np.save("sea.npy", np.delete(field, empty_rows, 0)[:, SEA])
    return field


def expect_equal(path, kept, expected):
    found = np.load(path).reshape(len(kept), -1)
    np.testing.assert_allclose(found[kept], expected, atol=1e-7)
    assert np.isnan(found[~kept]).all()


@pytest.mark.parametrize(("method", "ranks"), [("covariance", 1), ("gram", 2), ("iteration", 1)])
def test_pca_leaves_out_time_steps_without_data(method, ranks):
    has_data = ~np.isnan(masked([0, 17])).all((1, 2))
    job("pca sea.npy -k 2 -o w0.npy --save-scores s0.npy")
    command = f"pca x.npy -k 2 --nan drop-columns --method {method} -o w.npy --save-scores s.npy"
    result = job(f"{command} --verify", ranks)["result"]
    assert (result["rows"], result["columns"]) == (28, SEA.sum())
    expect_equal("w.npy", SEA.ravel(), np.load("w0.npy"))
    expect_equal("s.npy", has_data, np.load("s0.npy"))
    job(
        f"""eval 'pca(x + 1, k=2, nan="drop-columns", method="{method}").scores' x.npy -o f.npy""",
        ranks,
    )
    expect_equal("f.npy", has_data, np.load("s0.npy"))


@pytest.mark.parametrize("ranks", [1, 2])
def test_kmeans_leaves_out_the_land(ranks):
    masked()
    plain = job("kmeans sea.npy -k 3 -o c0.npy --save-labels l0.npy")["result"]
    command = "kmeans x.npy -k 3 --nan drop-columns --save-labels l.npy --verify"
    assert job(f"{command} -o c.npy", ranks)["result"] == plain
    centres = np.load("c.npy")
    np.testing.assert_array_equal(centres[:, SEA.ravel()], np.load("c0.npy"))
    assert np.isnan(centres[:, ~SEA.ravel()]).all()
    job(f"{command} --init c.npy --iterations 0")
    np.testing.assert_array_equal(np.load("l.npy"), np.load("l0.npy"))
    job("""eval 'kmeans(x * 2, k=3, nan="drop-columns").labels' x.npy -o f.npy""", ranks)
    np.testing.assert_array_equal(np.load("f.npy"), np.load("l0.npy"))


def test_gaps_that_are_no_mask_are_refused():
    masked([17])
    expect_job_refusal("kmeans x.npy -k 2", "--nan drop-columns")
    expect_job_refusal("kmeans x.npy -k 2 --nan drop-columns", "row 17")
    np.save("x.npy", [[np.nan, 1], [2, np.nan], [np.nan, np.nan], [3, 4]])
    for workload in "pca", "kmeans":
        expect_job_refusal(f"{workload} x.npy -k 1 --nan drop-columns", "in every column")
