"""The conversion of alpha vectors into a finite-state controller, whose value is a guarantee.

After pruning, a vector may promise a continuation that is no longer in the set, so the greedy
policy may earn less than the vectors say. The values of a controller's nodes have no such flaw:
each is a backup of others in the set, and so the greedy policy earns at least the best of them.
"""

from typing import NamedTuple

import numpy as np

from unifilar._core import Floats, Ints, jit
from unifilar._machines.planners.solver.budget import CALL_WORK, WorkBudget
from unifilar._machines.planners.solver.fixed_points import evaluate_controller
from unifilar._machines.planners.solver.lower_bound import (
    AlphaVectors,
    choose_vector,
    make_vectors,
    value_at_start,
)
from unifilar._machines.planners.solver.sparse_pomdp import (
    SparsePomdp,
    condition,
    predict,
    predict_start,
)

_UNLINKED = -1
# Occupancies are computed with at most this discount, until about this much flow is left.
_MAX_TRACING_DISCOUNT, _REMAINING_FLOW = 0.97, 0.1
# A vector that gets less flow than this keeps the default links.
_NEGLIGIBLE_FLOW = 1e-12
# Beliefs count as equal if they share this much probability.
_MIN_OVERLAP = 0.9999
_NODES, _CHOSEN, _COPIES = range(3)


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
    """A controller under construction. The candidates that have nodes are kept in front.

    Attributes:
        order: The original index of the candidate in each position.
        priors: Each candidate's occupancy, by original index. If it is known, it sets the links.
        counts: The numbers of nodes, of candidates that have nodes, and of copies still allowed.
        sources: The position of each node's candidate.
        links: The next node after each observation, with a last row for the first observations.
        seeds: The belief for which each node was made, with shape (nodes, states).
        visits: The flow that each node has passed on, with the same shape.
        pending: The flow that each node has yet to pass on, with the same shape.
        masses: The sum of each node's pending flow.
    """

    order: Ints
    priors: Floats
    counts: Ints
    sources: Ints
    links: Ints
    seeds: Floats
    visits: Floats
    pending: Floats
    masses: Floats


