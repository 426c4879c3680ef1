"""Routes for experiments, which run several variants of a spec over several seeds."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Response

from unifilar._core import InputError
from unifilar._experiments import (
    MIXED_VERSIONS_WARNING,
    Arm,
    CurveBand,
    ExperimentSpec,
    SeedOutcome,
    Seeds,
    TableFormat,
    VariantSummary,
    aggregate_curves,
    format_results_table,
    format_seeds_csv,
    parse_arm_result,
    summarise_variants,
)
from unifilar_server.admission import as_validation_error, check_admissible, check_resumable
from unifilar_server.dependencies import AllowlistDep, StoreDep
from unifilar_server.responses import make_download
from unifilar_server.schema import (
    Id,
    IdempotencyKey,
    Limit,
    Offset,
    ResponseBody,
    TextUpdate,
    notes_field,
)
from unifilar_store import tables
from unifilar_store.experiments import aggregate_status
from unifilar_store.tables import RESUMABLE, Run, Status

router = APIRouter(prefix="/experiments", tags=["experiments"])

# Any further workers find the runs within seconds, by polling.
_WORKERS_TO_WAKE = 8

_NewSeeds = Annotated[Seeds, Body(embed=True, description="A number of seeds, or a list of seeds.")]
_Cancelled = Annotated[bool, Query(description="Whether to requeue the cancelled runs too.")]


class ExperimentSummary(ResponseBody):
    id: str
    name: str
    notes: str
    """The spec's `note`."""
    status: Status
    """The overall status. It is running while one of its runs is, and has succeeded if all have."""
    counts: dict[str, int]
    """The number of its runs that have each status."""
    created_at: datetime


class Experiment(ExperimentSummary):
    spec: ExperimentSpec
    table: list[VariantSummary]
    """The results table, which has one row for each variant."""
    waiting_for_gpu: bool
    """Whether some of its runs need a GPU while no worker has one."""
    warnings: list[str]
    """Warnings that apply to the table as a whole."""


class ExperimentUpdate(TextUpdate):
    """A change to an experiment. A field that is left out stays unchanged."""

    notes: str | None = notes_field(2_000)
    """This replaces the spec's `note`."""


class ExperimentPage(ResponseBody):
    experiments: list[ExperimentSummary]
    total: int
    """The number of experiments on all pages."""


@router.post("", status_code=201)
def submit_experiment(
    spec: ExperimentSpec, store: StoreDep, allowlist: AllowlistDep, key: IdempotencyKey = None
) -> Experiment:
    """Queue a run for each variant and seed. Nothing is queued if any variant cannot be run."""
    for arm in spec.arms():
        if arm.source is not None:
            with as_validation_error():
                raise InputError("The service opens no file by its name. Upload it as a dataset.")
        check_admissible(arm.spec, store, allowlist)
    experiment_id = store.experiments.submit(spec, key)
    store.notifier.notify_in_background(_WORKERS_TO_WAKE)
    return get_experiment(experiment_id, store)


@router.get("")
def list_experiments(store: StoreDep, offset: Offset = 0, limit: Limit = 50) -> ExperimentPage:
    """List the experiments, newest first."""
    rows, total = store.experiments.get_page(offset, limit)
    counts = store.experiments.count_runs([row.id for row in rows])
    summaries = [ExperimentSummary(**_summarise(row, counts[row.id])) for row in rows]
    return ExperimentPage(experiments=summaries, total=total)


@router.get("/{id}")
def get_experiment(experiment_id: Id, store: StoreDep) -> Experiment:
    """Return an experiment, with its results table computed from the runs so far."""
    row, runs = store.experiments.get(experiment_id), store.experiments.get_runs(experiment_id)
    spec = ExperimentSpec.model_validate(row.spec)
    has_mixed_versions = store.experiments.count_library_versions(experiment_id) > 1
    return Experiment(
        **_summarise(row, Counter(run.status for run in runs)),
        spec=spec,
        table=summarise_variants(*_collect_outcomes(spec, runs)),
        warnings=[MIXED_VERSIONS_WARNING] if has_mixed_versions else [],
        waiting_for_gpu=any(run.is_queued_for_gpu for run in runs) and not store.workers.any_gpu(),
    )


@router.patch("/{id}")
def update_experiment(experiment_id: Id, update: ExperimentUpdate, store: StoreDep) -> Experiment:
    """Change an experiment's name or notes."""
    store.annotations.update_experiment(experiment_id, *update.text_changes)
    return get_experiment(experiment_id, store)


