"""The features of an episode's history that a logged behaviour may depend on."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from unifilar._core import Floats, Ints
from unifilar._learning.offline.tree import compute_log_loss
from unifilar._machines import HistoryFeature, Vocabulary

_NUM_LAGS, _WINDOWS, _DECAYS = 4, (2, 3, 4, 5, 8), (0.5, 0.7, 0.9)
# Features single out at most this many of the most common values of each kind.
_MAX_ACTIONS, _MAX_REWARDS, _MAX_SYMBOLS, _MAX_BELIEFS = 8, 4, 12, 8
# With more measurements than this, only their last two values are features.
_MAX_SMOOTHED_COLUMNS = 4
_MAX_PERIOD, _NUM_PERIODS = 60, 3
# A counter is sought for this many actions, with this many changes to it, and counts up to this.
_MAX_COUNTERS, _MAX_CHANGES, _MAX_COUNT = 3, 6, 63
_COUNTED_QUANTILES = (0.1, 0.25, 0.5, 0.7, 0.8, 0.9, 0.95)
_CLOCK = HistoryFeature(signal="count", decay=1)

# This computes features before each logged action, with shape (steps, features).
FeatureReader = Callable[[Sequence[HistoryFeature]], Floats]


def list_basic_features(
    vocabulary: Vocabulary, num_columns: int, num_states: int, *, has_clock: bool
) -> list[HistoryFeature]:
    """Return the last few steps, sums over them, the time since each event, and the belief.

    The vocabulary lists the most common values first. `has_clock` is false if the time since an
    episode's start means nothing.
    """
    lags, make = range(_NUM_LAGS), HistoryFeature
    features = [make(signal="observation", lag=lag) for lag in lags]
    features += [make(signal="action", lag=lag) for lag in lags]
    features += [make(signal="reward", lag=lag) for lag in range(2 * bool(vocabulary.rewards))]
    series = [make(signal="measurement", index=column) for column in range(num_columns)]
    series += [] if vocabulary.numbers is None else [make(signal="number")]
    for feature in series:
        changes: list[dict[str, float]] = [{"lag": lag} for lag in lags]
        changes += [{"window": size} for size in _WINDOWS]
        changes += [{"decay": decay} for decay in _DECAYS]
        count = len(changes) if num_columns <= _MAX_SMOOTHED_COLUMNS else 2
        features += [feature.model_copy(update=change) for change in changes[:count]]
    features += [_CLOCK] * has_clock + list(_vary_resets(_CLOCK, vocabulary))
    features += [make(signal="belief", index=x) for x in range(min(num_states, _MAX_BELIEFS))]
    return [*features, make(signal="state")]


def find_periods(read: FeatureReader, actions: Ints) -> list[HistoryFeature]:
    """Return the clocks whose periods tell the most about the action."""
    times, chosen = read([_CLOCK])[:, 0].astype(np.int64), list[int]()
    for _ in range(_NUM_PERIODS):
        # Each period is scored on the actions that the ones before it leave unexplained.
        scores = [_score_counter(times % period, actions) for period in range(2, _MAX_PERIOD + 1)]
        if max(scores) <= 0:
            break
        chosen.append(period := 2 + int(np.argmax(scores)))
        table = _tabulate(times % period, actions)
        is_usual = table.argmax(axis=1) == table.sum(axis=0).argmax()
        if is_usual.all():
            break
        times, actions = times[is_usual[times % period]], actions[is_usual[times % period]]
    return [_CLOCK.model_copy(update={"period": period}) for period in chosen]


def find_counters(
    read: FeatureReader, vocabulary: Vocabulary, vectors: Floats, actions: Ints
) -> list[HistoryFeature]:
    """Search for the counter that best predicts each action, by hill climbing.

    A counter counts some observations, or the readings above a level, since some events or over
    the last few steps. The vocabulary lists the most common values first.
    """
    readings = [column[np.isfinite(column)] for column in vectors.T[:_MAX_SMOOTHED_COLUMNS]]
    levels = [
        (index, float(level))
        for index, column in enumerate(readings)
        if len(column)
        for level in np.quantile(column, _COUNTED_QUANTILES)
    ]
    recent = HistoryFeature(signal="count", window=3)
    compute = cache(lambda feature: read([feature])[:, 0].clip(0, _MAX_COUNT).astype(np.int8))
    found = []
    for action in np.argsort(-np.bincount(actions), kind="stable")[1 : 1 + _MAX_COUNTERS]:
        classes, code = (actions == action).astype(np.int64), int(action) + 1
        for best in _CLOCK.model_copy(update={"reset_actions": (code,)}), recent:
            for _ in range(_MAX_CHANGES):
                options = [best, *_vary_counter(best, vocabulary, levels)]
                chosen = int(np.argmax([_score_counter(compute(x), classes) for x in options]))
                if not chosen:
                    break
                best = options[chosen]
            found.append(best)
    return found


def _vary_resets(counter: HistoryFeature, vocabulary: Vocabulary) -> Iterator[HistoryFeature]:
    """Yield the counter with one action or reward added to those that reset it, or removed."""
    for code in range(1, 1 + min(len(vocabulary.actions), _MAX_ACTIONS)):
        yield counter.model_copy(update={"reset_actions": _toggle(counter.reset_actions, code)})
    for code in range(1, 1 + min(len(vocabulary.rewards), _MAX_REWARDS)):
        yield counter.model_copy(update={"reset_rewards": _toggle(counter.reset_rewards, code)})


def _vary_counter(
    counter: HistoryFeature, vocabulary: Vocabulary, levels: list[tuple[int, float]]
) -> Iterator[HistoryFeature]:
    """Yield the counters that differ from one by a single change."""
    if counter.decay:
        yield from _vary_resets(counter, vocabulary)
    else:
        yield from (counter.model_copy(update={"window": size}) for size in _WINDOWS)
    for code in range(1, 1 + min(len(vocabulary.observations), _MAX_SYMBOLS)):
        if counter.signal == "count":
            yield counter.model_copy(update={"observations": _toggle(counter.observations, code)})
    for index, level in levels:
        update = {"signal": "measurement", "index": index, "above": level, "observations": ()}
        yield counter.model_copy(update=update)


def _toggle(codes: tuple[int, ...], code: int) -> tuple[int, ...]:
    return tuple(sorted(set(codes) ^ {code}))


def _tabulate(values: Ints, classes: Ints) -> Ints:
    shape = int(values.max()) + 1, int(classes.max()) + 1
    cells = values.astype(np.int64) * shape[1] + classes
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def _score_counter(values: Ints, classes: Ints) -> float:
    """Return the nats that a counter's values save on the classes, less 2 for each parameter."""
    table = _tabulate(values, classes)
    gain = compute_log_loss(table.sum(axis=0)) - compute_log_loss(table).sum()
    return float(gain - 2 * (np.count_nonzero(table.any(axis=1)) - 1) * (table.shape[1] - 1))
