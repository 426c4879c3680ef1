from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Body, Response
from pydantic import BaseModel, ConfigDict, Field

from unifilar._specs.agent_result import AgentResult, Recordings
from unifilar._specs.file_names import EPISODES_FILE, STUDY_FILE
from unifilar._specs.invariance_result import InvarianceResult
from unifilar._specs.kinds import AnyRunSpec
from unifilar._specs.misa import MisaResult
from unifilar._specs.result import Result
from unifilar._specs.run import RunSpec
from unifilar._specs.study import Study
from unifilar_server.admission import blaming, check_environment, check_pixel_run, check_reuse
from unifilar_server.dependencies import (
    AllDatasets,
    AllRuns,
    AllWorkers,
    Bell,
    EnabledEnvironments,
    Limit,
    Offset,
    OneRun,
)
from unifilar_store import tables
from unifilar_store.tables import Status
from unifilar_store.workers import Workers

router = APIRouter(prefix="/runs", tags=["runs"])

_NO_GPU = "Waiting for a worker with a GPU; none is connected"


class _Stored(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Run(_Stored):
    id: str
    status: Status
    spec: AnyRunSpec
    experiment: str | None = Field(description="The id of the experiment that it is part of.")
    result: Result | AgentResult | InvarianceResult | MisaResult | None
    error: str | None
    stage: str | None = Field(description="What it is doing, or was doing when it stopped.")
    progress: float | None = Field(description="Of the stage, from 0 to 1.")
    waiting_for_gpu: bool = Field(default=False, description="It needs one, and no worker has one.")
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
    spec: Annotated[AnyRunSpec, Body()],
    runs: AllRuns,
    workers: AllWorkers,
    datasets: AllDatasets,
    enabled: EnabledEnvironments,
    bell: Bell,
    afterwards: BackgroundTasks,
) -> Run:
    with blaming("environment", spec.environment.kind, "id"):
        check_environment(spec, datasets, enabled)
        if spec.environment.kind == "pixel-run":
            check_pixel_run(runs.get(spec.environment.id))
    if isinstance(spec, RunSpec) and spec.encoder.from_run is not None:
        with blaming("encoder", "from_run"):
            check_reuse(spec, runs.get(spec.encoder.from_run))
    run = runs.submit(spec)
    afterwards.add_task(bell.ring, gpu=spec.gpu)
    return _shown(run, workers)


@router.get("")
def list_runs(
    runs: AllRuns,
    workers: AllWorkers,
    offset: Offset = 0,
    limit: Limit = 50,
) -> RunPage:
    """Newest first. An experiment lists its own runs, so they are left out."""
    page, total = runs.newest(offset, limit)
    return RunPage(runs=[_shown(run, workers) for run in page], total=total)


@router.get("/{id}")
def get_run(run: OneRun, workers: AllWorkers) -> Run:
    return _shown(run, workers)


@router.post("/{id}/cancel")
def cancel_run(run: OneRun, runs: AllRuns) -> Run:
    """A run that has finished stays as it is."""
    return Run.model_validate(runs.cancel(run.id))


@router.post("/{id}/resume")
def resume_run(
    run: OneRun, runs: AllRuns, workers: AllWorkers, bell: Bell, afterwards: BackgroundTasks
) -> Run:
    """Queues a failed or cancelled run again. It goes on from its checkpoint, if it has one."""
    resumed = runs.resume(run.id)
    afterwards.add_task(bell.ring, gpu=resumed.wants_gpu)
    return _shown(resumed, workers)


@router.get("/{id}/metrics")
def get_metrics(run: OneRun, runs: AllRuns) -> dict[str, Curve]:
    """Each curve so far, by name."""
    curves: dict[str, Curve] = {}
    for point in runs.metrics(run.id):
        curve = curves.setdefault(point.name, Curve(steps=[], values=[]))
        curve.steps.append(point.step)
        curve.values.append(point.value)
    return curves


@router.get("/{id}/episodes", response_model=Recordings)
def get_episodes(run: OneRun, runs: AllRuns) -> Response:
    """A trained agent's recorded episodes."""
    return Response(runs.read(run.id, EPISODES_FILE), media_type="application/json")


@router.get("/{id}/study", response_model=Study)
def get_study(run: OneRun, runs: AllRuns) -> Response:
    """A pixel agent's films, paths and map of states."""
    return Response(runs.read(run.id, STUDY_FILE), media_type="application/json")


@router.get("/{id}/artifacts")
def list_artifacts(run: OneRun, runs: AllRuns) -> list[File]:
    return [File.model_validate(artifact) for artifact in runs.artifacts(run.id)]


@router.get("/{id}/artifacts/{name}", response_class=Response)
def download_artifact(run: OneRun, name: str, runs: AllRuns) -> Response:
    headers = {"Content-Disposition": "attachment"}
    kind = "image/png" if name.endswith(".png") else "application/octet-stream"
    return Response(runs.read(run.id, name), headers=headers, media_type=kind)


def _shown(run: tables.Run, workers: Workers) -> Run:
    shown = Run.model_validate(run)
    if run.wants_gpu and not workers.any_gpu():
        shown.waiting_for_gpu, shown.stage = True, _NO_GPU
    return shown
