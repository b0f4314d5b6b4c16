"""Random chains of xarray's methods over random labelled arrays.

A chain grows a step at a time. Each step is chosen for the array that xarray has so far, and is
left out if xarray refuses it.
"""

import os
import random
import re
import tempfile
from dataclasses import dataclass, field

import numpy as np
import xarray as xr
from beside_xarray import expect_as_xarray, in_xarray

CALENDARS = ["standard", "standard", "noleap", "360_day", "all_leap", "julian"]
REDUCTIONS = ["sum", "mean", "min", "max", "count", "std", "var", "median"]
FIELDS = ["year", "month", "day", "dayofyear", "hour", "season"]


class Dice(random.Random):
    def one_of(self, *choices):
        return self.choice(choices)

    def chance(self, share=0.5):
        return self.random() < share

    def maybe(self, text, share=0.5):
        return text if self.chance(share) else ""

    def some(self, items, most=2):
        return self.sample(list(items), self.randint(1, min(most, len(items))))


def random_times(dice):
    calendar = dice.choice(CALENDARS)
    times = xr.date_range(
        f"{dice.randint(1995, 2004)}-{dice.randint(1, 12):02}-{dice.randint(1, 28):02}",
        periods=dice.one_of(1, 2, 7, 25, 40, 70, 150),
        freq=dice.one_of("6h", "D", "D", "5D", "17D", "MS"),
        calendar=calendar,
        use_cftime=calendar != "standard",
    )
    if dice.chance(0.3):
        times = times[[0] + [i for i in range(1, len(times)) if dice.chance(0.7)]]
    return times[::-1] if dice.chance(0.05) else times


def random_numbers(dice, start):
    length = dice.one_of(1, 2, 3, 5, 9)
    steps = [dice.one_of(2.5, 5, 15) for _ in range(length)] if dice.chance() else [7.5] * length
    numbers = start + np.cumsum(steps, dtype="f8")
    return numbers[::-1] if dice.chance(0.3) else numbers


def random_array(dice, axes, dtype):
    """Its values are quarters, so that sums are exact and ties are common."""
    rng = np.random.default_rng(dice.getrandbits(32))
    shape = [len(labels) for labels in axes.values()]
    values = (rng.integers(-20, 60, shape) / 4).astype(dtype)
    if values.dtype.kind == "f":
        values[rng.random(shape) < dice.one_of(0, 0.05, 0.4)] = np.nan
        if dice.chance(0.2):
            values[..., 0] = np.nan
    coords = {name: labels for name, labels in axes.items() if not isinstance(labels, range)}
    array = xr.DataArray(values, coords, list(axes))
    if dice.chance(0.4):
        array.encoding = {"zlib": True, "chunksizes": [dice.randint(1, n) for n in shape]}
    return array


def random_inputs(dice):
    """`t`, and `u`, which has some of its axes in any order."""
    axes = {
        "time": random_times(dice),
        "lat": random_numbers(dice, -60),
        "lon": random_numbers(dice, 0),
        "member": dice.one_of(np.arange(1, 5), np.array(["c", "a", "b"]), range(3)),
    }
    names = [name for name in axes if dice.chance(0.9 if name == "time" else 0.55)] or ["time"]
    if dice.chance(0.4):
        dice.shuffle(names)
    t = random_array(
        dice, {name: axes[name] for name in names}, dice.one_of("f8", "f8", "f4", "i4")
    )
    if dice.chance(0.2):
        t.coords["height"] = 2.0
    if dice.chance(0.3) and t.dims[-1] != "time":
        t.coords["zone"] = t.dims[-1], [dice.randint(1, 3) for _ in range(t.shape[-1])]
    u = random_array(dice, {name: axes[name] for name in dice.some(names, 4)}, "f8")
    return {"t": t, "u": u}


# A step takes the dice and the array so far, and gives a formula in which `x` stands for that.
STEPS = []


def step(weight=1, *, jumps=False):
    """One that jumps, as a threshold does, is taken only while no value has been rounded."""

    def register(function):
        STEPS.extend([(function, jumps)] * weight)
        return function

    return register


class Unsuited(Exception):
    """The array has no axis that the step could work on."""


def an_axis(dice, x, kinds=None):
    """With `kinds`, one whose labels have one of those kinds of type. Dates are 'M'."""
    suited = [name for name in x.dims if kinds is None or kind_of_labels(x, name) in kinds]
    if not suited:
        raise Unsuited
    return dice.choice(suited)


def kind_of_labels(x, name):
    if name not in x.indexes:
        return "-"
    return "M" if isinstance(x.indexes[name], xr.CFTimeIndex) else x[name].dtype.kind


