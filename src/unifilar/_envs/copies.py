"""A user's environment, however it is given: once, or in as many copies as an agent needs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from os import PathLike
from typing import Any

import gymnasium

from unifilar._core import File, InputError
from unifilar._data import Model, model_of, read_object, reading_of
from unifilar._envs.base import Environment
from unifilar._envs.foreign import ForeignEnv
from unifilar._envs.layers import copy_of
from unifilar._envs.normalisers import with_fixed_statistics
from unifilar._envs.registered import make
from unifilar._envs.simulator import ModelEnv
from unifilar._machines import Machine

GYM_PREFIX = "gym:"
Maker = Callable[[], Environment]


def is_environment(source: Any) -> bool:
    """One, a function that makes one, or the id of one."""
    by_id = isinstance(source, str) and source.startswith(GYM_PREFIX)
    return (
        by_id or callable(source) or isinstance(source, gymnasium.Env | gymnasium.vector.VectorEnv)
    )


@contextmanager
def one_environment(source: Any) -> Iterator[Environment]:
    """Open an environment to learn a model of, with its running statistics fixed.

    It is closed afterwards only if it was made here.
    """

    def seen_as(env: gymnasium.Env[Any, Any]) -> ForeignEnv:
        return ForeignEnv(with_fixed_statistics(env))

    if isinstance(source, str) or callable(source):
        with copies_of(source, seen_as=seen_as) as another:
            yield another()
    else:
        yield seen_as(source)


@contextmanager
def copies_of(
    source: Any,
    reading: Mapping[str, Any] | None = None,
    *,
    seen_as: Callable[[gymnasium.Env[Any, Any]], ForeignEnv] = ForeignEnv,
) -> Iterator[Maker]:
    """The copies are closed afterwards. An environment that was passed in is left untouched."""
    if not is_environment(source) and seen_as is not ForeignEnv:
        raise InputError("an agent on pixels needs a Gymnasium environment")
    if not is_environment(source):
        model = _model(source, reading or {})
        yield lambda: ModelEnv(model)
        return
    made: list[Any] = []

    def another() -> Environment:
        if isinstance(source, str):
            env = make(source.removeprefix(GYM_PREFIX))
        else:
            env = source() if callable(source) else copy_of(source)
        environment = seen_as(env)
        if any(env.unwrapped is earlier for earlier in made):
            raise InputError("the function must make a new environment at each call")
        made.append(env.unwrapped)
        closing.enter_context(env)
        return environment

    with ExitStack() as closing:
        yield another


def _model(source: Any, reading: Mapping[str, Any]) -> Model:
    if isinstance(source, Machine):
        return model_of(source)
    if not isinstance(source, str | PathLike | File):
        raise InputError(f"an agent needs an environment or a model, not a {type(source).__name__}")
    read = read_object(source, reading_of(reading), None)
    if not isinstance(read, Model):
        name = source.name if isinstance(source, File) else source
        raise InputError(f"{name} is a log, and an agent needs a model to act in")
    return read
