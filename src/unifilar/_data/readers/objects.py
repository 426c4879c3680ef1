"""What a Python program hands us: a path, a data frame, arrays, or lists."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from unifilar._core import File, InputError, validated
from unifilar._data.model import Model
from unifilar._data.raw import RawEpisodes
from unifilar._data.readers.arrays import read_arrays
from unifilar._data.readers.cells import cells_of_frame
from unifilar._data.readers.files import read_file
from unifilar._data.readers.options import Reading
from unifilar._data.readers.sequences import recorded_of
from unifilar._data.readers.table import read_table

_IN_A_TUPLE = ("action", "observation", "reward", "terminated")


def reading_of(options: Mapping[str, Any]) -> Reading:
    return validated(Reading, options)


def read_object(
    data: Any, reading: Reading, inputs: Any = None, measured: Collection[str] | None = None
) -> RawEpisodes | Model:
    if isinstance(data, RawEpisodes | Model):
        return data
    if isinstance(data, str | PathLike):
        data, inputs = File.at(data), None if inputs is None else File.at(inputs)
    if isinstance(data, File):
        return read_file(data, reading, inputs, measured).source
    if inputs is not None:
        return recorded_of(_sequences(data), _sequences(inputs), reading)
    if hasattr(data, "columns"):
        return read_table(cells_of_frame(data), reading, measured)
    if isinstance(data, Mapping):
        return read_arrays(data, reading)
    if hasattr(data, "__array__"):
        return read_arrays({"observation": data}, reading)
    if not isinstance(data, Sequence):
        raise InputError(
            f"cannot read a {type(data).__name__}; give a path, a data frame, arrays or a list"
        )
    if len(data) and isinstance(data[0], tuple | Mapping | float):
        return read_table(cells_of_frame(_frame(data)), reading, measured)
    return recorded_of(_sequences(data), None, reading)


def _frame(steps: Sequence[Any]) -> pl.DataFrame:
    rows = [
        dict(zip(_IN_A_TUPLE, step, strict=False))
        if isinstance(step, tuple)
        else step
        if isinstance(step, Mapping)
        else {"observation": step}
        for step in steps
    ]
    names = dict.fromkeys(name for row in rows for name in row)
    return pl.DataFrame({str(n): [row.get(n) for row in rows] for n in names}, strict=False)


def _sequences(data: Any) -> list[list[str]]:
    """A list of symbols, or a list of such lists."""
    items = list(data)
    nested = bool(items) and all(isinstance(item, list | np.ndarray) for item in items)
    return [[str(symbol) for symbol in episode] for episode in (items if nested else [items])]
