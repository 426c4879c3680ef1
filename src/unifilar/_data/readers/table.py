"""Episode tables: a row is an action and what followed it."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from unifilar._core import Bools, Floats, InputError, text_of
from unifilar._data.raw import RawEpisodes
from unifilar._data.readers import values
from unifilar._data.readers.cells import (
    Cells,
    cells_of_parquet,
    cells_of_text,
    find_header,
    likely_header,
)
from unifilar._data.readers.columns import Columns, assign, no_observation, part_name
from unifilar._data.readers.options import Reading, ReadRequest
from unifilar._data.readers.steps import Coded, StepRows, assemble
from unifilar._data.symbols import FEW_LEVELS, FEW_SYMBOLS


def read_text_table(request: ReadRequest) -> RawEpisodes:
    text, reading = text_of(request.file), request.reading
    header = find_header(text, reading)
    if header is None:
        names = likely_header(text)
        # This names a column that was asked for and is not there.
        assign(names, reading)
        raise InputError(no_observation(names))
    return read_table(cells_of_text(text, header), reading, request.measured)


def read_parquet(request: ReadRequest) -> RawEpisodes:
    return read_table(cells_of_parquet(request.file.content), request.reading, request.measured)


def read_table(
    cells: Cells, reading: Reading, measured: Collection[str] | None = None
) -> RawEpisodes:
    """``measured`` names the observation's numeric parts, for a log that must match a machine."""
    if not len(cells.rows):
        raise InputError("the table has no rows below its header")
    table = _Table(cells, assign(cells.names, reading))
    parts = table.observation_parts()
    if measured is None:
        measured = _measured(parts, reading)
    elif len(parts) == len(measured) == 1:
        measured = list(parts)
    elif absent := set(measured) - set(parts):
        raise InputError(f"the machine observes {min(absent)!r}, but the table has no such column")
    numeric = [name for name in parts if name in measured]
    observation, vectors = table.observations(parts, numeric)
    marked, cut, done = (table.flags(role) for role in ("terminated", "truncated", "done"))
    steps = StepRows(
        place=table.place,
        episode=table.episodes(),
        step=table.step_numbers(named=reading.step is not None),
        action=table.actions(),
        observation=observation,
        vectors=vectors,
        reward=table.numbers("reward"),
        # "done" is either kind of stop, so it is an ending only if nothing says otherwise.
        terminated=marked if "terminated" in table.columns else done & ~cut,
        stops=marked | cut | done,
    )
    if steps.step is None:
        table.columns.pop("step", None)
    roles = {cells.names[i]: role for role, found in table.columns.items() for i in found}
    return replace(
        assemble(steps, reading),
        exact=False,
        parts=tuple(numeric),
        columns={name: roles.get(name) for name in cells.names if name},
    )


def _measured(parts: dict[str, pl.Series], reading: Reading) -> list[str]:
    """Numbers are names while there are few of them, and measurements beyond that."""
    if reading.treat_as == "symbols":
        return []
    numeric = {}
    for name, column in parts.items():
        numbers = values.parsed(column).drop_nulls()
        # A few cells that are no numbers do not make a column text: they are errors to be named.
        if len(numbers) > 0.9 * column.count():
            numeric[name] = numbers
    if reading.treat_as == "numbers":
        return list(numeric or parts)
    if numeric and pl.DataFrame({name: parts[name] for name in numeric}).n_unique() > FEW_SYMBOLS:
        few = {name for name, numbers in numeric.items() if numbers.n_unique() <= FEW_LEVELS}
        return [name for name in numeric if name not in few] or list(numeric)
    return [
        name for name, n in numeric.items() if n.n_unique() > FEW_LEVELS and (n % 1).abs().sum()
    ]


