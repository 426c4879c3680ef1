"""Plans, and finding the most probable one with Dijkstra's algorithm (Dijkstra, 1959).

This is the planner of section 5.3 of Zhang et al. (2019). It assumes that it can choose a random
outcome, so its plans are optimal only in deterministic systems.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Literal

from pydantic import Field

from unifilar._core import InputError, Record
from unifilar._data import Outcome, Transducer, Transition, get_outcome, group_transitions
from unifilar._machines.grouping import group_by
from unifilar._machines.structure.markov_chain import start_distribution

PolicyMethod = Literal[
    "dijkstra", "value_iteration", "point_based", "dqn", "supported_plan", "behaviour_cloning"
]

# A step of a plan costs minus the logarithm of its probability, plus this constant, so that the
# shortest of several equally probable plans wins.
STEP_COST = 1e-6
NO_ACTIONS_MESSAGE = "This process takes no actions, so there is nothing to plan."
# In the search graph, every transition that earns the highest reward leads to this node.
_REWARD_NODE = -1


class Plan(Record):
    """A sequence of actions, with the outcomes that it relies on."""

    actions: list[str]
    states: list[int]
    """The start state, then the state after each action. A termination is not listed."""
    steps: list[Transition]
    """The transition that each action is expected to take."""
    reward: float
    """The sum of the rewards, if every step goes as planned."""
    probability: float
    """The probability that every step goes as planned."""
    method: PolicyMethod = "dijkstra"
    """The method that computed the policy which this plan follows."""
    value: float | None = None
    """The policy's discounted return in the model or, given a goal state, its discounted
    probability of arriving there. It is null for Dijkstra's algorithm and the DQN."""
    hidden_states: list[int] | None = Field(default=None, exclude_if=lambda value: value is None)
    """The path through the hidden states, if the policy acts on a generator of measurements. Each
    step's observation then gives the typical readings of the hidden state that it enters."""


def make_plan(
    start: int, steps: list[Transition], method: PolicyMethod, value: float | None = None
) -> Plan:
    """Return the plan that takes these transitions from the state `start`."""
    return Plan(
        actions=[step.action or "" for step in steps],
        states=[start, *(step.target for step in steps if step.target is not None)],
        steps=steps,
        reward=math.fsum(step.reward for step in steps),
        probability=math.prod(step.probability for step in steps),
        method=method,
        value=value,
    )


def find_planning_obstacle(model: Transducer) -> str | None:
    """Return a sentence that says why the model has no reward to plan for, or None if it has."""
    if all(t.action is None for t in model.transitions):
        return NO_ACTIONS_MESSAGE
    utility = make_goal_utility(model)
    if len({utility(get_outcome(t)) for t in model.transitions}) == 1:
        return "Every step in the data gave the same reward, so there is no goal to plan for."
    return None


def make_goal_utility(model: Transducer) -> Callable[[Outcome], float]:
    """Return the function that ranks outcomes as goals, which is usually their reward.

    If every step has the same reward, the goal is to terminate the episode where that reward is
    negative, and to continue it where that reward is positive.
    """
    if len({t.reward for t in model.transitions}) > 1:
        return lambda outcome: outcome[1]
    return lambda outcome: -outcome[1] if outcome[2] else 0.0


def resolve_start_state(model: Transducer, start: int | None, goal: int | None) -> int:
    """Check that both states exist, and return `start` or else the most likely start state."""
    last = len(model.states) - 1
    for name, state in (("start", start), ("goal", goal)):
        if state is not None and not 0 <= state <= last:
            raise InputError(f"The {name} must be a state from 0 to {last}, not {state}.")
    return int(start_distribution(model).argmax()) if start is None else start


def dijkstra_plan(machine: Transducer, start: int | None = None, goal: int | None = None) -> Plan:
    """Return the most probable path from the state `start` to the state `goal`.

    By default, it runs from the most likely start state to a transition with the highest reward.
    """
    start = resolve_start_state(machine, start, goal)
    routes = dijkstra_routes(machine, goal)
    if start not in routes and start != goal:
        destination = "The highest reward" if goal is None else f"State {goal}"
        raise InputError(f"{destination} cannot be reached from state {start}.")
    return make_plan(start, routes.get(start, []), "dijkstra")


def dijkstra_routes(
    machine: Transducer, goal: int | None = None, step_cost: float = STEP_COST
) -> dict[int, list[Transition]]:
    """Return the most probable path to the goal from every state that has one.

    Args:
        machine: A machine with actions.
        goal: The state to reach. By default, the goal is any transition with the highest reward.
        step_cost: A cost in nats for each step. A higher one favours shorter paths.

    Raises:
        InputError: If the machine has no actions, or has neither a goal nor a reward to plan for.
    """
    # NetworkX is slow to import, and most processes never plan.
    import networkx as nx

    obstacle = find_planning_obstacle(machine)
    if obstacle and (goal is None or obstacle == NO_ACTIONS_MESSAGE):
        raise InputError(obstacle)
    utility = make_goal_utility(machine)
    highest = max(utility(get_outcome(t)) for t in machine.transitions) if goal is None else None

    def find_target(transition: Transition) -> int | None:
        return _REWARD_NODE if utility(get_outcome(transition)) == highest else transition.target

    # The edges are reversed, so that one search from the goal serves every state.
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from([_REWARD_NODE, *range(len(machine.states))])
    for (source, _), row in group_transitions(machine).items():
        for target, transitions in group_by(row, find_target).items():
            if target is None:
                continue
            cost = step_cost - math.log(min(1, sum(t.probability for t in transitions)))
            if not graph.has_edge(target, source) or cost < graph.edges[target, source]["weight"]:
                step = max(transitions, key=lambda t: t.probability)
                graph.add_edge(target, source, weight=cost, step=step)
    paths = nx.single_source_dijkstra_path(graph, _REWARD_NODE if goal is None else goal)
    return {
        state: [graph.edges[edge]["step"] for edge in pairwise(path)][::-1]
        for state, path in paths.items()
        if len(path) > 1
    }
