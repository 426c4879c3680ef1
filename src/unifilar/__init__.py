"""Find the hidden states that matter in a partially observable system.

The names in ``__all__`` are the whole public API; every subpackage is private.
"""

import importlib as _importlib
import typing as _typing

import gymnasium as _gymnasium

from unifilar._core.errors import InputError

__all__ = [
    "Agent",
    "BlockMDP",
    "CausalFeatures",
    "CausalStates",
    "InputError",
    "Learned",
    "Machine",
    "Representation",
    "bisimulation_distances",
    "invariance",
    "learn",
    "misa",
    "train",
]

if _typing.TYPE_CHECKING:
    from unifilar._agents.agent import Agent
    from unifilar._api.features import CausalFeatures, invariance
    from unifilar._api.learned import Learned
    from unifilar._api.learning import learn
    from unifilar._api.representation import Representation, misa
    from unifilar._api.training import train
    from unifilar._api.wrapper import CausalStates
    from unifilar._envs.blocks import BlockMDP
    from unifilar._machines.bisimulation import bisimulation_distances
    from unifilar._machines.machine import Machine
else:
    # Imported on first use, so that an idle worker does not hold the numerical libraries.
    _HOMES = {
        "bisimulation_distances": "_machines.bisimulation",
        "Machine": "_machines.machine",
        "Learned": "_api.learned",
        "learn": "_api.learning",
        "CausalStates": "_api.wrapper",
        "Agent": "_agents.agent",
        "train": "_api.training",
        "invariance": "_api.features",
        "CausalFeatures": "_api.features",
        "misa": "_api.representation",
        "Representation": "_api.representation",
        "BlockMDP": "_envs.blocks",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'unifilar' has no attribute {name!r}")
        return getattr(_importlib.import_module(f"unifilar.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]


_gymnasium.register(
    "unifilar/KeyDoor-v0",
    entry_point="unifilar._envs.key_door:KeyDoorEnv",
    max_episode_steps=100,
)
