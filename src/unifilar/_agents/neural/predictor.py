"""Predicting an agent's next step from its state (Equation 6), which makes that state causal."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from unifilar._agents.common.algorithm import Task
from unifilar._agents.neural.losses import two_hot

_WIDTH = 64
_REWARD_BINS = 11


class NextStep(NamedTuple):
    """Log-probabilities of the symbol, the reward's bin and the ending; then the numbers."""

    symbol: Tensor
    reward: Tensor
    ending: Tensor
    numbers: Tensor


class Predictor(nn.Module):
    def __init__(self, features: int, task: Task) -> None:
        super().__init__()
        self._splits = [_REWARD_BINS, 2, 2 * task.numbers]
        self.state = nn.Linear(features, _WIDTH)
        self.action = nn.Embedding(task.actions + 1, _WIDTH)
        self.symbol = nn.Linear(_WIDTH, task.symbols)
        self.rest = nn.Linear(_WIDTH, sum(self._splits))
        # A reward that turns on an old cue and the action alike gives the sum above no gradient.
        self.payoffs = None
        if task.bypass:
            self.payoffs = nn.Linear(features, task.actions * _REWARD_BINS)
            nn.init.zeros_(self.payoffs.weight)

    def forward(self, states: Tensor, actions: Tensor, symbols: int) -> NextStep:
        """From states (n, features). Only the first ``symbols`` symbols are in the running."""
        mixed = functional.relu(self.state(states) + self.action(actions))
        symbol = functional.linear(mixed, self.symbol.weight[:symbols], self.symbol.bias[:symbols])
        reward, ending, numbers = self.rest(mixed).split(self._splits, dim=1)
        if self.payoffs:
            payoffs = self.payoffs(states).unflatten(1, (-1, _REWARD_BINS))
            reward = reward + payoffs.take_along_dim(actions[:, None, None] - 1, dim=1)[:, 0]
        return NextStep(
            symbol.log_softmax(1), reward.log_softmax(1), ending.log_softmax(1), numbers
        )


class Foresight(nn.Sequential):
    """From a state, the return that follows each action.

    The next step alone says little of what is far ahead, such as how much of an episode is left.
    Without that, states whose values differ widely would look alike to Q.
    """

    def __init__(self, features: int, actions: int) -> None:
        super().__init__(nn.Linear(features, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, actions))


def prediction_loss(
    predicted: NextStep, symbols: Tensor, rewards: Tensor, ends: Tensor, numbers: Tensor
) -> Tensor:
    """For each of n steps, the log-losses in nats plus the numbers' mean squared error."""
    chosen = predicted.symbol.gather(1, symbols[:, None])
    chosen = chosen + predicted.ending.gather(1, ends.long()[:, None])
    paid = (two_hot(rewards, predicted.reward.shape[1]) * predicted.reward).sum(dim=1)
    return _squared_error(predicted.numbers, numbers) - chosen[:, 0] - paid


def divergence(teacher: NextStep, student: NextStep) -> Tensor:
    """For each of n steps, Equation 7: the student's KL divergences, plus its squared error."""
    taught, learned = torch.cat(teacher[:3], dim=1), torch.cat(student[:3], dim=1)
    nats = (taught.exp() * (taught - learned)).sum(dim=1)
    return nats + _squared_error(teacher.numbers, student.numbers)


def _squared_error(first: Tensor, second: Tensor) -> Tensor:
    return (first - second).square().sum(dim=1) / max(1, first.shape[1])
