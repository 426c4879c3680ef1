"""What the stages work on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from unifilar._core import Bools, Floats, InputError, Ints
from unifilar._data.readers.assembly.evidence import joint, rough_symbols

MISSING = -1


class Coded(NamedTuple):
    """Each row's text, as an index into ``names``, or ``MISSING``."""

    codes: Ints
    names: list[str]

    def at(self, row: int) -> str | None:
        return None if self.codes[row] == MISSING else self.names[self.codes[row]]


class Clock(NamedTuple):
    """A column that orders rows."""

    # The option that names it, "step" or "time", and the column's name.
    option: str
    name: str
    guessed: bool
    # Dates are in nanoseconds.
    values: NDArray[Any]
    known: Bools
    dated: bool
    # Whether it holds step numbers, and not times.
    counts: bool
    # Whether it holds times of day without their dates.
    daily: bool = False


@dataclass(frozen=True)
class StepRows:
    """One entry a row, in the source's order. What the source lacks altogether is None."""

    # How the source numbers its rows, and what it calls one.
    numbers: Ints
    unit: str
    # With next observations, those of all rows follow the observations of all rows.
    observation: Coded
    vectors: Floats | None
    action: Coded | None
    # NaN where it is missing.
    reward: Floats | None
    terminated: Bools | None
    # Whether the episode stops at this row, by an ending or a time-out.
    stops: Bools
    # Whether ``terminated`` comes from a column such as "done", which marks time-outs too.
    may_time_out: bool = False
    firsts: Bools | None = None
    lasts: Bools | None = None
    # Each of its names stands for exactly one episode of a stream.
    episode: Coded | None = None
    # Rows that share all these form a stream, such as a worker's, of one episode or more.
    streams: Sequence[Coded] = ()
    step: Clock | None = None
    time: Clock | None = None
    # As the source spells them.
    times: pl.Series | None = None
    true_state: Coded | None = None
    # Whether each stream begins in the middle of an episode.
    midway: bool = False
    # Whether the streams ran side by side, although their rows come one stream after another.
    parallel: bool = False
    # Whether it is an event log.
    cases: bool = False
    # Whether the layout itself says that an observation answers its row's action.
    answers: bool = False
    # Whether it has exactly the columns of Unifilar's own episode table.
    own_format: bool = False

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def paired(self) -> bool:
        return len(self.observation.codes) > len(self)

    @property
    def flagged(self) -> bool:
        """Whether columns mark the first or last rows of episodes."""
        return self.firsts is not None or self.lasts is not None

    def continues(self, rows: Ints) -> Bools:
        """For paired rows in this order, whether each begins where the one before it led."""
        led_to, codes = np.roll(rows, 1) + len(self), self.observation.codes
        same: Bools = codes[rows] == codes[led_to]
        if self.vectors is not None:
            same &= np.isclose(self.vectors[rows], self.vectors[led_to]).all(axis=1)
        return same

    @cached_property
    def actions(self) -> Ints:
        return np.zeros(len(self), np.int64) if self.action is None else self.action.codes

    @cached_property
    def rewards(self) -> Floats:
        return np.zeros(len(self)) if self.reward is None else self.reward

    @cached_property
    def idle(self) -> Bools:
        """The rows that name no step."""
        return np.isnan(self.rewards) if self.action is None else self.actions == MISSING

    @cached_property
    def symbols(self) -> Ints:
        """Of each observation, with measurements in coarse bins. For weighing evidence only."""
        codes = self.observation.codes
        return codes if self.vectors is None else joint(codes, rough_symbols(self.vectors))

    @cached_property
    def stream_codes(self) -> Ints:
        return joint(np.zeros(len(self), np.int64), *(key.codes for key in self.streams))

    @cached_property
    def groups(self) -> Ints:
        """Rows of different groups never follow each other."""
        streams = self.stream_codes
        return streams if self.episode is None else joint(streams, self.episode.codes)

    def place(self, row: int) -> str:
        return f"{self.unit} {self.numbers[row % len(self)]}"

    def refuse(self, rows: Ints, cause: str) -> None:
        if len(rows):
            raise InputError(f"{self.place(int(rows.min()))}: {cause}")


@dataclass(frozen=True)
class Ordered:
    """The rows in the order in which they happened, and what is known of each."""

    rows: Ints
    # The first row of an episode.
    first: Bools
    terminated: Bools
    stops: Bools
    # A row that holds an episode's first or last observation, and no step.
    bare: Bools
    # Rows were lost just before this one.
    skipped: Bools

    @property
    def last(self) -> Bools:
        return np.roll(self.first, -1)

    def only(self, kept: Bools | Ints) -> "Ordered":
        return Ordered(**{name: values[kept] for name, values in vars(self).items()})


def changes(values: Ints) -> Bools:
    """True at the first value, and wherever one differs from the one before."""
    return np.append(True, values[1:] != values[:-1])
