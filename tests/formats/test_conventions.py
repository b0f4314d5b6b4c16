"""Missing and packed values are what netCDF4-python and xarray give."""

import warnings

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from programs import expect_array, expect_refusal, public, read, sample, write_netcdf


def as_netcdf4_gives(path, name="v"):
    with warnings.catch_warnings(), netCDF4.Dataset(path) as file:
        warnings.simplefilter("ignore")
        return np.ma.filled(file[name][:].astype(np.longdouble), np.nan)


def expect_as_netcdf4(arguments, expected):
    # It scales in float32 where the attributes are of that type.
    np.testing.assert_allclose(
        read(arguments).values.astype(np.longdouble), expected, rtol=2e-7, atol=1e-6
    )


def attribute_sets(dtype):
    own = np.dtype(dtype).type
    yield {}
    yield {"missing_value": own(3)}
    yield {"missing_value": np.array([3, 5], dtype)}
    yield {"missing_value": 3.0, "valid_max": np.int8(99)}
    yield {"valid_range": np.array([2, 50], dtype), "valid_min": own(4)}
    yield {"valid_range": "0 to 5"}
    yield {"valid_range": np.array([2, 5, 9], dtype), "valid_min": own(4)}
    yield {"valid_min": own(3), "scale_factor": np.float32(0.5), "add_offset": np.float32(8)}
    if np.dtype(dtype).kind != "f":
        yield {"valid_min": np.float32(-1.8), "valid_max": np.float32(30.5), "scale_factor": 0.01}
        yield {"missing_value": 3.3, "valid_max": 1e30}
    if np.dtype(dtype).kind == "i":
        yield {"_Unsigned": "true", "valid_range": np.array([2, -3], dtype)}
        yield {"_Unsigned": "True", "missing_value": own(-2), "scale_factor": 0.5}
        yield {"_Unsigned": "false"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["NETCDF4", "NETCDF3_64BIT_DATA"])
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_every_type_fill_and_attribute(format, dtype):
    values = np.array([0, 1, 3, 5, 7, 100, 3.3], dtype)
    if np.dtype(dtype).kind != "u" and np.dtype(dtype).itemsize < 8:
        values = np.append(values, np.array([-2, -6], dtype))
    with_default = np.append(values, np.array(netCDF4.default_fillvals[dtype], dtype))
    for attributes in attribute_sets(dtype):
        for fill in None, False, 7:
            stored = values if fill and dtype in ("i8", "u8") else with_default
            write_netcdf("a.nc", stored, format=format, options={"fill_value": fill}, **attributes)
            expect_as_netcdf4("a.nc", as_netcdf4_gives("a.nc"))


def test_types_are_kept_where_they_can_be():
    large = np.array([2**60 + 1, 5])
    write_netcdf("a.nc", large)
    expect_array("a.nc", large)
    write_netcdf("a.nc", np.float32([1, 9]), options={"fill_value": 9})
    expect_array("a.nc", np.float32([1, np.nan]))
    expect_array("a.nc --dtype float64", [1, np.nan])
    write_netcdf("a.nc", large, options={"fill_value": 5})
    expect_refusal("a.nc", "would round")
    with h5py.File("a.h5", "w") as file:
        file["x"] = np.uint16([1, 65535])
    expect_array("a.h5", np.uint16([1, 65535]))


def with_attributes(path, values, **attributes):
    """netCDF4-python would give the attributes the type of the values."""
    write_netcdf(path, values)
    with h5py.File(path, "a") as file:
        file["v"].attrs.update(attributes)


@pytest.mark.parametrize(
    ("stored", "attributes", "expected"),
    [
        (np.float32([1, 1e20]), {"missing_value": 1e20}, np.float32([1, np.nan])),
        (np.float32([1, -99.9]), {"_FillValue": -99.9}, np.float32([1, np.nan])),
        (np.float32([1, 1e20]), {"missing_value": "1.e+20f"}, np.float32([1, np.nan])),
        (np.float32([0.3, 0.31]), {"valid_max": 0.3}, np.float32([0.3, np.nan])),
        (np.float64([1, 1e20]), {"missing_value": np.float32(1e20)}, [1, np.nan]),
        (np.int16([1, -999]), {"missing_value": "-999"}, [1, np.nan]),
        (np.int16([1, 2]), {"valid_min": 1.5}, [np.nan, 2]),
        (np.int16([1, 2]), {"missing_value": "none"}, np.int16([1, 2])),
        (np.int8([1, -1]), {"_Unsigned": "true", "missing_value": 255}, [1, np.nan]),
        (np.int16([2, -199]), {"scale_factor": 0.5, "missing_value": -99.5}, [1, np.nan]),
        (np.int16([2, 600]), {"scale_factor": 0.5, "valid_range": [0.0, 400.0]}, [1.0, 300]),
        (np.int64([1, -(2**63)]), {"units": "days since 2000-01-01"}, [1, np.nan]),
    ],
)
def test_a_mark_of_another_type_counts(stored, attributes, expected):
    with_attributes("a.nc", stored, **attributes)
    expect_array("a.nc", expected)


