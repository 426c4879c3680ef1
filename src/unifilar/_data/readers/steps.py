"""Rows of steps, from a table or from arrays, sorted into episodes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unifilar._core import Bools, Floats, InputError, Ints
from unifilar._data.episodes import Letter
from unifilar._data.raw import NO_ROW, RawEpisodes
from unifilar._data.readers.options import Reading

MISSING = -1


class Coded(NamedTuple):
    """Each row's text, as an index into ``names``, or ``MISSING``."""

    codes: Ints
    names: list[str]

    def at(self, row: int) -> str | None:
        return None if self.codes[row] == MISSING else self.names[self.codes[row]]


@dataclass(frozen=True)
class StepRows:
    """One entry a row, in the file's order. What the file lacks altogether is None."""

    # How messages name a row.
    place: Callable[[int], str]
    episode: Coded | None
    step: Floats | None
    action: Coded | None
    # With next observations, those of all rows follow the observations of all rows.
    observation: Coded
    vectors: Floats | None
    # NaN where it is missing.
    reward: Floats | None
    terminated: Bools
    # Whether the episode stops at this row, by an ending or a time-out.
    stops: Bools


class _Sorted(NamedTuple):
    rows: Ints
    first: Bools


def assemble(steps: StepRows, reading: Reading) -> RawEpisodes:
    count = len(steps.stops)
    paired = len(steps.observation.codes) > count
    before = reading.timing == "before" and steps.action is not None
    idle = _idle(steps, count)
    rows, first = _episodes(steps, idle, paired or before)
    last = np.roll(first, -1)
    idle = idle[rows]

    def refuse(wrong: Bools, cause: str) -> None:
        if wrong.any():
            raise InputError(f"{steps.place(int(rows[wrong].min()))}: {cause}")

    # Each episode gets an opening, then a letter for each row that acts.
    if paired:
        acts, opened_by, seen = np.ones(count, bool), rows, rows + count
        _check_chain(steps, rows, first)
    elif before:
        # The last action's outcome was not seen. That is no loss if it ended the episode.
        acts = ~last | (steps.terminated[rows] & ~idle)
        opened_by, seen = rows, np.where(last, MISSING, np.roll(rows, -1))
    else:
        acts, opened_by, seen = ~(first & idle), np.where(idle, rows, MISSING), rows
        if steps.action is not None and not first[idle].any() and last[idle].all():
            refuse(
                idle & (idle.sum() == last.sum()),
                "every episode's last row has no action. If each observation came before "
                "its row's action, set the option timing to 'before'",
            )
    blank = steps.observation.codes == MISSING
    ended = steps.terminated[rows]
    if steps.action is not None:
        refuse(acts & idle, "the action is missing; only an episode's first row may have none")
    refuse(acts & (seen != MISSING) & blank[seen] & ~ended, "the observation is missing")
    refuse(first & last & ~acts & blank[rows], "there is neither an action nor an observation")
    if steps.reward is not None:
        refuse(acts & np.isnan(steps.reward[rows]), "the reward is missing")
        paid = np.nan_to_num(steps.reward[rows]) != 0
        refuse(~acts & idle & paid, "a row without an action cannot have a reward")
    refuse(~acts & ended, "a row without an action cannot end the episode")

    kept = np.stack([first, acts], axis=1).ravel()

    def woven(for_opening: Ints | int, for_step: Ints | int) -> Ints:
        both = np.stack(np.broadcast_arrays(for_opening, for_step, rows)[:2], axis=1)
        return np.asarray(both.ravel()[kept])

    acted, looked = woven(MISSING, rows), woven(opened_by, seen)
    shown = woven(NO_ROW, rows) if paired else np.where(looked == MISSING, NO_ROW, looked)
    return RawEpisodes(
        letters=_letters(steps, acted, looked),
        vectors=None if steps.vectors is None else steps.vectors[looked],
        recording=reading.recording,
        rows=shown,
        episodes=steps.episode and [steps.episode.at(row) or "" for row in rows[first].tolist()],
        has_rewards=steps.reward is not None,
    )


