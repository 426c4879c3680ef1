"""Bisimulation distances in display order."""

from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from unifilar._core import Record
from unifilar._data import sheet
from unifilar._machines import Machine, Metric, solve_bisimulation


class Heatmap(Record):
    version: Literal[1] = 1
    metric: Metric
    discount: float
    error: float = Field(description="No distance is further than this from the exact one.")
    states: list[int] = Field(description="Ids in display order, with similar states together.")
    distances: list[list[float]] = Field(description="Rows and columns in the order of `states`.")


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


def heatmap_sheet(heatmap: Heatmap) -> str:
    names = ["state", *map(str, heatmap.states)]
    rows = [[state, *row] for state, row in zip(heatmap.states, heatmap.distances, strict=True)]
    return sheet(pl.DataFrame(rows, names, orient="row"))
