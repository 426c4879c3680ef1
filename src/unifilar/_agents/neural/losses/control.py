"""The losses that train each kind of head."""

from typing import cast

import torch
from torch import Tensor
from torch.nn import functional

from unifilar._agents.hyperparameters import HeadConfig
from unifilar._agents.neural.heads import DistributionalHead, Td3Head, mask_actions
from unifilar._agents.neural.losses.base import Batch, Loss
from unifilar._agents.neural.losses.returns import (
    compute_lambda_returns,
    compute_n_step_returns,
    project_distribution,
)

_RANDOM_ACTIONS_PER_EPISODE = 2
_SMOOTHING_NOISE, _SMOOTHING_CLIP = 0.2, 0.5
# A continuous action's trace decays with its distance from the policy's, on this scale.
_TRACE_DISTANCE = 0.5
# This penalty on the actor's pre-activations keeps its tanh from saturating.
_SATURATION_PENALTY = 1e-3


class _HeadLoss(Loss):
    trains_head = True

    def __init__(self, config: HeadConfig, discount: float) -> None:
        super().__init__()
        self._config, self._discount = config, discount

    def _get_discounts(self, batch: Batch) -> Tensor:
        return self._discount * (1 - batch.steps.terminated[1:])

    def _compute_targets(self, batch: Batch, next_values: Tensor, on_policy: Tensor) -> Tensor:
        """Return λ-returns. `on_policy` says how far each transition followed the greedy policy."""
        continues = batch.valid * on_policy if self._config.cut_traces else batch.valid
        traces = self._config.td_lambda * continues.roll(-1, dims=0)
        rewards = batch.steps.rewards[1:]
        return compute_lambda_returns(rewards, self._get_discounts(batch), next_values, traces)

    def _compare(self, values: Tensor, targets: Tensor) -> Tensor:
        loss = functional.smooth_l1_loss if self._config.huber else functional.mse_loss
        return loss(values, targets.expand_as(values), reduction="none")

    def _sum_rewards(self, batch: Batch, n: int) -> tuple[Tensor, Tensor, Tensor]:
        continues = functional.pad(batch.valid[1:], (0, 0, 0, 1))
        rewards = batch.steps.rewards[1:]
        return compute_n_step_returns(rewards, self._get_discounts(batch), continues, n)


class QLambdaLoss(_HeadLoss):
    """Double Q-learning on λ-returns (Watkins, 1989; Peng and Williams, 1996)."""

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        steps, config = batch.steps, self._config
        values, actions = batch.network.head(batch.head_inputs), steps.actions[1:]
        with torch.no_grad():
            target_values = batch.target_head(batch.target_inputs)
            greedy = mask_actions(values, steps).argmax(dim=-1, keepdim=True)
            best = target_values.gather(-1, greedy)[..., 0]
            next_values = best[1:]
            if config.target_epsilon:
                # Without some random actions all safe states look alike, and an agent turns back
                # only at the brink. With too many, a long exact route would be worth nothing.
                epsilon = _RANDOM_ACTIONS_PER_EPISODE / batch.mean_episode_length
                means = mask_actions(target_values, steps, torch.nan)[1:].nanmean(dim=-1)
                next_values = next_values.lerp(means, epsilon.clamp(max=config.target_epsilon))
            targets = self._compute_targets(
                batch, next_values, actions.gather(-1, greedy[:-1])[..., 0]
            )
            if config.advantage_learning:
                gaps = best[:-1] - (target_values[:-1] * actions).sum(dim=-1)
                targets -= config.advantage_learning * gaps
            if config.monte_carlo_weight:
                # Otherwise each step's maximum adds the optimiser's noise to a value, until that
                # outweighs a sparse reward (Bellemare et al., 2016). Where rewards are dense, the
                # variance of the returns would be the larger noise, so it lowers their weight.
                weight = config.monte_carlo_weight / (1 + batch.return_scale.square())
                # This return does not bootstrap at a time-out. A state at the time limit has no
                # target of its own, so only observed returns keep its value from drifting.
                targets = targets.lerp(steps.returns[1:], weight)
        return {"q": self._compare((values[:-1] * actions).sum(dim=-1), targets)}


class Td3Loss(_HeadLoss):
    """Clipped double Q-learning on λ-returns, and the deterministic policy gradient."""

    default_weights = {"policy": 1.0}  # noqa: RUF012

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        head, target = cast(Td3Head, batch.network.head), cast(Td3Head, batch.target_head)
        states, actions = batch.head_inputs[:-1], batch.steps.actions[1:]
        logits = head.actor(states.detach()).float()
        with torch.no_grad():
            noise = _SMOOTHING_NOISE * batch.steps.noise[..., -head.noise_size :]
            noise = noise.clamp(-_SMOOTHING_CLIP, _SMOOTHING_CLIP)
            next_actions = (target.actor(batch.target_inputs).tanh() + noise).clamp(-1, 1)
            next_values = target(batch.target_inputs[1:], next_actions[1:]).amin(dim=0)
            distances = (actions - logits.tanh()).square().mean(dim=-1) / _TRACE_DISTANCE**2
            targets = self._compute_targets(batch, next_values, (-distances / 2).exp())
        # The actor climbs the target critic, whose weights take no gradient.
        gains = target.critics[0](batch.target_inputs[:-1], logits.tanh())
        return {
            "q": self._compare(head(states, actions), targets).mean(dim=0),
            "policy": _SATURATION_PENALTY * logits.square().mean(dim=-1) - gains,
        }


class DistributionalLoss(_HeadLoss):
    """The KL divergence from the projected n-step return, with double Q-learning (C51)."""

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        head, steps = cast(DistributionalHead, batch.network.head), batch.steps
        log_probabilities = head(batch.head_inputs, steps.noise)
        with torch.no_grad():
            greedy = mask_actions(head.compute_means(log_probabilities), steps).argmax(dim=-1)
            best = _select(batch.target_head(batch.target_inputs), greedy).exp()
            sums, factors, ends = self._sum_rewards(batch, self._config.n_steps)
            following = best.gather(0, ends[..., None].expand(-1, -1, len(head.atoms)))
            targets = project_distribution(following, sums, factors, head.atoms)
        taken = _select(log_probabilities[:-1], steps.actions[1:].argmax(dim=-1))
        return {"q": functional.kl_div(taken, targets, reduction="none").sum(dim=-1)}


def _select(distributions: Tensor, actions: Tensor) -> Tensor:
    return distributions.take_along_dim(actions[..., None, None], dim=-2)[..., 0, :]


class A2cLoss(_HeadLoss):
    """Advantage actor-critic (Mnih et al., 2016). The term "entropy" is the negative entropy."""

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        logits, values = batch.network.head(batch.head_inputs, batch.steps)
        sums, factors, ends = self._sum_rewards(batch, len(values))
        advantages = sums + factors * values.detach().gather(0, ends) - values[:-1]
        log_probabilities = logits[:-1].log_softmax(dim=-1)
        taken = (log_probabilities * batch.steps.actions[1:]).sum(dim=-1)
        return {
            "policy": -advantages.detach() * taken,
            "value": advantages.square(),
            "entropy": (log_probabilities.exp() * log_probabilities).sum(dim=-1),
        }
