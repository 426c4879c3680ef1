"""A model as the sparse arrays that the solver's compiled loops read."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from unifilar._core import Bools, Floats, InputError, Ints, jit, limits
from unifilar._data import (
    BackoffTable,
    Transducer,
    Transition,
    count_expanded_transitions,
    has_backoff,
    is_unifilar,
)
from unifilar._machines.inference.filters import NEGLIGIBLE_PROBABILITY

_TERMINATED = -1
_MAX_TRUSTED_STATES = 64


class SparsePomdp(NamedTuple):
    """A POMDP whose observations are numbered separately for each action.

    An arrival is a combination of an action, an observation and a next state. Arrivals are sorted
    in that order, so the unnormalised belief after an observation is a slice of an array over
    arrivals. An extra last action, which only state 0 has, starts an episode.

    Attributes:
        rewards: The expected rewards, with shape (actions, states).
        row_starts: Where the entries of the row `action * states + state` begin. What a row lacks
            of 1 is its probability of terminating.
        arrivals: The arrival of each entry.
        probabilities: The probability of each entry.
        action_starts: The first observation of each action.
        observation_starts: The first arrival of each observation.
        observations: The observation of each arrival.
        targets: The next state of each arrival.
        discount: The discount factor.
        joint: The output of `predict`, with shape (arrivals,).
        work: The work that has been done so far, in nanoseconds of a nominal core, with shape (1,).
    """

    rewards: Floats
    row_starts: Ints
    arrivals: Ints
    probabilities: Floats
    action_starts: Ints
    observation_starts: Ints
    observations: Ints
    targets: Ints
    discount: float
    joint: Floats
    work: Floats

    @property
    def has_observable_state(self) -> bool:
        """Whether the observations determine the state at every step."""
        rows = np.repeat(np.arange(len(self.row_starts) - 1), np.diff(self.row_starts))
        return not np.any((np.diff(rows) == 0) & (np.diff(self.observations[self.arrivals]) == 0))


def build_sparse_pomdp(
    model: Transducer, actions: list[str], discount: float, hide_rewards: bool
) -> tuple[SparsePomdp, Bools]:
    """Convert a model of symbols, in which an untried action terminates with no reward.

    Returns:
        The POMDP, and a mask of the actions that each state tried, with shape (actions, states).

    Raises:
        InputError: If the model backs off, and has too many transitions to list.
    """
    size, ids = len(model.states), {action: index for index, action in enumerate(actions)}
    symbols: dict[tuple[str | None, float], int] = {}

    def list_entries() -> Iterator[tuple[int, int, int, float, float]]:
        for source, p, t in _list_transitions(model, actions):
            if p > 0 and t.action is not None:
                key = t.observation, 0.0 if hide_rewards else t.reward
                symbol = symbols.setdefault(key, len(symbols))
                target = _TERMINATED if t.target is None else t.target
                yield ids[t.action] * size + source, symbol, target, p, t.reward
        for start in model.start:
            if start.probability > 0:
                symbol = symbols.setdefault((start.observation, 0.0), len(symbols))
                yield len(actions) * size, symbol, start.state, start.probability, 0.0

    table = np.fromiter(list_entries(), np.dtype("i8,i8,i8,f8,f8"))
    rows, observed, targets, probabilities, rewards = (table[f"f{i}"] for i in range(5))
    num_rows = (len(actions) + 1) * size
    # A hand-written row may miss a sum of 1 by rounding, which a high discount would magnify.
    totals = np.bincount(rows, probabilities, num_rows)
    probabilities = probabilities / totals[rows]
    expected = np.bincount(rows, probabilities * rewards, num_rows).astype(float)
    if (trust := _measure_trust(model, ids)) is not None:
        mean_reward = expected[:-size][totals[:-size] > 0].mean()
        low_value = min(0, mean_reward / (1 - discount))
        probabilities = probabilities * trust[rows]
        expected = trust * expected + (1 - trust) * low_value * (totals > 0)
    continues = targets != _TERMINATED
    keys = (rows // size * len(symbols) + observed) * size + targets
    arrival_keys, arrivals = np.unique(keys[continues], return_inverse=True)
    observation_keys, observations = np.unique(arrival_keys // size, return_inverse=True)
    count = len(arrival_keys)
    entry_keys, entries = np.unique(rows[continues] * count + arrivals, return_inverse=True)
    pomdp = SparsePomdp(
        rewards=expected.reshape(-1, size)[:-1],
        row_starts=_find_starts(entry_keys // count, num_rows),
        # Unsigned indices spare the compiled loops a test for negative ones.
        arrivals=(entry_keys % count).astype(np.uint32),
        probabilities=np.bincount(entries, probabilities[continues]).astype(float),
        action_starts=np.searchsorted(observation_keys // len(symbols), range(len(actions) + 2)),
        observation_starts=_find_starts(observations, len(observation_keys)),
        observations=observations,
        targets=(arrival_keys % size).astype(np.uint32),
        discount=float(discount),
        joint=np.zeros(count),
        work=np.zeros(1),
    )
    return pomdp, totals.reshape(-1, size)[:-1] > 0


def _measure_trust(model: Transducer, action_ids: dict[str, int]) -> Floats | None:
    """Return the probability that each row acts as the model says, or None to trust them all.

    A large hidden Markov model has many rows with few steps, whose targets are partly guesses. A
    planner finds the luckiest guesses, and builds a policy on them that fails in reality. So a row
    with n steps ends the episode with probability 1 / (n + 1), at about a random policy's value.
    """
    size = len(model.states)
    if size <= _MAX_TRUSTED_STATES or is_unifilar(model) or has_backoff(model):
        return None
    counts = np.zeros((len(action_ids) + 1, size))
    for t in model.transitions:
        if t.action is not None:
            counts[action_ids[t.action], t.source] += t.count
    if not counts.any():
        return None
    trust: Floats = counts / (counts + 1)
    trust[-1] = 1
    return trust.ravel()


def _list_transitions(
    model: Transducer, actions: list[str]
) -> Iterable[tuple[int, float, Transition]]:
    """Return the source and the probability of each transition, including inherited ones."""
    if not has_backoff(model):
        return ((t.source, t.probability, t) for t in model.transitions)
    if (count := count_expanded_transitions(model)) > limits.MAX_PLANNED_TRANSITIONS:
        raise InputError(
            f"A plan needs all {count:,} transitions of the generator to be listed, and the limit "
            f"is {limits.MAX_PLANNED_TRANSITIONS:,}. Use the run's machine.json instead."
        )
    table = BackoffTable(model)
    return (
        (state, probability, transition)
        for state in range(len(model.states))
        for action in actions
        for probability, transition in table.distribution(state, action).values()
    )


def _find_starts(sorted_ids: Ints, count: int) -> Ints:
    """Return where each of `count` ids begins in a sorted array, and then the array's length."""
    return np.searchsorted(sorted_ids, np.arange(count + 1)).astype(np.uint32)


