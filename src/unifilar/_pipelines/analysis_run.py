"""The distances and merges of a machine that is too large to analyse while someone waits."""

from unifilar._inspection.heatmaps import heatmap_of
from unifilar._inspection.merging import merges_of
from unifilar._machines.bisimulation import Metric
from unifilar._machines.machine import Machine
from unifilar._pipelines.events import Artifact, Events, Progress
from unifilar._specs.file_names import MERGES_FILE, heatmap_file


def run(machine: Machine, metric: Metric, discount: float) -> Events:
    yield Progress("Computing bisimulation distances")
    heatmap = heatmap_of(machine, discount, metric)
    yield Artifact(heatmap_file(metric), heatmap.model_dump_json().encode())
    yield Progress("Merging states")
    yield Artifact(MERGES_FILE, merges_of(machine, heatmap).model_dump_json().encode())
