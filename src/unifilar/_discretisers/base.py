"""What every discretiser takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin

from unifilar._episodes.log import Log
from unifilar._extraction.draft import Draft, majority_table
from unifilar._extraction.evidence import prior_for
from unifilar._extraction.revision import revise
from unifilar._extraction.stream import Stream, stream_of
from unifilar._models.encoder import Encoder
from unifilar._types import Floats, Ints

_CLUSTERING_SAMPLE = 20_000


@dataclass(frozen=True)
class Histories:
    """A log, and what the trained encoder makes of it."""

    log: Log
    encoder: Encoder
    # The continuous state after each letter.
    hidden: Floats
    # The encoder's log-loss on held-out steps and on these, in nats a step.
    held_out_loss: float
    training_loss: float

    @cached_property
    def stream(self) -> Stream:
        return stream_of(self.log)

    def draft(self, table: Ints) -> Draft:
        noise = min(1.0, self.held_out_loss / max(self.stream.memoryless_loss, 1e-9))
        return Draft(self.stream, table, prior_for(self.log.steps, noise))


class Found(NamedTuple):
    draft: Draft
    states_before_minimising: int


class Discretiser(NamedTuple):
    discretise: Callable[[Histories, np.random.Generator], Found]
    # Whether the data may add states beyond the codes. The paper's discretisers only lose some.
    adds_states: bool = False


def minimised(histories: Histories, codes: Ints) -> Found:
    """The smallest unifilar machine that these codes allow. No state is added to them."""
    used, codes = np.unique(codes, return_inverse=True)
    draft = histories.draft(majority_table(histories.stream, codes))
    return Found(revise(draft, split=False), len(used))


def cluster(hidden: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Each state's k-means cluster, with centres fitted on a sample."""
    sample = hidden[rng.permutation(len(hidden))[:_CLUSTERING_SAMPLE]]
    count = min(count, len(np.unique(sample.round(3), axis=0)))
    means = KMeans(count, n_init=1, max_iter=15, random_state=int(rng.integers(2**31))).fit(sample)
    codes: Ints = pairwise_distances_argmin(hidden, means.cluster_centers_)
    return codes
