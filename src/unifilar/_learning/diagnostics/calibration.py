"""Calibrating a model's alarms on episodes that it was not fitted to."""

import numpy as np

from unifilar._core import Bools
from unifilar._data import Calibration, Episodes, Transducer
from unifilar._learning.diagnostics.resampling import Relearn
from unifilar._machines import Machine, calibration_of, oddness_of
from unifilar._machines.alarms import Oddness

_FOLDS, _ENOUGH_EPISODES, _JUDGED_STEPS = 5, 2_000, 400_000


def held_out_calibration(
    tested: Transducer,
    final: Transducer,
    episodes: Episodes,
    held_out: Bools,
    steps: int = _JUDGED_STEPS,
) -> Calibration | None:
    """None unless whole episodes were held out."""
    if not held_out[episodes.bounds[:-1]].any():
        return None
    return calibration_of(_oddness(tested, final, episodes.select(held_out), steps))


def cross_calibration(
    final: Machine, episodes: Episodes, relearn: Relearn, rng: np.random.Generator
) -> Calibration:
    """A tenth of the episodes is too few for a rare alarm, so each fold is held out in turn."""
    folds = np.repeat(rng.permutation(episodes.count) % _FOLDS, np.diff(episodes.bounds))
    scores: list[Oddness] = []
    for fold in range(_FOLDS):
        left_out = episodes.select(folds == fold)
        scores += _oddness(
            relearn.again((folds != fold).astype(int)), final, left_out, _JUDGED_STEPS
        )
        if len(scores) >= _ENOUGH_EPISODES or np.count_nonzero(folds <= fold) > _JUDGED_STEPS:
            break
    return calibration_of(scores)


def _oddness(
    tested: Transducer, final: Transducer, episodes: Episodes, steps: int
) -> list[Oddness]:
    """The higher by the two models.

    Many episodes can share one score. If the final model put that a hair above the tested one's,
    all of them would alarm.
    """
    end = episodes.bounds[min(int(np.searchsorted(episodes.bounds, steps)), episodes.count)]
    read = episodes.select(np.arange(len(episodes)) < end)
    pairs = zip(oddness_of(tested, read), oddness_of(final, read), strict=True)
    return [Oddness(*map(max, one, other)) for one, other in pairs]
