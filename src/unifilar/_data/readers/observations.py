"""The columns of an observation, as names and measurements."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from unifilar._core import Floats, InputError
from unifilar._data.raw import Remarks
from unifilar._data.readers import values
from unifilar._data.readers.assembly.rows import Coded
from unifilar._data.readers.cells import Cells
from unifilar._data.readers.columns import Columns, is_event_name, part_name
from unifilar._data.readers.options import Reading
from unifilar._data.symbols import FEW_LEVELS, FEW_SYMBOLS


class Observations(NamedTuple):
    names: Coded
    vectors: Floats | None
    # The parts that the vectors hold.
    measured: tuple[str, ...] = ()


def observations_in(
    cells: Cells,
    columns: Columns,
    reading: Reading,
    remarks: Remarks,
    measured: Collection[str] | None,
) -> Observations:
    """``measured`` names the numeric parts, for a log that must match a machine."""
    parts = _parts(cells, columns, reading)
    if measured is None:
        measured = measured_parts(parts, reading)
    elif len(parts) == len(measured) == 1:
        measured = list(parts)
    elif absent := set(measured) - set(parts):
        raise InputError(f"the machine observes {min(absent)!r}, but the table has no such column")
    numbers = {
        name: values.numbers(column, f"the {name}", cells.place, decimal_comma=cells.decimal_comma)
        for name, column in parts.items()
        if name in measured
    }
    words = {
        name: values.names(
            respelled(cells, column),
            "an observation",
            reading.missing,
            remarks,
            strict=reading.strict,
        )
        for name, column in parts.items()
        if name not in numbers
    }
    empty = {name: np.isnan(column) for name, column in numbers.items()}
    empty |= {name: column.is_null().to_numpy() for name, column in words.items()}
    _check_parts(cells, empty)
    if len(parts) == len(words) == 1:
        text = _with_lifecycle(next(iter(words.values())), cells, columns, remarks)
    elif words:
        text = joint_name(words)
    else:
        text = pl.Series([""]).new_from_index(0, len(next(iter(empty.values()))))
    text = text.set(pl.Series(np.any(list(empty.values()), axis=0)), None)
    vectors = np.stack(list(numbers.values()), axis=1) if numbers else None
    return Observations(values.coded(text), vectors, tuple(numbers))


def _parts(cells: Cells, columns: Columns, reading: Reading) -> dict[str, pl.Series]:
    now, then = columns["observation"], columns.get("next_observation")
    return {
        part_name(cells.names[i]): values.without_named(
            pl.concat([cells.columns[i], cells.columns[then[index]]]) if then else cells.columns[i],
            reading.missing,
        )
        for index, i in enumerate(now)
    }


def measured_parts(parts: dict[str, pl.Series], reading: Reading) -> list[str]:
    """Numbers are names while there are few of them, and measurements beyond that."""
    if reading.treat_as == "symbols":
        return []
    numeric = {}
    for name, column in parts.items():
        numbers = values.parsed(column)
        others = values.without_blanks(column.filter(numbers.is_null()))
        # A few cells that are no numbers do not make a column text: they are errors to be named.
        numbered_events = is_event_name(name) and not (numbers % 1).abs().sum()
        if numbers.count() > 9 * others.count() and not numbered_events:
            numeric[name] = numbers.drop_nulls()
    if reading.treat_as == "numbers":
        return list(numeric or parts)
    if numeric and pl.DataFrame({name: parts[name] for name in numeric}).n_unique() > FEW_SYMBOLS:
        few = {name for name, numbers in numeric.items() if numbers.n_unique() <= FEW_LEVELS}
        return [name for name in numeric if name not in few] or list(numeric)
    return [
        name for name, n in numeric.items() if n.n_unique() > FEW_LEVELS and (n % 1).abs().sum()
    ]


def _check_parts(cells: Cells, empty: dict[str, np.ndarray]) -> None:
    """One missing part makes a gap, so a part that is mostly missing would leave nothing."""
    seen = ~np.all(list(empty.values()), axis=0)
    for name, absent in empty.items():
        if 2 * (absent & seen).sum() >= max(1, seen.sum()):
            raise InputError(
                f"{cells.place(int((absent & seen).argmax()))}: the {name} of the observation is "
                "missing, as in most rows. Leave it out, by naming the others with the option "
                "observation"
            )


def _with_lifecycle(
    names: pl.Series, cells: Cells, columns: Columns, remarks: Remarks
) -> pl.Series:
    """An activity's own name stands for its completion, so that every log spells that alike."""
    if "lifecycle" not in columns or "next_observation" in columns:
        return names
    stage = cells.columns[columns["lifecycle"][0]].str.to_lowercase().replace("complete", None)
    if stage.count():
        remarks.notes.append(
            f"An event other than a completion is named as in “… ({stage.drop_nulls()[0][:40]})”. "
            "To name all of an activity's events alike, set lifecycle to 'none'."
        )
    return names + (" (" + stage + ")").fill_null("")


def respelled(cells: Cells, column: pl.Series) -> pl.Series:
    """Decimal commas become points, so that the symbols are those of the clean file."""
    if (
        cells.decimal_comma
        and values.parsed(column).count() == values.without_blanks(column).count()
    ):
        return column.str.replace(",", ".", literal=True)
    return column


def joint_name(parts: dict[str, pl.Series]) -> pl.Series:
    """Name an observation after all its parts, as in "door=open, light=off"."""
    pieces = [f"{name}=" + _unmistakable(column) for name, column in parts.items()]
    return pl.select(pl.concat_str(pieces, separator=", ")).to_series()


def _unmistakable(column: pl.Series) -> pl.Series:
    """Quotes a cell that could pass for several, so that different rows get different names."""
    quoted = '"' + column.str.replace_all('"', '""', literal=True) + '"'
    return quoted.zip_with(column.str.contains('[="]').fill_null(False), column)
