"""Coordinates and indexes, in the form that a file would give them."""

import datetime
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Variable:
    """Numbers or texts, and what CF says of them. An axis that has no name is called dim_N."""

    axes: tuple[str, ...]
    values: np.ndarray
    attributes: dict[str, str] = field(default_factory=dict)

    def equals(self, other: "Variable") -> bool:
        return (self.axes, self.attributes) == (other.axes, other.attributes) and np.array_equal(
            self.values, other.values, equal_nan=self.values.dtype.kind == "f"
        )


def axis_name(key: Any) -> str:
    """One that can name a folder. To xarray, dim_0 is a name like any other."""
    name = str(key).replace("/", "|").replace(" ", "_")
    return f"{name}_" if name.startswith("dim_") else name


def is_default_index(labels: Any) -> bool:
    """Whether pandas has only counted the rows or columns."""
    return (getattr(labels, "start", None), getattr(labels, "step", None)) == (0, 1)


def variable_of(name: str, coordinate: Any) -> Variable:
    """Those of a table are texts, as they are in a file."""
    if not hasattr(coordinate, "dims"):
        return Variable((name,), texts_of(coordinate))
    axes = tuple(map(axis_name, coordinate.dims))
    values = np.asarray(coordinate)
    if values.dtype.kind in "biuf":
        kept = {"units", "calendar"} & coordinate.attrs.keys()
        return Variable(axes, values, {key: str(coordinate.attrs[key]) for key in kept})
    if values.dtype.kind in "mM":
        return Variable(axes, *counted_times(values))
    if calendar := getattr(next(values.flat, None), "calendar", None):
        start = values.flat[0].replace(
            year=1970, month=1, day=1, hour=0, minute=0, second=0, microsecond=0
        )
        counts, attributes = counted_times(
            (values - start).astype("m8[us]") + np.datetime64(0, "s")
        )
        return Variable(axes, counts, {"units": attributes["units"], "calendar": calendar})
    return Variable(axes, texts_of(values.ravel()).reshape(values.shape))


def counted_times(times: np.ndarray) -> tuple[np.ndarray, dict[str, str]]:
    """Dates or durations, in the longest unit that keeps them whole."""
    units = {"D": "days", "h": "hours", "m": "minutes", "s": "seconds"}
    units |= {"ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
    for code in units:
        counts = times.astype(f"{times.dtype.kind}8[{code}]")
        if np.array_equal(counts, times, equal_nan=True):
            break
    if times.dtype.kind == "m":
        return counts.view(np.int64), {"units": units[code], "dtype": times.dtype.name}
    attributes = {"units": f"{units[code]} since 1970-01-01", "calendar": "proleptic_gregorian"}
    if times.dtype != "M8[ns]":  # The unit of xarray's derivatives, which files do not vary in.
        attributes["dtype"] = times.dtype.name
    return counts.view(np.int64), attributes


def texts_of(labels: Any) -> np.ndarray:
    if getattr(getattr(labels, "dtype", None), "kind", "") in ("i", "u"):
        numbers = np.asarray(labels)
        if numbers.dtype.kind in "iu" and numbers.size:
            return numbers.astype(f"U{max(len(str(numbers.min())), len(str(numbers.max())))}")
    return np.array([text_of_label(label) for label in labels], dtype=str)


def text_of_label(label: Any) -> str:
    """As the reader of Parquet spells an index."""
    if isinstance(label, tuple):
        return ", ".join(map(text_of_label, label))
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    if isinstance(label, float | np.floating):
        return "" if np.isnan(label) else str(label).removesuffix(".0")
    if isinstance(label, datetime.datetime) and label.tzinfo:
        label = label.astimezone(datetime.timezone.utc)
    text = "" if label is None else str(label)
    return text.removesuffix(" 00:00:00") if isinstance(label, datetime.datetime) else text
