"""`gpubatch info` says what files hold."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from programs import attempt, expect_job_refusal


def info(arguments):
    done = attempt(f"gpubatch info {arguments} --json")
    assert done.returncode == 0, done.stderr
    (found,) = json.loads(done.stdout)["inputs"]
    return found, {
        each["name"].lstrip("/"): each for each in found.get("variables") or found["columns"]
    }


def weather(start):
    time = xr.date_range(start, periods=4, freq="6h", calendar="noleap", use_cftime=True)
    maps = ("time", "lat"), np.ones((4, 3), "f4"), {"units": "K"}
    return xr.Dataset({"t": maps, "u": maps}, {"time": time, "lat": [10.5, 0, -10.5], "height": 2})


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_64BIT", "zarr"])
def test_a_glob_is_the_joined_array(kind):
    for name, start in ("b", "2001-02-28"), ("a", "2001-03-01"):
        if kind == "zarr":
            weather(start).to_zarr(name, encoding={"t": {"chunks": (2, 3)}}, consolidated=False)
        else:
            encoding = {"t": {"chunksizes": (2, 3)}} if kind == "NETCDF4" else {}
            weather(start).to_netcdf(name, format=kind, encoding=encoding)
    found, variables = info("'[ab]'")
    assert (found["files"], sorted(variables)) == (2, ["t", "u"])
    t = variables["t"]
    assert (t["dtype"], t["shape"], t["units"]) == ("float32", [8, 3], "K")
    assert t.get("chunks") == (None if kind == "NETCDF3_64BIT" else [2, 3])
    time, lat = t["axes"]
    assert (time["first"][:16], time["last"][:16]) == ("2001-02-28T00:00", "2001-03-01T18:00")
    assert (time["calendar"], lat["first"], lat["last"]) == ("noleap", 10.5, -10.5)
    assert [(each["name"], each["first"]) for each in t["coordinates"]] == [("height", 2)]
    assert list(info("a:u")[1]) == ["u"]
    assert "(time: 8, lat: 3)" in attempt("gpubatch info '[ab]'").stdout


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet"])
def test_tables_list_all_their_columns(name):
    table = pd.DataFrame({"n": range(20), "city": ["Oslo", "Lima"] * 10, "rain": 0.5})
    (table.to_parquet if name == "t.parquet" else table.to_csv)(name, index=False)
    whole = "int64" if name == "t.parquet" else "float64"
    columns = {name: (each["dtype"], each["shape"]) for name, each in info(name)[1].items()}
    assert columns == {"n": (whole, [20]), "city": ("text", [20]), "rain": ("float64", [20])}


def test_arrays_without_labels():
    np.save("x.npy", np.ones((2, 3, 4), "i2"))
    np.savez("two.npz", a=np.ones(3), words=["a"])
    np.ones(6, "f4").tofile("x.bin")
    assert info("x.npy")[1][""] == {"name": "", "dtype": "int16", "shape": [2, 3, 4]}
    assert info("x.bin --dtype float32 --shape -1x2")[1][""]["shape"] == [3, 2]
    members = info("two.npz")[1]
    assert members["a"]["shape"] == [3]
    assert "note" in members["words"]
    expect_job_refusal("info absent.nc", "absent.nc")
    expect_job_refusal("info two.npz:b", "no such array")


def test_coordinates_of_two_axes_are_no_variables():
    lat = ("y", "x"), [[1.5, 2], [3, 4.5]]
    xr.Dataset({"v": (("y", "x"), np.ones((2, 2)))}, {"lat": lat}).to_netcdf("a.nc")
    (variable,) = info("a.nc")[1].values()
    assert variable["coordinates"] == [{"name": "lat", "length": 4, "first": 1.5, "last": 4.5}]


def test_values_are_not_read():
    data = xr.Dataset({"n": ("x", np.arange(9))})
    data.to_zarr("a.zarr", zarr_format=2, encoding={"n": {"_FillValue": -1}}, consolidated=False)
    Path("a.zarr/n/0").write_text("damaged")
    assert info("a.zarr")[1]["n"]["shape"] == [9]


def test_text_from_files_cannot_steer_a_terminal():
    evil = "\x1b]0;owned\x07\n"
    xr.Dataset({"v": ("x", [1.0], {"units": evil})}, {"x": [evil]}).to_netcdf("a.nc")
    Path("a.csv").write_text("a\x1b[2J,b\n1,2\n")
    done = attempt("gpubatch info a.nc a.csv")
    assert done.stdout.count("\\x1b") == 3, done.stderr
    assert done.stdout.replace("\n", "").isprintable()
