"""Where episodes begin and end."""

import re
from dataclasses import replace

import numpy as np

from unifilar._core import Bools, InputError, Ints
from unifilar._data.raw import Remarks
from unifilar._data.readers.assembly.rows import Clock, Ordered, StepRows, changes
from unifilar._data.readers.assembly.skips import filled, skipped_rows
from unifilar._data.readers.options import PAUSE, Reading

_SECONDS = {"ms": 1e-3, "s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
# Seconds since 1970 lay between these from 1990 to 2100.
SECONDS_SINCE_1970 = 6.3e8, 4.1e9
_FEW_LOST_STARTS = 0.2
# So many first rows do not share one action by chance.
_MANY_EPISODES = 20


def marked(steps: StepRows, rows: Ints, reading: Reading, remarks: Remarks) -> Ordered:
    """By names, flags and clocks: all that does not depend on the timing."""
    stops, begins = steps.stops[rows], changes(steps.groups[rows])
    first = begins | _after_pauses(steps, rows, reading.pause, remarks)
    midway = begins & steps.midway
    if steps.firsts is not None:
        midway = begins & ~steps.firsts[rows] & steps.firsts.any()
        first |= steps.firsts[rows]
    if steps.lasts is not None:
        first |= np.roll(steps.lasts[rows], 1)
    if steps.episode is None:
        first |= np.roll(stops, 1)
        first |= _restarts(steps, rows, first)
    terminated = np.zeros_like(first) if steps.terminated is None else steps.terminated[rows]
    skipped = midway | skipped_rows(steps, rows, first, remarks)
    return Ordered(rows, first, terminated, stops, np.zeros_like(first), skipped)


def _after_pauses(steps: StepRows, rows: Ints, pause: str | None, remarks: Remarks) -> Bools:
    clock = steps.time or steps.step
    if pause is None:
        return np.zeros(len(rows), bool)
    if clock is None:
        raise InputError("the option pause needs a column of times; name it with the option time")
    values = filled(clock, rows)
    return np.diff(values, prepend=values[:1]) >= length_of_pause(pause, clock, remarks)


def length_of_pause(pause: str, clock: Clock, remarks: Remarks) -> float:
    """In the clock's units."""
    found = re.fullmatch(PAUSE, pause)
    assert found is not None
    number, unit = float(found[1]), (found[2] or "").lower()
    seconds = number * _SECONDS[unit if unit == "ms" else unit[:1] or "s"]
    if clock.dated:
        return seconds * 1e9
    if not unit:
        return number
    for power, name in enumerate(("seconds", "milliseconds", "microseconds", "nanoseconds")):
        earliest = clock.values[clock.known].min() / 1_000**power
        if SECONDS_SINCE_1970[0] < earliest < SECONDS_SINCE_1970[1]:
            remarks.notes.append(f"{clock.name!r} is taken to count {name} since 1970.")
            return float(seconds * 1_000**power)
    raise InputError(
        f"the unit of {clock.name!r} is not known, so give the pause as a plain number of them"
    )


def _restarts(steps: StepRows, rows: Ints, first: Bools) -> Bools:
    clock = steps.step or steps.time
    if clock is None or clock.dated:
        return np.zeros_like(first)
    values, idle = filled(clock, rows), steps.idle[rows]
    falls = np.diff(values, prepend=values[:1]) < 0
    if not clock.counts:
        return falls
    lowest = (values <= values.min()) & ~(np.roll(idle, 1) & ~idle & ~falls)
    # A few episodes may have lost their first row. More than that is disorder, to be refused.
    late = falls & ~lowest & ~first
    few = late.sum() <= _FEW_LOST_STARTS * (lowest | first).sum()
    return np.asarray(lowest | (late & few))


def with_first_observations(steps: StepRows, order: Ordered, remarks: Remarks) -> Ordered:
    """For the timing 'after', where a row with no action may open its episode."""
    rows, first = order.rows, order.first
    idle = _unpaid_idle(steps, order) & ~order.terminated
    if steps.episode is None and steps.action is not None:
        first = first | _as_marks(steps, order, idle, edge=first)
    bare = order.bare | (idle & first)
    if steps.firsts is not None and not bare.any() and _are_stand_ins(steps, rows[first]):
        remarks.notes.append(
            "Every episode's first row has the same action and no reward, so it is taken to hold "
            "the first observation only."
        )
        bare = first & steps.firsts[rows] & ~order.stops
    return replace(order, first=first, bare=bare)


def with_last_observations(steps: StepRows, order: Ordered, remarks: Remarks) -> Ordered:
    """For the timing 'before', where a row with no action may close its episode."""
    rows = order.rows
    idle, follows = _unpaid_idle(steps, order), ~changes(steps.groups[rows])
    after_stop = np.roll(order.stops, 1) & follows
    if steps.episode is None:
        idle = _as_marks(steps, order, idle, edge=order.last | after_stop)
    else:
        idle &= order.last
    bare = order.bare | idle
    if steps.lasts is not None and not np.nan_to_num(steps.rewards[steps.lasts]).any():
        remarks.notes.append(
            "As in RLDS, each episode's last row is taken to hold its last observation only."
        )
        bare |= steps.lasts[rows]
    first = (order.first & ~(order.bare | (idle & after_stop))) | np.roll(bare, 1)
    closes = np.roll(bare & ~first, -1)

    def moved_back(flags: Bools) -> Bools:
        return (flags & ~bare) | (np.roll(flags, -1) & closes)

    terminated, stops = moved_back(order.terminated), moved_back(order.stops)
    return replace(order, first=first, bare=bare, terminated=terminated, stops=stops)


def _unpaid_idle(steps: StepRows, order: Ordered) -> Bools:
    return np.asarray((steps.idle & (np.nan_to_num(steps.rewards) == 0))[order.rows])


def _as_marks(steps: StepRows, order: Ordered, idle: Bools, edge: Bools) -> Bools:
    """Idle rows mark episodes if they stand at known edges too. Otherwise an action is missing."""
    if not (idle & edge).any():
        return np.zeros_like(idle)
    blank = np.isnan(steps.rewards[order.rows])
    return idle & blank if blank[idle & edge].all() else idle


def _are_stand_ins(steps: StepRows, rows: Ints) -> bool:
    """Dreamer and its like fill in an action and a reward for the reset."""
    if steps.action is None or len(rows) < _MANY_EPISODES or steps.rewards[rows].any():
        return False
    action = steps.actions[rows[0]]
    return bool((steps.actions[rows] == action).all() and (steps.actions == action).mean() < 0.7)


def check_stops(steps: StepRows, order: Ordered) -> None:
    if len(late := order.rows[np.roll(order.stops, 1) & ~order.first & ~order.bare]):
        name = steps.episode and steps.episode.at(late.min())
        steps.refuse(
            late,
            f"episode {name!r} goes on after its end. If several workers number their own "
            "episodes, name their column with the option worker",
        )


def complete(steps: StepRows, order: Ordered, reading: Reading, remarks: Remarks) -> Bools:
    """For each row, whether its episode is one that ends, though no column says so."""
    by_default = steps.cases or steps.flagged
    wanted = reading.ends == "complete" or (reading.ends == "auto" and by_default)
    if not wanted or steps.terminated is not None:
        if reading.ends == "complete":
            remarks.settled["ends"] = "auto"
            remarks.notes.append("The log marks its own endings, so only those count.")
        return np.zeros_like(order.first)
    episode = np.cumsum(order.first) - 1
    whole = np.bincount(episode, order.stops) == 0
    if steps.lasts is not None:
        whole &= steps.lasts[order.rows[order.last]]
    elif steps.flagged and not steps.cases and steps.episode is None:
        # Only the next first row shows that an episode has ended.
        groups = steps.groups[order.rows[order.last]]
        latest = np.zeros(groups.max() + 1, np.int64)
        np.maximum.at(latest, groups, np.arange(len(groups)))
        whole[latest[groups]] = False
    if reading.ends == "complete" or whole.any():
        remarks.settled["ends"] = "complete"
    if reading.ends == "auto" and whole.any():
        remarks.notes.append(
            f"Each {'case' if steps.cases else 'episode'} is taken to be complete, so its end is "
            "an event to predict. If some were cut off, set ends to 'open'."
        )
    return np.asarray(whole[episode])
