"""Runs one text in xarray and in `gpubatch eval`, and compares what they give."""

import shlex
import warnings

import numpy as np
import xarray as xr
from programs import expect_job_refusal, job


def labelled(dtype="f8", seed=0, gaps=0.0, **axes):
    """Random values on axes that are given by labels or by lengths. The share `gaps` is NaN."""
    rng = np.random.default_rng(seed)
    shape = [axis if isinstance(axis, int) else len(axis) for axis in axes.values()]
    values = rng.normal(50, 20, shape).astype(dtype)
    if gaps:
        values[rng.random(shape) < gaps] = np.nan
    coords = {name: axis for name, axis in axes.items() if not isinstance(axis, int)}
    return xr.DataArray(values, coords, list(axes))


def in_xarray(text, arrays):
    names = {name: value for name, value in vars(np).items() if isinstance(value, np.ufunc)}
    names |= {name: getattr(xr, name) for name in ["align", "concat", "corr", "dot", "where"]}
    names |= {"np": np, "xr": xr, "arange": np.arange, "nan": np.nan, "pi": np.pi} | arrays
    before, _, last = text.rpartition("; ")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(before, names)
        return eval(last, names)


def command(text, arrays):
    """Saves each DataArray or Dataset as NAME.nc."""
    inputs = []
    for name, array in arrays.items():
        if isinstance(array, xr.Dataset):
            array.to_netcdf(f"{name}.nc")
            inputs.append(f"{name}={name}.nc")
        else:
            array.rename(array.name or name).to_netcdf(f"{name}.nc")
            inputs.append(f"{name}={name}.nc:{array.name or name}")
    return f"eval {shlex.quote(text)} {' '.join(inputs)}"


def in_eval(text, arrays, options="", ranks=1):
    job(f"{command(text, arrays)} -o result.nc {options}", ranks)
    return xr.load_dataarray("result.nc", decode_timedelta=True)


def expect_as_xarray(text, *, options="", ranks=1, rtol=None, atol=0, theirs=None, **arrays):
    """Compares values, axes, coordinates and type, and gives our result.

    `theirs` is xarray's text, where it needs another.
    """
    want = in_xarray(theirs or text, arrays)
    got = in_eval(text, arrays, options, ranks)
    assert got.dims == want.dims, f"axes {got.dims}, not {want.dims}"
    assert set(got.coords) == set(want.coords), f"{list(got.coords)}, not {list(want.coords)}"
    for name, coordinate in want.coords.items():
        assert got[name].dims == coordinate.dims, name
        if coordinate.dtype.kind == "f":
            np.testing.assert_allclose(got[name].values, coordinate.values, 1e-12, err_msg=name)
        else:
            np.testing.assert_array_equal(got[name].values, coordinate.values, err_msg=name)
    if want.dtype.kind in "biuf":
        assert got.dtype == want.dtype, f"{got.dtype}, not {want.dtype}"
    if want.dtype.kind == "f":
        rtol = rtol or (1e-11 if want.dtype == "f8" else 1e-5)
        scale = np.abs(want.values[np.isfinite(want.values)]).max(initial=0)
        np.testing.assert_allclose(got.values, want.values, rtol, max(atol, rtol * scale))
    else:
        np.testing.assert_array_equal(got.values, want.values)
    return got


def expect_refused(text, *parts, options="", **arrays):
    """Status 2, with each of `parts` in the message."""
    return expect_job_refusal(f"{command(text, arrays)} -o result.nc {options}", *parts)
