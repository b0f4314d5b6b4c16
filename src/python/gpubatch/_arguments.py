"""From Python's values to the words of a command line."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._errors import InputError

PathLike = str | os.PathLike[str]
Input = PathLike | ArrayLike


class Arguments:
    """Builds the arguments of one workload. Arrays and unnamed outputs get files in `folder`."""

    def __init__(self, description: Mapping[str, Any], folder: Path) -> None:
        self._options = {option["name"]: option for option in description["options"]}
        self._names_inputs = description.get("names_inputs", False)
        self._folder = folder
        self._words: list[str] = []
        self._operands: list[str] = []
        self._labels: list[tuple[str, list[Any]]] = []
        self.outputs: dict[str, Path] = {}

    @property
    def words(self) -> list[str]:
        return [*self._words, "--", *self._operands]

    def has_option(self, name: str) -> bool:
        return name in self._options

    def add_input(self, value: Input, name: str = "") -> None:
        prefix = f"{name}=" if name else ""
        for path in self._paths_of(value, name or f"input-{len(self._operands)}"):
            self._operands.append(prefix + path)

    def add_keyword(self, keyword: str, value: Any) -> None:
        # The underscore at the end is for Python's own words, as in `lambda_`.
        name = keyword if keyword in self._options else keyword.rstrip("_").replace("_", "-")
        option = self._options.get(name, {})
        if not option and self._names_inputs:
            self.add_input(value, keyword)
        elif value is None or value is False:
            return
        elif option.get("names") == "output":
            path = self._folder / f"{name}.npy" if value is True else Path(value)
            self.outputs[keyword] = path
            self._words.append(f"--{name}={path}")
        elif option.get("names") == "input":
            self._words += [f"--{name}={path}" for path in self._paths_of(value, name)]
        else:
            self._words.append(f"--{name}" if value is True else f"--{name}={text_of(name, value)}")

    def _paths_of(self, value: Input, name: str) -> list[str]:
        items = value if isinstance(value, list | tuple) and value else [value]
        paths = [os.fspath(item) for item in items if isinstance(item, str | os.PathLike)]
        if len(paths) == len(items):
            return paths
        self._require_same_order(name, value)
        path = self._folder / "in" / f"{name}.npy"
        path.parent.mkdir(exist_ok=True)
        np.save(path, array_of(name, value))
        return [str(path)]

    def _require_same_order(self, name: str, value: Any) -> None:
        """Arrays meet by position, which for these would be a wrong answer without a word."""
        own = labels_of(value)
        for earlier, theirs in self._labels:
            for ours in own:
                if len(ours) == len(theirs) and ours != theirs and set(ours) == set(theirs):
                    raise InputError(
                        f"{name} has the labels of {earlier} in another order; reorder it, or "
                        "give numpy.asarray() of it to take it by position",
                        2,
                    )
        self._labels += [(name, ours) for ours in own]


def labels_of(value: Any) -> list[list[Any]]:
    """Of a pandas or xarray object: those of each axis, and the names of its axes."""
    if hasattr(value, "dims") and hasattr(value, "indexes"):
        return [list(value.dims), *(index.tolist() for index in value.indexes.values())]
    return [index.tolist() for index in getattr(value, "axes", [])]


def array_of(name: str, value: Any) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} is neither a path nor an array of numbers: it is of {array.dtype}")
    # asarray has dropped the mask, and would have the hidden values counted.
    if np.ma.is_masked(value):
        return np.where(np.ma.getmaskarray(value), np.nan, array)
    return array


def text_of(name: str, value: Any) -> str:
    if isinstance(value, str | os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, Mapping):
        return ",".join(f"{key}={text_of(name, item)}" for key, item in value.items())
    if isinstance(value, list | tuple | np.ndarray):
        separator = {"shape": "x", "range": ":"}.get(name, ",")
        return separator.join(text_of(name, item) for item in value)
    if isinstance(value, type):
        return np.dtype(value).name
    # A float32 prints in fewer digits than it takes to name the same float64.
    return str(value.item() if isinstance(value, np.generic) else value)
