"""`kmeans` against scikit-learn, and its labels against a plain search."""

import gzip
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from programs import attempt, expect_job_refusal, job
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

IMAGES = Path(__file__).parents[2] / "inputs/fashion-mnist-500.npy"


def images():
    return np.load(IMAGES).reshape(500, -1)


def cluster(x, options, start=None, ranks=1):
    np.save("x.npy", x)
    if start is not None:
        np.save("start.npy", start)
        options += f" -k {len(start)} --init start.npy"
    record = job(f"kmeans x.npy {options} -o centres.npy --save-labels labels.npy", ranks)
    return record["result"], np.load("centres.npy"), np.load("labels.npy")


def plain_labels(x, centres, metric):
    def total(term):
        pairs = zip(x.astype("f8").T, centres.T, strict=True)
        return sum(term(a[:, None], b[None, :]) for a, b in pairs)

    if metric == "l2":
        return np.sqrt(total(lambda a, b: (a - b) ** 2)).argmin(1)
    norms = np.sqrt(total(lambda a, _: a * a) * total(lambda _, b: b * b))
    return (1 - total(np.multiply) / norms).clip(0, 2).argmin(1)


@pytest.mark.parametrize(
    ("most", "tolerance"), [(1, 0), (3, 0), (300, 0), (300, 1e-4), (300, 30), (300, 100)]
)
def test_it_follows_scikit_learn_from_the_same_start(most, tolerance):
    x = images()
    start = x[:12].astype("f8")
    theirs = KMeans(12, init=start, n_init=1, max_iter=most, tol=tolerance).fit(x.astype("f8"))
    options = f"--iterations {most} --tolerance {tolerance} --chunk-size 300k --verify"
    result, centres, labels = cluster(x, options, start, ranks=2)
    assert result["iterations"] == theirs.n_iter_
    assert result["converged"] == (most == 300)
    assert result["inertia"] == pytest.approx(theirs.inertia_, rel=1e-12)
    np.testing.assert_array_equal(labels, theirs.labels_.astype("i8"), strict=True)
    np.testing.assert_allclose(centres, theirs.cluster_centers_, atol=1e-10)


def test_under_cosine_a_centre_is_the_direction_of_its_rows_directions():
    x = images() * np.random.default_rng(0).uniform(1e-3, 1e3, (500, 1))
    unit = x / np.linalg.norm(x, axis=1, keepdims=True)
    expected = unit[:9]
    for _ in range(4):
        nearest = (unit @ expected.T).argmax(1)
        sums = np.array([unit[nearest == i].sum(0) for i in range(9)])
        expected = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    result, centres, labels = cluster(x, "--metric cosine --iterations 4 --verify", x[:9])
    np.testing.assert_allclose(centres, expected, atol=1e-13)
    np.testing.assert_array_equal(labels, (unit @ expected.T).argmax(1))
    assert result["inertia"] == pytest.approx((1 - (unit @ expected.T).max(1)).sum(), rel=1e-11)


HARD_ROWS = {
    "random": lambda x, _: x.astype("f4"),
    "far from the origin": lambda x, _: x + 1e9,
    "two distant clouds": lambda x, rng: x + 1e5 * rng.choice([-1, 1], (len(x), 1)),
    "any scale": lambda x, rng: x * 10 ** rng.uniform(-70, 70, (len(x), 1)),
    "near copies": lambda x, _: (x[np.arange(len(x)) % 50] * (1 + 3e-7 * x)).astype("f4"),
    "ties": lambda x, _: np.sign(x).astype("i1"),
}


@pytest.mark.parametrize("metric", ["l2", "cosine"])
@pytest.mark.parametrize("kind", HARD_ROWS)
def test_every_label_is_the_true_one(kind, metric):
    rng = np.random.default_rng(1)
    x = HARD_ROWS[kind](rng.normal(size=(3000, 35)), rng)
    for name in "best", "blas":
        options = f"--metric {metric} --iterations 0 --filter {name}"
        _, centres, labels = cluster(x[:700], options, start=x[700:])
        np.testing.assert_array_equal(labels, plain_labels(x[:700], centres, metric))


