"""A log as the arrays that offline evaluation reads, with its own return and its time limits."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

import numpy as np
from scipy.special import stdtrit

from unifilar._core import Bools, Floats, Ints
from unifilar._data import Episodes, RawEpisodes, Token, Transducer
from unifilar._learning.measured_data import MeasurementData
from unifilar._learning.measurements.filtering import round_rewards
from unifilar._machines import Observations, get_series_filter

# With fewer episodes than this, the log's standard error comes from blocks of consecutive steps.
_MIN_EPISODES, _NUM_BLOCKS, _MIN_BLOCK_STEPS = 10, 20, 10
# The behaviour may depend on the measurements themselves, if an observation has at most this many.
_MAX_COLUMNS = 16

Value = TypeVar("Value")


class LoggedReturn(NamedTuple):
    """The mean return of a log's episodes, its standard error, and any 95% interval."""

    mean: float
    error: float
    interval: tuple[float, float] | None


class ModelRows(NamedTuple):
    """The rows of a log as one model reads them.

    Attributes:
        alphabet: The distinct tokens.
        tokens: Each row's index into the alphabet.
        likelihoods: The likelihood of each row's measurements in each state, with shape (rows,
            states). It has no columns unless the model emits measurements.
    """

    alphabet: Sequence[Token]
    tokens: Ints
    likelihoods: Floats


@dataclass(frozen=True)
class LoggedRows:
    """Some or all of a log's episodes. A *row* is a position: a step, or the start of an episode.

    Attributes:
        source: The whole log.
        positions: Each row's position in that log.
        episodes: The rows as symbols.
        rewards: Each row's reward, before any rounding.
        observations: The rows with their measurements, if those tell more than the symbols do.
        logged_return: The return of the whole log.
        lengths: The number of steps in each episode of the whole log.
        terminates: Whether each of those episodes terminated.
    """

    source: RawEpisodes
    positions: Ints
    episodes: Episodes
    rewards: Floats
    observations: Observations | None
    logged_return: LoggedReturn
    lengths: Ints
    terminates: Bools

    @classmethod
    def sample(
        cls,
        source: RawEpisodes,
        episodes: Episodes,
        measurements: MeasurementData | None,
        max_rows: int,
        rng: np.random.Generator,
    ) -> Self:
        """Keep random episodes, up to `max_rows` rows. The last one may be cut short."""
        rewards = np.fromiter((token.reward for token in source.tokens), float, len(episodes))
        rewards[episodes.is_start & ~episodes.is_gap] = 0
        ids, sizes = episodes.episode_ids, np.diff(episodes.boundaries)
        order, rows_before = rng.permutation(len(sizes)), np.zeros(len(sizes), int)
        rows_before[order] = np.cumsum(sizes[order]) - sizes[order]
        mask = rows_before[ids] + episodes.episode_offsets < max_rows
        rewards = np.nan_to_num(rewards)
        terminates = episodes.terminated[episodes.boundaries[1:] - 1]
        return cls(
            source=source,
            positions=np.flatnonzero(mask),
            episodes=episodes.select(mask),
            rewards=rewards[mask],
            observations=measurements and round_rewards(measurements).select(mask),
            logged_return=_measure_return(rewards, ids, is_open=not terminates.any()),
            lengths=sizes - 1,
            terminates=terminates,
        )

    @cached_property
    def action_names(self) -> tuple[str, ...]:
        """The actions that the rows hold, the most common first."""
        return rank_values(read_symbols(self.episodes), lambda x: None if x.is_start else x.action)

    @cached_property
    def actions(self) -> Ints:
        """Each row's index into `action_names`, which is -1 where it is not a step."""
        index = {name: number for number, name in enumerate(self.action_names)}
        by_token = [
            -1 if x.is_start else index.get(x.action or "", -1) for x in self.episodes.alphabet
        ]
        return np.array(by_token)[self.episodes.tokens]

    @cached_property
    def steps(self) -> Ints:
        """The rows that are steps. Each one's action was chosen after the row before it."""
        return np.flatnonzero(self.actions >= 0)

    @cached_property
    def vectors(self) -> Floats:
        """The measurements that a behaviour may read, with shape (rows, columns)."""
        if self.observations is None or self.observations.vectors.shape[1] > _MAX_COLUMNS:
            return np.zeros((len(self.episodes), 0))
        is_emitted = self.observations.is_emitted[:, None]
        return np.ascontiguousarray(np.where(is_emitted, self.observations.vectors, np.nan), float)

    def read_as(self, model: Transducer) -> ModelRows:
        """Return the rows as one of the run's models reads them."""
        if model.emissions is None or self.observations is None:
            return read_symbols(self.episodes)
        chunks = get_series_filter(model).run(self.observations, self.episodes.starts_midway)
        likelihoods = np.concatenate([chunk.scores.likelihoods for chunk in chunks], dtype=float)
        tokens = self.observations.tokens.astype(np.int64)
        return ModelRows(self.observations.alphabet, tokens, np.ascontiguousarray(likelihoods))

    def spread_time_limits(self, count: int) -> Ints:
        """Return time limits for `count` episodes, at even quantiles of the log's own.

        An episode that terminates shows only that its limit was no shorter, so this is the
        Kaplan-Meier estimate. No limit exceeds the longest episode.
        """
        order = np.lexsort([self.terminates, self.lengths])
        hazards = ~self.terminates[order] / np.arange(len(order), 0, -1)
        reached = 1 - np.cumprod(1 - hazards)
        indices = np.searchsorted(reached, (np.arange(count) + 0.5) / count)
        limits: Ints = self.lengths[order].take(indices, mode="clip")
        limits[-1] = max(1, limits[-1])
        return limits


def read_symbols(episodes: Episodes) -> ModelRows:
    """Return episodes as a model of symbols reads them."""
    tokens = episodes.tokens.astype(np.int64)
    return ModelRows(episodes.alphabet, tokens, np.zeros((len(tokens), 0)))


def rank_values(rows: ModelRows, part: Callable[[Token], Value | None]) -> tuple[Value, ...]:
    """Return the values of one part of the rows' tokens, the most common first, without None."""
    counts = Counter[Value]()
    for token, count in zip(rows.alphabet, np.bincount(rows.tokens).tolist(), strict=False):
        if count and (value := part(token)) is not None:
            counts[value] += count
    return tuple(value for value, _ in counts.most_common())


def _measure_return(rewards: Floats, episode_ids: Ints, *, is_open: bool) -> LoggedReturn:
    """Return the mean return. A few long episodes that never terminate are cut into blocks."""
    totals = np.bincount(episode_ids, rewards).astype(float)
    mean = float(totals.mean())
    if is_open and len(totals) < _MIN_EPISODES and len(rewards) >= _NUM_BLOCKS * _MIN_BLOCK_STEPS:
        blocks = np.arange(len(rewards)) * _NUM_BLOCKS // len(rewards)
        totals = np.bincount(blocks, rewards) * _NUM_BLOCKS / len(totals)
    if len(totals) < 2:
        return LoggedReturn(mean, 0.0, None)
    error = float(totals.std(ddof=1) / np.sqrt(len(totals)))
    margin = float(stdtrit(len(totals) - 1, 0.975)) * error
    return LoggedReturn(mean, error, (mean - margin, mean + margin))
