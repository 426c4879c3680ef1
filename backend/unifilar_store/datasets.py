"""Uploaded datasets. A dataset is a file and its reading options, and each file is stored once."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import TYPE_CHECKING

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from unifilar._core import InputFile
from unifilar_store.artifacts import ArtifactStore, StoredFile, compute_digest
from unifilar_store.database import Database
from unifilar_store.queries import DatasetQuery
from unifilar_store.tables import Dataset, DatasetTag

if TYPE_CHECKING:
    from unifilar._data import Preview, ReadingOptions


class Datasets:
    """Stores and reads datasets."""

    def __init__(self, database: Database, files: ArtifactStore) -> None:
        self._database, self._files = database, files

    def add(
        self,
        file: InputFile,
        inputs: InputFile | None,
        reading: "ReadingOptions",
        make_preview: Callable[[], "Preview"],
        like: Dataset | None = None,
    ) -> Dataset:
        """Store a dataset, or return the one that has the same content, name and options.

        Args:
            file: The uploaded file.
            inputs: A second file that holds the actions, if the first is a plain sequence.
            reading: The options with which the file is read.
            make_preview: A function that parses the file. It is called only for a new dataset.
            like: A dataset whose title, notes and tags a new dataset copies.

        Raises:
            InputError: The file cannot be read. Nothing is stored in that case.
        """
        path, inputs_path = _content_path(file), _content_path(inputs) if inputs else None
        ids = _candidate_ids(file.name, path, inputs_path, reading)
        existing = self._database.fetch_all(select(Dataset).where(Dataset.id.in_(ids)))
        for dataset in existing:
            if dataset.name == file.name:
                return dataset
        taken_ids = {dataset.id for dataset in existing}
        new_id = next(candidate for candidate in ids if candidate not in taken_ids)
        dataset = Dataset(
            id=new_id,
            name=file.name,
            title=like and like.title,
            notes=like.notes if like else "",
            tag_rows=[DatasetTag(name=name) for name in (like.tags if like else ())],
            size=len(file.content) + (len(inputs.content) if inputs else 0),
            path=path,
            inputs_path=inputs_path,
            reading=reading.model_dump(mode="json"),
            preview=make_preview().model_dump(mode="json"),
            created_at=self._database.now,
        )
        for upload in filter(None, (file, inputs)):
            self._files.write_once(_content_path(upload), upload.content)
        with suppress(IntegrityError), self._database.write_session() as session:
            session.add(dataset)
        if (stored := self.get(new_id)).name == file.name:
            return stored
        # A simultaneous upload of the same content under another name took the id.
        return self.add(file, inputs, reading, make_preview, like)

    def get(self, dataset_id: str) -> Dataset:
        return self._database.get(Dataset, dataset_id)

    def get_page(
        self, query: DatasetQuery, offset: int, limit: int
    ) -> tuple[Sequence[Dataset], int]:
        """Return one page of the datasets that match a query, and the total number that match."""
        matching = select(Dataset).where(*query.conditions()).order_by(*query.order())
        return self._database.fetch_page(matching, offset, limit)

    def read_files(self, dataset: Dataset) -> tuple[InputFile, InputFile | None]:
        """Return a dataset's main file, and its file of inputs if it has one."""
        file = InputFile(dataset.name, self._read(dataset.path))
        inputs = self._read(dataset.inputs_path) if dataset.inputs_path else None
        return file, InputFile("inputs", inputs) if inputs else None

    def _read(self, path: str) -> bytes:
        # A dataset's path ends in the digest of its content.
        return self._files.read(StoredFile(path, digest=path.rpartition("/")[2]))


def _content_path(file: InputFile) -> str:
    return f"datasets/{compute_digest(file.content)}"


def _candidate_ids(
    name: str, path: str, inputs_path: str | None, reading: "ReadingOptions"
) -> list[str]:
    """Return the two ids that a dataset may have, in order of preference.

    The first depends on the content and the options. The second also depends on the file's name,
    and is used when the same content was first uploaded under another name.
    """
    # The extension decides how a file is read, and so does the one before ".gz".
    suffixes = PurePath(name.lower()).suffixes
    extension = "".join(suffixes[-2:] if suffixes[-1:] == [".gz"] else suffixes[-1:])
    content = path, inputs_path, (reading.model_dump_json(exclude_defaults=True), extension)
    keys = content, (content, name)
    return [hashlib.sha256(repr(key).encode()).hexdigest()[:16] for key in keys]
