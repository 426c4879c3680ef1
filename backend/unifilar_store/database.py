"""Connections to SQLite or PostgreSQL, the database's clock, and its schema revision."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from importlib import resources
from typing import Any, TypeVar

import sqlalchemy as sa
from pydantic_core import from_json
from sqlalchemy.orm import Session, sessionmaker

from unifilar._core import InputError
from unifilar_store.errors import NotFoundError
from unifilar_store.tables import Dataset, Experiment, Run, Share, Upload

_Value = TypeVar("_Value")
_Row = TypeVar("_Row", bound=Run | Experiment | Dataset | Share | Upload)

_CURRENT_TIME_SQL = {
    "sqlite": "((julianday('now') - 2440587.5) * 86400.0)",
    "postgresql": "extract(epoch from clock_timestamp())",
}
# This is the first version that supports RETURNING.
_MIN_SQLITE_VERSION = (3, 35)
_IDLE_TIMEOUT = "SET LOCAL idle_in_transaction_session_timeout = {}"
_NO_IDLE_TIMEOUT = _IDLE_TIMEOUT.format(0)
# These options make the client notice a lost connection quickly.
_NETWORK_TIMEOUTS = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "30000"}


class Database:
    """The service's database, with helpers that run a single statement.

    Args:
        url: A SQLAlchemy URL.
        lease_seconds: PostgreSQL aborts a transaction that has been idle for this long.

    Attributes:
        now: A SQL expression for the database's clock, in seconds since 1970.
    """

    def __init__(self, url: str, lease_seconds: float) -> None:
        address = sa.make_url(url)
        if address.drivername in ("postgres", "postgresql"):
            address = address.set(drivername="postgresql+psycopg")
        dialect = address.get_backend_name()
        if dialect not in _CURRENT_TIME_SQL:
            raise InputError(f"The database must be SQLite or PostgreSQL, not {dialect}.")
        if dialect == "postgresql":
            address = address.update_query_dict(_NETWORK_TIMEOUTS | dict(address.query))
        elif sqlite3.sqlite_version_info < _MIN_SQLITE_VERSION:
            raise InputError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and the service needs 3.35 or "
                "newer. Use a newer Python build, or PostgreSQL through UNIFILAR_DATABASE_URL."
            )
        self.engine = sa.create_engine(
            address,
            pool_pre_ping=True,
            pool_size=10,
            hide_parameters=True,
            json_deserializer=from_json,
            # A pooler such as PgBouncer may give each transaction another connection.
            connect_args={"prepare_threshold": None} if dialect == "postgresql" else {},
        )
        # Leases expire by this one clock, because the workers' clocks may disagree.
        self.now: sa.ColumnElement[float] = sa.literal_column(_CURRENT_TIME_SQL[dialect], sa.Double)
        if dialect == "sqlite":
            sa.event.listen(self.engine, "connect", _prepare_sqlite)
            sa.event.listen(self.engine, "begin", _begin_sqlite)
        else:
            sa.event.listen(self.engine, "begin", partial(_begin_postgresql, lease_seconds))
        self._writer = self.engine.execution_options(writes=True)
        self.read_session = sessionmaker(self.engine, expire_on_commit=False)
        self._write_sessions = sessionmaker(self._writer, expire_on_commit=False)

    def write_session(self) -> AbstractContextManager[Session]:
        """Open a transaction that commits on exit. In SQLite, it takes the write lock at once."""
        return self._write_sessions.begin()

    def execute(self, statement: sa.Update | sa.Delete) -> None:
        """Run one statement in a transaction of its own."""
        with self._writer.begin() as connection:
            connection.execute(statement)

    def get(self, table: type[_Row], row_id: str) -> _Row:
        """Return the row that has an id, or raise ``NotFoundError``."""
        with self.read_session() as session:
            return _get_row(session, table, row_id)

    def fetch_rows(self, query: sa.Executable) -> Sequence[Any]:
        """Return a query's rows as tuples."""
        with self.read_session() as session:
            return session.execute(query).all()

    def fetch_all(self, query: sa.Select[_Value]) -> list[_Value]:
        """Return the first column, or the mapped object, of each of a query's rows."""
        return [row[0] for row in self.fetch_rows(query)]

    def fetch_first(self, query: sa.Select[_Value]) -> _Value | None:
        """Return the first item of ``fetch_all``, or None if the query has no rows."""
        return next(iter(self.fetch_all(query.limit(1))), None)

    def fetch_page(self, query: sa.Select[Any], offset: int, limit: int) -> tuple[list[Any], int]:
        """Return one page of ``fetch_all``, and the query's total number of rows."""
        count = sa.select(sa.func.count()).select_from(query.order_by(None).subquery())
        return self.fetch_all(query.offset(offset).limit(limit)), self.fetch_all(count)[0]

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Yield a connection that keeps seeing the database as it was at its first query."""
        with self.engine.connect() as connection:
            if connection.dialect.name == "postgresql":
                connection.execution_options(isolation_level="REPEATABLE READ")
                connection.exec_driver_sql(_NO_IDLE_TIMEOUT)
            yield connection

    @contextmanager
    def migration_transaction(self) -> Iterator[sa.Connection]:
        """Open a transaction for schema changes. Only one is open at a time, across all hosts."""
        with self._writer.begin() as connection:
            if connection.dialect.name == "postgresql":
                connection.exec_driver_sql(_NO_IDLE_TIMEOUT)
                connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('unifilar'))")
            yield connection


def lock_row(session: Session, table: type[_Row], row_id: str) -> _Row:
    """Lock and return the row that has an id, or raise ``NotFoundError``."""
    session.execute(sa.select(table.id).where(table.id == row_id).with_for_update())
    return _get_row(session, table, row_id)


def _get_row(session: Session, table: type[_Row], row_id: str) -> _Row:
    # Ids are alphanumeric. PostgreSQL would reject some other characters with an error.
    row = session.get(table, row_id) if row_id.isalnum() else None
    if row is None:
        raise NotFoundError(f"There is no {table.__name__.lower()} {row_id!r}.")
    return row


def get_revision(connection: sa.Connection) -> str:
    """Return the database's Alembic revision, or "base" if it has no tables yet."""
    if not sa.inspect(connection).has_table("alembic_version"):
        return "base"
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() or "base"


def get_newest_revision() -> str:
    """Return the newest migration's revision, from file names such as ``v0001_runs.py``.

    This avoids importing Alembic when there is nothing to migrate.
    """
    files = (resources.files("unifilar_migrations") / "versions").iterdir()
    return max(file.name[1:5] for file in files if file.name.startswith("v"))


def _begin_postgresql(lease_seconds: float, connection: sa.Connection) -> None:
    """Make a frozen worker lose its locks with its lease.

    This is set for each transaction, since PgBouncer refuses it as an option of the connection.
    """
    connection.exec_driver_sql(_IDLE_TIMEOUT.format(round(1000 * lease_seconds)))


def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    """Configure a new SQLite connection, and leave the start of transactions to SQLAlchemy."""
    connection.isolation_level = None
    # SQLite's built-in function converts only ASCII letters.
    connection.create_function("lower", 1, lambda text: text and text.lower(), deterministic=True)
    for pragma in ("busy_timeout = 30000", "journal_mode = WAL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: sa.Connection) -> None:
    # A transaction that reads and then writes would fail, not wait, if the lock were busy then.
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
