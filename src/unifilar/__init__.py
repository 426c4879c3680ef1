"""Find the hidden states that matter in a partially observable system.

The public API is the names in ``__all__`` and the module ``unifilar.rl``. The rest is private.
"""

import importlib as _importlib
import typing as _typing

import gymnasium as _gymnasium

from unifilar._core import InputError

__all__ = [
    "Agent",
    "BlockMDP",
    "CausalFeatures",
    "CausalStates",
    "Generator",
    "InputError",
    "Learned",
    "LogComparison",
    "Machine",
    "PolicyEvaluation",
    "Probe",
    "Representation",
    "Run",
    "bisimulation_distances",
    "compare",
    "distinguishing_experiment",
    "evaluate_policy",
    "invariance",
    "learn",
    "misa",
    "probe",
    "run",
    "state_histories",
    "train",
]

if _typing.TYPE_CHECKING:
    from unifilar._api import (
        Agent,
        BlockMDP,
        CausalFeatures,
        CausalStates,
        Generator,
        Learned,
        LogComparison,
        Machine,
        PolicyEvaluation,
        Probe,
        Representation,
        Run,
        bisimulation_distances,
        compare,
        distinguishing_experiment,
        evaluate_policy,
        invariance,
        learn,
        misa,
        probe,
        run,
        state_histories,
        train,
    )
else:
    # The public names are imported on first use, so that an idle worker loads no numerical library.
    def __getattr__(name: str) -> object:
        if name == "rl":
            return _importlib.import_module("unifilar.rl")
        if name not in __all__:
            raise AttributeError(f"module 'unifilar' has no attribute {name!r}")
        return getattr(_importlib.import_module("unifilar._api"), name)

    def __dir__() -> list[str]:
        return list({*globals(), *__all__, "rl"})


_gymnasium.register(
    "unifilar/KeyDoor-v0",
    entry_point="unifilar._envs.discrete.key_door:KeyDoorEnv",
    max_episode_steps=100,
)
