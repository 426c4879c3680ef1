"""A DQN on a machine's few states, which looks its actions up in a table between updates."""

import numpy as np

from unifilar._agents.algorithms.dqn import Dqn
from unifilar._agents.common.algorithm import Losses, Task, Weights
from unifilar._agents.common.replay import Replay
from unifilar._agents.spec import AgentSettings
from unifilar._core import Floats, Ints


class StateDqn(Dqn):
    """State ``s`` is symbol ``s + 1``."""

    def __init__(self, task: Task, settings: AgentSettings, seed: int, device: str) -> None:
        super().__init__(task, settings, seed, device)
        self._every_symbol = self.new_replay()
        self._places = np.array([self._every_symbol.open(x, ()) for x in range(task.symbols)])
        self._best: Ints | None = None

    def act(self, replay: Replay, positions: Ints, memory: Floats) -> tuple[Ints, Floats]:
        return self.weights()["actions"][replay.symbols(positions)], memory

    def update(self, replay: Replay, done: float) -> Losses:
        self._best = None
        if replay.has_masks and not self._every_symbol.has_masks:
            self._every_symbol.bar(
                self._places, replay.never_taken(self.task.symbols, self.task.actions)
            )
        return super().update(replay, done)

    def weights(self) -> Weights:
        if self._best is None:
            self._best = super().act(self._every_symbol, self._places, np.empty(0))[0]
        return {"actions": self._best}
