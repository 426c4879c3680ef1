"""Two models of a target: a line for each action, and a forest on what that leaves."""

from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from unifilar._core import Floats, Ints

_TREES, _FEWEST_TO_SPLIT, _SHARE_A_TREE = 24, 12, 0.5
# Of the largest singular value. Below it, variables are taken to repeat each other.
_COLLINEAR = 1e-6


class Lines:
    """An action that the fit never saw gets the mean."""

    def __init__(self, inputs: Floats, actions: Ints, target: Floats) -> None:
        self._mean, self._lines = target.mean(), {}
        spreads = np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0), 1)
        for action in np.unique(actions):
            x, y = inputs[actions == action], target[actions == action]
            scaled = (x - x.mean(axis=0)) / spreads
            slopes = np.linalg.lstsq(scaled, y - y.mean(), _COLLINEAR)[0] / spreads
            self._lines[action] = x.mean(axis=0), y.mean(), slopes

    def predict(self, inputs: Floats, actions: Ints) -> Floats:
        predicted = np.full(len(actions), self._mean)
        for action, (centre, mean, slopes) in self._lines.items():
            predicted[actions == action] = mean + (inputs[actions == action] - centre) @ slopes
        return predicted


def forest(features: Floats, targets: Floats, seed: int, *, out_of_bag: bool = False) -> Any:
    return ExtraTreesRegressor(
        _TREES,
        # Not a least size of leaf: a random split that broke that would end its branch early.
        min_samples_split=_FEWEST_TO_SPLIT,
        bootstrap=True,
        max_samples=_SHARE_A_TREE,
        oob_score=out_of_bag,
        random_state=seed,
    ).fit(features, targets)


def unexplained(features: Floats, targets: Floats, seed: int) -> Floats:
    """Each row is predicted by the trees that did not see it."""
    return np.asarray(targets - forest(features, targets, seed, out_of_bag=True).oob_prediction_)


def with_actions(inputs: Floats, actions: Ints) -> Floats:
    return np.column_stack([inputs, actions[:, None] == np.unique(actions)])
