"""Whole jobs: from any format, to any format, and what they warn of."""

import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import xarray as xr
from programs import DTYPES, attempt, expect_array, expect_job_refusal, job, sample, write_netcdf
from savers import SAVERS, hdf5, parquet_list, parquet_table, zarr_array


def test_every_format_gives_the_same_bytes_on_any_rank_count():
    x = sample((700, 11))
    np.save("x.npy", x)
    job("cov x.npy --chunk-size 4k -o expected.npy")
    for number, saver in enumerate(SAVERS.values()):
        way = "scatter" if number % 3 == 0 else "auto"
        job(f"cov {saver(x)} --chunk-size 4k --distribute {way} -o c.npy", ranks=2 + number % 2)
        assert Path("c.npy").read_bytes() == Path("expected.npy").read_bytes()


def test_bfloat16_in_every_workload():
    x = sample((300, 8), ml_dtypes.bfloat16)
    safetensors.numpy.save_file({"x": x, "v": x[0], "w": x[:8]}, "a.safetensors")
    a, v, w = (f"a.safetensors:{name}" for name in "xvw")
    assert job(f"stats {a} --verify")["result"]["sum"] == x.astype("f8").sum()
    for rest in f"cov {a}", f"dot {a} {a}", f"matvec {a} {v}", f"matmul {a} {w}":
        assert job(f"{rest} --verify")["checks"]["verify"]["passed"]
    job(f"add {a} {a} -o sum.npy")
    expect_array("sum.npy", 2 * x.astype("f4"))
    expect_job_refusal(f"hamming {a} --pairs --radius 1", "holds floats")
    job("generate --dtype bfloat16 --shape 1000 --verify -o g.safetensors")
    made = safetensors.numpy.load_file("g.safetensors")["values"].astype("f4")
    assert made.min() >= 0 and made.max() < 1 and 0.45 < made.mean() < 0.55
    expect_job_refusal("generate --dtype bfloat16 --shape 9 -o g.npy", "--output-dtype float32")


@pytest.mark.parametrize("dtype", DTYPES)
def test_outputs_open_in_their_libraries(dtype):
    generate = f"generate --dtype {np.dtype(dtype).name} --shape 33x5 -o"
    for name in "g.npy", "g.nc", "g.parquet":
        job(f"{generate} {name}")
    x = np.load("g.npy")
    # These bytes include 255, which is NetCDF's fill value for them.
    stored = {"f2": "f4", "u1": "i2"}.get(dtype, dtype)
    np.testing.assert_array_equal(xr.load_dataarray("g.nc"), x.astype(stored), strict=True)
    np.testing.assert_array_equal(pd.read_parquet("g.parquet").to_numpy(), x, strict=True)


def test_vectors_stay_vectors():
    x = sample((40, 6), "f8")
    name = SAVERS["parquet list"](x)
    job(f"add {name} {name} -o b.parquet")
    np.testing.assert_array_equal(np.stack(pd.read_parquet("b.parquet")["e"]), 2 * x)
    for output in "b.fvecs", "b.fbin", "b.f16bin":
        stored = job(f"add {name} {name} -o {output}")["outputs"][0]["dtype"]
        expect_array(output, (2 * x).astype(stored))
    np.save("n.npy", x.astype("i4"))
    job("add n.npy n.npy -o b.ivecs")
    expect_array("b.ivecs", 2 * x.astype("i4"))
    expect_job_refusal(f"add {name} {name} -o c.ivecs", "row 0, column 0", "int32 cannot hold")
    assert not Path("c.ivecs").exists()


def test_an_output_is_rounded_once_to_its_type():
    # Each is just past a tie of the short type, by less than float32 can tell.
    x = np.array([1 + 2.0**-11 + 2.0**-40, 1 + 2.0**-8 + 2.0**-40, 1e6])
    np.save("x.npy", x / 2)
    warnings = job("add x.npy x.npy -o h.npy --output-dtype float16")["warnings"]
    expect_array("h.npy", np.float16([1 + 2.0**-10, 1 + 2.0**-8, np.inf]))
    assert "1 infinite of 3 values" in warnings[0] and "float16 ran out of range" in warnings[0]
    job("add x.npy x.npy -o h.safetensors --output-dtype bfloat16")
    assert safetensors.numpy.load_file("h.safetensors")["values"][1] == 1 + 2.0**-7


def test_a_converted_output_survives_a_stop():
    x = sample((4000, 5), "f8")
    x[7, 1] = np.nan
    name = zarr_array(x, chunks=(300, 2))
    command = f"add {name} {name} -o y.nc --output-dtype float32 --chunk-size 8k --checkpoint saved"
    assert attempt(f"gpubatch {command} --time-limit 0s --threads 1 --streams 1").returncode == 75
    assert "holds 1 NaN of 20000" in job(command, ranks=2)["warnings"][0]
    expect_array("y.nc", (2 * x).astype("f4"))


def test_a_changed_chunk_is_not_resumed_from():
    name = zarr_array(sample((4000, 5)), chunks=(300, 2))
    command = f"stats {name} --chunk-size 8k --checkpoint saved"
    assert attempt(f"gpubatch {command} --time-limit 0s --threads 1 --streams 1").returncode == 75
    shutil.copyfile("a.zarr/c/0/0", "a.zarr/c/9/1")
    expect_job_refusal(command, "cannot resume")


def test_results_that_mislead_are_warned_of():
    def warning(arguments):
        return "".join(job(arguments)["warnings"])

    x = sample((50, 3), "f8")
    for name, values in {"x": x, "huge": x * 1e160, "tiny": x * 1e-170, "small": x * 1e-30}.items():
        np.save(name, values)
    assert warning("stats x.npy") == warning("cov x.npy --precision single -o c.npy") == ""
    for arguments in "stats huge.npy", "stats tiny.npy", "dot huge.npy huge.npy", "cov tiny.npy":
        assert "float64 ran out of range" in warning(arguments)
    expect_job_refusal("cov small.npy --precision single", "--precision double")
    expect_job_refusal("cov tiny.npy --correlation", "float64 ran out of range")

    np.save("codes.npy", x.astype("i1"))
    assert "holds int8" in warning("hamming codes.npy --pairs --radius 1")


@pytest.mark.parametrize(
    "save",
    [
        lambda x: hdf5(x, chunks=(len(x), 1), compression="lzf"),
        parquet_table,
        lambda x: parquet_list(x.reshape(-1, 400), use_dictionary=False),
    ],
    ids=["hdf5", "parquet table", "parquet list"],
)
def test_decoding_stays_inside_memory(save):
    x = sample((700_000, 40)).round()
    peaks = []
    for values in x[:10], x:
        name = save(values)
        record = job(f"stats {name} --memory 40M --threads 4 --chunk-size 1M --device cpu")
        assert record["result"]["sum"] == values.sum(dtype="f8")
        peaks.append(record["ranks"][0]["peak_host_bytes"])
    assert peaks[1] - peaks[0] < 40 << 20


def test_a_chunk_that_cannot_fit_is_refused():
    write_netcdf(
        "a.nc", np.zeros(4_000_000, "f4"), options={"zlib": True, "chunksizes": [4_000_000]}
    )
    expect_job_refusal("stats a.nc --memory 20M --chunk-size 1M", "to decode one chunk")
