"""Playing a controller, which follows its edges and keeps no belief."""

from typing import Any

import numpy as np

from unifilar._data import Token, Transducer
from unifilar._machines.emissions.discretisation import name_reading
from unifilar._machines.emissions.tracking import MeasurementTracker
from unifilar._machines.planners.controllers.policy_graph import ControllerEdge, PolicyGraph
from unifilar._machines.planners.player import PolicyPlayer
from unifilar._machines.planners.policy import ModelPolicy
from unifilar._machines.planners.recovery import StepFlag


def make_controller_player(
    graph: PolicyGraph, model: Transducer, rng: np.random.Generator
) -> PolicyPlayer:
    """Return a player whose belief is the controller's current node, with probability 1."""
    actions: list[str | None] = [node.action for node in graph.nodes]
    table = ModelPolicy(
        method="value_iteration", actions=actions, hides_rewards=graph.hides_rewards
    )
    return PolicyPlayer(table, model, rng, _NodeTracker(graph, model))


class _NodeTracker:
    """Follows a controller's edges. After a step that has none, it takes the most similar edge."""

    def __init__(self, graph: PolicyGraph, model: Transducer) -> None:
        self.belief = {0: 1.0}
        self.flag: StepFlag | None = None
        self._graph = graph
        self._reader = None if model.emissions is None else _ReadingNamer(model)
        self._edges = {(x.source, x.observation, x.reward): x for x in graph.edges}
        self._observations = {edge.observation for edge in graph.edges}
        # These hold the most probable edge from each node, with and without a given observation.
        ascending = sorted(graph.edges, key=lambda edge: edge.probability)
        self._by_observation = {(x.source, x.observation): x for x in ascending}
        self._by_source = {edge.source: edge for edge in ascending}
        by_share = sorted(enumerate(graph.nodes), key=lambda pair: pair[1].share)
        self._by_action: dict[str | None, int] = {node.action: index for index, node in by_share}

    def advance(self, token: Token, vector: Any = None) -> None:
        self.flag = None
        if token.terminated:
            return
        observation = self._reader.name(token, vector) if self._reader else token.observation
        (node,) = self.belief
        if token.is_start:
            edge = self._find_edge(None, observation, None)
        else:
            # After another action than its own, the usual node for that action takes over.
            is_own = token.action == self._graph.nodes[node].action
            source = node if is_own else self._by_action.get(token.action, -1)
            reward = None if self._graph.hides_rewards else token.reward
            edge = self._find_edge(source, observation, reward)
        self.belief = {node if edge is None else edge.target: 1.0}

    def _find_edge(
        self, source: int | None, observation: str | None, reward: float | None
    ) -> ControllerEdge | None:
        """Return the edge to follow, and set the flag if the step is not one that was expected."""
        if edge := self._edges.get((source, observation, reward)):
            self.flag = None if edge.probability else "ruled out"
            return edge
        if edge := self._by_observation.get((source, observation)):
            self.flag = "unseen reward"
            return edge
        # An episode may start without an observation, and so may the model's episodes.
        if source is not None or not (observation is None or (None, None) in self._by_observation):
            is_seen = observation is not None and observation in self._observations
            self.flag = "ruled out" if is_seen else "unseen observation"
        return self._by_source.get(source)


class _ReadingNamer(MeasurementTracker):
    """Turns measurements into the symbols by which the planner approximates them."""

    def __init__(self, model: Transducer) -> None:
        super().__init__(model)
        self._model = model

    def name(self, token: Token, vector: Any) -> str:
        chunk = self._filter_row(self._series_filter, token, vector)
        return name_reading(self._model, chunk.scores.likelihoods[0])
