"""What a policy loses, and which confusions of its memory are behind that.

The discounted regrets of an episode's steps sum, on average, to all that is lost (Kakade and
Langford, 2002). So each mistake has a price.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from unifilar._core import Floats, Ints, mean_and_error
from unifilar._data import Episodes
from unifilar._machines import History, HistoryStep, Machine
from unifilar._probing.regrets import Regrets
from unifilar._probing.result import Confusion
from unifilar._probing.separation import Arrival, Spacing
from unifilar._probing.traces import OWN

# Of the largest reward. A smaller regret is no mistake, and a smaller cost no confusion.
_SLIGHT = 0.005
_MOST_CONFUSIONS, _CHUNK = 50, 5_000


class _Blame(NamedTuple):
    position: int
    taken_for: Arrival
    # Where the memory was like this in that arrival.
    twin: int


class Mistakes:
    """Of the steps that the policy chose itself."""

    def __init__(
        self, machine: Machine, episodes: Episodes, states: Ints, ways: Ints, discount: float
    ) -> None:
        self._episodes, self._states = episodes, states
        self._regrets = Regrets(machine, episodes, states, discount)
        self._arrivals = self._regrets.arrivals
        self.slight = _SLIGHT * max(abs(t.reward) for t in machine.transitions)
        self._episode_of = np.cumsum(episodes.opens) - 1
        self._depths = np.arange(len(episodes)) - episodes.bounds[self._episode_of]
        self._own = np.unique(self._episode_of[ways == OWN])
        chosen = np.flatnonzero((ways[:-1] == OWN) & ~episodes.opens[1:] & (states[:-1] >= 0))
        regrets = np.zeros(len(episodes))
        regrets[chosen] = [
            self._regrets.of(self._arrivals[x], self._action(x)) for x in chosen.tolist()
        ]
        self._positions = np.flatnonzero(regrets > self.slight)
        self._prices: Floats = np.nan_to_num(regrets) * discount**self._depths
        self.lost = float(self._prices.sum() / len(self._own))

    def confusions(self, memory: Spacing) -> list[Confusion]:
        blamed = defaultdict(list)
        for blame in self._blames(memory):
            blamed[int(self._states[blame.position]), blame.taken_for.state].append(blame)
        found = sorted(map(self._confusion, blamed.values()), key=lambda one: -one.cost)
        return [one for one in found if one.cost > self.slight][:_MOST_CONFUSIONS]

    def _blames(self, memory: Spacing) -> Iterator[_Blame]:
        """For each mistake, the nearest lookalike in which it would have been none, if near."""
        alike = defaultdict(list)
        for at in self._positions.tolist():
            alike[self._arrivals[at], self._action(at)].append(at)
        for (own, action), mistakes in alike.items():
            others = [
                one
                for one in memory.samples
                if one.observation == own.observation
                and self._regrets.of(one, action) <= self.slight
            ]
            for first in range(0, len(mistakes) * bool(others and own in memory.samples), _CHUNK):
                positions = np.array(mistakes[first : first + _CHUNK])
                yield from self._nearest(memory, positions, own, others)

    def _nearest(
        self, memory: Spacing, positions: Ints, own: Arrival, others: list[Arrival]
    ) -> Iterator[_Blame]:
        radii = memory.radii(positions, own)[:, None]
        nearest, twins = np.zeros((2, len(others), len(positions)))
        for row, other in enumerate(others):
            distances, sample = memory.distances(positions, other), memory.samples[other]
            nearest[row] = distances.min(axis=1)
            twins[row] = sample[
                np.where(distances <= radii, self._depths[sample], np.inf).argmin(1)
            ]
        for column in np.flatnonzero(nearest.min(axis=0) <= radii[:, 0]):
            row = int(nearest[:, column].argmin())
            yield _Blame(int(positions[column]), others[row], int(twins[row, column]))

    def _confusion(self, blames: list[_Blame]) -> Confusion:
        positions = [blame.position for blame in blames]
        costs = np.bincount(self._episode_of[positions], self._prices[positions], self._own[-1] + 1)
        cost, error = mean_and_error(costs[self._own].tolist())
        first = min(blames, key=lambda x: (self._depths[x.position], self._depths[x.twin]))
        state = int(self._states[first.position])
        return Confusion(
            state=state,
            taken_for=first.taken_for.state,
            cost=cost,
            cost_error=error,
            share_of_episodes=len(set(self._episode_of[positions])) / len(self._own),
            action=self._action(first.position),
            best_action=self._regrets.best_action(self._arrivals[first.position]),
            history=self._history(first.position),
            other_history=self._history(first.twin),
        )

    def _action(self, position: int) -> str | None:
        """That was taken next."""
        return self._episodes.alphabet[int(self._episodes.letters[position + 1])].action

    def _history(self, position: int) -> History:
        numbers = self._episodes.letters[position - self._depths[position] : position + 1]
        opening, *letters = (self._episodes.alphabet[number] for number in numbers)
        steps = [
            HistoryStep(action=x.action, observation=x.observation, reward=x.reward)
            for x in letters
        ]
        return History(opening=opening.observation, steps=steps)
