"""Several copies of a user's environment, as an agent needs."""

import copy
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from typing import Any

import gymnasium

from unifilar._api.learning import GYM_PREFIX
from unifilar._core.errors import InputError
from unifilar._data.model import Model, model_of
from unifilar._envs.base import Environment
from unifilar._envs.foreign import ForeignEnv
from unifilar._envs.registered import make
from unifilar._envs.simulator import ModelEnv
from unifilar._machines.machine import Machine

Maker = Callable[[], Environment]


@contextmanager
def copies_of(source: Any) -> Iterator[Maker]:
    """The copies are closed afterwards. An environment that was passed in is left untouched."""
    by_id = isinstance(source, str) and source.startswith(GYM_PREFIX)
    if isinstance(source, Machine | str | PathLike) and not by_id:
        model = _model(source)
        yield lambda: ModelEnv(model)
        return
    if not (by_id or isinstance(source, gymnasium.Env) or callable(source)):
        raise InputError(f"an agent needs an environment or a model, not a {type(source).__name__}")
    made: list[Any] = []

    def another() -> Environment:
        if by_id:
            env = make(source.removeprefix(GYM_PREFIX))
        else:
            env = copy_of(source) if isinstance(source, gymnasium.Env) else source()
        environment = ForeignEnv(env)
        if any(env.unwrapped is earlier for earlier in made):
            raise InputError("the function must make a new environment at each call")
        made.append(env.unwrapped)
        closing.enter_context(env)
        return environment

    with ExitStack() as closing:
        yield another


def copy_of(env: gymnasium.Env[Any, Any]) -> gymnasium.Env[Any, Any]:
    try:
        return copy.deepcopy(env)
    except (TypeError, copy.Error) as error:
        raise InputError(
            f"this environment cannot be copied ({error}); pass a function that makes one"
        ) from None


def _model(source: Machine | str | PathLike[str]) -> Model:
    from unifilar._data.readers.objects import read_object, reading_of

    if isinstance(source, Machine):
        return model_of(source)
    read = read_object(source, reading_of({}), None)
    if not isinstance(read, Model):
        raise InputError(f"{source} is a log, and an agent needs a model to act in")
    return read
