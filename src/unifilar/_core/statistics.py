"""Summary statistics of small samples, such as the returns of a few seeds."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from unifilar._core.types import Floats

# A bootstrap of fewer values gives an interval that is far too narrow.
MIN_BOOTSTRAP_VALUES = 5
_NUM_RESAMPLES = 5_000


def round_float_error(value: float) -> float:
    """Round to 10 decimals, which removes the error in sums of rewards such as -0.1."""
    return round(float(value), 10) + 0.0  # Adding 0.0 turns -0.0 into 0.0.


def mean_and_standard_error(values: Sequence[float]) -> tuple[float, float | None]:
    """Return the mean and its standard error. The error is None for a single value."""
    mean = round_float_error(statistics.fmean(values))
    if len(values) == 1:
        return mean, None
    return mean, round_float_error(statistics.stdev(values) / math.sqrt(len(values)))


def mean_interval(values: Sequence[float]) -> list[float] | None:
    """Return Student's 95% confidence interval of the mean, or None for a single value."""
    # SciPy is imported here, so that an idle worker does not load it.
    from scipy.special import stdtrit

    mean, error = mean_and_standard_error(values)
    if error is None:
        return None
    margin = float(stdtrit(len(values) - 1, 0.975)) * error
    return [round_float_error(mean - margin), round_float_error(mean + margin)]


def interquartile_mean(values: Sequence[float]) -> float:
    """Return the mean of the middle half of the values (Agarwal et al., 2021)."""
    return round_float_error(float(_interquartile_means(np.array(values))))


def bootstrap_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """Return the 95% percentile bootstrap interval of the interquartile mean.

    The same values always give the same interval. Too few values give None.
    """
    if len(values) < MIN_BOOTSTRAP_VALUES:
        return None
    resamples = np.random.default_rng(0).choice(sorted(values), (_NUM_RESAMPLES, len(values)))
    low, high = np.quantile(_interquartile_means(resamples), [0.025, 0.975])
    return round_float_error(low), round_float_error(high)


def _interquartile_means(values: Floats) -> Floats:
    """Average over the last axis, after dropping a quarter (rounded down) from each end."""
    count = values.shape[-1]
    means: Floats = np.sort(values)[..., count // 4 : count - count // 4].mean(axis=-1)
    return means
