"""The distances and merges of a machine that is too large to analyse while someone waits."""

from unifilar._core import file_names
from unifilar._core.events import Artifact, Events, Progress
from unifilar._inspection.heatmaps import heatmap_of
from unifilar._inspection.merging import merges_of
from unifilar._machines.bisimulation import Metric
from unifilar._machines.machine import Machine


def run(machine: Machine, metric: Metric, discount: float) -> Events:
    yield Progress("Computing bisimulation distances")
    heatmap = heatmap_of(machine, discount, metric)
    yield Artifact(file_names.heatmap(metric), heatmap.model_dump_json().encode())
    yield Progress("Merging states")
    yield Artifact(file_names.MERGES, merges_of(machine, heatmap).model_dump_json().encode())
