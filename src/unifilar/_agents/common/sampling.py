"""Three ways to draw steps from a replay."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unifilar._agents.common.priorities import Priorities
from unifilar._agents.common.replay import NOWHERE, Replay
from unifilar._agents.common.state import Stateful
from unifilar._core import Floats, Ints

# Pairs of symbol and action are grouped again once the replay has grown by this factor.
_REGROUPING = 1.02


def uniform_steps(replay: Replay, count: int, rng: np.random.Generator) -> Ints:
    drawn = np.full(count, NOWHERE)
    while (openings := replay.rows["actions"][drawn] == 0).any():
        drawn[openings] = rng.integers(1, len(replay), openings.sum())
    return drawn


class BalancedSampler(Stateful):
    """Draws a symbol and an action uniformly, then a step that followed them.

    Rare pairs are then learned as well as common ones, and no pair's outcomes are biased.
    """

    changing = "_length"

    def __init__(self, discount: float | None = None) -> None:
        """With a discount it knows ``returns``, and takes a reward's sign as part of its symbol."""
        self._discount = discount
        # How much of the replay is drawn from, and how much the groups were made of.
        self._length = self._grouped = 0
        self.return_spread = 0.0

    def steps(self, replay: Replay, count: int, rng: np.random.Generator) -> Ints:
        if len(replay) > self._length * _REGROUPING:
            self._length = len(replay)
        if self._grouped != self._length:
            self._regroup(replay.rows[: self._length])
        groups = rng.integers(len(self._bounds) - 1, size=count)
        return self._members[rng.integers(self._bounds[groups], self._bounds[groups + 1])]

    def episodes(self, replay: Replay, count: int, rng: np.random.Generator) -> Ints:
        """The openings of the episodes that ``steps`` lands in. Use ``shares`` with them."""
        return replay.rows["opening"][self.steps(replay, count, rng)]

    def shares(self, positions: Ints) -> Floats:
        """Weights, about 1 on average, with which sampled episodes count as sampled steps do.

        Unweighted, an episode would be favoured for how it turned out, and chance be mislearned.
        """
        return self._shares.take(positions, mode="clip")

    def returns(self, positions: Ints) -> Floats:
        """From each step's own reward to the last one known. 0 where its share is."""
        return self._returns.take(positions, mode="clip")

    def _regroup(self, rows: NDArray[Any]) -> None:
        steps = np.flatnonzero(rows["actions"])
        symbols = rows["symbols"]
        if self._discount is not None:
            self._returns = _returns(rows, self._discount)
            self.return_spread = float(self._returns.std())
            symbols = 3 * symbols + np.sign(rows["rewards"]).astype(int) + 1
        pairs = symbols[rows["previous"][steps]] << 16 | rows["actions"][steps]
        order = np.argsort(pairs, kind="stable")
        firsts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
        self._members, self._bounds = steps[order], np.append(firsts, len(steps))
        self._grouped = len(rows)
        sizes, episodes = np.diff(self._bounds), rows["opening"][self._members]
        chances = np.repeat(1 / sizes, sizes)
        totals = np.bincount(episodes, chances)
        # The extra last entry is for steps that came after this grouping.
        self._shares = np.zeros(len(rows) + 1, np.float32)
        usual_length = len(steps) / np.count_nonzero(totals)
        self._shares[self._members] = usual_length * chances / totals[episodes]


def _returns(rows: NDArray[Any], discount: float) -> Floats:
    """With a last 0. Each pass doubles the steps that are summed."""
    sums = np.append(rows["rewards"], 0)
    ahead = np.append(np.where(rows["following"] < len(rows), rows["following"], NOWHERE), NOWHERE)
    while ahead.any():
        sums += discount * sums[ahead]
        ahead, discount = ahead[ahead], discount**2
    return sums.astype(np.float32)


class PrioritisedSampler(Stateful):
    """Draws steps by priority (Schaul et al., 2016). A new step has the highest so far."""

    changing = "priorities _top _seen"

    def __init__(self, capacity: int) -> None:
        self.priorities, self._top, self._seen = Priorities(capacity + 1), 1.0, 0

    def stretches(
        self, replay: Replay, count: int, burn_in: int, length: int, rng: np.random.Generator
    ) -> Ints:
        """Each step that is drawn lies anywhere in its stretch, but after the burn-in."""
        fresh, self._seen = replay.written_from(self._seen), replay.written
        self.priorities.set(fresh, self._top * (replay.rows["actions"][fresh] > 0))
        drawn = self.priorities.draw((np.arange(count) + rng.random(count)) / count)
        last = replay.moved(drawn, "following", rng.integers(length, size=count))
        return replay.ending_at(last, burn_in + length)

    def prioritise(self, positions: Ints, priorities: Floats) -> None:
        self.priorities.set(positions, priorities)
        self._top = max(self._top, float(priorities.max()))
