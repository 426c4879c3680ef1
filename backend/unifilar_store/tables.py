"""The database schema. Change it only together with a migration. Times are seconds since 1970."""

from collections.abc import Collection
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (Status.QUEUED, Status.RUNNING)
RESUMABLE = (Status.FAILED, Status.CANCELLED)
# SQLite auto-increments a primary key only if its type is exactly INTEGER.
_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


class Base(DeclarativeBase):
    type_annotation_map = {  # noqa: RUF012
        dict[str, Any]: sa.JSON(none_as_null=True),
        float: sa.Double,
        str: sa.Text,
    }


def _foreign_key(table: str, *, primary_key: bool = False) -> Mapped[Any]:
    """Declare a column that holds an id from another table. Deleting that row deletes this one."""
    return mapped_column(sa.ForeignKey(f"{table}.id", ondelete="CASCADE"), primary_key=primary_key)


class Run(Base):
    """One execution of a spec, which may take several attempts."""

    __tablename__ = "runs"
    __table_args__ = (
        sa.Index("runs_by_status", "status", "created_at"),
        # This includes the id, so that a late page is found without reading the rows before it.
        sa.Index("runs_by_age", "created_at", "id"),
    )

    id: Mapped[str] = mapped_column(sa.String(32), primary_key=True)
    spec: Mapped[dict[str, Any]]
    status: Mapped[str] = mapped_column(sa.String(16))
    result: Mapped[dict[str, Any] | None]
    error: Mapped[str | None]
    stage: Mapped[str | None]
    progress: Mapped[float | None]
    # Every claim increments this and every write checks it, so a stale worker changes nothing.
    attempt: Mapped[int] = mapped_column(default=0)
    # The number of attempts whose process died or hung. An orderly stop does not count.
    crashes: Mapped[int] = mapped_column(default=0)
    lease_until: Mapped[float | None]
    created_at: Mapped[float]
    started_at: Mapped[float | None]
    finished_at: Mapped[float | None]
    notes: Mapped[str] = mapped_column(server_default="")
    seconds_left: Mapped[float | None]
    # The worker that claimed the run most recently.
    worker_id: Mapped[str | None] = mapped_column(sa.String(32))
    provenance: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    # The number of attempts that lost their worker or its fork server, which a run seldom causes.
    desertions: Mapped[int] = mapped_column(default=0, server_default="0")
    # The total duration of the attempts before the latest one.
    earlier_seconds: Mapped[float] = mapped_column(default=0, server_default="0")
    trial: Mapped["Trial | None"] = relationship(lazy="joined")
    tag_rows: Mapped[list["Tag"]] = relationship(lazy="selectin", order_by="Tag.name")

    @property
    def tags(self) -> list[str]:
        return [tag.name for tag in self.tag_rows]

    @property
    def experiment(self) -> str | None:
        return self.trial.experiment_id if self.trial else None

    @property
    def seconds(self) -> float | None:
        """The total duration of all attempts, or None until the run has finished."""
        if self.finished_at is None:
            return None
        return self.earlier_seconds + self.finished_at - (self.started_at or self.finished_at)

    @property
    def is_queued_for_gpu(self) -> bool:
        return self.status == Status.QUEUED and bool(self.spec.get("gpu"))


# These column values put a failed or cancelled run back in the queue.
REQUEUE_VALUES = {
    "status": Status.QUEUED,
    "crashes": 0,
    "desertions": 0,
    "earlier_seconds": Run.earlier_seconds + sa.func.coalesce(Run.finished_at - Run.started_at, 0),
    **dict.fromkeys(("error", "stage", "progress", "seconds_left", "started_at", "finished_at")),
}
# Some stored specs have no "gpu" field.
NEEDS_GPU = sa.func.coalesce(Run.spec["gpu"].as_boolean(), False)


def builds_on(ids: Collection[str]) -> sa.ColumnElement[bool]:
    """Return the SQL condition that a run reads one of these datasets or runs."""
    sources = Run.spec["environment", "id"], Run.spec["encoder", "from_run"]
    return sa.or_(*(source.as_string().in_(ids) for source in sources))


class Worker(Base):
    """A worker's registration, which it renews while it is alive."""

    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(sa.String(32), primary_key=True)
    gpu: Mapped[bool]
    alive_until: Mapped[float]
    host: Mapped[str] = mapped_column(server_default="")
    device: Mapped[str] = mapped_column(server_default="")
    seen_at: Mapped[float | None]


class Experiment(Base):
    __tablename__ = "experiments"

    id: Mapped[str] = mapped_column(sa.String(32), primary_key=True)
    spec: Mapped[dict[str, Any]]
    created_at: Mapped[float]


class Trial(Base):
    """Links a run to its experiment, its variant and its seed."""

    __tablename__ = "trials"
    __table_args__ = (
        sa.Index("trials_by_experiment", "experiment_id", "arm", "seed", unique=True),
    )

    run_id: Mapped[str] = _foreign_key("runs", primary_key=True)
    experiment_id: Mapped[str] = _foreign_key("experiments")
    # The variant's index, which is its row in the experiment's table.
    arm: Mapped[int]
    seed: Mapped[int]


