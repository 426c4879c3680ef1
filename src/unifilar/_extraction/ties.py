"""Where the data cannot say where an edge leads, the encoder decides."""

import numpy as np
from scipy import sparse

from unifilar._extraction.draft import Draft
from unifilar._extraction.revision import TIE, try_edge
from unifilar._types import Floats, Ints

_SPREAD_SAMPLE = 20_000
_RIDGE = 1e-3


def settle_ties(draft: Draft, hidden: Floats) -> None:
    """Point each edge at the state that its hidden states resemble, unless the data objects."""
    sources, letters = draft.tally.labels, draft.stream.letters
    targets = draft.table[sources, letters]
    centres = _means(hidden, targets, len(draft.table))
    cells, edge = np.unique(sources * np.int64(draft.table.shape[1]) + letters, return_inverse=True)

    # Whitening mutes what varies within a state, such as the last action.
    sample = slice(None, None, 1 + len(hidden) // _SPREAD_SAMPLE)
    spread = np.atleast_2d(np.cov(hidden[sample] - centres[targets[sample]], rowvar=False))
    spread += (_RIDGE * np.trace(spread) / len(spread) + 1e-9) * np.eye(len(spread))
    states = draft.states
    directions = np.linalg.solve(spread, centres[states].T)
    likeness = _means(hidden, edge, len(cells)) @ directions
    likeness -= 0.5 * (centres[states].T * directions).sum(axis=0)

    for cell, favourite in zip(cells.tolist(), states[likeness.argmax(axis=1)], strict=True):
        state, letter = divmod(cell, draft.table.shape[1])
        if favourite != draft.table[state, letter]:
            try_edge(draft, state, letter, favourite, draft.after_edge(state, letter), -TIE)


def _means(hidden: Floats, groups: Ints, count: int) -> Floats:
    ones = np.ones(len(groups), np.float32)
    members = sparse.csr_array((ones, (groups, np.arange(len(groups)))), (count, len(groups)))
    means: Floats = (members @ hidden) / np.maximum(np.bincount(groups, minlength=count), 1)[
        :, None
    ]
    return means
