"""A lower bound on the optimal value function as alpha vectors, and its point-based backup."""

from typing import NamedTuple

import numpy as np

from unifilar._core import Bools, Floats, Ints, jit
from unifilar._machines.planners.solver.budget import COPY_WORK
from unifilar._machines.planners.solver.sparse_pomdp import (
    SparsePomdp,
    argmax,
    expect,
    predict,
    predict_start,
)

# In choosing a vector, a state always counts if it has this share of the likeliest one's weight.
_MIN_SHARE = 0.25


class AlphaVectors(NamedTuple):
    """A set of alpha vectors with room to grow. Each is at most the value of some policy.

    Attributes:
        values: The vectors as columns, with shape (states, capacity).
        actions: The first action of each vector.
        used: Whether each vector has been the best at some belief since the last pruning.
        length: The number of vectors, with shape (1,).
        recent: The vector that was last chosen after each observation.
        scores: Scratch space, with shape (capacity,).
    """

    values: Floats
    actions: Ints
    used: Bools
    length: Ints
    recent: Ints
    scores: Floats


def make_vectors(pomdp: SparsePomdp, values: Floats, actions: Ints, room: int) -> AlphaVectors:
    """Return a set that holds these columns, and has room for some more."""
    count, capacity = len(actions), len(actions) + room
    vectors = AlphaVectors(
        values=np.empty((len(values), capacity)),
        actions=np.zeros(capacity, np.int64),
        used=np.zeros(capacity, bool),
        length=np.array([count]),
        recent=np.zeros(len(pomdp.observation_starts) - 1, np.int64),
        scores=np.zeros(capacity),
    )
    vectors.values[:, :count], vectors.actions[:count] = values, actions
    pomdp.work[0] += COPY_WORK * values.size
    return vectors


def prune(pomdp: SparsePomdp, vectors: AlphaVectors, min_room: int, max_count: int) -> AlphaVectors:
    """Return the vectors that were used since the last pruning, or the newest ones of too many."""
    kept = np.flatnonzero(vectors.used)[-max_count:]
    value_at_start(pomdp, vectors)
    kept = np.union1d(kept, vectors.recent)
    room = len(kept) // 2 + min_room
    pruned = make_vectors(pomdp, vectors.values[:, kept], vectors.actions[kept], room)
    pruned.recent[:] = np.searchsorted(kept, vectors.recent)
    return pruned


@jit
def choose_vector(
    pomdp: SparsePomdp, vectors: AlphaVectors, observation: int, cutoff: float
) -> tuple[int, float]:
    """Return the best vector after `predict` and an observation, and its unnormalised value.

    The choice ignores states whose joint probability is below the cutoff, but the value does not.
    If the observation is impossible, the vector is -1.
    """
    first, last = pomdp.observation_starts[observation], pomdp.observation_starts[observation + 1]
    joint, peak, work = pomdp.joint, 0.0, 100 + 0.7 * (last - first)
    for arrival in range(first, last):
        peak = max(peak, joint[arrival])
    if peak == 0:
        pomdp.work[0] += work
        return -1, 0.0
    scores, cutoff = vectors.scores[: vectors.length[0]], min(cutoff, _MIN_SHARE * peak)
    for i in range(len(scores)):
        scores[i] = 0
    for arrival in range(first, last):
        weight = joint[arrival]
        if weight > cutoff:
            row = vectors.values[pomdp.targets[arrival]]
            for i in range(len(scores)):
                scores[i] += weight * row[i]
            work += 8 + 0.15 * len(scores)
    best, value = argmax(scores), 0.0
    for arrival in range(first, last):
        if joint[arrival] > 0:
            value += joint[arrival] * vectors.values[pomdp.targets[arrival], best]
    vectors.used[best], vectors.recent[observation] = True, best
    pomdp.work[0] += work + 0.6 * len(scores) + 1.5 * (last - first)
    return best, value


@jit
def value_at_start(pomdp: SparsePomdp, vectors: AlphaVectors) -> float:
    """Return the expected value of the best vector after an episode's first observation."""
    action, value = predict_start(pomdp), 0.0
    for observation in range(pomdp.action_starts[action], pomdp.action_starts[action + 1]):
        value += choose_vector(pomdp, vectors, observation, 0.0)[1]
    return value


@jit
def find_best(pomdp: SparsePomdp, vectors: AlphaVectors, belief: Floats) -> tuple[int, float]:
    """Return the best vector at a belief, and its value."""
    scores = vectors.scores[: vectors.length[0]]
    expect(pomdp, belief, vectors.values, scores)
    best = argmax(scores)
    pomdp.work[0] += 0.6 * len(scores)
    return best, scores[best]


@jit
def back_up_lower(
    pomdp: SparsePomdp,
    vectors: AlphaVectors,
    informed: Floats,
    belief: Floats,
    cutoff: float,
    min_gain: float,
) -> None:
    """Add the vector of a Bellman backup, if it raises the bound at the belief and there is room.

    Actions that the fast informed bound, of shape (states, actions), rules out are skipped.
    """
    current, value = find_best(pomdp, vectors, belief)
    ceilings, best_action = np.zeros(informed.shape[1]), -1
    expect(pomdp, belief, informed, ceilings)
    value += min_gain
    for _ in range(len(ceilings)):
        action = argmax(ceilings)
        if ceilings[action] <= value:
            break
        ceilings[action], q_value = -np.inf, predict(pomdp, belief, action)
        for observation in range(pomdp.action_starts[action], pomdp.action_starts[action + 1]):
            future = choose_vector(pomdp, vectors, observation, cutoff)[1]
            q_value += pomdp.discount * future
        if q_value > value:
            best_action, value = action, q_value
    new, size, starts = vectors.length[0], len(belief), pomdp.row_starts
    if best_action < 0 or new == len(vectors.actions):
        vectors.used[current] = True
        return
    # An observation that is impossible here continues with the vector that it had last time.
    first = pomdp.observation_starts[pomdp.action_starts[best_action]]
    last = pomdp.observation_starts[pomdp.action_starts[best_action + 1]]
    for arrival in range(first, last):
        successor = vectors.recent[pomdp.observations[arrival]]
        pomdp.joint[arrival] = vectors.values[pomdp.targets[arrival], successor]
    for state in range(size):
        row, future = best_action * size + state, 0.0
        for entry in range(starts[row], starts[row + 1]):
            future += pomdp.probabilities[entry] * pomdp.joint[pomdp.arrivals[entry]]
        vectors.values[state, new] = pomdp.rewards[best_action, state] + pomdp.discount * future
    vectors.actions[new], vectors.used[new], vectors.length[0] = best_action, True, new + 1
    entries = starts[(best_action + 1) * size] - starts[best_action * size]
    pomdp.work[0] += 100 + 6 * size + 3 * (last - first) + 0.7 * entries


@jit
def find_undominated(rows: Floats, kept: Bools) -> Bools:
    """Clear `kept` for each row that another kept row equals or exceeds everywhere."""
    count, size = rows.shape
    for row in range(count - 1, -1, -1):
        for other in range(count):
            if kept[row] and kept[other] and other != row:
                state = 0
                while state < size and rows[other, state] >= rows[row, state]:
                    state += 1
                kept[row] = state < size
    return kept
