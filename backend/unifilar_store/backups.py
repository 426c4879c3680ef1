"""Backing up the whole service to one zip file, which restores into either kind of database."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from sqlalchemy import Connection, MetaData, Table, select

from unifilar._core import InputError
from unifilar_store.artifacts import ArtifactStore, StoredFile
from unifilar_store.database import Database, get_revision
from unifilar_store.errors import NotFoundError
from unifilar_store.migrations import upgrade
from unifilar_store.tables import Artifact, Base, Dataset

_MANIFEST_FILE, _FILES_FOLDER = "backup.json", "files/"
# These tables describe one installation at one time, and hold none of the users' work.
_EXCLUDED_TABLES = ("alembic_version", "workers", "installation", "uploads")
_BATCH_ROWS = 5_000
_CORRUPT_ZIP_ERRORS = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError


class _Manifest(BaseModel):
    format: Literal["unifilar.backup"]
    version: int
    revision: str


def back_up(database: Database, files: ArtifactStore, target: Path) -> list[str]:
    """Write all tables and files to a new zip file. The service may be running.

    Returns:
        A message for each file that was left out because it is missing or damaged.
    """
    if target.exists():
        raise InputError(f"The file {target} exists already.")
    partial, problems = target.with_name(f"{target.name}.partial"), []
    try:
        with (
            database.snapshot() as connection,
            zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            revision = get_revision(connection)
            manifest = _Manifest(format="unifilar.backup", version=1, revision=revision)
            archive.writestr(_MANIFEST_FILE, manifest.model_dump_json())
            for file in _list_files(connection):
                try:
                    archive.writestr(_FILES_FOLDER + file.path, files.read(file))
                except NotFoundError as error:
                    problems.append(f"{file.path.partition('/')[0]}: {error}")
            for table in _select_tables(Base.metadata):
                with archive.open(f"tables/{table.name}.jsonl", "w", force_zip64=True) as lines:
                    for row in _iter_rows(connection, table):
                        lines.write(json.dumps(row).encode() + b"\n")
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
    return problems


def restore(database: Database, files: ArtifactStore, source: Path) -> None:
    """Restore a backup into an empty database. If it fails, the database is left unchanged.

    Raises:
        InputError: The backup is damaged or too new, or the database is not empty.
    """
    try:
        with (
            _remove_on_failure(files) as new_paths,
            zipfile.ZipFile(source) as archive,
            database.migration_transaction() as connection,
        ):
            # Check first, since zipfile verifies a member only after all of it has been read.
            if archive.testzip() is not None:
                raise zipfile.BadZipFile
            manifest = _Manifest.model_validate_json(archive.read(_MANIFEST_FILE))
            if manifest.version > 1:
                raise InputError("The backup was made by a newer Unifilar. Upgrade this one.")
            _drop_empty_tables(connection)
            # The rows are inserted at the backup's own revision, and are then migrated as usual.
            upgrade(connection, manifest.revision)
            for table in _select_tables(_reflect_schema(connection)):
                with archive.open(f"tables/{table.name}.jsonl") as lines:
                    while rows := [json.loads(line) for line in islice(lines, _BATCH_ROWS)]:
                        connection.execute(table.insert(), rows)
            upgrade(connection, "head")
            files.create_root()
            archived_names = set(archive.namelist())
            for file in _list_files(connection):
                if _FILES_FOLDER + file.path in archived_names:
                    if files.get_size(_check_path(file.path)) is None:
                        new_paths.append(file.path)
                    files.write(file.path, archive.read(_FILES_FOLDER + file.path))
    except (*_CORRUPT_ZIP_ERRORS, KeyError, ValidationError, json.JSONDecodeError):
        raise InputError(f"The file {source} is damaged, or is not a Unifilar backup.") from None


@contextmanager
def _remove_on_failure(files: ArtifactStore) -> Iterator[list[str]]:
    """Yield a list, and remove the files whose paths it holds if the block raises an error."""
    new_paths: list[str] = []
    try:
        yield new_paths
    except BaseException:
        for path in new_paths:
            files.remove(path)
        raise


def _select_tables(schema: MetaData) -> list[Table]:
    """Return the tables that a backup holds, with each after those that it refers to."""
    return [table for table in schema.sorted_tables if table.name not in _EXCLUDED_TABLES]


def _reflect_schema(connection: Connection) -> MetaData:
    """Read the service's tables as they are in the database, which may be at an older revision."""
    schema = MetaData()
    schema.reflect(
        connection, only=lambda name, _: name in (*Base.metadata.tables, *_EXCLUDED_TABLES)
    )
    for column in (column for table in schema.tables.values() for column in table.columns):
        if hasattr(column.type, "none_as_null"):
            column.type.none_as_null = True
    return schema


def _drop_empty_tables(connection: Connection) -> None:
    """Drop the service's tables, or raise ``InputError`` if any of them holds data."""
    schema = _reflect_schema(connection)
    if any(connection.execute(select(table).limit(1)).first() for table in _select_tables(schema)):
        raise InputError("This database holds runs or datasets already. Restore into an empty one.")
    schema.drop_all(connection)


def _iter_rows(connection: Connection, table: Table) -> Iterator[dict[str, Any]]:
    """Return a table's rows in order, without auto-incremented ids, which a restore reassigns."""
    columns = [column for column in table.columns if column is not table.autoincrement_column]
    query = select(*columns).order_by(*table.primary_key)
    result = connection.execute(query.execution_options(yield_per=_BATCH_ROWS))
    return map(dict, result.mappings())


def _list_files(connection: Connection) -> list[StoredFile]:
    """Return every file in the artifact store that a run or a dataset refers to."""
    uploads = set(chain(*connection.execute(select(Dataset.path, Dataset.inputs_path))))
    artifacts = connection.execute(select(Artifact.path, Artifact.digest))
    return [
        *map(StoredFile._make, artifacts),
        *(StoredFile(path, None) for path in uploads if path),
    ]


def _check_path(path: str) -> str:
    """Return a path from a backup, or raise ``InputError`` if it leads outside the store."""
    if path.startswith("/") or ".." in PurePosixPath(path).parts:
        raise InputError(f"The backup names a file outside the artifact store: {path!r}.")
    return path
