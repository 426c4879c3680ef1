"""A log as the arrays that the search runs over."""

from typing import NamedTuple

import numpy as np

from unifilar._episodes.log import Log
from unifilar._types import Bools, Floats, Ints

# Every opening letter is read from this extra state, so that a start is an edge like any other.
ROOT = 0
# A recording's first steps are read but not counted: its state may not be known yet.
_BURN_IN = 64


class Stream(NamedTuple):
    letters: Ints
    opens: Bools
    counted: Bools
    # Action ``a`` has the letters ``action_bounds[a]:action_bounds[a + 1]``; the rest open.
    action_bounds: Ints
    action_of: Ints
    # Each letter's share among those of its action: the memoryless model.
    base: Floats

    @property
    def memoryless_loss(self) -> float:
        """In nats a step."""
        return float(-np.log(self.base[self.letters[self.counted]]).mean())


def stream_of(log: Log) -> Stream:
    letters, counted = log.letters.astype(np.int32), ~log.opens
    size = len(log.alphabet)
    if log.recording:
        # Each recording opens in a state of its own, so it gets a letter of its own.
        letters[log.opens] = size + np.arange(log.episodes)
        for start, stop in zip(log.bounds[:-1], log.bounds[1:], strict=True):
            counted[start : start + 1 + min(_BURN_IN, (stop - start) // 10)] = False

    openings = sum(letter.opens for letter in log.alphabet)
    actions = [letter.action or "" for letter in log.alphabet[openings:]]
    firsts = [i for i, action in enumerate(actions) if i == 0 or action != actions[i - 1]]
    action_bounds = openings + np.array([*firsts, len(actions)])
    action_of = np.full(size + log.episodes * log.recording, -1)
    action_of[openings:size] = np.repeat(np.arange(len(firsts)), np.diff(action_bounds))

    seen = np.bincount(letters[counted], minlength=len(action_of)) + 0.5
    base = seen / np.bincount(action_of + 1, seen)[action_of + 1]
    return Stream(letters, log.opens, counted, action_bounds, action_of, base)
