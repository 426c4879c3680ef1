"""Giving a draft more memory all at once, to leave a local optimum.

A fact that matters only many steps later needs a chain of new states, none of which pays for
itself alone. So the whole draft is multiplied by a small memory, and then revised back down.
"""

from collections.abc import Iterator

import numpy as np

from unifilar._episodes.log import Log
from unifilar._extraction.draft import Draft, majority_table
from unifilar._extraction.latch import best_latch
from unifilar._extraction.revision import TIE, coarsened, redirect_edges, revise
from unifilar._extraction.stream import ROOT
from unifilar._types import Ints

_MAX_ROUNDS = 6
_MAX_UNROLLED = 600


def perfected(draft: Draft, log: Log) -> Draft:
    """The better of the draft extended, and the draft coarsened and then extended."""
    draft = extend(draft, log)
    coarse = coarsened(draft)
    if len(coarse.states) == len(draft.states):
        return draft
    return max(draft, extend(revise(coarse), log), key=lambda one: one.score)


def extend(draft: Draft, log: Log) -> Draft:
    """Keep trying larger memories while one of them ends in a better machine."""
    for _ in range(_MAX_ROUNDS):
        candidates = (revise(larger) for larger in _larger(draft, log))
        better = next((found for found in candidates if clearly_better(found, draft)), None)
        if better is None:
            break
        draft = better
    return draft


def clearly_better(rival: Draft, draft: Draft) -> bool:
    return rival.score > draft.score + TIE + 1e-5 * abs(draft.score)


def _larger(draft: Draft, log: Log) -> Iterator[Draft]:
    if draft.loss == 0:
        return
    latched = best_latch(draft, log)
    if latched is not None:
        yield Draft(latched.stream, latched.table, latched.prior)
    unrolled = _unrolled(draft)
    if unrolled is not None:
        redirect_edges(unrolled)
        yield unrolled


def _unrolled(draft: Draft) -> Draft | None:
    """Each state split by the last other state that came before it."""
    sources = draft.tally.labels.astype(np.int64)
    targets = draft.table[sources, draft.stream.letters]
    moved = (sources != targets) | (sources == ROOT)
    last_move = np.maximum.accumulate(np.where(moved, np.arange(len(moved)), 0))
    codes: Ints = np.unique(sources[last_move] * len(draft.table) + targets, return_inverse=True)[1]
    if codes.max() >= _MAX_UNROLLED:
        return None
    return Draft(draft.stream, majority_table(draft.stream, codes), draft.prior)
