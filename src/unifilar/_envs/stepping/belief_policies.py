"""Policies that filter a model's belief in the real environment, and act on it."""

import random
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from unifilar._core import InputError, derive_seed
from unifilar._data import Token
from unifilar._envs.base import Environment
from unifilar._envs.stepping.episodes import Episode, play_episode
from unifilar._machines import PolicyPlayer, StateFilter, most_likely_state


class StatePolicy:
    """A policy that filters each token, and plays ``choose(state)`` for the most likely state."""

    def __init__(self, state_filter: StateFilter, choose: Callable[[int], int]) -> None:
        self._filter, self._choose = state_filter, choose
        self._belief = state_filter.prior

    def act(self, token: Token) -> int:
        """Update the belief with the latest token, and return the index of the next action."""
        if token.is_start:
            self._belief = self._filter.start_belief(token.observation)
        else:
            self._belief = self._filter.update(self._belief, token.action, token.outcome)
        return self._choose(most_likely_state(self._belief))


def play_policy(
    environment: Environment,
    player: PolicyPlayer | None,
    rng: np.random.Generator,
    seed: int,
    purpose: str,
    max_steps: int,
) -> Iterator[Episode]:
    """Yield episodes without end, of a player or else of random actions that `rng` draws.

    The run's seed and the purpose fix the episodes' seeds, so every policy meets the same ones.
    """
    names, seeds = environment.action_names, random.Random(derive_seed(seed, purpose))

    def choose() -> int:
        return names.index(player.act(names)) if player else int(rng.integers(len(names)))

    while True:
        for step in play_episode(environment, seeds.getrandbits(31), max_steps, choose):
            if player is not None:
                player.update(step.token, step.vector)
        yield step.episode


def check_actions(environment: Environment, actions: Iterable[str | None]) -> None:
    """Raise `InputError` unless the environment has all of a model's actions."""
    names = environment.action_names
    if unknown := set(actions) - set(names):
        raise InputError(
            f"The model has the action {min(unknown, key=str)!r}, but this environment's "
            f"actions are {', '.join(map(str, names[:20]))}."
        )
