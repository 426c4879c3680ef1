"""Cutting long recordings into blocks that can be permuted as if they were episodes."""

import numpy as np

from unifilar._comparison.contexts import Variables, joint
from unifilar._comparison.permutation import count_matrix
from unifilar._comparison.pooling import ABSENT, PooledLog
from unifilar._core import InputError, Ints

# Numbers of trial blocks in the shorter log, which are tried in turn.
_TRIALS = (400, 200, 100, 50)
# Blocks are this many times longer than the first trial blocks that seem independent.
_MARGIN = 4
_SHORTEST_TRIAL = 4
_WATCHED_CELLS = 30
_HARMLESS_CORRELATION, _CLEAR_Z = 0.1, 3.3


def blocks_of(log: PooledLog, variables: Variables) -> tuple[Ints, int]:
    """Return each position's block, and the usual length of a block.

    Raises:
        InputError: If the recordings are too short for blocks that are nearly independent.
    """
    shorter = min(log.count(~log.opens))
    lengths = [shorter // count for count in _TRIALS if shorter // count >= _SHORTEST_TRIAL]
    if not lengths:
        raise InputError(
            f"a recording of {shorter:,} steps is too short to compare; at least "
            f"{_TRIALS[-1] * _SHORTEST_TRIAL} are needed. If it holds many episodes, name their "
            "column with the option episode"
        )
    watched = _watched(log, variables)
    for length in lengths:
        if not _neighbours_are_alike(log, _cut(log, length), watched):
            return _cut(log, _MARGIN * length), _MARGIN * length
    raise InputError(
        "a recording drifts, or remembers its past for too long: neighbouring stretches of "
        f"{lengths[-1]:,} steps are still alike. Two such recordings would seem to differ even if "
        "one system made both, so no valid test is possible. Record for longer, or give several "
        "independent episodes of each system"
    )


def _cut(log: PooledLog, length: int) -> Ints:
    """Divide each log into blocks of nearly this length, which differ by at most one position."""
    sizes = np.bincount(log.in_b)
    counts = np.maximum(1, sizes // length)
    first, second = (np.arange(n) * k // n for n, k in zip(sizes, counts, strict=True))
    return np.concatenate([first, counts[0] + second])


def _watched(log: PooledLog, variables: Variables) -> list[Ints]:
    """Return the commonest symbols, transitions and levels, whose frequencies show a drift."""
    symbols = variables.symbol.codes
    kinds = [symbols, joint(variables.previous.codes, variables.actions, symbols)]
    watched = []
    for codes in (*kinds, *(one.levels for one in log.measurements)):
        ranks = np.argsort(np.argsort(-np.bincount(codes[codes != ABSENT], minlength=1)))[codes]
        watched.append(np.where((codes != ABSENT) & (ranks < _WATCHED_CELLS), ranks, ABSENT))
    return watched


def _neighbours_are_alike(log: PooledLog, blocks: Ints, watched: list[Ints]) -> bool:
    """Return whether any frequency is clearly correlated between one block and the next."""
    shape, first_of_b = (_WATCHED_CELLS, int(blocks[-1]) + 1), int(blocks[log.in_b][0])
    counts = np.concatenate([count_matrix(one, blocks, shape).toarray() for one in watched])
    rates = counts / np.bincount(blocks)
    parts = np.split(rates, [first_of_b], axis=1)
    centred = [part - part.mean(axis=1, keepdims=True) for part in parts]
    for series in (*centred, np.concatenate(centred, axis=1)):
        variances = (series * series).sum(axis=1)
        products = series[:, 1:] * series[:, :-1]
        covariances = products.sum(axis=1)
        # The second test is self-normalised, so that one pair of bursts is not taken for a drift.
        large = covariances > _HARMLESS_CORRELATION * variances + 1e-12
        clear = covariances > _CLEAR_Z * np.sqrt((products * products).sum(axis=1))
        if (large & clear).any():
            return True
    return False
