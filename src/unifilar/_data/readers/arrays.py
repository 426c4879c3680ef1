"""Episodes as arrays: one run of steps, padded episodes, or a rollout buffer."""

import io
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from unifilar._core import Bools, InputError
from unifilar._data.episodes import check_observed, check_steps
from unifilar._data.raw import RawEpisodes, Remarks
from unifilar._data.readers import shapes, values
from unifilar._data.readers.archives import opened_archive
from unifilar._data.readers.assembly.evidence import CLEAR, evidence
from unifilar._data.readers.assembly.fit import fit
from unifilar._data.readers.assembly.rows import MISSING, Coded, StepRows, changes
from unifilar._data.readers.cells import Cells
from unifilar._data.readers.columns import Columns, assign, plain
from unifilar._data.readers.named_arrays import (
    OBSERVED,
    array_of,
    code_text_parts,
    leaves,
    masked_lengths,
)
from unifilar._data.readers.observations import Observations, joint_name
from unifilar._data.readers.options import Reading, ReadRequest
from unifilar._data.readers.shapes import Arrays
from unifilar._data.readers.table import StepTable

_LENGTHS = ("lengths", "length", "episodelengths")
# Unless the user names them, these count only where their shape fits.
_OPTIONAL = ("time", "case", "first", "last", "lifecycle")


def read_archive(request: ReadRequest) -> RawEpisodes:
    return read_arrays(unpack(request.file.content), request.reading)


def unpack(content: bytes) -> dict[str, Any]:
    """An array that is pickled, or damaged, becomes None."""
    with opened_archive(content, ".npz file of plain arrays") as archive:
        arrays: dict[str, Any] = {}
        for name in archive.namelist():
            arrays[name.removesuffix(".npy")] = None
            with suppress(ValueError):
                arrays[name.removesuffix(".npy")] = np.lib.format.read_array(archive.open(name))
        return arrays


def read_array_file(request: ReadRequest) -> RawEpisodes:
    try:
        seen = np.load(io.BytesIO(request.file.content), allow_pickle=False)
    except Exception as error:  # NumPy parses the header as Python, and may raise anything.
        raise InputError(f"this is not a whole .npy file of a plain array ({error})") from None
    return read_arrays({"observation": seen}, request.reading)


def read_arrays(given: Mapping[str, Any], reading: Reading) -> RawEpisodes:
    named, remarks = dict(leaves(given)), Remarks()
    names = list(named)
    if len(names) == 1 and reading.observation is None:
        reading = reading.model_copy(update={"observation": names[0]})
    columns = assign(names, reading)
    lengths = next((array_of(n, a) for n, a in named.items() if plain(n) in _LENGTHS), None)
    if lengths is None and reading.axes in ("auto", "episodes-steps"):
        lengths = masked_lengths(named, columns)
    words = code_text_parts(named, columns)
    arrays, batched = _by_key(named, columns, reading, lengths)
    axes: str = reading.axes
    if batched and axes == "auto":
        axes = shapes.axes_of(arrays, lengths, remarks)
    if copies := batched and axes != "episodes-steps":
        if arrays["observation"].shape[:2] != shapes.steps_shape(arrays, axes=2):
            reading = reading.model_copy(update={"timing": "before"})
        arrays = shapes.by_copy(arrays, time_first=axes == "steps-copies")
    else:
        arrays = shapes.unpadded(arrays, lengths) if batched else shapes.flat(arrays, lengths)
    table = _table(arrays, names, columns, reading, remarks)
    seen = _seen(arrays, words, reading, remarks)
    steps = table.steps(seen)
    if copies and "done" in columns and not steps.paired and reading.timing != "after":
        steps = _with_stops_aligned(steps, remarks)
    assembled = table.episodes(_joined_midway(replace(steps, parallel=True)) if copies else steps)
    roles = dict(assembled.columns) | {n: "lengths" for n in names if plain(n) in _LENGTHS}
    roles |= {names[i]: role for role in OBSERVED for i in columns.get(role, ())}
    return replace(
        assembled,
        exact={"auto": None, "symbols": True, "numbers": False}[reading.treat_as],
        columns={name: roles.get(name) for name in names},
    )


def _keys(names: list[str], columns: Columns) -> list[str]:
    """An array goes by its role, or, if it is not the first of one, by its position."""
    roles = {found[0]: role for role, found in columns.items()}
    return [roles.get(position, str(position)) for position in range(len(names))]


def _by_key(
    named: dict[str, Any], columns: Columns, reading: Reading, lengths: NDArray[Any] | None
) -> tuple[Arrays, bool]:
    """Those that are needed or that fit; and whether they have two axes of steps."""
    names, given, keys = list(named), list(named.values()), _keys(list(named), columns)
    needed = {
        role: [array_of(names[i], given[i]) for i in found]
        for role, found in columns.items()
        if role not in _OPTIONAL or getattr(reading, role, None)
    }
    arrays, others = {role: parts[0] for role, parts in needed.items()}, {}
    observed = {*columns["observation"], *columns.get("next_observation", ())}
    for at, key in enumerate(keys):
        if key not in arrays and at not in observed and plain(names[at]) not in _LENGTHS:
            with suppress(InputError):
                others[key] = array_of(names[at], given[at])
    leading = arrays["observation"].shape[:2]
    marks = {r: a for r, a in others.items() if r in ("first", "last") and a.shape == leading}
    batched = reading.axes != "steps" and (
        reading.axes != "auto" or shapes.is_batched(marks | arrays, lengths, strict=reading.strict)
    )
    if batched and (flat := [role for role, array in arrays.items() if array.ndim < 2]):
        raise InputError(f"the {flat[0]} has the shape {arrays[flat[0]].shape}, and needs two axes")
    for role in OBSERVED:
        if len(needed.get(role, [])) > 1:
            arrays[role] = _side_by_side(needed[role], 1 + batched)
    shape = shapes.steps_shape(arrays, 1 + batched)
    return arrays | {k: a for k, a in others.items() if a.shape in (shape, (*shape, 1))}, batched


