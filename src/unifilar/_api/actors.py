"""Belief tracking and policy execution inside a user's own environment loop."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from unifilar._core import InputError
from unifilar._data import Token, list_actions, make_start_token
from unifilar._envs import GymEnv, check_actions, validate_reward
from unifilar._machines import Belief, Generator, Machine, PolicyPlayer, make_tracker


class EnvironmentFilter:
    """A Bayes filter for a learned model that reads the raw outputs of a Gymnasium environment.

    Attributes:
        environment: The adapter that names the environment's actions and observations.
    """

    def __init__(self, model: Machine | Generator, env: gymnasium.Env[Any, Any]) -> None:
        self.environment = _adapt_environment(env, list_actions(model))
        self._tracker = make_tracker(model)

    @property
    def belief(self) -> Belief:
        """The current distribution over the model's states."""
        return self._tracker.belief

    @property
    def surprised(self) -> bool:
        """Whether the model ruled out the latest step."""
        return self._tracker.surprised

    def begin(self, observation: Any) -> Token:
        """Reset the belief from an episode's first observation, and return the start token."""
        name, vector = self.environment.split_observation(observation)
        return self._tracker.update(Token(None, name, is_start=True), vector)

    def step(
        self, action: str | None, observation: Any, reward: SupportsFloat, terminated: bool
    ) -> Token:
        """Update the belief with one environment step, and return that step as a token."""
        name, vector = self.environment.split_observation(observation)
        token = Token(action, name, validate_reward(reward), terminated)
        return self._tracker.update(token, vector)


class PolicyActor:
    """A policy of a run, as returned by [`Learned.actor`][unifilar.Learned.actor].

    Call `begin` after each reset and `step` after each step. The actor recovers from a step that
    the model cannot explain. If the policy has no action for the current belief, is stuck, or
    chooses an action that the environment masks, a valid action is drawn at random.

    Attributes:
        flags: What was unusual in the latest call. It may hold one of "ruled out", "unseen
            observation" and "unseen reward", and also "random action".
        flag_counts: How often each flag has been raised since the actor was created.
    """

    def __init__(self, player: PolicyPlayer, env: gymnasium.Env[Any, Any] | None, /) -> None:
        self._player = player
        self._environment = None if env is None else _adapt_environment(env, player.actions)
        self._action: str | None = None
        self.flags: tuple[str, ...] = ()
        self.flag_counts = Counter[str]()

    @property
    def belief(self) -> dict[int, float]:
        """The probability of each state that the policy acts on, keyed by state id."""
        return dict(self._player.belief)

    def begin(self, observation: Any = None, info: Any = None) -> Any:
        """Start an episode.

        Args:
            observation: The first observation, if episodes have one.
            info: The info dict from `reset`. It is needed only if it holds the action mask.

        Returns:
            The first action.

        Raises:
            InputError: If the observation has the wrong number of measurements.
        """
        if self._environment is None or observation is None:
            self._player.read(None, observation, 0.0)
        else:
            name, vector = self._environment.split_observation(observation)
            self._player.update(make_start_token(name), vector)
        return self._select_action(observation, info)

    def step(self, observation: Any, reward: SupportsFloat | None = None, info: Any = None) -> Any:
        """Update the belief with the outcome of the previous action.

        Args:
            observation: The observation that followed the previous action, or None if it is
                missing.
            reward: The reward that followed the previous action, or NaN if it is missing. The
                policy of a run with `hide_rewards` ignores it, and so does not need it.
            info: The info dict from `step`. It is needed only if it holds the action mask.

        Returns:
            The next action.

        Raises:
            InputError: If `begin` has not been called, or the policy needs a reward and is not
                given a number.
        """
        if self._action is None:
            raise InputError("You must call begin() with the first observation before step().")
        seen_reward = 0.0 if self._player.hides_rewards else _parse_reward(reward)
        if self._environment is None or observation is None:
            self._player.read(self._action, observation, seen_reward)
        else:
            name, vector = self._environment.split_observation(observation)
            self._player.update(Token(self._action, name, seen_reward), vector)
        return self._select_action(observation, info)

    def _select_action(self, observation: Any, info: Any) -> Any:
        """Return the policy's action for the current belief, or else a random valid action."""
        environment, allowed = self._environment, None
        if environment is not None:
            allowed = environment.action_names
            invalid = environment.mask_reader.invalid_actions(observation, info)
            if invalid is not None and not invalid.all():
                allowed = tuple(allowed[number] for number in np.flatnonzero(~invalid))
        self._action = self._player.act(allowed)
        flags = self._player.flag, "random action" if self._player.acted_at_random else None
        self.flags = tuple(flag for flag in flags if flag)
        self.flag_counts.update(self.flags)
        if environment is None:
            return self._action
        return environment.actions[environment.action_names.index(self._action)]


def _parse_reward(reward: Any) -> float:
    """Return a reward as a float. A missing one becomes infinite, which no model has seen."""
    if reward is None:
        raise InputError(
            "This policy needs the reward of each step. Learn with hide_rewards=True to get one "
            "that does not."
        )
    try:
        value = float(np.asarray(reward).item())
    except (TypeError, ValueError):
        raise InputError(f"The reward must be a number, not {str(reward)[:60]!r}.") from None
    return value + 0.0 if math.isfinite(value) else math.inf


def _adapt_environment(env: gymnasium.Env[Any, Any], actions: Iterable[str | None]) -> GymEnv:
    check_actions(environment := GymEnv(env), actions)
    return environment
