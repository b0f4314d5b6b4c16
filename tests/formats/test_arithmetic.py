"""Formulas at ties, infinities and the ends of integer types, where random values seldom fall."""

import shlex
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from programs import job
from safetensors.numpy import save_file


def values(formulas, arguments):
    results = job(f"eval {shlex.quote(', '.join(formulas))} {arguments}")["result"]["results"]
    return {result["name"]: result["value"] for result in results}


def expect_numpy(formulas, **arrays):
    for name, array in arrays.items():
        np.save(name, array)
    found = values(formulas, " ".join(f"{name}={name}.npy" for name in arrays))
    assert found == {text: eval(text, {**vars(np), **arrays}).tolist() for text in formulas}


SIGNS = ["<", "<=", "==", "!=", ">=", ">"]


@pytest.mark.parametrize("dtype", ["f4", "f2"])
def test_a_literal_is_rounded_to_the_type_that_it_is_compared_with(dtype):
    x = (np.arange(-9, 40) / 10).astype(dtype)
    sides = [("x", "0.3"), ("0.7", "x"), ("-x", "-0.1"), ("abs(x)", "0.6"), ("max(x)", "3.9")]
    sides += [("x * 2", "0.6"), ("1.4", "x * 2"), ("(x * 10)", "7"), ("x / 3", "1.3")]
    sides += [("minimum(x, 0.3)", "x"), ("maximum(x, 0.9)", "0.9"), ("x * 3", "x + x + x")]
    formulas = [f"sum({a} {sign} {b})" for a, b in sides for sign in SIGNS]
    expect_numpy(formulas, x=x)


def test_a_literal_is_rounded_to_bfloat16():
    save_file({"x": np.array([0.2, 0.3, 0.4], ml_dtypes.bfloat16)}, "x.safetensors")
    found = values(["x > 0.3", "x == 0.3", "x * 2 >= 0.6"], "x.safetensors")
    assert list(found.values()) == [[0, 0, 1], [0, 1, 0], [0, 1, 1]]


def test_a_threshold_is_exact_at_the_edges_of_its_rounding():
    # Sums fall on each quarter between neighbouring float32s, ties included.
    x, y = np.float32(np.full(17, 1)), np.float32(np.arange(17) * 2.0**-25)
    limits = [repr(1 + i * 2.0**-23) for i in range(4)]
    formulas = [f"x + y {sign} {limit}" for sign in SIGNS for limit in limits]
    expect_numpy(formulas, x=x, y=y)


def test_literals_on_the_way_to_a_jump_are_rounded_too():
    t = np.float32(np.arange(27000, 31000, 5) / 100)
    formulas = ["sum(t - 273.15 >= 25)", "sum(floor(t - 273.15))", "sum(t * 0.1 <= 29.5)"]
    expect_numpy([*formulas, "max(t[:564] - 273.15) >= 25"], t=t)
    found = job("eval 'c = t - 273.15; sum(c[1:] >= 25), max(c)' t=t.npy")["result"]["results"]
    assert [it["value"] for it in found] == [np.sum(t - 273.15 >= 25), float(t.max()) - 273.15]


@pytest.mark.parametrize("dtype", ["f4", "f2"])
def test_each_step_on_the_way_to_a_jump_is_rounded(dtype):
    x, y, z = (np.random.default_rng(0).integers(0, 12, (3, 2000)) / 10).astype(dtype)
    formulas = ["x * 10 - 7 >= 0", "x + y + z >= 1.5", "x * 9 / 5 + 32 > 33.08", "x * y - z == 0"]
    formulas += ["floor((x + 3) / 0.1)", "floor(x * 5 + 0.5)", "float64(x * 10) >= 7"]
    formulas += ["x * x + y * y <= 0.25", "x * x + y * y + z * z < 1.1"]
    expect_numpy([f"sum(int64({text}))" for text in formulas], x=x, y=y, z=z)


def test_signs_and_truths_are_jumps():
    formulas = ["sign(x - 0.3)", "sign(x * 10 - 7)", "signbit(0.3 - x)", "copysign(1, 0.3 - x)"]
    formulas += ["heaviside(x - 0.3, 0.5)", "where(x - 0.3, 1, 0)", "logical_not(x - 0.3)"]
    formulas += ["logical_and(x - 0.3, x)", "count_nonzero(x - 0.3)", "all(x - 0.3)"]
    expect_numpy([*formulas, "any(x[:1] - 0.3)"], x=np.float32([0.3, 0.7, 0.1]))


