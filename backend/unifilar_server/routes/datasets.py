from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Form, Path, UploadFile
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from unifilar._core import File, check_file_size
from unifilar._data import Preview, Reading
from unifilar_server.dependencies import AllDatasets, EnabledEnvironments, Limit, Offset, Removing

router = APIRouter(tags=["your own systems"])

_LONGEST_NAME = 200


class Dataset(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    name: str
    size: int = Field(description="In bytes.")
    reading: Reading
    preview: Preview
    created_at: datetime


class DatasetPage(BaseModel):
    datasets: list[Dataset]
    total: int


@router.post("/datasets", status_code=201)
def upload_dataset(
    datasets: AllDatasets,
    file: UploadFile,
    inputs: UploadFile | None = None,
    reading: Annotated[str, Form(description="A Reading, as JSON.")] = "{}",
) -> Dataset:
    """Store a log or a model. The same file, read in the same way, is the same dataset."""
    try:
        how = Reading.model_validate_json(reading)
    except ValidationError as error:
        problems = [{**one, "loc": ("body", "reading", *one["loc"])} for one in error.errors()]
        raise RequestValidationError(problems) from None
    stored = datasets.add(_received(file), _received(inputs) if inputs else None, how)
    return Dataset.model_validate(stored)


def _received(upload: UploadFile) -> File:
    name = "".join(filter(str.isprintable, upload.filename or ""))[-_LONGEST_NAME:] or "upload"
    check_file_size(name, upload.size or 0)
    return File(name, upload.file.read())


@router.get("/datasets")
def list_datasets(
    datasets: AllDatasets,
    offset: Offset = 0,
    limit: Limit = 50,
) -> DatasetPage:
    """Newest first."""
    page, total = datasets.newest(offset, limit)
    return DatasetPage(datasets=[Dataset.model_validate(one) for one in page], total=total)


@router.get("/datasets/{id}")
def get_dataset(datasets: AllDatasets, dataset_id: Annotated[str, Path(alias="id")]) -> Dataset:
    return Dataset.model_validate(datasets.get(dataset_id))


@router.delete("/datasets/{id}", status_code=204)
def delete_dataset(
    datasets: AllDatasets, removal: Removing, dataset_id: Annotated[str, Path(alias="id")]
) -> None:
    """Runs that learned from it keep their results."""
    removal.remove_dataset(datasets.get(dataset_id))


@router.get("/environments")
def list_environments(enabled: EnabledEnvironments) -> list[str]:
    """The ids of the Gymnasium environments that this service may run."""
    return enabled
