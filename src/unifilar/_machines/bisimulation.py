"""Bisimulation metrics (Definition 7), solved as a game and certified by the residual.

One player picks the action that tells two states apart, and the other couples their successors.
With both choices held, the distances solve a sparse linear system.
"""

from collections import defaultdict
from collections.abc import Hashable
from typing import Literal, NamedTuple, get_args

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import bicgstab

from unifilar._core import Floats, InputError, Ints, compiled, limits
from unifilar._data import actions_of, rows_of, symbol_of
from unifilar._machines.equivalence import DECIMALS, coarsest_partition
from unifilar._machines.machine import Machine
from unifilar._machines.transport import transport

Metric = Literal["reward", "predictive"]

_TOLERANCE = 1e-6
_ROUNDING = 1e-13
# States that differ too far ahead for the solver to notice still get a distance above 0.
_LEAST = 1e-300
_MAX_DISCOUNT = 0.9999
_MAX_ROUNDS = 200

# An expected reward, and the probability of each (label, next state).
_Row = tuple[float, dict[tuple[int, int], float]]


class Bisimulation(NamedTuple):
    distances: Floats
    # No distance is further than this from the true fixed point.
    error: float


class _Packed(NamedTuple):
    """Rows as arrays of (state, action, outcome), padded past ``sizes``."""

    rewards: Floats
    sizes: Ints
    labels: Ints
    targets: Ints
    chances: Floats


class _System(NamedTuple):
    """d = costs + W d, with W in compressed rows."""

    costs: Floats
    weights: Floats
    columns: Ints
    bounds: Ints


def bisimulation_distances(
    machine: Machine, discount: float = 0.99, *, metric: Metric = "reward"
) -> Floats:
    """The distance between every two states, indexed by state id and within 1e-6 of the truth.

    ``reward`` is the paper's Definition 7, which is 0 everywhere without rewards. ``predictive``
    compares whole symbols, and is 0 exactly between equivalent causal states. The end of an episode
    is an absorbing state of reward 0, and an action never tried in a state leads there.
    """
    return solve_bisimulation(machine, discount, metric).distances


def solve_bisimulation(machine: Machine, discount: float, metric: Metric) -> Bisimulation:
    _check(machine, discount, metric)
    rows = _rows(machine, metric)
    # Solving on the exact quotient makes the zeros exact.
    blocks = coarsest_partition(len(rows), lambda state, so_far: _signature(rows[state], so_far))
    representatives = np.unique(blocks, return_index=True)[1]
    packed = _pack([[_lumped(row, blocks) for row in rows[state]] for state in representatives])
    _check_work(packed.sizes)
    pairs, error = _solve(packed, discount)
    square = np.zeros((len(representatives),) * 2)
    square[np.tril_indices(len(square), -1)] = pairs.clip(min=_LEAST if discount else 0)
    real = blocks[:-1]
    return Bisimulation((square + square.T)[np.ix_(real, real)], error)


def _check(machine: Machine, discount: float, metric: str) -> None:
    if not 0 <= discount <= _MAX_DISCOUNT:
        raise InputError(f"the discount must be between 0 and {_MAX_DISCOUNT}, not {discount}")
    if metric not in get_args(Metric):
        raise InputError(f"the metric must be 'reward' or 'predictive', not {metric!r}")
    if len(machine.states) > limits.MAX_BISIMULATION_STATES:
        raise InputError(
            f"the machine has {len(machine.states):,} states; "
            f"the limit for bisimulation is {limits.MAX_BISIMULATION_STATES:,}"
        )


def _check_work(sizes: Ints) -> None:
    """Comparing two rows takes about the cube of their number of outcomes."""
    halves = sizes**1.5
    work = ((halves.sum(axis=0) ** 2).sum() - (halves**2).sum()) / 2
    if work > limits.MAX_BISIMULATION_WORK:
        raise InputError(
            f"{len(sizes) - 1:,} states with up to {sizes.max()} outcomes an action are too many "
            "for exact bisimulation distances"
        )


def _rows(machine: Machine, metric: Metric) -> list[list[_Row]]:
    """The row of each state and action. The last state is the absorbing end."""
    end = len(machine.states)
    actions = {action: index for index, action in enumerate(actions_of(machine) or [None])}
    rows: list[list[_Row]] = [[(0.0, {(0, end): 1.0})] * len(actions) for _ in range(end + 1)]
    labels: dict[Hashable, int] = {"nothing more": 0}
    for (source, action), row in rows_of(machine).items():
        total = sum(t.probability for t in row)
        reward = 0.0
        outcomes: dict[tuple[int, int], float] = defaultdict(float)
        for t in row:
            label = 0
            if metric == "reward":
                reward += t.reward * t.probability / total
            else:
                label = labels.setdefault(symbol_of(t), len(labels))
            outcomes[label, end if t.target is None else t.target] += t.probability / total
        rows[source][actions[action]] = reward, outcomes
    return rows


def _lumped(row: _Row, blocks: Ints) -> _Row:
    outcomes: dict[tuple[int, int], float] = defaultdict(float)
    for (label, target), chance in row[1].items():
        outcomes[label, blocks[target]] += chance
    return row[0], outcomes


def _signature(rows: list[_Row], blocks: Ints) -> Hashable:
    return tuple(
        (round(reward, DECIMALS), frozenset((k, round(p, DECIMALS)) for k, p in outcomes.items()))
        for reward, outcomes in (_lumped(row, blocks) for row in rows)
    )