def a_label(dice, x, name, partial=False):
    label = dice.choice(x.indexes[name].tolist())
    if kind_of_labels(x, name) != "M":
        return label
    return label.strftime("%Y-%m-%dT%H:%M")[: dice.one_of(4, 7, 10, 16) if partial else 16]


def a_reduction(dice):
    if dice.chance(0.12):
        return f"quantile({dice.one_of(0.25, 0.9, [0.1, 0.5])})"
    name = dice.choice(REDUCTIONS)
    if name in ("std", "var"):
        return f"{name}({dice.maybe('ddof=1')})"
    return f"{name}({dice.maybe('skipna=False', 0.2 * (name != 'count'))})"


def a_window(dice, x):
    names = dice.some(x.dims, dice.one_of(1, 1, 2))
    lengths = ", ".join(f"{name}={dice.one_of(1, 2, 3, 4, 7)}" for name in names)
    more = dice.maybe(", center=True") + dice.maybe(f", min_periods={dice.randint(1, 2)}", 0.7)
    return f"x.rolling({lengths}{more})", names


@step(3)
def rolling(dice, x):
    if x.dtype.kind != "f":  # The type of the result would depend on xarray's optional packages.
        return f"{a_window(dice, x)[0]}.{dice.one_of('sum', 'count')}()"
    return f"{a_window(dice, x)[0]}.{dice.choice(REDUCTIONS)}()"


@step()
def construct(dice, x):
    window, names = a_window(dice, x)
    axes = ", ".join(f'{name}="{name}_window"' for name in names)
    fill = dice.maybe(", fill_value=1", 1 if x.dtype == bool else 0.5)
    return f"{window}.construct({axes}{dice.maybe(', stride=2')}{fill})"


@step(2)
def scan(dice, x):
    name = an_axis(dice, x)
    return dice.one_of(
        f"x.cumsum({name!r}{dice.maybe(', skipna=False', 0.2)})",
        f"x.{dice.one_of('ffill', 'bfill')}({name!r}{dice.maybe(', limit=2')})",
    )


@step(jumps=True)
def rank(dice, x):
    return f"x.rank({an_axis(dice, x)!r}{dice.maybe(', pct=True')})"


@step(3)
def sel(dice, x):
    name = an_axis(dice, x, "MfiUO")
    ends = sorted(a_label(dice, x, name, True) for _ in range(2))
    if not x.indexes[name].is_monotonic_increasing:
        ends.reverse()
    choices = [repr(a_label(dice, x, name, True)), f"slice({ends[0]!r}, {ends[1]!r})"]
    if kind_of_labels(x, name) != "M":
        choices.append(repr(dice.some(x.indexes[name].tolist(), 3)))
    if kind_of_labels(x, name) == "f":
        choices.append(f'{ends[0] + dice.one_of(-1, 0.5, 100)}, method="nearest"')
    return f"x.sel({name}={dice.choice(choices)})"


@step(2)
def isel(dice, x):
    name = an_axis(dice, x)
    length = x.sizes[name]
    start, stop = (dice.one_of(None, dice.randint(-length, length)) for _ in range(2))
    index = dice.one_of(
        dice.randrange(-length, length),
        slice(start, stop, dice.one_of(None, 2, 3, -1, -2)),
        dice.some(range(length), 4),
    )
    return f"x.isel({name}={index!r}{dice.maybe(', drop=True', 0.15)})"


@step(2)
def moved(dice, x):
    name = an_axis(dice, x)
    by = dice.one_of(-3, -1, 1, 2)
    mode = dice.one_of("edge", "wrap", "reflect", "constant" if name not in x.indexes else "wrap")
    return dice.one_of(
        f"x.diff({name!r}{dice.maybe(', label=' + repr('lower'), 0.2)})",
        f"x.shift({name}={by}{dice.maybe(', fill_value=0', 0.3)})",
        f"x.roll({name}={by}{dice.maybe(', roll_coords=True', 0.3)})",
        f"x.sortby({name!r}{dice.maybe(', ascending=False')})",
        f"x.pad({name}=(1, 2), mode={mode!r})",
    )


@step()
def joined(dice, x):
    name = an_axis(dice, x)
    cut = dice.randint(1, x.sizes[name])
    first, rest = f"x.isel({name}=slice({cut}))", f"x.isel({name}=slice({cut}, None))"
    if cut == x.sizes[name]:
        return 'concat([x, x * 2], "copy")'
    return f"concat([{first}, {rest} * 2], {name!r})"


@step()
def aligned(dice, x):
    name = an_axis(dice, x, "Mfi")
    join = dice.one_of("inner", "outer", "left")
    parts = f"x.isel({name}=slice(None, None, 2)), x.isel({name}=slice({x.sizes[name] // 3}, None))"
    return f"p, q = align({parts}, join={join!r}); p + q"


