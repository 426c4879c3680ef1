"""Q-learning in a table."""

import numpy as np

from unifilar._agents.common.algorithm import ANY_ACTION, Algorithm, Losses, Task, Weights, pace_at
from unifilar._agents.common.replay import Replay
from unifilar._agents.common.sampling import BalancedSampler
from unifilar._agents.spec import AgentSettings
from unifilar._core import Floats, Ints

_BATCH = 128
_RATE = 0.25


class Tabular(Algorithm):
    """An action that was never tried has no value, and so is neither chosen nor counted on."""

    changing = "_table _sampler"

    def __init__(self, task: Task, settings: AgentSettings, seed: int, device: str) -> None:
        super().__init__(task, settings, seed, device)
        self._table = np.full((1, task.actions), -np.inf)
        self._sampler = BalancedSampler()

    def act(self, replay: Replay, positions: Ints, memory: Floats) -> tuple[Ints, Floats]:
        values = self._values(replay.symbols(positions))
        if replay.has_masks:
            values[replay.barred[positions]] = -np.inf
        return np.where(np.isinf(values).all(axis=1), ANY_ACTION, values.argmax(axis=1)), memory

    def update(self, replay: Replay, done: float) -> Losses:
        before, after = replay.up_to(self._sampler.steps(replay, _BATCH, self.rng), 2)
        states, step = replay.symbols(before), replay.at(after)
        while states.max() >= len(self._table):
            self._table = np.concatenate([self._table, np.full_like(self._table, -np.inf)])
        choices = self._values(step.symbols)
        if replay.has_masks:
            choices[step.barred] = -np.inf
        onward = choices.max(axis=1)
        onward[step.ends | np.isinf(onward)] = 0
        targets = step.rewards + self.task.discount * onward
        pairs = states, step.actions - 1
        values = np.where(np.isinf(self._table[pairs]), targets, self._table[pairs])
        # Of a pair that was drawn several times, one draw counts.
        self._table[pairs] = values + _RATE * pace_at(done) * (targets - values)
        return {"q_loss": float(np.square(targets - values).mean())}

    def _values(self, symbols: Ints) -> Floats:
        """Row 0, of the unknown symbol, is never learned, so it serves for any past the table."""
        return self._table[np.where(symbols < len(self._table), symbols, 0)]

    def weights(self) -> Weights:
        return {"table": self._table}

    def restore(self, weights: Weights) -> None:
        self._table = weights["table"]
