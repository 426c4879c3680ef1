"""Everything that an agent has lived through. Every method learns from this one store."""

from typing import Any, NamedTuple

import numpy as np

from unifilar._core import Bools, Floats, Ints
from unifilar._data import check_observed

# The position before an episode's opening and after its last step. Its row is all zeros.
NOWHERE = 0
# Pairs of symbol and action are grouped again once the replay has grown by this factor.
_REGROUPING = 1.02


class Steps(NamedTuple):
    """An action and what followed it, in arrays of any one leading shape."""

    # The action's number plus 1, or 0 at an episode's opening.
    actions: Ints
    symbols: Ints
    numbers: Floats
    rewards: Floats
    # True at an ending, and false where an episode was only cut off.
    ends: Bools


class Replay:
    """Steps in the order they came, each linked to its neighbours in its own episode."""

    def __init__(self, numbers: int) -> None:
        self._rows = np.zeros(
            1024,
            [
                ("actions", np.int64),
                ("symbols", np.int64),
                ("numbers", np.float32, (numbers,)),
                ("rewards", np.float64),
                ("ends", bool),
                ("opening", np.int64),
                ("previous", np.int64),
                ("following", np.int64),
            ],
        )
        self._numbers, self._length = numbers, 1
        self.steps = self._grouped = 0
        # In size, and never 0, so that rewards can be divided by it.
        self.largest_reward = 1e-30
        self._shares = np.zeros(1, np.float32)
        self._members = self._bounds = np.zeros(0, np.int64)

    def __len__(self) -> int:
        """The positions in use, ``NOWHERE`` included."""
        return self._length

    def open(self, symbol: int, numbers: Any) -> int:
        return self._append((0, symbol, numbers, 0.0, False, self._length, NOWHERE, NOWHERE))

    def add(
        self, previous: int, action: int, symbol: int, numbers: Any, reward: float, ends: bool
    ) -> int:
        self._rows["following"][previous] = self._length
        self.steps += 1
        self.largest_reward = max(self.largest_reward, abs(reward))
        opening = self._rows["opening"][previous]
        return self._append((action + 1, symbol, numbers, reward, ends, opening, previous, NOWHERE))

    def at(self, positions: Ints) -> Steps:
        return Steps(*(self._rows[name][positions] for name in Steps._fields))

    def symbols(self, positions: Ints) -> Ints:
        return self._rows["symbols"][positions]

    def up_to(self, positions: Ints, count: int) -> Ints:
        """The ``count`` positions that end with each of these, oldest first: (count, n)."""
        return self._chain(positions, count, "previous")[::-1]

    def onward(self, positions: Ints, count: int) -> Ints:
        """The ``count`` positions that begin with each of these: (count, n)."""
        return self._chain(positions, count, "following")

    def sample(self, count: int, rng: np.random.Generator) -> Ints:
        """Draws a symbol and an action uniformly, then a step that followed them.

        Rare pairs are then learned as well as common ones, and no pair's outcomes are biased.
        """
        if self._length > self._grouped * _REGROUPING:
            self._regroup()
        groups = rng.integers(len(self._bounds) - 1, size=count)
        return self._members[rng.integers(self._bounds[groups], self._bounds[groups + 1])]

    def sample_episodes(self, count: int, rng: np.random.Generator) -> Ints:
        """The openings of the episodes that ``sample`` lands in. Use ``shares`` with them."""
        return self._rows["opening"][self.sample(count, rng)]

    def shares(self, positions: Ints) -> Floats:
        """Weights, about 1 on average, with which sampled episodes count as sampled steps do.

        Unweighted, an episode would be favoured for how it turned out, and chance be mislearned.
        """
        return self._shares.take(positions, mode="clip")

    def _regroup(self) -> None:
        rows = self._rows[: self._length]
        steps = np.flatnonzero(rows["actions"])
        pairs = rows["symbols"][rows["previous"][steps]] << 16 | rows["actions"][steps]
        order = np.argsort(pairs, kind="stable")
        firsts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
        self._members, self._bounds = steps[order], np.append(firsts, len(steps))
        self._grouped = self._length
        sizes, episodes = np.diff(self._bounds), rows["opening"][self._members]
        chances = np.repeat(1 / sizes, sizes)
        totals = np.bincount(episodes, chances)
        # The extra last entry is for steps that came after this grouping.
        self._shares = np.zeros(self._length + 1, np.float32)
        usual_length = len(steps) / np.count_nonzero(totals)
        self._shares[self._members] = usual_length * chances / totals[episodes]

    def _chain(self, positions: Ints, count: int, link: str) -> Ints:
        links, chain = self._rows[link], np.empty((count, len(positions)), np.int64)
        chain[0] = positions
        for index in range(1, count):
            chain[index] = links[chain[index - 1]]
        return chain

    def _append(self, row: tuple[Any, ...]) -> int:
        if self._length == len(self._rows):
            check_observed(self.steps * self._numbers)
            room = np.zeros(self._length // 2, self._rows.dtype)
            self._rows = np.concatenate([self._rows, room])
        self._rows[self._length] = row
        self._length += 1
        return self._length - 1
