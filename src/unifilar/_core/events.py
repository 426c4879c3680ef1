"""The events that a run yields. The caller decides whether to print, save or store them."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import TypeVar

from unifilar._core.types import Record


@dataclass(frozen=True)
class Progress:
    """The run has reached a stage, or has advanced within it.

    Attributes:
        stage: The name of the stage, which is shown to the user.
        fraction: The completed part of the stage, from 0 to 1, or None if it is not known.
    """

    stage: str
    fraction: float | None = None


@dataclass(frozen=True)
class CurvePoint:
    """The value of the metric `name` at one step of a learning curve."""

    name: str
    step: int
    value: float


@dataclass(frozen=True)
class Artifact:
    """A file that the run has produced."""

    name: str
    content: bytes


@dataclass(frozen=True)
class CheckpointSaved:
    """The named files, in the run's checkpoint folder, replace any earlier checkpoint."""

    files: list[str]


@dataclass(frozen=True)
class RunFinished:
    """The last event of a successful run. Its result is saved as `result.json`."""

    result: Record


Event = Progress | CurvePoint | Artifact | CheckpointSaved | RunFinished
Events = Iterator[Event]

StageResult = TypeVar("StageResult")
# One stage of a run. It yields events and returns a value: `value = yield from stage()`.
Stage = Generator[Event, None, StageResult]


def run_stage(stage: Stage[StageResult]) -> StageResult:
    """Run a stage to its end, discard its events, and return its value."""
    while True:
        try:
            next(stage)
        except StopIteration as stop:
            result: StageResult = stop.value
            return result
