"""Double DQN on the current symbol and measurements, or on an explicit history of steps."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from unifilar._agents.common.algorithm import Losses, Task
from unifilar._agents.common.replay import Replay
from unifilar._agents.neural.features import StepFeatures, StepTensors, tensors_of
from unifilar._agents.neural.heads import QHead
from unifilar._agents.neural.losses import allowed, double_q_values, q_targets, regrets
from unifilar._agents.neural.q_learning import REGRET_SHARE, QLearning
from unifilar._core import Floats, Ints

_BATCH = 128
_EMBEDDING = 32
_POOLED_STEPS = 100


class _QNetwork(nn.Module):
    """Reads the last few steps of a history in order, and all of it as an unordered set.

    With a weight for each lag, an old event would have to be learned again at every distance.
    """

    def __init__(self, task: Task, history: int | None) -> None:
        super().__init__()
        self._in_order, self._pools = history or 1, history is not None
        self.reach = _POOLED_STEPS if self._pools else 1
        self.senses = StepFeatures(task, _EMBEDDING, with_outcome=self._pools)
        self.head = QHead(_EMBEDDING * (self._in_order + self._pools), task.actions)

    def forward(self, steps: StepTensors) -> Tensor:
        """From steps (reach - 1 + k, n), the Q-values after each of the last k: (k, n, actions)."""
        embedded, features = self.senses(steps), []
        for stop in range(self.reach, len(embedded) + 1):
            parts = list(embedded[stop - self._in_order : stop])
            if self._pools:
                parts.append(embedded[stop - self.reach : stop].max(dim=0).values)
            features.append(torch.cat(parts, dim=1))
        values: Tensor = self.head(torch.stack(features))
        return values


class Dqn(QLearning):
    # With a quicker target, one-step values chase one another round and never settle.
    _updates_a_target = 30

    def _build(self) -> dict[str, nn.Module]:
        history = self.settings.history if self.settings.takes == "history" else None
        self._q = _QNetwork(self.task, history)
        return {"q": self._q}

    @torch.no_grad()
    def act(self, replay: Replay, positions: Ints, memory: Floats) -> tuple[Ints, Floats]:
        steps = tensors_of(replay.at(replay.up_to(positions, self._q.reach)), self.device)
        return allowed(self._q(steps)[0], steps.barred[-1]).argmax(dim=1).cpu().numpy(), memory

    def update(self, replay: Replay, done: float) -> Losses:
        self._q.senses.scales.follow(replay)
        positions = replay.up_to(self._sampler.steps(replay, _BATCH, self.rng), self._q.reach + 1)
        steps = tensors_of(replay.at(positions), self.device)
        values, actions = self._q(steps), steps.actions[-1:] - 1
        with torch.no_grad():
            judged = self._target(steps)
            rewards = steps.rewards[-1:] / replay.largest_reward
            choices = allowed(values, steps.barred[-2:])
            onward = double_q_values(choices[1:], judged[1:])
            no_traces = torch.zeros_like(onward)
            targets = q_targets(rewards, steps.ends[-1:], onward, self.task.discount, no_traces)
            targets -= REGRET_SHARE * regrets(choices[:1], judged[:1], actions)
        taken = values[:1].gather(2, actions[..., None])[..., 0]
        return self._learn({"q_loss": functional.mse_loss(taken, targets)}, done)
