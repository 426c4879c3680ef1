"""What follows from a machine alone: heatmaps, measures and the plan."""

from typing import get_args

from unifilar._episodes.log import Log
from unifilar._errors import InputError
from unifilar._inspection.heatmaps import heatmap_of
from unifilar._machines.bisimulation import Metric
from unifilar._machines.measures import measures_of
from unifilar._machines.planning import dijkstra_plan
from unifilar._pipelines.events import Artifact, Progress, Stage
from unifilar._pipelines.learning import Fit
from unifilar._specs.file_names import heatmap_file
from unifilar._specs.result import DataSummary, Result
from unifilar._verdict.verdict import judge


def analyse(fit: Fit, log: Log, discount: float, device: str) -> Stage[Result]:
    machine, omitted, plan = fit.machine, {}, None
    yield Progress("Computing bisimulation distances")
    for metric in get_args(Metric):
        try:
            heatmap = heatmap_of(machine, discount, metric)
        except InputError as error:
            omitted[f"bisimulation_{metric}"] = str(error)
        else:
            yield Artifact(heatmap_file(metric), heatmap.model_dump_json().encode())
    try:
        plan = dijkstra_plan(machine)
    except InputError as error:
        omitted["plan"] = str(error)
    return Result(
        states=len(machine.states),
        states_before_minimising=fit.states_before_minimising,
        data=DataSummary(
            episodes=log.episodes,
            steps=log.steps,
            recording=log.recording,
            actions=len({letter.action for letter in log.alphabet} - {None}),
            observations=len({letter.observation for letter in log.alphabet} - {None}),
        ),
        verdict=judge(machine, fit.checks),
        measures=measures_of(machine),
        bounds=fit.bounds,
        discount=discount,
        plan=plan,
        omitted=omitted,
        device=device,
    )
