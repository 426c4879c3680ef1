"""Exact optimal transport between two small distributions."""

import numpy as np

from unifilar._core import Floats, Ints, compiled

# Masses below this, and cost differences below this share of the largest, are rounding.
_TINY = 1e-14


@compiled
def transport(
    supply: Floats, demand: Floats, cost: Floats, flow: Floats, work: Floats, came_from: Ints
) -> float:
    """The least cost of moving ``supply`` onto ``demand``; the plan is left in ``flow``.

    Successive shortest paths. ``work`` (2 rows) and ``came_from`` are scratch space with a column
    for each source and sink, so that millions of calls allocate nothing.
    """
    sources, sinks = len(supply), len(demand)
    slack = 0.0
    for i in range(sources):
        work[0, i] = supply[i]
        for j in range(sinks):
            slack = max(slack, _TINY * cost[i, j])
            flow[i, j] = 0.0
    for j in range(sinks):
        work[0, sources + j] = demand[j]

    while True:
        _shortest_paths(sources, sinks, cost, slack, flow, work, came_from)
        sink, nearest = -1, np.inf
        for node in range(sources, sources + sinks):
            if work[0, node] > _TINY and work[1, node] < nearest:
                sink, nearest = node, work[1, node]
        if sink < 0:
            break
        _augment(sources, sink, flow, work, came_from)

    total = 0.0
    for i in range(sources):
        for j in range(sinks):
            total += flow[i, j] * cost[i, j]
    return total


@compiled
def _shortest_paths(
    sources: int,
    sinks: int,
    cost: Floats,
    slack: float,
    flow: Floats,
    work: Floats,
    came_from: Ints,
) -> None:
    """Bellman-Ford from the sources with mass left (``work[0]``), into ``work[1]``."""
    for node in range(sources + sinks):
        work[1, node] = 0.0 if node < sources and work[0, node] > _TINY else np.inf
        came_from[node] = -1
    for _ in range(sources + sinks):
        for i in range(sources):
            for j in range(sinks):
                if work[1, i] + cost[i, j] < work[1, sources + j] - slack:
                    work[1, sources + j] = work[1, i] + cost[i, j]
                    came_from[sources + j] = i
        improved = False
        for i in range(sources):
            for j in range(sinks):
                if flow[i, j] > _TINY and work[1, sources + j] - cost[i, j] < work[1, i] - slack:
                    work[1, i] = work[1, sources + j] - cost[i, j]
                    came_from[i] = sources + j
                    improved = True
        if not improved:
            return


@compiled
def _augment(sources: int, sink: int, flow: Floats, work: Floats, came_from: Ints) -> None:
    """Send as much as fits along the path that ends at ``sink``."""
    amount, source = work[0, sink], came_from[sink]
    for length in range(sources + 1):
        if came_from[source] < 0:
            break
        if length == sources:
            raise ArithmeticError("rounding made a cycle in a transport plan")
        amount = min(amount, flow[source, came_from[source] - sources])
        source = came_from[came_from[source]]
    amount = min(amount, work[0, source])
    work[0, source] -= amount
    work[0, sink] -= amount
    node = sink
    while node >= 0:
        source = came_from[node]
        flow[source, node - sources] += amount
        node = came_from[source]
        if node >= 0:
            flow[source, node - sources] -= amount
