"""Quantiles, large grouped reductions and scans beside NumPy, and formulas under any --memory."""

import shlex

import numpy as np
import pytest
from programs import attempt, expect_job_refusal, job, sample, write_netcdf

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def saved(formulas, arguments, ranks=1):
    """The value of each formula, all from one job."""
    text = "".join(f"r{i} = {formula}\n" for i, formula in enumerate(formulas)) + "0"
    saves = ",".join(f"r{i}=r{i}.npy" for i in range(len(formulas)))
    job(f"eval {shlex.quote(text)} {arguments} --save {saves}", ranks)
    return [np.load(f"r{i}.npy") for i in range(len(formulas))]


def stop_and_resume(command, first="", then="", ranks=1):
    command += " --checkpoint saved --threads 1"
    stopped = attempt(f"gpubatch {command} {first} --time-limit 0.001s")
    assert stopped.returncode == 75, stopped.stderr
    return job(f"{command} {then}", ranks)


def test_no_bit_of_sums_within_rows_depends_on_memory():
    np.save("x", sample((1500, 777), "f8"))
    for formulas in ["sum(x, axis=1)", "var(x, axis=1)"], ["sum(x)", "mean(x[:, :99], axis=1)"]:
        usual = saved(formulas, "x.npy")
        small = saved(formulas, "x.npy --memory 24M --threads 1")
        assert [a.tobytes() for a in small] == [a.tobytes() for a in usual]


@pytest.mark.parametrize(("first", "then"), [("256M", "1G"), ("1G", "256M")])
def test_a_total_and_a_write_resume_under_other_memory(first, then):
    np.save("x", np.ones((12000, 777), "i1"))
    command = "eval 'z = x * 2; sum(x)' x.npy --save z=z.npy"
    record = stop_and_resume(command, f"--memory {first}", f"--memory {then}")
    assert record["result"]["value"] == 12000 * 777
    assert (np.load("z.npy") == 2).all()


def field(shape, dtype="f4"):
    """With ties, gaps and a cell that has no value."""
    values = (sample(shape, "f8") - 50).round(1).astype(dtype)
    values[np.random.default_rng(1).random(shape) < 0.2 / shape[0]] = np.nan
    values.reshape(shape[0], -1)[:, 1] = np.nan
    return values


def by(keys, reduce, values):
    return np.stack([reduce(values[keys == key]) for key in np.unique(keys)])


def expect(cases, arguments, ranks=1):
    found = saved(list(cases), arguments, ranks)
    for value, (formula, expected) in zip(found, cases.items(), strict=True):
        tolerance = 1e-6 if value.dtype == "f4" else 1e-11
        assert value.shape == expected.shape, formula
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(value, expected, tolerance, tolerance, err_msg=formula)
        else:
            np.testing.assert_array_equal(value, expected, err_msg=formula)
    return [value.tobytes() for value in found]


def as_numpy(formulas, **names):
    return {formula: np.asarray(eval(formula, vars(np) | names)) for formula in formulas}


@pytest.mark.parametrize(("rows", "dtype"), [(7, "f8"), (150, "f4"), (5000, "f4")])
def test_quantiles_in_one_visit(rows, dtype):
    x, keys = field((rows, 3, 7), dtype), np.arange(rows) ** 2 % 5
    np.save("x", x), np.save("k", keys)
    x = x.astype("f8")
    formulas = [
        "nanquantile(x, 0.9, axis=0)",
        "quantile(x * 2, [0.7, 0, 1], axis=0, keepdims=True)",
        "nanmedian(x, axis=(0, 2))",
        "nanpercentile(x, [5, 50], axis=2)",
        "x - nanmedian(x)",
        "median(x[k > 0], axis=0)",
    ]
    quartiles = by(keys, lambda a: np.nanquantile(a, [0.25, 0.75], axis=0), x)
    medians = by(keys, lambda a: np.median(a, axis=0), x)
    cases = as_numpy(formulas, x=x, k=keys) | {
        "nanquantile(x, [0.25, 0.75], axis=0, by=k)": quartiles,
        "median(x, axis=0, by=k, keepdims=True)": medians[np.unique(keys).searchsorted(keys)],
    }
    expect(cases, "x=x.npy k=k.npy --chunk-size 16K", ranks=3 if rows == 150 else 1)
    record = job("eval 'quantile(x, [0.1, 0.9], axis=0)' x.npy -o once.npy")
    assert record["plan"]["bytes_read"] == x.size * np.dtype(dtype).itemsize


