"""Gymnasium environments by id, and which of them a service may run."""

import importlib
from collections.abc import Sequence
from typing import Any, Literal

import gymnasium
from gymnasium.envs.registration import EnvSpec
from pydantic import ConfigDict, Field

from unifilar._core import InputError, Spec
from unifilar._envs.base import Environment
from unifilar._envs.foreign import ForeignEnv


class Registered(Spec):
    """An environment from a package that the service's operator has enabled."""

    model_config = ConfigDict(title="Gymnasium environment")
    kind: Literal["gymnasium"] = "gymnasium"
    # No colon, because Gymnasium imports whatever stands before one.
    id: str = Field(pattern=r"^[\w/.-]{1,200}$", description="Such as FrozenLake-v1.")

    def build(self, seed: int) -> Environment:
        return ForeignEnv(make(self.id))


def make(name: str, **options: Any) -> gymnasium.Env[object, object]:
    try:
        return gymnasium.make(name, disable_env_checker=True, **options)
    except (gymnasium.error.Error, ImportError) as error:
        raise InputError(f"cannot make the environment {name!r}: {error}") from None


def make_task(name: str, *, drawn: bool) -> gymnasium.Env[object, object]:
    """It is asked for pictures only if it says that it can draw them."""
    env = make(name)
    if not (drawn and "rgb_array" in env.metadata.get("render_modes", ())):
        return env
    env.close()
    return make(name, render_mode="rgb_array")


def enabled_ids(packages: Sequence[str]) -> list[str]:
    """Imports the packages, and lists the environments whose code lies in one of them."""
    for package in packages:
        try:
            importlib.import_module(package)
        except ImportError as error:
            raise InputError(f"cannot import the Gymnasium package {package!r}: {error}") from None
    prefixes = tuple(f"{package}." for package in packages)
    return sorted(
        name
        for name, spec in gymnasium.registry.items()
        if f"{_module(spec)}.".startswith(prefixes)
    )


def check_enabled(name: str, enabled: Sequence[str]) -> None:
    if name not in enabled:
        raise InputError(
            f"{name!r} is not an environment of an enabled package. "
            "The operator enables packages with UNIFILAR_GYM_PACKAGES"
        )


def _module(spec: EnvSpec) -> str:
    entry = spec.entry_point
    return entry.partition(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", "")
