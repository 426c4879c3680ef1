"""Episode tables: a row is an action and what followed it."""

import csv
import math
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from unifilar._episodes.log import Letter, Log, check_steps, opening
from unifilar._errors import InputError

_COLUMNS = {
    "episode": ("episode_id",),
    "action": (),
    "observation": ("obs",),
    "next_observation": ("next_obs",),
    "reward": (),
    "terminated": ("done", "terminal"),
    "truncated": (),
}
_COLUMN_OF = {name: column for column, others in _COLUMNS.items() for name in (column, *others)}
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "1,0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "0,0", ""), False),
}
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class Header(NamedTuple):
    line: int
    delimiter: str
    # The meaning of each cell; None for a column that we do not use.
    columns: list[str | None]


def find_header(lines: list[str]) -> Header | None:
    """The line that names the most columns, an observation among them. Titles may be above it."""
    headers = []
    for number, line in enumerate(lines[:_HEADER_WITHIN]):
        for delimiter in _DELIMITERS:
            cells = next(
                csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), []
            )
            columns = [_COLUMN_OF.get(re.sub(r"[\s-]+", "_", c.strip().lower())) for c in cells]
            if "observation" in columns:
                headers.append(Header(number, delimiter, columns))
    return max(headers, key=lambda header: len(set(header.columns) - {None}), default=None)


def read_table(lines: list[str], header: Header) -> Log:
    for column in _COLUMNS:
        if header.columns.count(column) > 1:
            raise InputError(f"row {header.line + 1}: two columns hold the {column}")
    check_steps(sum(1 for line in lines if line) - header.line - 1)
    episodes = _Episodes(header)
    for number, row in _rows(lines, header):
        try:
            episodes.add(row)
        except InputError as error:
            raise InputError(f"row {number}: {error}") from None
    if not episodes.all:
        raise InputError("the table has no rows below its header")
    return Log.of([letter for episode in episodes.all for letter in episode])


def _rows(lines: list[str], header: Header) -> Iterator[tuple[int, dict[str, str]]]:
    text = (line + "\n" for line in lines[header.line :])
    reader = csv.reader(text, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    width, number = len(header.columns), header.line + 1
    try:
        names = [cell.strip() for cell in next(reader)]
        for raw in reader:
            number, cells = header.line + reader.line_num, [cell.strip() for cell in raw]
            if not any(cells) or cells == names:
                continue
            if any(cells[width:]):
                raise InputError(f"row {number} has {len(cells)} cells, and the header has {width}")
            named = zip(header.columns, cells, strict=False)
            yield number, {column: cell for column, cell in named if column and cell}
    except csv.Error as error:
        raise InputError(f"row {number + 1}: cannot read its quotes ({error})") from None


class _Episodes:
    """Sorts rows into episodes, which may be interleaved."""

    def __init__(self, header: Header) -> None:
        self.all: list[list[Letter]] = []
        self._columns = set(header.columns)
        self._open: dict[str | None, list[Letter]] = {}
        self._closed: set[str | None] = set()
        self._letter = cache(Letter)

    def add(self, row: dict[str, str]) -> None:
        name = self._required(row, "episode")
        if name is not None and name in self._closed:
            raise InputError(f"episode {name!r} goes on after its end")
        observation = self._required(row, "observation")
        if "next_observation" in self._columns:
            episode = self._open.get(name) or self._begin(name, observation)
            if episode[-1].observation != observation:
                raise InputError(
                    f"the observation is {observation!r}, but the step before led to "
                    f"{episode[-1].observation!r}; mark where each episode stops"
                )
            observation = self._required(row, "next_observation")
        elif self._is_opening(row, name):
            self._begin(name, observation)
            return
        else:
            episode = self._open.get(name) or self._begin(name, None)

        ends = _flag(row, "terminated")
        reward = _number(self._required(row, "reward") or "0")
        episode.append(self._letter(self._required(row, "action"), observation, reward, ends))
        if ends or _flag(row, "truncated"):
            del self._open[name]
            self._closed.add(name)

    def _is_opening(self, row: dict[str, str], name: str | None) -> bool:
        if "action" in row or "action" not in self._columns:
            return False
        if name is not None and name in self._open:
            raise InputError("the action is missing; only an episode's first row may have none")
        if _number(row.get("reward", "0")) or _flag(row, "terminated"):
            raise InputError("a row without an action cannot have a reward or end the episode")
        return True

    def _begin(self, name: str | None, observation: str | None) -> list[Letter]:
        self._open[name] = [opening(observation)]
        self.all.append(self._open[name])
        return self._open[name]

    def _required(self, row: dict[str, str], column: str) -> str | None:
        """The cell, which may be absent only if the whole column is."""
        if column in self._columns and column not in row:
            raise InputError(f"the {column.replace('_', ' ')} is missing")
        return row.get(column)


def _flag(row: dict[str, str], column: str) -> bool:
    text = row.get(column, "")
    if text.lower() not in _FLAGS:
        raise InputError(f"{column} is {text!r}; write true or false")
    return _FLAGS[text.lower()]


def _number(text: str) -> float:
    if _MAYBE_THOUSANDS.fullmatch(text):
        raise InputError(
            f"the comma in the reward {text!r} may mark decimals or thousands; "
            "write decimals with a point, and thousands with no mark"
        )
    try:
        number = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        raise InputError(f"the reward {text!r} is not a number") from None
    if not math.isfinite(number):
        raise InputError(f"the reward {text!r} is not a finite number")
    # Adding zero turns -0.0 into 0.0, which would otherwise be spelled two ways.
    return number + 0.0