def certify(
    pomdp: SparsePomdp,
    candidates: NodeSet,
    max_nodes: int,
    cutoff: float,
    tolerance: float,
    budget: WorkBudget,
    *,
    copies: int = 0,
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
        copies: How many further nodes may be made for vectors that are used at several beliefs.
            Without them, a node may be its own successor, and repeat its action for ever.
        entries: Candidates at which the controller may also start, with their occupancy as flow.
    """
    (size, count), entries = candidates.values.shape, np.arange(0) if entries is None else entries
    order = np.append(entries, np.setdiff1d(np.arange(count), entries))
    vectors = make_vectors(pomdp, candidates.values[:, order], candidates.actions[order], 0)
    capacity = min(count + copies, max(max_nodes, len(entries) + 1))
    width, pending = np.diff(pomdp.action_starts).max(), np.zeros((capacity, size))
    pending[: len(entries)] = candidates.occupancy[entries]
    flows = _Flows(
        order=order,
        priors=candidates.occupancy,
        counts=np.array([len(entries), len(entries), copies]),
        sources=np.arange(capacity),
        links=np.full((capacity + 1, width), _UNLINKED),
        seeds=np.zeros_like(pending),
        visits=np.zeros_like(pending),
        pending=pending,
        masses=pending.sum(axis=1),
    )
    _trace(pomdp, vectors, flows, min(pomdp.discount, _MAX_TRACING_DISCOUNT), cutoff)
    count, vectors.length[0], _ = flows.counts
    sources, links = flows.sources[:count], flows.links[:count]
    # An observation that no flow met leads to the best node for a uniform belief on its states.
    pomdp.joint[:], actions = 1, vectors.actions[sources]
    _choose_for_all(pomdp, vectors)
    observations = pomdp.action_starts[actions][:, None] + np.arange(width)
    _, first_nodes = np.unique(sources, return_index=True)
    defaults = first_nodes[vectors.recent.take(observations, mode="clip")]
    by_action, links = (
        np.argsort(actions, kind="stable"),
        np.where(links == _UNLINKED, defaults, links),
    )
    links, actions = np.argsort(by_action)[links[by_action]].T, actions[by_action]
    guess = vectors.values[:, sources[by_action]]
    values = evaluate_controller(pomdp, actions, links, guess, tolerance, budget).lower
    pomdp.work[0] += 10 * CALL_WORK + 10 * pending.size
    return Certificate(
        nodes=NodeSet(values, actions, flows.visits[by_action] + pending[by_action]),
        value=value_at_start(pomdp, make_vectors(pomdp, values, actions, 0)),
        sources=order[sources[by_action]],
    )


@jit
def _choose_for_all(pomdp: SparsePomdp, vectors: AlphaVectors) -> None:
    for observation in range(len(vectors.recent)):
        choose_vector(pomdp, vectors, observation, 0.0)


@jit
def _trace(
    pomdp: SparsePomdp, vectors: AlphaVectors, flows: _Flows, discount: float, cutoff: float
) -> None:
    """Push flow through the controller, largest flows first, and link the nodes that it reaches."""
    masses, is_linked, threshold = flows.masses, np.zeros(len(flows.masses)), 1.0
    start = predict_start(pomdp)
    _link(pomdp, vectors, flows, len(masses), start, cutoff)
    _push(pomdp, flows, len(masses), start, 1.0)
    while threshold > _NEGLIGIBLE_FLOW:
        pushes = 0
        for node in range(len(masses)):
            is_due = not is_linked[node] or threshold * flows.counts[_NODES] > _REMAINING_FLOW
            if is_due and masses[node] >= threshold:
                action, pending = vectors.actions[flows.sources[node]], flows.pending[node]
                if not is_linked[node]:
                    belief, total = flows.priors[flows.order[flows.sources[node]]], masses[node]
                    for state in range(len(pending)):
                        total += belief[state]
                    if total > masses[node]:
                        predict(pomdp, belief, action)
                        _link(pomdp, vectors, flows, node, action, cutoff * total)
                predict(pomdp, pending, action)
                _link(pomdp, vectors, flows, node, action, cutoff * masses[node])
                for state in range(len(pending)):
                    flows.visits[node, state] += pending[state]
                    pending[state] = 0
                masses[node], is_linked[node], pushes = 0, 1, pushes + 1
                _push(pomdp, flows, node, action, discount)
        pomdp.work[0] += 2 * len(masses) + pushes * flows.pending.shape[1]
        threshold /= 1 if pushes else 4


@jit
def _link(
    pomdp: SparsePomdp, vectors: AlphaVectors, flows: _Flows, node: int, action: int, cutoff: float
) -> None:
    """Link a node's unlinked observations after `predict`."""
    first, actions, order = pomdp.action_starts[action], vectors.actions, flows.order
    for slot in range(pomdp.action_starts[action + 1] - first):
        if flows.links[node, slot] != _UNLINKED:
            continue
        best = choose_vector(pomdp, vectors, first + slot, cutoff)[0]
        chosen = flows.counts[_CHOSEN]
        if best >= chosen:
            for state in range(len(vectors.values)):
                row = vectors.values[state]
                row[best], row[chosen] = row[chosen], row[best]
            actions[best], actions[chosen] = actions[chosen], actions[best]
            order[best], order[chosen] = order[chosen], order[best]
            best, flows.counts[_CHOSEN] = chosen, chosen + 1
            pomdp.work[0] += 10 * len(vectors.values)
        if best >= 0:
            flows.links[node, slot] = _find_node(pomdp, flows, best, first + slot)
        if flows.counts[_NODES] == len(flows.masses):
            vectors.length[0] = flows.counts[_CHOSEN]


@jit
def _find_node(pomdp: SparsePomdp, flows: _Flows, source: int, observation: int) -> int:
    """Return a candidate's node for the belief after an observation, which may be a new one."""
    first, last = pomdp.observation_starts[observation], pomdp.observation_starts[observation + 1]
    count, nearest, most, total = flows.counts[_NODES], -1, -1.0, 0.0
    for arrival in range(first, last):
        total += pomdp.joint[arrival]
    for node in range(count):
        if flows.sources[node] == source:
            overlap = 0.0
            for arrival in range(first, last):
                seed = flows.seeds[node, pomdp.targets[arrival]]
                overlap += min(seed, pomdp.joint[arrival] / total)
            pomdp.work[0] += 1.5 * (last - first)
            if overlap > most:
                nearest, most = node, overlap
    pomdp.work[0] += 50 + 0.4 * count
    if nearest >= 0:
        if most > _MIN_OVERLAP or not flows.counts[_COPIES] or count == len(flows.masses):
            return nearest
        flows.counts[_COPIES] -= 1
    flows.sources[count], flows.counts[_NODES] = source, count + 1
    condition(pomdp, observation, flows.seeds[count])
    return int(count)


@jit
def _push(pomdp: SparsePomdp, flows: _Flows, node: int, action: int, discount: float) -> None:
    """Add the result of `predict` to the pending flow of a node's successors."""
    first, starts = pomdp.action_starts[action], pomdp.observation_starts
    for slot in range(pomdp.action_starts[action + 1] - first):
        successor, total = flows.links[node, slot], 0.0
        if successor != _UNLINKED:
            for arrival in range(starts[first + slot], starts[first + slot + 1]):
                flows.pending[successor, pomdp.targets[arrival]] += discount * pomdp.joint[arrival]
                total += pomdp.joint[arrival]
            flows.masses[successor] += discount * total
            pomdp.work[0] += 10 + 1.5 * (starts[first + slot + 1] - starts[first + slot])
