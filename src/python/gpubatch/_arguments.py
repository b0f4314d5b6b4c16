"""From Python's values to the words of a command line."""

import difflib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import InputError
from ._inputs import Input, one_pattern, paths_of

PathLike = str | os.PathLike[str]


class Arguments:
    """Builds the arguments of one workload. Arrays and unnamed outputs get files in `folder`."""

    def __init__(self, description: Mapping[str, Any], folder: Path) -> None:
        self._workload = description["workload"]
        self._options = {option["name"]: option for option in description["options"]}
        self._names_inputs = description["names_inputs"]
        self._joins_operands = self._names_inputs or any(
            declared["joins"] for declared in description["inputs"]
        )
        self._folder = folder
        self._words: list[str] = []
        self._inputs: list[tuple[str, Input]] = []
        self._prefixes: list[str] = []
        self.outputs: dict[str, Path] = {}

    def finish(self) -> list[str]:
        """Saves the arrays, and gives the words."""
        folder = self._folder / "in"
        folder.mkdir()
        options, operands = list(self._words), []
        picks_columns = any(word.startswith("--columns=") for word in options)
        picks_rows = any(re.match(r"(?s)--formula=.*\[\s*-?\w+\s*\]", word) for word in options)
        found = paths_of(
            self._inputs,
            folder,
            for_formula=self._names_inputs,
            picks_columns=picks_columns,
            picks_rows=picks_rows,
        )
        for (name, _), prefix, paths in zip(self._inputs, self._prefixes, found, strict=True):
            if prefix.startswith("--"):
                options.append(prefix + one_pattern(paths, folder / name))
            elif not self._joins_operands:
                operands.append(one_pattern(paths, folder / name))
            else:
                # Bare, a path such as year=2020/*.parquet would name an input.
                operands += [prefix + (os.path.join(".", p) if "=" in p else p) for p in paths]
        return [*options, "--", *operands]

    def option_for(self, keyword: str) -> str | None:
        # The underscore at the end is for Python's own words, as in `lambda_`.
        name = keyword if keyword in self._options else keyword.rstrip("_").replace("_", "-")
        return name if name in self._options else None

    def add_input(self, value: Input, name: str = "") -> None:
        self._inputs.append((name or f"input-{len(self._inputs)}", value))
        self._prefixes.append(f"{name}=" if name else "")

    def add_option(self, keyword: str, value: Any) -> None:
        name = self.option_for(keyword)
        if name is None:
            raise self._unknown(keyword)
        option = self._options[name]
        if option.get("names") != "input":
            value = as_in_python(value)
        if isinstance(value, bool) and option.get("value") == "yes|no":
            value = "yes" if value else "no"
        if value is None or value is False:
            return
        if option.get("names") == "output":
            path = self._folder / f"{name}.npy" if value is True else Path(value)
            self.outputs[keyword] = path
            self._words.append(f"--{name}={path}")
        elif option.get("names") == "input":
            self._inputs.append((name, value))
            self._prefixes.append(f"--{name}=")
        elif value is not True:
            self._words.append(f"--{name}={text_of(name, value)}")
        elif option.get("value"):
            raise InputError(f"{keyword} needs a value, and is not a flag", 2)
        else:
            self._words.append(f"--{name}")

    def _unknown(self, keyword: str) -> InputError:
        message = f"'{keyword}' is not an option of {self._workload}"
        if self._names_inputs:
            message += ", or a name in the formula"
        for near in difflib.get_close_matches(keyword, self._options, n=1):
            message += f"; did you mean '--{near}', given as {near.replace('-', '_')}=?"
        return InputError(message, 2)


def as_in_python(value: Any) -> Any:
    """A float32 would print in fewer digits than it takes to name the same float64."""
    is_numpy = hasattr(value, "__array__") and not isinstance(value, type)
    return np.asarray(value).tolist() if is_numpy else value


def text_of(name: str, value: Any) -> str:
    value = as_in_python(value)
    if isinstance(value, str | os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, type):
        return np.dtype(value).name
    if isinstance(value, Mapping):
        return ",".join(f"{key}={item_of(name, item)}" for key, item in value.items())
    if isinstance(value, Iterable):
        separator = {"shape": "x", "range": ":"}.get(name, ",")
        items = list(value)
        # A list of shapes or of lists of columns has one for each input.
        if any(is_list(item) for item in items):
            separator = ";" if name == "columns" else ","
        return separator.join(item_of(name, item) for item in items)
    return str(value)


def is_list(value: Any) -> bool:
    return isinstance(as_in_python(value), list | tuple | range)


def item_of(name: str, item: Any) -> str:
    text = text_of(name, item)
    if is_list(item):
        return text
    if name == "columns" and isinstance(item, str):
        return '"' + text.replace('"', '""') + '"'
    if "," in text:
        raise InputError(f"an item of {name} may not hold a comma, as {text!r} does", 2)
    return text
