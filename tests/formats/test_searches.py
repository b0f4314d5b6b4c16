"""knn(), groups() and kmeans() in formulas, against their commands."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from programs import attempt, expect_job_refusal, job, sample

FILES = "x=x.npy q=q.npy"


@pytest.fixture(autouse=True)
def rows(in_a_folder_of_its_own):
    np.save("x", sample((500, 6)))
    np.save("q", sample((7, 6), "f8", seed=1))


def evaluate(formula, arguments=FILES, ranks=1):
    record = job(f"eval {shlex.quote(formula)} {arguments} -o out.npy", ranks)
    return np.load("out.npy"), record


def files_of(formula):
    return FILES if "q" in formula else "x=x.npy"


def expect_same_bytes(left, right):
    assert Path(left).read_bytes() == Path(right).read_bytes()


@pytest.mark.parametrize(
    ("call", "options", "ranks"),
    [
        ("knn(f, q, k=4)", "--queries q.npy -k 4", 1),
        ("knn(f, q, k=1e3, metric='dot', filter='none')", "--queries q.npy -k 1e3 --metric dot", 1),
        ("knn(f, k=3, metric='cosine')", "-k 3 --metric cosine", 3),
    ],
)
def test_knn_of_a_computed_array_is_the_commands(call, options, ranks):
    np.save("f", np.load("x.npy").astype("f8") * 2 - 1)
    job(f"knn f.npy {options} -o indices.npy --save-distances distances.npy")
    formula = f"f = x * 2 - 1; found = {call}; d = found.distances; found.indices"
    evaluate(formula, f"{files_of(call)} --save d=d.npy --chunk-size 32K --verify", ranks)
    expect_same_bytes("out.npy", "indices.npy")
    expect_same_bytes("d.npy", "distances.npy")


@pytest.mark.parametrize("ranks", [1, 3])
def test_groups_are_the_commands(ranks):
    assert 50 < job("knn x.npy --groups --radius 20 -o want.npy")["result"]["groups"] < 450
    evaluate("groups(x, radius=20)", "x.npy --chunk-size 32K --verify", ranks)
    expect_same_bytes("out.npy", "want.npy")


@pytest.mark.parametrize(
    ("keywords", "options", "ranks"),
    [
        ("k=5, seed=3", "-k 5 --seed 3", 3),
        ("k=7, init=q, iterations=2", "-k 7 --init q.npy --iterations 2", 1),
        ("k=4, metric='cosine', tolerance=0", "-k 4 --metric cosine --tolerance 0", 1),
    ],
)
def test_kmeans_of_a_computed_array_is_the_commands(keywords, options, ranks):
    np.save("f", np.load("x.npy").astype("f8") / 3)
    job(f"kmeans f.npy {options} --chunk-size 32K -o centres.npy --save-labels labels.npy")
    formula = f"m = kmeans(x / 3, {keywords}); c = m.centres; m.labels"
    evaluate(formula, f"{files_of(keywords)} --save c=c.npy --chunk-size 32K --verify", ranks)
    expect_same_bytes("out.npy", "labels.npy")
    expect_same_bytes("c.npy", "centres.npy")


def test_the_centres_of_images_are_flat_as_the_commands_are():
    np.save("x", sample((50, 4, 3), "u1"))
    job("kmeans x.npy -k 3 -o centres.npy --save-labels labels.npy")
    evaluate("c = kmeans(x, k=3).centres; knn(c, x, k=1).indices[:, 0]", "x.npy --save c=c.npy")
    expect_same_bytes("c.npy", "centres.npy")
    expect_same_bytes("out.npy", "labels.npy")


def test_a_result_too_large_for_a_table_is_streamed():
    np.save("x", sample((1100, 2)))
    job("knn x.npy -k 1000 --save-distances distances.npy")
    found, _ = evaluate("max(knn(x, k=1000).distances, axis=1)", "x.npy", ranks=2)
    np.testing.assert_array_equal(found, np.load("distances.npy")[:, -1])


def test_results_go_on_into_the_formula():
    x = np.load("x.npy").astype("f8")
    job("kmeans x.npy -k 5 -o centres.npy --save-labels labels.npy")
    labels = np.load("labels.npy")
    means, _ = evaluate("mean(x, axis=0, by=kmeans(x, k=5).labels)", "x.npy")
    np.testing.assert_allclose(means, [x[labels == i].mean(0) for i in range(5)], rtol=1e-6)
    nearest, _ = evaluate("knn(kmeans(x, k=5).centres, x, k=1).indices[:, 0]", "x.npy")
    np.testing.assert_array_equal(nearest, labels)

    kept = x[x[:, 0] > 50]
    distances = np.sort(np.linalg.norm(kept[:, None] - kept, axis=2), axis=1)[:, 1:3]
    found, _ = evaluate("mean(knn(x[x[:, 0] > 50], k=2).distances, axis=1)", "x.npy", 2)
    np.testing.assert_allclose(found, distances.mean(1), rtol=1e-12)


def test_the_columns_of_queries_are_matched_by_name():
    names = list("abcdef")
    pd.DataFrame(np.load("x.npy"), columns=names).to_parquet("x.parquet")
    pd.DataFrame(np.load("q.npy"), columns=names)[names[::-1]].to_parquet("q.parquet")
    job("knn x.npy --queries q.npy -k 3 -o want.npy")
    found, _ = evaluate("knn(x, q, k=3).indices", "x=x.parquet q=q.parquet")
    np.testing.assert_array_equal(found, np.load("want.npy"))

    pd.DataFrame(np.load("q.npy"), columns=list("abcdeg")).to_parquet("q.parquet")
    expect_job_refusal("eval 'knn(x, q, k=3).indices' x=x.parquet q=q.parquet -o out.npy", "g")


def test_several_searches_resume_wherever_they_stop():
    formula = (
        "knn(x, k=2).distances[:, 1] + knn(-x, q, k=3).distances[0, 2] + groups(x, radius=20)"
        " + groups(x, radius=15) + kmeans(x + 1, k=3, iterations=2).labels"
    )
    command = f"gpubatch eval '{formula}' {FILES} --chunk-size 64K"
    whole = job(f"{command.removeprefix('gpubatch ')} -o whole.npy")
    rest = f"{command} -o pieces.npy --checkpoint saved --time-limit 0s --json"
    stops = 0
    while (done := attempt(rest, 3 if stops % 6 == 1 else 1)).returncode == 75:
        stops += 1
    assert done.returncode == 0, done.stderr
    assert stops >= 8
    assert json.loads(done.stdout)["warnings"] == whole["warnings"]
    expect_same_bytes("pieces.npy", "whole.npy")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("knn(x, radius=1).indices", "there is groups()"),
        ("knn(x, k=0).indices", "at least 1"),
        ("knn(x, q[:, :2], k=1).indices", "the shape (2,)"),
        ("knn(x / 0, k=1).indices", "NaN or infinite"),
        ("groups(x, radius=-1)", "not negative"),
        ("kmeans(x, k=501).labels", "only 500 rows"),
        ("kmeans(x, k=2, metric='dot').labels", "one of l2, cosine"),
        ("kmeans(x, k=2, init=q).labels", "has 7 rows"),
    ],
)
def test_a_bad_call_is_refused(formula, message):
    files = files_of(formula)
    expect_job_refusal(f"eval {shlex.quote(formula)} {files} -o out.npy", message)


@pytest.mark.parametrize("more", ["", "--dry-run"])
def test_centres_that_do_not_fit_are_refused_before_they_are_made(more):
    np.lib.format.open_memmap("wide.npy", "w+", "u1", (30000, 4096))
    command = f"gpubatch kmeans wide.npy -k 30000 --memory 200M --device cpu {more}"
    done = attempt(f"sh -c 'ulimit -d 500000; {command}'")
    assert done.returncode == 2, done.stderr
    assert "but --memory is 200 MiB" in done.stderr
