"""Uploaded files. Each is stored once, however many ways it is read."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import TYPE_CHECKING

from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError

from unifilar._core import File
from unifilar_store.database import Database
from unifilar_store.errors import NotFoundError
from unifilar_store.files import Files, Stored
from unifilar_store.tables import Dataset

if TYPE_CHECKING:
    from unifilar._data import Reading


class Datasets:
    def __init__(self, database: Database, files: Files) -> None:
        self._database, self._files = database, files

    def add(self, file: File, inputs: File | None, reading: "Reading") -> Dataset:
        """Raises ``InputError``, and stores nothing, if the file cannot be read."""
        # Imported here to keep the readers out of idle workers' memory.
        from unifilar._data import preview_file

        path, inputs_path = _path(file), inputs and _path(inputs)
        # The ending says how a file is read, and so does the one before .gz.
        suffixes = PurePath(file.name.lower()).suffixes
        ending = "".join(suffixes[-2:] if suffixes[-1:] == [".gz"] else suffixes[-1:])
        how = reading.model_dump_json(exclude_defaults=True), ending
        dataset_id = hashlib.sha256(repr((path, inputs_path, how)).encode()).hexdigest()[:16]
        with suppress(NotFoundError):
            return self.get(dataset_id)
        dataset = Dataset(
            id=dataset_id,
            name=file.name,
            size=len(file.content) + (len(inputs.content) if inputs else 0),
            path=path,
            inputs_path=inputs_path,
            reading=reading.model_dump(mode="json"),
            preview=preview_file(file, reading, inputs).model_dump(mode="json"),
            created_at=self._database.now,
        )
        for one in filter(None, (file, inputs)):
            self._files.write_once(_path(one), one.content)
        # The same upload may have arrived twice at once.
        with suppress(IntegrityError), self._database.writing() as session:
            session.add(dataset)
        return self.get(dataset_id)

    def get(self, dataset_id: str) -> Dataset:
        with self._database.reading() as session:
            dataset = session.get(Dataset, dataset_id) if dataset_id.isalnum() else None
        if dataset is None:
            raise NotFoundError(f"there is no dataset {dataset_id!r}")
        return dataset

    def newest(self, offset: int, limit: int) -> tuple[Sequence[Dataset], int]:
        """A page of datasets, and how many there are in all."""
        ordered = select(Dataset).order_by(Dataset.created_at.desc(), Dataset.id)
        with self._database.reading() as session:
            total = session.scalars(select(func.count()).select_from(Dataset)).one()
            return session.scalars(ordered.offset(offset).limit(limit)).all(), total

    def files(self, dataset: Dataset) -> tuple[File, File | None]:
        """The file, and its inputs if it has any."""
        file, inputs = (
            # A dataset's path ends in the digest of its content.
            self._files.read(Stored(path, path.rpartition("/")[2])) if path else b""
            for path in (dataset.path, dataset.inputs_path)
        )
        return File(dataset.name, file), File("inputs", inputs) if inputs else None


def _path(file: File) -> str:
    return f"datasets/{hashlib.sha256(file.content).hexdigest()}"
