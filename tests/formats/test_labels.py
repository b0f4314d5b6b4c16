"""Wherever arrays meet, the same labels are matched and different ones refused."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from programs import (
    expect_array,
    expect_job_refusal,
    expect_refusal,
    job,
    read,
    sample,
    write_netcdf,
)

X = sample((2, 3, 4), "f8")
LAT, LON = np.array([-10.1, 0, 10.1]), np.arange(4.0)


def field(name, x=X, dims=("time", "lat", "lon"), lat=LAT, since="2000-01-01", units="K", **more):
    time = np.arange(2.0), {"units": f"days since {since}"} | more
    write_netcdf(name, x, dims, {"time": time, "lat": (lat, {}), "lon": (LON, {})}, units=units)


def test_shards_are_read_in_the_order_of_the_first():
    field("p1.nc")
    field("p2.nc", X.transpose(0, 2, 1), ("time", "lon", "lat"), since="2000-01-03")
    field("p3.nc", X[:, ::-1], lat=np.float32(LAT[::-1]), since="2001-1-1 12:00", units="Kelvin")
    found = expect_array("p*.nc", np.vstack([X, X, X]))
    assert found.axes[0] == ["time", [0, 1, 2, 3, 366.5, 367.5]]
    expect_array("p[13].nc --ignore-labels", np.vstack([X, X[:, ::-1]]))


@pytest.mark.parametrize(("calendar", "days"), [("noleap", 365), ("360_day", 360), ("julian", 366)])
def test_times_are_joined_in_their_calendar(calendar, days):
    field("p1.nc", calendar=calendar, since="1900-01-01")
    field("p2.nc", calendar=calendar, since="1901-01-01T00:00:00Z")
    assert read("p*.nc").axes[0][1] == [0, 1, days, days + 1]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"units": "degC"}, "the units 'degC'"),
        ({"lat": LAT + 0.5}, "lat = -9.6"),
        ({"x": X.transpose(1, 0, 2), "dims": ("lat", "time", "lon")}, ""),
    ],
)
def test_a_disagreement_names_both_sides(other, message):
    field("p1.nc")
    field("p2.nc", **other)
    expect_refusal("p*.nc", "p1.nc", "p2.nc", message)
    expect_job_refusal("add p1.nc p2.nc", "p1.nc", "p2.nc", message)


def test_a_single_level_is_a_coordinate_too():
    for level in 500, 850:
        coords = {"level": ([float(level)], {})}
        write_netcdf(f"p{level}.nc", X[:, None], ("time", "level", "lat", "lon"), coords)
    expect_refusal("p*.nc", "level = 500", "level = 850")
    expect_job_refusal("add p500.nc p850.nc", "level = 500", "level = 850")
    assert read("p*.nc --stack").shape == [2, 2, 1, 3, 4]


def test_labels_on_the_axes_of_plain_hdf5():
    x = sample((2, 3, 3))
    for name, values, labels in ("p1.h5", x, "tyx"), ("p2.h5", x.transpose(0, 2, 1), "txy"):
        with h5py.File(name, "w") as file:
            for axis, label in zip(file.create_dataset("v", data=values).dims, labels, strict=True):
                axis.label = label
    expect_array("p*.h5", np.vstack([x, x]))


def test_a_row_of_units_in_text():
    Path("p1.csv").write_text("t,p\n[K],[Pa]\n300,1\n")
    Path("p2.csv").write_text("p,t\n(Pa),(K)\n2,301\n")
    Path("p3.csv").write_text("t,p\n[degC],[Pa]\n27,3\n")
    expect_array("p[12].csv", [[300.0, 1], [301, 2]])
    expect_refusal("p*.csv", "t [K]", "t [degC]")
    expect_array("p*.csv --columns p", [1.0, 2, 3])


def test_shapes_must_agree_unless_one_is_flat():
    np.save("p1.npy", X.reshape(2, 12))
    np.save("p2.npy", X)
    expect_array("p*.npy", np.vstack([X, X]))
    np.save("p3.npy", X.reshape(2, 4, 3))
    expect_refusal("p*.npy", "p2.npy has the axes (3, 4)", "p3.npy has the axes (4, 3)")
    expect_job_refusal("dot p2.npy p3.npy", "--ignore-labels")
    assert job("dot p1.npy p2.npy")["result"]["value"] == pytest.approx((X * X).sum())


def test_add_matches_axes_and_keeps_them():
    field("a.nc")
    field("b.nc", X[:, ::-1].transpose(0, 2, 1), ("time", "lon", "lat"), lat=LAT[::-1])
    job("add a.nc b.nc -o c.nc", ranks=2)
    xr.testing.assert_identical(
        xr.load_dataarray("c.nc"), (2 * xr.load_dataarray("a.nc")).assign_attrs(units="K")
    )
    field("b.nc", since="2001-01-01")
    expect_job_refusal("add a.nc b.nc", "time = 0 days since 2000-01-01", "days since 2001-01-01")
    job("add a.nc b.nc --ignore-labels")


def test_tables_are_matched_by_name():
    Path("a.csv").write_text(",a,b\nx,1,10\ny,2,20\n")
    Path("b.csv").write_text(",b,a\ny,200,4\nx,100,3\n")
    job("add a.csv b.csv -o c.parquet")
    assert pd.read_parquet("c.parquet").to_dict("list") == {"a": [4, 6], "b": [110, 220]}
    assert job("dot a.csv b.csv --columns 'a;b'")["result"]["value"] == 500
    assert job("dot a.csv a.csv --columns 'a,b;b,a'")["result"]["value"] == 100
    Path("b.csv").write_text(",a,c\nx,1,10\ny,2,20\n")
    expect_job_refusal("add a.csv b.csv", "a.csv has the name 'b'", "b.csv has the name 'c'")


def test_a_product_matches_columns_with_named_rows():
    frame = pd.DataFrame(sample((20, 3), "f8"), columns=["=x", "y", "z"])
    frame.to_csv("t.csv", index=False)
    job("cov t.csv --pca 2 --save-components w.csv --save-mean m.csv")
    job("matmul t.csv w.csv --center m.csv -o expected.npy")
    job("matmul t.csv w.csv --center m.csv --columns 'z,=x,y;' --expect expected.npy")
    job("matvec t.csv m.csv -o expected.npy")
    job("matvec t.csv m.csv --columns 'z,=x,y;' --expect expected.npy")
    frame.rename(columns={"y": "q"}).to_csv("t.csv", index=False)
    expect_job_refusal("matmul t.csv w.csv", "'q'", "w.csv has the name 'y'")


def test_maps_of_a_field_open_in_xarray_and_come_back():
    field("a.nc")
    job("stats a.nc --per-column -o s.nc")
    mean = xr.load_dataarray("a.nc").mean("time")
    xr.testing.assert_allclose(xr.load_dataarray("s.nc").sel(statistic="mean", drop=True), mean)
    job("stats a.nc --per-column --expect s.nc")
    job("cov a.nc --pca 1 --save-components w.nc --save-mean m.nc -o c.nc")
    xr.testing.assert_allclose(xr.load_dataarray("m.nc"), mean)
    field("b.nc", X[:, ::-1], lat=LAT[::-1])
    job("matmul b.nc w.nc --center m.nc -o scores.nc")
    expected = xr.dot(xr.load_dataarray("a.nc") - mean, xr.load_dataarray("w.nc"))
    xr.testing.assert_allclose(xr.load_dataarray("scores.nc"), expected)


@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_a_change_of_sign_keeps_the_units(dtype):
    write_netcdf("a.nc", np.array([-1, 2], dtype), units="m")
    write_netcdf("b.nc", np.array([3, 4], dtype), units="ft")
    for formula in ["-a + b", "abs(a) > b"]:
        expect_job_refusal(f"eval '{formula}' a=a.nc b=b.nc", "ft", "--ignore-labels")
    assert job("eval '-a + abs(b)' a=a.nc b=a.nc")["result"]["value"] == [2, 0]
