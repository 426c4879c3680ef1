"""The sawtooth upper bound on the optimal value function (Hauskrecht, 2000), and its backup."""

from typing import NamedTuple

import numpy as np

from unifilar._core import Floats, Ints, jit
from unifilar._machines.planners.solver.sparse_pomdp import (
    SparsePomdp,
    argmax,
    condition,
    expect,
    predict,
)

_NONE = -1


class Sawtooth(NamedTuple):
    """Upper bounds at some beliefs, which convexity extends to all the others.

    A point can lower the bound only at beliefs that include its likeliest state, so the points are
    kept in a linked list for each such state.

    Attributes:
        informed: The fast informed bound, with shape (states, actions).
        corners: The bound where each state is certain, with shape (states,).
        heads: The first point of each state's list.
        successors: The next point in the same list.
        drops: How far each point's bound lies below the plane through the corners. It is 0 for a
            point that has been removed.
        starts: Where each point's entries begin. The first entry is that of its likeliest state.
        states: The state of each entry.
        inverses: The reciprocal of each entry's probability.
        length: The number of points, with shape (1,).
        posterior: Scratch space, with shape (states,).
        values: The output of `back_up_upper`: each observation's bound times its probability.
    """

    informed: Floats
    corners: Floats
    heads: Ints
    successors: Ints
    drops: Floats
    starts: Ints
    states: Ints
    inverses: Floats
    length: Ints
    posterior: Floats
    values: Floats


def make_sawtooth(pomdp: SparsePomdp, informed: Floats) -> Sawtooth:
    """Return a bound that has no points, and no room for any until `rebuild` makes some."""
    return Sawtooth(
        informed=informed,
        corners=informed.max(axis=1),
        heads=np.full(len(informed), _NONE),
        successors=np.zeros(0, np.int64),
        drops=np.zeros(0),
        starts=np.zeros(1, np.int64),
        states=np.zeros(0, np.uint32),
        inverses=np.zeros(0),
        length=np.array([0]),
        posterior=np.zeros(len(informed)),
        values=np.zeros(len(pomdp.observation_starts) - 1),
    )


def is_full(bound: Sawtooth) -> bool:
    """Return whether the next point may not fit."""
    count = int(bound.length[0])
    return count == len(bound.drops) or bound.starts[count] + len(bound.corners) > len(bound.states)


def rebuild(pomdp: SparsePomdp, bound: Sawtooth, max_entries: int) -> Sawtooth:
    """Return the bound with updated corners, without useless points, and with room for more.

    If the points have too many entries, the oldest ones are left out.
    """
    corners = bound.informed.max(axis=1)
    count, size = int(bound.length[0]), len(corners)
    lengths, end = np.diff(bound.starts[: count + 1]), bound.starts[count]
    points, states = np.repeat(np.arange(count), lengths), bound.states[:end]
    falls = (bound.corners - corners)[states] / bound.inverses[:end]
    drops = bound.drops[:count] - np.bincount(points, falls, count)
    kept = drops > 0
    kept &= np.cumsum((lengths * kept)[::-1])[::-1] <= max_entries
    starts, entries = np.append(0, np.cumsum(lengths[kept])), kept[points]
    count, modes = len(starts) - 1, states[entries][starts[:-1]]
    order, heads = np.argsort(modes, kind="stable"), np.full(size, _NONE)
    successors = np.full(count, _NONE)
    successors[order[1:]] = np.where(np.diff(modes[order]) == 0, order[:-1], _NONE)
    np.maximum.at(heads, modes, np.arange(count))
    room = count + 500
    entry_room = min(room * size, max(int(starts[-1]), 100 * size))
    pomdp.work[0] += 100_000 + 25 * end + 2 * entry_room
    return bound._replace(
        corners=corners,
        heads=heads,
        successors=np.append(successors, np.zeros(room, np.int64)),
        drops=np.append(drops[kept], np.zeros(room)),
        starts=np.append(starts, np.zeros(room, np.int64)),
        states=np.append(states[entries], np.zeros(entry_room, np.uint32)),
        inverses=np.append(bound.inverses[:end][entries], np.zeros(entry_room)),
        length=np.array([count]),
    )


