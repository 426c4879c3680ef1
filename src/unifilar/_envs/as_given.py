"""What a result records of a user's environment, and the doubts about it."""

import math
import random
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from pydantic import Field, JsonValue

from unifilar._core import HIDDEN, Record, redacted, words_of
from unifilar._envs.base import Environment
from unifilar._envs.foreign import ForeignEnv
from unifilar._envs.layers import layers_of, rebuilt_attributes
from unifilar._envs.registered import Arguments
from unifilar._envs.vector import play_episode

_CHECKED_EPISODES, _CHECKED_STEPS = 8, 25
# Any text may be a credential, so it is recorded only where the last word of its argument's name
# says that it chooses a variant of the task, and where it has no part of an address.
_DESCRIBING_WORDS = re.compile(
    r"(colou?r|desc|difficulty|domain|features?|game|grid|kind|layout|level|map|maze|mode|name|obs"
    r"|observation|reward|scenario|size|style|task|type|variant|version|view)s?"
)
_PLAIN_TEXT = re.compile(r"[^:@=?]*")


class EnvironmentUsed(Record):
    name: str = Field(description="Its Gymnasium id, or else its class.")
    arguments: Arguments = Field(
        description="Those that Gymnasium made it with. Text that may be a credential is hidden."
    )
    wrappers: list[str] = Field(description="Outermost first.")
    time_limit: int | None = Field(description="Null where it declares none.")
    action_masks: bool


def environment_used(environment: Environment) -> EnvironmentUsed | None:
    """Once it has been played. None for a built-in one, which its spec describes."""
    if not isinstance(environment, ForeignEnv):
        return None
    *wrappers, name = (type(layer).__name__ for layer in layers_of(environment.env))
    made = environment.env.unwrapped.spec
    arguments = made.kwargs if made else {}
    return EnvironmentUsed(
        name=made.id if made else name,
        arguments={key: _recorded(x, key) for key, x in redacted(arguments).items()},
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


def _recorded(value: Any, name: str) -> JsonValue:
    """Return what is safe to publish of an argument. Of an object, that is only its class."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, str):
        describes = _DESCRIBING_WORDS.fullmatch("".join(words_of(name)[-1:]))
        return value if describes and _PLAIN_TEXT.fullmatch(value) else HIDDEN
    if isinstance(value, list | tuple):
        return [_recorded(item, name) for item in value]
    if isinstance(value, Mapping) and all(str(key).replace("_", "").isalnum() for key in value):
        return {str(key): _recorded(item, str(key)) for key, item in value.items()}
    return f"<{type(value).__name__}>"
