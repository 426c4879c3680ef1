"""What the search is given, and what it has found so far."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from unifilar._core import Floats, Ints, limits
from unifilar._data import Episodes
from unifilar._learning.search.flat import FlatEpisodes
from unifilar._learning.search.hypothesis import Hypothesis, majority_table
from unifilar._learning.search.likelihood import Prior, prior_for
from unifilar._learning.search.red_blue import first_merges


class Found(NamedTuple):
    hypothesis: Hypothesis
    states_before_minimising: int


@dataclass(frozen=True)
class SearchProblem:
    episodes: Episodes
    flat: FlatEpisodes
    rng: np.random.Generator
    # The RNN's state after each letter, and its held-out loss in nats a step. None without one.
    hidden: Floats | None = None
    rnn_loss: float | None = None
    found: list[Found] = field(default_factory=list)

    @property
    def best(self) -> Found:
        return max(self.found, key=lambda one: one.hypothesis.score)

    @cached_property
    def merged_tables(self) -> list[Ints]:
        """One recording has no prefix tree."""
        return [] if self.episodes.recording else first_merges(self.episodes, self.flat)

    @cached_property
    def last_observation_table(self) -> Ints:
        names = [str(letter.observation) for letter in self.episodes.alphabet]
        codes = np.unique(np.array(names, object), return_inverse=True)[1][self.episodes.letters]
        return majority_table(self.flat, np.minimum(codes, limits.MAX_LEARNED_STATES - 1))

    def hypothesis(self, table: Ints) -> Hypothesis:
        return Hypothesis(self.flat, table, self._prior)

    @cached_property
    def _prior(self) -> Prior:
        """The noise is what the best predictor at hand fails to predict."""
        loss = self.rnn_loss
        if loss is None:
            loss = min(map(self._left_out_loss, [*self.merged_tables, self.last_observation_table]))
        return prior_for(self.episodes.steps, min(1.0, loss / max(self.flat.memoryless_loss, 1e-9)))

    def _left_out_loss(self, table: Ints) -> float:
        """Each step is predicted from all the others."""
        rough = Hypothesis(self.flat, table, prior_for(self.episodes.steps, noise=1))
        counts, chances = rough.counts.letters, rough.chances(rough.concentration(), left_out=1)
        return float(-(counts * np.log(chances)).sum() / counts.sum())


def cluster(hidden: Floats, count: int, problem: SearchProblem) -> Ints:
    """Each state's k-means cluster, with centres fitted on a sample."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances_argmin

    rng = problem.rng
    sample = hidden[rng.permutation(len(hidden))[: problem.flat.config.sample]]
    count = min(count, len(np.unique(sample.round(3), axis=0)))
    means = KMeans(count, n_init=1, max_iter=15, random_state=int(rng.integers(2**31))).fit(sample)
    codes: Ints = pairwise_distances_argmin(hidden, means.cluster_centers_)
    return codes
