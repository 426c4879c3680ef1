"""Routes that apply a run's model to an uploaded log."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response

from unifilar._inspection import (
    LabelledRow,
    LogReview,
    LogSteps,
    get_surrounding_rows,
    get_surrounding_steps,
    review_log,
)
from unifilar._machines import DEFAULT_FALSE_ALARM_RATE, Score, check_label_options, score_log
from unifilar_server import tasks
from unifilar_server.dependencies import ModelDep, ProcessDep, RunDep, StoreDep
from unifilar_server.responses import make_download
from unifilar_server.schema import ResponseBody

router = APIRouter(prefix="/runs/{id}", tags=["labels"])

_DatasetId = Annotated[str, Query(description="The id of an uploaded log.")]
_Rate = Annotated[float, Query(gt=0, lt=1, description="The false alarm rate on normal episodes.")]
_EpisodeSearch = Annotated[
    str, Query(max_length=200, description="A listed episode's name must contain this text.")
]
_Limit = Annotated[int, Query(ge=1, le=1_000, description="The most episodes and rows to list.")]


class AlarmCounts(ResponseBody):
    episodes: int
    """The number of episodes in the log."""
    anomalous: int
    """The number whose anomaly score is over the threshold."""
    unfinished: int
    """The number that did not terminate, if the model has terminations."""
    warnings: list[str]
    """Reasons to doubt the threshold."""


def _load_input(
    _: ProcessDep, model: ModelDep, store: StoreDep, dataset: _DatasetId
) -> tasks.LabellingInput:
    """Load the log only after a process has been acquired, which bounds the server's memory."""
    row = store.datasets.get(dataset)
    return tasks.LabellingInput(model, *store.datasets.read_files(row), row.reading)


_Input = Annotated[tasks.LabellingInput, Depends(_load_input)]


@router.get("/labels.csv", response_class=Response)
def label_dataset(
    run: RunDep,
    log: _Input,
    process: ProcessDep,
    dataset: _DatasetId,
    by: Literal["step", "episode"] = "step",
    false_alarms: _Rate = DEFAULT_FALSE_ALARM_RATE,
    smooth: Annotated[bool, Query(description="Infer each state from its whole episode.")] = False,
    beliefs: Annotated[bool, Query(description="Add the probability of each state.")] = False,
) -> Response:
    """Download a log's labels as CSV.

    By step, each row gets its state, its probability and a flag. By episode, each episode gets its
    anomaly score and whether it is anomalous.
    """
    check_label_options(by, smooth, beliefs)
    content = process.call(log.apply, tasks.export_labels, by, false_alarms, smooth, beliefs)
    log_name = f"{log.file.name.partition('.')[0][:60]}-{dataset[:6]}"
    return make_download(f"{run.id}-{log_name}-{log.model.kind}-{by}-labels.csv", content)


@router.get("/alarms")
def count_alarms(
    log: _Input, process: ProcessDep, false_alarms: _Rate = DEFAULT_FALSE_ALARM_RATE
) -> AlarmCounts:
    """Count the anomalous and the unfinished episodes of a log."""
    return AlarmCounts(**process.call(log.apply, tasks.count_alarms, false_alarms))


@router.get("/score")
def score_dataset(log: _Input, process: ProcessDep) -> Score:
    """Return the model's log loss on a log, and the steps that it cannot explain."""
    return process.call(log.apply, score_log)


@router.get("/review")
def review_dataset(
    log: _Input,
    process: ProcessDep,
    false_alarms: _Rate = DEFAULT_FALSE_ALARM_RATE,
    search: _EpisodeSearch = "",
    limit: _Limit = 10,
) -> LogReview:
    """Return a log's score, its surprise over time, and its most anomalous episodes and rows."""
    return process.call(log.apply, review_log, false_alarms, search, limit)


@router.get("/review/rows")
def get_rows_around(log: _Input, process: ProcessDep, at: int) -> list[LabelledRow]:
    """Return up to 100 rows on each side of row `at`, from the same episode and in time order."""
    return process.call(log.apply, get_surrounding_rows, at)


@router.get("/review/steps")
def get_steps_around(log: _Input, process: ProcessDep, at: int) -> LogSteps:
    """Return up to 100 steps on each side of row `at`, with what the model expected at each.

    Unlike rows, steps pair each action with its outcome, and include the start and the ending.
    """
    return process.call(log.apply, get_surrounding_steps, at)