@jit
def interpolate(pomdp: SparsePomdp, bound: Sawtooth, belief: Floats, use_points: bool) -> float:
    """Return the upper bound at a belief."""
    plane, work = 0.0, 200 + 0.7 * len(belief)
    q_values = np.zeros(bound.informed.shape[1])
    expect(pomdp, belief, bound.informed, q_values)
    for state in range(len(belief)):
        plane += belief[state] * bound.corners[state]
    drop = max(0.0, plane - q_values[argmax(q_values)])
    for state in range(len(belief) if use_points else 0):
        point = bound.heads[state] if belief[state] > 0 else _NONE
        while point != _NONE:
            # The belief holds a share of the point, and falls by that share of the point's drop.
            full = lowest = bound.drops[point]
            entry, last = bound.starts[point], bound.starts[point + 1]
            while lowest > drop and entry < last:
                lowest = min(lowest, full * belief[bound.states[entry]] * bound.inverses[entry])
                entry += 1
            work += 6 + 1.5 * (entry - bound.starts[point])
            drop, point = max(drop, lowest), bound.successors[point]
    pomdp.work[0] += work
    return plane - drop


@jit
def look_ahead(pomdp: SparsePomdp, bound: Sawtooth, action: int, cutoff: float) -> float:
    """Fill in `values` for an action after `predict`, and return their sum.

    Observations that are less likely than the cutoff get the cheaper bound without points.
    """
    total = 0.0
    for observation in range(pomdp.action_starts[action], pomdp.action_starts[action + 1]):
        value = probability = condition(pomdp, observation, bound.posterior)
        if probability > 0:
            value *= interpolate(pomdp, bound, bound.posterior, probability > cutoff)
        bound.values[observation] = value
        total += value
    return total


@jit
def back_up_upper(
    pomdp: SparsePomdp, bound: Sawtooth, belief: Floats, cutoff: float
) -> tuple[int, float]:
    """Return the action with the highest upper bound after a Bellman backup, and that bound."""
    ceilings, best_action, value = np.zeros(bound.informed.shape[1]), 0, -np.inf
    expect(pomdp, belief, bound.informed, ceilings)
    for _ in range(len(ceilings)):
        action = argmax(ceilings)
        if ceilings[action] <= value:
            break
        q_value = predict(pomdp, belief, action)
        q_value += pomdp.discount * look_ahead(pomdp, bound, action, cutoff)
        q_value, ceilings[action] = min(q_value, ceilings[action]), -np.inf
        if q_value > value:
            best_action, value = action, q_value
    return best_action, value


@jit
def back_up_corners(
    pomdp: SparsePomdp, bound: Sawtooth, state: int, cutoff: float, limit: float
) -> int:
    """Lower `informed` by backups at certain beliefs, from a state on. Return the next state.

    Each action's value is convex in the belief, so its values at these beliefs bound it elsewhere.
    """
    belief = np.zeros(len(bound.corners))
    while pomdp.work[0] < limit:
        belief[state] = 1
        for action in range(len(pomdp.rewards)):
            q_value = predict(pomdp, belief, action)
            q_value += pomdp.discount * look_ahead(pomdp, bound, action, cutoff)
            bound.informed[state, action] = min(q_value, bound.informed[state, action])
        belief[state], state = 0, (state + 1) % len(belief)
    return state


@jit
def add_point(
    pomdp: SparsePomdp, bound: Sawtooth, belief: Floats, value: float, min_gain: float
) -> None:
    """Add a point if it lowers the bound and there is room, and remove those that it dominates."""
    new, mode = bound.length[0], argmax(belief)
    first = end = bound.starts[new]
    if new == len(bound.drops) or first + len(belief) > len(bound.states):
        return
    if value >= interpolate(pomdp, bound, belief, value < np.inf) - min_gain:
        return
    drop = -value
    for step in range(len(belief)):
        state = mode + step - (len(belief) if mode + step >= len(belief) else 0)
        if belief[state] > 0:
            bound.states[end], bound.inverses[end] = state, 1 / belief[state]
            drop += belief[state] * bound.corners[state]
            end += 1
    bound.starts[new + 1], bound.drops[new], bound.length[0] = end, drop, new + 1
    point, previous, work = bound.heads[mode], new, 3.0 * len(belief)
    bound.heads[mode], bound.successors[new] = new, point
    while point != _NONE:
        ratio, shared = bound.drops[point] / drop, 0
        entry, last = bound.starts[point], bound.starts[point + 1]
        while entry < last and ratio * belief[bound.states[entry]] * bound.inverses[entry] <= 1:
            shared += belief[bound.states[entry]] > 0
            entry += 1
        work += 10 + 1.5 * (entry - bound.starts[point])
        if entry == last and shared == end - first:
            bound.drops[point], bound.successors[previous] = 0.0, bound.successors[point]
        else:
            previous = point
        point = bound.successors[point]
    pomdp.work[0] += work
