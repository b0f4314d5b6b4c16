"""Whole jobs, each as one formula, beside xarray, pandas or NumPy."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from programs import attempt, expect_job_refusal, job, sample


def evaluate(formula, arguments="", ranks=1):
    return job(f"eval {shlex.quote(formula)} {arguments}", ranks)["result"]


def ocean(calendar="standard"):
    """Three years in three files, with land and gaps."""
    values = sample((108, 6, 8), "f8")
    values[:, 2, 3:5] = np.nan
    values[::7, 0, 0] = np.nan
    time = xr.date_range("2000-01-03", periods=108, freq="10D", calendar=calendar, use_cftime=True)
    coords = {"time": time, "lat": np.linspace(-75, 75, 6), "lon": np.arange(8) * 45.0}
    field = xr.DataArray(values, coords, name="sst")
    for i in range(3):
        field[36 * i : 36 * i + 36].to_netcdf(
            f"sst_{i}.nc",
            encoding={"sst": {"_FillValue": -999.0}, "time": {"units": "days since 2000-01-01"}},
        )
    return field


def expect_field(path, expected):
    with xr.open_dataarray(path, decode_times=xr.coders.CFDatetimeCoder(use_cftime=True)) as found:
        xr.testing.assert_allclose(found, expected.reset_coords(drop=True), rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
def test_monthly_climatology_and_anomalies(calendar):
    months = ocean(calendar).groupby("time.month")
    evaluate(
        "odd = t - nanmean(t, axis=0, by=t.time.month, keepdims=True);"
        "nanmean(t, axis=0, by=t.time.month)",
        "t=sst_*.nc:sst -o usual.nc --save odd=odd.nc",
    )
    expect_field("usual.nc", months.mean())
    expect_field("odd.nc", months - months.mean())


def test_area_weighted_mean():
    field = ocean()
    formula = "w = cos(radians(t.lat)) * ~isnan(t); nansum(t*w, axis=(1, 2)) / sum(w, axis=(1, 2))"
    evaluate(formula, "t=sst_*.nc:sst -o mean.nc", ranks=2)
    expect_field("mean.nc", field.weighted(np.cos(np.radians(field.lat))).mean(["lat", "lon"]))


@pytest.mark.filterwarnings("ignore:All-NaN")
def test_percentile_of_each_cell():
    field = ocean()
    evaluate("nanquantile(t, 0.95, axis=0)", "t=sst_*.nc:sst -o high.nc")
    expect_field("high.nc", field.quantile(0.95, "time"))


def test_filtered_mean_by_a_text_key():
    numbers = np.random.default_rng(1)
    carriers = numbers.choice(["UA", "9E", "a, b", '"); trap(); //'], 5000)
    table = pd.DataFrame({"carrier": carriers, "miles": sample(5000, "i8")})
    table["hours"] = np.where(numbers.random(5000) < 0.1, np.nan, 1 + numbers.random(5000))
    table.to_csv("flights.csv.gz", index=False)
    formula = "far = miles > 40; nanmean((miles / hours)[far], by=carrier[far])"
    result = evaluate(formula, "flights.csv.gz -o speeds.csv", ranks=2)
    expected = (table.miles / table.hours)[table.miles > 40].groupby(table.carrier).mean()
    found = pd.read_csv("speeds.csv", index_col=0).iloc[:, 0]
    assert result["keys"] == list(expected.index)
    assert list(found.index) == [key.replace("9E", "'9E") for key in expected.index]
    np.testing.assert_allclose(found, expected, 1e-12)


def test_normalised_embeddings_from_parquet_shards():
    x = sample((900, 48))
    for i, part in enumerate(np.split(x, 3)):
        pd.DataFrame({"id": range(300), "embedding": list(part)}).to_parquet(f"{i}.parquet")
    evaluate("x / sqrt(sum(x*x, axis=1, keepdims=True))", "x=*.parquet:embedding -o unit.npy")
    expected = x / np.linalg.norm(x.astype("f8"), axis=1, keepdims=True)
    np.testing.assert_allclose(np.load("unit.npy"), expected.astype("f4"), 1e-7, strict=True)


def test_rows_that_survive_deduplication():
    numbers = np.random.default_rng(2)
    codes = numbers.integers(0, 256, (200, 32), "u1")[numbers.integers(0, 200, 1000)]
    np.save("codes", codes)
    job("hamming codes.npy --groups --radius 0 -o groups.npy")
    evaluate("x[g == arange(len(g))]", "x=codes.npy g=groups.npy -o kept.npy --chunk-size 4K", 2)
    firsts = np.sort(np.unique(codes, axis=0, return_index=True)[1])
    np.testing.assert_array_equal(np.load("kept.npy"), codes[firsts], strict=True)


def test_a_million_groups():
    x, keys = sample(2_500_000, "f8"), np.arange(2_500_000) * 7919 % 1_000_000
    np.save("x", x)
    np.save("k", keys * 1001 - 5)
    evaluate("mean(x, by=k)", "x=x.npy k=k.npy -o means.npy")
    expected = np.bincount(keys, x) / np.bincount(keys)
    np.testing.assert_allclose(np.load("means.npy"), expected, 1e-12)


def test_rows_of_a_million_cells():
    x = sample((5, 1000, 1000), "f8")
    np.save("x", x)
    formula = "median(x - mean(x, axis=(1, 2), keepdims=True), axis=0)"
    evaluate(formula, "x.npy -o middle.npy")
    expected = np.median(x - x.mean((1, 2), keepdims=True), 0)
    np.testing.assert_allclose(np.load("middle.npy"), expected, atol=1e-9)


def test_quantiles_of_stats():
    x = sample((30001, 3), "f8")
    np.save("x", x)
    result = job("stats x.npy --quantiles 0.25,0.999")["result"]
    assert result["quantiles"] == np.quantile(x, [0.25, 0.999]).tolist()
    x[5::7, 1] = np.nan
    for values in x, x.astype("f4"), np.nan_to_num(100 * x).astype("i2")[:99].reshape(33, 3, 3):
        np.save("x", values)
        result = job("stats x.npy --per-column --quantiles 0.9,0,0.9")["result"]
        expected = np.nanquantile(values.astype("f8"), [0.9, 0, 0.9], axis=0)
        assert result["quantiles"] == expected.reshape(3, -1).tolist()


def test_random_sources_follow_the_seed():
    formula = "a = uniform(1e6); b = uniform(1e6); 4 * mean(a*a + b*b <= 1)"
    first, again, other = (
        evaluate(formula, f"--seed {seed}", ranks)["value"]
        for seed, ranks in [(1, 1), (1, 3), (2, 1)]
    )
    assert first == again != other
    assert first == pytest.approx(np.pi, abs=0.01)


def philox(counters, key):
    """Philox4x32-10, as four arrays of words."""
    words = [counters % 2**32, counters >> 32, 0 * counters, 0 * counters]
    for turn in range(10):
        first, second = 0xD2511F53 * words[0], 0xCD9E8D57 * words[2]
        words = [
            second >> 32 ^ words[1] ^ (key + turn * 0x9E3779B9) % 2**32,
            second % 2**32,
            first >> 32 ^ words[3] ^ ((key >> 32) + turn * 0xBB67AE85) % 2**32,
            first % 2**32,
        ]
    return words


@pytest.mark.parametrize("chunk", ["", "--chunk-size 4096", "--chunk-size 4092"])
def test_uniform_numbers_are_those_of_philox_however_they_are_taken(chunk):
    high, low, *_ = philox(np.zeros(1, "u8"), key=5)
    a, b, c, d = philox(np.arange(15000, dtype="u8"), key=int(high[0]) << 32 | int(low[0]))
    expected = (np.stack([b << 32 | a, d << 32 | c], 1).ravel()[:-3] >> 12) / 2**52
    options = f"--seed 5 {chunk}"
    evaluate("uniform(29997)", f"{options} -o u.npy")
    np.testing.assert_array_equal(np.load("u.npy"), expected)

    whole = (expected * 2**30).astype("i8")
    sums = "sum(w * arange(29997)), sum(w[1:]), sum(w[2:]), sum(w[::2]), sum(w[::-1][:9])"
    results = evaluate(f"w = int64(uniform(29997) * 2**30); {sums}", options)["results"]
    parts = whole * np.arange(29997), whole[1:], whole[2:], whole[::2], whole[-9:]
    assert [result["value"] for result in results] == [part.sum() for part in parts]


def test_keys_of_many_tasks_are_merged():
    keys = np.random.default_rng(0).integers(-20000, 20000, 200_000) * 1.0
    keys[-1] = np.nan
    np.save("k", keys)
    record = job("eval 'sum(k, by=k)' k=k.npy --chunk-size 64K -o sums.npy")
    found, counts = np.unique(keys[:-1], return_counts=True)
    np.testing.assert_array_equal(np.load("sums.npy"), found * counts)
    assert "are in no group" in record["warnings"][0]


def test_a_stopped_formula_resumes_with_the_same_bytes():
    np.save("x", sample((20000, 5)))
    command = "gpubatch eval '(x - median(x, axis=0)) / std(x, axis=0)' x.npy --chunk-size 16K"
    assert attempt(f"{command} -o whole.npy").returncode == 0
    rest = f"{command} -o pieces.npy --checkpoint saved"
    for ranks in 2, 1, 3, 1:
        assert attempt(f"{rest} --time-limit 0s", ranks).returncode == 75
    assert attempt(rest).returncode == 0
    assert Path("pieces.npy").read_bytes() == Path("whole.npy").read_bytes()


@pytest.mark.parametrize(
    ("formula", "parts"),
    [
        ("maen(x)", ["maen", "mean", "^"]),
        ("x + y", ["10", "3", "4"]),
        ("(x > 1) and (x < 2)", ["&"]),
        ("(" * 200 + "x" + ")" * 200, ["100"]),
        ("sum(int64(x) * 2**62)", ["overflow"]),
    ],
)
def test_a_bad_formula_is_refused(formula, parts):
    np.save("x", sample((10, 3)))
    np.save("y", sample((10, 4)))
    files = "x=x.npy y=y.npy" if "y" in formula else "x=x.npy"
    expect_job_refusal(f"eval {shlex.quote(formula)} {files} -o out.npy", *parts)
    assert not Path("out.npy").exists()