def test_the_methods_of_quantiles():
    x = sample((10, 4), "i4")
    np.save("x", x)
    methods = """linear lower higher nearest midpoint inverted_cdf averaged_inverted_cdf hazen
        closest_observation interpolated_inverted_cdf weibull median_unbiased normal_unbiased"""
    formula = "quantile(x, [0, 0.03, 0.25, 0.35, 0.5, 0.77, 1], axis=0, method='{}')"
    expect(as_numpy(map(formula.format, methods.split()), x=x), "x.npy")


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("key", ["arange(99) // 3", "arange(99) % 33"])
def test_groups_with_a_large_state(key, compressed):
    x, keys = field((99, 2, 4000)), eval(key, vars(np))
    options = {"zlib": compressed, "chunksizes": (1, 2, 4000) if compressed else None}
    write_netcdf("x.nc", x, options=options)
    x, counts = x.astype("f8"), np.nan_to_num(x).astype("i8")
    reductions = {
        "nanmean(x, axis=0": (lambda a: np.nanmean(a, 0), x),
        "std(x, ddof=1, axis=0": (lambda a: a.std(0, ddof=1), x),
        "min(x, axis=0": (lambda a: a.min(0), x),
        "sum(x > 0, axis=0": (lambda a: (a > 0).sum(0), x),
        "sum(int64(where(x == x, x, 0)), axis=0": (lambda a: a.sum(0), counts),
        "mean(x, weights=x * x + 1, axis=0": (lambda a: np.average(a, 0, a * a + 1), x),
    }
    cases = {f"{start}, by={key})": by(keys, *how) for start, how in reductions.items()}
    rows = [np.flatnonzero(keys == k) for k in range(33)]
    cases[f"argmax(x, axis=0, by={key})"] = np.stack([own[x[own].argmax(0)] for own in rows])
    means = by(keys, lambda a: a.mean(0), x)
    cases[f"x - mean(x, axis=0, by={key}, keepdims=True)"] = x - means[keys]
    expect(cases, "x=x.nc:v")


@pytest.mark.parametrize("compressed", [False, True])
def test_groups_are_shared_out_and_resume(compressed):
    x = field((64, 36000))
    write_netcdf("x.nc", x, options={"zlib": True, "chunksizes": (1, 36000)} if compressed else {})
    command = (
        "eval 'x - nanmean(x, axis=0, by=arange(64) % 32, keepdims=True)' x.nc --chunk-size 1M"
    )
    job(f"{command} -o whole.npy")
    stop_and_resume(f"{command} -o resumed.npy", then="--memory 64M", ranks=3)
    means = np.nanmean(x.reshape(2, 32, -1), axis=0, dtype="f8")
    np.testing.assert_allclose(np.load("whole.npy"), x - np.tile(means, (2, 1)), 1e-6)
    assert np.load("resumed.npy").tobytes() == np.load("whole.npy").tobytes()


@pytest.mark.parametrize("shape", [(30, 4, 9), (40000, 2, 1)])
def test_scans(shape):
    x, n = field(shape, "f8"), sample(shape, "i2") - 50
    np.save("x", x), np.save("n", n)
    formulas = [
        "cumsum(x, axis=0)",
        "nancumsum(x)",
        "nancumprod(1 + x / 1000, axis=0)",
        "cumsum(n, axis=1)",
        "cumsum(n > 0)",
        "cumprod(where(n > 0, 1, -1), axis=0)",
        "maximum.accumulate(x)",
        "minimum.accumulate(n, axis=-1)",
        "cumsum(n[n[:, 0, 0] > 0], axis=0)",
    ]
    cases = as_numpy(formulas, x=x, n=n)
    assert expect(cases, "x=x.npy n=n.npy") == expect(cases, "x=x.npy n=n.npy --chunk-size 64K", 3)


def test_a_scan_overflows_only_where_its_result_does():
    x = np.ones(40000)
    x[[0, 300, 301]] = 1e-300, 1e300, 1e300
    np.save("x", x)
    expect(as_numpy(["cumprod(x)"], x=x), "x.npy")
    expect_job_refusal("eval 'cumsum(arange(40000) * 2 ** 40)[-1]'", "cumsum overflows int64")
    expect_job_refusal("eval 'cumprod(arange(1, 22))'", "cumprod overflows int64")
