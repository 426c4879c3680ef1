"""Off-policy evaluation: the return of any policy, predicted from a log, with a 95% interval."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from unifilar._core import make_rng
from unifilar._data import Episodes, RawEpisodes, Transducer
from unifilar._learning.final_models import FitResult
from unifilar._learning.hmm.export import hmm_to_generator
from unifilar._learning.offline.cloning import clone_behaviour
from unifilar._learning.offline.confounding import measure_confounding
from unifilar._learning.offline.estimation import Estimate, ReturnEstimator
from unifilar._learning.offline.filtering import RowFilter
from unifilar._learning.offline.logged_rows import LoggedRows, read_symbols
from unifilar._learning.offline.second_model import choose_size, fit_hmm, refine_symbols
from unifilar._learning.offline.simulation import RowPlayer, Simulator
from unifilar._learning.offline.support import SupportGauge

# An action is supported by this many similar steps, or by one in a deterministic system.
MIN_COUNT = 5
# There is no estimate if this share of the steps has fewer, or the second share has none at all.
_MAX_THIN, _MAX_UNSEEN = 0.2, 0.02
_MAX_ROWS, _MAX_ROW_CELLS, _HURRIED_ROWS = 100_000, 5_000_000, 10_000
# Each policy is simulated for a few times the log's steps in each model, within these limits.
_STEPS_PER_ROW, _MIN_STEPS, _MAX_STEPS, _MAX_SEQUENTIAL_STEPS = 3, 5_000, 60_000, 20_000
_MAX_STEP_CELLS, _MIN_EPISODES = 2_000_000, 30
# Simulated episodes are cut at this length, or at the second for a recording.
_MAX_EPISODE_STEPS, _MAX_RECORDING_STEPS = 2_000, 300
# This is a little more than the normal quantile, as the errors are estimated and often skewed.
_NUM_ERRORS = 2.2


class PredictedReturn(NamedTuple):
    """A policy's predicted return.

    Attributes:
        mean: The estimate.
        low: The lower end of its 95% interval.
        high: The upper end.
        thin: The share of the policy's steps whose action the log seldom takes in such a situation.
        delayed: The share of the other steps in which some action is long overdue.
        obstacle: Why the log cannot support the first three figures, or None if it can.
    """

    mean: float
    low: float
    high: float
    thin: float
    delayed: float
    obstacle: str | None


class Evaluator:
    """Evaluates policies on one log.

    Args:
        source: The log.
        episodes: Its symbols.
        fit: The models that were fitted to it.
        model: The one of them to simulate.
        seed: The seed of all randomness.

    Attributes:
        log: The log, or a sample of a long one.
        simulator: The model, as an environment.
        behaviour: The clone of the logged behaviour, which reads the rewards too.
        min_count: The number of similar logged steps that support an action.
        gauge: The measure of how far steps are from the logged ones.
    """

    def __init__(
        self, source: RawEpisodes, episodes: Episodes, fit: FitResult, model: Transducer, seed: int
    ) -> None:
        self._seed, self._is_hurried = seed, fit.budget.is_exhausted
        # Filtering a step visits about this many transitions.
        self._cost = max(1, min(len(model.states), len(model.transitions) // len(model.states)))
        max_rows = (
            _HURRIED_ROWS if self._is_hurried else min(_MAX_ROWS, _MAX_ROW_CELLS // self._cost)
        )
        rng = make_rng(seed, "offline rows")
        self.log = log = LoggedRows.sample(source, episodes, fit.measurements, max_rows, rng)
        row_filter = RowFilter(model, log.read_as(model), midway=episodes.starts_midway)
        self.simulator = Simulator(log, row_filter)
        self.behaviour = clone_behaviour(log, row_filter, hides_rewards=False)
        self.min_count = 1 if self.simulator.is_deterministic else MIN_COUNT
        is_exact = self.simulator.is_deterministic
        self.gauge = SupportGauge(log, row_filter, self.behaviour, is_exact=is_exact)

    @cached_property
    def is_confounded(self) -> bool:
        """Whether the log suggests that whoever acted saw more than it holds."""
        if self.simulator.is_deterministic or self._is_hurried:
            return False
        rng = make_rng(self._seed, "confounding")
        habits = self.gauge.logged.habits
        return measure_confounding(self._symbols, self.behaviour, habits, rng).is_found

    def evaluate(self, player: RowPlayer, *, is_optimised: bool) -> PredictedReturn:
        """Predict a policy's return. `is_optimised` says that it was chosen on this same log."""
        estimates = [self._estimate(estimator, player) for estimator in self._estimators]
        means, lows, highs = [], [], []
        for x in estimates:
            optimism = (x.optimism + x.strain) * is_optimised
            # A correction beyond the noise shows a fault of the model, which it may not remove.
            margin = _NUM_ERRORS * x.error + max(0, abs(x.correction) - x.error)
            means.append(mean := x.mean - optimism)
            lows.append(mean - margin - x.downside - optimism)
            highs.append(mean + margin + x.upside + optimism / 2)
        first = estimates[0]
        obstacle = self._find_obstacle(first)
        return PredictedReturn(
            float(np.mean(means)), min(lows), max(highs), first.thin, first.delayed, obstacle
        )

    def _estimate(self, estimator: ReturnEstimator, player: RowPlayer) -> Estimate:
        log, row_filter, rng = self.log, self.simulator.filter, make_rng(self._seed, "simulation")
        cut = _MAX_RECORDING_STEPS if log.episodes.starts_midway else _MAX_EPISODE_STEPS
        most = _MAX_SEQUENTIAL_STEPS if player.is_sequential else _MAX_STEPS
        budget = np.clip(_STEPS_PER_ROW * len(log.steps), _MIN_STEPS, most)
        budget = min(budget, _MAX_STEP_CELLS // self._cost)
        # A policy may run to the time limit, even if the logged episodes end far sooner.
        usual, longest = (
            np.minimum(x, cut).mean() for x in (log.lengths, log.spread_time_limits(100))
        )
        limits = log.spread_time_limits(
            max(_MIN_EPISODES, int(budget / max(1, usual, longest / 3)))
        )
        rollouts = estimator.simulator.play(player, np.minimum(limits, cut), rng)
        situations = self.gauge.describe(rollouts.rows, row_filter.trace(rollouts.rows))
        return estimator.estimate(rollouts, situations, limits, cut, rng)

    def _find_obstacle(self, estimate: Estimate) -> str | None:
        if self.is_confounded:
            return "Whoever acted seems to have seen more than the log holds."
        if self.log.logged_return.interval is None:
            return "The log is a single short episode."
        if estimate.unseen > _MAX_UNSEEN:
            return (
                f"In {estimate.unseen:.0%} of its steps, the policy takes an action that the log "
                "never shows in such a situation."
            )
        if estimate.thin > _MAX_THIN:
            return (
                f"In {estimate.thin:.0%} of its steps, the policy takes an action that the log "
                f"shows fewer than {MIN_COUNT} times in such a situation."
            )
        return None

    @cached_property
    def _symbols(self) -> Episodes:
        return refine_symbols(self.log, make_rng(self._seed, "offline symbols"))

    @cached_property
    def _estimators(self) -> list[ReturnEstimator]:
        """The estimator of the run's model, and that of a larger model if one can be fitted."""
        log, row_filter, simulators = self.log, self.simulator.filter, [self.simulator]
        is_needed = not (self.simulator.is_deterministic or self._is_hurried)
        size = choose_size(self._symbols, row_filter.num_states) if is_needed else 0
        if size > row_filter.num_states:
            hmm = fit_hmm(self._symbols, size, make_rng(self._seed, "second model"))
            model, rows = hmm_to_generator(hmm, self._symbols), read_symbols(self._symbols)
            simulators.append(
                Simulator(log, RowFilter(model, rows, midway=log.episodes.starts_midway))
            )
        return [ReturnEstimator(x, self.gauge.logged, self.min_count) for x in simulators]
