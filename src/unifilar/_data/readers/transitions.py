"""Transition tables: an environment, a reward, perhaps an action, and pairs of X and next_X."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from unifilar._core import Bools, File, Floats, InputError, text_of
from unifilar._data.readers import cells, values
from unifilar._data.readers.columns import (
    find_column,
    known_names,
    listed_columns,
    plain,
    usual_column,
)
from unifilar._data.readers.options import NO_COLUMN, Reading
from unifilar._data.readers.steps import Coded
from unifilar._data.transitions import Transitions

_ENVIRONMENT = {"environment", "env", "environmentid", "envid", "domain"}
_ROLES = ("environment", "reward", "action")


def holds_transitions(file: File, reading: Reading) -> bool:
    """Unless told, only if nothing in it is called an observation."""
    if reading.format != "auto" or reading.observation:
        return reading.format == "transitions"
    with suppress(InputError):
        if file.content.startswith(b"PAR1"):
            names = cells.cells_of_parquet(file.content, rows=1).names
        else:
            header = _header(text_of(file))
            names = header.names if header else []
        named = reading.environment or any(plain(name) in _ENVIRONMENT for name in names)
        return bool(named and _pairs(names, set())) and not known_names(names, reading)
    return False


def read_transitions(file: File, reading: Reading) -> Transitions:
    try:
        if file.content.startswith(b"PAR1"):
            return _transitions(cells.cells_of_parquet(file.content), reading)
        header = _header(text := text_of(file))
        if header is None:
            raise InputError(_no_pairs(cells.likely_header(text)))
        return _transitions(cells.cells_of_text(text, header), reading)
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None


def transitions_of(source: Any, reading: Reading) -> Transitions:
    if isinstance(source, str | PathLike | File):
        return read_transitions(source if isinstance(source, File) else File.at(source), reading)
    if isinstance(source, Mapping):
        try:
            source = pl.DataFrame(dict(source), strict=False)
        except (pl.exceptions.PolarsError, TypeError) as error:
            raise InputError(f"these columns do not form a table ({error})") from None
    if not hasattr(source, "columns"):
        raise InputError(
            f"cannot read a {type(source).__name__}; give a path, a data frame, or a list of "
            "environments"
        )
    return _transitions(cells.cells_of_frame(source), reading)


def _header(text: str) -> cells.Header | None:
    return cells.best_header(text, lambda names: 2 * len(_pairs(names, set())))


def _pairs(names: Sequence[str], taken: set[int]) -> dict[int, int]:
    """From the position of each X to that of its next_X, or X_next."""
    by_name: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        by_name.setdefault(plain(name), []).append(position)
    pairs = {}
    for position, name in enumerate(names):
        key = plain(name)
        found = by_name.get(f"next{key}", []) + by_name.get(f"{key}next", [])
        # Names such as x and X, or x_1 and x1, are told apart by their exact spelling.
        spellings = (f"next_{name}", f"{name}_next")
        exact = [one for one in found if len(found) == 1 or names[one] in spellings]
        if name and found and position not in taken:
            pairs[position] = exact[0] if len(exact) == 1 else -1
    return pairs


def _no_pairs(names: Sequence[str]) -> str:
    return f"no column X has a partner next_X; the columns are {listed_columns(names)}"


def _roles(names: Sequence[str], reading: Reading) -> dict[str, int]:
    found = {}
    for role in _ROLES:
        if (chosen := getattr(reading, role)) is not None:
            position = None if chosen == NO_COLUMN else find_column(names, chosen)
        elif role == "environment":
            usual = [name for name in names if plain(name) in _ENVIRONMENT]
            position = find_column(names, usual[0] if len(usual) == 1 else role) if usual else None
        else:
            position = usual_column(names, role)
        if position is not None:
            found[role] = position
        elif role != "action":
            raise InputError(
                f"no column is called {role!r}; the columns are {listed_columns(names)}. "
                f"Name the right one with the option {role}"
            )
    return found


def _variables(names: Sequence[str], roles: dict[str, int]) -> dict[int, int]:
    pairs = _pairs(names, set(roles.values()))
    if not pairs:
        raise InputError(_no_pairs(names))
    partners = list(pairs.values())
    for position, partner in pairs.items():
        if partner < 0 or partners.count(partner) > 1:
            raise InputError(f"two columns are called {names[position]!r}, or next_ and that")
    known = {plain(name) for name in names}
    for name in (one for position, one in enumerate(names) if position not in pairs):
        if name.casefold().startswith("next") and plain(name)[4:] not in known:
            raise InputError(f"the column {name!r} has no partner that holds its present value")
    return pairs


def _transitions(table: cells.Cells, reading: Reading) -> Transitions:
    names, roles = table.names, _roles(table.names, reading)
    pairs = _variables(names, roles)
    if not len(table.rows):
        raise InputError("the table has no rows below its header")
    if "action" in roles and not table.columns[roles["action"]].count():
        del roles["action"]
    environments = _labels(table, roles["environment"])
    actions = _labels(table, roles["action"]) if "action" in roles else None
    used = {position: role for role, position in roles.items()}
    used |= dict.fromkeys(pairs, "variable") | dict.fromkeys(pairs.values(), "next_variable")
    return Transitions(
        variables=[names[position] for position in pairs],
        environment_names=environments.names,
        action_names=actions.names if actions else [None],
        environments=environments.codes,
        actions=actions.codes if actions else np.zeros(len(table.rows), np.int64),
        before=np.column_stack([_numbers(table, position) for position in pairs]),
        after=np.column_stack([_numbers(table, position) for position in pairs.values()]),
        rewards=_numbers(table, roles["reward"]),
        columns={name: used.get(position) for position, name in enumerate(names) if name},
    )


def _labels(table: cells.Cells, position: int) -> Coded:
    """1, 1.0 and 1,0 are one label."""
    column = table.columns[position]
    _require(table, position, column.is_null().to_numpy())
    numbers = values.parsed(column)
    if not numbers.has_nulls() and (numbers.abs() < 2**53).all():
        column = numbers.cast(pl.String).str.strip_suffix(".0")
    return values.coded(column)


def _numbers(table: cells.Cells, position: int) -> Floats:
    """True and false are 1 and 0."""
    column, name = table.columns[position], table.names[position]
    words = column.str.to_lowercase()
    if words.is_in(["true", "false", "yes", "no"]).all():
        column = words.is_in(["true", "yes"]).cast(pl.Int8).cast(pl.String)
    numbers = values.numbers(
        column,
        f"the {name}",
        lambda row: f"row {table.rows[row]}",
        decimal_comma=table.decimal_comma,
    )
    _require(table, position, np.isnan(numbers))
    return numbers


def _require(table: cells.Cells, position: int, absent: Bools) -> None:
    if absent.any():
        raise InputError(
            f"row {table.rows[absent.argmax()]}: the value of {table.names[position]} is missing. "
            "Fill it in, or remove the row"
        )
