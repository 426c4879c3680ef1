"""The losses that an agent on the batched core can be given.

Each is a module that maps an ``Unrolled`` batch to named scalars. Masks take the place of
selection, so that every shape is fixed.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from unifilar._agents.batched.networks import AgentNetwork
from unifilar._agents.batched.steps import FrameSteps
from unifilar._agents.common.algorithm import Task
from unifilar._agents.neural.losses import allowed, double_q_values, q_targets


class Unrolled(NamedTuple):
    """Sequences after their burn-in, with each network's recurrent state after every step."""

    steps: FrameSteps
    network: AgentNetwork
    states: Tensor
    target: AgentNetwork
    target_states: Tensor

    @property
    def valid(self) -> Tensor:
        """1 for each transition within an episode, and 0 for a reset: (time - 1, batch)."""
        return 1 - self.steps.first[1:]


class QLambdaLoss(nn.Module):
    """The Huber loss against Peng's Q(λ) returns (Peng and Williams, 1996), with double Q."""

    def __init__(self, discount: float, td_lambda: float, *, trains_state: bool) -> None:
        super().__init__()
        self._discount, self._td_lambda, self._trains_state = discount, td_lambda, trains_state

    def forward(self, batch: Unrolled) -> dict[str, Tensor]:
        steps, valid = batch.steps, batch.valid
        values = batch.network.head(batch.states if self._trains_state else batch.states.detach())
        with torch.no_grad():
            choices = allowed(values, ~steps.action_mask)
            onward = double_q_values(choices, batch.target.head(batch.target_states))
            # A return does not reach past a reset, so a truncated episode bootstraps in full.
            traces = self._td_lambda * valid.roll(-1, dims=0)
            ends = steps.terminated[1:] > 0
            targets = q_targets(steps.rewards[1:], ends, onward[1:], self._discount, traces)
        taken = (values[:-1] * steps.actions[1:]).sum(dim=-1)
        errors = functional.smooth_l1_loss(taken, targets, reduction="none")
        return {"q_loss": (errors * valid).mean()}


class PredictionLoss(nn.Module):
    """Squared errors in predicting the next frame and reward from a state and an action."""

    def __init__(self, task: Task, hidden: int) -> None:
        super().__init__()
        self.transition = nn.Sequential(
            nn.Linear(hidden + task.actions, hidden), nn.LayerNorm(hidden), nn.ReLU()
        )
        self.reward = nn.Linear(hidden, 1)
        self.decoder = nn.Sequential(
            *(nn.Linear(hidden, 2 * hidden), nn.ReLU()),
            *(nn.Linear(2 * hidden, math.prod(task.shape)), nn.Unflatten(-1, task.shape)),
        )

    def predict(self, states: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Return the normalised frames and the rewards that follow these one-hot actions."""
        codes = self.transition(torch.cat([states, actions], dim=-1))
        return self.decoder(codes).float(), self.reward(codes)[..., 0].float()

    def forward(self, batch: Unrolled) -> dict[str, Tensor]:
        steps, valid = batch.steps, batch.valid
        frames, rewards = self.predict(batch.states[:-1], steps.actions[1:])
        errors = (frames - steps.observations[1:]).square().flatten(2).mean(dim=-1)
        return {
            # A blank frame shows nothing of the world, so it is no target.
            "frame_loss": (errors * valid * steps.shown[1:]).mean(),
            "reward_loss": ((rewards - steps.rewards[1:]).square() * valid).mean(),
        }