def _side_by_side(parts: list[NDArray[Any]], axes: int) -> NDArray[Any]:
    if len({part.shape[:axes] for part in parts}) > 1 or any(p.dtype.kind == "U" for p in parts):
        raise InputError(
            "the arrays of the observation must be equally long, and of the same kinds throughout"
        )
    return np.concatenate([part.reshape(*part.shape[:axes], -1) for part in parts], axis=-1)


def _table(
    arrays: Arrays, names: list[str], columns: Columns, reading: Reading, remarks: Remarks
) -> StepTable:
    count = len(arrays["observation"])
    if not arrays["observation"].size:
        raise InputError("the arrays hold no observations")
    check_steps(count)
    check_observed(arrays["observation"].size)
    keys, kept = _keys(names, columns), [key for key in arrays if key not in OBSERVED]
    texts = [
        shapes.actions_in(arrays[key])
        if key == "action"
        else shapes.text_in(shapes.scalars(arrays[key], key))
        for key in kept
    ]
    # The shapes may have added an episode or a worker, which has no name.
    called = dict(zip(keys, names, strict=True))
    roles = {role: [role] for role in kept if not role.isdigit()}
    roles |= {role: [keys[i] for i in columns[role]] for role in roles if role in columns}
    places = {role: [kept.index(k) for k in found if k in kept] for role, found in roles.items()}
    cells = Cells([called.get(key, "") for key in kept], texts, np.arange(count), unit="step")
    return StepTable(cells, places | {"observation": []}, reading, remarks)


def _seen(
    arrays: Arrays, words: dict[str, NDArray[Any]], reading: Reading, remarks: Remarks
) -> Observations:
    """The last numbers of each observation stand for ``words``, one for each text part."""
    both = [arrays[role] for role in OBSERVED if role in arrays]
    if both[0].shape != both[-1].shape:
        raise InputError("the observations and the next observations differ in shape")
    seen = np.concatenate(both).reshape(len(both) * len(both[0]), -1)

    def named(array: NDArray[Any]) -> pl.Series:
        text = shapes.text_in(array)
        return values.names(text, "an observation", reading.missing, remarks, strict=reading.strict)

    if words:
        seen, codes = seen[:, : -len(words)], seen[:, -len(words) :].astype(np.int64)
        parts = {x: named(words[x]).gather(at) for x, at in zip(words, codes.T, strict=True)}
        text = joint_name(parts).set(pl.Series(_missing_rows(seen, len(both[0]))), None)
        return Observations(values.coded(text), seen if seen.size else None)
    whole = seen.dtype.kind != "f" or not (np.nan_to_num(seen[:, 0]) % 1).any()
    if (seen.shape[1] == 1 and whole and reading.treat_as != "numbers") or seen.dtype.kind in "UmM":
        return Observations(values.coded(named(shapes.scalars(seen, "observation"))), None)
    return Observations(Coded(np.where(_missing_rows(seen, len(both[0])), MISSING, 0), [""]), seen)


def _missing_rows(seen: NDArray[Any], steps: int) -> Bools:
    if (wrong := np.isinf(seen).any(axis=1)).any():
        at = int(wrong.argmax()) % steps
        raise InputError(f"step {at}: the observation holds a number that is not finite")
    absent = np.isnan(seen)
    if absent.any() and (always := absent.all(axis=0)).any():
        raise InputError(f"number {always.argmax()} of the observation is missing at every step")
    return np.asarray(absent.any(axis=1))


def _with_stops_aligned(steps: StepRows, remarks: Remarks) -> StepRows:
    """CleanRL stores each ending one step late, beside the observation that follows it."""
    rows, begins = np.arange(len(steps)), changes(steps.groups)
    stops = np.roll(steps.stops & ~begins, -1)
    earlier = replace(steps, stops=stops, terminated=stops)

    def score(one: StepRows) -> float:
        return fit(one, rows, begins) + evidence(one.stops.astype(int), one.symbols, one.actions)

    if score(earlier) < score(steps) + CLEAR:
        return steps
    remarks.notes.append(
        "As in CleanRL, done is taken to mark an episode's first step, and not its last. If it "
        "does not, name it with the option terminated."
    )
    return earlier


def _joined_midway(steps: StepRows) -> StepRows:
    """A buffer may begin anywhere. It starts afresh only if all copies begin as episodes do."""
    begins = changes(steps.groups)
    starts = np.roll(steps.stops, 1) & ~begins
    if steps.firsts is not None or not starts.any():
        return steps
    # Under next-step autoreset, an episode begins one row later.
    symbols = steps.symbols[: len(steps)]
    fresh = any(np.isin(symbols[begins], symbols[np.roll(starts, n)]).all() for n in (0, 1))
    return replace(steps, midway=not fresh)
