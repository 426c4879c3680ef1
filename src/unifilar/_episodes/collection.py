"""Playing episodes in an environment."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from unifilar._environments.base import Environment
from unifilar._environments.maze import Cell
from unifilar._episodes.log import Letter

Namer = Callable[[Any], str | None]


class Policy(Protocol):
    def act(self, latest: Letter) -> int:
        """The number of the next action. An opening letter means that a new episode began."""


@dataclass
class Rollouts:
    """Played episodes. Only ``letters`` and ``vectors`` may reach a learner."""

    letters: list[Letter] = field(default_factory=list)
    # Continuous observations, for each letter. The letters name them only if a namer was given.
    vectors: list[Any] = field(default_factory=list)
    returns: list[float] = field(default_factory=list)
    true_symbols: list[str | None] = field(default_factory=list)
    cells: list[Cell | None] = field(default_factory=list)

    @property
    def steps(self) -> int:
        return len(self.letters) - len(self.returns)


class RandomPolicy:
    def __init__(self, actions: int, rng: np.random.Generator) -> None:
        self._actions, self._rng = actions, rng

    def act(self, latest: Letter) -> int:
        return int(self._rng.random() * self._actions)


class Player:
    """Steps one environment and writes what happens as letters."""

    def __init__(self, environment: Environment, namer: Namer, seed: int) -> None:
        self.environment, self.namer = environment, namer
        # Each episode gets a seed of its own, so players can take turns at one environment.
        self._seeds = random.Random(seed)
        self._shared: dict[Letter, Letter] = {}

    def play(self, policy: Policy, max_steps: int, into: Rollouts) -> None:
        """Add one episode."""
        environment = self.environment
        observation, info = environment.reset(seed=self._seeds.getrandbits(31))
        letter = Letter(None, self.namer(observation), opens=True)
        self._record(letter, observation, info, into)
        total = 0.0
        for _ in range(max_steps):
            action = policy.act(letter)
            observation, reward, terminated, truncated, info = environment.step(action)
            name = self.namer(observation)
            letter = Letter(environment.action_names[action], name, float(reward), terminated)
            self._record(letter, observation, info, into)
            total += letter.reward
            if terminated or truncated:
                break
        into.returns.append(total)

    def _record(
        self, letter: Letter, observation: Any, info: dict[str, Any], into: Rollouts
    ) -> None:
        # Equal letters share one object, or millions of steps would cost a hundred bytes each.
        into.letters.append(self._shared.setdefault(letter, letter))
        into.true_symbols.append(info.get("symbol", letter.observation))
        into.cells.append(info.get("cell"))
        if self.environment.continuous:
            into.vectors.append(observation)
