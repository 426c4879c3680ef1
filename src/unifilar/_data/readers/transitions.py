"""Transition tables: an environment, a reward, perhaps an action, and pairs of X and next_X."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from unifilar._core import Bools, File, Floats, InputError
from unifilar._data.readers import values
from unifilar._data.readers.assembly.rows import Coded
from unifilar._data.readers.cells import Cells, without_spacing
from unifilar._data.readers.columns import (
    ENVIRONMENT,
    find_column,
    listed_columns,
    plain,
    usual_column,
    variable_pairs,
)
from unifilar._data.readers.files import naming, opened
from unifilar._data.readers.frames import cells_of_frame, is_frame
from unifilar._data.readers.options import NO_COLUMN, Reading
from unifilar._data.transitions import Transitions

_ROLES = ("environment", "reward", "action")


def read_transitions(file: File, reading: Reading) -> Transitions:
    with naming(file):
        kind, content = opened(file, reading)
        if not isinstance(content, Cells):
            raise InputError(f"its format is {kind}, and a transition table is needed")
        return transitions_in(content, reading)


def transitions_of(source: Any, reading: Reading) -> Transitions:
    if reading.format == "auto":
        reading = reading.model_copy(update={"format": "transitions"})
    if isinstance(source, str | PathLike | File):
        return read_transitions(source if isinstance(source, File) else File.at(source), reading)
    if isinstance(source, Mapping):
        try:
            source = pl.DataFrame(dict(source), strict=False)
        except (pl.exceptions.PolarsError, TypeError) as error:
            raise InputError(f"these columns do not form a table ({error})") from None
    if not is_frame(source):
        raise InputError(
            f"cannot read a {type(source).__name__}; give a path, a data frame, or a list of "
            "environments"
        )
    return transitions_in(cells_of_frame(source, reading), reading)


def _no_pairs(names: Sequence[str]) -> str:
    return f"no column X has a partner next_X; the columns are {listed_columns(names)}"


def _roles(names: Sequence[str], reading: Reading) -> dict[str, int]:
    found = {}
    for role in _ROLES:
        if (chosen := getattr(reading, role)) is not None:
            position = None if chosen == NO_COLUMN else find_column(names, chosen)
        elif role == "environment":
            usual = [name for name in names if plain(name) in ENVIRONMENT]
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
    pairs = variable_pairs(names, set(roles.values()))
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


def transitions_in(table: Cells, reading: Reading) -> Transitions:
    """A variable that cannot be read is refused only if it is then used."""
    names, roles = table.names, _roles(table.names, reading)
    pairs, table = _variables(names, roles), without_spacing(table)
    numbers, unreadable = np.zeros((2, len(table.rows), len(pairs))), {}
    for index, pair in enumerate(pairs.items()):
        try:
            numbers[:, :, index] = [_numbers(table, position) for position in pair]
        except InputError as error:
            unreadable[names[pair[0]]] = str(error)
    table.check_stored(roles.values())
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
        before=numbers[0],
        after=numbers[1],
        unreadable=unreadable,
        rewards=_numbers(table, roles["reward"]),
        columns={name: used.get(position) for position, name in enumerate(names) if name},
    )


def _labels(table: Cells, position: int) -> Coded:
    """1, 1.0 and 1,0 are one label, but 1.1 and 1.10 are two."""
    column = table.columns[position]
    _require(table, position, column.is_null().to_numpy())
    if not values.parsed(column).has_nulls():
        column = values.without_minus_zero(column.str.replace(",", ".", literal=True))
        column = values.without_point_nought(column)
    return values.coded(column)


def _numbers(table: Cells, position: int) -> Floats:
    """True and false are 1 and 0."""
    column, name = table.columns[position], table.names[position]
    words = column.str.to_lowercase()
    if words.is_in(["true", "false", "yes", "no"]).all():
        column = words.is_in(["true", "yes"]).cast(pl.Int8).cast(pl.String)
    numbers = values.numbers(column, f"the {name}", table.place, decimal_comma=table.decimal_comma)
    _require(table, position, np.isnan(numbers))
    return numbers


def _require(table: Cells, position: int, absent: Bools) -> None:
    table.check_stored([position])
    if absent.any():
        raise InputError(
            f"row {table.rows[absent.argmax()]}: the value of {table.names[position]} is missing. "
            "Fill it in, or remove the row"
        )