@step(3)
def calculus(dice, x):
    name = an_axis(dice, x, "f")
    labels = x[name].values.tolist()
    points = sorted(round(dice.uniform(min(labels) - 2, max(labels) + 2), 3) for _ in range(3))
    method = dice.maybe(', method="nearest"', 0.2)
    if len(labels) < 2 or x.dtype.kind != "f":
        raise Unsuited
    return dice.one_of(
        f"x.differentiate({name!r})",
        f"x.integrate({name!r})",
        f"x.interp({name}={dice.one_of(points, points[1])}{method})",
    )


@step(3)
def reduce(dice, x):
    name, _, rest = a_reduction(dice).partition("(")
    axes = dice.one_of(repr(an_axis(dice, x)), repr(tuple(dice.some(x.dims, 3))))
    return f"x.{name}({rest[:-1]}{', ' if rest != ')' else ''}dim={axes})"


@step(jumps=True)
def place_of_extreme(dice, x):
    name = an_axis(dice, x, "Mf")
    is_date = kind_of_labels(x, name) == "M"
    day = '.dt.dayofyear.astype("float64")'  # xarray's type depends on whether any is missing.
    if is_date and x.isnull().all(name).any():
        raise Unsuited
    return f"x.{dice.one_of('idxmax', 'idxmin')}({name!r}){day if is_date else ''}"


@step()
def weighted(dice, x):
    name = an_axis(dice, x, "f")
    weights = f"abs(x[{name!r}]) + 1"
    return f"x.weighted({weights}).{dice.one_of('mean', 'sum', 'std')}({dice.some(x.dims)})"


@step()
def fit(dice, x):
    name = an_axis(dice, x, "f")
    if x.count(name).min() < 3 or x.std(name).min() < 0.01:
        raise Unsuited  # Rounding would decide the result.
    return dice.one_of(
        f"x.polyfit({name!r}, 1).polyfit_coefficients",
        f"corr(x, x[{name!r}], {name!r})",
        f"dot(x, u, dim={name!r})",
    )


@step()
def look_up(dice, x):
    name = an_axis(dice, x, "M")
    part = dice.one_of("month", "dayofyear", "year")
    return f"x.groupby('{name}.{part}').max().sel({part}=x[{name!r}].dt.{part})"


def a_key(dice, x):
    if "zone" in x.coords and dice.chance():
        return "zone"
    return f"{an_axis(dice, x, 'M')}.{dice.choice(FIELDS)}"


@step(3)
def groupby(dice, x):
    groups = f"x.groupby({a_key(dice, x)!r})"
    if dice.chance(0.3):
        return f"{groups} - {groups}.{dice.one_of('mean', 'max')}()"
    return f"{groups}.{a_reduction(dice)}"


@step()
def other_groups(dice, x):
    name = an_axis(dice, x, "Mf")
    if kind_of_labels(x, name) == "M":
        return f"x.groupby(['{name}.year', '{name}.month']).{dice.one_of('mean', 'max')}()"
    return dice.one_of(
        f"x.groupby_bins({name!r}, [-60, -20, 15, 30, 200], labels=[1, 2, 3, 4]).mean()",
        f"x.groupby((x[{name!r}] // 20).rename('band')).{a_reduction(dice)}",
        "x.groupby((u // 5).rename('kind')).mean()",
    )


@step()
def by_date(dice, x):
    name = an_axis(dice, x, "M")
    dates = f"x[{name!r}].dt"
    return dice.one_of(
        f"x.where({dates}.season == 'DJF')",
        f"x.where({dates}.month > 6, drop=True)",
        f"x.sel({name}={dates}.day < 15)",
        f"x * {dates}.days_in_month",
    )


@step(3)
def resample(dice, x):
    frequency = dice.one_of("D", "10D", "MS", "ME", "2MS", "QS-DEC", "YS", "YE")
    name = an_axis(dice, x, "M")
    if (x.indexes[name].max() - x.indexes[name].min()).days > 200 and frequency.endswith("D"):
        raise Unsuited  # xarray would take long.
    more = dice.maybe(dice.one_of(', closed="right"', ', closed="left"', ', label="right"'), 0.3)
    reduction = dice.one_of("first()", "last()") if dice.chance(0.15) else a_reduction(dice)
    return f"x.resample({name}={frequency!r}{more}).{reduction}"


@step()
def coarsen(dice, x):
    name = an_axis(dice, x, "Mfi-")
    boundary = dice.one_of("exact", "trim", "pad")
    reduction = dice.one_of("mean", "sum", "max")
    return f"x.coarsen({name}={dice.randint(1, 4)}, boundary={boundary!r}).{reduction}()"


