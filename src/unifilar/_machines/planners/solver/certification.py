"""The conversion of alpha vectors into a finite-state controller, whose value is a guarantee.

After pruning, a vector may promise a continuation that is no longer in the set, so the greedy
policy may earn less than the vectors say. The values of a controller's nodes have no such flaw:
each is a backup of others in the set, and so the greedy policy earns at least the best of them.
"""

from typing import NamedTuple

import numpy as np

from unifilar._core import Floats, Ints
from unifilar._core.compilation import jit
from unifilar._machines.planners.solver.budget import CALL_WORK, Budget
from unifilar._machines.planners.solver.fixed_points import evaluate_controller
from unifilar._machines.planners.solver.lower_bound import (
    AlphaVectors,
    choose_vector,
    make_vectors,
    value_at_start,
)
from unifilar._machines.planners.solver.sparse_pomdp import SparsePomdp, predict, predict_start

_UNLINKED = -1
# Occupancies are computed with at most this discount, until about this much flow is left.
_MAX_TRACING_DISCOUNT, _REMAINING_FLOW = 0.97, 0.1
# A vector that gets less flow than this keeps the default links.
_NEGLIGIBLE_FLOW = 1e-12


class NodeSet(NamedTuple):
    """Alpha vectors, with the beliefs at which they are used.

    Attributes:
        values: The vectors as columns, with shape (states, nodes).
        actions: The action of each vector.
        occupancy: The discounted visits to each vector and state, with shape (nodes, states).
    """

    values: Floats
    actions: Ints
    occupancy: Floats


class Certificate(NamedTuple):
    """The nodes of a controller, and what their greedy policy earns at least from the start."""

    nodes: NodeSet
    value: float
    # This is the index of the candidate that each node was made from.
    sources: Ints


class _Flows(NamedTuple):
    """A controller under construction. Its nodes are the first few candidates, in `order`.

    Attributes:
        order: The original index of the candidate in each position.
        links: The next node after each observation, with a last row for the first observations.
        priors: What is known of each candidate's occupancy, by original index.
        visits: The flow that each node has passed on, with shape (nodes, states).
        pending: The flow that each node has yet to pass on, with the same shape.
        masses: The sum of each node's pending flow.
    """

    order: Ints
    links: Ints
    priors: Floats
    visits: Floats
    pending: Floats
    masses: Floats


def certify(
    pomdp: SparsePomdp,
    candidates: NodeSet,
    max_nodes: int,
    cutoff: float,
    tolerance: float,
    budget: Budget,
    entries: Ints | None = None,
) -> Certificate:
    """Build a controller that imitates the greedy policy on some vectors, and evaluate it.

    Each node is linked to the best vectors at the successors of its average belief. Nodes are
    made in order of their flow, and once there are `max_nodes`, links choose among those.

    Args:
        pomdp: The model.
        candidates: The vectors. Their occupancy may be zero, or that of an earlier controller.
        max_nodes: The limit on the controller's size.
        cutoff: The probability below which states are ignored in choosing a vector.
        tolerance: How much of the controller's value may be lost to its evaluation.
        budget: When the evaluation must stop.
        entries: Candidates at which the controller may also start, with their occupancy as flow.
    """
    (size, count), entries = candidates.values.shape, np.arange(0) if entries is None else entries
    order = np.append(entries, np.setdiff1d(np.arange(count), entries))
    vectors = make_vectors(pomdp, candidates.values[:, order], candidates.actions[order], 0)
    capacity = min(count, max(max_nodes, len(entries) + 1))
    width = np.diff(pomdp.action_starts).max()
    pending = np.zeros((capacity, size))
    pending[: len(entries)] = candidates.occupancy[entries]
    links = np.full((capacity + 1, width), _UNLINKED)
    visits, priors = np.zeros_like(pending), candidates.occupancy.copy()
    flows = _Flows(order, links, priors, visits, pending, pending.sum(axis=1))
    discount = min(pomdp.discount, _MAX_TRACING_DISCOUNT)
    vectors.count[0] = count = _trace(pomdp, vectors, flows, len(entries), discount, cutoff)
    # An observation that no flow met leads to the best node for a uniform belief on its states.
    pomdp.joint[:], actions = 1, vectors.actions[:count]
    _choose_for_all(pomdp, vectors)
    observations = pomdp.action_starts[actions][:, None] + np.arange(width)
    defaults = vectors.recent.take(observations, mode="clip")
    links = np.where(links[:count] == _UNLINKED, defaults, links[:count])
    by_action = np.argsort(actions, kind="stable")
    links, actions = np.argsort(by_action)[links[by_action]].T, actions[by_action]
    guess = vectors.values[:, by_action]
    values = evaluate_controller(pomdp, actions, links, guess, tolerance, budget).lower
    pomdp.work[0] += 10 * CALL_WORK + 10 * priors.size
    return Certificate(
        nodes=NodeSet(values, actions, visits[by_action] + pending[by_action]),
        value=value_at_start(pomdp, make_vectors(pomdp, values, actions, 0)),
        sources=order[by_action],
    )


