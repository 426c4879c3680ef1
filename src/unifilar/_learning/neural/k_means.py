"""k-means on the continuous states, with the smallest sufficient k (section 5.1)."""

import numpy as np

from unifilar._learning.neural.discretising import (
    Discretiser,
    Found,
    Histories,
    cluster,
    first_sufficient,
    minimised,
)

_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)


def _discretise(histories: Histories, rng: np.random.Generator) -> Found:
    attempts = (minimised(histories, cluster(histories.hidden, count, rng)) for count in _COUNTS)
    return first_sufficient(histories, attempts)


K_MEANS = Discretiser(_discretise)