class _Table:
    def __init__(self, cells: Cells, columns: Columns) -> None:
        self._cells, self.columns = cells, columns

    def place(self, index: int) -> str:
        return f"row {self._cells.rows[index % len(self._cells.rows)]}"

    def _column(self, role: str) -> pl.Series | None:
        """A column that is empty throughout is as good as absent."""
        if role not in self.columns:
            return None
        column = self._cells.columns[self.columns[role][0]]
        return column if column.count() else None

    def numbers(self, role: str) -> Floats | None:
        column = self._column(role)
        return None if column is None else self._numbers(column, f"the {role}")

    def _numbers(self, column: pl.Series, what: str) -> Floats:
        return values.numbers(column, what, self.place, decimal_comma=self._cells.decimal_comma)

    def flags(self, role: str) -> Bools:
        column = self._column(role)
        if column is None:
            return np.zeros(len(self._cells.rows), bool)
        return values.flags(column, role, self.place)

    def episodes(self) -> Coded | None:
        column = self._column("episode")
        if column is None:
            return None
        self._require(column.is_null().to_numpy(), "the episode")
        words = values.parsed(column).is_null().arg_true()
        if len(words) == 1 and len(column) > 2:
            raise InputError(
                f"{self.place(words[0])}: the episode is {column[words[0]]!r}, and in every other "
                "row it is a number. If this row holds totals, units or a note, remove it"
            )
        return values.coded(column)

    def step_numbers(self, *, named: bool) -> Floats | None:
        """A column that we only guessed at is left alone unless it holds different numbers."""
        column = self._column("step")
        if column is None:
            return None
        if not named and (values.parsed(column).has_nulls() or column.n_unique() == 1):
            return None
        numbers = self._numbers(column, "the step")
        self._require(np.isnan(numbers), "the step")
        return numbers

    def actions(self) -> Coded | None:
        column = self._column("action")
        if column is None:
            return None
        reward = self._column("reward")
        # A program that writes "NA" for the reward of a first row does so for its action too.
        if reward is not None:
            unpaid = values.without_blanks(reward).is_null() & reward.is_not_null()
            column = column.set(unpaid & values.without_blanks(column).is_null(), None)
        return values.coded(self._respelled(column))

    def observation_parts(self) -> dict[str, pl.Series]:
        now, then = self.columns["observation"], self.columns.get("next_observation")
        columns = self._cells.columns
        return {
            part_name(self._cells.names[i]): (
                pl.concat([columns[i], columns[then[index]]]) if then else columns[i]
            )
            for index, i in enumerate(now)
        }

    def observations(
        self, parts: dict[str, pl.Series], numeric: list[str]
    ) -> tuple[Coded, Floats | None]:
        numbers = {name: self._numbers(parts[name], f"the {name}") for name in numeric}
        words = {name: self._respelled(c) for name, c in parts.items() if name not in numbers}
        empty = {name: np.isnan(column) for name, column in numbers.items()}
        empty |= {name: column.is_null().to_numpy() for name, column in words.items()}
        unseen = np.all(list(empty.values()), axis=0)
        for name, gaps in empty.items():
            self._require(gaps & ~unseen, f"the {name} of the observation")
        if len(parts) == len(words) == 1:
            (text,) = words.values()
        elif words:
            pieces = [f"{name}=" + _unmistakable(column) for name, column in words.items()]
            text = pl.select(pl.concat_str(pieces, separator=", ")).to_series()
        else:
            text = pl.Series([""]).new_from_index(0, len(unseen)).set(pl.Series(unseen), None)
        vectors = np.stack(list(numbers.values()), axis=1) if numbers else None
        return values.coded(text), vectors

    def _respelled(self, column: pl.Series) -> pl.Series:
        """Decimal commas become points, so that the symbols are those of the clean file."""
        if self._cells.decimal_comma and values.parsed(column).count() == column.count():
            return column.str.replace(",", ".", literal=True)
        return column

    def _require(self, absent: Bools, what: str) -> None:
        if absent.any():
            raise InputError(f"{self.place(int(absent.argmax()))}: {what} is missing")


def _unmistakable(column: pl.Series) -> pl.Series:
    """Quotes a cell that could pass for several, so that different rows get different names."""
    quoted = '"' + column.str.replace_all('"', '""', literal=True) + '"'
    return quoted.zip_with(column.str.contains('[="]').fill_null(False), column)
