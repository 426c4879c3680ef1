"""The route that lists the workers and the queue."""

from datetime import datetime

from fastapi import APIRouter

from unifilar_server.dependencies import StoreDep
from unifilar_server.schema import Limit, ResponseBody
from unifilar_store.tables import Run

router = APIRouter(prefix="/workers", tags=["workers"])


class Job(ResponseBody):
    run: str
    """The id of the run. For an analysis, it is the id of the run that is analysed."""
    name: str
    seed: int | None
    """The run's seed. It is null for an analysis."""
    gpu: bool
    """Whether the job needs a GPU."""
    stage: str | None
    progress: float | None
    created_at: datetime


class Worker(ResponseBody):
    id: str
    host: str
    device: str
    gpu: bool
    last_seen: datetime | None
    """When the worker last renewed its registration."""
    job: Job | None
    """The job that the worker is executing. It is null if the worker is idle."""


class WorkerOverview(ResponseBody):
    workers: list[Worker]
    queue: list[Job]
    """The first queued jobs, in the order in which workers will claim them."""
    waiting: int
    """The total number of queued jobs."""


@router.get("")
def list_workers(store: StoreDep, limit: Limit = 50) -> WorkerOverview:
    """List the live workers, and up to `limit` of the queued jobs."""
    queue, waiting = store.workers.get_queue(limit)
    workers = []
    for row, run in store.workers.get_alive():
        job = _describe_job(run) if run else None
        identity = {"id": row.id, "host": row.host, "device": row.device, "gpu": row.gpu}
        workers.append(Worker.model_validate(identity | {"last_seen": row.seen_at, "job": job}))
    return WorkerOverview(workers=workers, queue=list(map(_describe_job, queue)), waiting=waiting)


def _describe_job(run: Run) -> Job:
    spec = {
        "name": run.spec["name"],
        "seed": run.spec.get("seed"),
        "gpu": bool(run.spec.get("gpu")),
    }
    state = {"stage": run.stage, "progress": run.progress, "created_at": run.created_at}
    return Job.model_validate({"run": run.spec.get("run", run.id), **spec, **state})
