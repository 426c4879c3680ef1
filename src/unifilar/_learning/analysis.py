"""What follows from a machine alone: heatmaps, measures and the plan."""

from typing import get_args

from unifilar._core import file_names
from unifilar._core.errors import InputError
from unifilar._core.events import Artifact, Progress, Stage
from unifilar._data.episodes import Episodes
from unifilar._inspection.heatmaps import heatmap_of
from unifilar._learning.diagnostics.verdict import judge
from unifilar._learning.fitting import Fit
from unifilar._learning.result import DataSummary, Result
from unifilar._machines.bisimulation import Metric
from unifilar._machines.measures import measures_of
from unifilar._machines.planning import dijkstra_plan


def analyse(fit: Fit, episodes: Episodes, discount: float, device: str) -> Stage[Result]:
    machine, omitted, plan = fit.machine, {}, None
    yield Progress("Computing bisimulation distances")
    for metric in get_args(Metric):
        try:
            heatmap = heatmap_of(machine, discount, metric)
        except InputError as error:
            omitted[f"bisimulation_{metric}"] = str(error)
        else:
            yield Artifact(file_names.heatmap(metric), heatmap.model_dump_json().encode())
    try:
        plan = dijkstra_plan(machine)
    except InputError as error:
        omitted["plan"] = str(error)
    return Result(
        states=len(machine.states),
        states_before_minimising=fit.states_before_minimising,
        data=DataSummary(
            episodes=episodes.count,
            steps=episodes.steps,
            recording=episodes.recording,
            actions=len({letter.action for letter in episodes.alphabet} - {None}),
            observations=len({letter.observation for letter in episodes.alphabet} - {None}),
        ),
        verdict=judge(machine, fit.checks),
        measures=measures_of(machine),
        bounds=fit.bounds,
        discount=discount,
        plan=plan,
        omitted=omitted,
        device=device,
    )
