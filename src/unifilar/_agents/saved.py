"""``agent.safetensors``: the weights, and all else that makes the agent."""

from typing import Literal

from unifilar._agents.common.algorithm import Task, Weights
from unifilar._agents.pixels.spec import PixelSpec
from unifilar._agents.result import AgentResult
from unifilar._agents.spec import AgentSettings, AgentSpec
from unifilar._core import Record, unpack_as
from unifilar._data import Recordings
from unifilar._machines import Machine


class SavedAgent(Record):
    format: Literal["unifilar.agent"] = "unifilar.agent"
    version: Literal[1] = 1
    # Only a ``Training`` where the environment cannot be built again.
    spec: AgentSpec | AgentSettings | PixelSpec
    task: Task
    actions: tuple[str | None, ...]
    symbols: list[str | None]
    max_steps: int
    machine: Machine | None
    result: AgentResult
    recordings: Recordings


def unpack(content: bytes) -> tuple[SavedAgent, Weights]:
    return unpack_as(SavedAgent, content)
