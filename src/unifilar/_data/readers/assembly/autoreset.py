"""Gymnasium's next-step autoreset: the step after an ending only resets, whatever its action."""

import numpy as np

from unifilar._core import Bools, Ints
from unifilar._data.raw import Remarks
from unifilar._data.readers.assembly.evidence import joint, projected
from unifilar._data.readers.assembly.rows import Ordered, StepRows, changes
from unifilar._data.readers.options import Reading

# A reset moves the measurements this many times further than a step does.
_JUMP = 3
_FEW_RESETS, _MANY_RESETS = 3, 10
_MOST_NUMBERS = 16


def reset_rows(
    steps: StepRows, order: Ordered, reading: Reading, remarks: Remarks, *, from_prior: bool
) -> Bools:
    """``from_prior`` says that a row holds the observation from which its action was taken."""
    rows, begins = order.rows, changes(steps.stream_codes[order.rows])
    resets = np.roll(order.stops, 1) & ~begins
    if reading.autoreset == "next-step":
        return resets
    quiet = (np.nan_to_num(steps.rewards[rows]) == 0) & ~order.stops
    possible = steps.action is not None and resets.any() and quiet[resets].all()
    if reading.autoreset == "none" or not possible or steps.idle[rows][resets].any():
        return np.zeros_like(resets)
    found: bool | None = resets.sum() >= _FEW_RESETS and not quiet[~resets].any()
    if from_prior and not found:
        found = _lead_to_starts(steps, order, resets, begins)
    elif not found and resets.sum() >= _MANY_RESETS:
        # Whatever the action, they all show one observation.
        alike = len(np.unique(steps.symbols[rows[resets]])) == 1
        found = None if alike and steps.actions.max() > 0 else False
    if found:
        remarks.settled["autoreset"] = "next-step"
        remarks.notes.append(
            f"The row after each ending, {resets.sum():,} in all, is taken to be Gymnasium's "
            "next-step autoreset, and no step. If it is a step, set autoreset to 'none'."
        )
    elif found is None:
        remarks.warnings.append(
            "The row after each ending is like no other step, and may be Gymnasium's next-step "
            "autoreset. It is taken to be a step. Set autoreset to 'next-step' or 'none'."
        )
    return resets & bool(found)


def _lead_to_starts(steps: StepRows, order: Ordered, resets: Bools, begins: Bools) -> bool | None:
    """Whether starts come just after these rows, and not in them. None if that is unclear."""
    prior = order.rows
    if steps.paired:
        led_to, known = prior + len(steps), np.ones_like(resets)
        stopped_at = steps.symbols[led_to[order.stops]]
        if not np.isin(steps.symbols[prior[resets]], stopped_at).all():
            return False
    else:
        led_to, known = np.roll(prior, -1), ~np.roll(begins, -1) & ~order.stops
    suspects, ordinary = resets & known, ~resets & known
    if not suspects.any() or not ordinary.any():
        return False
    if steps.vectors is not None and _jump(steps, prior, led_to, suspects, ordinary, begins):
        return True
    moves = joint(steps.symbols[prior], steps.symbols[led_to])
    if np.isin(moves[suspects], moves[ordinary]).mean() >= 0.5:
        return False
    starts = steps.symbols[prior[begins]]
    inside, after = (np.isin(steps.symbols[at[suspects]], starts).mean() for at in (prior, led_to))
    if inside and not after:
        return False
    return True if after > inside else None if suspects.sum() >= _FEW_RESETS else False


def _jump(
    steps: StepRows, prior: Ints, led_to: Ints, suspects: Bools, ordinary: Bools, begins: Bools
) -> bool:
    assert steps.vectors is not None
    points = projected(steps.vectors, _MOST_NUMBERS)
    start = points[prior[begins]].mean(axis=0)
    moved = np.linalg.norm(points[led_to] - points[prior], axis=1)
    inside, after = (np.linalg.norm(points[at[suspects]] - start, axis=1) for at in (prior, led_to))
    far = np.median(moved[suspects]) > _JUMP * np.median(moved[ordinary])
    return bool(far and after.mean() < inside.mean())