def _idle(steps: StepRows, count: int) -> Bools:
    """The rows that hold an observation and no step."""
    if steps.action is not None:
        return np.asarray(steps.action.codes == MISSING)
    return np.zeros(count, bool) if steps.reward is None else np.isnan(steps.reward)


def _episodes(steps: StepRows, idle: Bools, idle_closes: bool) -> _Sorted:
    rows = np.arange(len(idle))
    if steps.episode is None:
        first = np.roll(steps.stops, 1)
        if steps.action is not None:
            first |= np.roll(idle, 1) if idle_closes else idle
        if steps.step is not None:
            first |= steps.step <= steps.step.min()
        first[0] = True
    else:
        names = steps.episode.codes
        rows = np.lexsort((rows if steps.step is None else steps.step, names))
        first = np.append(True, np.diff(names[rows]) != 0)
        if len(late := rows[np.roll(steps.stops[rows], 1) & ~first]):
            name = steps.episode.at(late.min())
            raise InputError(f"{steps.place(late.min())}: episode {name!r} goes on after its end")
    if steps.step is not None:
        _check_numbering(steps, steps.step[rows], _Sorted(rows, first), idle[rows])
    return _Sorted(rows, first)


def _check_numbering(steps: StepRows, numbers: Floats, order: _Sorted, idle: Bools) -> None:
    """A lost or repeated row would join two steps that never followed each other."""
    strides = np.diff(numbers, prepend=0)
    inner = ~order.first & ~np.roll(idle, 1) & ~idle
    counts_by_one = inner.any() and np.median(strides[inner]) == 1 and not (numbers % 1).any()
    wrong = inner & ((strides != 1) if counts_by_one else (strides <= 0))
    if wrong.any():
        at = int(wrong.argmax())
        raise InputError(
            f"{steps.place(order.rows[at])}: step {numbers[at]:g} follows step "
            f"{numbers[at - 1]:g}, so rows are missing, repeated or out of order. "
            "To take the rows as they come, set the option step to 'none'"
        )


def _check_chain(steps: StepRows, rows: Ints, first: Bools) -> None:
    led_to = np.roll(rows, 1) + len(rows)
    broken = steps.observation.codes[rows] != steps.observation.codes[led_to]
    if steps.vectors is not None:
        broken |= ~np.isclose(steps.vectors[rows], steps.vectors[led_to]).all(axis=1)
    if (broken & ~first).any():
        at = int((broken & ~first).argmax())
        names = [steps.observation.at(rows[at]), steps.observation.at(led_to[at])]
        shown = f" ({names[0]!r}, not {names[1]!r})" * (names[0] != names[1])
        raise InputError(
            f"{steps.place(rows[at])}: the observation is not the one that the step before "
            f"led to{shown}; mark where each episode stops"
        )


def _letters(steps: StepRows, acted: Ints, looked: Ints) -> list[Letter]:
    """Equal letters share one object. An opening acts at no row."""
    opens = acted == MISSING
    actions = steps.action or Coded(np.full(len(steps.stops), MISSING), [])
    given = np.zeros(len(steps.stops)) if steps.reward is None else steps.reward
    # Adding zero turns -0.0 into 0.0, which would otherwise be spelled two ways.
    rewards, reward = np.unique(np.where(opens, 0, given[acted]) + 0.0, return_inverse=True)
    parts = (
        np.where(opens, MISSING, actions.codes[acted]),
        np.where(looked == MISSING, MISSING, steps.observation.codes[looked]),
        reward,
        steps.terminated[acted] & ~opens,
        opens,
    )
    kinds = np.zeros(len(acted), np.int64)
    for part in parts:
        pairs = kinds * (int(part.max()) + 2) + part + 1
        _, examples, kinds = np.unique(pairs, return_index=True, return_inverse=True)
    action_names, names = [*actions.names, None], [*steps.observation.names, None]
    alphabet = [
        Letter(action_names[a], names[o], float(rewards[r]), ends, opening)
        for a, o, r, ends, opening in zip(*(part[examples].tolist() for part in parts), strict=True)
    ]
    return list(map(alphabet.__getitem__, kinds.tolist()))
