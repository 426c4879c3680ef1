from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Body, Depends, Query, Response
from pydantic import BaseModel, Field

from unifilar._core import InputError
from unifilar._experiments import (
    MIXED_VERSIONS,
    Arm,
    Band,
    ExperimentSpec,
    Row,
    SeedOutcome,
    Seeds,
    TableFormat,
    bands_of,
    result_of,
    table_of,
    table_text,
)
from unifilar_server.admission import EnabledByOperator, admit, blaming, check_resumable
from unifilar_server.dependencies import (
    AllDatasets,
    AllExperiments,
    AllRuns,
    AllWorkers,
    Bell,
    IdempotencyKey,
    Limit,
    Offset,
    OneExperiment,
    Removing,
)
from unifilar_store.experiments import status_of
from unifilar_store.tables import Run, Status

router = APIRouter(prefix="/experiments", tags=["experiments"])

# Any workers beyond these find the runs within seconds.
_WOKEN = 8


class ListedExperiment(BaseModel):
    id: str
    name: str
    status: Status = Field(description="Succeeded only if every one of its runs has.")
    counts: dict[str, int] = Field(description="Of its runs, by status.")
    created_at: datetime


class Experiment(ListedExperiment):
    spec: ExperimentSpec
    table: list[Row]
    waiting_for_gpu: bool = Field(description="Some runs need one, and no worker has one.")
    warnings: list[str] = Field(description="Reasons to doubt the table as a whole.")


class ExperimentPage(BaseModel):
    experiments: list[ListedExperiment]
    total: int


def _arms_as_submitted(spec: ExperimentSpec, runs: Sequence[Run]) -> list[Arm]:
    """Each run stores the defaults of the day of submission, which today's may differ from."""
    stored = {run.trial.arm: run.spec for run in runs if run.trial}
    return [arm.with_defaults_of(stored[number]) for number, arm in enumerate(spec.arms())]


def _trials(arms: Sequence[Arm], runs: Sequence[Run]) -> list[SeedOutcome]:
    return [
        SeedOutcome(
            run.trial.arm,
            run.trial.seed,
            run.status,
            None if run.result is None else result_of(arms[run.trial.arm], run.result),
            run.error,
            run.id,
        )
        for run in runs
        if run.trial
    ]


def _shower(experiments: AllExperiments, workers: AllWorkers) -> Callable[[str], Experiment]:
    def shown(experiment_id: str) -> Experiment:
        stored, runs = experiments.get(experiment_id), experiments.runs(experiment_id)
        spec, counts = ExperimentSpec.model_validate(stored.spec), Counter(x.status for x in runs)
        return Experiment.model_validate(
            {
                "id": stored.id,
                "name": spec.name,
                "spec": spec,
                "created_at": stored.created_at,
                "status": status_of(counts),
                "counts": counts,
                "table": table_of(arms := _arms_as_submitted(spec, runs), _trials(arms, runs)),
                "warnings": [MIXED_VERSIONS] * (experiments.count_libraries(stored.id) > 1),
                "waiting_for_gpu": any(run.wants_gpu for run in runs) and not workers.any_gpu(),
            }
        )

    return shown


_Shown = Annotated[Callable[[str], Experiment], Depends(_shower)]


@router.post("", status_code=201)
def submit_experiment(
    spec: ExperimentSpec,
    experiments: AllExperiments,
    shown: _Shown,
    runs: AllRuns,
    datasets: AllDatasets,
    enabled: EnabledByOperator,
    bell: Bell,
    key: IdempotencyKey = None,
) -> Experiment:
    for arm in spec.arms():
        if arm.source is not None:
            with blaming():
                raise InputError("a service opens no file by its name; upload it as a dataset")
        admit(arm.spec, runs, datasets, enabled)
    experiment_id = experiments.submit(spec, key)
    bell.ring_soon(_WOKEN)
    return shown(experiment_id)


@router.get("")
def list_experiments(
    experiments: AllExperiments,
    offset: Offset = 0,
    limit: Limit = 50,
) -> ExperimentPage:
    """Newest first."""
    page, total = experiments.newest(offset, limit)
    listed = [
        {"id": one.id, "name": one.spec["name"], "created_at": one.created_at}
        | {"status": status_of(counts), "counts": counts}
        for one, counts in page
    ]
    return ExperimentPage.model_validate({"experiments": listed, "total": total})


@router.get("/{id}")
def get_experiment(experiment: OneExperiment, shown: _Shown) -> Experiment:
    return shown(experiment.id)


@router.delete("/{id}", status_code=204)
def delete_experiment(experiment: OneExperiment, removal: Removing) -> None:
    """With its runs and their files."""
    removal.remove_experiment(experiment)


@router.get("/{id}/curves")
def get_curves(experiment: OneExperiment, experiments: AllExperiments) -> list[Band]:
    """In the table's order, over the seeds that have succeeded."""
    runs = experiments.runs(experiment.id)
    arms = _arms_as_submitted(ExperimentSpec.model_validate(experiment.spec), runs)
    return bands_of(arms, _trials(arms, runs))


@router.get("/{id}/table.{format}", response_class=Response)
def export_table(experiment: OneExperiment, shown: _Shown, format: TableFormat) -> Response:
    text = table_text(shown(experiment.id).table, format)
    headers = {"Content-Disposition": f'attachment; filename="{experiment.id}-table.{format}"'}
    kind = "text/csv" if format == "csv" else "text/plain"
    return Response(text, headers=headers, media_type=kind)


@router.post("/{id}/cancel")
def cancel_experiment(
    experiment: OneExperiment, experiments: AllExperiments, shown: _Shown
) -> Experiment:
    """Runs that have finished keep their results."""
    experiments.cancel(experiment.id)
    return shown(experiment.id)


@router.post("/{id}/seeds")
def add_seeds(
    experiment: OneExperiment,
    seeds: Annotated[Seeds, Body(embed=True, description="How many more, or a list of them.")],
    experiments: AllExperiments,
    shown: _Shown,
    bell: Bell,
    key: IdempotencyKey = None,
) -> Experiment:
    experiments.add_seeds(experiment.id, seeds, key)
    bell.ring_soon(_WOKEN)
    return shown(experiment.id)


@router.delete("/{id}/seeds")
def remove_open_seeds(experiment: OneExperiment, removal: Removing, shown: _Shown) -> Experiment:
    """Removes every seed of which no run has succeeded or failed."""
    removal.remove_open_seeds(experiment)
    return shown(experiment.id)


@router.post("/{id}/retry")
def retry_experiment(
    experiment: OneExperiment,
    experiments: AllExperiments,
    shown: _Shown,
    bell: Bell,
    datasets: AllDatasets,
    cancelled: Annotated[bool, Query(description="Also the runs that were cancelled.")] = False,
) -> Experiment:
    """Queues the failed runs again, with the same seeds."""
    statuses = [Status.FAILED, *[Status.CANCELLED] * cancelled]
    for run in experiments.runs(experiment.id):
        if run.status in statuses:
            check_resumable(run, datasets)
    experiments.retry(experiment.id, statuses)
    bell.ring_soon(_WOKEN)
    return shown(experiment.id)
