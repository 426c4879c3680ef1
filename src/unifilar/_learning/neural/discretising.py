"""What every discretiser takes and gives."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin

from unifilar._core.types import Floats, Ints
from unifilar._data.episodes import Episodes
from unifilar._learning.neural.encoder import Encoder
from unifilar._learning.search.flat import FlatEpisodes, flatten
from unifilar._learning.search.hypothesis import Hypothesis, majority_table
from unifilar._learning.search.likelihood import prior_for
from unifilar._learning.search.local_search import local_search

_SAMPLE = 20_000
_RIDGE = 0.1
_TOLERANCE_SHARE, _TOLERANCE_BITS = 0.002, 0.0001


@dataclass(frozen=True)
class Histories:
    """A log, and what the trained encoder makes of it."""

    episodes: Episodes
    encoder: Encoder
    # The continuous state after each letter.
    hidden: Floats
    # The encoder's log-loss on held-out steps and on these, in nats a step.
    held_out_loss: float
    training_loss: float

    @cached_property
    def flat(self) -> FlatEpisodes:
        return flatten(self.episodes)

    def whitened(self, positions: Ints) -> Floats:
        """Evens out the leading directions, since a fact like holding a key has little variance."""
        centre, scaling = self._whitening
        return (self.hidden[positions] - centre) @ scaling

    @cached_property
    def _whitening(self) -> tuple[Floats, Floats]:
        sample = self.hidden[:: 1 + len(self.hidden) // _SAMPLE]
        variances, axes = np.linalg.eigh(np.cov(sample, rowvar=False))
        scaling = axes / np.sqrt(variances + _RIDGE * variances.mean() + 1e-12)
        return sample.mean(axis=0), scaling.astype(np.float32)

    def hypothesis(self, table: Ints) -> Hypothesis:
        noise = min(1.0, self.held_out_loss / max(self.flat.memoryless_loss, 1e-9))
        return Hypothesis(self.flat, table, prior_for(self.episodes.steps, noise))


class Found(NamedTuple):
    hypothesis: Hypothesis
    states_before_minimising: int


class Discretiser(NamedTuple):
    discretise: Callable[[Histories, np.random.Generator], Found]
    # Whether the data may add states beyond the codes. The paper's discretisers only lose some.
    adds_states: bool = False


def minimised(histories: Histories, codes: Ints) -> Found:
    """The smallest unifilar machine that these codes allow. No state is added to them."""
    _, examples, codes = np.unique(codes, return_index=True, return_inverse=True)
    distances = pairwise_distances(histories.whitened(examples))
    hypothesis = histories.hypothesis(majority_table(histories.flat, codes, distances))
    return Found(local_search(hypothesis, split=False), len(examples))


def first_sufficient(histories: Histories, attempts: Iterable[Found]) -> Found:
    """The first machine that predicts as well as the encoder. Failing that, the best one."""
    sufficient = histories.training_loss * (1 + _TOLERANCE_SHARE) + _TOLERANCE_BITS * math.log(2)
    tried = []
    for found in attempts:
        if found.hypothesis.loss <= sufficient:
            return found
        tried.append(found)
    return max(tried, key=lambda found: found.hypothesis.score)


def cluster(hidden: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Each state's k-means cluster, with centres fitted on a sample."""
    sample = hidden[rng.permutation(len(hidden))[:_SAMPLE]]
    count = min(count, len(np.unique(sample.round(3), axis=0)))
    means = KMeans(count, n_init=1, max_iter=15, random_state=int(rng.integers(2**31))).fit(sample)
    codes: Ints = pairwise_distances_argmin(hidden, means.cluster_centers_)
    return codes
