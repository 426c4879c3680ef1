"""``unifilar.misa``, and what it returns."""

import warnings
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

import gymnasium
import numpy as np

from unifilar._api.learned import files_of
from unifilar._api.learning import GYM_PREFIX, check_device
from unifilar._causal.misa.saved import unpack
from unifilar._causal.misa.source import Source, source_of
from unifilar._causal.misa.spec import MisaSettings, MisaSpec
from unifilar._core import file_names
from unifilar._core.errors import InputError, validated
from unifilar._core.files import File
from unifilar._core.types import Floats
from unifilar._envs.copies import copy_of
from unifilar._envs.registered import make_task
from unifilar._runs.progress import progress_bar


class Representation:
    """MISA's shared encoder. Get one from ``unifilar.misa`` or ``Representation.load``."""

    def __init__(self, _content: bytes, /) -> None:
        from unifilar._causal.misa.networks import restored

        self._content, (self._about, weights) = _content, unpack(_content)
        self._encoder = restored(self._about.shape, self._about.points, weights)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Open a file that ``save`` wrote, a download, or an ``--out`` folder."""
        return cls(
            File.at(Path(path, file_names.REPRESENTATION) if Path(path).is_dir() else path).content
        )

    @property
    def result(self) -> dict[str, Any]:
        """As in ``result.json``."""
        return self._about.result.model_dump(mode="json")

    def encode(self, observations: Any) -> Floats:
        """The code of one observation, or a row for each of several."""
        given, shape = np.array(observations, np.float32), self._about.shape
        if given.shape[-len(shape) :] != shape:
            raise InputError(f"an observation has the shape {shape}, and these have {given.shape}")
        codes = self._encoder.codes_of(given.reshape(-1, *shape))
        return codes.reshape(*given.shape[: -len(shape)], codes.shape[1])

    def save(self, path: str | PathLike[str]) -> None:
        Path(path).write_bytes(self._content)

    def __repr__(self) -> str:
        own = self._about.result.methods[0]
        return f"<Representation: {own.training:.3g} in training, {own.unseen:.3g} unseen>"


def misa(
    source: Any,
    *,
    expert: Callable[[Any], Any] | None = None,
    device: str = "auto",
    **settings: Any,
) -> Representation:
    """Learn a representation in several environments, and judge it in one that it never saw.

    ``source`` is a task to be varied: a Gymnasium environment, a function that makes one,
    ``"gym:ID"`` or a built-in one such as ``{"kind": "chase"}``. Or it is a list of your own
    environments, of which the last is kept unseen. ``expert`` gives the action to imitate, from the
    task's own observation. Other keywords are the spec's fields, such as ``goal="imitation"``.

    Raises ``InputError`` for bad input. Reasons for doubt are also issued as Python warnings.
    """
    from unifilar._causal.misa.run import run

    check_device(device)
    comparison = validated(MisaSettings, settings)
    if expert is not None and comparison.goal != "imitation":
        raise InputError("an expert is for the goal 'imitation'")
    if isinstance(source, list | tuple):
        if unused := settings.keys() & {"variation", "environments", "side"}:
            raise InputError(f"{min(unused)} is for a task that is varied, not your own family")
        if len(source) < 3:
            raise InputError("a family needs two environments to train in, and one to stay unseen")
    found = _source(source, comparison)
    with progress_bar() as show:
        events = run(found._replace(expert=expert or found.expert), comparison, device)
        learned = Representation(files_of(events, comparison, show)[file_names.REPRESENTATION])
    for message in learned.result["warnings"]:
        warnings.warn(message, stacklevel=2)
    return learned


def _source(source: Any, settings: MisaSettings) -> Source:
    if isinstance(source, Mapping):
        return source_of(validated(MisaSpec, {**dict(settings), "environment": source}))
    if isinstance(source, str) and source.startswith(GYM_PREFIX):
        name = source.removeprefix(GYM_PREFIX)
        return Source(lambda: make_task(name, drawn=settings.varied != "spurious"))
    if isinstance(source, gymnasium.Env):
        return Source(lambda: copy_of(source))
    if callable(source) or isinstance(source, list | tuple):
        return Source(source)
    raise InputError(f"misa needs a task or a list of environments, not a {type(source).__name__}")
