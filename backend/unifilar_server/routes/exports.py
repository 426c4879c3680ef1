import json
import math
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel

from unifilar._core import Point, file_names
from unifilar._data import RawEpisodes, metrics_sheet, sheet
from unifilar._inspection import Heatmap, heatmap_sheet
from unifilar._learning import report
from unifilar._machines import (
    EXPORTS,
    USUAL_FALSE_ALARMS,
    ExportName,
    Generator,
    Machine,
    Metric,
    Score,
    label_episodes,
    label_log,
    read_for,
    score_log,
)
from unifilar_server.dependencies import (
    AllDatasets,
    AllRuns,
    Discount,
    Inspecting,
    OneRun,
)
from unifilar_store.datasets import Datasets
from unifilar_store.errors import NotFoundError
from unifilar_store.runs import Runs
from unifilar_store.tables import Run

router = APIRouter(prefix="/runs/{id}", tags=["exports"])

_DatasetId = Annotated[str, Query(description="The id of an uploaded log.")]
_FalseAlarms = Annotated[float, Query(gt=0, lt=1, description="Among normal episodes.")]


def _model(
    run: OneRun, inspector: Inspecting, model: Literal["machine", "generator"] = "machine"
) -> Machine | Generator:
    return inspector.machine(run) if model == "machine" else inspector.generator(run)


_OneModel = Annotated[Machine | Generator, Depends(_model)]


class Alarms(BaseModel):
    episodes: int
    anomalous: int
    warnings: list[str]


def _download(run: Run, name: str, content: str | bytes, kind: str = "text/plain") -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{run.id}-{name}"'}
    return Response(content, headers=headers, media_type=kind)


@router.get("/export/{format}", response_class=Response)
def export_machine(
    run: OneRun,
    model: _OneModel,
    format: ExportName,
    share: Annotated[
        float | None, Query(gt=0, le=1, description="Of the data, in a drawing.")
    ] = None,
    names: Annotated[bool | None, Query(description="Of states, by their histories.")] = None,
) -> Response:
    """A .POMDP file gets the run's discount."""
    content = model.export(format, discount=_result(run)["discount"], share=share, names=names)
    name = model.format.removeprefix("unifilar.") + EXPORTS[format].suffixes[0]
    return _download(run, name, content, EXPORTS[format].media_type)


@router.get("/bisimulation.csv", response_class=Response)
def export_bisimulation(
    run: OneRun, inspector: Inspecting, metric: Metric = "reward", discount: Discount = None
) -> Response:
    heatmap = Heatmap.model_validate_json(inspector.heatmap(run, metric, discount))
    return _download(run, f"bisimulation-{metric}.csv", heatmap_sheet(heatmap), "text/csv")


@router.get("/metrics.csv", response_class=Response)
def export_metrics(run: OneRun, runs: AllRuns) -> Response:
    return _download(run, file_names.METRICS, _metrics(run, runs), "text/csv")


@router.get("/report.html", response_class=Response)
def export_report(run: OneRun, runs: AllRuns) -> Response:
    """One file that opens with no network."""
    if run.spec["kind"] != "machine":
        raise NotFoundError("only a run that learns a machine has a report")
    files = {
        file_names.RESULT: json.dumps(_result(run)).encode(),
        file_names.SPEC: json.dumps(run.spec, indent=1, ensure_ascii=False).encode(),
        file_names.METRICS: _metrics(run, runs).encode(),
    }
    names = [one.name for one in runs.artifacts(run.id) if one.name.endswith(".json")]
    files |= {name: runs.read(run.id, name) for name in names}
    return _download(run, "report.html", report(files), "text/html")


@router.get("/labels.csv", response_class=Response)
def label_dataset(
    run: OneRun,
    model: _OneModel,
    datasets: AllDatasets,
    dataset: _DatasetId,
    by: Literal["step", "episode"] = "step",
    false_alarms: _FalseAlarms = USUAL_FALSE_ALARMS,
) -> Response:
    """For each row of a log, its state, probability and flag; or for each episode, a verdict."""
    log = _log(model, datasets, dataset)
    labels = label_log(model, log) if by == "step" else label_episodes(model, log, false_alarms)
    return _download(run, "labels.csv", sheet(labels), "text/csv")


@router.get("/alarms")
def count_alarms(
    model: _OneModel,
    datasets: AllDatasets,
    dataset: _DatasetId,
    false_alarms: _FalseAlarms = USUAL_FALSE_ALARMS,
) -> Alarms:
    """How many of a log's episodes are anomalous, with any doubt about the threshold."""
    log = _log(model, datasets, dataset)
    known = len(log.remarks.warnings)
    anomalous = label_episodes(model, log, false_alarms)["anomalous"]
    return Alarms(
        episodes=len(anomalous),
        anomalous=int(anomalous.sum()),
        warnings=log.remarks.warnings[known:],
    )


@router.get("/score")
def score_dataset(model: _OneModel, datasets: AllDatasets, dataset: _DatasetId) -> Score:
    return score_log(model, _log(model, datasets, dataset))


def _result(run: Run) -> dict[str, Any]:
    if run.result is None:
        raise NotFoundError(f"this run has no result; its status is {run.status}")
    return run.result


def _metrics(run: Run, runs: Runs) -> str:
    return metrics_sheet(
        Point(p.name, p.step, math.nan if p.value is None else p.value)
        for p in runs.metrics(run.id)
    )


def _log(machine: Machine | Generator, datasets: Datasets, dataset_id: str) -> RawEpisodes:
    dataset = datasets.get(dataset_id)
    file, inputs = datasets.files(dataset)
    return read_for(machine, file, dataset.reading, inputs)
