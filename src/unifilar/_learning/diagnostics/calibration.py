"""Calibrating a model's alarms on episodes that it was not fitted to."""

import numpy as np

from unifilar._core import Bools, Floats
from unifilar._data import Calibration, Episodes, Transducer
from unifilar._learning.diagnostics.resampling import Relearn
from unifilar._machines import (
    IMPOSSIBLE_BITS,
    Machine,
    Oddness,
    calibration_of,
    capped_bits,
    oddness_from_bits,
    oddness_of,
)

_FOLDS, _ENOUGH_EPISODES, _JUDGED_STEPS = 5, 2_000, 400_000
# In bits. A saved generator drops its faintest transitions, which moves its scores a little.
_MARGIN = 0.02


def held_out_calibration(
    tested: Transducer,
    final: Transducer,
    episodes: Episodes,
    held_out: Bools,
) -> Calibration | None:
    """None unless whole episodes were held out."""
    if not held_out[episodes.bounds[:-1]].any():
        return None
    return calibration_of(_oddness(tested, final, episodes.select(held_out)))


def cross_calibration(
    final: Machine, episodes: Episodes, relearn: Relearn, rng: np.random.Generator
) -> Calibration:
    """A tenth of the episodes is too few for a rare alarm, so each fold is held out in turn."""
    folds = np.repeat(rng.permutation(episodes.count) % _FOLDS, np.diff(episodes.bounds))
    scores: list[Oddness] = []
    for fold in range(_FOLDS):
        left_out = episodes.select(folds == fold)
        scores += _oddness(relearn.again((folds != fold).astype(int)), final, left_out)
        if len(scores) >= _ENOUGH_EPISODES or np.count_nonzero(folds <= fold) > _JUDGED_STEPS:
            break
    return calibration_of(scores)


def calibration_from_losses(
    episodes: Episodes, left_out: Floats, final: Floats
) -> Calibration | None:
    """Calibrate a generator on the episodes that were left out whole, if there are any.

    Both arrays hold the bits of each position. ``left_out`` is by a fit that did not see that
    position, or NaN where there was none. ``final`` is by the fit to all of them.
    """
    bits = np.maximum(left_out, final) + _MARGIN
    # What was seen only once would have been unknown without its own episode.
    uses = np.bincount(episodes.letters, minlength=len(episodes.alphabet))
    names = episodes.observation_numbers
    alone = (np.bincount(names, uses)[names] == 1)[episodes.letters] & ~np.isnan(bits)
    bits[alone] = IMPOSSIBLE_BITS + np.log2(len(episodes))
    firsts = episodes.opens & ~episodes.gaps
    others = uses[episodes.letters[firsts]] - 1
    bits[firsts], bits[episodes.gaps] = capped_bits(others / max(1, episodes.count - 1)), 0
    whole = ~np.logical_or.reduceat(np.isnan(bits), episodes.bounds[:-1])
    kept = np.repeat(whole, np.diff(episodes.bounds))
    if not (kept & ~episodes.opens).any():
        return None
    return calibration_of(oddness_from_bits(episodes.select(kept), bits[kept].tolist()))


def _oddness(tested: Transducer, final: Transducer, episodes: Episodes) -> list[Oddness]:
    """The higher by the two models.

    Many episodes can share one score. If the final model put that a hair above the tested one's,
    all of them would alarm.
    """
    end = episodes.bounds[min(int(np.searchsorted(episodes.bounds, _JUDGED_STEPS)), episodes.count)]
    read = episodes.select(np.arange(len(episodes)) < end)
    pairs = zip(oddness_of(tested, read), oddness_of(final, read), strict=True)
    return [Oddness(*map(max, one, other)) for one, other in pairs]
