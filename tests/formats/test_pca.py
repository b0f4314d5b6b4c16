"""`pca` against NumPy's SVD."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from programs import attempt, expect_job_refusal, job

IMAGES = Path(__file__).parents[2] / "inputs/fashion-mnist-500.npy"
OUTPUTS = "-o w.npy --save-scores scores.npy --save-mean mean.npy"
METHODS = ["covariance", "gram", "iteration"]


def images():
    return np.load(IMAGES).reshape(500, -1)


def by_svd(x, k, scales=1):
    y = (x - x.mean(0, dtype="f8")) * scales
    _, singular, vectors = np.linalg.svd(y, full_matrices=False)
    w = vectors[:k].T
    w *= np.sign(w[abs(w).argmax(0), range(k)])
    return singular**2 / (len(x) - 1), w, y @ w


def expect_svd(record, x, k, scales=1, rows=slice(None), columns=slice(None)):
    """`x` is what is left of the input: those rows and columns."""
    values, w, scores = by_svd(x, k, scales)
    result = record["result"]
    assert (result["rows"], result["columns"]) == x.shape
    assert result["converged"]
    assert result["residual"] <= 1e-9
    np.testing.assert_allclose(result["eigenvalues"], values[:k], rtol=1e-10)
    np.testing.assert_allclose(result["explained_variance_ratio"], values[:k] / values.sum())
    np.testing.assert_allclose(np.load("w.npy")[columns], w, atol=1e-6)
    np.testing.assert_allclose(np.load("scores.npy")[rows], scores, atol=1e-6 * abs(scores).max())
    np.testing.assert_allclose(np.load("mean.npy")[columns], x.mean(0, dtype="f8"), rtol=1e-13)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_the_svd_of_real_images(method):
    record = job(f"pca {IMAGES} -k 10 --method {method} {OUTPUTS} --chunk-size 200k --verify", 2)
    expect_svd(record, images(), 10)
    assert (record["result"]["iterations"] == 1) == (method != "iteration")


@pytest.mark.parametrize(
    ("shape", "method"),
    [((1500, 1100), "covariance"), ((1100, 1500), "gram"), ((5000, 3), "covariance")],
)
def test_the_method_follows_from_the_shape(shape, method):
    x = np.random.default_rng(0).normal(1e6, 1, shape) * np.linspace(1, 2, shape[1])
    np.save("x.npy", x)
    record = job(f"pca x.npy -k 3 {OUTPUTS}")
    assert record["result"]["method"] == method
    expect_svd(record, x, 3)


SPECTRA = {
    "level": lambda i: 1 - i / 500,
    "falling": lambda i: 1 / (1 + i),
    "one far above": lambda i: np.where(i == 0, 1e3, 1 - i / 500),
    "low rank": lambda i: np.maximum(0, 5 - i),
    "nearly equal": lambda i: 1 - i * 1e-6,
}


@pytest.mark.parametrize("spectrum", SPECTRA)
def test_a_few_components_of_a_large_matrix(spectrum):
    """Chebyshev's iteration finds those of the first two, and gives the rest up."""
    rng = np.random.default_rng(0)
    left, right = (rng.normal(size=(rows, 200)) for rows in (2050, 2100))
    left, right = np.linalg.qr(left - left.mean(0))[0], np.linalg.qr(right)[0]
    singular = SPECTRA[spectrum](np.arange(200))
    np.save("x.npy", left * singular @ right.T)
    result = job("pca x.npy -k 3 -o w.npy")["result"]
    assert result["iterations"] == 1
    np.testing.assert_allclose(result["eigenvalues"], singular[:3] ** 2 / 2049, rtol=1e-9)
    np.testing.assert_allclose(abs(right[:, :3].T @ np.load("w.npy")), np.eye(3), atol=1e-6)
    job("pca x.npy -k 3 -o again.npy --threads 3")
    assert Path("again.npy").read_bytes() == Path("w.npy").read_bytes()


