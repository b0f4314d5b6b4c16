"""Draws formulas from the whole language, each with the answer that NumPy gives."""

import operator
from dataclasses import dataclass, replace

import numpy as np
from programs import DTYPES

SHAPES = [(1,), (777,), (9001,), (50, 1), (1, 9), (6, 6), (300, 7), (9, 700), (3000, 3), (40, 5, 6)]
LITERALS = [0, 1, 2, 3, -1, -4, 7, 0.5, 0.3, -0.7, 2.1, 1e3, np.nan, np.inf]

OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
}
JUMPING_OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
    "//": operator.floordiv,
    "%": operator.mod,
}
ARITHMETIC = [*OPERATORS.values(), np.add, np.subtract, np.multiply, np.divide, np.clip]
ARITHMETIC += [np.minimum, np.maximum, np.fmin, np.fmax, np.square, np.float64]
# IEEE 754 fixes each bit of these, so a jump after them falls alike on both sides.
EXACT = """abs absolute fabs square negative positive invert isnan isinf isfinite bitwise_count sqrt
    float32 float64 minimum maximum fmin fmax add subtract multiply divide true_divide bitwise_and
    bitwise_or bitwise_xor left_shift right_shift"""
JUMPING = """floor ceil trunc rint round int64 fmod floor_divide mod remainder less less_equal
    greater greater_equal equal not_equal sign heaviside logical_not logical_and logical_or
    logical_xor"""
INEXACT = """cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh
    tanh arcsinh arccosh arctanh radians degrees deg2rad rad2deg arctan2 hypot logaddexp power"""
# These see the sign of a zero or a NaN, or the largest number of a type.
OF_INPUTS = "signbit copysign nan_to_num"
REDUCTIONS = """sum mean var std min max amin amax ptp argmin argmax any all count_nonzero average
    median quantile percentile nansum nanmean nanvar nanstd nanmin nanmax nanargmin nanargmax
    nanmedian nanquantile nanpercentile"""


class NoAnswerError(Exception):
    """NumPy wraps an integer around, or otherwise has no answer that is worth comparing."""


@dataclass
class Term:
    text: str
    stored: object  # What NumPy gives the inputs as they are stored. Its type and shape count.
    wide: object  # What it gives them in float64 and int64. Its values count.
    before_jump: object  # The same, with each operand of arithmetic rounded to its type.

    @property
    def is_literal(self):
        return type(self.stored) in (int, float)

    def rounded(self, beside):
        dtype, value = beside if self.is_literal else self.stored.dtype, self.before_jump
        return np.float64(np.asarray(value).astype(dtype)) if dtype.kind == "f" else value


def widened(array):
    return array.astype({"f": "f8", "b": "?"}.get(array.dtype.kind, "i8"))


def as_stored(text, array):
    return Term(text, array, widened(array), widened(array))


def apply(text, function, *terms, jumps=False):
    stored = np.asarray(function(*(term.stored for term in terms)))
    common = np.result_type(*(term.stored for term in terms))
    shifts_left = function in (operator.lshift, np.left_shift)
    if shifts_left and not np.isin(terms[1].wide, range(20)).all():
        raise NoAnswerError

    def in_64_bits(operands):
        if stored.dtype.kind != "f":
            return widened(np.asarray(function(*operands)))
        # NumPy takes the root of a bool in float16, and a uint64 and an int64 meet as floats.
        return np.asarray(function(*map(np.float64, operands)), "f8")

    rounds = jumps or function in ARITHMETIC
    before_jump = in_64_bits(it.rounded(common) if rounds else it.before_jump for it in terms)
    wide = before_jump if jumps else in_64_bits(term.wide for term in terms)
    is_integer = stored.dtype.kind in "iu"
    if is_integer and (not np.array_equal(stored, wide) or np.abs(wide).max(initial=0) > 2**40):
        raise NoAnswerError
    return Term(text, stored, wide, before_jump)


def by_groups(function, keys, keepdims):
    """`function` of each group's rows, which reduces their first axis and keeps it."""

    def grouped(values, *more):
        names = np.unique(keys[~np.isnan(keys)])
        if len(names) == 0:
            raise NoAnswerError
        rows = [np.flatnonzero(keys == name) for name in names]
        table = np.concatenate([function(own, values, *more) for own in rows])
        if not keepdims:
            return table
        if np.isnan(keys).any() and table.dtype.kind != "f":
            raise NoAnswerError
        each = table[np.searchsorted(names, keys).clip(max=len(names) - 1)]
        each[np.isnan(keys)] = np.nan if table.dtype.kind == "f" else 0
        return each

    return grouped


