"""Acting on a machine's state in the real environment."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from unifilar._core import mean_and_error
from unifilar._data import Letter
from unifilar._envs.rollouts import Player, Rollouts
from unifilar._machines import StateFilter, likeliest


class MeanReturn(NamedTuple):
    mean: float
    error: float | None
    discounted_mean: float
    discounted_error: float | None


class BeliefPolicy:
    """Follows the belief, and leaves the action to ``choose(belief)``."""

    def __init__(
        self, state_filter: StateFilter, choose: Callable[[dict[int, float]], int]
    ) -> None:
        self._filter, self._choose = state_filter, choose
        self._belief = state_filter.anywhere

    def act(self, latest: Letter) -> int:
        if latest.opens:
            self._belief = self._filter.begin(latest.observation)
        else:
            self._belief = self._filter.update(self._belief, latest.action, latest.symbol)
        return self._choose(self._belief)


class StatePolicy(BeliefPolicy):
    """Leaves the action to ``choose(state)``, for the likeliest state."""

    def __init__(self, state_filter: StateFilter, choose: Callable[[int], int]) -> None:
        super().__init__(state_filter, lambda belief: choose(likeliest(belief)))


def by_table(
    actions: Mapping[int, str | None], names: tuple[str | None, ...], rng: np.random.Generator
) -> Callable[[int], int]:
    """Take each state's action, or a random one in a state that has none."""
    numbers = {state: names.index(action) for state, action in actions.items()}
    return lambda state: numbers[state] if state in numbers else int(rng.integers(len(names)))


def evaluate(
    player: Player, policy: BeliefPolicy, episodes: int, max_steps: int, discount: float
) -> MeanReturn:
    returns, discounted = [], []
    for _ in range(episodes):
        played = Rollouts()
        player.play(policy, max_steps, played)
        returns += played.returns
        discounted.append(sum(x.reward * discount**t for t, x in enumerate(played.raw[1:])))
    return MeanReturn(*mean_and_error(returns), *mean_and_error(discounted))
