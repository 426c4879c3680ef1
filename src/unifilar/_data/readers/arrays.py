"""Episodes as arrays: one long run of steps, or a padded row of steps for each episode."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from unifilar._core import Bools, Floats, InputError, Ints, limits
from unifilar._data.episodes import check_observed, check_steps
from unifilar._data.raw import RawEpisodes
from unifilar._data.readers import values
from unifilar._data.readers.cells import cells_of_frame
from unifilar._data.readers.columns import assign, plain
from unifilar._data.readers.options import Reading, ReadRequest
from unifilar._data.readers.steps import MISSING, Coded, StepRows, assemble

Arrays = dict[str, NDArray[Any]]

_LENGTHS = ("lengths", "length", "episodelengths")
_STOPS = ("terminated", "truncated", "done")
# zipfile raises RuntimeError for a password, or for a compression that it lacks.
_DAMAGE = zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError, RuntimeError


def read_archive(request: ReadRequest) -> RawEpisodes:
    return read_arrays(unpack(request.file.content), request.reading)


def unpack(content: bytes) -> Arrays:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            entries = archive.infolist()
        if not all(entry.filename.endswith(".npy") for entry in entries):
            raise InputError("this archive holds no NumPy arrays. Save a spreadsheet as CSV")
        if sum(entry.file_size for entry in entries) > limits.MAX_UNPACKED_BYTES:
            raise InputError(
                f"unpacked, it is over the limit of {limits.MAX_UNPACKED_BYTES:,} bytes"
            )
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return dict(arrays)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"this is not a whole .npz file of plain arrays ({error})") from None


def read_arrays(given: Mapping[str, Any], reading: Reading) -> RawEpisodes:
    names = [str(name) for name in given]
    contents = [_array(name, array) for name, array in given.items()]
    if len(names) == 1 and reading.observation is None:
        reading = reading.model_copy(update={"observation": names[0]})
    columns = assign(names, reading)
    lengths = next((a for n, a in zip(names, contents, strict=True) if plain(n) in _LENGTHS), None)
    arrays = {role: contents[found[0]] for role, found in columns.items()}
    batched = _is_batched(arrays, lengths)
    for role in ("observation", "next_observation"):
        if len(columns.get(role, [])) > 1:
            arrays[role] = _side_by_side([contents[i] for i in columns[role]], 1 + batched)
    arrays = _unbatched(arrays, lengths) if batched else _flat(arrays, lengths)
    if "action" in arrays and "next_observation" not in arrays and reading.timing == "auto":
        raise InputError(
            "there are as many observations as actions, so each may have come before its action "
            "or after it. Set the option timing to 'before' or 'after'"
        )
    roles = {names[i]: role for role, found in columns.items() for i in found}
    return replace(
        assemble(_steps(arrays, reading), reading),
        exact={"auto": None, "symbols": True, "numbers": False}[reading.treat_as],
        columns={n: roles.get(n, "lengths" if plain(n) in _LENGTHS else None) for n in names},
    )


def _array(name: str, given: Any) -> NDArray[Any]:
    try:
        array = np.asarray(given)
    except ValueError:
        raise InputError(
            f"the rows of {name!r} differ in length; pad them, and give lengths"
        ) from None
    if array.dtype.kind == "S" or (array.dtype.kind == "O" and array.ndim == 1):
        array = np.array(["" if cell is None else cell for cell in array]).astype(str)
    if array.dtype.kind not in "biufU":
        raise InputError(f"{name!r} holds neither numbers nor text")
    return np.atleast_1d(array)


def _is_batched(arrays: Arrays, lengths: NDArray[Any] | None) -> bool:
    """Only an array with one value a step shows whether the first axis counts episodes."""
    scalars = [array for role, array in arrays.items() if not role.endswith("observation")]
    if scalars:
        return all(array.ndim > 1 and array.shape[1] > 1 for array in scalars)
    seen = arrays["observation"]
    return lengths is not None and seen.ndim > 1 and len(lengths) == len(seen)


def _side_by_side(parts: list[NDArray[Any]], axes: int) -> NDArray[Any]:
    if len({part.shape[:axes] for part in parts}) > 1 or any(p.dtype.kind == "U" for p in parts):
        raise InputError("the arrays of the observation must be numbers, and equally long")
    return np.concatenate([part.reshape(*part.shape[:axes], -1) for part in parts], axis=-1)


def _unbatched(arrays: Arrays, lengths: NDArray[Any] | None) -> Arrays:
    """Padding lies past an episode's length, or else past its first stop."""
    seen = arrays["observation"]
    shapes = {role: array.shape[:2] for role, array in arrays.items() if role != "observation"}
    episodes, longest = next(iter(shapes.values()), seen.shape[:2])
    if seen.shape[:2] == (episodes, longest + 1):
        arrays = {**arrays, "observation": seen[:, :-1], "next_observation": seen[:, 1:]}
    for role, array in arrays.items():
        if array.shape[:2] != (episodes, longest):
            raise InputError(
                f"the {role} has the shape {array.shape}, which does not fit {episodes:,} "
                f"episodes of {longest:,} steps"
            )
    if lengths is None:
        stops = np.zeros((episodes, longest), bool)
        for role in set(_STOPS) & set(arrays):
            stops |= _flags(arrays[role].ravel(), role).reshape(stops.shape)
        lengths = np.where(stops.any(axis=1), stops.argmax(axis=1) + 1, longest)
    _check_lengths(lengths, longest)
    if len(lengths) != episodes:
        raise InputError(f"there are {len(lengths):,} lengths for {episodes:,} episodes")
    real = np.arange(longest) < lengths[:, None]
    return {"episode": np.nonzero(real)[0]} | {role: array[real] for role, array in arrays.items()}


