"""Value iteration for the fast informed bound and for a controller, with bounds on its error.

If the last sweep changed every value by between `low` <= 0 and `high` >= 0, the fixed point lies
between the values plus `low` and plus `high`, each times discount / (1 - discount). A backup
cannot reduce the lower of these, which is what makes a greedy policy earn it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from unifilar._core import Floats, Ints, jit
from unifilar._machines.planners.solver.budget import CALL_WORK, WorkBudget
from unifilar._machines.planners.solver.sparse_pomdp import SparsePomdp

# The values are extrapolated after this many sweeps, which most short periods divide.
_SWEEPS = 12
# This many of a controller's nodes are updated together, with vector instructions.
_BLOCK = 32


class Bracket(NamedTuple):
    """Bounds on a fixed point, with shape (states, columns), which differ by a constant."""

    lower: Floats
    width: float

    @property
    def upper(self) -> Floats:
        """The upper bound."""
        return self.lower + self.width


def compute_informed_bound(pomdp: SparsePomdp, tolerance: float, budget: WorkBudget) -> Bracket:
    """Return the Q values of the fast informed bound (Hauskrecht, 2000), one column per action.

    They are the optimal values for an agent that learns each state one step late.
    """
    values = pomdp.rewards.T.copy()
    return _iterate(lambda: _sweep_informed(pomdp, values), values, pomdp, tolerance, budget)


def evaluate_controller(
    pomdp: SparsePomdp,
    actions: Ints,
    links: Ints,
    guess: Floats,
    tolerance: float,
    budget: WorkBudget,
) -> Bracket:
    """Return the value of each node of a finite-state controller in each state.

    Args:
        pomdp: The model.
        actions: The action of each node. Equal actions should be adjacent, for speed.
        links: The next node after each of the action's observations, with shape (observations of
            one action, nodes).
        guess: The first estimate, with shape (states, nodes).
        tolerance: The width of the bracket at which to stop.
        budget: When to stop otherwise.
    """
    values, links = np.array(guess, order="C"), np.ascontiguousarray(links, np.uint32)
    most_arrivals = np.diff(pomdp.observation_starts[pomdp.action_starts]).max()
    block = np.empty((most_arrivals + 1, min(_BLOCK, len(actions))))

    def sweep() -> tuple[float, float]:
        return _sweep_controller(pomdp, actions, links, values, block)

    return _iterate(sweep, values, pomdp, tolerance, budget)


def _iterate(
    sweep: Callable[[], tuple[float, float]],
    values: Floats,
    pomdp: SparsePomdp,
    tolerance: float,
    budget: WorkBudget,
) -> Bracket:
    """Repeat sweeps that change `values` in place, and return the narrowest bracket.

    Every other batch of sweeps is followed by an extrapolation along its change, as in Aitken's
    method. That removes the slowest mode of the error, which dominates at a high discount.
    """
    horizon, slowest = pomdp.discount / (1 - pomdp.discount), pomdp.discount**_SWEEPS
    best, previous = None, None
    while True:
        before = values.copy()
        low, high = sweep()
        pomdp.work[0] += 2 * CALL_WORK + 5 * values.size
        width = horizon * (high - low)
        if best is None or width < best.width:
            best = Bracket(values + horizon * low, width)
        if width <= tolerance or not budget.remaining:
            return best
        change = values - before
        if previous is None:
            previous = change
            continue
        # The rate minimises the next change, if that depends linearly on the values.
        slowing = previous - change
        gain = (change * slowing).sum() / ((slowing * slowing).sum() or 1.0)
        values += min(max(gain, 0.0), slowest / (1 - slowest)) * change
        previous = None


@jit
def _sweep_informed(pomdp: SparsePomdp, values: Floats) -> tuple[float, float]:
    """Run a batch of Gauss-Seidel sweeps, and return the range of the last one's changes."""
    size, num_actions = values.shape
    sums, low, high, work = np.zeros(num_actions), 0.0, 0.0, 0.0
    for _ in range(_SWEEPS):
        low = high = 0.0
        for row in range(num_actions * size):
            future, last = 0.0, pomdp.row_starts[row + 1]
            for entry in range(pomdp.row_starts[row], last):
                arrival, probability = pomdp.arrivals[entry], pomdp.probabilities[entry]
                target, observation = pomdp.targets[arrival], pomdp.observations[arrival]
                for action in range(num_actions):
                    sums[action] += probability * values[target, action]
                following = np.int64(entry) + 1
                if (
                    following == last
                    or pomdp.observations[pomdp.arrivals[following]] != observation
                ):
                    highest = -np.inf
                    for action in range(num_actions):
                        highest, sums[action] = max(highest, sums[action]), 0.0
                    future += highest
                    work += 2 + 0.5 * num_actions
            action, state = row // size, row % size
            value = pomdp.rewards[action, state] + pomdp.discount * future
            change, values[state, action] = value - values[state, action], value
            low, high = min(low, change), max(high, change)
        work += 8 * values.size + len(pomdp.arrivals) * (2 + 0.5 * num_actions)
    pomdp.work[0] += work
    return low, high


@jit
def _sweep_controller(
    pomdp: SparsePomdp, actions: Ints, links: Ints, values: Floats, block: Floats
) -> tuple[float, float]:
    """Run a batch of Gauss-Seidel sweeps, and return the range of the last one's changes."""
    (size, count), sums = values.shape, block[-1]
    starts, discount, low, high, work = pomdp.row_starts, pomdp.discount, 0.0, 0.0, 0.0
    for sweep in range(_SWEEPS):
        node = 0
        while node < count:
            action, width = actions[node], 1
            while width < len(sums) and node + width < count and actions[node + width] == action:
                width += 1
            first_observation, offset = pomdp.action_starts[action], np.uint64(node)
            first = pomdp.observation_starts[first_observation]
            last = pomdp.observation_starts[pomdp.action_starts[action + 1]]
            for arrival in range(first, last):
                target, slot = pomdp.targets[arrival], np.uint64(arrival - first)
                observation = np.uint64(pomdp.observations[arrival] - first_observation)
                for i in range(np.uint64(width)):
                    block[slot, i] = values[target, links[observation, offset + i]]
            for state in range(size):
                row, reward = action * size + state, pomdp.rewards[action, state]
                for i in range(np.uint64(width)):
                    sums[i] = reward
                for entry in range(starts[row], starts[row + 1]):
                    slot = np.uint64(pomdp.arrivals[entry] - first)
                    weight = discount * pomdp.probabilities[entry]
                    for i in range(np.uint64(width)):
                        sums[i] += weight * block[slot, i]
                if sweep == _SWEEPS - 1:
                    for i in range(np.uint64(width)):
                        change = sums[i] - values[state, offset + i]
                        low, high = min(low, change), max(high, change)
                for i in range(np.uint64(width)):
                    values[state, offset + i] = sums[i]
            entries = starts[(action + 1) * size] - starts[action * size]
            work += (entries + 2 * size) * (3 + 0.15 * width) + (last - first) * (2 + 0.7 * width)
            node += width
    pomdp.work[0] += work
    return low, high
