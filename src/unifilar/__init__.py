"""Find the hidden states that matter in a partially observable system.

The names in ``__all__`` are the whole public API; every subpackage is private.
"""

import gymnasium as _gymnasium

from unifilar._errors import InputError
from unifilar._machines.bisimulation import bisimulation_distances
from unifilar._machines.machine import Machine
from unifilar._usage.learned import Learned
from unifilar._usage.learning import learn
from unifilar._usage.wrapper import CausalStates

__all__ = ["CausalStates", "InputError", "Learned", "Machine", "bisimulation_distances", "learn"]

_gymnasium.register(
    "unifilar/KeyDoor-v0",
    entry_point="unifilar._environments.key_door:KeyDoorEnv",
    max_episode_steps=100,
)
