from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Body
from pydantic import BaseModel, ConfigDict, Field

from unifilar._runs import AnyResult, AnyRunSpec
from unifilar_server.admission import EnabledByOperator, admit, check_resumable
from unifilar_server.dependencies import (
    AllAnnotations,
    AllDatasets,
    AllRuns,
    AllWorkers,
    Bell,
    IdempotencyKey,
    Limit,
    Offset,
    OneRun,
    Removing,
    Search,
    Tagging,
    WithTag,
    line,
)
from unifilar_store import tables
from unifilar_store.listing import Listing, Sort
from unifilar_store.tables import Status
from unifilar_store.workers import Workers

router = APIRouter(prefix="/runs", tags=["runs"])

_NO_GPU = "Waiting for a worker with a GPU; none is connected"


class Run(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    status: Status
    spec: AnyRunSpec
    experiment: str | None = Field(description="The id of the experiment that it is part of.")
    result: AnyResult | None = Field(union_mode="left_to_right")
    error: str | None
    stage: str | None = Field(description="What it is doing, or was doing when it stopped.")
    progress: float | None = Field(description="Of the stage, from 0 to 1.")
    seconds_left: float | None = Field(description="Of the stage, at its pace so far.")
    tags: list[str]
    notes: str
    waiting_for_gpu: bool = Field(default=False, description="It needs one, and no worker has one.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    seconds: float | None = Field(description="Of all its attempts, once it has ended.")


class RunPage(BaseModel):
    runs: list[Run]
    total: int


class Annotation(Tagging):
    """A part that is left out stays as it is."""

    name: Annotated[str, line(1, 200)] | None = None
    notes: str | None = Field(default=None, max_length=20_000, pattern=r"^[^\x00]*$")


@router.post("", status_code=201)
def submit_run(
    spec: Annotated[AnyRunSpec, Body()],
    runs: AllRuns,
    workers: AllWorkers,
    datasets: AllDatasets,
    enabled: EnabledByOperator,
    bell: Bell,
    key: IdempotencyKey = None,
) -> Run:
    admit(spec, runs, datasets, enabled)
    run = runs.submit(spec, key)
    bell.ring_soon(gpu=spec.gpu)
    return _shown(run, workers)


@router.get("")
def list_runs(
    runs: AllRuns,
    workers: AllWorkers,
    offset: Offset = 0,
    limit: Limit = 50,
    search: Search = "",
    status: Status | None = None,
    tag: WithTag = None,
    sort: Sort = "created",
    descending: bool = True,
) -> RunPage:
    """An experiment lists its own runs, so they are left out."""
    page, total = runs.page(Listing(search, status, tag, sort, descending), offset, limit)
    return RunPage(runs=[_shown(run, workers) for run in page], total=total)


@router.get("/tags")
def list_tags(annotations: AllAnnotations) -> dict[str, int]:
    """Each tag in use, and how many runs have it."""
    return annotations.tags()


@router.get("/{id}")
def get_run(run: OneRun, workers: AllWorkers) -> Run:
    return _shown(run, workers)


@router.patch("/{id}")
def annotate_run(
    run: OneRun, change: Annotation, annotations: AllAnnotations, runs: AllRuns, workers: AllWorkers
) -> Run:
    annotations.change(run.id, change.tag_change, change.notes, change.name)
    return _shown(runs.get(run.id), workers)


@router.delete("/{id}", status_code=204)
def delete_run(run: OneRun, removal: Removing) -> None:
    """With its files. It is stopped first if need be."""
    removal.remove_run(run)


@router.post("/{id}/cancel")
def cancel_run(run: OneRun, runs: AllRuns, workers: AllWorkers) -> Run:
    """A run that has finished stays as it is."""
    return _shown(runs.cancel(run.id), workers)


@router.post("/{id}/resume")
def resume_run(
    run: OneRun, runs: AllRuns, datasets: AllDatasets, workers: AllWorkers, bell: Bell
) -> Run:
    """Queues a failed or cancelled run again. It goes on from its checkpoint, if it has one."""
    check_resumable(run, datasets)
    resumed = runs.resume(run.id)
    bell.ring_soon(gpu=resumed.wants_gpu)
    return _shown(resumed, workers)


def _shown(run: tables.Run, workers: Workers) -> Run:
    shown = Run.model_validate(run)
    if run.status != Status.RUNNING:
        shown.seconds_left = None
    if run.wants_gpu and not workers.any_gpu():
        shown.waiting_for_gpu, shown.stage = True, _NO_GPU
    return shown
