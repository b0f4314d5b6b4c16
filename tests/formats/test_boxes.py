"""Work that goes by boxes and not by rows: transposition, and whatever is fused around it."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from programs import attempt, expect_job_refusal, job, sample, write_netcdf


@pytest.fixture
def arrays():
    all_of_them = {
        "x": sample((150, 217)),
        "y": sample((217, 150), "f8", seed=1),
        "c": sample((11, 13, 17, 5), "i2"),
    }
    for name, values in all_of_them.items():
        np.save(name, values)
    return all_of_them


def command(formula, options=""):
    names = sorted(set(compile(formula, "", "eval").co_names) & set("xyc"))
    return f"eval {shlex.quote(formula)} {' '.join(f'{n}={n}.npy' for n in names)} {options}"


def passes(arguments):
    return [it["does"] for it in job(f"{arguments} --dry-run")["result"]["passes"]]


def expect_numpys(formula, arrays, options="--chunk-size 8K", ranks=1):
    record = job(command(formula, f"{options} -o out.npy"), ranks)
    wide = {name: a.astype("f8" if a.dtype.kind == "f" else "i8") for name, a in arrays.items()}
    found = np.load("out.npy")
    expected = eval(formula, vars(np), wide)
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)
    return record


@pytest.mark.parametrize(
    "formula",
    [
        "x.T",
        "(x[::-1, ::-2] + 1).T[3:]",
        "x.T * arange(150) + y - mean(y, axis=0)",
        "(x - sum(x, axis=1)[:, None]).T",
        "x.T - y[::-1] + y.T.T",
        "transpose(c, (3, 1, 0, 2))",
        "swapaxes(c, 0, 1) + arange(5)",
        "moveaxis(c[:, 2], 0, 2)[:, None]",
        "sum(x.T * y, axis=0)",
        "sum(x.T * y, axis=1)[:, None] + x.T",
        "x.T[y[:, 0] > 50]",
        "cumsum(x.T * 2, axis=0) + cumsum(y, axis=1)",
        "cumsum(cumsum(x[::2] - mean(x, axis=0), axis=0), axis=0).T",
        "cumsum(c, axis=2)[:, ::5] * c[:, :3]",
    ],
)
def test_tiles_nest_with_fused_work(arrays, formula):
    expect_numpys(formula, arrays)


@pytest.mark.parametrize("dtype", ["?", "f2", "u8"])
def test_a_transposition_keeps_every_bit(dtype):
    values = sample((70, 3, 65), dtype)
    if dtype == "u8":
        values += np.uint64(2**63)
    np.save("x", values)
    job("eval x.T x.npy -o out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), values.T, strict=True)


@pytest.mark.parametrize(
    "formula",
    ["sum(x.T, axis=1)", "std(x.T * 2, axis=0)", "argmax(x.T)", "x.T.T + 1", "(x.T + 1)[5]"],
)
def test_work_on_a_transposed_array_is_done_as_it_is_stored(arrays, formula):
    expect_numpys(formula, arrays)
    assert not any("tiles" in line for line in passes(command(formula, "-o out.npy")))


def test_a_transposition_is_stored_only_where_its_reader_wants_rows():
    arrays = {"x": sample((2100, 600)), "y": sample((600, 2100), seed=1)}
    for name, values in arrays.items():
        np.save(name, values)
    for formula, count in ("x.T + y", 1), ("sum(x.T * y, axis=0)", 2):
        assert len(passes(command(formula, "-o out.npy"))) == count
        assert expect_numpys(formula, arrays, "--chunk-size 1M")["plan"]["passes"] == count


def test_ranks_memory_and_stops_change_no_byte():
    np.save("x", sample((700, 600)))
    np.save("y", sample((600, 700), seed=1))
    formula = "cumsum(x.T / 3, axis=0) + cumsum(y - mean(y, axis=1)[:, None], axis=1)"
    whole = command(formula, "--chunk-size 2M")
    job(f"{whole} -o whole.npy")
    rest = f"gpubatch {whole} -o pieces.npy --checkpoint saved"
    for ranks, memory in (1, "1G"), (3, "3M"):
        done = attempt(f"{rest} --time-limit 0s --memory {memory}", ranks)
        assert done.returncode == 75, done.stderr
    done = attempt(f"{rest} --memory 2M")
    assert done.returncode == 0, done.stderr
    assert Path("pieces.npy").read_bytes() == Path("whole.npy").read_bytes()


def test_saved_work_on_one_result_is_not_taken_for_that_on_another():
    x, y = sample((1100, 1000)), sample((1100, 1000), seed=1)
    np.save("x", x)
    np.save("y", y)
    formula = "a = cumsum(x, axis=0).reshape(-1); cumsum(y, axis=0).reshape(-1)"
    rest = f"eval '{formula}' x=x.npy y=y.npy --save a=a.npy --chunk-size 1M --checkpoint saved"
    assert attempt(f"gpubatch {rest} -o b.npy --time-limit 0s").returncode == 75
    expect_job_refusal(f"{rest} --no-output", "it was run with -o")
    job(f"{rest} -o b.npy")
    for name, values in ("a", x), ("b", y):
        expected = np.cumsum(values, axis=0, dtype="f8").ravel()
        np.testing.assert_allclose(np.load(f"{name}.npy"), expected, rtol=1e-6)


def test_work_within_rows_takes_no_more_memory_than_its_boxes():
    arrays = {"x": sample((20000, 50))}
    np.save("x", arrays["x"])
    formula = "cumsum(concatenate([x, x - median(x, axis=1)[:, None]], axis=1) + 9, axis=1)"
    expect_numpys(formula, arrays, "--memory 1M --threads 4")


@pytest.mark.parametrize(("width", "count"), [(300, 1), (9000, 2)])
def test_wide_compressed_rows_are_decoded_once_and_kept(width, count):
    values = sample((600, width), "u1")
    write_netcdf("x.nc", values, options={"zlib": True, "complevel": 1, "chunksizes": (1, width)})
    assert job("eval x.T x.nc:v -o out.npy --chunk-size 256K")["plan"]["passes"] == count
    np.testing.assert_array_equal(np.load("out.npy"), values.T)


def test_rows_of_any_length_can_be_planned():
    np.lib.format.open_memmap("x.npy", "w+", "u1", (2**28 + 1, 2))
    assert passes("eval x.T x.npy --no-output --memory 16M") == [
        "transpose, write uint8, over 2x268435457 in tiles"
    ]


def test_a_fault_under_a_transposition_is_explained():
    values = sample((150, 217))
    values[140, 200] = np.nan
    np.save("x", values)
    expect_job_refusal("eval int64(x).T x.npy -o out.npy --chunk-size 8K", "row 140", "int64(x)")
    assert not Path("out.npy").exists()
