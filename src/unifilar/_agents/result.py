"""An agent's ``result.json``."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field, JsonValue

from unifilar._agents.registry import Input
from unifilar._core import Record
from unifilar._envs import EnvironmentUsed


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
    random_return: float | None = Field(
        default=None, description="Of random play, from the same episodes' seeds."
    )
    random_error: float | None = None
    discounted_return: float
    discount: float
    episodes: int = Field(description="Of training, the encoder's included.")
    steps: int = Field(description="The same.")
    encoder_episodes: int = Field(description="Played at random in the offline order.")
    every: int = Field(description="Steps between the curve's points.")
    curve: list[float] = Field(description="Mean returns after 0 steps, `every` steps, and so on.")
    states: int | None = Field(description="Of its machine; null where it has none.")
    views: int | None = Field(
        default=None, description="Of a grid, where each was read as a symbol and not as numbers."
    )
    warnings: list[str] = Field(
        description="Doubts about the agent, its machine and its environment."
    )
    device: str
    environment: EnvironmentUsed | None = Field(default=None, description="Only a user's own.")
    pixels: PixelFindings | None = Field(default=None, description="Only for an agent on pixels.")


def summarise_agent(result: AgentResult) -> Iterator[str]:
    yield f"Training: {result.steps:,} steps in {result.episodes:,} episodes"
    if result.states is not None:
        yield f"States: {result.states}"
    if result.views is not None:
        yield f"Views of the grid, each read as a symbol: {result.views:,}"
    error = "" if result.return_error is None else f" ± {result.return_error:.2g}"
    yield f"Mean return: {result.mean_return:.4g}{error}"
    if result.random_return is not None:
        error = "" if result.random_error is None else f" ± {result.random_error:.2g}"
        yield f"Random play: {result.random_return:.4g}{error}"
    if result.pixels and result.pixels.success is not None:
        yield f"Right goal: {result.pixels.success:.0%} of the test episodes"
    if result.pixels and result.pixels.cut_off:
        yield f"Test episodes that were cut off: {result.pixels.cut_off}"
    for warning in result.warnings:
        yield f"Warning: {warning}"
