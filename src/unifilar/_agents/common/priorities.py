"""Drawing items in proportion to their priorities, in two stages: a block, then an item of it."""

import math

import numpy as np

from unifilar._agents.common.state import StateDict, Stateful
from unifilar._core import Floats, Ints


class Priorities(Stateful):
    def __init__(self, size: int) -> None:
        self._width = math.isqrt(size) + 1
        self._blocks = np.zeros((self._width, self._width), np.float32)
        self._sums = np.zeros(self._width)
        self._changed: set[int] = set()
        self.values = self._blocks.reshape(-1)[:size]

    def set(self, items: Ints | int, values: Floats | float) -> None:
        self.values[items] = values
        self._changed.update(np.ravel(items // self._width).tolist())

    def state_dict(self) -> StateDict:
        return {"values": np.trim_zeros(self.values, "b")}

    def load_state_dict(self, state: StateDict) -> None:
        self.set(np.arange(len(state["values"])), state["values"])

    def draw(self, fractions: Floats) -> Ints:
        """The items that lie these fractions, from 0 up to 1, of the way through the total."""
        # Summed afresh, so that rounding never builds up.
        changed = list(self._changed)
        self._sums[changed] = self._blocks[changed].sum(axis=1, dtype=np.float64)
        self._changed.clear()
        ends = self._sums.cumsum()
        places = fractions * ends[-1]
        blocks = _found(ends[None], places)
        within = self._blocks[blocks].cumsum(axis=1, dtype=np.float64)
        return blocks * self._width + _found(within, places - (ends - self._sums)[blocks])


def _found(ends: Floats, places: Floats) -> Ints:
    """Rounding may put a place just outside its row, and must not pick an item of no priority."""
    inside = np.clip(places, 0, np.nextafter(ends[:, -1], 0))
    found: Ints = (ends <= inside[:, None]).sum(axis=1)
    return found