def _flat(arrays: Arrays, lengths: NDArray[Any] | None) -> Arrays:
    """Observations may outnumber steps by one an episode: its first."""
    seen = arrays["observation"]
    count = next((len(a) for role, a in arrays.items() if role != "observation"), len(seen))
    if lengths is not None:
        _check_lengths(lengths, count)
        if lengths.sum() != count:
            raise InputError(f"the lengths add up to {lengths.sum():,}, not to {count:,} steps")
        arrays = {"episode": np.repeat(np.arange(len(lengths)), lengths)} | arrays
    for role, array in arrays.items():
        if role != "observation" and len(array) != count:
            raise InputError(f"the {role} has {len(array):,} steps, where others have {count:,}")
    if len(seen) == count:
        return arrays
    stops = np.zeros(count, bool)
    for role in set(_STOPS) & set(arrays):
        stops |= _flags(_scalars(arrays[role], role), role)
    if "episode" in arrays:
        names = _scalars(arrays["episode"], "episode")
        stops[:-1] |= names[1:] != names[:-1]
    earlier = np.cumsum(stops) - stops
    if not count or len(seen) != count + earlier[-1] + 1:
        raise InputError(
            f"there are {len(seen):,} observations for {count:,} steps; there must be one for "
            "each step, or that and one more for each episode"
        )
    at = np.arange(count) + earlier
    return {**arrays, "observation": seen[at], "next_observation": seen[at + 1]}


def _check_lengths(lengths: Ints, most: int) -> None:
    if (
        lengths.ndim > 1
        or lengths.dtype.kind not in "iu"
        or ((lengths < 0) | (lengths > most)).any()
    ):
        raise InputError(f"the lengths must be whole numbers from 0 to {most:,}")


def _steps(arrays: Arrays, reading: Reading) -> StepRows:
    count = len(arrays["observation"])
    if not arrays["observation"].size:
        raise InputError("the arrays hold no observations")
    check_steps(count)
    check_observed(arrays["observation"].size)
    scalars = {r: _scalars(a, r) for r, a in arrays.items() if not r.endswith("observation")}
    marked, cut, done = (_flags(scalars.get(role, np.zeros(count)), role) for role in _STOPS)
    observation, vectors = _observations(arrays, reading)
    numbers = {
        role: values.numbers(_text(scalars[role]), f"the {role}", _place, decimal_comma=False)
        for role in ("step", "reward")
        if role in scalars
    }
    names = {r: values.coded(_text(scalars[r])) for r in ("episode", "action") if r in scalars}
    return StepRows(
        place=_place,
        episode=names.get("episode"),
        step=numbers.get("step"),
        action=names.get("action"),
        observation=observation,
        vectors=vectors,
        reward=numbers.get("reward"),
        terminated=marked if "terminated" in scalars else done & ~cut,
        stops=marked | cut | done,
    )


def _observations(arrays: Arrays, reading: Reading) -> tuple[Coded, Floats | None]:
    both = [arrays[role] for role in ("observation", "next_observation") if role in arrays]
    if both[0].shape != both[-1].shape:
        raise InputError("the observations and the next observations differ in shape")
    seen = np.concatenate(both).reshape(len(both) * len(both[0]), -1)
    whole = seen.dtype.kind != "f" or not (np.nan_to_num(seen[:, 0]) % 1).any()
    if seen.dtype.kind == "U" or (seen.shape[1] == 1 and whole and reading.treat_as != "numbers"):
        return values.coded(_text(_scalars(seen, "observation"))), None
    absent = np.isnan(seen).all(axis=1)
    if (wrong := ~np.isfinite(seen).all(axis=1) & ~absent).any():
        at = _place(int(wrong.argmax()) % len(both[0]))
        raise InputError(f"{at}: the observation holds a number that is not finite")
    return Coded(np.where(absent, MISSING, 0), [""]), seen


def _scalars(array: NDArray[Any], role: str) -> NDArray[Any]:
    if array.size != len(array):
        raise InputError(f"the {role} has the shape {array.shape}, but must be one value a step")
    return array.ravel()


def _text(array: NDArray[Any]) -> pl.Series:
    """By way of text, so that a float32's 0.1 is the 0.1 that was meant."""
    native = array.astype(array.dtype.newbyteorder("="))
    return cells_of_frame(pl.DataFrame({"values": native})).columns[0]


def _flags(array: NDArray[Any], role: str) -> Bools:
    return values.flags(_text(array), role, _place)


def _place(index: int) -> str:
    return f"step {index}"
