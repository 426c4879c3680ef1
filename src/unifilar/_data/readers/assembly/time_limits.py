"""Telling time-outs from endings, in a log that marks both alike.

A model that took time-outs for endings would need a state for every step up to the limit.
"""

from dataclasses import replace

import numpy as np

from unifilar._core import Bools, Ints
from unifilar._data.raw import Remarks
from unifilar._data.readers.assembly.evidence import joint
from unifilar._data.readers.assembly.rows import Ordered, StepRows
from unifilar._data.readers.options import NO_COLUMN, Reading
from unifilar._data.symbols import FEW_SYMBOLS

# Fewer occurrences than this may be a coincidence.
_SEVERAL = 3
# A task has a fixed horizon if this share of its longest episodes end in a step unique to them.
_FIXED_HORIZON_SHARE = 0.1


def with_time_outs(steps: StepRows, order: Ordered, reading: Reading, remarks: Remarks) -> Ordered:
    """Mark the episodes that ran into a time limit as cut off, instead of ended."""
    by_flags = steps.flagged and steps.terminated is None and not steps.cases
    inferred = steps.may_time_out or (by_flags and reading.ends == "auto")
    if reading.time_limit == NO_COLUMN or not (reading.time_limit or inferred):
        return order
    episode = np.cumsum(order.first) - 1
    lengths = np.bincount(episode, ~order.bare).astype(np.int64)[episode]
    ends = ~order.bare & (order.last | np.roll(order.bare, -1))
    ends &= ~order.stops if steps.terminated is None else order.terminated
    limit = int(reading.time_limit or 0) or _evident_limit(steps, order, lengths, ends)
    if limit is None:
        return order
    # An episode that lost rows may have reached the limit too.
    partial = np.bincount(episode, order.skipped)[episode] > 0
    cut = ends & ~_found_only_at(steps, order, ends) & ((lengths >= limit) | partial)
    if cut.any() and not reading.time_limit:
        remarks.settled["time_limit"] = str(limit)
        remarks.notes.append(
            f"{cut.sum():,} episodes stop after {limit:,} steps, and none is longer, so they are "
            "taken to be cut off by a time limit. If they really end there, set time_limit to "
            "'none'."
        )
    return replace(order, terminated=order.terminated & ~cut, stops=order.stops | cut)


def _evident_limit(steps: StepRows, order: Ordered, lengths: Ints, ends: Bools) -> int | None:
    """Return the longest length, if episodes pile up there and their last steps are ordinary."""
    longest = int(lengths.max())
    at_limit, just_short = ends & (lengths == longest), ends & (lengths == longest - 1)
    if at_limit.sum() < max(_SEVERAL, 2 * just_short.sum() + 1):
        return None
    unique_to_limit = _found_only_at(steps, order, at_limit)[at_limit].mean()
    return None if unique_to_limit >= _FIXED_HORIZON_SHARE else longest


def _found_only_at(steps: StepRows, order: Ordered, marked: Bools) -> Bools:
    """Find the steps whose content, or whose outcome, recurs but never outside the marked rows."""

    def exclusive(kinds: Ints) -> Bools:
        inside, everywhere = np.bincount(kinds, marked), np.bincount(kinds, ~order.bare)
        return np.asarray(((inside == everywhere) & (inside >= _SEVERAL))[kinds])

    rows, seen = order.rows, steps.symbols[order.rows]
    rewards = np.nan_to_num(steps.rewards[rows])
    levels, reward = np.unique(rewards, return_inverse=True)
    if len(levels) > min(FEW_SYMBOLS, len(rows) / (2 * _SEVERAL) + 2):
        reward = np.sign(rewards).astype(np.int64)
    if steps.paired:
        outcomes = steps.symbols[rows + len(steps)]
    else:
        outcomes = np.where(np.roll(order.bare, -1) & ~order.last, np.roll(seen, -1), seen)
    # Under same-step autoreset, a time-out seems to lead to an episode's first observation.
    by_outcome = exclusive(joint(outcomes)) & ~np.isin(outcomes, seen[order.first])
    return exclusive(joint(seen, steps.actions[rows], reward)) | by_outcome
