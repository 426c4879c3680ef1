"""Episodes as they were written down, before measurements become symbols."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from unifilar._core import Ints, Pixels
from unifilar._data.episodes import Letter

NO_ROW = -1


@dataclass(frozen=True)
class Remarks:
    """What a reader has to say, in plain words."""

    # What it worked out.
    notes: list[str] = field(default_factory=list)
    # What it could not work out, and may have got wrong.
    warnings: list[str] = field(default_factory=list)
    # The options that were given or worked out, by name.
    settled: dict[str, str] = field(default_factory=dict)


class Source(NamedTuple):
    """The rows, or the symbols, that the letters came from."""

    # For each row: its number in the source, and its episode, or -1 if it was left out.
    numbers: Ints
    episodes: Ints
    # For each letter: the rows that hold its action and its observation, or ``NO_ROW``.
    acted: Ints
    seen: Ints
    times: pl.Series | None = None
    # Each row's action, as an index into the names. Not every row's action is part of a letter.
    actions: Ints | None = None
    action_names: Sequence[str | None] | None = None


@dataclass(frozen=True)
class RawEpisodes:
    # A letter's observation is its part that is text: "" if it is all numbers, None if absent.
    letters: Sequence[Letter]
    # The numbers of each letter's observation, where it has an observation.
    vectors: NDArray[Any] | None = None
    # Whether every distinct vector is a symbol of its own. None leaves it to the data.
    exact: bool | None = None
    parts: tuple[str, ...] = ()
    recording: bool | None = None
    has_rewards: bool = True
    # Where the episodes only approximate their source, what a reader of the verdict must know.
    caveat: str | None = None

    # The rest is for people, and not for learners.
    source: Source | None = None
    episodes: Sequence[str] | None = None
    # The role of each column.
    columns: Mapping[str, str | None] = field(default_factory=dict)
    remarks: Remarks = field(default_factory=Remarks)
    # The true state after each letter, numbered from 0; -1 where it is not known.
    true_states: Ints | None = None
    # Small pictures of some of the letters, by position.
    pictures: Mapping[int, Pixels] = field(default_factory=dict)

    def episode_name(self, index: int) -> str:
        return str(index) if self.episodes is None else self.episodes[index]


def source_of(lengths: Sequence[int], shown: Sequence[bool], numbers: Sequence[int]) -> Source:
    """For episodes of so many letters, of which the ``shown`` ones have a row each.

    ``numbers`` has one for each episode, or one for each row. Otherwise rows are counted.
    """
    own, episodes = np.array(shown, bool), np.repeat(np.arange(len(lengths)), lengths)
    rows, opens = np.cumsum(own) - 1, np.diff(episodes, prepend=-1) != 0
    lines = np.asarray(numbers, np.int64)
    if len(lines) == len(lengths):
        lines = lines[episodes[own]]
    elif len(lines) != own.sum():
        lines = np.arange(1, own.sum() + 1)
    return Source(lines, episodes[own], np.where(opens, NO_ROW, rows), np.where(own, rows, NO_ROW))


def source_of_letters(letters: Sequence[Letter], numbers: Sequence[int] = ()) -> Source:
    """Each step has a row, and so has each first observation."""
    bounds = [at for at, x in enumerate(letters) if x.opens and not x.resumes]
    shown = [not x.opens or x.observation is not None for x in letters]
    return source_of(np.diff([*bounds, len(letters)]).tolist(), shown, numbers)