@pytest.mark.parametrize(
    "formula",
    [
        "where(x >= 0.7, sqrt(x - 0.7), 0)",
        "where(x >= 0.7, (x * 10 - 7) ** 1.5, 0)",
        "where(x <= 0.3, power(0.3 - x, 0.25), 0)",
        "where(x <= 0.3, arccos(x / 0.3), 0)",
        "where(x >= 0.7, arccosh(x * 10 / 7), 0)",
        "sqrt(x[x >= 0.7] - 0.7)",
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_guard_keeps_nan_out_at_the_edge_of_a_domain(formula):
    x = np.float32([0.3, 0.7, 0.1, 0.9])
    np.save("x", x)
    job(f"eval '{formula}' x.npy -o o.npy")
    np.testing.assert_allclose(np.load("o.npy"), eval(formula, {**vars(np), "x": x}), 1e-6)


def test_a_literal_beyond_the_type_is_not_infinity():
    np.save("x", np.float32([1, np.inf]))
    assert list(values(["x > 1e300", "x == 1e300"], "x.npy").values()) == [[0, 1], [0, 0]]


def test_bins_of_float32_are_those_of_numpy():
    formulas = ["floor(x * 10)", "ceil(x * 10)", "trunc(x * 10)", "int64(x * 10)", "x // 0.1"]
    formulas += ["x % 0.1 == 0", "rint(x * 50)", "round(x, 1) == 0.4"]
    expect_numpy(formulas, x=np.float32(np.arange(-120, 120) / 100))


def test_uint64_is_compared_exactly_with_every_integer():
    u = np.array([0, 5, 2**63 - 1, 2**63, 2**64 - 1, 2**64 - 1], "u8")
    i = np.array([-1, 5, 2**63 - 2, 2**63 - 1, -1, -(2**63)])
    pairs = [("u", "i"), ("i", "u"), ("u", "b"), ("b", "u"), ("u", "-1"), ("u", "u[::-1]")]
    formulas = [f"{a} {sign} {b}" for a, b in pairs for sign in SIGNS]
    expect_numpy([*formulas, "where(i < 0, u, 7)"], u=u, i=i, b=np.full(6, 5, "u1"))


def test_uint64_and_a_signed_integer_meet_as_float64():
    b, i = np.full((2000, 3), 7, "u1"), np.arange(2000)
    np.save("b", b)
    np.save("i", i)
    text = "s = sum(b, axis=1); bits = s & i; both = s - i; where(i % 2 == 0, s, i)"
    job(f"eval '{text}' b=b.npy i=i.npy -o o.npy --save bits=bits.npy,both=both.npy")
    s = b.sum(axis=1)
    np.testing.assert_array_equal(np.load("o.npy"), np.where(i % 2 == 0, s, i), strict=True)
    np.testing.assert_array_equal(np.load("both.npy"), s - i, strict=True)
    np.testing.assert_array_equal(np.load("bits.npy"), 21 & i, strict=True)


def test_each_quantile_of_a_row_with_nan():
    formulas = ["nanquantile(x, [0.25, 0.5, 0.75], axis=1)", "nanmedian(x, axis=1)"]
    expect_numpy(formulas, x=np.array([[1, np.nan, 2, 3, 4, 100], [np.nan, 9, np.nan, 1, 5, 3]]))


@pytest.mark.parametrize("axis", [0, 1])
def test_a_quantile_beside_an_infinity_is_its_limit(axis):
    rows = [[7, np.inf, 2], [-np.inf, -np.inf, 1], [-1.5e308, 1.5e308, 1.5e308]]
    np.save("x", np.array(rows) if axis else np.transpose(rows))
    found = values([f"quantile(x, {q}, axis={axis})" for q in (0.25, 0.5, 0.75)], "x.npy")
    assert list(found.values()) == [
        [4.5, "-inf", 0],
        [7, "-inf", 1.5e308],
        ["inf", "-inf", 1.5e308],
    ]


@pytest.mark.parametrize("first", [0, -1e6])
def test_a_variance_keeps_its_digits_after_an_unusual_first_value(first):
    rows = 300_000
    x = np.full((rows, 2), 0.1)
    x[0] = first
    np.save("x", x)
    np.save("k", np.zeros(rows, "i1"))
    formulas = ["var(x, axis=0)", "var(x[:, 0], by=k)", "var(x, axis=0, by=k)", "var(x, by=k)"]
    expected = float((Fraction(0.1) - Fraction(first)) ** 2 * (rows - 1) / rows**2)
    for found in values([*formulas, "nanvar(x)"], "x=x.npy k=k.npy").values():
        np.testing.assert_allclose(found, expected, 1e-10)
