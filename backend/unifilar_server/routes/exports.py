import json
import math
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from unifilar._core import Point, file_names
from unifilar._data import RawEpisodes, metrics_sheet, sheet
from unifilar._inspection import Heatmap, heatmap_sheet
from unifilar._learning import report
from unifilar._machines import (
    EXPORTS,
    ExportName,
    Machine,
    Metric,
    Score,
    label_log,
    read_for,
    score_log,
)
from unifilar_server.dependencies import (
    AllDatasets,
    AllRuns,
    Discount,
    Inspecting,
    OneMachine,
    OneRun,
)
from unifilar_store.datasets import Datasets
from unifilar_store.errors import NotFoundError
from unifilar_store.runs import Runs
from unifilar_store.tables import Run

router = APIRouter(prefix="/runs/{id}", tags=["exports"])

_DatasetId = Annotated[str, Query(description="The id of an uploaded log.")]


def _download(run: Run, name: str, text: str, kind: str = "text/plain") -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{run.id}-{name}"'}
    return Response(text, headers=headers, media_type=kind)


@router.get("/export/{format}", response_class=Response)
def export_machine(run: OneRun, machine: OneMachine, format: ExportName) -> Response:
    """A .POMDP file gets the run's discount."""
    text = machine.export(format, discount=_result(run)["discount"])
    return _download(run, f"machine{EXPORTS[format].suffixes[0]}", text)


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
    run: OneRun, machine: OneMachine, datasets: AllDatasets, dataset: _DatasetId
) -> Response:
    """For each row of a log: the state after it, its probability, and any flag."""
    labels = label_log(machine, _log(machine, datasets, dataset))
    return _download(run, "labels.csv", sheet(labels), "text/csv")


@router.get("/score")
def score_dataset(machine: OneMachine, datasets: AllDatasets, dataset: _DatasetId) -> Score:
    return score_log(machine, _log(machine, datasets, dataset))


def _result(run: Run) -> dict[str, Any]:
    if run.result is None:
        raise NotFoundError(f"this run has no result; its status is {run.status}")
    return run.result


def _metrics(run: Run, runs: Runs) -> str:
    return metrics_sheet(
        Point(p.name, p.step, math.nan if p.value is None else p.value)
        for p in runs.metrics(run.id)
    )


def _log(machine: Machine, datasets: Datasets, dataset_id: str) -> RawEpisodes:
    dataset = datasets.get(dataset_id)
    file, inputs = datasets.files(dataset)
    return read_for(machine, file, dataset.reading, inputs)
