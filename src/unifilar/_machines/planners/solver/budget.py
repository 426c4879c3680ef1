"""The solver's limits on counted work and on the clock."""

import time
from typing import NamedTuple

from unifilar._core import Floats

# A call from Python, and moving one number to a new array, cost about this many nanoseconds.
CALL_WORK, COPY_WORK = 30_000.0, 6.0


class WorkBudget(NamedTuple):
    """A limit on a counter of work, in nanoseconds of a nominal core, and a deadline."""

    counter: Floats
    limit: float
    deadline: float

    @property
    def remaining(self) -> float:
        """The work that may still be done, which is 0 after the deadline."""
        left = self.limit - float(self.counter[0])
        return max(0.0, left) if time.monotonic() < self.deadline else 0.0

    def share(self, fraction: float) -> "WorkBudget":
        """Return a budget with this fraction of the remaining work, and of the remaining time."""
        now = time.monotonic()
        limit = float(self.counter[0]) + fraction * self.remaining
        return WorkBudget(self.counter, limit, now + fraction * (self.deadline - now))

    def at_most(self, work: float) -> "WorkBudget":
        """Return a budget that also ends after this much more work."""
        return self._replace(limit=min(self.limit, float(self.counter[0]) + work))
