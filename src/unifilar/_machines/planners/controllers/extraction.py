"""Building a controller that imitates a policy, along the beliefs that the policy reaches."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from unifilar._core import Floats, Ints
from unifilar._machines.planners.controllers.evaluation import (
    CALL_WORK,
    ControllerEvaluator,
    NodeLinks,
)
from unifilar._machines.planners.policy import ModelPolicy

# A state counts as known from this probability on. Beliefs that agree to these decimals are equal.
_CERTAINTY, _BELIEF_DECIMALS = 0.999, 2
# A signal that is less probable than this in a node is not worth a new node.
_MIN_SIGNAL_PROBABILITY = 1e-7
_SWEEPS = 5


def extract_controller(
    evaluator: ControllerEvaluator, policy: ModelPolicy, prior: Floats, capacity: int
) -> NodeLinks:
    """Return a controller with about `capacity` nodes at most.

    Beliefs share a node if they have the same best alpha vector or, for a table, are nearly equal.
    The most probable node is expanded first. Once there are enough, links choose among them.

    Args:
        evaluator: The model.
        policy: The policy.
        prior: The belief to assume after a signal that a node's own belief rules out.
        capacity: The number of nodes from which new ones are made only for unused actions.
    """
    nodes, size = _NodeSet(evaluator, policy, capacity), evaluator.num_states
    rows = defaultdict[int, Ints](lambda: np.full(evaluator.max_signals, -1))

    def push(node: int) -> None:
        """Pass a node's pending weights on, and link the signals that they make possible."""
        table = evaluator.tables[-1 if node < 0 else nodes.actions[node]]
        weights = np.ones(1) if node < 0 else evaluator.discount * nodes.take_pending(node)
        joint, row = table.predict(weights[None], size).toarray(), rows[node]
        masses = joint.sum(axis=1)
        possible = np.flatnonzero(masses > _MIN_SIGNAL_PROBABILITY * masses.sum())
        possible = possible[np.argsort(-masses[possible], kind="stable")]
        unlinked = possible[row[possible] < 0]
        row[unlinked] = nodes.assign(joint[unlinked], can_grow=True)
        for signal in possible.tolist():
            nodes.add(row[signal], joint[signal], masses[signal])
        evaluator.work += 4 * CALL_WORK + 3 * joint.size + 3_000 * len(possible)

    push(-1)
    for sweep in range(_SWEEPS + 1):
        while waiting := [node for node in range(len(nodes.actions)) if node not in rows]:
            push(max(waiting, key=nodes.masses.__getitem__))
        # Later arrivals at a node may be in other states, where other signals are possible.
        for node in range(len(nodes.actions) if sweep < _SWEEPS else 0):
            if nodes.pending[node].any():
                push(node)
    links = np.array([rows[node] for node in [*range(len(nodes.actions)), -1]])
    graph = NodeLinks(np.array(nodes.actions), links)
    for table, members in evaluator.group_rows(graph):
        if table is not evaluator.tables[-1] and table.signals:
            joint = table.predict(prior[None], evaluator.num_states).toarray()
            own = graph.links[members, : len(joint)]
            graph.links[members, : len(joint)] = np.where(own < 0, nodes.assign(joint), own)
    return graph._replace(links=graph.links.clip(min=0))


class _NodeSet:
    """The nodes of a controller under construction.

    Attributes:
        actions: The index of each node's action.
        weights: The discounted probability of each state and node, over the links so far.
        pending: The part of the weights that each node has yet to pass on.
        masses: The sum of each node's weights.
    """

    def __init__(self, evaluator: ControllerEvaluator, policy: ModelPolicy, capacity: int) -> None:
        self._evaluator, self._policy, self._capacity = evaluator, policy, capacity
        self._vectors = None if policy.vectors is None else np.array(policy.vectors)
        self._ids: dict[Hashable, int] = {}
        self._vector_ids: list[int] = []
        self.actions: list[int] = []
        self.weights: list[Floats] = []
        self.pending: list[Floats] = []
        self.masses: list[float] = []

    def add(self, node: int, weights: Floats, mass: float) -> None:
        """Record that a link leads to a node with these state weights, whose sum is `mass`."""
        self.weights[node] += weights
        self.pending[node] += weights
        self.masses[node] += mass

    def take_pending(self, node: int) -> Floats:
        """Return a node's pending weights, and clear them."""
        weights, self.pending[node] = self.pending[node], np.zeros_like(self.pending[node])
        return weights

    def assign(self, joint: Floats, *, can_grow: bool = False) -> list[int]:
        """Return the node for each row of state weights. With `can_grow`, it may be a new one."""
        scores = joint[:, :1] if self._vectors is None else joint @ self._vectors.T
        self._evaluator.work += len(joint) * CALL_WORK + 0.3 * scores.size * joint.shape[1]
        nodes = []
        for weights, values in zip(joint, scores, strict=True):
            mass, vector = float(weights.sum()), int(values.argmax())
            key, action = self._describe(weights / mass, vector)
            has_room = len(self.actions) < self._capacity or action not in self.actions
            if key not in self._ids and can_grow and has_room:
                self._ids[key] = len(self.actions)
                self._vector_ids.append(vector)
                self.actions.append(action)
                self.weights.append(np.zeros(len(weights)))
                self.pending.append(np.zeros(len(weights)))
                self.masses.append(0.0)
            node = (
                self._ids[key] if key in self._ids else self._find_nearest(weights, values, action)
            )
            nodes.append(node)
        return nodes

    def _describe(self, belief: Floats, vector: int) -> tuple[Hashable, int]:
        """Return the key of a belief's node, and the index of the policy's likeliest action."""
        states, names = np.flatnonzero(belief), self._evaluator.actions
        state = int(belief.argmax()) if belief.max() >= _CERTAINTY else None
        if self._policy.method == "point_based":
            return (vector, state), names.index(self._policy.actions[vector] or names[0])
        shares = self._policy.probabilities(
            dict(zip(states.tolist(), belief[states].tolist(), strict=True))
        )
        # An environment may have an action that the data, and so the model, lacks.
        action = max(range(len(names)), key=lambda index: shares.get(names[index], 0))
        return (
            action,
            belief.round(_BELIEF_DECIMALS).tobytes() if state is None else state,
        ), action

    def _find_nearest(self, weights: Floats, values: Floats, action: int) -> int:
        """Return the closest node among those with the best alpha vector, or else this action."""
        if self._policy.method == "point_based":
            fits = values[self._vector_ids]
        else:
            fits = np.equal(self.actions, action)
        tied = np.flatnonzero(fits == fits.max()).tolist()
        self._evaluator.work += len(tied) * (2_000 + len(weights))
        return int(
            max(tied, key=lambda node: self.weights[node] @ weights / (self.masses[node] or 1))
        )
