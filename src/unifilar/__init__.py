"""Find the hidden states that matter in a partially observable system.

The names in ``__all__`` are the whole public API; every subpackage is private.
"""

import importlib as _importlib
import typing as _typing

import gymnasium as _gymnasium

from unifilar._errors import InputError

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
    from unifilar._environments.blocks import BlockMDP
    from unifilar._machines.bisimulation import bisimulation_distances
    from unifilar._machines.machine import Machine
    from unifilar._usage.agent import Agent
    from unifilar._usage.features import CausalFeatures, invariance
    from unifilar._usage.learned import Learned
    from unifilar._usage.learning import learn
    from unifilar._usage.representation import Representation, misa
    from unifilar._usage.training import train
    from unifilar._usage.wrapper import CausalStates
else:
    # Imported on first use, so that an idle worker does not hold the numerical libraries.
    _HOMES = {
        "bisimulation_distances": "_machines.bisimulation",
        "Machine": "_machines.machine",
        "Learned": "_usage.learned",
        "learn": "_usage.learning",
        "CausalStates": "_usage.wrapper",
        "Agent": "_usage.agent",
        "train": "_usage.training",
        "invariance": "_usage.features",
        "CausalFeatures": "_usage.features",
        "misa": "_usage.representation",
        "Representation": "_usage.representation",
        "BlockMDP": "_environments.blocks",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'unifilar' has no attribute {name!r}")
        return getattr(_importlib.import_module(f"unifilar.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]


_gymnasium.register(
    "unifilar/KeyDoor-v0",
    entry_point="unifilar._environments.key_door:KeyDoorEnv",
    max_episode_steps=100,
)
