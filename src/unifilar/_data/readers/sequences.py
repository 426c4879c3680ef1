"""Symbol sequences: each line, or each list, is an episode."""

from collections.abc import Collection, Sequence, Sized
from dataclasses import replace
from functools import cache
from itertools import chain, repeat

import numpy as np
import polars as pl

from unifilar._core import InputError, limits, text_of
from unifilar._data.episodes import Letter, check_steps, gap, opening
from unifilar._data.raw import RawEpisodes, Remarks, source_of
from unifilar._data.readers import values
from unifilar._data.readers.cells import Cells
from unifilar._data.readers.lines import Symbols, lines_in
from unifilar._data.readers.observations import measured_parts
from unifilar._data.readers.options import Reading, ReadRequest
from unifilar._data.readers.table import read_table

_TALL = 5


def read_sequences(request: ReadRequest) -> RawEpisodes:
    """Output ``t`` follows input ``t``."""
    reading, inputs = request.reading, None
    if request.inputs is not None:
        text = text_of(request.inputs, "the file of inputs", reading.encoding)
        inputs = lines_in(text, reading).episodes
    outputs, numbers, notes = lines_in(request.text(), reading)
    read = recorded_of(outputs, inputs, reading, numbers, request.measured)
    read.remarks.notes.extend(notes)
    return read


def recorded_of(
    outputs: Sequence[Symbols],
    inputs: Sequence[Symbols] | None,
    reading: Reading,
    numbers: Sequence[int] | None = None,
    measured: Collection[str] | None = None,
) -> RawEpisodes:
    """``numbers`` has a line for each episode, or for each symbol."""
    check_steps(sum(map(len, outputs)))
    if inputs is not None:
        _check_pair(inputs, outputs)
    if numbers is None:
        numbers = range(1, 1 + (len(outputs[0]) if len(outputs) == 1 else len(outputs)))
    if _are_measurements(outputs, reading):
        if inputs is None and are_rows(outputs, measured):
            return _as_vectors(outputs, reading, numbers, measured)
        return _as_table(outputs, inputs, reading, numbers, measured)
    remarks, letters, shown = Remarks(), [], []
    seen = _meanings(outputs, "a symbol", reading, remarks)
    given = _meanings(inputs or [], "an action", reading, remarks)
    values.check_discrete_actions(pl.Series(list(given.values()), dtype=pl.String), reading)

    @cache
    def letter(action: str | None, symbol: str | None) -> Letter:
        known = seen[symbol] is not None and (inputs is None or given[action] is not None)
        return Letter(given[action], seen[symbol]) if known else gap(seen[symbol])

    end = [Letter(None, None, ends=True)] * (reading.ends == "complete" and inputs is None)
    for index, symbols in enumerate(outputs):
        steps = list(map(letter, repeat(None) if inputs is None else inputs[index], symbols))
        if reading.ends == "complete" and not end and steps and not steps[-1].opens:
            steps[-1] = steps[-1]._replace(ends=True)
        letters += [opening(None), *steps, *end]
        # An ending belongs to the last symbol's row, if there is one.
        shown += [False, *[True] * len(steps), *[not steps] * len(end)]
    if reading.ends == "complete":
        remarks.settled["ends"] = "complete"
    source = source_of([1 + len(one) + len(end) for one in outputs], shown, numbers)
    return RawEpisodes(
        letters, recording=reading.recording, has_rewards=False, source=source, remarks=remarks
    )


def _distinct(episodes: Sequence[Symbols]) -> pl.Series:
    return pl.Series(sorted(set().union(*episodes) - {None}), dtype=pl.String)


def _meanings(
    episodes: Sequence[Symbols], what: str, reading: Reading, remarks: Remarks
) -> dict[str | None, str | None]:
    distinct = _distinct(episodes)
    meant = values.names(distinct, what, reading.missing, remarks, strict=reading.strict)
    return {None: None, **dict(zip(distinct, meant, strict=True))}


def _are_measurements(outputs: Sequence[Symbols], reading: Reading) -> bool:
    """As in a table, except that whole numbers stay names for as long as they can."""
    distinct = values.without_named(_distinct(outputs), reading.missing)
    if not distinct.count() or not measured_parts({"": distinct}, reading):
        return False
    whole = not (values.parsed(distinct) % 1).abs().sum()
    return reading.treat_as == "numbers" or not whole or len(distinct) > limits.MAX_LETTERS


def are_rows(items: Sequence[Sized], measured: Collection[str] | None = None) -> bool:
    """Many short lists of one length look like the rows of a table, more than like episodes."""
    widths = set(map(len, items))
    if measured is not None:
        # The machine knows how many numbers an observation has.
        return len(measured) > 1 and widths == {len(measured)}
    return len(widths) == 1 and 0 < _TALL * max(widths) <= len(items)


def _as_vectors(
    outputs: Sequence[Symbols],
    reading: Reading,
    numbers: Sequence[int],
    measured: Collection[str] | None,
) -> RawEpisodes:
    parts = [pl.Series(part, dtype=pl.String) for part in zip(*outputs, strict=True)]
    names = [f"observation_{number}" for number in range(len(parts))]
    note = "Each line of numbers is taken as one observation. If it is an episode, give a table."
    cells = Cells(names, parts, np.asarray(numbers), unit="line", notes=[note])
    read = read_table(cells, reading.model_copy(update={"treat_as": "numbers"}), measured)
    return replace(read, columns={})


def _as_table(
    outputs: Sequence[Symbols],
    inputs: Sequence[Symbols] | None,
    reading: Reading,
    numbers: Sequence[int],
    measured: Collection[str] | None,
) -> RawEpisodes:
    episodes = np.repeat(np.arange(len(outputs)), list(map(len, outputs)))
    columns = {"observation": outputs} | ({} if inputs is None else {"action": inputs})
    texts = [pl.Series(list(chain(*column)), dtype=pl.String) for column in columns.values()]
    lines = np.asarray(numbers)[episodes] if len(numbers) == len(outputs) else np.asarray(numbers)
    texts.append(pl.Series(episodes).cast(pl.String))
    cells = Cells([*columns, "episode"], texts, lines, unit="line", answers=True)
    read = read_table(cells, reading.model_copy(update={"treat_as": "numbers"}), measured)
    return replace(read, episodes=None, columns={})


def _check_pair(inputs: Sequence[Symbols], outputs: Sequence[Symbols]) -> None:
    if len(inputs) != len(outputs):
        raise InputError(
            f"there are {len(inputs)} sequences of inputs and {len(outputs)} of outputs"
        )
    for number, (given, seen) in enumerate(zip(inputs, outputs, strict=True), 1):
        if len(given) != len(seen):
            raise InputError(
                f"sequence {number} has {len(given):,} inputs and {len(seen):,} outputs"
            )
