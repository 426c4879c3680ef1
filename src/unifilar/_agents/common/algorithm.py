"""What the loop asks of every algorithm."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from unifilar._agents.common.replay import Replay
from unifilar._agents.common.state import Stateful
from unifilar._core import Floats, Ints

# In place of an action: the agent has no idea, so one is drawn at random.
ANY_ACTION = -1
Weights = dict[str, NDArray[Any]]
Losses = dict[str, float]


@dataclass(frozen=True)
class Task:
    """All that an algorithm is told of its environment."""

    actions: int
    # Symbols are numbered below this.
    symbols: int
    # In each observation.
    numbers: int
    discount: float
    # Of an observation that is a picture.
    shape: tuple[int, ...] = ()
    # Steps that a long memory keeps in order; 0 for none.
    reach: int = 0
    # Whether that memory is read past the GRU too, as it is from version 3 of an agent.
    bypass: bool = False
    # Whether a causal state predicts the return too, as it does with that memory from version 4.
    foresight: bool = False
    # In a grid whose views are given as symbols, and not as numbers.
    cells: int = 0


class Pacing(NamedTuple):
    """How a budget is spent. By default, on random play."""

    updates: int = 0
    # The chance of a random action, once this share of the budget is gone.
    epsilon: Callable[[float], float] = lambda spent: 1.0
    # The share of the budget that is played before the first update.
    warm_up: float = 0.0


def falling_epsilon(exploration_share: float, final: float) -> Callable[[float], float]:
    """1 for half of the exploration, since an untaught greedy action only slows the search."""
    return lambda spent: 1 - min(max(2 * spent / exploration_share - 1, 0), 1) * (1 - final)


def pace_at(done: float) -> float:
    """The full rate for half of the updates, then a fall, so that the last policy is settled."""
    return min(1.0, 2.02 - 2 * done)


class Algorithm(Stateful):
    """By itself it acts at random. All of an algorithm's chance comes from ``rng``."""

    changing = "rng"
    # What it carries from step to step is a row of this many floats, zero at first.
    memory_size = 0

    def __init__(self, task: Task, settings: Any, seed: int, device: str) -> None:
        self.task, self.settings, self.device = task, settings, device
        self.rng = np.random.default_rng(seed)

    def act(self, replay: Replay, positions: Ints, memory: Floats) -> tuple[Ints, Floats]:
        """The best action after each position, and the memory that has taken that position in."""
        return np.full(len(positions), ANY_ACTION), memory

    def update(self, replay: Replay, done: float) -> Losses:
        """One update, of which this share came before."""
        return {}

    def pretrain(self, replay: Replay, done: float) -> Losses:
        """One update of its states alone, in the offline order."""
        return {}

    def weights(self) -> Weights:
        """All that acting needs."""
        return {}

    def restore(self, weights: Weights) -> None:
        """Takes what ``weights`` gave."""

    def at_test(self, seed: int) -> Self:
        """The one that plays test episodes, which must not change what is learned."""
        return self

    def new_replay(self) -> Replay:
        return Replay((self.task.numbers,))

    def pacing(self, steps: int) -> Pacing:
        """For a budget of at most so many steps."""
        schedule = self.settings.schedule
        epsilon = falling_epsilon(schedule.exploration_share, schedule.final_epsilon)
        return Pacing(self.settings.updates(steps), epsilon)
