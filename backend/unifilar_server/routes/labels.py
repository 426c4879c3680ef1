"""A run's model, used on an uploaded log."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel

from unifilar._inspection import LabelledRow, LogReview
from unifilar._machines import USUAL_FALSE_ALARMS, Score
from unifilar_server import heavy
from unifilar_server.dependencies import AllDatasets, Capped, OneModel, OneRun
from unifilar_server.routes.exports import download

router = APIRouter(prefix="/runs/{id}", tags=["exports"])

_DatasetId = Annotated[str, Query(description="The id of an uploaded log.")]
_FalseAlarms = Annotated[float, Query(gt=0, lt=1, description="Among normal episodes.")]


class Alarms(BaseModel):
    episodes: int
    anomalous: int
    unfinished: int
    warnings: list[str]


def _labelling(
    _: Capped, model: OneModel, datasets: AllDatasets, dataset: _DatasetId
) -> heavy.Labelling:
    """The log is loaded only once it is this request's turn, which bounds the server's memory."""
    stored = datasets.get(dataset)
    return heavy.Labelling(model, *datasets.files(stored), stored.reading)


_Labelling = Annotated[heavy.Labelling, Depends(_labelling)]


@router.get("/labels.csv", response_class=Response)
def label_dataset(
    run: OneRun,
    labelling: _Labelling,
    capped: Capped,
    dataset: _DatasetId,
    by: Literal["step", "episode"] = "step",
    false_alarms: _FalseAlarms = USUAL_FALSE_ALARMS,
) -> Response:
    """For each row of a log, its state, probability and flag; or for each episode, a verdict."""
    if by == "step":
        content = capped.do(heavy.steps_sheet, labelling)
    else:
        content = capped.do(heavy.episodes_sheet, labelling, false_alarms)
    log = f"{labelling.file.name.partition('.')[0][:60]}-{dataset[:6]}"
    return download(run, f"{log}-{labelling.model.kind}-{by}-labels.csv", content, "text/csv")


@router.get("/alarms")
def count_alarms(
    labelling: _Labelling, capped: Capped, false_alarms: _FalseAlarms = USUAL_FALSE_ALARMS
) -> Alarms:
    """How many of a log's episodes are anomalous or unfinished, and doubts about the threshold."""
    return Alarms(**capped.do(heavy.alarms, labelling, false_alarms))


@router.get("/score")
def score_dataset(labelling: _Labelling, capped: Capped) -> Score:
    return capped.do(heavy.score, labelling)


@router.get("/review")
def review_dataset(
    labelling: _Labelling, capped: Capped, false_alarms: _FalseAlarms = USUAL_FALSE_ALARMS
) -> LogReview:
    """The score, the surprise along the log, and its oddest episodes and rows."""
    return capped.do(heavy.review, labelling, false_alarms)


@router.get("/review/rows")
def get_rows_around(labelling: _Labelling, capped: Capped, at: int) -> list[LabelledRow]:
    """Up to 100 rows of one episode on each side of a row, in the order that they happened."""
    return capped.do(heavy.rows, labelling, at)
