"""Routes for users' own systems: uploaded logs and models, and enabled Gymnasium environments."""

from datetime import datetime
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Form, UploadFile
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from unifilar._core import InputFile, check_file_size
from unifilar._data import FileOverview, Preview, ReadingOptions, build_overview, preview_upload
from unifilar_server.dependencies import AllowlistDep, ProcessDep, StoreDep
from unifilar_server.process_pool import LimitedProcess
from unifilar_server.schema import (
    MAX_NAME_LENGTH,
    DetailsUpdate,
    Id,
    Limit,
    Offset,
    ResponseBody,
    Search,
    TagFilter,
    single_line,
)
from unifilar_store import tables
from unifilar_store.queries import DatasetQuery, DatasetSort
from unifilar_store.store import Store

router = APIRouter(tags=["datasets"])


class Dataset(ResponseBody):
    id: str
    name: str
    """The name that the user gave it, or else the file's name."""
    file_name: str
    tags: list[str]
    notes: str
    size: int
    """The size of its files, in bytes."""
    reading: ReadingOptions
    """The options with which the file is read."""
    preview: Preview
    """A summary of what was read from the file."""
    created_at: datetime


class DatasetUpdate(DetailsUpdate):
    """A change to a dataset. A field that is left out stays unchanged."""

    name: Annotated[str, single_line(0, MAX_NAME_LENGTH)] | None = None
    """The new name. An empty one restores the file's name."""


class DatasetPage(ResponseBody):
    datasets: list[Dataset]
    total: int
    """The number of matching datasets on all pages."""


@router.post("/datasets", status_code=201)
def upload_dataset(
    store: StoreDep,
    process: ProcessDep,
    file: UploadFile,
    inputs: UploadFile | None = None,
    reading: Annotated[str, Form(description="The reading options, as a JSON object.")] = "{}",
) -> Dataset:
    """Upload a log or a model.

    If `file` is a plain sequence of observations, `inputs` may hold its actions. Uploading the same
    file with the same name and options returns the same dataset. The status is 422 if the file
    cannot be read.
    """
    try:
        options = ReadingOptions.model_validate_json(reading)
    except ValidationError as error:
        problems = [{**item, "loc": ("body", "reading", *item["loc"])} for item in error.errors()]
        raise RequestValidationError(problems) from None
    main_file, inputs_file = read_form_file(file), read_form_file(inputs) if inputs else None
    return add_dataset(store, process, main_file, inputs_file, options)


@router.get("/datasets")
def list_datasets(
    store: StoreDep,
    offset: Offset = 0,
    limit: Limit = 50,
    search: Search = "",
    tag: TagFilter = None,
    sort: DatasetSort = "created",
    descending: bool = True,
) -> DatasetPage:
    """List the datasets that match a search, one page at a time."""
    rows, total = store.datasets.get_page(
        DatasetQuery(search, tag, sort, descending), offset, limit
    )
    return DatasetPage(datasets=[_to_response(row) for row in rows], total=total)


@router.get("/datasets/{id}")
def get_dataset(dataset_id: Id, store: StoreDep) -> Dataset:
    """Return a dataset, with a preview of how its file was read."""
    return _to_response(store.datasets.get(dataset_id))


@router.patch("/datasets/{id}")
def update_dataset(dataset_id: Id, update: DatasetUpdate, store: StoreDep) -> Dataset:
    """Change a dataset's name, notes or tags."""
    store.annotations.update_dataset(dataset_id, update.tag_change, *update.text_changes)
    return get_dataset(dataset_id, store)


@router.post("/datasets/{id}/readings", status_code=201)
def reread_dataset(
    dataset_id: Id, reading: ReadingOptions, store: StoreDep, process: ProcessDep
) -> Dataset:
    """Create a dataset that reads the same files with other options.

    The original dataset is kept, for the runs that learned from it.
    """
    original = store.datasets.get(dataset_id)
    return add_dataset(store, process, *store.datasets.read_files(original), reading, original)


@router.post("/datasets/{id}/overview")
def get_dataset_overview(
    dataset_id: Id, reading: ReadingOptions, store: StoreDep, process: ProcessDep
) -> FileOverview:
    """Return the file's first rows, and its preview or its error under some reading options."""
    file, inputs = store.datasets.read_files(store.datasets.get(dataset_id))
    return process.call(build_overview, file, reading, inputs)


@router.delete("/datasets/{id}", status_code=204)
def delete_dataset(dataset_id: Id, store: StoreDep) -> None:
    """Delete a dataset.

    Finished runs keep their results. The status is 409 if an unfinished run needs the dataset.
    """
    store.deleter.delete_dataset(store.datasets.get(dataset_id))


@router.get("/environments")
def list_environments(allowlist: AllowlistDep) -> list[str]:
    """List the ids of the Gymnasium environments that this service may run."""
    return list(allowlist.ids)


def add_dataset(
    store: Store,
    process: LimitedProcess,
    file: InputFile,
    inputs: InputFile | None,
    reading: ReadingOptions,
    like: tables.Dataset | None = None,
) -> Dataset:
    """Read a file in a subprocess, and store it as a dataset with the annotations of ``like``."""
    make_preview = partial(process.call, preview_upload, file, reading, inputs)
    return _to_response(store.datasets.add(file, inputs, reading, make_preview, like))


def read_form_file(upload: UploadFile) -> InputFile:
    """Check an upload's size, and return its content under a printable name of limited length."""
    name = "".join(filter(str.isprintable, upload.filename or ""))[-MAX_NAME_LENGTH:] or "upload"
    check_file_size(name, upload.size or 0)
    return InputFile(name, upload.file.read())


def _to_response(row: tables.Dataset) -> Dataset:
    fields = {name: getattr(row, name) for name in Dataset.model_fields.keys() - {"file_name"}}
    return Dataset.model_validate(fields | {"name": row.title or row.name, "file_name": row.name})
