"""``agent.safetensors``: the weights, and a description that is itself a tensor of bytes."""

import json
from typing import Literal

import numpy as np
import safetensors.numpy

from unifilar._agents.base import Task, Weights
from unifilar._errors import InputError
from unifilar._machines.machine import Machine
from unifilar._specs.agent import AgentSpec, Training
from unifilar._specs.agent_result import AgentResult, Recordings
from unifilar._specs.pixels import PixelSpec
from unifilar._types import Record

_VERSION = 1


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


def pack(about: About, weights: Weights) -> bytes:
    description = np.frombuffer(about.model_dump_json().encode(), np.uint8)
    return safetensors.numpy.save({**weights, "about": description})


def unpack(content: bytes) -> tuple[About, Weights]:
    try:
        weights = safetensors.numpy.load(content)
        fields = json.loads(weights.pop("about").tobytes())
        if fields["format"] != "unifilar.agent" or fields["version"] <= _VERSION:
            return About.model_validate(fields), weights
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise InputError("this is not a saved agent, or it is damaged") from None
    raise InputError("the agent was saved by a newer version of Unifilar")