class Analysis(Base):
    """Marks a run as a background job that analyses the machine of another run, its subject."""

    __tablename__ = "analyses"
    __table_args__ = (sa.Index("analyses_by_subject", "subject_id"),)

    run_id: Mapped[str] = _foreign_key("runs", primary_key=True)
    subject_id: Mapped[str] = _foreign_key("runs")


IS_ANALYSIS = Run.id.in_(sa.select(Analysis.run_id))
# Analyses go first, since a user is waiting for them. Single runs come next, or they would wait
# hours behind an experiment. An experiment goes seed by seed, so that its table fills evenly.
# A query that uses this order needs an outer join with `Trial`.
QUEUE_ORDER = ~IS_ANALYSIS, Trial.run_id.is_not(None), Run.created_at, Trial.seed, Trial.arm


class RunSortKeys(Base):
    """Values that are copied from a run's result, because sorting by its JSON is slow."""

    __tablename__ = "figures"

    run_id: Mapped[str] = _foreign_key("runs", primary_key=True)
    states: Mapped[int | None]
    # The mean return of the agent, or of the recommended policy.
    earned: Mapped[float | None]


class Submission(Base):
    """The hashes of an idempotency key and its request, and the run or experiment that it made."""

    __tablename__ = "submissions"
    __table_args__ = (sa.Index("submissions_by_run", "run_id"),)

    key: Mapped[str] = mapped_column(sa.String(64), primary_key=True)
    fingerprint: Mapped[str] = mapped_column(sa.String(64))
    run_id: Mapped[str | None] = _foreign_key("runs")
    experiment_id: Mapped[str | None] = _foreign_key("experiments")


class Share(Base):
    """A link to one run or one experiment. Its token is derived from its id, and is not stored."""

    __tablename__ = "shares"
    __table_args__ = (
        sa.Index("shares_by_run", "run_id", unique=True),
        sa.Index("shares_by_experiment", "experiment_id", unique=True),
    )

    id: Mapped[str] = mapped_column(sa.String(32), primary_key=True)
    run_id: Mapped[str | None] = _foreign_key("runs")
    experiment_id: Mapped[str | None] = _foreign_key("experiments")
    created_at: Mapped[float]


class Installation(Base):
    """A single row, whose id also names a marker file in the artifact store."""

    __tablename__ = "installation"

    id: Mapped[str] = mapped_column(sa.String(32), primary_key=True)


class Tag(Base):
    __tablename__ = "tags"

    run_id: Mapped[str] = _foreign_key("runs", primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)


class StateName(Base):
    __tablename__ = "state_names"

    run_id: Mapped[str] = _foreign_key("runs", primary_key=True)
    state: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]


class LogLine(Base):
    __tablename__ = "log_lines"
    __table_args__ = (sa.Index("log_lines_by_run", "run_id", "id"),)

    id: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    run_id: Mapped[str] = _foreign_key("runs")
    time: Mapped[float]
    text: Mapped[str]


class MetricPoint(Base):
    __tablename__ = "metrics"
    __table_args__ = (sa.Index("metrics_by_run", "run_id", "id"),)

    id: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    run_id: Mapped[str] = _foreign_key("runs")
    name: Mapped[str]
    step: Mapped[int] = mapped_column(sa.BigInteger)
    # This is null for NaN and infinity, which JSON cannot represent.
    value: Mapped[float | None]


class Artifact(Base):
    """A file of a run."""

    __tablename__ = "artifacts"

    run_id: Mapped[str] = _foreign_key("runs", primary_key=True)
    name: Mapped[str] = mapped_column(sa.String(200), primary_key=True)
    # The path is relative to the artifact store, so that the store can be moved.
    path: Mapped[str]
    size: Mapped[int] = mapped_column(sa.BigInteger)
    digest: Mapped[str | None] = mapped_column(sa.String(64))


class Dataset(Base):
    """An uploaded file, the options with which it is read, and a preview of its content."""

    __tablename__ = "datasets"

    id: Mapped[str] = mapped_column(sa.String(32), primary_key=True)
    # The name is the file's, and its extension decides how it is read. The title is the user's.
    name: Mapped[str]
    title: Mapped[str | None]
    size: Mapped[int] = mapped_column(sa.BigInteger)
    # Datasets that have the same content share these paths in the artifact store.
    path: Mapped[str]
    inputs_path: Mapped[str | None]
    reading: Mapped[dict[str, Any]]
    preview: Mapped[dict[str, Any]]
    created_at: Mapped[float]
    notes: Mapped[str] = mapped_column(server_default="")
    tag_rows: Mapped[list["DatasetTag"]] = relationship(lazy="selectin", order_by="DatasetTag.name")

    @property
    def tags(self) -> list[str]:
        return [tag.name for tag in self.tag_rows]


class DatasetTag(Base):
    __tablename__ = "dataset_tags"

    dataset_id: Mapped[str] = _foreign_key("datasets", primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)


class Upload(Base):
    """A file whose reading options have yet to be chosen."""

    __tablename__ = "uploads"

    id: Mapped[str] = mapped_column(sa.String(32), primary_key=True)
    name: Mapped[str]
    size: Mapped[int] = mapped_column(sa.BigInteger)
    digest: Mapped[str] = mapped_column(sa.String(64))
    created_at: Mapped[float]
