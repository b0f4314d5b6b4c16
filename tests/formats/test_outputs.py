"""Each output, as its usual reader opens it."""

import csv
import os
import stat
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
from programs import attempt, expect_job_refusal, job, sample

IDS = np.array([2**62 + 1, -3, 2**53 + 1])


def rows_of(name):
    return list(csv.reader(Path(name).read_text().splitlines()))


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.mark.parametrize("repeats", [1, 5000])
def test_results_keep_their_own_types(repeats):
    table = {
        "id": IDS,
        "hash": np.array([2**64 - 1, 1, 2**63], "u8"),
        "score": np.array([0.1, np.nan, -2], "f4"),
        "small": np.array([-7, 0, 7], "i2"),
        "flag": np.array([True, False, True]),
    }
    table = {name: np.tile(values, repeats) for name, values in table.items()}
    pq.write_table(pa.table(table), "t.parquet")
    formula = f"eval '{', '.join(table)}' t.parquet --chunk-size 20k"
    job(f"{formula} -o o.parquet --verify", ranks=2)
    job(f"{formula} -o o.nc")
    job(f"{formula} -o o.csv")
    text = pd.read_csv("o.csv", dtype={name: values.dtype for name, values in table.items()})
    with xr.open_dataset("o.nc") as variables:
        for found in pd.read_parquet("o.parquet"), variables, text:
            for name, values in table.items():
                np.testing.assert_array_equal(found[name].to_numpy(), values, strict=True)


def test_a_format_of_one_type_must_hold_every_value():
    np.save("x.npy", IDS)
    expect_job_refusal("eval 'x, x / 2' x.npy -o o.npy", str(IDS[0]), "--output-dtype float64")
    expect_job_refusal("eval x x.npy -o o.fbin", str(IDS[0]), "float32 cannot hold")
    expect_job_refusal("eval 'x * 1e30' x.npy -o o.fbin", "float32 cannot hold")
    assert not list(Path().glob("o.*"))
    job("eval 'x, x / 2' x.npy -o o.npy --output-dtype float64")
    np.testing.assert_array_equal(np.load("o.npy"), np.column_stack([IDS, IDS / 2]))
    job("eval 'x % 5, sign(x) / 2' x.npy -o o.npy")
    np.testing.assert_array_equal(np.load("o.npy"), np.column_stack([IDS % 5, np.sign(IDS) / 2]))


def test_numbers_make_one_row():
    np.save("x.npy", IDS)
    job("eval 'max(x), mean(x > 0)' x.npy -o o.csv")
    assert rows_of("o.csv") == [["max(x)", "mean(x > 0)"], [str(IDS[0]), str(2 / 3)]]
    job("eval 'max(x), mean(x > 0)' x.npy -o o.parquet")
    assert pq.read_table("o.parquet").to_pylist() == [{"max(x)": IDS[0], "mean(x > 0)": 2 / 3}]


def test_no_rows_make_an_empty_table():
    np.save("x.npy", IDS)
    formula = "eval 'a = x[x == 0]; b = a / 2; a, b' x.npy"
    job(f"{formula} -o o.nc")
    job(f"{formula} -o o.parquet")
    with xr.open_dataset("o.nc") as variables:
        for found in variables, pd.read_parquet("o.parquet"):
            assert [(len(found[name]), found[name].dtype) for name in "ab"] == [
                (0, "i8"),
                (0, "f8"),
            ]


def test_the_table_of_stats_is_exact_and_has_the_quantiles():
    x = np.array([[2**62 + 1, 1], [2**62 + 3, 2], [2**62 + 5, 6]])
    np.save("x.npy", x)
    stats = "stats x.npy --per-column --quantiles 0.5"
    job(f"{stats} -o o.parquet --verify")
    found = pq.read_table("o.parquet").to_pydict()
    assert (found["min"], found["max"]) == (x[0].tolist(), x[2].tolist())
    assert found["sum"] == [3 * 2**62 + 9, 9]
    assert found["q0.5"] == np.median(x, axis=0).tolist()
    expect_job_refusal(f"{stats} -o o.npy", str(2**62 + 1))

    np.save("x.npy", np.tile(-x[:, 0], 3))
    total = -3 * (3 * 2**62 + 9)
    job("stats x.npy -o o.parquet")
    job("stats x.npy -o o.csv")
    assert pq.read_table("o.parquet")["sum"].to_pylist() == [total]
    assert dict(zip(*rows_of("o.csv"), strict=True))["sum"] == str(total)


@pytest.mark.parametrize("scale", [1e160, 1e-170])
def test_a_deviation_is_right_where_its_square_is_out_of_range(scale):
    x = sample((50, 2), "f8")
    np.save("x.npy", x * [scale, 1])
    found = job("stats x.npy --per-column")["result"]["stddev"]
    np.testing.assert_allclose(found, x.std(axis=0, ddof=1) * [scale, 1], rtol=1e-13)


