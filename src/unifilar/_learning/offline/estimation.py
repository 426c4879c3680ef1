"""A doubly robust estimate of a policy's return in one model, with its error.

The simulated return is corrected by the model's one-step errors on the log, which are weighted so
that the logged steps resemble the simulated ones (Kallus and Uehara, 2020). The same errors give
the standard error.
"""

from itertools import repeat
from typing import NamedTuple

import numpy as np

from unifilar._core import Bools, Floats, Ints
from unifilar._learning.offline.simulation import SimulatedEpisodes, Simulator
from unifilar._learning.offline.support import Situations
from unifilar._machines import BeliefRows

# Values are tabulated for this many numbers of remaining steps.
_NUM_HORIZONS = 12
_CERTAINTY_CUTS, _DELAY_CUTS = (0.6, 0.8, 0.95), (0.4, 0.7, 1.0)
# Where an action is long overdue, a step may be off by this many of the model's typical errors.
_EXTRAPOLATION_ERRORS = 0.15
# A plan's step overstates its gain by this many, for each unit by which its delay is unusual.
_EXPLOITED_ERRORS = 0.1
# A step lacks support from this multiple of an action's hazard limit.
_LONG_DELAY = 1.25
# The weights match the simulation in a detail only where it has this many logged steps.
_MIN_DETAIL_COUNT, _RAKING_ROUNDS = 20, 3
# They match the delays of this many of the most common actions.
_MAX_LAPSES = 8
# A variance is shrunk towards that of its action, with the weight of this many steps.
_PRIOR_STEPS = 3
_MAX_VARIANCE_RATIO, _NUM_OPTIMISM_DRAWS = 4.0, 100


class Estimate(NamedTuple):
    """What one model says about a policy's return.

    Attributes:
        mean: The corrected return.
        error: Its standard error.
        correction: What the log's errors added to the simulated return.
        optimism: The expected excess, if the policy was chosen because this log favours it.
        strain: The further excess in that case, because a plan seeks out the model's faults.
        downside: What the steps without support could lose, at worst.
        upside: What they could gain.
        thin: The share of the policy's steps that too few logged steps resemble.
        unseen: The share that no logged step resembles.
        delayed: The share of the other steps in which an action is overdue.
    """

    mean: float
    error: float
    correction: float
    optimism: float
    strain: float
    downside: float
    upside: float
    thin: float
    unseen: float
    delayed: float


class _Steps(NamedTuple):
    """Logged or simulated steps, each with the beliefs around it.

    `pairs` numbers the likeliest state with the action, `details` adds the certainty of that
    state, `habits` numbers the leaf of the logged behaviour with the action, and `lapses` grades
    how overdue each action is, with shape (steps, actions).
    """

    before: BeliefRows
    after: BeliefRows
    actions: Ints
    rewards: Floats
    terminated: Bools
    pairs: Ints
    details: Ints
    habits: Ints
    lapses: Ints


class _Values(NamedTuple):
    """A policy's values at a few horizons.

    Attributes:
        horizons: The numbers of remaining steps, including the next one.
        following: The value after that step, with shape (horizons, states).
        q_values: The value of each action, with shape (horizons, states, actions).
    """

    horizons: Ints
    following: Floats
    q_values: Floats

    def predict(self, steps: _Steps, levels: Ints) -> tuple[Floats, Floats]:
        """Return each step's Q value, and by how much its reward and next value exceed that."""
        rows, (states, probabilities) = levels[:, None], steps.before
        expected = np.vecdot(self.q_values[rows, states, steps.actions[:, None]], probabilities)
        later = np.vecdot(self.following[rows, steps.after.states], steps.after.probabilities)
        return expected, steps.rewards + later * ~steps.terminated - expected


