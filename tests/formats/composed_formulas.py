"""Draws formulas in which operators on whole arrays feed each other, with NumPy's answers."""

import math
import operator
from dataclasses import replace

import numpy as np
from random_formulas import Formulas, NoAnswerError, apply, by_groups

SHAPES = [(6000,), (900, 7), (12, 500), (60, 60), (50, 6, 8), (1, 40), (40, 1)]
LARGE_SHAPES = [(3_000_000,), (400_000, 8), (40, 80_000), (1800, 1800), (360, 90, 100)]
STEPS = """accumulated transposed permuted reshaped joined backwards multiplied covariance
    quantile grouped centred scaled masked reduced"""


class ComposedFormulas(Formulas):
    def __init__(self, draw, numbers, shapes):
        self.draw = draw
        self.shape = shape = draw.choice(shapes)
        # Quarters and small integers, whose products are exact in any order and type.
        self.inputs = {}
        for name in "xy":
            values = numbers.integers(0, 9, shape).astype(draw.choice(["i4", "i8", "f4", "f8"]))
            self.inputs[name] = values / 4 if values.dtype.kind == "f" else values
        keys = numbers.integers(0, draw.choice([2, 12]), shape[0])
        self.inputs["k"] = draw.choice([keys, np.sort(keys)])

    def axis(self, term):
        return self.draw.randrange(term.stored.ndim)

    def transposed(self, term):
        return apply(f"{term.text}.T", np.transpose, term)

    def permuted(self, term):
        axes = tuple(self.draw.sample(range(term.stored.ndim), term.stored.ndim))
        return apply(f"transpose({term.text}, {axes})", lambda it: it.transpose(axes), term)

    def reshaped(self, term):
        length = math.gcd(term.stored.size, self.draw.choice([2, 12, 100, 5040]))
        shape = self.draw.choice([(-1,), (-1, length), (length, -1), (length, -1, 1)])
        return apply(f"reshape({term.text}, {shape})", lambda it: it.reshape(shape), term)

    def joined(self, term):
        axis, other = self.axis(term), self.draw.choice([self.scaled(term), self.input("y")])
        text = f"concatenate(({term.text}, {other.text}), axis={axis})"
        return apply(text, lambda *parts: np.concatenate(parts, axis), term, other)

    def backwards(self, term):
        items = self.draw.choices([":", "::-1", "::-2", "-2:0:-3", "1:"], k=term.stored.ndim)
        return self.indexed(term, f"[{', '.join(items)}]")

    def accumulated(self, term):
        axis = self.draw.choice([None, self.axis(term), self.axis(term)])
        return apply(f"cumsum({term.text}, axis={axis})", lambda it: np.cumsum(it, axis), term)

    def multiplied(self, term):
        if term.stored.ndim > 2:
            raise NoAnswerError
        other = self.transposed(self.draw.choice([term, self.scaled(term), self.input("y")]))
        a, b = self.draw.sample([term, other], 2)
        self.require_small(a.stored.shape[:-1] + b.stored.shape[1:], a.stored.shape[-1])
        product = apply(f"({a.text} @ {b.text})", operator.matmul, a, b)
        # A product of integers is int64, where NumPy's may wrap.
        return (
            product if product.stored.dtype.kind == "f" else replace(product, stored=product.wide)
        )

    def covariance(self, term):
        by_rows = self.draw.random() < 0.5
        if term.stored.ndim != 2 or min(term.stored.shape) < 2:
            raise NoAnswerError
        variables, observations = term.stored.shape[:: 1 if by_rows else -1]
        self.require_small((variables, variables), observations)
        text = f"cov({term.text}, rowvar={by_rows})"
        return apply(text, lambda it: np.cov(it, rowvar=by_rows), term)

    def quantile(self, term):
        q = self.draw.choice([0.5, 0.9, [0.25, 0.75]])
        text = f"quantile(float64({term.text}), {q}, axis=0)"
        return apply(text, lambda it: np.quantile(np.float64(it), q, axis=0), term)

    def grouped(self, term):
        keys = self.inputs["k"]
        if len(term.stored) != len(keys):
            raise NoAnswerError
        name, keepdims = (
            self.draw.choice(["sum", "mean", "max", "median"]),
            self.draw.random() < 0.3,
        )
        function = by_groups(
            lambda rows, it: getattr(np, name)(it[rows], axis=0, keepdims=True),
            np.float64(keys),
            keepdims,
        )
        text = f"{name}({term.text}, axis=0, by=k, keepdims={keepdims})"
        return apply(text, function, term)

    def reduced(self, term, keepdims=False):
        name, axis = self.draw.choice(["sum", "mean", "min", "std"]), self.axis(term)
        text = f"{name}({term.text}, axis={axis}, keepdims={keepdims})"
        return apply(text, lambda it: getattr(np, name)(it, axis, keepdims=keepdims), term)

    def centred(self, term):
        centre = self.reduced(term, keepdims=True)
        return apply(f"({term.text} - {centre.text})", operator.sub, term, centre)

    def scaled(self, term):
        return apply(f"({term.text} * 2 + 1)", lambda it: it * 2 + 1, term)

    def masked(self, term):
        return apply(f"{term.text}[k > 0]", lambda it: it[self.inputs["k"] > 0], term)

    def require_small(self, shape, depth):
        elements = math.prod(shape)
        if elements > 4 * math.prod(self.shape) or elements * depth > 10**8:
            raise NoAnswerError

    def attempt(self):
        term = self.input("x")
        for step in self.draw.choices(STEPS.split(), k=self.draw.randint(1, 3)):
            masks_again = step == "masked" and "[k > 0]" in term.text
            if term.stored.ndim == 0 or masks_again:
                raise NoAnswerError
            term = getattr(self, step)(term)
            if term.stored.size == 0:
                raise NoAnswerError
        return term
