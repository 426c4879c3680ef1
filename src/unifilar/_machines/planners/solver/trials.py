"""Trials, which walk from the start through beliefs and back up the bounds in reverse order.

In each function, `path` is scratch space with shape (depth, states), and `uniforms` holds the
random numbers of each step. Its length limits the depth.
"""

from unifilar._core import Floats, jit
from unifilar._machines.planners.solver.lower_bound import (
    AlphaVectors,
    back_up_lower,
    choose_vector,
    find_best,
)
from unifilar._machines.planners.solver.sparse_pomdp import (
    SparsePomdp,
    argmax,
    condition,
    predict,
    predict_start,
)
from unifilar._machines.planners.solver.upper_bound import (
    Sawtooth,
    add_point,
    back_up_upper,
    look_ahead,
)


@jit
def walk_by_gap(
    pomdp: SparsePomdp,
    vectors: AlphaVectors,
    bound: Sawtooth,
    path: Floats,
    uniforms: Floats,
    target_gap: float,
    cutoff: float,
    min_gain: float,
    limit: float,
) -> int:
    """Walk as HSVI does (Smith and Simmons, 2004), and return the number of beliefs.

    The action has the highest upper bound. The observation is drawn in proportion to its share of
    the gap in excess of the target, which grows with the depth. The upper bound is backed up in
    both directions. The walk turns back early once the work reaches `limit`.
    """
    action, depth = predict_start(pomdp), 0
    look_ahead(pomdp, bound, action, cutoff)
    while depth < len(uniforms) and pomdp.work[0] < limit:
        first, last = pomdp.action_starts[action], pomdp.action_starts[action + 1]
        total, belief = 0.0, path[depth]
        for observation in range(first, last):
            probability = condition(pomdp, observation, belief)
            if probability > 0:
                _, lower = choose_vector(pomdp, vectors, observation, cutoff)
                total += max(0.0, bound.values[observation] - lower - probability * target_gap)
            bound.values[observation] = total
        if total == 0:
            break
        chosen = first
        while chosen + 1 < last and bound.values[chosen] <= uniforms[depth] * total:
            chosen += 1
        condition(pomdp, chosen, belief)
        action, value = back_up_upper(pomdp, bound, belief, cutoff)
        add_point(pomdp, bound, belief, value, min_gain)
        predict(pomdp, belief, action)
        depth, target_gap = depth + 1, target_gap / max(pomdp.discount, 1e-9)
    for step in range(depth - 1, -1, -1):
        _, value = back_up_upper(pomdp, bound, path[step], cutoff)
        add_point(pomdp, bound, path[step], value, min_gain)
    return depth


@jit
def walk_by_policy(
    pomdp: SparsePomdp,
    vectors: AlphaVectors,
    informed: Floats,
    path: Floats,
    uniforms: Floats,
    epsilon: float,
    guidance: float,
) -> int:
    """Simulate an episode, and return the number of beliefs.

    An action is random with the probability `epsilon`. With the probability `guidance` it is the
    best one for the hidden state, as in FSVI (Shani, Brafman and Shimony, 2007). Otherwise it is
    that of the best vector.
    """
    action, state, size = predict_start(pomdp), 0, path.shape[1]
    for depth in range(len(uniforms)):
        row, remaining, arrival = action * size + state, uniforms[depth, 0], -1
        for entry in range(pomdp.row_starts[row], pomdp.row_starts[row + 1]):
            remaining -= pomdp.probabilities[entry]
            if remaining < 0:
                arrival = pomdp.arrivals[entry]
                break
        if arrival < 0 or not condition(pomdp, pomdp.observations[arrival], path[depth]):
            return depth
        state = pomdp.targets[arrival]
        if uniforms[depth, 1] < epsilon:
            action = int(uniforms[depth, 2] * len(pomdp.rewards))
        elif uniforms[depth, 2] < guidance:
            action = argmax(informed[state])
        else:
            action = vectors.actions[find_best(pomdp, vectors, path[depth])[0]]
        predict(pomdp, path[depth], action)
    return len(uniforms)


@jit
def back_up_path(
    pomdp: SparsePomdp,
    vectors: AlphaVectors,
    informed: Floats,
    path: Floats,
    cutoff: float,
    min_gain: float,
) -> None:
    """Back up the lower bound at each belief, from the last to the first."""
    for step in range(len(path) - 1, -1, -1):
        back_up_lower(pomdp, vectors, informed, path[step], cutoff, min_gain)
