"""Routes that submit, list, annotate, cancel, resume and delete runs."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Body, Query
from pydantic import Field

from unifilar._runs import AnyResult, AnyRunSpec
from unifilar_server.admission import check_admissible, check_resumable
from unifilar_server.dependencies import AllowlistDep, RunDep, StoreDep
from unifilar_server.schema import (
    DetailsUpdate,
    IdempotencyKey,
    Limit,
    Offset,
    ResponseBody,
    Search,
    TagFilter,
)
from unifilar_store.queries import RunQuery, RunSort
from unifilar_store.tables import Status

router = APIRouter(prefix="/runs", tags=["runs"])

_WAITING_FOR_GPU = "Waiting for a worker with a GPU; none is connected"

_SpecBody = Annotated[AnyRunSpec, Body()]
_SOURCE_HELP = "The id of a dataset or a run. Only the runs that build on it are listed."
_Source = Annotated[str | None, Query(pattern=r"^[0-9a-f]{1,32}$", description=_SOURCE_HELP)]
_Kind = Annotated[str | None, Query(pattern=r"^[a-z-]{1,40}$", description="The spec's kind.")]


class Run(ResponseBody):
    id: str
    status: Status
    spec: AnyRunSpec
    experiment: str | None
    """The id of the experiment that the run belongs to, if any."""
    result: AnyResult | None = Field(union_mode="left_to_right")
    """The result. It is null until the run has succeeded."""
    error: str | None
    """The reason why the run failed, if it did."""
    stage: str | None
    """What the run is doing, or what it was doing when it stopped."""
    progress: float | None
    """The fraction of the current stage that is done, from 0 to 1."""
    seconds_left: float | None
    """The estimated time left in the current stage, at its rate so far."""
    tags: list[str]
    notes: str
    waiting_for_gpu: bool = False
    """Whether the run needs a GPU while no worker has one."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    seconds: float | None
    """The total duration of all its attempts. It is null until the run has finished."""


class RunPage(ResponseBody):
    runs: list[Run]
    total: int
    """The number of matching runs on all pages."""


@router.post("", status_code=201)
def submit_run(
    spec: _SpecBody, store: StoreDep, allowlist: AllowlistDep, key: IdempotencyKey = None
) -> Run:
    """Queue a run. If the spec cannot be run, the status is 422 and the error names the field."""
    check_admissible(spec, store, allowlist)
    run = store.runs.submit(spec, key)
    store.notifier.notify_in_background(gpu=spec.gpu)
    return get_run(run, store)


@router.get("")
def list_runs(
    store: StoreDep,
    offset: Offset = 0,
    limit: Limit = 50,
    search: Search = "",
    status: Status | None = None,
    tag: TagFilter = None,
    sort: RunSort = "created",
    descending: bool = True,
    source: _Source = None,
    kind: _Kind = None,
) -> RunPage:
    """List the runs that match a search, one page at a time.

    Runs of experiments are left out, unless `source` is given.
    """
    rows, total = store.runs.get_page(
        RunQuery(search, status, tag, sort, descending, source, kind), offset, limit
    )
    return RunPage(runs=[get_run(row, store) for row in rows], total=total)


@router.get("/tags")
def list_tags(store: StoreDep) -> dict[str, int]:
    """Return each tag that is in use, with the number of runs that have it."""
    return store.annotations.count_tags()


@router.get("/{id}")
def get_run(run: RunDep, store: StoreDep) -> Run:
    """Return a run's spec, status and progress, and its result once it has one."""
    response = Run.model_validate(run)
    if run.status != Status.RUNNING:
        response.seconds_left = None
    if run.is_queued_for_gpu and not store.workers.any_gpu():
        response.waiting_for_gpu, response.stage = True, _WAITING_FOR_GPU
    return response


@router.patch("/{id}")
def update_run(run: RunDep, update: DetailsUpdate, store: StoreDep) -> Run:
    """Change a run's name, notes or tags. A run of an experiment cannot be renamed."""
    store.annotations.update_run(run.id, update.tag_change, *update.text_changes)
    return get_run(store.runs.get(run.id), store)


@router.delete("/{id}", status_code=204)
def delete_run(run: RunDep, store: StoreDep) -> None:
    """Delete a run and its files, and stop it if it is running.

    The status is 409 if the run belongs to an experiment, or if an unfinished run needs it.
    """
    store.deleter.delete_run(run)


@router.post("/{id}/cancel")
def cancel_run(run: RunDep, store: StoreDep) -> Run:
    """Cancel a queued or running run. A run that has finished stays unchanged."""
    return get_run(store.runs.cancel(run.id), store)


@router.post("/{id}/resume")
def resume_run(run: RunDep, store: StoreDep) -> Run:
    """Queue a failed or cancelled run again. It continues from its checkpoint, if it has one."""
    check_resumable(run, store)
    resumed = store.runs.resume(run.id)
    store.notifier.notify_in_background(gpu=resumed.is_queued_for_gpu)
    return get_run(resumed, store)
