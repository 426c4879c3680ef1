"""Connections, the database's clock, and migrations."""

import sqlite3
from contextlib import AbstractContextManager
from importlib import resources

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import ColumnElement, Connection, Double, create_engine, event, literal_column
from sqlalchemy.orm import Session, sessionmaker

from unifilar import InputError

_CLOCKS = {
    "sqlite": "((julianday('now') - 2440587.5) * 86400.0)",
    "postgresql": "extract(epoch from clock_timestamp())",
}


class Database:
    def __init__(self, url: str) -> None:
        self.engine = create_engine(url, pool_pre_ping=True)
        dialect = self.engine.dialect.name
        if dialect not in _CLOCKS:
            raise InputError(f"the database must be SQLite or PostgreSQL, not {dialect}")
        # Leases are judged by one clock, whatever the workers' own say.
        self.now: ColumnElement[float] = literal_column(_CLOCKS[dialect], Double)
        if dialect == "sqlite":
            event.listen(self.engine, "connect", _prepare_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
        self._writer = self.engine.execution_options(writes=True)
        self._reading = sessionmaker(self.engine, expire_on_commit=False)
        self._writing = sessionmaker(self._writer, expire_on_commit=False)

    def reading(self) -> Session:
        return self._reading()

    def writing(self) -> AbstractContextManager[Session]:
        return self._writing.begin()

    def migrate(self) -> None:
        """Bring the schema up to date."""
        config = Config()
        folder = str(resources.files("unifilar_migrations"))
        config.set_main_option("script_location", folder.replace("%", "%%"))
        known = {script.revision for script in ScriptDirectory(folder).walk_revisions()}
        with self._writer.begin() as connection:
            found = MigrationContext.configure(connection).get_current_revision()
            if found is not None and found not in known:
                raise InputError("the database was written by a newer Unifilar; upgrade this one")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None
    # SQLite's own knows only ASCII.
    connection.create_function("lower", 1, lambda text: text and text.lower(), deterministic=True)
    for pragma in ("busy_timeout = 30000", "journal_mode = WAL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    # A transaction that reads and then writes fails at once unless it took the lock first.
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
