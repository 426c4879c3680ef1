"""Episodes as they were written down, before measurements become symbols."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from unifilar._core import Ints, Pixels
from unifilar._data.episodes import Letter

NO_ROW = -1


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

    # For people, not for learners: the row that shows each letter's observation, or ``NO_ROW``;
    # the episodes' names; and the role of each column.
    rows: Ints | None = None
    episodes: Sequence[str] | None = None
    columns: Mapping[str, str | None] = field(default_factory=dict)
    # What the reader assumed, in plain words.
    notes: Sequence[str] = ()
    # Small pictures of some of the letters, by position.
    pictures: Mapping[int, Pixels] = field(default_factory=dict)

    def episode_name(self, index: int) -> str:
        return str(index) if self.episodes is None else self.episodes[index]
