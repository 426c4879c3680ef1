"""A test of the machine's one claim: that given the state, the past says nothing more."""

import numpy as np
from scipy.special import chdtrc

from unifilar._core import Ints
from unifilar._learning.search.hypothesis import Hypothesis

# The chance of accusing any state of a machine that is right.
_FALSE_ALARM = 0.001
# A chi-squared test usually asks for 5 in each cell, but this one reads the far tail.
_LEAST_EXPECTED = 10
_LAGS = (1, 2, 3)


def mixed_states(hypothesis: Hypothesis) -> list[int]:
    """The states in which what follows an action still depends on one of the last few steps.

    A difference can be beyond doubt and yet too slight to pay for a state of its own.
    """
    flat, labels, states = hypothesis.flat, hypothesis.counts.labels, hypothesis.states
    edges = labels.astype(np.int64) * hypothesis.table.shape[1] + flat.letters
    counted = np.flatnonzero(flat.counted)
    by_state = counted[np.argsort(labels[counted], kind="stable")]
    visits = np.split(by_state, np.cumsum(hypothesis.counts.visits[states])[:-1])

    def chance(positions: Ints, lag: int) -> float:
        pasts, letters = edges[(positions - lag).clip(min=0)], flat.letters[positions]
        actions = flat.action_of[letters]
        tests = [_chi_squared(pasts[actions == a], letters[actions == a]) for a in set(actions)]
        statistic, freedom = np.sum(tests, axis=0)
        return float(chdtrc(freedom, statistic)) if freedom else 1.0

    level = _FALSE_ALARM / (len(_LAGS) * len(states))
    return [
        state
        for state, positions in zip(states.tolist(), visits, strict=True)
        if any(chance(positions, lag) < level for lag in _LAGS)
    ]


def _chi_squared(pasts: Ints, letters: Ints) -> tuple[float, int]:
    """Pearson's statistic for independence, and its degrees of freedom."""
    columns = _pooled(letters, 2 * _LEAST_EXPECTED)
    rows = _pooled(pasts, _LEAST_EXPECTED * len(columns) / np.bincount(columns).min())
    seen = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(seen, (rows, columns), 1)
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / len(rows)
    return float(((seen - expected) ** 2 / expected).sum()), int(rows.max() * columns.max())


def _pooled(values: Ints, least: float) -> Ints:
    """Codes from 0. The rarest values share one, so that each code is used ``least`` times."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    order = np.argsort(counts, kind="stable")
    too_few = np.count_nonzero(np.cumsum(counts[order]) < least)
    last_pooled = max(np.count_nonzero(counts < least) - 1, too_few)
    pooled: Ints = (np.argsort(order) - last_pooled).clip(min=0)[codes]
    return pooled
