"""Routes for importing a file in steps: upload it, try reading options on it, and save it."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Query, UploadFile

from unifilar._core import InputFile
from unifilar._data import FileOverview, ReadingOptions, build_overview
from unifilar_server.dependencies import ProcessDep, StoreDep
from unifilar_server.routes.datasets import Dataset, add_dataset, read_form_file
from unifilar_server.schema import Id, ResponseBody

router = APIRouter(prefix="/uploads", tags=["datasets"])

_INPUTS_HELP = "The id of another upload, which holds the actions of a plain sequence."


class Upload(ResponseBody):
    id: str
    name: str
    size: int
    """The size of the file, in bytes."""
    created_at: datetime


def _read_files(
    upload_id: Id,
    store: StoreDep,
    inputs: Annotated[str | None, Query(description=_INPUTS_HELP)] = None,
) -> tuple[InputFile, InputFile | None]:
    return store.uploads.read(upload_id), store.uploads.read(inputs) if inputs else None


_FilesDep = Annotated[tuple[InputFile, InputFile | None], Depends(_read_files)]


@router.post("", status_code=201)
def upload_file(store: StoreDep, file: UploadFile) -> Upload:
    """Store a file for one day, whatever it holds."""
    return Upload.model_validate(store.uploads.add(read_form_file(file)))


@router.get("/{id}")
def get_upload(upload_id: Id, store: StoreDep) -> Upload:
    """Return an upload's name and size."""
    return Upload.model_validate(store.uploads.get(upload_id))


@router.post("/{id}/overview")
def get_upload_overview(
    reading: ReadingOptions, process: ProcessDep, files: _FilesDep
) -> FileOverview:
    """Return the file's first rows, and its preview or its error under some reading options."""
    return process.call(build_overview, files[0], reading, files[1])


@router.post("/{id}/readings", status_code=201)
def save_upload(
    reading: ReadingOptions, store: StoreDep, process: ProcessDep, files: _FilesDep
) -> Dataset:
    """Create the dataset that `POST /datasets` would create from this file and these options."""
    return add_dataset(store, process, *files, reading)


@router.delete("/{id}", status_code=204)
def delete_upload(upload_id: Id, store: StoreDep) -> None:
    """Delete an upload. The datasets that were created from it are kept."""
    store.uploads.remove(store.uploads.get(upload_id).id)
