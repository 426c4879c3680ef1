"""How a log was read, in plain words."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import Field

from unifilar._core import Record, counted
from unifilar._data.episodes import Episodes
from unifilar._data.log_reading import LogReading
from unifilar._data.raw import NO_ROW, RawEpisodes
from unifilar._data.readers.columns import roles_among

_MOST_COLUMNS = 200


class Column(Record):
    name: str
    role: str | None = Field(description="Null if it is not used.")


class Account(Record):
    """How a log was read."""

    options: dict[str, str] = Field(description="Those that were given, or worked out.")
    columns: list[Column]
    gaps: int
    notes: list[str] = Field(description="What was assumed, in plain words.")


def account_of(recorded: RawEpisodes, log: Episodes, reward_levels: int) -> Account:
    notes, gaps = notes_on(recorded, log), int(log.gaps.sum())
    if log.recording:
        notes.append(
            "It is read as a process that was already running, so the machine will hold its "
            "recurrent states only. If not, set starts to 'fresh'."
        )
    if recorded.vectors is not None and recorded.parts:
        notes.append(
            f"Taken as measurements: {', '.join(recorded.parts[:10])}. If they are names, set "
            "treat_as to 'symbols'."
        )
    if reward_levels:
        notes.append(f"The rewards take many values, and will be rounded to {reward_levels}.")
    return Account(
        options=recorded.remarks.settled,
        columns=columns_of(recorded.columns),
        gaps=gaps,
        notes=notes,
    )


def remembered_reading(log: RawEpisodes) -> LogReading:
    """Return what a model must keep in order to read a new log as this one was read."""
    options, roles = dict(log.remarks.settled), set(log.columns.values())
    if "action" in roles and "next_observation" not in roles:
        options.setdefault("timing", "after")
    columns = dict(log.columns)
    if columns:
        # A table is recognised in any format.
        options.pop("format", None)
    # True states leave no trace in a model, unless their column's name would give it a role.
    for name in [name for name, role in columns.items() if role == "true_state"]:
        if not roles_among([name]):
            columns[name] = None
            options.pop("true_state", None)
    return LogReading(
        options=options,
        columns=columns,
        closing_rows=options.get("timing") == "before" and _has_closing_rows(log),
        notes=tuple(log.remarks.notes),
    )


def _has_closing_rows(log: RawEpisodes) -> bool:
    """Whether most episodes finish with a row that has an observation and no action."""
    if log.source is None or log.source.actions is None:
        return False
    opens = [letter.opens and not letter.resumes for letter in log.letters]
    rows = log.source.seen[np.roll(opens, -1)]
    return bool(((rows != NO_ROW) & (log.source.actions[rows] < 0)).mean() > 0.5)


def columns_of(roles: Mapping[str, str | None]) -> list[Column]:
    return [Column(name=name, role=role) for name, role in roles.items()][:_MOST_COLUMNS]


def notes_on(recorded: RawEpisodes, log: Episodes | None = None) -> list[str]:
    """Those that hold for any use of the log."""
    resumes = [letter.resumes for letter in recorded.letters] if log is None else log.gaps
    at = np.flatnonzero(resumes)
    if not len(at):
        return list(recorded.remarks.notes)
    count, near = len(at), ""
    if recorded.source is not None:
        rows = np.maximum(recorded.source.acted, recorded.source.seen)[at[0] :]
        if (rows != NO_ROW).any():
            near = f", the first near row {recorded.source.numbers[rows[rows != NO_ROW][0]]}"
    return [
        *recorded.remarks.notes,
        f"The log has {counted(count, 'gap')}{near}. Where a value or a row is missing, "
        "no step is joined across it, and what follows joins the system midway.",
    ]


def show_remarks(notes: Sequence[str], warnings: Sequence[str] = ()) -> None:
    """Logged, so that they are seen by default, can be silenced, and never become errors."""
    for kind, remarks in (("Note", notes), ("Warning", warnings)):
        for remark in remarks:
            logging.getLogger("unifilar").warning("%s: %s", kind, remark)
