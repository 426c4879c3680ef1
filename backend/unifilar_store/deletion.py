"""Deleting runs, experiments and datasets, together with their files."""

from collections.abc import Callable, Sequence

from sqlalchemy import delete, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from unifilar_store.artifacts import ArtifactStore
from unifilar_store.database import Database, lock_row
from unifilar_store.disk_reserve import DiskReserve
from unifilar_store.errors import ConflictError
from unifilar_store.tables import (
    UNFINISHED,
    Analysis,
    Dataset,
    Experiment,
    Run,
    Status,
    Trial,
    builds_on,
)


class Deleter:
    """Deletes rows first and files afterwards, so that no failure leaves a row without its file.

    Each method raises ``ConflictError`` if an unfinished run still needs what would be deleted.
    """

    def __init__(self, database: Database, files: ArtifactStore, reserve: DiskReserve) -> None:
        self._database, self._files, self._reserve = database, files, reserve

    def delete_run(self, run: Run) -> None:
        """Delete a run. A worker that is executing it stops at its next heartbeat."""
        if run.trial is not None:
            raise ConflictError(
                "This run is one seed of an experiment, whose table would be misleading without "
                "it. Delete the experiment instead."
            )
        self._delete(lambda session: _delete_runs(session, [run.id]))

    def delete_experiment(self, experiment: Experiment) -> None:
        """Delete an experiment and all its runs."""

        def delete_rows(session: Session) -> Sequence[str]:
            run_ids = select(Trial.run_id).where(Trial.experiment_id == experiment.id)
            folders = _delete_runs(session, session.scalars(run_ids).all())
            session.execute(delete(Experiment).where(Experiment.id == experiment.id))
            return folders

        self._delete(delete_rows)

    def delete_unfinished_seeds(self, experiment: Experiment) -> None:
        """Delete each seed for which no run has succeeded or failed.

        A seed that has any outcome is kept, so that users cannot cherry-pick results.
        """

        def delete_rows(session: Session) -> Sequence[str]:
            row = lock_row(session, Experiment, experiment.id)
            query = select(Run.id, Run.status, Trial.seed).join(Trial)
            runs = session.execute(query.filter_by(experiment_id=row.id).with_for_update()).all()
            seeds = {run.seed for run in runs if run.status in (Status.SUCCEEDED, Status.FAILED)}
            if not seeds:
                raise ConflictError("No seed has an outcome yet. Delete the experiment instead.")
            row.spec = row.spec | {"seeds": sorted(seeds)}
            return _delete_runs(session, [run.id for run in runs if run.seed not in seeds])

        self._delete(delete_rows)

    def delete_dataset(self, dataset: Dataset) -> None:
        """Delete a dataset, and those of its files that no other dataset uses."""

        def delete_rows(session: Session) -> Sequence[str]:
            _check_unused(session, [dataset.id])
            session.execute(delete(Dataset).where(Dataset.id == dataset.id))
            unused_paths = []
            for path in filter(None, (dataset.path, dataset.inputs_path)):
                uses_path = (Dataset.path == path) | (Dataset.inputs_path == path)
                if not session.scalar(select(Dataset.id).where(uses_path).limit(1)):
                    unused_paths.append(path)
            return unused_paths

        self._delete(delete_rows)

    def _delete(self, delete_rows: Callable[[Session], Sequence[str]]) -> None:
        """Commit ``delete_rows``, and then remove the files and folders whose paths it returns.

        If the transaction fails, the disk may be full, so it is retried with the reserve released.
        """
        try:
            with self._database.write_session() as session:
                paths = delete_rows(session)
        except OperationalError:
            if not self._reserve.release():
                raise
            with self._database.write_session() as session:
                paths = delete_rows(session)
        for path in paths:
            self._files.remove(path, recursive=True)


def _delete_runs(session: Session, ids: Sequence[str]) -> Sequence[str]:
    """Delete the rows of runs and their analysis jobs, and return the folders that they may have.

    Whole folders are removed, since a killed worker may have written a file and never recorded it.
    """
    _check_unused(session, ids)
    ids = [*ids, *session.scalars(select(Analysis.run_id).where(Analysis.subject_id.in_(ids)))]
    deleted = session.execute(delete(Run).where(Run.id.in_(ids)).returning(Run.id, Run.attempt))
    return [run_id for run_id, attempts in deleted if attempts]


def _check_unused(session: Session, ids: Sequence[str]) -> None:
    """Raise ``ConflictError`` if an unfinished run reads any of these runs or datasets."""
    users = select(Run.id).where(Run.status.in_(UNFINISHED), builds_on(ids))
    if run_id := session.scalar(users.limit(1)):
        raise ConflictError(f"Run {run_id} still needs it. Cancel that run, or let it finish.")