@pytest.mark.parametrize(("columns", "k"), [(1, 1), (2, 3), (300, 2), (129, 257)])
def test_large_and_small_clusters_are_summed(columns, k):
    x = np.random.default_rng(2).exponential(size=(9001, columns)).astype("f2")
    start = x[:k].astype("f8")
    _, centres, _ = cluster(x, "--iterations 1", start)
    nearest = plain_labels(x, start, "l2")
    expected = [x[nearest == i].mean(0, dtype="f8") for i in range(k)]
    np.testing.assert_allclose(centres, expected, rtol=1e-13, atol=1e-14)


@pytest.mark.parametrize("k", [20, 600])
def test_the_start_finds_well_separated_clusters(k):
    sizes = [2 if i % 4 else 30 for i in range(k)]
    x, truth = make_blobs(sizes, 10, cluster_std=1e-3, random_state=0)
    _, _, labels = cluster(x, f"-k {k} --chunk-size 100k", ranks=2)
    assert len(set(zip(labels, truth, strict=True))) == len(set(labels)) == k


def test_the_start_is_as_good_as_scikit_learns():
    folder = Path(os.environ.get("GPUBATCH_FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
    if not folder.exists():
        pytest.skip("Fashion-MNIST is not installed")
    data = gzip.decompress((folder / "t10k-images-idx3-ubyte.gz").read_bytes())
    x = np.frombuffer(data, "u1", offset=16).reshape(-1, 784)[:4000]
    ours = [cluster(x, f"-k 32 --seed {seed}")[0]["inertia"] for seed in range(10)]
    theirs = [KMeans(32, random_state=seed).fit(x.astype("f4")).inertia_ for seed in range(10)]
    assert len(set(ours)) == 10
    assert np.mean(ours) < 1.01 * np.mean(theirs)


def test_equal_rows_and_empty_clusters_are_reported():
    np.save("x.npy", np.array([[1, 1], [4, 5], [9, 9]] * 40, "i2"))
    record = job("kmeans x.npy -k 5 -o centres.npy --verify")
    assert (record["result"]["empty_clusters"], record["result"]["inertia"]) == (2, 0)
    assert "no more distinct rows" in record["warnings"][0]
    assert {*map(tuple, np.load("centres.npy"))} == {(1, 1), (4, 5), (9, 9)}

    result, centres, _ = cluster(np.load("x.npy"), "", start=[[-70, i] for i in range(5)])
    assert (result["empty_clusters"], result["inertia"], result["converged"]) == (2, 0, True)


@pytest.mark.parametrize("most", [1, 2, 300])
@pytest.mark.parametrize("empty", [1, 2, 5])
def test_empty_clusters_move_as_in_scikit_learn(empty, most):
    rng = np.random.default_rng(empty)
    x = rng.normal(size=(2000, 6)) * rng.uniform(1, 3, 6)
    start = np.r_[x[:2], rng.normal(1e3, size=(empty, 6)), x[2:4]]
    theirs = KMeans(len(start), init=start, n_init=1, max_iter=most).fit(x)
    result, centres, _ = cluster(x, f"--iterations {most} --chunk-size 20k --verify", start, 2)
    assert (result["iterations"], result["empty_clusters"]) == (theirs.n_iter_, 0)
    assert result["inertia"] == pytest.approx(theirs.inertia_, rel=1e-12)
    # Which of several far rows each cluster gets is left to argpartition there.
    expected = theirs.cluster_centers_
    if empty > 2:
        centres, expected = (c[c[:, 0].argsort()] for c in (centres, expected))
    np.testing.assert_allclose(centres, expected, atol=1e-10)


@pytest.mark.parametrize(
    ("metric", "x", "start", "groups"),
    [
        ("l2", [[0], [1], [10], [11], [500]], [[5], [300], [-1e30]], [0, 0, 1, 1, 2]),
        ("l2", [[0], [1], [50], [50], [50]], [[20], [-99], [-98]], [0, 1, 2, 2, 2]),
        ("cosine", [[9, 0], [9, 1], [0, 2], [0.1, 2]], [[1, 1], [-1, -1]], [0, 0, 1, 1]),
    ],
    ids=["the farthest row is alone", "the farthest rows are equal", "cosine"],
)
def test_no_cluster_stays_empty(metric, x, start, groups):
    result, _, labels = cluster(np.array(x, "f8"), f"--metric {metric} --verify", start)
    assert (result["empty_clusters"], result["converged"]) == (0, True)
    assert len(set(zip(labels, groups, strict=True))) == len(start)


def test_a_far_origin_costs_no_accuracy():
    x, truth = make_blobs(20_000, 2, centers=[[0, 0], [30, 0]], random_state=0)
    x = np.c_[x, np.full(len(x), 1.7e18), x[:, 0].round() + 1e14]
    result, centres, labels = cluster(x, "-k 2 --tolerance 0")
    assert result["converged"]
    assert len(set(zip(labels, truth, strict=True))) == 2
    expected = [(x[labels == i] - x[0]).mean(0) for i in range(2)]
    np.testing.assert_allclose(centres - x[0], expected, atol=1 / 64)


@pytest.mark.parametrize("metric", ["l2", "cosine"])
def test_few_distinct_rows_take_few_passes_for_any_k(metric):
    rng = np.random.default_rng(0)
    scales = rng.integers(1, 4, (3000, 1))
    np.save("x.npy", rng.normal(size=(5, 7))[np.arange(3000) % 5] * scales)
    record = job(f"kmeans x.npy -k 1000 --metric {metric} --tolerance 0")
    assert record["result"]["converged"]
    assert record["plan"]["passes"] < 10


def test_centres_of_picked_columns_are_read_back_as_they_are():
    np.save("x.npy", np.random.default_rng(0).normal([0, 9, -9], size=(100, 3)))
    first = job("kmeans x.npy --columns 1,0 -k 2 -o centres.npy")["result"]
    again = job("kmeans x.npy --columns 1,0 -k 2 --init centres.npy --iterations 0")["result"]
    assert again["inertia"] == first["inertia"]


def test_tables_keep_their_names_and_centres_are_matched_by_them():
    pd.DataFrame({"a": [0, 2, 10, 12], "b": [5, 5, 0, 0]}).to_csv("x.csv", index=False)
    pd.DataFrame({"b": [0, 5], "a": [9, 0]}).to_csv("start.csv", index=False)
    job("kmeans x.csv -k 2 --init start.csv -o centres.csv --save-labels labels.csv")
    assert pd.read_csv("centres.csv").to_dict("list") == {"a": [11, 1], "b": [0, 5]}
    assert Path("labels.csv").read_text().split()[-4:] == ["1", "1", "0", "0"]


@pytest.mark.parametrize("start", ["-k 300", "-k 4 --init far.npy"])
def test_a_stop_in_any_pass_changes_no_bit(start):
    np.save("x.npy", images())
    np.save("far.npy", images()[:4] * [[1], [99], [1], [99]])
    command = f"kmeans x.npy {start} --iterations 2 --chunk-size 600k"
    whole = job(f"{command} -o whole.npy --save-labels whole-labels.npy")
    command += " -o out.npy --save-labels labels.npy --checkpoint saved"
    stops = 0
    while attempt(f"gpubatch {command} --time-limit 0s --threads 1 --streams 1").returncode == 75:
        stops += 1
    assert stops >= whole["tasks"]["total"] - 1 >= 11
    assert Path("out.npy").read_bytes() == Path("whole.npy").read_bytes()
    assert Path("labels.npy").read_bytes() == Path("whole-labels.npy").read_bytes()


def test_it_names_what_is_wrong():
    x = np.random.default_rng(0).normal(size=(50, 3))
    np.save("x.npy", x)
    np.save("start.npy", x[:4])
    x[31, 2] = np.nan
    np.save("bad.npy", x)
    np.save("zero.npy", np.eye(4, 3))
    expect_job_refusal("kmeans x.npy -k 51", "x.npy has only 50 rows")
    expect_job_refusal("kmeans x.npy -k 5 --init start.npy", "--init needs 5 centres of 3 columns")
    expect_job_refusal("kmeans x.npy bad.npy -k 2", "bad.npy, row 31, column 2 is NaN")
    expect_job_refusal("kmeans bad.npy -k 4 --init start.npy", "bad.npy, row 31, column 2")
    expect_job_refusal("kmeans x.npy -k 50 --init bad.npy", "bad.npy, row 31, column 2")
    expect_job_refusal("kmeans x.npy -k 4 --init zero.npy --metric cosine", "row 3 is zero")
    expect_job_refusal("kmeans x.npy -k 2 --metric dot", "l2")
    expect_job_refusal("kmeans x.npy -k 2 --tolerance=-1", "negative")
