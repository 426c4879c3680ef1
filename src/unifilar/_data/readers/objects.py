"""What a Python program hands us: a path, a data frame, a Minari dataset, arrays, or lists."""

from collections.abc import Collection, Mapping
from os import PathLike
from typing import Any

from unifilar._core import File, validated
from unifilar._data.model import Model
from unifilar._data.raw import RawEpisodes
from unifilar._data.readers.files import as_log, read_file
from unifilar._data.readers.frames import cells_of_frame, is_frame
from unifilar._data.readers.lists import read_value, sequences_of
from unifilar._data.readers.options import Reading
from unifilar._data.readers.sequences import recorded_of
from unifilar._data.readers.tensors import as_native

_OF_MINARI = ("observations", "actions", "rewards", "terminations", "truncations")


def reading_of(options: Mapping[str, Any]) -> Reading:
    return validated(Reading, options)


def read_object(
    data: Any, reading: Reading, inputs: Any = None, measured: Collection[str] | None = None
) -> RawEpisodes | Model:
    if isinstance(data, RawEpisodes | Model):
        return data
    if isinstance(data, str | PathLike):
        data, inputs = File.at(data), None if inputs is None else File.at(inputs)
    if isinstance(data, File):
        return read_file(data, reading, inputs, measured).source
    if inputs is not None:
        outputs, actions = (sequences_of(as_native(one)) for one in (data, inputs))
        read = recorded_of(outputs, actions, reading, measured=measured)
        return as_log(read, reading, measured)
    if hasattr(data, "iterate_episodes"):
        data = list(map(_minari_episode, data.iterate_episodes()))
    elif hasattr(data, "to_frame") and hasattr(data, "iloc") and _has_labels(data.index):
        data = data.to_frame("observation")
    if is_frame(data):
        return as_log(cells_of_frame(data, reading), reading, measured)
    return as_log(read_value(as_native(data), reading, measured), reading, measured)


def _minari_episode(episode: Any) -> dict[str, Any]:
    parts = {name: getattr(episode, name) for name in _OF_MINARI}
    return {name: _with_named_parts(value) for name, value in parts.items()}


def _with_named_parts(value: Any) -> Any:
    """Minari gives a ``Tuple`` space as a tuple of arrays, which may lie inside a ``Dict``."""
    parts = dict(enumerate(value)) if isinstance(value, tuple) else value
    if isinstance(parts, Mapping):
        return {name: _with_named_parts(part) for name, part in parts.items()}
    return parts


def _has_labels(index: Any) -> bool:
    """Of a pandas series. One whose index only counts is a plain array."""
    return bool(
        any(index.names) or index.dtype.kind in "mM" or index.nlevels > 1 or not index.is_unique
    )
