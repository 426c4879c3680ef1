"""The database and the artifact store, as the server and the workers share them."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from sqlalchemy import select
from sqlalchemy.exc import ArgumentError, DBAPIError

from unifilar._core import InputError
from unifilar_store.analyses import Analyses
from unifilar_store.annotations import Annotations
from unifilar_store.artifacts import ArtifactStore
from unifilar_store.broker import WorkerNotifier
from unifilar_store.database import Database, get_newest_revision, get_revision
from unifilar_store.datasets import Datasets
from unifilar_store.deletion import Deleter
from unifilar_store.disk_reserve import DiskReserve
from unifilar_store.errors import OUTAGE_ERRORS, describe_cause
from unifilar_store.experiments import Experiments
from unifilar_store.leases import Leases
from unifilar_store.runs import Runs
from unifilar_store.settings import Settings
from unifilar_store.shares import Shares
from unifilar_store.tables import Installation
from unifilar_store.uploads import Uploads
from unifilar_store.workers import Workers


class Store:
    """Opens the database, migrates it, and offers one attribute for each kind of stored thing.

    Raises:
        InputError: The database or the artifact store cannot be opened.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        try:
            self.database = Database(settings.database, settings.lease_seconds)
            _migrate(self.database)
        except InputError:
            raise
        except (ArgumentError, DBAPIError, ImportError, ValueError) as error:
            raise InputError(
                f"Unifilar cannot open the database: {describe_cause(error)}"
            ) from None
        try:
            self.files = files = ArtifactStore(settings.artifacts)
        except (ValueError, ImportError) as error:
            raise InputError(f"Unifilar cannot open the artifact store: {error}") from None
        self.runs = Runs(self.database, files)
        self.experiments = Experiments(self.database)
        self.datasets = Datasets(self.database, files)
        self.uploads = Uploads(self.database, files)
        self.analyses = Analyses(self.database)
        self.annotations = Annotations(self.database)
        self.shares = Shares(self.database)
        self.reserve = DiskReserve(self.database.engine.url)
        self.deleter = Deleter(self.database, files, self.reserve)
        self.leases = Leases(self.database, files, settings.lease_seconds)
        self.workers = Workers(self.database, settings.lease_seconds)

    @cached_property
    def notifier(self) -> WorkerNotifier:
        """The connection to the broker, through which workers are woken."""
        return WorkerNotifier(self.settings.broker)

    def mark_artifact_store(self) -> None:
        """Write a marker file that ties the artifact store to this database."""
        with self.database.write_session() as session:
            if (installation := session.scalar(select(Installation.id))) is None:
                installation = secrets.token_hex(8)
                session.add(Installation(id=installation))
        with outages_as_input_errors():
            self.files.create_root()
            self.files.write_once(f"installation-{installation}", b"")

    def check_artifact_store(self) -> None:
        """Raise ``InputError`` if the artifact store lacks the server's marker file.

        The server could not read results that a worker wrote to a different store.
        """
        installation = self.database.fetch_first(select(Installation.id))
        with outages_as_input_errors():
            if installation and self.files.get_size(f"installation-{installation}") is None:
                raise InputError(
                    "This is not the artifact store that the server uses. Give both the same "
                    "UNIFILAR_ARTIFACT_URL."
                )


def _migrate(database: Database) -> None:
    with database.migration_transaction() as connection:
        if get_revision(connection) != get_newest_revision():
            # Alembic is imported only when needed, since it would add 12 MB to every worker.
            from unifilar_store.migrations import upgrade

            upgrade(connection, "head")


@contextmanager
def outages_as_input_errors() -> Iterator[None]:
    """Turn an outage into an ``InputError``, which a command prints without a traceback."""
    try:
        yield
    except (*OUTAGE_ERRORS, PermissionError) as error:
        raise InputError(f"Unifilar cannot use the store: {describe_cause(error)}") from None
