"""``unifilar.learn``."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium

from unifilar._api.learned import Learned, files_of
from unifilar._core.errors import InputError, validated
from unifilar._data.model import Model, model_of
from unifilar._data.raw import RawEpisodes
from unifilar._envs.base import Environment
from unifilar._envs.catalogue import USUAL_CLUSTERS
from unifilar._envs.foreign import ForeignEnv
from unifilar._envs.registered import make
from unifilar._learning.spec import Collection, LearningSettings
from unifilar._machines.machine import Machine

GYM_PREFIX = "gym:"
DEVICE = re.compile(r"auto|cpu|cuda(:\d{1,2})?")


def learn(
    source: Any,
    *,
    inputs: Any = None,
    name: str = "Untitled run",
    seed: int = 0,
    steps: int | None = None,
    episodes: int | None = None,
    max_steps: int | None = None,
    discount: float | None = None,
    discretiser: str = "evidence",
    device: str = "auto",
    **reading: Any,
) -> Learned:
    """Learn the machine of a log, a model or an environment.

    ``source`` is a path, a pandas or Polars data frame, a dict of arrays, a list of symbols, a
    ``Machine``, a Gymnasium environment, a function that makes one, ``"gym:ID"``, or the path of
    a pixel agent's ``agent.safetensors``.
    ``inputs`` holds the actions of a symbol sequence. ``steps``, ``episodes`` and ``max_steps``
    say how much to collect from a model or an environment. Other keywords say how to read a log,
    such as ``observation=["x", "y"]`` or ``timing="before"``.

    Raises ``InputError`` for bad input. The verdict's warnings are also issued as Python warnings.
    """
    fields = {"name": name, "seed": seed, "discretiser": discretiser}
    amounts = {"steps": steps, "episodes": episodes, "max_steps": max_steps}
    settings = settings_of({**fields, "collection": amounts, "analysis": {"discount": discount}})
    check_device(device)
    with opened(source, inputs, reading, settings) as ready:
        learned = learn_from(ready, settings, device)
    for message in learned.warnings:
        warnings.warn(message, stacklevel=2)
    return learned


def check_device(device: str) -> None:
    if not DEVICE.fullmatch(device):
        raise InputError(f"the device must be auto, cpu, cuda or cuda:N, not {device!r}")


def settings_of(fields: dict[str, Any]) -> LearningSettings:
    return validated(LearningSettings, fields)


def learn_from(
    source: RawEpisodes | Model | Environment, settings: LearningSettings, device: str
) -> Learned:
    from unifilar._learning.run import run
    from unifilar._runs.progress import progress_bar

    with progress_bar() as show:
        return Learned(files_of(run(source, settings, device, None), settings, show))


@contextmanager
def opened(
    source: Any, inputs: Any, options: dict[str, Any], settings: LearningSettings
) -> Iterator[RawEpisodes | Model | Environment]:
    """An environment is closed afterwards only if it was made here."""
    from unifilar._data.readers.objects import read_object, reading_of

    reading = reading_of(options)
    by_id = isinstance(source, str) and source.startswith(GYM_PREFIX)
    given = isinstance(source, gymnasium.Env | gymnasium.vector.VectorEnv | Machine)
    is_agent = isinstance(source, str | PathLike) and Path(source).suffix == ".safetensors"
    if not (by_id or given or is_agent or callable(source)):
        read = read_object(source, reading, inputs)
        if isinstance(read, RawEpisodes) and settings.collection != Collection():
            raise InputError("a log is taken whole; steps and episodes are for what can be played")
        yield read
    elif options or inputs is not None:
        raise InputError(f"{next(iter(options), 'inputs')} applies to logs only")
    elif is_agent:
        from unifilar._agents.pixels.clustering import clustered_play

        if not Path(source).is_file():
            raise InputError(f"there is no file {source}")
        yield clustered_play(Path(source).read_bytes(), settings, USUAL_CLUSTERS)
    elif given:
        yield model_of(source) if isinstance(source, Machine) else ForeignEnv(source)
    else:
        env = make(source.removeprefix(GYM_PREFIX)) if by_id else source()
        environment = ForeignEnv(env)
        with env:
            yield environment
