"""A log that is still being written: CSV with a header, or JSON lines. Rows count as they come."""

import csv
import json
import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from unifilar._core import InputError
from unifilar._data.readers.columns import assign, header_score, role_of
from unifilar._data.readers.options import Reading

_SEPARATORS = ",;\t|"
_TITLE_LINES = 20
_ROLES = ("episode", "action", "observation", "reward", "terminated", "truncated")
_OPTIONS = {*_ROLES, "ends", "starts", "encoding"}
_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
_FLAGS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0", ""), False)


class StreamRow(NamedTuple):
    line: int
    episode: str
    action: str | None
    observation: str | None
    reward: float | None
    terminated: bool
    truncated: bool


def stream_rows(lines: Iterable[str], reading: Reading) -> Iterator[StreamRow]:
    if unusable := set(reading.model_dump(exclude_defaults=True)) - _OPTIONS:
        raise InputError(f"the option {min(unusable)} needs the whole log; save it to a file")
    names, rows = _table(iter(lines), reading)
    columns = assign(names, reading)
    if "next_observation" in columns or len(columns["observation"]) > 1 or "first" in columns:
        raise InputError("a stream has one column of observations, each after its row's action")
    if "done" in columns and "terminated" not in columns:
        raise InputError(
            "'done' may be an ending or a time-out; name it as terminated or truncated"
        )
    if "lifecycle" in columns or "worker" in columns or len(columns.get("episode", ())) > 1:
        raise InputError("a stream has one column for the episode, and no lifecycle")
    columns.setdefault("episode", columns.get("case", [-1]))
    episode, action, seen, reward, ends, cut = (columns.get(role, [-1])[0] for role in _ROLES)
    for line, cells in rows:
        if len(cells) != len(names):
            if not any(cell.strip() for cell in cells):
                continue
            raise InputError(f"line {line} has {len(cells)} cells, and the header {len(names)}")
        # A role with no column reads this empty cell.
        cells.append("")
        try:
            row = StreamRow(
                line,
                cells[episode].strip(),
                cells[action].strip() or None,
                cells[seen].strip() or None,
                _reward(cells[reward]),
                _flag(cells[ends]),
                _flag(cells[cut]),
            )
        except InputError as error:
            raise InputError(f"line {line}: {error}") from None
        if row.action or row.observation or row.terminated or row.truncated:
            yield row


def _table(
    lines: Iterator[str], reading: Reading
) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    for number, line in zip(range(1, _TITLE_LINES), lines, strict=False):
        if line.lstrip().startswith("{"):
            names = list(_object(number, line))
            return names, _objects(names, enumerate(chain([line], lines), number))
        separator = max(_SEPARATORS, key=line.count)
        names = [name.strip() for name in next(csv.reader([line], delimiter=separator), [])]
        if header_score(names, reading, alone=True):
            return names, _cells(lines, separator, number)
    raise InputError("the stream needs a header that names its observation, activity or event")


def _cells(lines: Iterator[str], separator: str, above: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator)
    try:
        for cells in reader:
            yield above + reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {above + reader.line_num}: {error}") from None


def _objects(names: list[str], lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, list[str]]]:
    known = set(names)
    for number, line in lines:
        if line.strip():
            fields = _object(number, line)
            if late := [name for name in fields.keys() - known if role_of(name) in _ROLES]:
                raise InputError(f"line {number} has {late[0]!r}; give it on the first line too")
            yield number, ["" if (x := fields.get(name)) is None else str(x) for name in names]


def _object(number: int, line: str) -> dict[str, object]:
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise InputError(f"line {number} is not a JSON object")
    return fields


@lru_cache(4_096)
def _reward(text: str) -> float | None:
    try:
        reward = float(text) if text.strip() else None
    except ValueError:
        reward = math.nan
    if reward is not None and not math.isfinite(reward):
        raise InputError(f"the reward {text[:40]!r} is not a number with a decimal point")
    return reward


@lru_cache(64)
def _flag(text: str) -> bool:
    if (flag := _FLAGS.get(text.strip().lower())) is None:
        raise InputError(f"{text[:40]!r} is neither true nor false")
    return flag
