"""Routes that export a run's model, curves, report and headline figures."""

import math
from typing import Annotated

from fastapi import APIRouter, Query, Response

from unifilar._core import CurvePoint, FormattedResult, file_names
from unifilar._data import figures_to_frame, format_metrics_csv, format_safe_csv
from unifilar._learning import render_report
from unifilar._machines import (
    EXPORT_FORMATS,
    ExportName,
    ScreenFormat,
    ScreenPicture,
    export_picture,
)
from unifilar._runs import format_result
from unifilar_server import tasks
from unifilar_server.dependencies import InspectorDep, ModelDep, ProcessDep, RunDep
from unifilar_server.inspector import Inspector
from unifilar_server.responses import make_download
from unifilar_server.schema import Discount
from unifilar_store.errors import NotFoundError

router = APIRouter(prefix="/runs/{id}", tags=["exports"])

_SHARE_HELP = "A drawing shows the most frequent transitions, up to this fraction of the data."
_NAMES_HELP = "Whether to name each state by the histories that lead to it."


@router.get("/export/{format}", response_class=Response)
def export_model(
    inspector: InspectorDep,
    process: ProcessDep,
    model: ModelDep,
    format: ExportName,
    share: Annotated[float | None, Query(gt=0, le=1, description=_SHARE_HELP)] = None,
    names: Annotated[bool | None, Query(description=_NAMES_HELP)] = None,
    discount: Discount = None,
) -> Response:
    """Download the run's model in an export format. Only a .POMDP file uses the discount."""
    options = {"discount": inspector.resolve_discount(discount), "share": share, "names": names}
    content = process.call(tasks.export_model, model, format, **options)
    name = f"{inspector.run.id}-{model.kind}{EXPORT_FORMATS[format].suffixes[0]}"
    return make_download(name, content, EXPORT_FORMATS[format].media_type)


@router.post("/picture/{format}", response_class=Response)
def convert_picture(
    run: RunDep, process: ProcessDep, format: ScreenFormat, picture: ScreenPicture
) -> Response:
    """Download a graph that the dashboard has drawn for this run. Nothing is stored."""
    name = f"{run.id}-graph{EXPORT_FORMATS[format].suffixes[0]}"
    content = process.call(export_picture, picture, format)
    return make_download(name, content, EXPORT_FORMATS[format].media_type)


@router.get("/metrics.csv", response_class=Response)
def download_metrics(inspector: InspectorDep) -> Response:
    """Download every point of the run's curves as CSV."""
    return make_download(f"{inspector.run.id}-{file_names.METRICS}", _format_metrics(inspector))


@router.get("/report.html", response_class=Response)
def download_report(inspector: InspectorDep, process: ProcessDep) -> Response:
    """Download the run's report, as one HTML file that opens without a network."""
    run = inspector.run
    if run.spec["kind"] != "machine":
        raise NotFoundError("Only a run that learns a machine has a report.")
    names = (name for name in inspector.store.runs.get_files(run.id) if name.endswith(".json"))
    files = inspector.gather_files(names)
    files[file_names.METRICS] = _format_metrics(inspector).encode()
    return make_download(f"{run.id}-report.html", process.call(render_report, files), "text/html")


@router.get("/figures")
def get_figures(inspector: InspectorDep) -> FormattedResult:
    """Return the run's verdict and headline figures, worded as in the report and in Python."""
    figures = format_result(inspector.run.spec["kind"], inspector.get_result())
    if figures is None:
        raise NotFoundError("This kind of run has no headline figures.")
    return figures


@router.get("/figures.csv", response_class=Response)
def download_figures(inspector: InspectorDep) -> Response:
    """Download the run's headline figures as CSV."""
    content = format_safe_csv(figures_to_frame(get_figures(inspector)))
    return make_download(f"{inspector.run.id}-figures.csv", content)


def _format_metrics(inspector: Inspector) -> str:
    """Return a run's curve points as CSV, with NaN for each value that was stored as null."""
    return format_metrics_csv(
        CurvePoint(name, step, math.nan if value is None else value)
        for name, step, value in inspector.store.runs.get_metrics(inspector.run.id)
    )
