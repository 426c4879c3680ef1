"""Runs as users see them: submitting, reading and cancelling."""

import secrets
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sqlalchemy import func, select, update

from unifilar_store.database import Database
from unifilar_store.files import Files
from unifilar_store.tables import (
    NEEDS_GPU,
    REQUEUED,
    UNFINISHED,
    Artifact,
    MetricPoint,
    Run,
    Status,
)

if TYPE_CHECKING:
    from unifilar._specs.kinds import AnyRunSpec


class NotFoundError(LookupError):
    """The message says what is missing, for the user."""


class Runs:
    def __init__(self, database: Database, files: Files) -> None:
        self._database, self._files = database, files

    def submit(self, spec: "AnyRunSpec") -> Run:
        run = Run(
            id=secrets.token_hex(6),
            spec=spec.model_dump(mode="json"),
            status=Status.QUEUED,
            created_at=self._database.now,
        )
        with self._database.writing() as session:
            session.add(run)
        return self.get(run.id)

    def get(self, run_id: str) -> Run:
        with self._database.reading() as session:
            run = session.get(Run, run_id) if run_id.isalnum() else None
        if run is None:
            raise NotFoundError(f"there is no run {run_id!r}")
        return run

    def newest(self, offset: int, limit: int) -> tuple[Sequence[Run], int]:
        """A page of the runs that belong to no experiment, and how many there are in all."""
        alone = ~Run.trial.has()
        page = select(Run).where(alone).order_by(Run.created_at.desc(), Run.id)
        with self._database.reading() as session:
            total = session.scalars(select(func.count()).select_from(Run).where(alone)).one()
            return session.scalars(page.offset(offset).limit(limit)).all(), total

    def cancel(self, run_id: str) -> Run:
        """A finished run stays as it is. A worker notices at its next heartbeat."""
        unfinished = Run.status.in_(UNFINISHED)
        with self._database.writing() as session:
            session.execute(
                update(Run)
                .where(Run.id == run_id, unfinished)
                .values(status=Status.CANCELLED, finished_at=self._database.now)
            )
        return self.get(run_id)

    def resume(self, run_id: str) -> Run:
        """Queues a failed or cancelled run again. Any other stays as it is."""
        stopped = Run.status.in_((Status.FAILED, Status.CANCELLED))
        with self._database.writing() as session:
            session.execute(update(Run).where(Run.id == run_id, stopped).values(REQUEUED))
        return self.get(run_id)

    def any_waiting(self, *, gpu: bool = False) -> bool:
        """Of those that need a GPU, or of those that do not."""
        waiting = select(Run.id).where(
            Run.status == Status.QUEUED, NEEDS_GPU if gpu else ~NEEDS_GPU
        )
        with self._database.reading() as session:
            return session.scalar(waiting.limit(1)) is not None

    def metrics(self, run_id: str) -> Sequence[MetricPoint]:
        points = select(MetricPoint).where(MetricPoint.run_id == run_id).order_by(MetricPoint.id)
        with self._database.reading() as session:
            return session.scalars(points).all()

    def artifacts(self, run_id: str) -> Sequence[Artifact]:
        listed = select(Artifact).where(Artifact.run_id == run_id).order_by(Artifact.name)
        with self._database.reading() as session:
            return session.scalars(listed).all()

    def read(self, run_id: str, name: str) -> bytes:
        for artifact in self.artifacts(run_id):
            if artifact.name == name:
                try:
                    return self._files.read(artifact.path)
                except FileNotFoundError:
                    raise NotFoundError(f"{name} is missing from the artifact store") from None
        raise NotFoundError(f"this run has no {name}; its status is {self.get(run_id).status}")