def test_an_unreadable_attribute_is_refused():
    for bad in "none", [0.5, 2], np.nan:
        with_attributes("a.nc", np.int16([1, 2]), scale_factor=bad)
        expect_refusal("a.nc", "scale_factor")
    with_attributes("a.nc", np.int16([1, -9]), missing_value="-9 (no data)")
    expect_refusal("a.nc", "missing_value", "--missing")
    expect_array("a.nc --missing -9", [1, np.nan])


@pytest.mark.parametrize("format", ["NETCDF4", "NETCDF3_64BIT_DATA"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "i8", "f4", "f8"])
def test_packed_values_are_those_of_xarray_to_the_bit(format, dtype):
    stored = sample(5000, dtype)
    single = np.float32
    for attributes in [
        {"scale_factor": single(0.01)},
        {"scale_factor": single(0.01), "add_offset": single(273.15)},
        {"scale_factor": single(0.01), "add_offset": 273.15},
        {"scale_factor": 0.01},
        {"scale_factor": 1.0, "add_offset": 0.1},
        {"add_offset": single(0.1)},
    ]:
        write_netcdf("a.nc", stored, format=format, options={"fill_value": 50}, **attributes)
        expected = xr.load_dataarray("a.nc").values
        expect_array("a.nc", expected)
        expect_array("a.nc --dtype float64", expected.astype("f8"))


@pytest.mark.filterwarnings("ignore")
def test_zarr_has_no_valid_range():
    celsius = xr.DataArray([-10.0, 10], dims="x", name="t", attrs={"valid_range": [0.0, 400.0]})
    celsius.to_zarr("a.zarr")
    expect_array("a.zarr", celsius.values)


def test_shards_may_differ_in_their_packing():
    write_netcdf("p1.nc", np.int16([[1, 2]]))
    write_netcdf("p2.nc", np.int16([[1, -9]]), options={"fill_value": -9}, scale_factor=0.5)
    write_netcdf("p3.nc", np.float32([[1.5, -9]]), format="NETCDF3_CLASSIC")
    expect_array("p*.nc:v", [[1, 2], [0.5, np.nan], [1.5, -9]])


def test_marks_of_the_user():
    np.save("a.npy", np.int16([1, -999]))
    expect_array("a.npy --missing -999,M", [1, np.nan])
    np.save("a.npy", np.float32([1, -99.9]))
    expect_array("a.npy --missing -99.9", np.float32([1, np.nan]))


@pytest.mark.parametrize(
    "format", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4"]
)
@pytest.mark.parametrize("others", [False, True])
def test_records(format, others):
    x = sample((5, 3), "i2")
    with netCDF4.Dataset("a.nc", "w", format=format) as file:
        file.createDimension("time", None)
        file.createDimension("x", 3)
        file.title = "odd"
        file.createVariable("v", "i2", ["time", "x"]).set_auto_mask(False)
        file["v"][:] = x
        if others:
            file.createVariable("time", "f8", ["time"])[:] = range(5)
            file.createVariable("edges", "i1", ["time", "x"])[:] = 1
            file["time"].bounds = "edges"
    assert expect_array("a.nc", x).axes == [["time", [0, 1, 2, 3, 4] if others else []], ["x", []]]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("way", ["classic", "netcdf4", "zarr2", "zarr3"])
def test_what_xarray_writes(way):
    x = sample((4, 2, 3), "f8").round()
    x[1, 1] = np.nan
    coords = {"time": [0, 1, 2, 3], "site": ["Graz", "Zürich"], "lat": np.float32([1.5, 0, -1.5])}
    data = xr.Dataset({name: (list(coords), x) for name in ("plain", "filled", "packed")}, coords)
    encoding = {
        "filled": {"_FillValue": -9.9},
        "packed": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1},
    }
    if "zarr" in way:
        data.to_zarr("a", zarr_format=int(way[-1]), encoding=encoding)
    else:
        data.to_netcdf(
            "a", format="NETCDF4" if way == "netcdf4" else "NETCDF3_CLASSIC", encoding=encoding
        )
    for name in encoding.keys() | {"plain"}:
        assert expect_array(f"a:{name}", x).axes == [
            [axis, list(values)] for axis, values in coords.items()
        ]


@pytest.mark.parametrize(
    "name", ["issue1152.nc", "issue671.nc", "netcdf_dummy_file.nc", "ubyte.nc"]
)
def test_public_files(name):
    path = public(f"netcdf/{name}")
    with netCDF4.Dataset(path) as file:
        numeric = [
            key
            for key, it in file.variables.items()
            if np.dtype(it.dtype).kind in "iuf" and it.size
        ]
    assert numeric
    for variable in numeric:
        expected = as_netcdf4_gives(path, variable)
        np.testing.assert_allclose(
            read(f"{path}:{variable}").values, expected.astype("f8"), rtol=1e-6, atol=1e-4
        )
