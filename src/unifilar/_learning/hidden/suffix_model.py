"""The simplest model: its states are recent histories, smoothed by context-tree weighting."""

import heapq
from dataclasses import replace
from functools import cache

import numpy as np

from unifilar._core import Floats, Ints
from unifilar._data import Episodes
from unifilar._learning.hidden.em import HiddenModel, most_hidden_states
from unifilar._learning.search.contexts import USUAL_DEPTH, context_levels, stopping_chances
from unifilar._learning.search.flat import flatten

# A context is split if the weighting gives its longer ones this much, and this many steps.
_LEAST_WEIGHT, _LEAST_STEPS = 0.1, 4

_Suffix = tuple[int, ...]


class _Contexts:
    def __init__(self, episodes: Episodes) -> None:
        self.flat = flatten(replace(episodes, recording=False))
        self._levels = context_levels(self.flat, USUAL_DEPTH, len(episodes) // 2)
        self._stopping = stopping_chances(self._levels)
        self.after, self.counts = cache(self._after), cache(self._counts)

    def _after(self, suffix: _Suffix) -> Ints:
        """The steps that follow it."""
        if not suffix:
            return np.flatnonzero(~self.flat.opens)
        steps = self.after(suffix[1:])
        matching: Ints = steps[self.flat.letters[steps - len(suffix)] == suffix[0]]
        return matching

    def stopping(self, suffix: _Suffix) -> float:
        if suffix and self.flat.action_of[suffix[0]] < 0:
            return 1.0
        node = self._levels[len(suffix)].nodes[self.after(suffix)[0]]
        return float(self._stopping[len(suffix)][node])

    def longer(self, suffix: _Suffix) -> list[_Suffix]:
        earlier = np.unique(self.flat.letters[self.after(suffix) - len(suffix) - 1])
        return [(letter, *suffix) for letter in earlier.tolist()]

    def _counts(self, suffix: _Suffix) -> Floats:
        return (
            np.bincount(self.flat.letters[self.after(suffix)], minlength=len(self.flat.base)) + 0.5
        )

    def by_action(self, counts: Floats) -> Floats:
        actions = self.flat.action_of + 1
        return np.bincount(actions, counts)[actions].astype(float)

    def chances(self, suffix: _Suffix, *, split: bool) -> Floats:
        """A history ends in a ``split`` context only if what came before that is new."""
        counts = np.ones(len(self.flat.base)) if split else self.counts(suffix)
        chances = counts / self.by_action(counts)
        for cut in range(len(suffix) + 1):
            counts = self.counts(suffix[cut:])
            chances += self.stopping(suffix[cut:]) * (counts / self.by_action(counts) - chances)
        return chances


def suffix_model(episodes: Episodes) -> HiddenModel:
    contexts = _Contexts(episodes)
    kept, split = _chosen(contexts, most_hidden_states(episodes))
    flat, numbers = contexts.flat, {suffix: state for state, suffix in enumerate(sorted(kept))}
    letters, steps = np.arange(len(flat.base)), flat.action_of >= 0

    def entered(suffix: _Suffix) -> int:
        return numbers[suffix] if suffix in numbers else entered(suffix[1:])

    counts = np.zeros((len(letters), len(kept), len(kept)), np.float32)
    for suffix, state in numbers.items():
        own = np.full(len(letters), 0.5) if suffix in split else contexts.counts(suffix)
        chances = contexts.chances(suffix, split=suffix in split)
        targets = [entered((*suffix, letter)) for letter in letters.tolist()]
        counts[letters, state, targets] = contexts.by_action(own) * chances * steps
    for letter, count in enumerate(np.bincount(flat.letters[flat.opens]).tolist()):
        counts[letter, 0, entered((letter,))] += count
    return HiddenModel(counts, tied=False, smoothing=0.01)


def _chosen(contexts: _Contexts, most: int) -> tuple[set[_Suffix], set[_Suffix]]:
    """The contexts that are kept, and those of them that are split, the weightiest first."""
    kept, split = {tuple[int, ...]()}, set[_Suffix]()
    waiting: list[tuple[float, float, _Suffix]] = [(0.0, 1 - contexts.stopping(()), ())]
    while waiting:
        _, weight, suffix = heapq.heappop(waiting)
        worthy = weight > max(_LEAST_WEIGHT, _LEAST_STEPS / len(contexts.after(suffix)))
        longer = contexts.longer(suffix) if worthy else []
        # A suffix must be remembered while it is being read, so its beginnings are kept too.
        needed = {one[:end] for one in longer for end in range(1, len(one) + 1)}
        if longer and len(kept | needed) <= most:
            kept |= needed
            split.add(suffix)
            for one in longer:
                onward = weight * (1 - contexts.stopping(one))
                heapq.heappush(waiting, (-onward * len(contexts.after(one)), onward, one))
    return kept, split