def test_keys_keep_their_type_and_stay_apart():
    texts = ["007", "'007", "''007", "=1+1", "'=1+1", "'tis"]
    keys = {"text": texts, "whole": [2, 10, 2, 2**60, -1, 2], "flag": [True, False] * 3}
    pq.write_table(pa.table(keys | {"v": np.arange(6.0)}), "t.parquet")
    for name, values in keys.items():
        job(f"eval 'sum(v, by={name})' t.parquet -o o.parquet")
        found = pq.read_table("o.parquet")[name]
        assert (found.to_pylist(), found.type) == (sorted(set(values)), pa.array(values).type)
    job("eval 'sum(v, by=text)' t.parquet -o o.csv")
    cells = [row[0] for row in rows_of("o.csv")[1:]]
    assert cells == [text if text == "'tis" else f"'{text}" for text in sorted(texts)]


def test_no_column_is_named_twice():
    Path("t.csv").write_text("column,column_2\n1,2\n3,5\n4,4\n")
    job("cov t.csv -o o.parquet")
    assert list(pd.read_parquet("o.parquet")) == ["column_3", "column", "column_2"]
    job("eval 'column, column, column_2' t.csv -o o.csv")
    assert rows_of("o.csv")[0] == ["column", "column_3", "column_2"]


def test_named_columns_have_a_header():
    Path("t.csv").write_text("a,b\n1,2\n3,5\n4,4\n")
    np.save("x.npy", sample((2, 3)))
    job("add t.csv t.csv -o sum.csv")
    job("matmul x.npy t.csv -o product.csv")
    job("pca t.csv -k 2 --save-scores scores.csv")
    assert rows_of("sum.csv")[0] == rows_of("product.csv")[0] == ["a", "b"]
    assert rows_of("scores.csv")[0] == ["pc1", "pc2"]


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4"])
def test_no_value_is_netcdfs_fill_value(dtype):
    x = np.array([1, netCDF4.default_fillvals[dtype]], dtype)
    np.save("x.npy", x)
    stored = job("eval x x.npy -o o.nc")["outputs"][0]["dtype"]
    with netCDF4.Dataset("o.nc") as file:
        assert (file["x"][:].tolist(), file["x"].dtype) == (x.tolist(), stored)


def test_ground_truth_has_its_distances():
    np.save("x.npy", sample((40, 3)))
    job("knn x.npy -k 4 -o indices.npy --save-distances distances.npy")
    job("knn x.npy -k 4 -o truth.ibin", ranks=2)
    parts = [np.array([40, 4], "u4"), np.load("indices.npy").astype("i4")]
    parts.append(np.load("distances.npy").astype("f4"))
    assert Path("truth.ibin").read_bytes() == b"".join(part.tobytes() for part in parts)


def test_neighbours_are_numbered_as_their_file_has_them():
    table = pd.DataFrame(sample((4, 2), "f8"), list("pqrs"), list("ab"))
    table.to_parquet("db.parquet")
    table.iloc[::-1, ::-1].to_parquet("q.parquet")
    job("knn db.parquet --queries q.parquet -k 1 -o o.npy")
    assert np.load("o.npy").ravel().tolist() == [3, 2, 1, 0]


def test_signed_codes_meet_only_others_like_them():
    codes = np.array([[1, 2, 3], [200, 2, 1]], "u1")
    np.save("codes.npy", codes)
    np.save("signed.npy", (codes - 128).view("i1"))
    expect_job_refusal("hamming codes.npy -k 1 --queries signed.npy", "'int64(x) + 128'")
    job("eval 'int64(x) + 128' signed.npy --output-dtype uint8 -o bytes.npy")
    np.testing.assert_array_equal(np.load("bytes.npy"), codes, strict=True)


@pytest.mark.parametrize(
    "command",
    [
        "eval 'x + 1' x.npy",
        "eval 'mean(x), x + 1' x.npy",
        "eval 'x[x[:, 0] > 0]' x.npy",
    ],
)
def test_a_large_result_needs_a_file(command):
    np.save("x.npy", sample((40, 40), "u1"))
    expect_job_refusal(command, "-o FILE", "--no-output")
    assert attempt(f"gpubatch {command} --no-output").returncode == 0
    assert attempt(f"gpubatch {command} --dry-run").returncode == 0


@pytest.mark.parametrize("command", ["add x.npy x.npy", "knn x.npy -k 2"])
def test_what_replaces_an_output_is_as_private(command):
    np.save("x.npy", sample((3000, 4)))
    group = 4321 if os.geteuid() == 0 else max([os.getegid(), *os.getgroups()])
    Path("o.npy").touch()
    os.chown("o.npy", -1, group)
    os.chmod("o.npy", 0o640)
    command += " -o o.npy --chunk-size 2k --checkpoint saved"
    assert attempt(f"gpubatch {command} --time-limit 0s --threads 1 --streams 1").returncode == 75
    kept = [
        path for path in Path("saved").iterdir() if path.suffix in (".state", ".output", ".nearest")
    ]
    assert [(mode_of(path), path.stat().st_gid) for path in kept] == [(0o640, group)] * 2
    job(command)
    assert (mode_of("o.npy"), os.stat("o.npy").st_gid) == (0o640, group)
