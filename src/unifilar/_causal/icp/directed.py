"""Where to look for a difference between environments, if a set lacks a parent.

The variables outside the set differ between environments, and seem to move the target. From that
follows how its mean and spread would differ. A wrong guess costs a test its power, not its level.
"""

import numpy as np

from unifilar._causal.icp.variables import NO_NOISE, members, standardised
from unifilar._core import Bools, Floats
from unifilar._data import Transitions

# Each variable's effect is a line and these bumps, in standard deviations.
_BUMPS, _BUMP_WIDTH = np.linspace(-2.5, 2.5, 13, dtype=np.float32), 0.42
_DRAWS = 8
# Rows × environments × variables. Past this, guessing costs more than the rest of the test.
MOST_WORK = 250_000


def expected_differences(data: Transitions, target: Floats, variables: int, seed: int) -> Floats:
    """The residual's mean and size, had each row been in each environment: (rows, environments, 2).

    Each half of the rows is guessed from the other.
    """
    inputs, kept = standardised(data.before), members(variables)
    rest = [index for index in range(len(data.variables)) if index not in kept]
    actions = (data.actions[:, None] == np.unique(data.actions)).astype(float)
    given = np.column_stack([inputs[:, kept], np.ones(len(target))])
    few, every = (np.column_stack([_curves(x), actions]) for x in (inputs[:, kept], inputs))
    rng = np.random.default_rng(seed)
    half, draws = rng.permutation(len(target)) % 2 == 0, rng.normal(size=(_DRAWS, len(rest)))
    # The same draws for every environment, and their mirror images, so that their luck cancels.
    normals = standardised(np.concatenate([draws, -draws]))
    found = np.zeros((len(target), len(data.environment_names), 2))
    for fitted in (half, ~half):
        slopes, rows = _ridge(every, target, fitted), ~fitted
        noise = (target - every @ slopes)[fitted].var()
        own = slopes[: -actions.shape[1]].reshape(len(data.variables), -1)[rest].ravel()
        base = every[rows] @ slopes - _curves(inputs[rows][:, rest]) @ own
        base -= few[rows] @ _ridge(few, target, fitted)
        for environment in np.unique(data.environments[fitted]):
            there = fitted & (data.environments == environment)
            lines = np.linalg.lstsq(given[there], inputs[there][:, rest])[0]
            left = (inputs[:, rest] - given @ lines)[there]
            root = np.linalg.cholesky(left.T @ left / len(left) + NO_NOISE * np.eye(len(rest)))
            drawn = (given[rows] @ lines)[:, None] + normals @ root.T
            residuals = base[:, None] + _curves(drawn.astype(np.float32)) @ own
            found[rows, environment, 0] = residuals.mean(axis=1)
            found[rows, environment, 1] = np.sqrt(residuals**2 + 2 / np.pi * noise).mean(axis=1)
    return found


def _curves(inputs: Floats) -> Floats:
    """From (..., variables) to (..., variables × terms)."""
    bumps = np.exp(-0.5 * np.square((inputs[..., None] - _BUMPS) / _BUMP_WIDTH).clip(max=60))
    return np.concatenate([inputs[..., None], bumps], axis=-1).reshape(*inputs.shape[:-1], -1)


def _ridge(features: Floats, target: Floats, rows: Bools) -> Floats:
    x = features[rows]
    return np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ target[rows])
