"""Putting rows in the order in which they happened."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from unifilar._core import Bools, Ints
from unifilar._data.raw import Remarks
from unifilar._data.readers.assembly.evidence import CLEAR, joint
from unifilar._data.readers.assembly.fit import fit
from unifilar._data.readers.assembly.rows import Clock, Ordered, StepRows, changes
from unifilar._data.readers.assembly.skips import filled, ticks_of

# "better" and "worse" mean that the log becomes clearly more, or less, predictable.
Effect = Literal["nothing", "better", "worse", "reverses", "unclear"]

_MOSTLY = 0.9


def in_order(steps: StepRows, remarks: Remarks) -> Ints:
    """Group by group. A row that cannot be placed is left out."""
    saved, clock = np.argsort(steps.groups, kind="stable"), _leading_clock(steps)
    if clock is None or _ascends(steps, clock, saved):
        return saved
    backward = np.lexsort((-np.arange(len(steps)), steps.groups))
    if _ascends(steps, clock, backward):
        remarks.notes.append(f"The rows are newest first by {clock.name!r}, and were turned round.")
        return _with_better_ties(steps, clock, backward)
    if _starts_again(steps, clock):
        forward = np.diff(clock.values[saved])
        return backward if (forward == -1).sum() > (forward == 1).sum() else saved
    nearly = _rising_share(steps, clock, saved) >= _MOSTLY
    if nearly:
        clock = _with_blanks_in_place(steps, clock, saved)
    rows = np.lexsort((clock.values, ~clock.known, steps.groups))
    if clock.guessed and not (clock.counts and steps.episode) and _worse(steps, clock, rows, saved):
        remarks.settled[clock.option] = "none"
        remarks.warnings.append(
            f"The column {clock.name!r} is not in order, but sorting by it makes the log less "
            f"predictable, so the rows were left as they are. To sort by it, name it with the "
            f"option {clock.option}. If several logs were joined, name what tells them apart with "
            "the option episode."
        )
        return saved
    remarks.notes.append(f"The rows were sorted by {clock.name!r}.")
    if not nearly:
        _warn_of_ties(steps, clock, rows, remarks)
    return rows if clock.known.all() else _with_blanks_placed(steps, clock, rows, remarks)


def episodes_in_order(steps: StepRows, order: Ordered) -> Ordered:
    """Sort whole episodes by when they began, so that a change over time shows as a drift."""
    starts = _start_times(steps, order)
    if starts is None or (np.diff(starts) >= 0).all():
        return order
    return order.only(np.argsort(starts[np.cumsum(order.first) - 1], kind="stable"))


def _start_times(steps: StepRows, order: Ordered) -> NDArray[Any] | None:
    """Return a sort key for each episode, or None if nothing shows their order."""
    for clock in filter(None, (steps.time, steps.step)):
        values = filled(clock, order.rows)
        starts = values[order.first]
        # A clock that starts again with each episode says nothing about their order.
        absolute = clock.dated or np.ptp(starts) > (values[order.last] - starts).max()
        if absolute and not clock.daily and np.ptp(starts):
            return starts
    first_rows = order.rows[order.first]
    if not (np.diff(order.rows) < 0)[~order.first[1:]].any():
        # The file is in the order in which it was written.
        streams = int(steps.stream_codes.max()) + 1 if steps.parallel else 1
        return np.asarray(first_rows % (len(steps) // streams))
    if steps.episode and all(map(str.isdecimal, steps.episode.names)):
        numbers = np.array(list(map(float, steps.episode.names)))
        return np.asarray(numbers[steps.episode.codes[first_rows]])
    return None


def effect_of_sorting(steps: StepRows, clock: Clock) -> Effect:
    """Say what sorting each group by a clock would do to the log."""
    saved = np.argsort(steps.groups, kind="stable")
    if _ascends(steps, clock, saved):
        return "nothing"
    rows = np.lexsort((clock.values, ~clock.known, steps.groups))
    if _worse(steps, clock, rows, saved):
        return "worse"
    if _worse(steps, clock, saved, rows):
        return "better"
    return "reverses" if _ascends(steps, clock, saved[::-1]) else "unclear"


def _leading_clock(steps: StepRows) -> Clock | None:
    """Step numbers cannot order episodes that have no names, but times can."""
    if steps.step is not None and steps.time is not None and _starts_again(steps, steps.step):
        return steps.time
    return steps.step or steps.time


def _starts_again(steps: StepRows, clock: Clock) -> bool:
    if not clock.counts or steps.episode is not None:
        return False
    pairs = joint(steps.groups[clock.known], clock.values[clock.known])
    return bool(pairs.max() + 1 < len(pairs))


def _ascends(steps: StepRows, clock: Clock, rows: Ints) -> bool:
    """Where episodes have no names, a clock may start again with each."""
    begins = changes(steps.groups[rows])
    if steps.episode is None and not clock.dated:
        lowest = clock.known & (clock.values == clock.values[clock.known].min())
        begins |= lowest[rows] & (lowest.sum() > steps.groups.max() + 1)
        begins |= np.roll(steps.stops[rows], 1)
        begins |= False if steps.firsts is None else steps.firsts[rows]
    known = clock.known[rows]
    falls = np.diff(clock.values[rows][known]) < 0
    return not (falls & ~changes(np.cumsum(begins, dtype=np.int64)[known])[1:]).any()


def _rising_share(steps: StepRows, clock: Clock, saved: Ints) -> float:
    rows = saved[clock.known[saved]]
    return float((np.diff(clock.values[rows]) >= 0)[~changes(steps.groups[rows])[1:]].mean())


def _with_blanks_in_place(steps: StepRows, clock: Clock, saved: Ints) -> Clock:
    """In a log that is nearly in order, a row with no time stays behind the one before it."""
    known, values = clock.known[saved], clock.values.copy()
    earlier = np.where(known | changes(steps.groups[saved]), np.arange(len(saved)), 0)
    lowest = np.where(known, values[saved], values[clock.known].min())
    values[saved] = lowest[np.maximum.accumulate(earlier)]
    return clock._replace(values=values, known=np.ones_like(known))


def _worse(steps: StepRows, clock: Clock, rows: Ints, saved: Ints) -> bool:
    return _fit(steps, rows[clock.known[rows]]) < _fit(steps, saved[clock.known[saved]]) - CLEAR


def _fit(steps: StepRows, rows: Ints) -> float:
    return fit(steps, rows, changes(steps.groups[rows]))


def _tied(steps: StepRows, clock: Clock, rows: Ints) -> Bools:
    return ~changes(clock.values[rows]) & ~changes(steps.groups[rows]) & clock.known[rows]


def _with_better_ties(steps: StepRows, clock: Clock, backward: Ints) -> Ints:
    """A list that was reversed has its ties reversed too, but one that was sorted may not."""
    tied = _tied(steps, clock, backward)
    if not tied.any():
        return backward
    unturned = backward[np.lexsort((backward, np.cumsum(~tied)))]
    return unturned if _fit(steps, unturned) > _fit(steps, backward) + 1 else backward


def _warn_of_ties(steps: StepRows, clock: Clock, rows: Ints, remarks: Remarks) -> None:
    tied = int((_tied(steps, clock, rows) & ~steps.idle[np.roll(rows, 1)]).sum())
    if tied:
        remarks.warnings.append(
            f"In {tied:,} places, two rows have the same {clock.name!r}. They keep the order of "
            "the file, which is otherwise out of order, so some steps may be the wrong way round."
        )


def _with_blanks_placed(steps: StepRows, clock: Clock, rows: Ints, remarks: Remarks) -> Ints:
    """One blank fills its group's one hole. Any others are left out, and their holes are gaps."""
    blanks, rows = rows[~clock.known[rows]], rows[clock.known[rows]]
    groups, values = steps.groups[rows], clock.values[rows]
    begins = changes(groups)
    ticks = ticks_of(values, ~begins, clock.counts)
    if ticks is None:
        steps.refuse(
            blanks,
            f"{clock.name!r} is missing, and the rows are out of order, so this one cannot be "
            f"placed. Fill it in, remove the row, or set the option {clock.option} to 'none'",
        )
        return rows
    holes = (ticks - 1).clip(min=0)
    if clock.counts and np.median(values[begins]) == values.min():
        holes[begins] = values[begins] - values.min()
    size = int(steps.groups.max()) + 1
    single = (np.bincount(groups, holes, size) == 1) & (
        np.bincount(steps.groups[blanks], None, size) == 1
    )
    fitting = single[steps.groups[blanks]]
    if fitting.any():
        remarks.notes.append(
            f"Where one row lacks its {clock.name!r} and one is unused, as at "
            f"{steps.place(blanks[fitting].min())}, it was put there."
        )
    if not fitting.all():
        remarks.warnings.append(
            f"Rows that lack their {clock.name!r} could not be placed, and were left out: "
            f"{(~fitting).sum():,}, from {steps.place(blanks[~fitting].min())}."
        )
    return np.insert(rows, np.flatnonzero((holes == 1) & single[groups]), blanks[fitting])
