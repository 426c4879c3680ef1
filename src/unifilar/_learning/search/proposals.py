"""The default: several proposals, each revised against the data; the best supported one wins."""

from collections.abc import Iterator

import numpy as np

from unifilar._core.types import Ints
from unifilar._learning.neural.discretising import Discretiser, Found, Histories, cluster
from unifilar._learning.search.hypothesis import majority_table
from unifilar._learning.search.local_search import local_search
from unifilar._learning.search.memory import best_with_memory
from unifilar._learning.search.one_bit import keep_bit
from unifilar._learning.search.red_blue import first_merges, red_blue
from unifilar._learning.search.ties import settle_ties

_CLUSTERS = (32, 256, 1000)
# In nats a step: how far the best machine must lead the encoder for clustering to be pointless,
# and how far it must trail for the finest clustering to be worth its time.
_CLEAR_LEAD = 0.05
_CLEAR_LAG = 0.005


def _discretise(histories: Histories, rng: np.random.Generator) -> Found:
    found: list[Found] = []

    def best() -> Found:
        return max(found, key=lambda one: one.hypothesis.score)

    def proposals() -> Iterator[Ints | None]:
        flat = histories.flat
        if not histories.episodes.recording:
            yield from first_merges(histories.episodes, flat)
        for count in _CLUSTERS:
            lag = best().hypothesis.loss - histories.held_out_loss if found else np.inf
            if lag > (_CLEAR_LAG if count == _CLUSTERS[-1] else -_CLEAR_LEAD):
                yield majority_table(flat, cluster(histories.hidden, count, rng))
        if not histories.episodes.recording:
            # The tree's first steps can miss rare noise, which the machines so far have seen.
            yield red_blue(flat, best().hypothesis.prior.concentration)

    for table in proposals():
        if table is not None:
            found.append(Found(local_search(histories.hypothesis(table)), len(table) - 1))
    hypothesis, before = best()
    hypothesis = keep_bit(best_with_memory(hypothesis, histories.episodes), histories.episodes)
    settle_ties(hypothesis, histories.hidden)
    return Found(hypothesis, max(before, len(hypothesis.states)))


EVIDENCE = Discretiser(_discretise, adds_states=True)
