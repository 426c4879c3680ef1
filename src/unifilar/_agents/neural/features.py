"""The feature extractor for symbols and measurements."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from unifilar._agents.common.algorithm import Task
from unifilar._agents.common.replay import Replay, Steps

_CLIP = 10.0
_TINY = 1e-8
_SYMBOL_GAIN = 0.5


class StepTensors(NamedTuple):
    """``Steps`` as tensors."""

    actions: Tensor
    symbols: Tensor
    numbers: Tensor
    rewards: Tensor
    ends: Tensor
    barred: Tensor


def tensors_of(steps: Steps, device: str) -> StepTensors:
    steps = steps._replace(rewards=steps.rewards.astype(np.float32))
    return StepTensors(*(torch.as_tensor(column, device=device) for column in steps))


class Scales(nn.Module):
    """The sizes of what was seen so far, so that no setting depends on a problem's units."""

    largest_reward: Tensor
    mean: Tensor
    spread: Tensor
    change_spread: Tensor
    # The positions taken in, and the sums of their numbers, of the squares and of squared changes.
    seen: Tensor
    sums: Tensor

    def __init__(self, numbers: int, *, companded: bool = False) -> None:
        super().__init__()
        self._companded = companded
        self.register_buffer("largest_reward", torch.tensor(1.0))
        self.register_buffer("mean", torch.zeros(numbers))
        self.register_buffer("spread", torch.ones(numbers))
        self.register_buffer("change_spread", torch.ones(numbers))
        self.register_buffer("seen", torch.tensor(1), persistent=False)
        self.register_buffer("sums", torch.zeros(3, numbers, dtype=torch.float64), persistent=False)

    def follow(self, replay: Replay) -> None:
        if not len(fresh := np.arange(int(self.seen), len(replay))):
            return
        self.seen.fill_(len(replay))
        self.largest_reward.fill_(replay.largest_reward)
        if not len(self.mean):
            return
        before, after = map(replay.at, replay.up_to(fresh, 2))
        numbers = after.numbers.astype(float)
        changes = (numbers - before.numbers)[after.actions > 0]
        sums = np.array([numbers.sum(0), np.square(numbers).sum(0), np.square(changes).sum(0)])
        self.sums += torch.as_tensor(sums, device=self.sums.device)
        mean, square, change = self.sums / (len(replay) - 1)
        self.mean.copy_(mean)
        self.spread.copy_((square - mean**2).clamp(min=0).sqrt() + _TINY)
        self.change_spread.copy_(change.sqrt() + _TINY)

    def reward(self, rewards: Tensor) -> Tensor:
        """Companded, a reward that is tiny beside the largest still differs from none."""
        scaled = (rewards / self.largest_reward).clamp(-_CLIP, _CLIP)
        return scaled.sign() * scaled.abs() ** (1 / 3) if self._companded else scaled

    def standard(self, numbers: Tensor) -> Tensor:
        return ((numbers - self.mean) / self.spread).clamp(-_CLIP, _CLIP)

    def to_predict(self, before: Tensor, after: Tensor) -> Tensor:
        """The next numbers, and their change. Either alone would let a state forget the other."""
        change = ((after - before) / self.change_spread).clamp(-_CLIP, _CLIP)
        return torch.cat([self.standard(after), change], dim=-1)


class StepFeatures(nn.Module):
    """Embeds the observation and, ``with_outcome``, the action and reward that came with it."""

    def __init__(self, task: Task, width: int, *, with_outcome: bool) -> None:
        super().__init__()
        self.scales = Scales(task.numbers, companded=task.reach > 0)
        self.symbol = nn.Embedding(task.symbols, width)
        self.numbers = nn.Linear(task.numbers, width, bias=False) if task.numbers else None
        self.action = nn.Embedding(task.actions + 1, width) if with_outcome else None
        self.reward = nn.Parameter(torch.randn(width)) if with_outcome else None

    def forward(self, steps: StepTensors) -> Tensor:
        embedded: Tensor = self.symbol(steps.symbols)
        if self.action is not None and self.reward is not None:
            rewards = self.scales.reward(steps.rewards)[..., None]
            embedded = embedded + self.action(steps.actions) + rewards * self.reward
        embedded = embedded * _SYMBOL_GAIN
        if self.numbers is not None:
            embedded = embedded + self.numbers(self.scales.standard(steps.numbers))
        return embedded