@step(2)
def arithmetic(dice, x):
    name = an_axis(dice, x)
    return dice.one_of(
        f"x {dice.choice('+-*')} u",
        "u - x",
        f"x - x.max({name!r})",
        f"x.isel({name}=0, drop=True) * x",
        f"x + x[{name!r}]{'.dt.month' if kind_of_labels(x, name) == 'M' else ''}",
        "x.fillna(u)",
        "x.fillna(0)",
        "x.clip(0, 8)",
        "abs(x) * 0.5",
    )


@step(2, jumps=True)
def threshold(dice, x):
    return dice.one_of(
        "x > 5",
        "x.round()",
        "x.where(x > 2)",
        "x.where(u < 9, 1)",
        "where(x > u, x, u)",
        "x.isin([1, 2.5])",
    )


@step(2)
def naming(dice, x):
    name = an_axis(dice, x)
    order = ", ".join(map(repr, dice.sample(x.dims, x.ndim)))
    return dice.one_of(
        f"x.transpose({order})",
        f"x.transpose(..., {name!r})",
        f"x.rename({name}='{name}2')",
        f"x.assign_coords({name}=arange({x.sizes[name]}) * 0.5)",
        "x.astype('float64')",
        "x.notnull()",
    )


def is_unrounded(x):
    """Whether its values are small multiples of 1/64, which float32 adds and multiplies exactly."""
    numbers = x.values[np.isfinite(x.values)].astype("f8")
    return bool(np.all((numbers * 64 % 1 == 0) & (abs(numbers) < 4096)))


@dataclass
class Chain:
    arrays: dict
    options: str
    texts: list = field(default_factory=list)  # The formula up to each step.
    tolerance: float = 0

    def fault_in(self, text):
        """What differs from xarray, or nothing."""
        used = {name: array for name, array in self.arrays.items() if name == "t" or uses_u(text)}
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            try:
                expect_as_xarray(text, options=self.options, atol=self.tolerance, **used)
            except (AssertionError, OSError, ValueError, TypeError) as error:
                return f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"
            finally:
                os.chdir(tempfile.gettempdir())
        return None


def uses_u(text):
    return re.search(r"\bu\b", text) is not None


def can_follow(x, y, text, u):
    """Not if it has no values, or if xarray would drop labels, which we refuse by design."""
    if uses_u(text):
        xr.align(x, u, join="exact")
    is_plain = y.dtype.kind in "biuf" and len(set(y.dims)) == y.ndim <= 6
    return is_plain and y.size <= 50_000 and bool(y.notnull().any())


def random_chain(seed):
    dice = Dice(seed)
    arrays = random_inputs(dice)
    chain = Chain(arrays, dice.one_of("", "", "--chunk-size 1KiB", "--chunk-size 16KiB"))
    x, u, name, lines = arrays["t"], arrays["u"], "t", ""
    is_exact, largest, precision = True, 15.0, 1e-11
    wanted = dice.randint(1, 4)
    for _ in range(40):
        function, jumps = dice.choice(STEPS)
        if len(chain.texts) == wanted or x.ndim == 0:
            break
        if jumps and not is_exact:
            continue
        try:
            text = function(dice, x)
            y = in_xarray(text, {"x": x, "u": u})
            if not can_follow(x, y, text, u):
                continue
        except Exception:  # xarray refuses in many ways.
            continue
        if (
            function in (arithmetic, threshold)
            and y.dims != x.dims
            and y.ndim == max(x.ndim, u.ndim)
        ):
            # By design, our result has the order of an operand that has all the other's axes.
            text = f"({text}).transpose({', '.join(map(repr, y.dims))})"
        if spread := [it for it in y.coords if it in x.coords and x[it].ndim == 0 < y[it].ndim]:
            # xarray's arithmetic with groups repeats a scalar coordinate along the grouped axis.
            text, y = f"({text}).drop_vars({spread})", y.drop_vars(spread)
        before, _, last = re.sub(r"\bx\b", name, text).rpartition("; ")
        lines += f"{before}; " if before else ""
        chain.texts.append(lines + last)
        name = f"x{len(chain.texts)}"
        lines += f"{name} = {last}; "
        precision = max(precision, 1e-5 * ("float32" in (x.dtype.name, y.dtype.name)))
        largest = max(largest, float(abs(y.values[np.isfinite(y.values)]).max(initial=0)))
        x, is_exact = y, is_exact and is_unrounded(y)
    chain.tolerance = precision * largest
    return chain


def fault_of_chain(seed):
    """Names the first step that differs from xarray, if any does."""
    chain = random_chain(seed)
    if not chain.texts or chain.fault_in(chain.texts[-1]) is None:
        return None
    t = chain.arrays["t"]
    for text in chain.texts:
        if fault := chain.fault_in(text):
            return (
                f"seed {seed}, t of {t.dtype} {dict(t.sizes)} {chain.options}\n  {text}\n  {fault}"
            )
    return f"seed {seed} fails only at times: {chain.texts[-1]}"