class ReturnEstimator:
    """Estimates returns from rollouts in one model.

    Args:
        simulator: The model.
        situations: Those of the log's own steps.
        min_count: A step is supported if this many logged ones share its action and its leaf, and
            this many share its action and its state.
    """

    def __init__(self, simulator: Simulator, situations: Situations, min_count: int) -> None:
        self.simulator, self._log, self._min_count = simulator, simulator.log, min_count
        self._shape, rows = simulator.state_counts.shape, np.arange(len(simulator.log.episodes))
        self._logged = self._describe(rows, simulator.filter.logged_beliefs, situations)
        self._usual_delay = situations.delays.max(axis=1).clip(max=1).mean()

    def estimate(
        self,
        rollouts: SimulatedEpisodes,
        situations: Situations,
        time_limits: Ints,
        max_steps: int,
        rng: np.random.Generator,
    ) -> Estimate:
        """Estimate a policy's return.

        Args:
            rollouts: Its episodes in the model.
            situations: Those of their steps.
            time_limits: Each episode's time limit.
            max_steps: The episodes were cut after this many steps, and are extrapolated from there.
            rng: The source of the draws that estimate the optimism.
        """
        beliefs, logged = self.simulator.filter.trace(rollouts.rows), self._logged
        steps, count = self._describe(rollouts.rows, beliefs, situations), len(time_limits)
        is_step, (num_states, num_actions) = self._log.actions[rollouts.rows] >= 0, self._shape
        episodes, states = rollouts.episodes[is_step], steps.pairs // num_actions
        times = np.arange(len(episodes)) - np.searchsorted(episodes, episodes)
        weights = _extrapolate(times, time_limits[episodes], steps.terminated, max_steps) / count
        values = self._compute_values(steps, min(max_steps, int(time_limits.max())))
        remaining = np.minimum(time_limits[episodes] - times, values.horizons[-1])
        levels = np.searchsorted(values.horizons, remaining)
        expected, noise = values.predict(steps, levels)
        returns = np.bincount(episodes, count * weights * (steps.rewards - noise), count)

        # A logged step is judged at the horizon that the policy usually has in its state.
        usual = _average(states, levels, num_states, levels.mean()).round().astype(np.int64)
        _, errors = values.predict(logged, usual[logged.pairs // num_actions])
        importance = _rake(logged, steps, weights)
        variances, squares = self._estimate_variances(errors, steps.pairs, noise)

        first = beliefs.select(np.flatnonzero(~is_step))
        start_values = np.vecdot(values.following[-1][first.states], first.probabilities)
        given = np.column_stack([np.ones(count), np.minimum(time_limits, max_steps), start_values])
        # Values that are linear in the belief miss some of the return's variance.
        total = _find_residual_variance(np.bincount(episodes, steps.rewards, count), given)
        explained = float(noise @ noise) / count
        ratio = np.clip(total / explained, 1, _MAX_VARIANCE_RATIO) if explained > 1e-100 else 1
        variance = importance**2 @ squares * ratio
        variance += start_values.var() / self._log.episodes.num_episodes
        variance += _find_residual_variance(returns, np.column_stack([given, time_limits])) / count

        counts = np.minimum(_count(logged.pairs, steps.pairs), _count(logged.habits, steps.habits))
        is_thin, shares = counts < self._min_count, weights / weights.sum()
        doubts, (lowest, highest) = weights * is_thin / (1 + counts) ** 2, self._bound(values)
        delays, scales = situations.delays.max(axis=1), weights * np.sqrt(variances[steps.pairs])
        drift = _EXTRAPOLATION_ERRORS * (delays - 1).clip(0, 1) @ scales
        strain = _EXPLOITED_ERRORS * max(0, (delays.clip(max=1) - self._usual_delay) @ scales)
        q_values = values.q_values[usual, np.arange(num_states)]
        visits = np.bincount(states, weights, num_states).astype(float)
        return Estimate(
            mean=float(returns.mean() + importance @ errors),
            error=float(np.sqrt(variance)),
            correction=float(importance @ errors),
            optimism=self._estimate_optimism(q_values, variances, visits, rng),
            strain=float(strain),
            downside=float(drift + doubts @ (expected - lowest[levels]).clip(min=0)),
            upside=float(drift + doubts @ (highest[levels] - expected).clip(min=0)),
            thin=float(shares @ is_thin),
            unseen=float(shares @ (counts == 0)),
            delayed=float(shares @ ((delays > _LONG_DELAY) & ~is_thin)),
        )

    def _estimate_variances(
        self, errors: Floats, pairs: Ints, noise: Floats
    ) -> tuple[Floats, Floats]:
        """Return the variance of the error for each state and action, and for each logged step.

        A few steps may have missed a rare outcome. The variance is therefore shrunk towards the
        action's, and is at least that of the `noise` in the simulated steps, which have `pairs`.
        """
        logged, size, squares = self._logged, self.simulator.state_counts.size, errors**2
        by_action = np.resize(_average(logged.actions, squares, self._shape[1], 0), size)
        counts, observed = (
            np.bincount(logged.pairs, minlength=size),
            _average(logged.pairs, squares, size, 0),
        )
        shrunk = (counts * observed + _PRIOR_STEPS * by_action) / (counts + _PRIOR_STEPS)
        variances = np.maximum(shrunk, _average(pairs, noise**2, size, 0))
        # Each step gets the mean of its own square and its pair's variance, as it may weigh a lot.
        return variances, variances[logged.pairs] + (squares - observed[logged.pairs]) / 2

    def _bound(self, values: _Values) -> tuple[Floats, Floats]:
        """Return the lowest and the highest Q value that any action could have, at each horizon."""
        rewards, following = self._log.rewards[self._log.steps], values.following
        if self._log.terminates.any():
            following = np.column_stack([following, np.zeros(len(following))])
        return rewards.min() + following.min(axis=1), rewards.max() + following.max(axis=1)

    def _describe(self, rows: Ints, beliefs: BeliefRows, situations: Situations) -> _Steps:
        log, num_actions = self._log, self._shape[1]
        positions = np.flatnonzero(log.actions[rows] >= 0)
        before, rows = beliefs.select(positions - 1), rows[positions]
        actions = log.actions[rows]
        pairs = before.likeliest * num_actions + actions
        certainty = np.searchsorted(_CERTAINTY_CUTS, before.probabilities.max(axis=1))
        return _Steps(
            before=before,
            after=beliefs.select(positions),
            actions=actions,
            rewards=log.rewards[rows],
            terminated=log.episodes.terminated[rows],
            pairs=pairs,
            details=pairs * (len(_CERTAINTY_CUTS) + 1) + certainty,
            habits=situations.habits,
            lapses=np.searchsorted(_DELAY_CUTS, situations.delays),
        )

    def _compute_values(self, steps: _Steps, horizon: int) -> _Values:
        """Evaluate the policy that takes each action as often in each state as these steps do."""
        simulator, counts = self.simulator, self.simulator.state_counts + 1e-6
        shares = simulator.filter.count_actions(steps.before, steps.actions, self._shape[1])
        shares += 1e-3 * counts / counts.sum(axis=1, keepdims=True)
        shares /= shares.sum(axis=1, keepdims=True)
        horizons = np.unique(np.geomspace(1, max(1, horizon), _NUM_HORIZONS).round().astype(int))
        values, following, q_values = np.zeros(self._shape[0]), list[Floats](), list[Floats]()
        for remaining in range(1, horizons[-1] + 1):
            table = (simulator.rewards + simulator.transitions @ values).reshape(self._shape)
            if remaining == horizons[len(following)]:
                following.append(values)
                q_values.append(table)
            values = np.vecdot(table, shares)
        return _Values(horizons, np.array(following), np.array(q_values))

    def _estimate_optimism(
        self, q_values: Floats, variances: Floats, visits: Floats, rng: np.random.Generator
    ) -> float:
        """Return the winner's curse of choosing each state's best action, by a bootstrap."""
        counts, states = self.simulator.state_counts, np.flatnonzero(visits)
        errors = np.sqrt(variances.reshape(self._shape) / counts.clip(min=1))[states]
        q_values = np.where(counts > 0.5, q_values, -np.inf)[states]
        draws = max(1, min(_NUM_OPTIMISM_DRAWS, 1_000_000 // errors.size))
        noise = errors * rng.standard_normal((draws, *errors.shape))
        # Each draw is also used with its sign reversed, so a clear choice has no optimism at all.
        noise = np.concatenate([noise, -noise])
        chosen = (q_values + noise).argmax(axis=2)[..., None]
        return float(np.take_along_axis(noise, chosen, 2).mean(axis=(0, 2)) @ visits[states])


def _rake(logged: _Steps, simulated: _Steps, weights: Floats) -> Floats:
    """Weight the logged steps so that their margins match an episode of simulated steps."""
    importance, margins = np.full(len(logged.pairs), weights.sum() / len(logged.pairs)), []
    for ours, theirs, least in (
        (logged.details, simulated.details, _MIN_DETAIL_COUNT),
        *zip(logged.lapses.T[:_MAX_LAPSES], simulated.lapses.T, repeat(_MIN_DETAIL_COUNT)),
        (logged.habits, simulated.habits, 1),
        (logged.pairs, simulated.pairs, 1),
    ):
        targets = np.bincount(theirs, weights, ours.max() + 1)
        margins.append((ours, targets, np.bincount(ours, minlength=len(targets)) >= least))
    for cells, targets, is_matched in margins * _RAKING_ROUNDS:
        ratios = targets / np.bincount(cells, importance, len(targets)).clip(min=1e-100)
        # A weight never reaches 0, so that a later margin can restore it.
        importance *= np.where(is_matched, ratios.clip(min=1e-6), 1)[cells]
    return importance


def _count(logged: Ints, simulated: Ints) -> Ints:
    """Return how often each simulated value occurs among the logged ones."""
    return np.bincount(logged, minlength=simulated.max() + 1)[simulated]


def _extrapolate(times: Ints, time_limits: Ints, terminated: Bools, max_steps: int) -> Floats:
    """Return weights under which the later half of cut episodes also stands for their remainder."""
    is_late, weights = times >= max_steps // 2, np.ones(len(times))
    left = (time_limits - max_steps)[(times == max_steps - 1) & ~terminated].astype(float)
    if (left > 0).any():
        left, hazard = left.clip(min=0), terminated[is_late].mean()
        steps = (1 - (1 - hazard) ** left) / hazard if hazard else left
        weights[is_late] += steps.sum() / np.count_nonzero(is_late)
    return weights


def _average(groups: Ints, values: Floats | Ints, size: int, default: float) -> Floats:
    counts = np.bincount(groups, minlength=size)
    return np.where(counts, np.bincount(groups, values, size) / counts.clip(min=1), default)


def _find_residual_variance(values: Floats | Ints, regressors: Floats) -> float:
    return float(np.var(values - regressors @ np.linalg.lstsq(regressors, values)[0]))
