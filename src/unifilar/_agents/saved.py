"""``agent.safetensors``: the weights, and all else that makes the agent."""

from typing import Literal

from unifilar._agents.base import Task, Weights
from unifilar._machines.machine import Machine
from unifilar._packing import unpack_as
from unifilar._specs.agent import AgentSpec, Training
from unifilar._specs.agent_result import AgentResult, Recordings
from unifilar._specs.pixels import PixelSpec
from unifilar._types import Record


class About(Record):
    format: Literal["unifilar.agent"] = "unifilar.agent"
    version: Literal[1] = 1
    # Only a ``Training`` where the environment cannot be built again.
    spec: AgentSpec | Training | PixelSpec
    task: Task
    actions: tuple[str | None, ...]
    symbols: list[str | None]
    max_steps: int
    machine: Machine | None
    result: AgentResult
    recordings: Recordings


def unpack(content: bytes) -> tuple[About, Weights]:
    return unpack_as(About, content)
