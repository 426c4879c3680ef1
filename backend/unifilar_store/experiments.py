"""Experiments. Each is a spec and a set of ordinary runs, and has no other state."""

import secrets
from collections import Counter
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Session

from unifilar_store.database import Database, lock_row
from unifilar_store.idempotency import submit_once
from unifilar_store.tables import REQUEUE_VALUES, UNFINISHED, Experiment, Run, Status, Trial

if TYPE_CHECKING:
    from unifilar._experiments import ExperimentSpec, Seeds


def aggregate_status(counts: Counter[str]) -> Status:
    """Return an experiment's status, given the number of its runs that have each status."""
    by_precedence = Status.RUNNING, Status.QUEUED, Status.CANCELLED, Status.FAILED
    return next((status for status in by_precedence if counts[status]), Status.SUCCEEDED)


class Experiments:
    """Submits, reads, cancels and retries experiments. An arm is one variant of an experiment."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def submit(self, spec: "ExperimentSpec", key: str | None = None) -> str:
        """Queue a run for each arm and seed, and return the experiment's id.

        A repeat with the same idempotency ``key`` returns the id of the first experiment.
        """
        fields = spec.model_dump(mode="json")
        arm_specs = [arm.spec.model_dump(mode="json") for arm in spec.arms()]

        def add(session: Session) -> str:
            experiment_id = secrets.token_hex(6)
            session.add(Experiment(id=experiment_id, spec=fields, created_at=self._database.now))
            session.flush()
            self._add_runs(session, experiment_id, arm_specs, spec.seed_list)
            return experiment_id

        return submit_once(self._database, key, fields, "experiment_id", add)

    def add_seeds(self, experiment_id: str, seeds: "Seeds", key: str | None = None) -> None:
        """Queue more seeds of every arm. A repeat with the same idempotency ``key`` adds none."""
        from unifilar._experiments import ExperimentSpec

        def add(session: Session) -> str:
            experiment = lock_row(session, Experiment, experiment_id)
            old = ExperimentSpec.model_validate(experiment.spec)
            new = old.with_more_seeds(seeds)
            experiment.spec = new.model_dump(mode="json")
            # The specs are copied from existing runs, since an upgrade may have changed a default.
            query = select(Run.spec).join(Trial).order_by(Trial.arm)
            first_seed = Trial.experiment_id == experiment_id, Trial.seed == old.seed_list[0]
            arm_specs = session.scalars(query.where(*first_seed)).all()
            self._add_runs(session, experiment_id, arm_specs, new.seed_list[len(old.seed_list) :])
            return experiment_id

        request = {"to": experiment_id, "seeds": seeds}
        submit_once(self._database, key, request, "experiment_id", add)

    def get(self, experiment_id: str) -> Experiment:
        return self._database.get(Experiment, experiment_id)

    def get_runs(self, experiment_id: str) -> Sequence[Run]:
        return self._database.fetch_all(select(Run).where(_in_experiment(experiment_id)))

    def count_library_versions(self, experiment_id: str) -> int:
        """Return how many versions of the library computed the runs that have succeeded."""
        digests = select(Run.provenance["source"].as_string()).distinct()
        query = digests.where(_in_experiment(experiment_id), Run.status == Status.SUCCEEDED)
        return len(self._database.fetch_all(query))

    def get_page(self, offset: int, limit: int) -> tuple[Sequence[Experiment], int]:
        """Return one page of experiments, newest first, and the total number of experiments."""
        query = select(Experiment).order_by(Experiment.created_at.desc(), Experiment.id)
        return self._database.fetch_page(query, offset, limit)

    def count_runs(self, experiment_ids: Collection[str]) -> dict[str, Counter[str]]:
        """Return, for each experiment, the number of its runs that have each status."""
        counts = {experiment_id: Counter[str]() for experiment_id in experiment_ids}
        query = select(Trial.experiment_id, Run.status, func.count()).join_from(Trial, Run)
        query = query.where(Trial.experiment_id.in_(counts))
        rows = self._database.fetch_rows(query.group_by(Trial.experiment_id, Run.status))
        for experiment_id, status, count in rows:
            counts[experiment_id][status] = count
        return counts

    def cancel(self, experiment_id: str) -> None:
        """Cancel the experiment's queued and running runs."""
        unfinished = update(Run).where(_in_experiment(experiment_id), Run.status.in_(UNFINISHED))
        now = self._database.now
        self._database.execute(unfinished.values(status=Status.CANCELLED, finished_at=now))

    def retry(self, experiment_id: str, statuses: Collection[Status]) -> None:
        """Requeue the runs that have these statuses. They keep their ids, seeds and checkpoints."""
        runs = update(Run).where(_in_experiment(experiment_id), Run.status.in_(statuses))
        self._database.execute(runs.values(REQUEUE_VALUES))

    def _add_runs(
        self, session: Session, experiment_id: str, specs: Sequence[Any], seeds: Sequence[int]
    ) -> None:
        """Insert a queued run for each arm's spec and each seed, all with one creation time."""
        now = session.scalars(select(self._database.now)).one()
        for arm, spec in enumerate(specs):
            for seed in seeds:
                run = Run(id=secrets.token_hex(6), status=Status.QUEUED, created_at=now)
                run.spec = spec | {"seed": seed}
                run.trial = Trial(experiment_id=experiment_id, arm=arm, seed=seed)
                session.add(run)


def _in_experiment(experiment_id: str) -> ColumnElement[bool]:
    return Run.id.in_(select(Trial.run_id).where(Trial.experiment_id == experiment_id))