def _pack(rows: list[list[_Row]]) -> _Packed:
    sizes = np.array([[len(outcomes) for _, outcomes in row] for row in rows])
    shape = (*sizes.shape, sizes.max())
    labels, targets, chances = np.zeros(shape, np.int64), np.zeros(shape, np.int64), np.zeros(shape)
    for (state, action), size in np.ndenumerate(sizes):
        outcomes = rows[state][action][1]
        labels[state, action, :size], targets[state, action, :size] = zip(*outcomes, strict=True)
        chances[state, action, :size] = list(outcomes.values())
    rewards = np.array([[reward for reward, _ in row] for row in rows])
    return _Packed(rewards, sizes, labels, targets, chances)


def _solve(packed: _Packed, discount: float) -> tuple[Floats, float]:
    """Distances of the pairs below the diagonal, and a bound on their error."""
    states = len(packed.sizes)
    distances: Floats = np.zeros(states * (states - 1) // 2)
    actions = np.zeros(len(distances), np.int64)
    # Only enormous rewards make floating point the tighter limit.
    tolerance = max(_TOLERANCE, _ROUNDING * float(np.ptp(packed.rewards)) / (1 - discount))
    for _ in range(_MAX_ROUNDS):
        improved, system = _sweep(packed, discount, distances, actions, True)
        residual = _largest(improved - distances)
        error = discount * residual / (1 - discount)
        if error <= tolerance / 2:
            return improved, error
        # Settling the couplings before the actions change again is what rules out cycles.
        accuracy = max(residual * (1 - discount), tolerance * (1 - discount) / 8)
        for _ in range(_MAX_ROUNDS):
            distances = _hold_choices(improved, system, accuracy=accuracy / 2)
            improved, system = _sweep(packed, discount, distances, actions, False)
            if _largest(improved - distances) <= accuracy:
                break
    raise InputError(f"the distances could be certified only to {error:.2g}; use a lower discount")


def _hold_choices(guess: Floats, held: _System, *, accuracy: float) -> Floats:
    """Solve the system until the residual is below ``accuracy``."""
    costs = held.costs
    onward = sparse.csr_array(
        (held.weights, held.columns, held.bounds), shape=(len(guess), len(guess))
    )

    def residual(distances: Floats) -> float:
        return _largest(costs + onward @ distances - distances)

    system = sparse.eye_array(len(guess), format="csr") - onward
    with np.errstate(all="ignore"):
        solved, _ = bicgstab(system, costs, guess, rtol=0, atol=accuracy, maxiter=100)
    # BiCGSTAB can break down on long cycles, where plain iteration is slow but sure.
    distances: Floats = np.maximum(solved, 0) if residual(solved) < residual(guess) else guess
    change = np.inf
    while accuracy < (latest := residual(distances)) < change:
        change = latest
        for _ in range(20):
            distances = costs + onward @ distances
    return distances


def _largest(differences: Floats) -> float:
    return float(np.abs(differences).max(initial=0))


@compiled
def _pair(first: int, second: int) -> int:
    high, low = max(first, second), min(first, second)
    return high * (high - 1) // 2 + low


@compiled
def _sweep(
    packed: _Packed, discount: float, distances: Floats, actions: Ints, choose: bool
) -> tuple[Floats, _System]:
    """Apply Definition 7 once, with the best action if ``choose`` and the held one if not.

    Returns the new distances, and the linear system of the choices made.
    """
    rewards, sizes, labels, targets, chances = packed
    width = chances.shape[2]
    cost, flow, best_flow = np.zeros((3, width, width))
    work, came_from = np.zeros((2, 2 * width)), np.zeros(2 * width, np.int64)
    improved, costs = np.zeros((2, len(distances)))
    bounds = np.zeros(len(distances) + 1, np.int64)
    weights = np.empty(len(distances) + width * width)
    columns = np.empty(len(weights), np.int64)
    used = 0
    for s in range(len(sizes)):
        for t in range(s):
            pair, best = _pair(s, t), -1.0
            held = actions[pair]
            for a in range(0 if choose else held, sizes.shape[1] if choose else held + 1):
                m, n = sizes[s, a], sizes[t, a]
                for i in range(m):
                    for j in range(n):
                        u, v = targets[s, a, i], targets[t, a, j]
                        onward = 0.0 if u == v else distances[_pair(u, v)]
                        differ = labels[s, a, i] != labels[t, a, j]
                        cost[i, j] = (1 - discount) * differ + discount * onward
                value = transport(chances[s, a, :m], chances[t, a, :n], cost, flow, work, came_from)
                value += (1 - discount) * abs(rewards[s, a] - rewards[t, a])
                if value > best:
                    best, actions[pair] = value, a
                    flow, best_flow = best_flow, flow

            if used + width * width > len(weights):
                weights = np.concatenate((weights, np.empty_like(weights)))
                columns = np.concatenate((columns, np.empty_like(columns)))
            a = actions[pair]
            immediate = abs(rewards[s, a] - rewards[t, a])
            for i in range(sizes[s, a]):
                for j in range(sizes[t, a]):
                    u, v = targets[s, a, i], targets[t, a, j]
                    immediate += best_flow[i, j] * (labels[s, a, i] != labels[t, a, j])
                    if best_flow[i, j] > 0 and u != v:
                        weights[used], columns[used] = discount * best_flow[i, j], _pair(u, v)
                        used += 1
            improved[pair], costs[pair], bounds[pair + 1] = best, (1 - discount) * immediate, used
    return improved, _System(costs, weights[:used], columns[:used], bounds)