class Formulas:
    def __init__(self, draw, numbers):
        self.draw = draw
        self.shape = shape = draw.choice(SHAPES)
        column = (shape[0], *[1] * (len(shape) - 1))
        self.inputs = {}
        for name, own in {"x": shape, "y": shape, "z": shape, "r": shape[1:], "c": column}.items():
            dtype = np.dtype(draw.choice([*DTYPES, "f4", "f8", "f8"]))
            values = numbers.integers(0 if dtype.kind == "u" else -40, 40, own or (1,))
            if dtype.kind == "f":
                values = values / 10  # Tenths tie with the literals, and with each other.
                gaps = numbers.random(values.shape) < draw.choice([0, 0, 0.01, 0.5])
                values[gaps] = draw.choice([np.nan, np.nan, np.inf])
            self.inputs[name] = values > 0 if dtype == "?" else values.astype(dtype)
        keys = numbers.integers(-1, draw.choice([2, 12, 200]), shape[0])
        gappy = np.where(numbers.random(shape[0]) < 0.1, np.nan, keys)
        self.inputs["k"] = draw.choice([keys, keys.astype("i2"), keys * 10**9, keys > 0, gappy])
        self.inputs["w"] = numbers.integers(1, 9, shape) / 4

    def input(self, name):
        return as_stored(name, self.inputs[name])

    def literal(self):
        number = self.draw.choice(LITERALS)
        return Term(f"({number})", number, number, number)

    def operands(self, count, depth):
        """The first that is drawn has the whole shape, and the others broadcast to it."""
        terms = [self.exact(depth)]
        for _ in range(count - 1):
            kind = self.draw.randrange(4)
            if kind < 2:
                terms.append(self.exact(self.draw.randint(0, depth)))
            else:
                terms.append(self.literal() if kind == 2 else self.input(self.draw.choice("rc")))
        self.draw.shuffle(terms)
        return terms

    def call(self, names, depth, jumps=False):
        name = self.draw.choice(names.split())
        function = getattr(np, name)
        terms = self.operands(getattr(function, "nin", 1), depth)
        if name == "int64" and not (np.abs(terms[0].wide) < 2**40).all():
            raise NoAnswerError
        text = f"{name}({', '.join(term.text for term in terms)})"
        if name == "nan_to_num":
            return as_stored(text, function(terms[0].stored))
        return apply(text, function, *terms, jumps=jumps)

    def exact(self, depth):
        draw = self.draw
        if depth == 0:
            term = self.input(draw.choice("xyz"))
            return draw.choice([term, term, term, self.indexed(term, "[::-1]")])
        kind = draw.randrange(9)
        if kind < 4:
            table = OPERATORS if kind < 2 else JUMPING_OPERATORS
            sign, (a, b) = draw.choice(list(table)), self.operands(2, depth - 1)
            return apply(f"({a.text} {sign} {b.text})", table[sign], a, b, jumps=kind >= 2)
        if kind < 7:
            return self.call(JUMPING if kind == 6 else EXACT, depth - 1, jumps=kind == 6)
        a, b, c = terms = self.operands(3, depth - 1)
        name = "where" if kind == 7 else "clip"
        if name == "clip" and a.is_literal:
            raise NoAnswerError  # NumPy makes an array of it, which is then no weak scalar.
        if name == "where":
            terms[0] = replace(a, wide=a.before_jump)
        return apply(f"{name}({a.text}, {b.text}, {c.text})", getattr(np, name), *terms)

    def indexed(self, term, index):
        return apply(term.text + index, eval(f"lambda it: it{index}"), term)

    def sliced(self, term):
        items = [":", ":", "1:", ":-1", "::2", "::-3", "-2:", "0", "-1", "None", "..."]
        chosen = [self.draw.choice(items) for _ in range(self.draw.randint(1, len(self.shape)))]
        part = self.indexed(term, f"[{', '.join(chosen)}]")
        if part.stored.size == 0:
            raise NoAnswerError
        return part

    def reduction(self, term, keys=None, weights=None, is_exact=True):
        draw, rank = self.draw, term.stored.ndim
        name = draw.choice(REDUCTIONS.split())
        plain = name.removeprefix("nan")
        axes = tuple(axis for axis in range(rank) if draw.random() < 0.5)
        if keys:
            axes = (0, *(axis for axis in axes if axis > 0))
        if not axes or (plain.startswith("arg") and len(axes) > 1):
            axes = None
        keepdims = draw.random() < 0.3
        options = {"axis": axes[0] - draw.choice([0, rank]) if axes and len(axes) == 1 else axes}
        if plain in ("var", "std") and draw.random() < 0.5:
            options["ddof"] = 1
        if plain in ("quantile", "percentile"):
            whole = 100 if plain == "percentile" else 1
            fractions = [q * whole for q in (0.0, 0.25, 0.5, 0.9, 1.0)]
            several = not keys and (axes is None or 0 in axes or "[(" not in term.text)
            options["q"] = draw.choice([*fractions, *[fractions[1:4]] * 3 * several])
        ranks_values = plain in ("quantile", "percentile", "median")
        if (ranks_values and np.isinf(term.wide).any()) or (plain[:3] == "arg" and not is_exact):
            raise NoAnswerError
        if isinstance(options.get("q"), list) and np.isnan(term.wide).any():
            term = apply(f"float64({term.text})", np.float64, term)  # NumPy's type varies here.
        terms = [term, weights] if name == "average" and weights else [term]
        written = [term.text, *(f"{key}={value}" for key, value in options.items())]
        written += [f"weights={it.text}" for it in terms[1:]]
        written += [f"by={keys.text}"] if keys else []
        text = f"{name}({', '.join(written)}, keepdims={keepdims})"

        def reduce(values, *more, keepdims=keepdims):
            if values.size == 0 and plain not in ("sum", "any", "all", "count_nonzero"):
                raise NoAnswerError
            weighted = {"weights": more[0]} if more else {}
            return getattr(np, name)(values, **options, **weighted, keepdims=keepdims)

        def of_group(rows, values, *more):
            result = np.asarray(reduce(values[rows], *(it[rows] for it in more), keepdims=keepdims))
            if plain.startswith("arg"):
                width = 1 if axes else values[0].size
                result = rows[result // width] * width + result % width
            return result if keepdims else result[None]

        if keys and plain.startswith("arg") and "[(" in term.text:
            raise NoAnswerError  # Those positions count the rows that the mask drops.
        function = by_groups(of_group, np.float64(keys.wide), keepdims) if keys else reduce
        if plain in ("any", "all", "count_nonzero"):
            terms = [replace(term, wide=term.before_jump)]
        return apply(text, function, *terms)

    def attempt(self):
        draw = self.draw
        kind = draw.randrange(8)
        is_exact = kind > 1
        if kind == 2:
            term = self.call(OF_INPUTS, 0)
        else:
            depth = draw.randrange(3)
            term = self.exact(depth) if is_exact else self.call(INEXACT, min(depth, 1))
        keys, weights, whole = self.input("k"), self.input("w"), term
        shaping = draw.choice(["whole", "whole", "slice", "rows", "cells"])
        if shaping == "slice":
            term, keys, weights = self.sliced(term), None, None
        elif shaping != "whole":
            source = self.input("k") if shaping == "rows" else self.exact(1)
            limit = self.literal()
            mask = apply(f"({source.text} > {limit.text})", operator.gt, source, limit, jumps=True)

            def masked(it):
                return apply(f"{it.text}[{mask.text}]", lambda v: v[mask.wide], it)

            term, weights = masked(term), masked(weights)
            keys = masked(keys) if mask.stored.ndim == 1 else None
        is_flat = shaping == "cells" and whole.stored[0].size > 1
        if draw.random() < 0.25 and not is_flat:
            return term
        # Larger values would cancel to a different rounding error on each side.
        if np.abs(np.float64(term.wide)[np.isfinite(term.wide)]).max(initial=0) > 1e3:
            raise NoAnswerError
        result = self.reduction(term, draw.choice([None, keys]), weights, is_exact)
        broadcasts = "keepdims=True" in result.text and not is_flat
        if broadcasts and draw.random() < 0.3:
            return apply(f"{term.text} - {result.text}", operator.sub, term, result)
        return result

    def next(self):
        while True:
            try:
                return self.attempt()
            except (NoAnswerError, TypeError, ValueError, OverflowError, IndexError):
                continue  # NumPy refuses it.
