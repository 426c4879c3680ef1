"""Predicting the next step from a state and an action, which makes the state causal.

The equations are those of the causal states paper (Zhang et al., 2019).
"""

from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from unifilar._agents.core.task import Task
from unifilar._agents.hyperparameters import Hyperparameters
from unifilar._agents.neural.discretiser import Discretiser
from unifilar._agents.neural.losses.base import Batch, Loss
from unifilar._agents.neural.losses.returns import encode_two_hot
from unifilar._agents.neural.steps import compress_rewards

_WIDTH, _REWARD_BINS = 64, 11
# This is in units of the largest reward.
_MIN_RETURN_SCALE = 1e-3


class _Prediction(NamedTuple):
    """Log-probabilities of the next symbol, reward bin and termination, and the measurements."""

    symbol: Tensor
    reward: Tensor
    termination: Tensor
    measurements: Tensor


class _Predictor(nn.Module):
    def __init__(self, task: Task, size: int) -> None:
        super().__init__()
        self._sizes = [_REWARD_BINS, 2, 2 * task.shape[0]]
        self.state, self.action = (
            nn.Linear(size, _WIDTH),
            nn.Linear(task.num_actions, _WIDTH, False),
        )
        nn.init.normal_(self.action.weight)
        self.symbol = nn.Linear(_WIDTH, task.num_symbols)
        self.rest = nn.Linear(_WIDTH, sum(self._sizes))
        # A reward that depends on both an old cue and the action gives the sum of their embeddings
        # no gradient at first, so each action also has its own linear prediction.
        self.action_rewards = nn.Linear(size, task.num_actions * _REWARD_BINS)
        nn.init.zeros_(self.action_rewards.weight)

    def forward(self, states: Tensor, batch: Batch) -> _Prediction:
        actions, count = batch.steps.actions[1:], batch.num_symbols
        hidden = functional.relu(self.state(states) + self.action(actions))
        symbol = functional.linear(hidden, self.symbol.weight[:count], self.symbol.bias[:count])
        reward, termination, measurements = self.rest(hidden).split(self._sizes, dim=-1)
        by_action = self.action_rewards(states).unflatten(-1, (-1, _REWARD_BINS))
        reward = reward + (by_action * actions[..., None]).sum(dim=-2)
        # On a CPU, a softmax over a short last axis is several times slower.
        reward, termination = (
            x.float().movedim(-1, 0).log_softmax(dim=0).movedim(0, -1)
            for x in (reward, termination)
        )
        return _Prediction(symbol.float().log_softmax(dim=-1), reward, termination, measurements)


class NextStepLoss(Loss):
    """Equation 6, for symbols and measurements. With a discretiser, it adds Equation 7."""

    def __init__(self, task: Task, config: Hyperparameters, size: int) -> None:
        super().__init__()
        self._reward_exponent, self.predictor = (
            config.encoder.reward_exponent,
            _Predictor(task, size),
        )
        self.student = _Predictor(task, size) if config.discretiser else None

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        steps, predicted = batch.steps, self.predictor(batch.states[:-1], batch)
        observation = -predicted.symbol.gather(-1, steps.symbols[1:, :, None])[..., 0]
        if predicted.measurements.shape[-1]:
            # Either the measurements or their change alone would let a state forget the other.
            changes = batch.normaliser.standardise_changes(steps.observations)
            targets = torch.cat([steps.observations[1:], changes], dim=-1)
            observation = observation + (predicted.measurements - targets).square().mean(dim=-1)
        rewards = compress_rewards(steps.rewards[1:], self._reward_exponent)
        terms = {
            "observation": observation,
            "reward": -(encode_two_hot(rewards, _REWARD_BINS) * predicted.reward).sum(dim=-1),
            "termination": -torch.lerp(*predicted.termination.unbind(-1), steps.terminated[1:]),  # type: ignore[call-overload]
        }
        return (
            terms | {"code": self._compute_code_loss(batch, predicted)} if self.student else terms
        )

    def _compute_code_loss(self, batch: Batch, teacher: _Prediction) -> Tensor:
        """Train the code to predict as the state does, and to reconstruct the state.

        The next step alone does not need what matters later, but the reconstruction keeps that.
        """
        assert self.student is not None
        decoded = cast(Tensor, batch.decoded_states)[:-1]
        student, teacher = self.student(decoded, batch), _Prediction(*(x.detach() for x in teacher))
        taught, learned = torch.cat(teacher[:3], dim=-1), torch.cat(student[:3], dim=-1)
        loss = (taught.exp() * (taught - learned)).sum(dim=-1)
        if teacher.measurements.shape[-1]:
            loss = loss + (teacher.measurements - student.measurements).square().mean(dim=-1)
        whitened = cast(Discretiser, batch.network.discretiser).whiten(batch.states[:-1].detach())
        return (
            loss
            + (decoded - whitened).square().mean(dim=-1)
            + cast(Tensor, batch.quantisation_loss)
        )


class ReturnLoss(Loss):
    """Predicts the Monte Carlo return of each action, in standard deviations.

    The next step says little about the distant future, such as how much of an episode is left, so
    states with very different values would otherwise look alike.
    """

    def __init__(self, task: Task, size: int) -> None:
        super().__init__()
        outputs = task.num_actions + task.continuous
        self.network = nn.Sequential(nn.Linear(size, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, outputs))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        outputs, actions = self.network(batch.states[:-1]), batch.steps.actions[1:]
        # A continuous action gets a constant entry, so that the prediction is affine in it.
        actions = functional.pad(actions, (0, outputs.shape[-1] - actions.shape[-1]), value=1)
        targets = batch.steps.returns[1:] / batch.return_scale.clamp(min=_MIN_RETURN_SCALE)
        # The prediction itself stands in for the value of the state where a return stops short.
        covered = 1 - batch.steps.bootstrap_discounts[1:]
        return {"return": ((outputs * actions).sum(dim=-1) * covered - targets).square()}


class ElboLoss(Loss):
    """The negative evidence lower bound of a particle filter."""

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return {"elbo": -cast(Tensor, batch.log_evidence)[1:]}
