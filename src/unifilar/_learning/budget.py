"""Keeping a run within its budget of seconds."""

import math
import time
from typing import NamedTuple, Self

from unifilar._data import Episodes


class Budget(NamedTuple):
    seconds: float
    # By ``time.monotonic``.
    deadline: float

    @classmethod
    def starting_now(cls, seconds: float | None) -> Self:
        return cls(seconds or math.inf, time.monotonic() + (seconds or math.inf))

    @property
    def spent(self) -> bool:
        return time.monotonic() > self.deadline

    def search_deadline(self, episodes: Episodes) -> float:
        return self.deadline
