"""k-means on the continuous states, with the smallest sufficient k (section 5.1)."""

import math

import numpy as np

from unifilar._discretisers.base import (
    Discretiser,
    Found,
    Histories,
    cluster,
    minimised,
)

_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)
_TOLERANCE_SHARE, _TOLERANCE_BITS = 0.002, 0.0001


def _discretise(histories: Histories, rng: np.random.Generator) -> Found:
    """A k suffices when its machine predicts as well as the encoder. Failing that, the best k."""
    sufficient = histories.training_loss * (1 + _TOLERANCE_SHARE) + _TOLERANCE_BITS * math.log(2)
    tried = []
    for count in _COUNTS:
        tried.append(minimised(histories, cluster(histories.hidden, count, rng)))
        if tried[-1].draft.loss <= sufficient:
            return tried[-1]
    return max(tried, key=lambda found: found.draft.score)


K_MEANS = Discretiser(_discretise)
