"""The talk's algorithm: the reward's parents, then the parents of each one's next value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unifilar._causal.icp import linear, nonlinear
from unifilar._causal.icp.spec import IcpSettings
from unifilar._causal.icp.variables import members
from unifilar._core import Floats, Ints
from unifilar._data import Transitions


@dataclass(frozen=True)
class Tested:
    """One target, and how each set of variables fared for it."""

    # The variable whose next value it is, or None for the reward.
    variable: int | None
    values: Floats
    # Indexed by set, and NaN for one that was not tested.
    p_values: Floats
    level: float

    @cached_property
    def accepted(self) -> Ints:
        """Smallest first."""
        sets = np.flatnonzero(self.p_values > self.level).astype(np.int32)
        return sets[np.argsort(np.bitwise_count(sets), kind="stable")]

    @cached_property
    def parents(self) -> int:
        """What all accepted sets share."""
        return int(np.bitwise_and.reduce(self.accepted)) if len(self.accepted) else 0

    def accepts_within(self, variables: int) -> bool:
        return bool((self.accepted & ~variables == 0).any())

    def p_value_of(self, variable: int) -> float:
        """That it is no parent: the best p-value of a set without it."""
        return float(np.nanmax(self.p_values.reshape(-1, 2, 2**variable)[:, 0]))


def search(
    data: Transitions, settings: IcpSettings, also: Sequence[int]
) -> Iterator[Tested | tuple[int | None, float | None]]:
    """Between outcomes, yields the target that it is at and its progress. ``also`` are targets."""
    level = settings.alpha / len(data.variables)
    waiting: list[int | None] = [None, *also]
    # The list grows as parents are found.
    for variable in waiting:
        yield variable, None
        values = data.rewards if variable is None else data.after[:, variable]
        if settings.test == "linear":
            p_values = linear.p_values(data, values)
        else:
            p_values = np.full(2 ** len(data.variables), np.nan)
            for done in nonlinear.fill(p_values, data, values, level, settings.seed):
                yield variable, done
        yield (tested := Tested(variable, values, p_values, level))
        waiting += [parent for parent in members(tested.parents) if parent not in waiting]
