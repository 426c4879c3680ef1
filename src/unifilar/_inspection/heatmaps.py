"""Bisimulation distances in display order."""

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from unifilar._learning.result import Heatmap
from unifilar._machines.bisimulation import Metric, solve_bisimulation
from unifilar._machines.machine import Machine


def heatmap_of(machine: Machine, discount: float, metric: Metric) -> Heatmap:
    distances, error = solve_bisimulation(machine, discount, metric)
    order = np.arange(len(distances))
    if distances.any():
        order = leaves_list(linkage(squareform(distances), "average"))
    return Heatmap(
        metric=metric,
        discount=discount,
        error=error,
        states=order.tolist(),
        distances=distances[np.ix_(order, order)].tolist(),
    )
