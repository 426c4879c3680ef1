"""What a result records of a user's environment, and the doubts about it."""

import json
import random
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import Field, JsonValue

from unifilar._core import Record
from unifilar._envs.base import Environment
from unifilar._envs.foreign import ForeignEnv
from unifilar._envs.layers import layers_of, rebuilt_attributes
from unifilar._envs.vector import play_episode

_CHECKED_EPISODES, _CHECKED_STEPS = 8, 25
_LONGEST_TEXT = 200


class EnvironmentUsed(Record):
    name: str = Field(description="Its Gymnasium id, or else its class.")
    arguments: dict[str, JsonValue] = Field(description="Those that Gymnasium made it with.")
    wrappers: list[str] = Field(description="Outermost first.")
    time_limit: int | None = Field(description="Null where it declares none.")
    action_masks: bool


def environment_used(environment: Environment) -> EnvironmentUsed | None:
    """Once it has been played. None for a built-in one, which its spec describes."""
    if not isinstance(environment, ForeignEnv):
        return None
    *wrappers, name = (type(layer).__name__ for layer in layers_of(environment.env))
    made = environment.env.unwrapped.spec
    return EnvironmentUsed(
        name=made.id if made else name,
        arguments={key: _as_json(x) for key, x in (made.kwargs if made else {}).items()},
        wrappers=wrappers,
        time_limit=environment.time_limit,
        action_masks=environment.barred is not None,
    )


def doubts_about(environment: Environment) -> Iterator[str]:
    """It plays a few short episodes, twice over."""
    if not isinstance(environment, ForeignEnv):
        return
    if rebuilt := rebuilt_attributes(environment.env):
        yield (
            f"The environment's {', '.join(rebuilt)} could not be copied, so its copies have what "
            "the constructor gives. If you changed them, pass a function that makes one."
        )
    first, again = ([_played(environment, x) for x in range(_CHECKED_EPISODES)] for _ in range(2))
    if first != again:
        cause = "Seed all of its chance in reset, and carry nothing from one episode to the next."
        if any(getattr(x, "update_running_mean", False) for x in layers_of(environment.env)):
            cause = "Its running statistics change what it shows; freeze them first."
        yield (
            "The environment does not repeat from its seed, so neither will this result. " + cause
        )


def _played(environment: Environment, seed: int) -> list[Any]:
    chance, actions = random.Random(seed), len(environment.action_names)
    steps = play_episode(environment, seed, _CHECKED_STEPS, lambda: chance.randrange(actions))
    return [(x.letter, x.vector is None or np.asarray(x.vector).tobytes()) for x in steps]


def _as_json(value: Any) -> Any:
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError):
        return re.sub(r" at 0x\w+", "", repr(value))[:_LONGEST_TEXT]
