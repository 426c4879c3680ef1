"""An agent's ``result.json``, and its recorded episodes."""

from typing import Literal

from pydantic import Field, JsonValue

from unifilar._agents.spec import Input
from unifilar._core.types import Record


class PixelFindings(Record):
    success: float | None = Field(
        description="The share of test episodes that ended at the right goal, where there is one."
    )
    cut_off: int = Field(description="Test episodes that reached the limit on steps.")
    preprocessing: dict[str, JsonValue]
    precision: str
    replay_device: str


class AgentResult(Record):
    version: Literal[1] = 1
    kind: Literal["agent"] = "agent"
    input: Input
    mean_return: float = Field(description="Undiscounted, over the evaluation's episodes.")
    return_error: float | None = Field(description="Its standard error over those episodes.")
    discounted_return: float
    discount: float
    episodes: int = Field(description="Of training, the encoder's included.")
    steps: int = Field(description="The same.")
    encoder_episodes: int = Field(description="Played at random in the offline order.")
    every: int = Field(description="Steps between the curve's points.")
    curve: list[float] = Field(description="Mean returns after 0 steps, `every` steps, and so on.")
    states: int | None = Field(description="Of its machine; null where it has none.")
    warnings: list[str] = Field(description="The verdict's doubts about that machine.")
    device: str
    pixels: PixelFindings | None = Field(default=None, description="Only for an agent on pixels.")


class RecordedStep(Record):
    """An action and what followed it. An episode's first has no action."""

    action: str | None
    observation: str | None
    numbers: list[float] | None = Field(description="The measurements, if there are at most 16.")
    reward: float
    terminated: bool
    state: int | None = Field(description="The machine's, where the agent has one.")
    cell: list[int] | None = Field(description="Its row and column in a maze. Never shown to it.")


class RecordedEpisode(Record):
    total: float = Field(description="The return.")
    steps: list[RecordedStep]


class Recordings(Record):
    version: Literal[1] = 1
    maze: list[str] | None
    episodes: list[RecordedEpisode]
