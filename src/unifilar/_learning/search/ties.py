"""Where the data cannot say where an edge leads, the encoder decides."""

import numpy as np
from scipy import sparse

from unifilar._core import Floats, Ints
from unifilar._learning.search.hypothesis import Hypothesis
from unifilar._learning.search.local_search import try_edge


def settle_ties(hypothesis: Hypothesis, hidden: Floats) -> None:
    """Point each edge at the state that its hidden states resemble, unless the data objects."""
    sources, letters = hypothesis.counts.labels, hypothesis.flat.letters
    targets = hypothesis.table[sources, letters]
    centres = _means(hidden, targets, len(hypothesis.table))
    cells, edge = np.unique(
        sources * np.int64(hypothesis.table.shape[1]) + letters, return_inverse=True
    )

    # Whitening mutes what varies within a state, such as the last action.
    sample = slice(None, None, 1 + len(hidden) // hypothesis.config.sample)
    spread = np.atleast_2d(np.cov(hidden[sample] - centres[targets[sample]], rowvar=False))
    spread += (hypothesis.config.ridge * np.trace(spread) / len(spread) + 1e-9) * np.eye(
        len(spread)
    )
    states = hypothesis.states
    directions = np.linalg.solve(spread, centres[states].T)
    likeness = _means(hidden, edge, len(cells)) @ directions
    likeness -= 0.5 * (centres[states].T * directions).sum(axis=0)

    for cell, favourite in zip(cells.tolist(), states[likeness.argmax(axis=1)], strict=True):
        state, letter = divmod(cell, hypothesis.table.shape[1])
        if favourite != hypothesis.table[state, letter]:
            try_edge(
                hypothesis,
                state,
                letter,
                favourite,
                hypothesis.after_edge(state, letter),
                -hypothesis.config.tie,
            )


def _means(hidden: Floats, groups: Ints, count: int) -> Floats:
    ones = np.ones(len(groups), np.float32)
    members = sparse.csr_array((ones, (groups, np.arange(len(groups)))), (count, len(groups)))
    means: Floats = (members @ hidden) / np.maximum(np.bincount(groups, minlength=count), 1)[
        :, None
    ]
    return means
