"""Playing a run's policies in the real environment, to choose one and to test it."""

import math
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unifilar._core import Floats, derive_seed, make_rng, mean_and_standard_error, mean_interval
from unifilar._data import Token, make_start_token
from unifilar._envs import Environment, play_policy
from unifilar._learning import FitResult, RecommendedPolicy
from unifilar._machines import (
    ModelPolicy,
    PolicyPlayer,
    discretise_emissions,
    get_cached_filter,
)

# A gain over a random policy must be this many standard errors. Until it is, the episodes are
# doubled, at most this many times and within this many steps.
_CLEAR_ERRORS, _DOUBLINGS, _MAX_STEPS = 2.5, 4, 400_000
_FEW_EPISODES, _PREDICTED_STEPS, _ROUNDING = 10, 20_000, 1e-9


class PlayedReturns(NamedTuple):
    """The return of each episode. Every policy meets the same seeds in the same order."""

    returns: Floats
    discounted: Floats


class RealisedGain(NamedTuple):
    predicted_return: float
    # The policy's real gain over a random policy, as a share of the predicted gain.
    share: float


class PolicyEvaluator:
    """Plays the policies of a learning run, in the real environment and in their own models."""

    def __init__(
        self, environment: Environment, fit: FitResult, max_steps: int, discount: float, seed: int
    ) -> None:
        self._environment, self._fit, self._seed = environment, fit, seed
        self._max_steps, self._discount = max_steps, discount
        self._rng, self._longest = make_rng(seed, "control"), 0

    def play(self, policy: ModelPolicy | None, purpose: str, episodes: int) -> PlayedReturns:
        """Play a policy, or at random. A run that is out of time plays only a few episodes."""
        fit = self._fit
        model = policy and policy.select_model(fit.machine, fit.generator)
        player = PolicyPlayer(policy, model, self._rng) if policy and model else None
        played = play_policy(
            self._environment, player, self._rng, self._seed, purpose, self._max_steps
        )
        returns, discounted = list[float](), list[float]()
        while len(returns) < episodes and not (
            fit.budget.is_exhausted and len(returns) >= _FEW_EPISODES
        ):
            rewards = next(played).rewards
            self._longest = max(self._longest, len(rewards))
            returns.append(sum(rewards, 0.0))
            discounted.append(sum(reward * self._discount**t for t, reward in enumerate(rewards)))
        return PlayedReturns(np.array(returns), np.array(discounted))

    def predicted_returns(self, policy: ModelPolicy, episodes: int) -> Floats:
        """Play a policy inside its own model, for as long as the longest real episode so far."""
        model = policy.select_model(self._fit.machine, self._fit.generator)
        model = model if model.emissions is None else discretise_emissions(model)
        state_filter, starts = get_cached_filter(model), model.start
        player, names = PolicyPlayer(policy, model, self._rng), self._environment.action_names
        rng = random.Random(derive_seed(self._seed, "predicted"))
        first_steps = rng.choices(starts, [x.probability for x in starts], k=episodes)
        returns = np.zeros(episodes)
        for episode, first in enumerate(first_steps):
            player.observe(make_start_token(first.observation))
            belief = player.belief
            for _ in range(self._longest):
                action = player.act(names)
                if not (outcomes := state_filter.predict(belief, action)):
                    break
                [symbol] = rng.choices(list(outcomes), list(outcomes.values()))
                returns[episode] += symbol[1]
                if symbol[2]:
                    break
                player.observe(Token(action, *symbol))
                # The outcomes depend on the earlier rewards, even if the policy does not see them.
                is_hidden = policy.hides_rewards
                belief = state_filter.update(belief, action, symbol) if is_hidden else player.belief
        return returns

    def realised_share(
        self, policy: ModelPolicy, played: PlayedReturns, at_random: PlayedReturns
    ) -> RealisedGain | None:
        """Compare the policy's gain over a random policy with the gain that its model predicts.

        Return None unless the policy clearly earns less than predicted.
        """
        if self._fit.budget.is_exhausted:
            return None
        episodes = min(
            len(played.returns), max(_FEW_EPISODES, _PREDICTED_STEPS // max(1, self._longest))
        )
        predicted, predicted_error = mean_and_standard_error(
            self.predicted_returns(policy, episodes).tolist()
        )
        real, real_error = mean_and_standard_error(played.returns.tolist())
        baseline = float(at_random.returns.mean())
        if predicted_error is None or real_error is None or predicted <= baseline:
            return None
        if predicted - real <= _CLEAR_ERRORS * math.hypot(predicted_error, real_error):
            return None
        return RealisedGain(predicted, (real - baseline) / (predicted - baseline))

    def best(self, policies: Sequence[ModelPolicy], episodes: int) -> ModelPolicy:
        """Keep the earliest policy unless a later one earns more, by over a standard error.

        The reported returns come from other episodes, so the choice does not bias them.
        """
        best, baseline = policies[0], None
        for policy in policies[1:]:
            if policy.actions == best.actions or self._fit.budget.is_exhausted:
                continue
            baseline = baseline or self.play(best, "selection", episodes)
            played = self.play(policy, "selection", episodes)
            t_values = _compute_t_statistics(played, baseline)
            if t_values[0] > 1 or (t_values[0] == 0 and t_values[1] > 1):
                best, baseline = policy, played
        return best

    def beats_random(
        self, policy: ModelPolicy, played: PlayedReturns, at_random: PlayedReturns
    ) -> bool:
        """Test the policy against a random policy, on more episodes while the answer is unclear."""
        for doubling in range(_DOUBLINGS):
            episodes, t_values = 2 * len(played.returns), _compute_t_statistics(played, at_random)
            clear = max(map(abs, t_values)) > _CLEAR_ERRORS
            if clear or episodes * self._max_steps > _MAX_STEPS or self._fit.budget.is_exhausted:
                break
            played, at_random = (self.play(x, f"test {doubling}", episodes) for x in (policy, None))
        t_values = _compute_t_statistics(played, at_random)
        return t_values[0] >= 0 and max(t_values) > _CLEAR_ERRORS


def summarise_policy(policy: ModelPolicy, played: PlayedReturns) -> RecommendedPolicy:
    mean, _ = mean_and_standard_error(played.returns.tolist())
    return RecommendedPolicy(
        method=policy.method,
        mean_return=mean,
        discounted_return=mean_and_standard_error(played.discounted.tolist())[0],
        estimate=mean,
        interval=mean_interval(played.returns.tolist()),
    )


def _compute_t_statistics(ours: PlayedReturns, theirs: PlayedReturns) -> list[float]:
    """Return the paired t statistics of the return and of the discounted return."""
    t_values, count = [], min(len(ours.returns), len(theirs.returns))
    for first, second in zip(ours, theirs, strict=True):
        mean, error = mean_and_standard_error((first[:count] - second[:count]).tolist())
        if abs(mean) <= _ROUNDING * np.abs(first).max():
            t_values.append(0.0)
        else:
            t_values.append(mean / error if error else math.copysign(math.inf, mean))
    return t_values
