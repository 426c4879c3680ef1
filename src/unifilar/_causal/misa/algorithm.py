"""The training algorithm of MISA, and of the baselines that use a subset of its losses."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from unifilar._agents import Hyperparameters, Policy, ReplayBuffer, Schedule, Task
from unifilar._agents.neural import DeviceReplay, TorchAlgorithm, frozen_copy
from unifilar._causal.misa.experience import (
    NUM_SIGNALS,
    TransitionBatch,
    choose_target_column,
    draw_transitions,
    gather_batch,
    list_transitions,
    pack_transitions,
    unpack_transitions,
)
from unifilar._causal.misa.networks import LATENT_SIZE, LatentDynamics, Mlp, SharedEncoder
from unifilar._causal.misa.penalties import PrivateModels, entropy_deficit, irm_penalty
from unifilar._causal.misa.spec import MisaGoal, MisaMethod, MisaSettings
from unifilar._causal.misa.variable_selection import find_spurious_variables
from unifilar._core import Ints, limits
from unifilar._envs import StepBatch
from unifilar._networks import make_adam, scale_learning_rates

DISCOUNT = 0.99
# The gaps between action values are small compared with the values, so noise would decide the
# policy. Advantage learning (Bellemare et al., 2016) with this α widens them.
_ADVANTAGE_LEARNING = 0.7
_CALIBRATION_SIZE, _MAX_SELECTION_STEPS = 1_000, 5_000
# The DQN's first update follows this fraction of the steps.
_WARM_UP = 0.05
# The expert takes random actions with this probability, so that its recoveries are in the data.
EXPERT_EPSILON = 0.3
_HYPERPARAMETERS = {
    "batch_size": 96,
    "sequence_length": 2,
    "burn_in": 0,
    "buffer_size": limits.MAX_REPLAYED_FRAMES,
    "learning_rate": 0.003,
    "tau": 0.06,
    "precision": "float32",
    "optimiser": {"beta2": 0.99, "epsilon": 1e-8, "max_grad_norm": 5, "final_rate_factor": 0.02},
}
_EXPLORATION: dict[MisaGoal, dict[str, float]] = {
    "model": {"random_fraction": 0, "fraction": 0, "final_epsilon": 1},
    "imitation": {"random_fraction": 0, "fraction": 0, "final_epsilon": EXPERT_EPSILON},
    "reinforcement": {"random_fraction": _WARM_UP, "fraction": 0.335, "final_epsilon": 0.05},
}
# Noise on the classifier's input keeps it uncertain. The entropy of a certain one has no gradient.
_CLASSIFIER_NOISE = 0.5
_CLASSIFIER_LEARNING_RATE = 0.01
_LOSS_WEIGHTS = {"dynamics": 0.3, "reconstruction": 0.3, "private_dynamics": 0.1}
# The adversarial loss's weight rises from 0 to 1 between this fraction of training and twice that.
_ADVERSARY_START = 0.2
_SPARSITY_WEIGHT = 0.003
# IRM's penalty is added after this fraction of the updates.
_IRM_START = 0.3
# Each weight is the best of three that were tried. With a weight of 1, the DQN learns nothing.
_IRM_WEIGHTS: dict[MisaGoal, float] = {"model": 1, "imitation": 1, "reinforcement": 0.01}


class _TargetScales(nn.Module):
    """Constants that are estimated before the first update, and saved in checkpoints.

    Attributes:
        mean: The means of the reward and the termination flag, with shape (2,).
        spread: Their scales. The one that the model is scored on gets variance 1.
        value: The factor on rewards in Q-learning.
    """

    mean: Tensor
    spread: Tensor
    value: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name, initial in (("mean", [0.0, 0.0]), ("spread", [1.0, 1.0]), ("value", 1.0)):
            self.register_buffer(name, torch.tensor(initial))

    def calibrate(self, batch: TransitionBatch) -> None:
        """Estimate the mean, the spread and the factor on rewards from a batch."""
        outcomes = torch.stack([batch.rewards, batch.terminated.float()], dim=1)
        column = choose_target_column(batch)
        self.mean.copy_(outcomes.mean(dim=0))
        self.spread[column] = float(outcomes[:, column].std()) or 1
        # This scales the largest discounted return that such rewards allow to 10.
        self.value.fill_(10 * (1 - DISCOUNT) / (float(batch.rewards.abs().max()) or 1))


class GreedyPolicy(Policy):
    """Takes the head's best action. A step makes one copy to the device, and one back.

    Attributes:
        observations: The latest observations, on the device. The replay buffer copies them there.
        run_network: The device's part of `act`.
    """

    def __init__(
        self,
        model: "Misa",
        num_envs: int,
        capture: Callable[[Callable[[], None]], Callable[[], None]],
    ) -> None:
        dtype = torch.uint8 if model.task.has_frames else torch.float32
        shape, self._model = (num_envs, *model.task.shape), model
        self.observations = torch.zeros(shape, dtype=dtype, device=model.device)
        self.run_network = capture(self._run_network)

    def act(self, step: StepBatch) -> Ints:
        return self.choose_actions(step.observations)

    def choose_actions(self, observations: Any) -> Ints:
        """Return the best action for each of an array of raw observations."""
        self.observations.copy_(torch.from_numpy(observations), non_blocking=True)
        self.run_network()
        return self._actions.cpu().numpy()

    @torch.no_grad()
    def _run_network(self) -> None:
        self._actions: Tensor = self._model.head(self._model.encode(self.observations)).argmax(1)


class Misa(TorchAlgorithm):
    """An encoder with latent dynamics, a reward model, and a head for imitation or Q-learning.

    The method `misa` (Zhang et al., 2020) adds a private encoder for each environment, a decoder,
    and an adversarial classifier of the environment. The method `irm` adds the penalty of
    Arjovsky et al. (2019). The other methods add nothing. For the goals `model` and
    `imitation`, all data is collected before training. For `reinforcement` it is a Double DQN.
    """

    checkpointed = ("_classifier_optimiser", "_separates")
    _divergence_advice = "check the scale of the observations and rewards"

    def __init__(
        self, task: Task, settings: MisaSettings, seed: int, device: str, method: MisaMethod
    ) -> None:
        self._settings, self._method, self._goal = settings, method, settings.goal
        exploration = _EXPLORATION[self._goal] | {"go_explore": 0, "action_repeats": 0}
        fields = {"num_envs": task.num_symbols // task.num_actions, "exploration": exploration}
        config = Hyperparameters.model_validate(_HYPERPARAMETERS | fields)
        super().__init__(task, config, seed, device)
        classifier_parameters = self._classifier.parameters()
        self._classifier_optimiser = make_adam(classifier_parameters, lr=_CLASSIFIER_LEARNING_RATE)
        # MISA needs its own losses unless it leaves out the spurious variables, because the others
        # then cannot reveal the environment.
        self._separates, self._adds_irm_penalty = method == "misa", False
        self._q_parameters: list[Tensor] = [*self.encoder.parameters(), *self.head.parameters()]
        self._target_parameters: list[Tensor] = list(self._target.parameters())
        self._slots = torch.zeros((2, config.batch_size), dtype=torch.long, device=device)
        self._signals = torch.zeros((NUM_SIGNALS, config.batch_size), device=device)
        self._noise = torch.zeros((config.batch_size, LATENT_SIZE), device=device)
        self._adversary_weight = torch.zeros((), device=device)
        self._classifier_rate_factor = torch.ones((), device=device)

    def _build_parts(self) -> dict[str, nn.Module]:
        shape, num_actions, num_envs = self.task.shape, self.task.num_actions, self.config.num_envs
        self.encoder = SharedEncoder(shape, self._settings.points)
        self.dynamics = LatentDynamics(num_actions)
        self._reward = Mlp(2 * LATENT_SIZE + num_actions, 2)
        self.head = Mlp(LATENT_SIZE, num_actions)
        self._private = PrivateModels(shape, num_actions, num_envs)
        self._classifier, self._scales = Mlp(LATENT_SIZE, num_envs), _TargetScales()
        self._target = frozen_copy(nn.Sequential(self.encoder, self.head))
        return {
            "encoder": self.encoder,
            "dynamics": self.dynamics,
            "reward": self._reward,
            "head": self.head,
            "scales": self._scales,
            "separation": self._private,
            "classifier": self._classifier,
            "target": self._target,
        }

    def _list_parameter_groups(self) -> list[dict[str, Any]]:
        parts = [x for name, x in self.parts.items() if name not in ("classifier", "target")]
        return [{"params": [parameter for part in parts for parameter in part.parameters()]}]

    def plan_updates(self, steps: int) -> Schedule:
        warm_up = _WARM_UP if self._goal == "reinforcement" else 0
        return Schedule(self._settings.num_updates, warm_up)

    def can_update(self, replay: ReplayBuffer) -> bool:
        needed = 1 if self._goal == "reinforcement" else self._settings.num_steps
        return replay.num_steps >= needed

    def make_policy(self, num_envs: int, seed: int, *, training: bool) -> Policy:
        """Return the DQN's greedy policy, the expert's for imitation, or else a random one."""
        if self._goal == "reinforcement":
            return self.make_greedy_policy(num_envs)
        if self._goal == "imitation":
            return Policy(lambda step: step.symbols % self.task.num_actions)
        return Policy()

    def make_greedy_policy(self, num_envs: int) -> GreedyPolicy:
        """Return the policy of the head, with its latest weights."""
        return GreedyPolicy(self, num_envs, self._capture)

    def encode(self, observations: Tensor) -> Tensor:
        """Return the latent states of raw observations, with shape (batch, latent)."""
        latents: Tensor = self.encoder(self.encoder.normalise(observations.to(self.device)))
        return latents

    def predict_outcomes(self, latents: Tensor, actions: Tensor, next_latents: Tensor) -> Tensor:
        """Predict the normalised reward and termination flag, with shape (..., 2)."""
        one_hot = functional.one_hot(actions, self.task.num_actions)
        outcomes: Tensor = self._reward(torch.cat([latents, next_latents, one_hot], dim=-1))
        return outcomes

    def true_outcomes(self, batch: TransitionBatch) -> Tensor:
        """Return the normalised reward and termination flag, with shape (batch, 2)."""
        outcomes = torch.stack([batch.rewards, batch.terminated.float()], dim=1).to(self.device)
        return (outcomes - self._scales.mean) / self._scales.spread

    def _prepare_update(self, replay: DeviceReplay, progress: float) -> Hashable:
        if not self.updates:
            self._calibrate(replay)
        positions = draw_transitions(replay, self.config.batch_size, self.rng)
        slots, signals = pack_transitions(replay, positions, self.task.num_actions)
        self._slots.copy_(slots, non_blocking=True)
        self._signals.copy_(signals, non_blocking=True)
        if self._separates:
            noise = self.rng.standard_normal(self._noise.shape, np.float32)
            self._noise.copy_(torch.from_numpy(noise), non_blocking=True)
            # Early on, the cheapest way to hide the environment would be to encode nothing.
            self._adversary_weight.fill_(min(1, max(0, progress / _ADVERSARY_START - 1)))
        self._adds_irm_penalty = self._method == "irm" and progress >= _IRM_START
        return self._separates, self._adds_irm_penalty

    def _compute_losses(self, replay: DeviceReplay) -> tuple[Tensor, dict[str, Tensor]]:
        batch = unpack_transitions(replay.observations[self._slots], self._signals)
        losses = self._compute_terms(batch)
        weights: dict[str, Any] = _LOSS_WEIGHTS | {"confusion": self._adversary_weight}
        terms = [weights[name] * x if name in weights else x for name, x in losses.items()]
        return torch.stack(terms).sum(), losses

    def _finish_update(self) -> None:
        if self._goal == "reinforcement":
            with torch.no_grad():
                torch._foreach_lerp_(self._target_parameters, self._q_parameters, self.config.tau)

    def _compute_terms(self, batch: TransitionBatch) -> dict[str, Tensor]:
        """Return the named scalar losses of this method."""
        inputs = self.encoder.normalise(torch.cat([batch.observations, batch.next_observations]))
        latents, next_latents = self.encoder(inputs).chunk(2)
        predicted, truth = self.dynamics(latents, batch.actions), self.true_outcomes(batch)
        # IRM multiplies each row's outputs by a dummy 1, and penalises the gradient with respect
        # to it. The risks are the per-row losses that it applies to.
        ones = torch.ones(len(latents), 1, device=self.device, requires_grad=self._adds_irm_penalty)
        # The outcome is predicted from both the predicted and the real next state.
        candidates = torch.stack([predicted, next_latents])
        outcomes = self.predict_outcomes(
            latents.expand_as(candidates), batch.actions.expand(2, -1), candidates
        )
        risks = {"reward": (ones * outcomes - truth).square().sum(dim=2).mean(dim=0)}
        if self._goal == "imitation":
            logits, labels = ones * self.head(latents), batch.expert_actions
            risks["imitation"] = functional.cross_entropy(logits, labels, reduction="none")
        elif self._goal == "reinforcement":
            q = (ones * self.head(latents)).take_along_dim(batch.actions[:, None], dim=1)[:, 0]
            targets = self._q_targets(batch, next_latents, inputs)
            risks["q"] = functional.huber_loss(q, targets, reduction="none")
        losses = {name: risk.mean() for name, risk in risks.items()}
        losses["dynamics"] = functional.mse_loss(predicted, next_latents)
        if batch.observations.dim() == 2:
            # Without this group lasso, the encoder hides a spurious variable by cancelling it
            # against another, which fails in a new environment.
            losses["sparsity"] = _SPARSITY_WEIGHT * self.encoder.input_weight_norms().sum()
        if self._separates:
            losses |= self._private.losses(batch, inputs, predicted)
            losses |= self._train_adversary(latents, batch.environments)
        if self._adds_irm_penalty:
            risk = torch.stack(list(risks.values())).sum()
            penalty = irm_penalty(risk, ones, batch.environments, self.config.num_envs)
            losses["irm"] = _IRM_WEIGHTS[self._goal] * penalty
        return losses

    def _calibrate(self, replay: DeviceReplay) -> None:
        """Estimate the scales of inputs and targets. MISA also selects a vector's variables.

        This reads from the device, so it runs once, before the first update.
        """
        positions = draw_transitions(replay, _CALIBRATION_SIZE, self.rng)
        sample = gather_batch(replay, positions, self.task.num_actions)
        self.encoder.calibrate(sample.observations)
        self._scales.calibrate(sample)
        if self._method == "misa" and not self.task.has_frames:
            positions = list_transitions(replay)[:_MAX_SELECTION_STEPS]
            batch = gather_batch(replay, positions, self.task.num_actions)
            self.encoder.leave_out(find_spurious_variables(batch, self._settings.seed))
            self._separates = not self.encoder.left_out

    @torch.no_grad()
    def _q_targets(self, batch: TransitionBatch, next_latents: Tensor, inputs: Tensor) -> Tensor:
        """Return Double DQN targets (van Hasselt et al., 2016). Truncated steps bootstrap.

        `inputs` holds the normalised observations, followed by the next ones.
        """
        best = self.head(next_latents).argmax(dim=1, keepdim=True)
        values, next_values = self._target(inputs).chunk(2)
        next_q: Tensor = next_values.take_along_dim(best, dim=1)[:, 0]
        gaps: Tensor = values.amax(dim=1) - values.gather(1, batch.actions[:, None])[:, 0]
        targets = self._scales.value * batch.rewards + DISCOUNT * next_q * ~batch.terminated
        return targets - _ADVANTAGE_LEARNING * gaps

    def _train_adversary(self, latents: Tensor, environments: Tensor) -> dict[str, Tensor]:
        """Update the classifier of the environment, and return the encoder's loss against it."""
        noisy = latents + _CLASSIFIER_NOISE * self._noise
        loss = functional.cross_entropy(self._classifier(noisy.detach()), environments)
        self._classifier_optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        # The rate is constant, but this call also lets a graph capture the step.
        scale_learning_rates(self._classifier_optimiser, self._classifier_rate_factor)
        self._classifier_optimiser.step()
        return {"confusion": entropy_deficit(self._classifier(noisy)), "classifier": loss.detach()}
