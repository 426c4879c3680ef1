"""What the loop asks of every method."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from unifilar._agents.common.replay import Replay
from unifilar._agents.spec import AgentSettings
from unifilar._core import Floats, Ints

# In place of an action: the agent has no idea, so one is drawn at random.
ANY_ACTION = -1

Weights = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Task:
    """All that a learner is told of its environment."""

    actions: int
    # Symbols are numbered below this.
    symbols: int
    # In each observation.
    numbers: int
    discount: float


class Recorder(Protocol):
    """What the arena asks of a replay. Both calls return the new step's position."""

    steps: int

    def open(self, symbol: int, numbers: Any) -> int: ...

    def add(
        self, previous: int, action: int, symbol: int, numbers: Any, reward: float, ends: bool
    ) -> int: ...


Store = TypeVar("Store", bound=Recorder)


class Policy(Generic[Store]):
    """Acts at random. What an agent carries from step to step is a row of floats, zero at first."""

    memory_size = 0

    def act(self, replay: Store, positions: Ints, memory: Floats) -> tuple[Ints, Floats]:
        """The best action after each position, and the memory that has taken that position in."""
        return np.full(len(positions), ANY_ACTION), memory

    def learn(self, replay: Store, pace: float) -> dict[str, float]:
        """One update, at ``pace`` times the full rate. Returns its losses."""
        return {}


class Learner(Policy[Replay], ABC):
    def __init__(self, task: Task, settings: AgentSettings, seed: int, device: str) -> None:
        self.task, self.settings, self.device = task, settings, device
        self._rng = np.random.default_rng(seed)

    @abstractmethod
    def weights(self) -> Weights:
        """All that acting needs."""

    @abstractmethod
    def restore(self, weights: Weights) -> None: ...