def test_it_iterates_where_both_matrices_are_too_large():
    rng = np.random.default_rng(0)
    left, right = rng.integers(-3, 4, (8200, 2), "i1"), rng.integers(-9, 10, (2, 8200), "i1")
    np.save("x.npy", left[:, :1] * right[0] + left[:, 1:] * right[1])
    result = job("pca x.npy -k 3")["result"]
    expected = np.linalg.eigvals(np.cov(left.T) @ (right.astype("f8") @ right.T))
    assert result["method"] == "iteration"
    np.testing.assert_allclose(result["eigenvalues"], [*np.sort(expected)[::-1], 0], atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_weights_and_correlation_scale_the_columns(method):
    x = images()[:, 300:400]
    weights = np.linspace(0, 3, 100)
    np.save("x.npy", x)
    np.save("weights.npy", weights)
    record = job(f"pca x.npy -k 4 --method {method} --correlation --weights weights.npy {OUTPUTS}")
    expect_svd(record, x, 4, weights / x.std(0, ddof=1))


@pytest.mark.parametrize("method", METHODS)
def test_rows_or_columns_with_gaps_are_left_out(method):
    x = images()[:200, 200:500].astype("f4")
    x[[0, 7, 199], [5, 0, 299]] = np.nan, np.inf, np.nan
    rows, columns = np.isfinite(x).all(1), np.isfinite(x).all(0)
    np.save("x.npy", x)
    command = f"pca x.npy -k 5 --method {method} {OUTPUTS} --chunk-size 50k --verify --nan"
    expect_svd(job(f"{command} omit"), x[rows], 5, rows=rows)
    assert np.isnan(np.load("scores.npy")[~rows]).all()
    expect_svd(job(f"{command} drop-columns"), x[:, columns], 5, columns=columns)
    assert np.isnan(np.load("w.npy")[~columns]).all()
    assert np.isnan(np.load("mean.npy")[~columns]).all()


@pytest.mark.parametrize("method", METHODS)
def test_components_beyond_the_rank_are_orthonormal_and_whiten_to_zero(method):
    np.save("x.npy", np.tile(images()[:4, 400:440], (3, 1)))
    job(f"pca x.npy -k 12 --method {method} --whiten {OUTPUTS}")
    w, scores = np.load("w.npy"), np.load("scores.npy")
    np.testing.assert_allclose(w.T @ w, np.eye(12), atol=1e-12)
    np.testing.assert_allclose(np.cov(scores.T), np.diag([1] * 3 + [0] * 9), atol=1e-12)


def test_a_masked_field_gives_maps_and_a_time_series():
    rng = np.random.default_rng(0)
    coords = {
        "time": pd.date_range("2001-01-01", periods=6, freq="MS"),
        "lat": np.linspace(-80, 80, 330),
        "lon": np.arange(360.0),
    }
    values = rng.normal(size=(6, 330, 360)) * np.arange(1, 7)[:, None, None]
    field = xr.DataArray(values, coords, attrs={"units": "K"}).where(rng.random((330, 360)) > 0.3)
    weights = np.sqrt(np.cos(np.radians(field.lat))) * xr.ones_like(field.lon)
    field.to_dataset(name="sst").to_netcdf("sst.nc")
    weights.T.to_dataset(name="weight").to_netcdf("weights.nc")

    advice = "every row; `gpubatch pca --nan drop-columns`"
    expect_job_refusal("pca sst.nc -k 2", advice)
    expect_job_refusal("pca sst.nc -k 2 --nan omit", "0 finite rows", "--nan drop-columns")
    job(
        "pca sst.nc -k 2 --nan drop-columns --weights weights.nc -o eofs.nc --save-scores pcs.nc"
        " --save-mean mean.nc"
    )
    sea = field[0].notnull().values
    _, w, scores = by_svd(field.values[:, sea], 2, weights.values[sea])
    eofs, pcs, mean = map(xr.load_dataarray, ("eofs.nc", "pcs.nc", "mean.nc"))
    assert (eofs.dims, pcs.dims) == (("lat", "lon", "component"), ("time", "component"))
    np.testing.assert_allclose(eofs.values[sea], w, atol=1e-10)
    assert np.isnan(eofs.values[~sea]).all()
    np.testing.assert_allclose(pcs, scores, atol=1e-8)
    np.testing.assert_array_equal(pcs.time, field.time)
    xr.testing.assert_allclose(mean, field.mean("time"))
    assert mean.units == "K"


def test_a_million_columns_take_little_memory():
    x = np.random.default_rng(0).integers(0, 256, (12, 10**6), "u1")
    np.save("x.npy", x)
    record = job("pca x.npy -k 2 --threads 2")
    y = x - x.mean(0)
    expected = np.linalg.eigvalsh(y @ y.T)[:-3:-1] / 11
    np.testing.assert_allclose(record["result"]["eigenvalues"], expected, rtol=1e-11)
    assert record["ranks"][0]["peak_host_bytes"] < 2**31


def test_a_dry_run_refuses_a_later_pass_that_cannot_fit():
    np.save("x.npy", np.zeros((1300, 1200), "u1"))
    command = "pca x.npy -k 2 --nan drop-columns --dry-run --memory"
    expect_job_refusal(f"{command} 26M", "bytes) of host memory")
    job(f"{command} 60M")


def test_one_huge_column_does_not_end_the_iteration_early():
    x = np.random.default_rng(0).normal(size=(400, 300))
    x[:, 0] *= 1e4
    np.save("x.npy", x)
    record = job("pca x.npy -k 4 --method iteration")
    np.testing.assert_allclose(record["result"]["eigenvalues"], by_svd(x, 4)[0][:4], rtol=1e-6)
    assert not record["warnings"]
    x[:, 0] *= 100
    np.save("x.npy", x)
    assert "3 eigenvalues are below 1e-10" in job("pca x.npy -k 4")["warnings"][0]


def test_it_says_when_it_has_not_converged():
    done = attempt(f"gpubatch pca {IMAGES} -k 5 --method iteration --iterations 2 -o w.npy --json")
    result = json.loads(done.stdout)["result"]
    assert done.returncode == 3
    assert "after 2 iterations, above --tolerance 1e-09" in done.stderr
    assert not result["converged"]
    w, covariance = np.load("w.npy"), np.cov(images().T)
    residuals = np.linalg.norm(covariance @ w - w * result["eigenvalues"], axis=0)
    assert result["residual"] == pytest.approx((residuals / result["eigenvalues"]).max())


@pytest.mark.parametrize("method", METHODS)
def test_a_stop_in_any_pass_changes_no_bit(method):
    np.save("x.npy", images()[:100, 300:400])
    command = (
        f"pca x.npy -k 2 --method {method} --chunk-size {'2k' if method == 'covariance' else '20k'}"
    )
    whole = job(f"{command} -o whole.npy --save-scores whole-scores.npy")
    command += " -o out.npy --save-scores scores.npy --checkpoint saved"
    stops = 0
    while attempt(f"gpubatch {command} --time-limit 0s --threads 1 --streams 1").returncode == 75:
        stops += 1
    assert stops >= whole["tasks"]["total"] - 1 >= 9
    assert Path("out.npy").read_bytes() == Path("whole.npy").read_bytes()
    assert Path("scores.npy").read_bytes() == Path("whole-scores.npy").read_bytes()


def test_it_names_what_is_wrong():
    x = np.random.default_rng(0).normal(size=(20, 3))
    np.save("x.npy", x)
    np.save("flat.npy", np.ones((5, 3)))
    np.save("huge.npy", x * 1e200)
    np.save("weights.npy", [1, -1, 1])
    x[11, 2] = np.nan
    np.save("gap.npy", x)
    expect_job_refusal("pca x.npy -k 4", "only 20 rows and 3 columns")
    expect_job_refusal("pca gap.npy -k 3 --nan drop-columns", "only 20 rows and 2 columns")
    expect_job_refusal("pca gap.npy -k 1", "row 11, column 2 is NaN or infinity; --nan omit")
    expect_job_refusal("pca flat.npy -k 1", "the total variance of flat.npy is 0")
    expect_job_refusal("pca huge.npy -k 1", "overflows")
    expect_job_refusal("pca x.npy -k 1 --weights weights.npy", "is no weight")
    expect_job_refusal("pca x.npy -k 1 --weights flat.npy", "one value for each column")
    expect_job_refusal("pca x.npy -k 1 --whiten", "--whiten needs --save-scores")
