"""Whether rows follow each other as the steps of a system do."""

import numpy as np

from unifilar._core import Bools, Ints
from unifilar._data.readers.assembly.evidence import evidence, joint
from unifilar._data.readers.assembly.rows import StepRows


def fit(steps: StepRows, rows: Ints, first: Bools, *also: Ints) -> float:
    """The evidence for the observations in this order, each given the row before, and ``also``."""
    seen, actions = steps.symbols[rows], steps.actions[rows]
    latest = steps.symbols[rows + len(steps)] if steps.paired else seen
    # Both actions, so that it does not matter which timing the log has.
    before = joint(np.roll(latest, 1), np.roll(actions, 1), actions)
    return evidence(seen, np.where(first | np.roll(steps.stops[rows], 1), -1, before), *also)
