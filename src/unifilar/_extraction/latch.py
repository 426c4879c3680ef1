"""Memories of one bit: whether some event has happened yet in this episode."""

from collections import defaultdict

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from unifilar._episodes.log import Log
from unifilar._extraction.draft import Draft
from unifilar._extraction.revision import TIE, coarsened, likely_twins, revise
from unifilar._limits import MAX_LEARNED_STATES
from unifilar._types import Ints

_MAX_EVENTS = 200
_MOST_RESTORED = 1.25


def best_latch(draft: Draft, log: Log) -> Draft | None:
    """Two copies of the draft, for before and after the event that helps most, if any does."""
    if log.recording or 2 * len(draft.states) > MAX_LEARNED_STATES:
        return None
    best = min((_latched(draft, event) for event in _events(log)), key=lambda one: one.loss)
    return best if (draft.loss - best.loss) * log.steps > TIE else None


def keep_latch(draft: Draft, log: Log) -> Draft:
    """Restore the states in which a remembered bit was merged away for want of evidence.

    Far from key and door, no episode may show that the key is still held. Yet "it is kept
    everywhere" is a shorter story than "it is lost at these cells", so it wins if it fits as well.
    """
    if log.recording:
        return draft
    coarse = coarsened(draft)
    latched = best_latch(coarse, log)
    if latched is None:
        return draft
    whole = _folded(revise(latched, split=False))
    fits = whole.tally.row_scores.sum() > draft.tally.row_scores.sum() - _extra_cost(whole, draft)
    a_few_more = len(draft.states) < len(whole.states) <= _MOST_RESTORED * len(draft.states)
    return whole if fits and a_few_more and whole.score > coarse.score else draft


def _extra_cost(whole: Draft, draft: Draft) -> float:
    """What the further states' probabilities cost, which copies of other states should not pay."""
    cost = -draft.tally.row_scores.sum() - draft.loss * draft.tally.counts.sum()
    return TIE + float(cost) * (len(whole.states) / len(draft.states) - 1)


def _events(log: Log) -> list[list[int]]:
    """The letters of each symbol; the rarest symbols, if there are too many."""
    events = defaultdict(list)
    for index, letter in enumerate(log.alphabet):
        events[letter.opens, letter.symbol].append(index)
    uses = np.bincount(log.letters, minlength=len(log.alphabet))
    return sorted(events.values(), key=lambda letters: uses[letters].sum())[:_MAX_EVENTS]


def _latched(draft: Draft, event: list[int]) -> Draft:
    after = draft.table + len(draft.table)
    before = draft.table.copy()
    before[:, event] = after[:, event]
    sides = np.repeat([0, 1], len(after))
    return Draft(draft.stream, np.concatenate([before, after]), draft.prior, sides=sides)


def _folded(draft: Draft) -> Draft:
    """Merge across the sides only where all the successors merge too: there the bit is idle."""
    draft = Draft(draft.stream, draft.table, draft.prior)
    for state, twin in likely_twins(draft):
        if draft.tally.visits[state] and draft.tally.visits[twin]:
            merged = Draft(draft.stream, _fold(draft, state, twin), draft.prior)
            # A fold saves many states at once, which must not pay for a contradiction.
            if merged.tally.row_scores.sum() > draft.tally.row_scores.sum() - TIE:
                draft = merged
    return draft


def _fold(draft: Draft, state: int, twin: int) -> Ints:
    table, counts = draft.table.copy(), draft.tally.counts.copy()
    groups = DisjointSet(range(len(table)))
    waiting = [(state, twin)]
    while waiting:
        first, second = (groups[member] for member in waiting.pop())
        if groups.merge(first, second):
            shared = (counts[first] > 0) & (counts[second] > 0)
            waiting += zip(
                table[first, shared].tolist(), table[second, shared].tolist(), strict=True
            )
            table[groups[first]] = np.where(counts[first] > 0, table[first], table[second])
            counts[groups[first]] = counts[first] + counts[second]
    renamed: Ints = np.array([groups[member] for member in range(len(table))])[table]
    return renamed
