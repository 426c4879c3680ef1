from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Query, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field

from unifilar import InputError
from unifilar._environments.catalogue import Uploaded
from unifilar._environments.registered import Registered, check_enabled
from unifilar._specs.result import Result
from unifilar._specs.run import RunSpec
from unifilar_server.dependencies import AllDatasets, AllRuns, Bell, EnabledEnvironments, OneRun
from unifilar_store import tables
from unifilar_store.runs import NotFoundError
from unifilar_store.tables import Status

router = APIRouter(prefix="/runs", tags=["runs"])


class _Stored(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Run(_Stored):
    id: str
    status: Status
    spec: RunSpec
    result: Result | None
    error: str | None
    stage: str | None = Field(description="What it is doing, or was doing when it stopped.")
    progress: float | None = Field(description="Of the stage, from 0 to 1.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class RunPage(BaseModel):
    runs: list[Run]
    total: int


class Curve(BaseModel):
    steps: list[int]
    values: list[float | None] = Field(description="Null where the value was not finite.")


class File(_Stored):
    name: str
    size: int


@router.post("", status_code=201)
def submit_run(
    spec: RunSpec,
    runs: AllRuns,
    datasets: AllDatasets,
    enabled: EnabledEnvironments,
    bell: Bell,
    afterwards: BackgroundTasks,
) -> Run:
    with _blaming("environment", spec.environment.kind, "id"):
        if isinstance(spec.environment, Uploaded):
            datasets.get(spec.environment.id)
        if isinstance(spec.environment, Registered):
            check_enabled(spec.environment.id, enabled)
    if spec.encoder.from_run is not None:
        with _blaming("encoder", "from_run"):
            _check_reuse(spec, runs.get(spec.encoder.from_run))
    run = runs.submit(spec)
    afterwards.add_task(bell.ring)
    return Run.model_validate(run)


@contextmanager
def _blaming(*field: str) -> Iterator[None]:
    try:
        yield
    except (InputError, NotFoundError) as error:
        problem = {"loc": ("body", *field), "msg": str(error), "type": "value_error"}
        raise RequestValidationError([problem]) from None


def _check_reuse(spec: RunSpec, source: tables.Run) -> None:
    if source.status != Status.SUCCEEDED:
        raise InputError(f"that run has not succeeded; its status is {source.status}")
    if not spec.has_data_of(RunSpec.model_validate(source.spec)):
        raise InputError(
            "that run has another environment, collection or seed, so its data differs"
        )


@router.get("")
def list_runs(
    runs: AllRuns,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> RunPage:
    """Newest first."""
    page, total = runs.newest(offset, limit)
    return RunPage(runs=[Run.model_validate(run) for run in page], total=total)


@router.get("/{id}")
def get_run(run: OneRun) -> Run:
    return Run.model_validate(run)


@router.post("/{id}/cancel")
def cancel_run(run: OneRun, runs: AllRuns) -> Run:
    """A run that has finished stays as it is."""
    return Run.model_validate(runs.cancel(run.id))


@router.get("/{id}/metrics")
def get_metrics(run: OneRun, runs: AllRuns) -> dict[str, Curve]:
    """Each curve so far, by name."""
    curves: dict[str, Curve] = {}
    for point in runs.metrics(run.id):
        curve = curves.setdefault(point.name, Curve(steps=[], values=[]))
        curve.steps.append(point.step)
        curve.values.append(point.value)
    return curves


@router.get("/{id}/artifacts")
def list_artifacts(run: OneRun, runs: AllRuns) -> list[File]:
    return [File.model_validate(artifact) for artifact in runs.artifacts(run.id)]


@router.get("/{id}/artifacts/{name}", response_class=Response)
def download_artifact(run: OneRun, name: str, runs: AllRuns) -> Response:
    headers = {"Content-Disposition": "attachment"}
    return Response(runs.read(run.id, name), headers=headers, media_type="application/octet-stream")