@router.delete("/{id}", status_code=204)
def delete_experiment(experiment_id: Id, store: StoreDep) -> None:
    """Delete an experiment, with its runs and their files."""
    store.deleter.delete_experiment(store.experiments.get(experiment_id))


@router.get("/{id}/curves")
def get_curves(experiment_id: Id, store: StoreDep) -> list[CurveBand]:
    """Return each variant's learning curve over the seeds that have succeeded, in table order."""
    spec = ExperimentSpec.model_validate(store.experiments.get(experiment_id).spec)
    return aggregate_curves(*_collect_outcomes(spec, store.experiments.get_runs(experiment_id)))


@router.get("/{id}/table.{format}", response_class=Response)
def download_table(experiment_id: Id, store: StoreDep, format: TableFormat) -> Response:
    """Download the results table as CSV, Markdown or LaTeX."""
    text = format_results_table(get_experiment(experiment_id, store).table, format)
    media_type = "text/csv" if format == "csv" else "text/plain"
    return make_download(f"{experiment_id}-table.{format}", text, media_type)


@router.get("/{id}/seeds.csv", response_class=Response)
def download_seeds(experiment_id: Id, store: StoreDep) -> Response:
    """Download the score of each run, with its seed and its variant's settings."""
    text = format_seeds_csv(get_experiment(experiment_id, store).table)
    return make_download(f"{experiment_id}-seeds.csv", text, "text/csv")


@router.post("/{id}/cancel")
def cancel_experiment(experiment_id: Id, store: StoreDep) -> Experiment:
    """Cancel the unfinished runs. Those that have finished keep their results."""
    store.experiments.cancel(store.experiments.get(experiment_id).id)
    return get_experiment(experiment_id, store)


@router.post("/{id}/seeds")
def add_seeds(
    experiment_id: Id, seeds: _NewSeeds, store: StoreDep, key: IdempotencyKey = None
) -> Experiment:
    """Queue more seeds of every variant, with the settings that the earlier seeds had."""
    store.experiments.add_seeds(experiment_id, seeds, key)
    store.notifier.notify_in_background(_WORKERS_TO_WAKE)
    return get_experiment(experiment_id, store)


@router.delete("/{id}/seeds")
def delete_unfinished_seeds(experiment_id: Id, store: StoreDep) -> Experiment:
    """Delete each seed for which no run has succeeded or failed."""
    store.deleter.delete_unfinished_seeds(store.experiments.get(experiment_id))
    return get_experiment(experiment_id, store)


@router.post("/{id}/retry")
def retry_experiment(
    experiment_id: Id, store: StoreDep, cancelled: _Cancelled = False
) -> Experiment:
    """Queue the failed runs again, with the same seeds."""
    statuses = RESUMABLE if cancelled else (Status.FAILED,)
    for run in store.experiments.get_runs(store.experiments.get(experiment_id).id):
        if run.status in statuses:
            check_resumable(run, store)
    store.experiments.retry(experiment_id, statuses)
    store.notifier.notify_in_background(_WORKERS_TO_WAKE)
    return get_experiment(experiment_id, store)


def _summarise(row: tables.Experiment, counts: Counter[str]) -> dict[str, Any]:
    """Return the fields of an ``ExperimentSummary``, given the number of runs by status."""
    identity = {"id": row.id, "name": row.spec["name"], "created_at": row.created_at}
    identity["notes"] = row.spec.get("note", "")
    return identity | {"status": aggregate_status(counts), "counts": counts}


def _collect_outcomes(
    spec: ExperimentSpec, runs: Sequence[Run]
) -> tuple[list[Arm], list[SeedOutcome]]:
    """Return an experiment's variants as they were submitted, and the outcome of each run.

    The variants take their defaults from the stored runs, since an upgrade may have changed them.
    """
    trials = [(run, run.trial) for run in runs if run.trial]
    stored_specs = {trial.arm: run.spec for run, trial in trials}
    arms = [arm.with_stored_defaults(stored_specs[index]) for index, arm in enumerate(spec.arms())]
    outcomes = []
    for run, trial in trials:
        result = None if run.result is None else parse_arm_result(arms[trial.arm], run.result)
        outcomes.append(SeedOutcome(trial.arm, trial.seed, run.status, result, run.error, run.id))
    return arms, outcomes
