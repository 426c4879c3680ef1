"""``agent.safetensors``: the weights, and all else that makes the agent."""

from dataclasses import replace
from typing import Literal

from unifilar._agents.common.algorithm import Algorithm, Task, Weights
from unifilar._agents.common.wrappers import MachineStateWrapper, ObservationWrapper
from unifilar._agents.inputs import first_wrapper, wrapper_of
from unifilar._agents.pixel_spec import PixelSpec
from unifilar._agents.result import AgentResult
from unifilar._agents.spec import AgentSettings, AgentSpec
from unifilar._core import InputError, Record, unpack_as
from unifilar._data import Recordings
from unifilar._envs import Environment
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


def unpack_agent(content: bytes) -> tuple[SavedAgent, Weights]:
    return unpack_as(SavedAgent, content)


def restored(
    about: SavedAgent, weights: Weights, environment: Environment
) -> tuple[Algorithm, ObservationWrapper]:
    """On the CPU."""
    spec, task = about.spec, about.task
    if isinstance(spec, PixelSpec):
        wrapper = first_wrapper(spec, environment)
    elif about.machine is not None:
        wrapper = MachineStateWrapper(about.machine)
    else:
        wrapper = wrapper_of(spec, task.symbols - 1, task.numbers)
        wrapper.names = about.symbols
    algorithm = spec.algorithm.load()(replace(task, shape=wrapper.shape), spec, 0, "cpu")
    try:
        algorithm.restore(weights)
    except (KeyError, RuntimeError):
        raise InputError("the saved agent's weights do not fit its settings") from None
    return algorithm, wrapper
