"""The default: several proposals, each revised against the data; the best supported one wins."""

from collections.abc import Iterator

import numpy as np

from unifilar._discretisers.base import Discretiser, Found, Histories, cluster
from unifilar._extraction.draft import majority_table
from unifilar._extraction.growth import first_growths, grow
from unifilar._extraction.latch import keep_latch
from unifilar._extraction.memory import perfected
from unifilar._extraction.revision import revise
from unifilar._extraction.ties import settle_ties
from unifilar._types import Ints

_CLUSTERS = (32, 256, 1000)
# In nats a step: how far the best machine must lead the encoder for clustering to be pointless,
# and how far it must trail for the finest clustering to be worth its time.
_CLEAR_LEAD = 0.05
_CLEAR_LAG = 0.005


def _discretise(histories: Histories, rng: np.random.Generator) -> Found:
    found: list[Found] = []

    def best() -> Found:
        return max(found, key=lambda one: one.draft.score)

    def proposals() -> Iterator[Ints | None]:
        stream = histories.stream
        if not histories.log.recording:
            yield from first_growths(histories.log, stream)
        for count in _CLUSTERS:
            lag = best().draft.loss - histories.held_out_loss if found else np.inf
            if lag > (_CLEAR_LAG if count == _CLUSTERS[-1] else -_CLEAR_LEAD):
                yield majority_table(stream, cluster(histories.hidden, count, rng))
        if not histories.log.recording:
            # The tree's first steps can miss rare noise, which the machines so far have seen.
            yield grow(stream, best().draft.prior.concentration)

    for table in proposals():
        if table is not None:
            found.append(Found(revise(histories.draft(table)), len(table) - 1))
    draft, before = best()
    draft = keep_latch(perfected(draft, histories.log), histories.log)
    settle_ties(draft, histories.hidden)
    return Found(draft, max(before, len(draft.states)))


EVIDENCE = Discretiser(_discretise, adds_states=True)
