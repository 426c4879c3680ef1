"""A plan by either method. Value iteration gives a policy, so its plan is one way through it."""

from typing import Literal

from pydantic import Field

from unifilar._core import InputError, tidy
from unifilar._data import Transition
from unifilar._machines import (
    Machine,
    Plan,
    checked_start,
    dijkstra_plan,
    dijkstra_routes,
    plan_of,
    value_iteration,
    why_no_plan,
)

Method = Literal["dijkstra", "value_iteration"]


class Route(Plan):
    method: Method
    value: float | None = Field(
        description="For value iteration: the start's discounted return, or with a goal its "
        "discounted chance of arriving."
    )


def route_of(
    machine: Machine, method: Method, start: int | None, goal: int | None, discount: float
) -> Route:
    if method == "dijkstra":
        return Route(**dict(dijkstra_plan(machine, start, goal)), method=method, value=None)
    start = checked_start(machine, start, goal)
    if goal is None and (reason := why_no_plan(machine)):
        raise InputError(reason)
    if goal is not None:
        # This refuses a goal that cannot be reached.
        dijkstra_plan(machine, start, goal)
    solved = value_iteration(machine if goal is None else _paid_at(machine, goal), discount)
    taken = [t for t in machine.transitions if solved.best_actions.get(t.source) == t.action]
    steps = _best_way(machine, _reachable(taken, start), start, goal)
    value = 1.0 if start == goal else tidy(solved.values[start])
    return Route(**dict(plan_of(start, steps)), method=method, value=value)


def _paid_at(machine: Machine, goal: int) -> Machine:
    """Arriving pays 1 and ends the episode, and nothing else pays."""
    arrival, other = {"reward": 1.0, "target": None}, {"reward": 0.0}
    paid = (
        t.model_copy(update=arrival if t.target == goal else other) for t in machine.transitions
    )
    return machine.model_copy(update={"transitions": tuple(paid)})


def _reachable(transitions: list[Transition], start: int) -> list[Transition]:
    import networkx as nx

    graph = nx.DiGraph([(t.source, t.target) for t in transitions if t.target is not None])
    graph.add_node(start)
    reached = {start, *nx.descendants(graph, start)}
    return [t for t in transitions if t.source in reached and t.probability > 0]


def _best_way(
    machine: Machine, taken: list[Transition], start: int, goal: int | None
) -> list[Transition]:
    """The cheapest way, under the policy, to the goal or to the best reward that it can meet."""
    policy = machine.model_copy(update={"transitions": tuple(taken)})
    if start == goal or not taken:
        return []
    if goal is None and why_no_plan(policy):
        return [max((t for t in taken if t.source == start), key=lambda t: t.probability)]
    routes = dijkstra_routes(policy, goal)
    if start not in routes:
        raise InputError(f"at this discount, state {goal} is too far for value iteration to see")
    return routes[start]