@jit
def predict(pomdp: SparsePomdp, belief: Floats, action: int) -> float:
    """Put the probabilities of an action's arrivals in `joint`, and return the expected reward."""
    joint, starts, size = pomdp.joint, pomdp.row_starts, len(belief)
    first = pomdp.observation_starts[pomdp.action_starts[action]]
    last = pomdp.observation_starts[pomdp.action_starts[action + 1]]
    for arrival in range(first, last):
        joint[arrival] = 0
    reward, work = 0.0, 120 + 0.5 * size + 0.2 * (last - first)
    for state in range(size):
        weight = belief[state]
        if weight > 0:
            row = action * size + state
            for entry in range(starts[row], starts[row + 1]):
                joint[pomdp.arrivals[entry]] += weight * pomdp.probabilities[entry]
            work += 3 + 0.7 * (starts[row + 1] - starts[row])
            if action < len(pomdp.rewards):
                reward += weight * pomdp.rewards[action, state]
    pomdp.work[0] += work
    return reward


@jit
def predict_start(pomdp: SparsePomdp) -> int:
    """Put the probabilities of an episode's start in `joint`, and return the starting action."""
    action, size = pomdp.rewards.shape
    for entry in range(pomdp.row_starts[action * size], len(pomdp.arrivals)):
        pomdp.joint[pomdp.arrivals[entry]] = pomdp.probabilities[entry]
    return int(action)


@jit
def condition(pomdp: SparsePomdp, observation: int, belief: Floats) -> float:
    """Put the posterior after `predict` in `belief`, and return the observation's probability."""
    first, last = pomdp.observation_starts[observation], pomdp.observation_starts[observation + 1]
    total = 0.0
    for arrival in range(first, last):
        total += pomdp.joint[arrival]
    pomdp.work[0] += 80 + 0.7 * (last - first)
    if total > 0:
        for state in range(len(belief)):
            belief[state] = 0
        for arrival in range(first, last):
            weight = pomdp.joint[arrival] / total
            belief[pomdp.targets[arrival]] = weight if weight > NEGLIGIBLE_PROBABILITY else 0.0
        pomdp.work[0] += 0.1 * len(belief) + 1.5 * (last - first)
    return total


@jit
def expect(pomdp: SparsePomdp, belief: Floats, values: Floats, result: Floats) -> None:
    """Put the expectation of each column of `values`, of shape (states, columns), in `result`."""
    for column in range(len(result)):
        result[column] = 0
    work = 60 + 0.5 * len(belief)
    for state in range(len(belief)):
        weight = belief[state]
        if weight > 0:
            for column in range(len(result)):
                result[column] += weight * values[state, column]
            work += 5 + 0.15 * len(result)
    pomdp.work[0] += work


@jit
def argmax(values: Floats) -> int:
    """Return the first index of the maximum. This compiles much sooner than NumPy's function."""
    best, highest = 0, values[0]
    for index in range(len(values)):
        if values[index] > highest:
            best, highest = index, values[index]
    return best
