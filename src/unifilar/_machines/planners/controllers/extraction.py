"""Building a controller that imitates a policy, along the beliefs that the policy reaches."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from unifilar._core import Floats, Ints
from unifilar._data import Token
from unifilar._machines.planners.behaviour import BehaviourState, BehaviourTracker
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
    A policy that falls back on a logged behaviour must also have the same memory of its history.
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
        action = -1 if node < 0 else nodes.actions[node]
        table = evaluator.tables[action]
        weights = np.ones(1) if node < 0 else evaluator.discount * nodes.take_pending(node)
        joint, row = table.predict(weights[None], size).toarray(), rows[node]
        masses = joint.sum(axis=1)
        possible = np.flatnonzero(masses > _MIN_SIGNAL_PROBABILITY * masses.sum())
        possible = possible[np.argsort(-masses[possible], kind="stable")]
        unlinked = possible[row[possible] < 0]
        tokens = [evaluator.make_token(action, signal) for signal in unlinked]
        row[unlinked] = nodes.assign(joint[unlinked], tokens, node, can_grow=True)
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
            tokens = [evaluator.make_token(graph.actions[members[0]], x) for x in range(len(joint))]
            defaults = nodes.assign(joint, tokens, members[0])
            graph.links[members, : len(joint)] = np.where(own < 0, defaults, own)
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
        self._vectors = np.array(policy.vectors) if policy.method == "point_based" else None
        self._tracker = BehaviourTracker(policy.behaviour) if policy.behaviour else None
        self._memories: list[BehaviourState | None] = []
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

    def assign(
        self, joint: Floats, tokens: Sequence[Token], source: int, *, can_grow: bool = False
    ) -> list[int]:
        """Return the node after each token from a source, given its row of state weights.

        With `can_grow`, it may be a new one. The source -1 is the start of an episode.
        """
        scores = joint[:, :1] if self._vectors is None else joint @ self._vectors.T
        self._evaluator.work += len(joint) * CALL_WORK + 0.3 * scores.size * joint.shape[1]
        nodes = []
        for weights, values, token in zip(joint, scores, tokens, strict=True):
            vector = int(values.argmax())
            key, action, memory = self._describe(weights / weights.sum(), vector, token, source)
            has_room = len(self.actions) < self._capacity or action not in self.actions
            if key not in self._ids and can_grow and has_room:
                self._ids[key] = len(self.actions)
                self._vector_ids.append(vector)
                self._memories.append(memory)
                self.actions.append(action)
                self.weights.append(np.zeros(len(weights)))
                self.pending.append(np.zeros(len(weights)))
                self.masses.append(0.0)
            if (node := self._ids.get(key)) is None:
                node = self._find_nearest(weights, values, action, memory)
            nodes.append(node)
        return nodes

    def _describe(
        self, weights: Floats, vector: int, token: Token, source: int
    ) -> tuple[Hashable, int, BehaviourState | None]:
        """Return the key of a belief's node, its likeliest action, and the behaviour's memory."""
        policy, states, names = self._policy, np.flatnonzero(weights), self._evaluator.actions
        key: Hashable = int(weights.argmax()) if weights.max() >= _CERTAINTY else None
        if self._vectors is not None:
            return (vector, key), names.index(policy.actions[vector] or names[0]), None
        belief = dict(zip(states.tolist(), weights[states].tolist(), strict=True))
        shares, memory = policy.probabilities(belief), None
        key = weights.round(_BELIEF_DECIMALS).tobytes() if key is None else key
        if self._tracker is not None:
            before = None if source < 0 else self._memories[source]
            memory = self._tracker.advance(before, token, None, belief)
            shares = self._tracker.probabilities(memory, policy.action(belief))
            # A copy of a behaviour reads the belief only through its memory.
            key = (
                key if policy.actions else None,
                _flatten(memory).round(_BELIEF_DECIMALS).tobytes(),
            )
            self._evaluator.work += 3 * CALL_WORK
        # An environment may have an action that the data, and so the model, lacks.
        action = max(range(len(names)), key=lambda index: shares.get(names[index], 0))
        return (action, key), action, memory

    def _find_nearest(
        self, weights: Floats, values: Floats, action: int, memory: BehaviourState | None
    ) -> int:
        """Return the closest node among those with the best alpha vector, or else this action."""
        fits = np.equal(self.actions, action) if self._vectors is None else values[self._vector_ids]
        tied = np.flatnonzero(fits == fits.max()).tolist()
        self._evaluator.work += len(tied) * (2_000 + len(weights))
        if memory is not None:
            others = np.array([_flatten(self._memories[node] or memory) for node in tied])
            distances = np.abs(others - _flatten(memory)).sum(axis=1)
            tied = [tied[index] for index in np.flatnonzero(distances == distances.min())]
        return int(
            max(tied, key=lambda node: self.weights[node] @ weights / (self.masses[node] or 1))
        )


def _flatten(memory: BehaviourState) -> Floats:
    return np.append(memory.memory, memory.hazards)
