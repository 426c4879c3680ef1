"""A shared code with its dynamics, its rewards and a head for the goal, trained by any method."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from unifilar._causal.misa.experience import Batch, Member, judged_outcome
from unifilar._causal.misa.networks import CODE, Dynamics, SharedEncoder, perceptron
from unifilar._causal.misa.penalties import Separation, irm_penalty
from unifilar._causal.misa.spec import Goal, MisaMethod
from unifilar._core import InputError

DISCOUNT = 0.98
_LEARNING_RATE, _TARGET_RATE, _LARGEST_GRADIENT = 0.003, 0.06, 5.0
_WEIGHTS = {"dynamics": 0.3, "reconstruction": 0.3, "private_dynamics": 0.1}
# Its weight rises from 0 to 1 between this share of the updates and twice that.
_CONFUSION_FROM = 0.2
_SPARSITY = 0.003
# IRM's penalty comes in once this share of the updates has gone to plain fitting.
_IRM_FROM = 0.3
# The best of three for each goal. With a weight of 1, a DQN learns nothing.
_IRM_WEIGHTS: dict[Goal, float] = {"model": 1, "imitation": 1, "reinforcement": 0.01}


class Learner(nn.Module):
    """``outcome`` is a step's reward and ending. The one that is judged has variance 1."""

    outcome_mean: Tensor
    outcome_spread: Tensor

    def __init__(
        self, method: MisaMethod, goal: Goal, family: Sequence[Member], points: int
    ) -> None:
        super().__init__()
        shape, actions, members = family[0].shape, family[0].actions, len(family)
        self.method, self.goal, self.actions, self.members = method, goal, actions, members
        self.encoder, self.dynamics = SharedEncoder(shape, points), Dynamics(actions)
        self.reward = perceptron(2 * CODE + actions, 2)
        self.head = perceptron(CODE, actions)
        self.separation = Separation(shape, actions, members) if method == "misa" else None
        self.register_buffer("outcome_mean", torch.zeros(2))
        self.register_buffer("outcome_spread", torch.ones(2))

    def begin(self, sample: Batch) -> None:
        """Takes the scales from some steps, once it is on its device."""
        self.encoder.calibrate(sample.before)
        raw = torch.stack([sample.rewards, sample.ends.float()], dim=1)
        self.outcome_mean.copy_(raw.mean(dim=0))
        judged = judged_outcome(sample)
        self.outcome_spread[judged] = float(raw[:, judged].std()) or 1
        # Values are learned in units of the most that such rewards could sum to.
        self._value_scale = 10 * (1 - DISCOUNT) / (float(sample.rewards.abs().max()) or 1)
        learned = [x for name, x in self.named_parameters() if ".classifier." not in name]
        self._optimiser = torch.optim.Adam(learned, betas=(0.9, 0.99), fused=True)
        self._actor = list(nn.Sequential(self.encoder, self.head).parameters())
        # In a list, which keeps it out of the module's parameters.
        self._target = [copy.deepcopy(nn.Sequential(self.encoder, self.head))]

    @property
    def device(self) -> torch.device:
        return self.outcome_mean.device

    def encode(self, observations: Tensor) -> Tensor:
        codes: Tensor = self.encoder(self.encoder.scaled(observations.to(self.device)))
        return codes

    def outcome(self, codes: Tensor, actions: Tensor, following: Tensor) -> Tensor:
        chosen = functional.one_hot(actions, self.actions)
        outcome: Tensor = self.reward(torch.cat([codes, following, chosen], dim=1))
        return outcome

    def true_outcome(self, batch: Batch) -> Tensor:
        raw = torch.stack([batch.rewards, batch.ends.float()], dim=1).to(self.device)
        return (raw - self.outcome_mean) / self.outcome_spread

    def act(self, observation: Any, _: Any = None) -> int:
        with torch.no_grad():
            return int(
                self.head(self.encode(torch.from_numpy(np.asarray(observation))[None])).argmax()
            )

    def update(self, batch: Batch, done: float) -> dict[str, float]:
        """``done`` is the share of the updates that came before."""
        losses = self.losses(batch, done)
        self._optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(1, 2 * (1 - done))
        self._optimiser.zero_grad()
        # Early on, the cheapest way to hide the environment would be to encode nothing.
        weights = _WEIGHTS | {"confusion": min(1, max(0, done / _CONFUSION_FROM - 1))}
        total = torch.stack([weights.get(name, 1) * x for name, x in losses.items()]).sum()
        total.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(self._optimiser.param_groups[0]["params"], _LARGEST_GRADIENT)
        self._optimiser.step()
        if self.goal == "reinforcement":
            with torch.no_grad():
                for slow, fast in zip(self._target[0].parameters(), self._actor, strict=True):
                    slow.lerp_(fast, _TARGET_RATE)
        values = torch.stack(list(losses.values())).tolist()
        if not math.isfinite(sum(values)):
            raise InputError("training diverged; check the scale of the observations and rewards")
        return dict(zip(losses, values, strict=True))

    def losses(self, batch: Batch, done: float) -> dict[str, Tensor]:
        scaled = self.encoder.scaled(torch.cat([batch.before, batch.after]))
        codes, following = self.encoder(scaled).chunk(2)
        predicted, truth = self.dynamics(codes, batch.actions), self.true_outcome(batch)
        # IRM multiplies each row's outputs by a 1 of its own, and looks at the slope there.
        ones = torch.ones(len(codes), 1, device=self.device, requires_grad=self.method == "irm")
        outcomes = [self.outcome(codes, batch.actions, one) for one in (predicted, following)]
        risks = {"reward": (ones * torch.stack(outcomes) - truth).square().sum(dim=2).mean(dim=0)}
        if self.goal == "imitation":
            logits = ones * self.head(codes)
            risks["imitation"] = functional.cross_entropy(logits, batch.advice, reduction="none")
        elif self.goal == "reinforcement":
            taken = (ones * self.head(codes)).take_along_dim(batch.actions[:, None], dim=1)[:, 0]
            targets = self._q_targets(batch, following, scaled[len(codes) :])
            risks["q"] = functional.huber_loss(taken, targets, reduction="none")
        losses = {name: risk.mean() for name, risk in risks.items()}
        losses["dynamics"] = functional.mse_loss(predicted, following)
        if batch.before.dim() == 2:
            # Without it, a code hides a spurious variable by cancelling it, which fails elsewhere.
            losses["sparsity"] = _SPARSITY * self.encoder.reliance().sum()
        if self.separation is not None:
            losses |= self.separation.losses(batch, scaled, codes, predicted)
        if self.method == "irm" and done >= _IRM_FROM:
            risk = torch.stack(list(risks.values())).sum()
            losses["irm"] = _IRM_WEIGHTS[self.goal] * irm_penalty(risk, ones, batch.environments)
        return losses

    def _q_targets(self, batch: Batch, following: Tensor, scaled_after: Tensor) -> Tensor:
        """Double Q-learning. A time-out is no ending, so it bootstraps."""
        with torch.no_grad():
            best = self.head(following).argmax(dim=1, keepdim=True)
            onward: Tensor = self._target[0](scaled_after).take_along_dim(best, dim=1)[:, 0]
        return self._value_scale * batch.rewards + DISCOUNT * onward * ~batch.ends
