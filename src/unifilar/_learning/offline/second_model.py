"""A larger hidden Markov model of a log, against which a run's own model is checked.

A run keeps the smallest model that predicts the logged steps. Another policy may visit histories
where the states that it left out matter.
"""

import math

import numpy as np
from scipy.cluster.vq import vq

from unifilar._core import Floats, Ints
from unifilar._data import Episodes, Token
from unifilar._learning.hmm.baum_welch import BaumWelch, HmmCounts, HmmStructure
from unifilar._learning.offline.logged_rows import LoggedRows

_MIN_STATES, _MAX_STATES, _MIN_STEPS_PER_STATE = 8, 16, 50
# The model's transition array has at most this many cells.
_MAX_CELLS = 100_000
_STEPWISE_UPDATES, _BATCH_ITERATIONS, _MAX_FITTED_ROWS = 120, 8, 40_000
_NUM_CLUSTERS, _CLUSTERED_ROWS, _KMEANS_ITERATIONS = 20, 4_000, 10


def refine_symbols(log: LoggedRows, rng: np.random.Generator) -> Episodes:
    """Return the episodes, with any measurements grouped into finer symbols than the run's."""
    episodes, vectors = log.episodes, log.vectors
    is_known = np.isfinite(vectors).all(axis=1)
    if log.observations is None or not vectors.shape[1] or is_known.sum() < _NUM_CLUSTERS:
        return episodes
    clusters = np.full(len(episodes), -1)
    clusters[is_known] = _cluster(vectors[is_known], rng)
    rows = np.column_stack([episodes.tokens, log.observations.tokens, clusters])
    distinct, inverse = np.unique(rows, axis=0, return_inverse=True)
    raw, alphabet, tokens = log.observations.alphabet, episodes.alphabet, []
    for token, part, cluster in distinct.tolist():
        symbol = alphabet[token].observation and f"{raw[part].observation} {cluster}"
        tokens.append(alphabet[token]._replace(observation=symbol))
    return relabel(episodes, tokens, inverse.ravel())


def relabel(episodes: Episodes, tokens: list[Token], indices: Ints) -> Episodes:
    """Return episodes whose rows are `tokens[indices]`, where the list may have duplicates."""
    index = {token: number for number, token in enumerate(dict.fromkeys(tokens))}
    numbers = np.array([index[token] for token in tokens], np.int32)
    return Episodes(tuple(index), numbers[indices], episodes.starts_midway)


def choose_size(episodes: Episodes, num_states: int) -> int:
    """Return about twice a model's number of states, or fewer if the data or the cost demand it."""
    limit = min(
        episodes.num_steps // _MIN_STEPS_PER_STATE, math.isqrt(_MAX_CELLS // len(episodes.alphabet))
    )
    return min(max(_MIN_STATES, 2 * num_states), _MAX_STATES, limit)


def fit_hmm(episodes: Episodes, size: int, rng: np.random.Generator) -> HmmCounts:
    """Fit a hidden Markov model from a random start."""
    rows = episodes.select(np.arange(len(episodes)) < _MAX_FITTED_ROWS)
    em = BaumWelch(rows, HmmStructure(episodes.alphabet))
    model = em.run_stepwise_em(
        em.initialise_randomly(size, True, rng), _STEPWISE_UPDATES, rng, math.inf
    )
    return em.run_batch_em(model, _BATCH_ITERATIONS)


def _cluster(vectors: Floats, rng: np.random.Generator) -> Ints:
    """Return each vector's cluster, by k-means on standardised columns."""
    points = (vectors - vectors.mean(axis=0)) / (vectors.std(axis=0) + 1e-300)
    sample = points[rng.permutation(len(points))[:_CLUSTERED_ROWS]]
    centres = sample[:_NUM_CLUSTERS]
    for _ in range(_KMEANS_ITERATIONS):
        members = np.eye(len(centres))[vq(sample, centres)[0]]
        members = members[:, members.any(axis=0)]
        centres = members.T @ sample / members.sum(axis=0)[:, None]
    return np.asarray(vq(points, centres)[0])
