"""Episodes as the arrays that the search runs over."""

import math
import time
from typing import NamedTuple

import numpy as np

from unifilar._core import Bools, Floats, Ints, limits
from unifilar._data import Episodes
from unifilar._learning.search.config import DEFAULTS, SearchConfig

# Every opening letter is read from this extra state, so that a start is an edge like any other.
ROOT = 0


class FlatEpisodes(NamedTuple):
    letters: Ints
    opens: Bools
    # How many times each step counts: once, unless the data is resampled. An opening never does.
    weights: Ints
    # Action ``a`` has the letters ``action_bounds[a]:action_bounds[a + 1]``; the rest open.
    action_bounds: Ints
    action_of: Ints
    # Each letter's share among those of its action: the memoryless model.
    base: Floats
    config: SearchConfig
    # By ``time.monotonic``. Past it, every part of the search returns what it has.
    deadline: float = math.inf

    @property
    def counted(self) -> Bools:
        return self.weights > 0

    @property
    def memoryless_loss(self) -> float:
        """In nats a step."""
        return float(-np.log(self.base)[self.letters[self.counted]].mean())

    @property
    def most_states(self) -> int:
        return min(limits.MAX_LEARNED_STATES, self.config.most_cells // len(self.base))

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self.deadline

    def reweighted(self, times: Ints | Bools) -> "FlatEpisodes":
        return self._replace(weights=(self.weights * times).astype(np.uint8))


def flatten(
    episodes: Episodes, config: SearchConfig = DEFAULTS, deadline: float = math.inf
) -> FlatEpisodes:
    letters, counted = episodes.letters.astype(np.int32), ~episodes.opens
    size = len(episodes.alphabet)
    if episodes.recording:
        # Each recording opens in a state of its own, so it gets a letter of its own.
        letters[episodes.bounds[:-1]] = size + np.arange(episodes.count)
        for start, stop in zip(episodes.bounds[:-1], episodes.bounds[1:], strict=True):
            counted[start : start + 1 + min(config.burn_in, (stop - start) // 10)] = False

    openings = sum(letter.opens for letter in episodes.alphabet)
    actions = [letter.action or "" for letter in episodes.alphabet[openings:]]
    firsts = [i for i, action in enumerate(actions) if i == 0 or action != actions[i - 1]]
    action_bounds = openings + np.array([*firsts, len(actions)])
    action_of = np.full(size + episodes.count * episodes.recording, -1)
    action_of[openings:size] = np.repeat(np.arange(len(firsts)), np.diff(action_bounds))

    seen = np.bincount(letters[counted], minlength=len(action_of)) + 0.5
    base = seen / np.bincount(action_of + 1, seen)[action_of + 1]
    weights = counted.astype(np.uint8)
    return FlatEpisodes(
        letters, episodes.opens, weights, action_bounds, action_of, base, config, deadline
    )