@jit
def _choose_for_all(pomdp: SparsePomdp, vectors: AlphaVectors) -> None:
    for observation in range(len(vectors.recent)):
        choose_vector(pomdp, vectors, observation, 0.0)


@jit
def _trace(
    pomdp: SparsePomdp,
    vectors: AlphaVectors,
    flows: _Flows,
    count: int,
    discount: float,
    cutoff: float,
) -> int:
    """Push flow through the controller, linking nodes as it reaches them. Return their number."""
    masses, is_linked, threshold = flows.masses, np.zeros(len(flows.masses)), 1.0
    start = predict_start(pomdp)
    count = _link(pomdp, vectors, flows, len(masses), start, count, cutoff)
    _push(pomdp, flows, len(masses), start, 1.0)
    while threshold > _NEGLIGIBLE_FLOW:
        node, pushes = 0, 0
        while node < count:
            is_due = not is_linked[node] or threshold * count > _REMAINING_FLOW
            if is_due and masses[node] >= threshold:
                action, pending = vectors.actions[node], flows.pending[node]
                if not is_linked[node]:
                    belief, total = flows.priors[flows.order[node]], masses[node]
                    for state in range(len(pending)):
                        total += belief[state]
                        belief[state] += pending[state]
                    predict(pomdp, belief, action)
                    count = _link(pomdp, vectors, flows, node, action, count, cutoff * total)
                predict(pomdp, pending, action)
                count = _link(pomdp, vectors, flows, node, action, count, cutoff * masses[node])
                for state in range(len(pending)):
                    flows.visits[node, state] += pending[state]
                    pending[state] = 0
                masses[node], is_linked[node], pushes = 0, 1, pushes + 1
                _push(pomdp, flows, node, action, discount)
            node += 1
        pomdp.work[0] += 2 * count + pushes * flows.pending.shape[1]
        threshold /= 1 if pushes else 4
    return count


@jit
def _link(
    pomdp: SparsePomdp,
    vectors: AlphaVectors,
    flows: _Flows,
    node: int,
    action: int,
    count: int,
    cutoff: float,
) -> int:
    """Link a node's unlinked observations after `predict`, and return the new number of nodes."""
    first, actions, order = np.int64(pomdp.action_starts[action]), vectors.actions, flows.order
    for slot in range(pomdp.action_starts[action + 1] - first):
        if flows.links[node, slot] == _UNLINKED:
            best = choose_vector(pomdp, vectors, first + slot, cutoff)[0]
            if best >= count:
                for state in range(len(vectors.values)):
                    row = vectors.values[state]
                    row[best], row[count] = row[count], row[best]
                actions[best], actions[count] = actions[count], actions[best]
                order[best], order[count] = order[count], order[best]
                best, count = count, count + 1
                pomdp.work[0] += 10 * len(vectors.values)
                if count == len(flows.masses):
                    vectors.count[0] = count
            flows.links[node, slot] = best
    return count


@jit
def _push(pomdp: SparsePomdp, flows: _Flows, node: int, action: int, discount: float) -> None:
    """Add the result of `predict` to the pending flow of a node's successors."""
    first, starts = np.int64(pomdp.action_starts[action]), pomdp.observation_starts
    for slot in range(pomdp.action_starts[action + 1] - first):
        successor, total = flows.links[node, slot], 0.0
        if successor != _UNLINKED:
            for arrival in range(starts[first + slot], starts[first + slot + 1]):
                flows.pending[successor, pomdp.targets[arrival]] += discount * pomdp.joint[arrival]
                total += pomdp.joint[arrival]
            flows.masses[successor] += discount * total
            pomdp.work[0] += 10 + 1.5 * (starts[first + slot + 1] - starts[first + slot])
