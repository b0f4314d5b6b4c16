"""Gives each input of a call the paths by which the program reads it."""

import glob
import json
import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, array_of, unnamed_axes
from ._errors import InputError
from ._labels import Variable, is_default_index, variable_of

Input = str | os.PathLike[str] | ArrayLike

CHUNK_BYTES = 4 << 20
MEMBER = "__values__"


def paths_of(
    inputs: list[tuple[str, Input]],
    folder: Path,
    *,
    for_formula: bool,
    picks_columns: bool,
    picks_rows: bool,
) -> list[list[str]]:
    """Arrays are saved in `folder`, each under the name that it comes with.

    They are saved with their labels wherever those could meet others, so that the program matches
    them or refuses, just as it does for files. A formula and `columns` may also name a label.
    """
    given = [paths_in(value) or array_of(name, value) for name, value in inputs]
    arrays = [it for it in given if isinstance(it, Array)]
    labelled = sum(
        it.has_labels if isinstance(it, Array) else not all(path.endswith(".npy") for path in it)
        for it in given
    )
    paths = []
    for (name, _), item in zip(inputs, given, strict=True):
        if not isinstance(item, Array):
            paths.append(item)
            continue
        others = [array for array in arrays if array is not item]
        item = item if for_formula else replace(item, for_formulas={})
        uses_labels = item.has_labels and (labelled > 1 or for_formula or picks_columns)
        if uses_labels or item.are_flags or item.for_formulas:
            # An index that meets no other, and no subscript, is not worth converting.
            if labelled == 1 and not picks_rows:
                kept = {key: it for key, it in item.coordinates.items() if key != "dim_0"}
                item = replace(item, coordinates=kept)
            paths.append([save_labelled(folder / f"{name}.zarr", item, others)])
        else:
            np.save(folder / f"{name}.npy", item.values)
            paths.append([str(folder / f"{name}.npy")])
    return paths


def paths_in(value: Any) -> list[str]:
    """Empty unless it is a path, or a list of them."""
    items = value if isinstance(value, list | tuple) else [value]
    if all(isinstance(item, str | os.PathLike) for item in items):
        return [os.fspath(item) for item in items]
    return []


def one_pattern(paths: list[str], folder: Path) -> str:
    """For an input that must be one word: a glob of links in `folder`, numbered in their order."""
    if len(paths) == 1:
        return paths[0]
    folder.mkdir()
    members = set()
    for number, name in enumerate(paths):
        path, _, member = (name, "", "") if os.path.exists(name) else name.rpartition(":")
        if not os.path.exists(path):
            raise InputError(f"there is no file {name}; here, a list may not hold globs", 2)
        link = folder / f"{number:0{len(str(len(paths)))}}-{Path(path).name}"
        link.symlink_to(Path(path).absolute())
        members.add(f":{member}" if member else "")
    if len(members) > 1:
        raise InputError(f"{paths[0]} and the rest of its list must name the same array", 2)
    # The program tells where a glob ends and an array's name begins by the extension.
    suffixes = {link.suffix for link in folder.iterdir()}
    suffix = glob.escape(suffixes.pop()) if len(suffixes) == 1 else ""
    return f"{glob.escape(str(folder))}/*{suffix}{members.pop()}"


def says_something(labels: Any, others: list[Array]) -> bool:
    """An index that only counts matters just beside another of its length, such as a sorted one."""
    return not is_default_index(labels) or any(
        not hasattr(theirs, "dims") and len(theirs) == len(labels) and not is_default_index(theirs)
        for other in others
        for theirs in other.coordinates.values()
    )


def save_labelled(store: Path, array: Array, others: list[Array]) -> str:
    """As a Zarr 2 group, the simplest format that holds all kinds of labels."""
    store.mkdir()
    (store / ".zgroup").write_text(json.dumps({"zarr_format": 2}))
    coordinates = {key: it for key, it in array.coordinates.items() if says_something(it, others)}
    for key, coordinate in coordinates.items():
        save_variable(store / key, variable_of(key, coordinate))
    attributes = {
        "units": array.units,
        "coordinates": " ".join(key for key in coordinates if key not in array.axes),
        "dtype": "bool" if array.are_flags else "",
        **array.for_formulas,
    }
    axes = array.axes or unnamed_axes(array.values.ndim)
    member = MEMBER if store.stem in (*coordinates, *axes) else store.stem
    save_variable(store / member, Variable(axes, array.values, attributes))
    return f"{store}:{member}"


def save_variable(folder: Path, variable: Variable) -> None:
    values = variable.values
    chunk = [1] * values.ndim
    room = CHUNK_BYTES // values.itemsize
    for axis in reversed(range(values.ndim)):
        # Equal pieces, so that little of the last one is padding.
        length = max(values.shape[axis], 1)
        chunk[axis] = math.ceil(length / math.ceil(length / max(room, 1)))
        room //= chunk[axis]
    metadata = {"zarr_format": 2, "shape": values.shape, "chunks": chunk, "dtype": values.dtype.str}
    metadata |= {"order": "C", "compressor": None, "filters": None, "fill_value": None}
    attributes = {key: text for key, text in variable.attributes.items() if text}
    folder.mkdir()
    (folder / ".zarray").write_text(json.dumps(metadata))
    (folder / ".zattrs").write_text(json.dumps({"_ARRAY_DIMENSIONS": variable.axes, **attributes}))
    counts = [math.ceil(length / step) for length, step in zip(values.shape, chunk, strict=True)]
    for place in np.ndindex(*counts):
        box = [slice(i * step, (i + 1) * step) for i, step in zip(place, chunk, strict=True)]
        part = values[tuple(box)]
        padded = np.zeros(chunk, values.dtype)
        padded[tuple(map(slice, part.shape))] = part
        padded.tofile(folder / (".".join(map(str, place)) or "0"))
