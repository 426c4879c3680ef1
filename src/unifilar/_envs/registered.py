"""Gymnasium environments by id, and which of them a service may run."""

import importlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import gymnasium
from gymnasium.envs.registration import EnvSpec
from pydantic import ConfigDict, Field, JsonValue, field_validator

from unifilar._core import InputError, Spec
from unifilar._envs.base import Environment
from unifilar._envs.foreign import ForeignEnv

_RESERVED = {"id", "disable_env_checker", "render_mode"}
_LONGEST_ARGUMENTS = 20_000


class Registered(Spec):
    """An environment from a package that the service's operator has enabled."""

    model_config = ConfigDict(title="Gymnasium environment")
    kind: Literal["gymnasium"] = "gymnasium"
    # No colon, because Gymnasium imports whatever stands before one.
    id: str = Field(pattern=r"^[\w/.-]{1,200}$", description="Such as FrozenLake-v1.")
    arguments: dict[str, JsonValue] = Field(
        default={}, description='For gymnasium.make, as JSON. Such as {"is_slippery": false}.'
    )

    def build(self, seed: int) -> Environment:
        return ForeignEnv(make(self.id, **self.arguments))

    @field_validator("arguments")
    @classmethod
    def _check_arguments(cls, arguments: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if reserved := arguments.keys() & _RESERVED:
            raise ValueError(f"{min(reserved)} is not for a spec to set")
        if len(json.dumps(arguments, allow_nan=False)) > _LONGEST_ARGUMENTS:
            raise ValueError(f"they may take at most {_LONGEST_ARGUMENTS:,} characters")
        return arguments


def make(name: str, /, **options: Any) -> gymnasium.Env[object, object]:
    try:
        return gymnasium.make(name, disable_env_checker=True, **options)
    except (gymnasium.error.Error, ImportError) as error:
        raise InputError(f"cannot make the environment {name!r}: {error}") from None
    except Exception as error:  # A constructor may refuse its arguments in any way.
        if not options:
            raise
        raise InputError(
            f"cannot make {name!r} with these arguments: {type(error).__name__}: {error}"
        ) from None


def make_task(
    name: str, arguments: Mapping[str, Any], *, drawn: bool
) -> gymnasium.Env[object, object]:
    """It is asked for pictures only if it says that it can draw them."""
    env = make(name, **arguments)
    if not (drawn and "rgb_array" in env.metadata.get("render_modes", ())):
        return env
    env.close()
    return make(name, render_mode="rgb_array", **arguments)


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
