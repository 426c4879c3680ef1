"""The reduction of a saved policy to a small controller, in the names of the model's steps."""

import math
from typing import Literal

import numpy as np

from unifilar._core import InputError, Record, round_float_error
from unifilar._data import Transducer, expand_backoff
from unifilar._machines.emissions.discretisation import discretise_emissions
from unifilar._machines.inference.filters import get_cached_filter
from unifilar._machines.planners.controllers.agreement import measure_agreement
from unifilar._machines.planners.controllers.evaluation import ControllerEvaluator, EvaluatedLinks
from unifilar._machines.planners.controllers.extraction import extract_controller
from unifilar._machines.planners.controllers.reduction import ControllerReducer
from unifilar._machines.planners.policy import ModelPolicy

DEFAULT_CONTROLLER_NODES, MAX_CONTROLLER_NODES = 30, 200

# The search stops after this much work, in nanoseconds of a nominal core.
_MAX_WORK, _IMPROVEMENT_SHARE = 2e9, 0.45
# The first controller has as many nodes as keep its chain and its regrets within these sizes.
_MAX_CHAIN_ENTRIES, _MAX_REGRETS = 250_000, 1_000_000
_MIN_FIRST_NODES, _MAX_FIRST_NODES = 8, 300
# These methods seek the highest value in the model. Any other may depart from it on purpose.
_OPTIMAL_METHODS = ("value_iteration", "point_based")
_NEGLIGIBLE_SHARE = 1e-9


class ControllerNode(Record):
    """A node of a controller. The nodes are numbered from 0."""

    action: str
    share: float
    """This is its share of the controller's discounted steps in the model."""


class ControllerEdge(Record):
    """The node that a controller moves to after an observation and a reward."""

    source: int | None
    """This is null at the start of an episode."""
    observation: str | None
    reward: float | None
    """This is null at the start of an episode, and if the controller does not see the rewards."""
    target: int
    probability: float
    """This is the probability of the step from its source, in the model. An edge for which it is 0
    serves only to recover from a step that the model rules out."""


class PolicyGraph(Record):
    """A finite-state controller, which has an action for each node and an edge for each step."""

    format: Literal["unifilar.controller"] = "unifilar.controller"
    version: Literal[1] = 1
    hides_rewards: bool
    discount: float
    value: float
    """This is its exact discounted return in the model, from the start."""
    unreduced_nodes: int
    unreduced_value: float
    """This is the value of the controller that was extracted from the policy, before reduction."""
    agreement: float | None = None
    """If the policy falls back on a logged behaviour, this is the share of simulated steps at which
    the controller takes the policy's likeliest action."""
    nodes: list[ControllerNode]
    edges: list[ControllerEdge]


def build_policy_graph(
    policy: ModelPolicy, model: Transducer, discount: float, max_nodes: int
) -> PolicyGraph:
    """Reduce a policy to a controller of at most `max_nodes` nodes, and evaluate it in its model.

    Raises:
        InputError: If `max_nodes` is out of range, the model has too many transitions to list, or
            the policy falls back on a logged behaviour and reads measurements.
    """
    is_integer = isinstance(max_nodes, int | np.integer) and not isinstance(max_nodes, bool)
    if not (is_integer and 1 <= max_nodes <= MAX_CONTROLLER_NODES):
        raise InputError(
            f"The option max_nodes must be a whole number from 1 to {MAX_CONTROLLER_NODES}, not "
            f"{max_nodes!r}."
        )
    if policy.behaviour and (policy.behaviour.num_columns or model.emissions):
        raise InputError(
            "This policy falls back on a logged behaviour, and reads measurements. It has no "
            "controller, which would read only symbols."
        )
    model = expand_backoff(model) if model.emissions is None else discretise_emissions(model)
    evaluator = ControllerEvaluator(model, discount, policy.hides_rewards)
    size, prior = len(model.states), get_cached_filter(model).prior
    entries = size + np.mean([table.matrix.nnz for table in evaluator.tables[:-1]])
    # A large model gets up to twice as many nodes as usual, if the result may have that many.
    fitting = np.clip(max_nodes, _MAX_CHAIN_ENTRIES / entries, 2 * _MAX_CHAIN_ENTRIES / entries)
    fitting = min(fitting, math.sqrt(_MAX_REGRETS / evaluator.max_signals))
    capacity = int(np.clip(fitting, _MIN_FIRST_NODES, _MAX_FIRST_NODES))
    weights = np.array([prior.get(state, 0.0) + _NEGLIGIBLE_SHARE for state in range(size)])
    first = evaluator.evaluate(extract_controller(evaluator, policy, weights, capacity))
    is_faithful = policy.method not in _OPTIMAL_METHODS
    first = ControllerReducer(evaluator, _IMPROVEMENT_SHARE * _MAX_WORK, is_faithful).grow(
        first, policy.value or 0, capacity
    )
    reduced = ControllerReducer(evaluator, _MAX_WORK, is_faithful).reduce(first, max_nodes)
    nodes, edges = _name_parts(evaluator, reduced)
    agreement = None
    if policy.behaviour is not None:
        agreement = measure_agreement(evaluator, reduced.graph, policy, model)
    return PolicyGraph(
        hides_rewards=policy.hides_rewards,
        discount=discount,
        value=round_float_error(reduced.value),
        unreduced_nodes=len(first.graph.actions),
        unreduced_value=round_float_error(first.value),
        agreement=agreement,
        nodes=nodes,
        edges=edges,
    )


def _name_parts(
    evaluator: ControllerEvaluator, controller: EvaluatedLinks
) -> tuple[list[ControllerNode], list[ControllerEdge]]:
    """Return the nodes and the edges, numbered breadth first along the most probable edges."""
    (actions, links), visits = controller.graph, controller.visits
    totals, flows = np.append(evaluator.discount * visits.sum(axis=1), 1), np.zeros(links.shape)
    for table, rows in evaluator.group_rows(controller.graph):
        joint = evaluator.predict(table, rows, visits).sum(axis=1)
        flows[rows, : len(table.signals)] = joint.reshape(len(rows), len(table.signals))
    probabilities = flows / np.maximum(totals, 1e-300)[:, None]
    probabilities[probabilities < _NEGLIGIBLE_SHARE] = 0
    order, edges = [-1], []
    ids: dict[int, int] = {}
    for row in order:
        signals = evaluator.tables[-1 if row < 0 else actions[row]].signals
        for index in np.argsort(-probabilities[row, : len(signals)].round(6), kind="stable"):
            if (target := int(links[row, index])) not in ids:
                ids[target] = len(ids)
                order.append(target)
            (observation, reward), probability = signals[index], probabilities[row, index]
            step = {
                "observation": observation,
                "reward": reward,
                "probability": round_float_error(probability),
            }
            edges.append(ControllerEdge(source=ids.get(row), target=ids[target], **step))
    shares = visits.sum(axis=1) / visits.sum()
    nodes = [
        ControllerNode(
            action=evaluator.actions[actions[node]], share=round_float_error(shares[node])
        )
        for node in ids
    ]
    return nodes, edges
