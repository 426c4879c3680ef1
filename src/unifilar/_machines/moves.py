"""A model's transitions as arrays, one set for each action and symbol."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from unifilar._core import Floats, Ints
from unifilar._data import Symbol, Transducer, Transition, symbol_of


class SparseMove(NamedTuple):
    sources: Ints
    # 0 where the symbol ends the episode.
    targets: Ints
    chances: Floats

    def emitted(self, states: int) -> Floats:
        """The symbol's chance in each state."""
        return np.bincount(self.sources, self.chances, states).astype(float)

    def matrix(self, states: int) -> Floats:
        cells = np.bincount(self.sources * states + self.targets, self.chances, states**2)
        return cells.reshape(states, states).astype(float)


def moves_of(machine: Transducer) -> dict[tuple[str | None, Symbol], SparseMove]:
    grouped: dict[tuple[str | None, Symbol], list[Transition]] = defaultdict(list)
    for transition in machine.transitions:
        if transition.probability > 0:
            grouped[transition.action, symbol_of(transition)].append(transition)
    return {
        key: SparseMove(
            np.array([t.source for t in alike]),
            np.array([t.target or 0 for t in alike]),
            np.array([t.probability for t in alike]),
        )
        for key, alike in grouped.items()
    }
