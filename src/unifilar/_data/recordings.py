"""``episodes.json``: a few episodes, for people to watch."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from unifilar._core import Record
from unifilar._data.episodes import Letter


class RecordedStep(Record):
    """An action and what followed it. An episode's first has no action."""

    action: str | None
    observation: str | None
    numbers: list[float] | None = Field(description="The measurements, if there are at most 16.")
    reward: float
    terminated: bool
    state: int | None = Field(description="The machine's, where the agent has one.")
    cell: list[int] | None = Field(description="Its row and column in a maze. Never shown to it.")
    certainty: float | None = Field(
        default=None,
        exclude_if=lambda value: value is None,
        description="The state's chance, where the steps so far leave it in doubt.",
    )


class RecordedEpisode(Record):
    total: float = Field(description="The return.")
    steps: list[RecordedStep]


class Recordings(Record):
    version: Literal[1] = 1
    maze: list[str] | None
    episodes: list[RecordedEpisode]


def recorded_step(
    letter: Letter, state: int | None, cell: Sequence[int] | None, certainty: float | None = None
) -> RecordedStep:
    return RecordedStep(
        action=letter.action,
        observation=letter.observation,
        numbers=None,
        reward=letter.reward,
        terminated=letter.ends,
        state=None if letter.ends else state,
        cell=None if cell is None else list(cell),
        certainty=None if certainty == 1 else certainty,
    )
