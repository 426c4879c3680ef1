"""The algorithm that is composed of an encoder, a memory, a head and named losses."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from unifilar._agents.core.algorithm import Weights
from unifilar._agents.core.replay import ReplayBuffer
from unifilar._agents.core.samplers import SAMPLERS
from unifilar._agents.core.task import Task
from unifilar._agents.hyperparameters import Hyperparameters
from unifilar._agents.neural import components
from unifilar._agents.neural.base import TorchAlgorithm, frozen_copy
from unifilar._agents.neural.discretiser import Discretiser
from unifilar._agents.neural.heads import Head
from unifilar._agents.neural.losses.base import Batch, Loss
from unifilar._agents.neural.losses.frames import NextFrameLoss
from unifilar._agents.neural.memories.base import Memory
from unifilar._agents.neural.memories.long_term import ActionCounts
from unifilar._agents.neural.memories.particle_filter import ParticleFilter
from unifilar._agents.neural.network import AgentNetwork, Decision
from unifilar._agents.neural.policy import NetworkPolicy
from unifilar._agents.neural.replay import DeviceReplay
from unifilar._agents.neural.steps import Normaliser, Steps, count_signal_columns, pack_signals
from unifilar._core import InputError, format_names

# The statistics of measurements are estimated again when the data has grown by this factor.
_REFIT_GROWTH = 1.1
_WHITENING_INTERVAL = 10
# Until a reward is seen, the largest one is a placeholder below this.
_NO_REWARD = 1e-20
# The mean episode length is that of this many first steps, so that the targets stop changing.
_EARLY_STEPS = 20_000
# Adam needs a larger epsilon where weights decay. Otherwise, once all the data is predicted, it
# keeps growing them until the GRU ignores new inputs.
_DECAYED_EPSILON = 1e-5
_FINAL_FRAME_LOSS_FACTOR = 0.01


class NeuralAlgorithm(TorchAlgorithm):
    """An agent that is composed of an encoder, a memory, a head and named losses.

    The hyperparameters choose each component, and a subclass may override any of the four `build`
    methods. This class supplies the replay buffer, the target network, checkpoints and CUDA graphs.

    Attributes:
        network: The encoder, the memory and the head.
        normaliser: What standardises their input.
    """

    supports_continuous_actions = is_composed = True
    checkpointed = (
        *("_sampler", "_carried_state", "_fitted_steps", "_largest_reward"),
        *("_mean_episode_length", "_is_encoder_frozen"),
    )

    def __init__(self, task: Task, config: Hyperparameters, seed: int, device: str) -> None:
        super().__init__(task, config, seed, device)
        self._sampler = SAMPLERS[config.sampler](config, task.discount)
        batch_size = config.num_envs if config.sampler == "latest" else config.batch_size
        shape, network = (config.sequence_length, batch_size), self.network
        self._slots = torch.zeros(shape, dtype=torch.long, device=device)
        self._signals = torch.zeros((*shape, count_signal_columns(task)), device=device)
        # A head alone needs only one draw for each sequence.
        noise_rows = shape[0] if network.memory.noise_size else 1
        self._noise = torch.zeros((noise_rows, batch_size, network.noise_size), device=device)
        self._statistics = torch.ones(3, device=device)
        carried_size = network.state_size * self._sampler.carries_state
        self._carried_state = torch.zeros((batch_size, carried_size), device=device)
        self._fitted_steps, self._num_symbols = 0, 1
        self._largest_reward = self._mean_episode_length = 1.0
        self._is_pretraining = self._is_encoder_frozen = False

    def build_encoder(self) -> nn.Module:
        """Create the observation encoder.

        Returns:
            A module that maps `Steps` to features of shape (time, batch, size), and has that `size`
            as an attribute.
        """
        return components.build_encoder(self.task, self.config)

    def build_memory(self, input_size: int) -> Memory:
        """Create the memory.

        Args:
            input_size: The size of the encoder's features.

        Returns:
            The memory.
        """
        return components.build_memory(self.task, self.config, input_size)

    def build_head(self, input_size: int) -> Head:
        """Create the head.

        Args:
            input_size: The size of the memory's output.

        Returns:
            The head.
        """
        return components.build_head(self.task, self.config, input_size)

    def build_losses(self, state_size: int) -> dict[str, Loss]:
        """Create the losses.

        Args:
            state_size: The size of the memory's output.

        Returns:
            Each module under a name, which is a key of its saved weights.
        """
        return components.build_losses(self.task, self.config, state_size)

    def make_policy(self, num_envs: int, seed: int, *, training: bool) -> NetworkPolicy:
        return NetworkPolicy(
            *(self.task, self.normaliser, self.network, num_envs, seed),
            training=training,
            half=self.half,
            capture=self._capture,
        )

    def make_replay(self, capacity: int, num_envs: int) -> DeviceReplay:
        state_size = 0 if self._sampler.carries_state else self.network.state_size
        return DeviceReplay(self.task, capacity, num_envs, self.device, state_size)

    def can_update(self, replay: ReplayBuffer) -> bool:
        return self._sampler.is_ready(replay)

    def pretrain(self, replay: ReplayBuffer, progress: float) -> None:
        self._is_pretraining, self._is_encoder_frozen = True, False
        self.update(replay, progress)
        self._is_pretraining, self._is_encoder_frozen = False, True

    def set_weights(self, weights: Weights) -> None:
        needed = {x for x in self.get_weights() if not x.startswith("losses.")}
        if not needed <= weights.keys():
            raise KeyError("The weights belong to a different network.")
        super().set_weights(weights)

    @torch.no_grad()
    def _predict_frames(self, decision: Decision, actions: Tensor) -> Tensor | None:
        """Return the frames that it predicts after these actions, from 0 to 1, or None."""
        if not self.task.continuous:
            actions = functional.one_hot(actions, self.task.num_actions).float()
        memory, frames = self.network.memory, None
        if isinstance(memory, ParticleFilter):
            frames = self.normaliser.to_frames(memory.predict_frames(decision.state, actions))
        for loss in self._losses.values():
            if isinstance(loss, NextFrameLoss):
                states = decision.head_inputs[:, : memory.size]
                frames = loss.predict_frames(states, actions, self.normaliser)
        return frames

    def _build_parts(self) -> dict[str, nn.Module]:
        task, config, encoder = self.task, self.config, self.build_encoder()
        memory = self.build_memory(int(encoder.size))  # type: ignore[arg-type]
        counts = (
            ActionCounts(task.num_actions) if components.uses_action_counts(task, config) else None
        )
        discretiser = Discretiser(config.discretiser, memory.size) if config.discretiser else None
        network = AgentNetwork(encoder, memory, self.build_head(memory.size), counts, discretiser)
        self.normaliser, self.network = Normaliser(task, config), network
        self._losses = self.build_losses(memory.size)
        self._loss_weights = {
            name: weight
            for x in self._losses.values()
            for name, weight in x.default_weights.items()
        } | config.losses
        self._online: nn.Module = network if config.target_network == "whole" else network.head
        self._target = frozen_copy(self._online)
        self._target_head = cast(Head, getattr(self._target, "head", self._target))
        losses = nn.ModuleDict(self._losses)
        return {
            "normaliser": self.normaliser,
            "network": network,
            "losses": losses,
            "target": self._target,
        }

    def _list_parameter_groups(self) -> list[dict[str, Any]]:
        config, groups = self.config, dict[str, dict[str, Any]]()
        for name, parameter in self.parts.named_parameters():
            if parameter.requires_grad:
                options: dict[str, float] = {}
                if not self._belongs_to_head(name) and config.encoder.learning_rate:
                    options["lr"] = config.encoder.learning_rate
                decay = config.optimiser.weight_decay
                if decay and name.startswith(("network.memory.cell.", "losses.")):
                    options |= {"weight_decay": decay, "eps": _DECAYED_EPSILON}
                groups.setdefault(str(options), {"params": [], **options})["params"].append(
                    parameter
                )
        return list(groups.values())

    def _list_clipping_groups(self) -> list[list[Tensor]]:
        """Without `q_gradient`, keep the head's gradient out of the encoder's norm."""
        if self.config.encoder.q_gradient:
            return super()._list_clipping_groups()
        return self._parameters_by_part

    @cached_property
    def _parameters_by_part(self) -> list[list[Tensor]]:
        groups: dict[bool, list[Tensor]] = {}
        for name, parameter in self.parts.named_parameters():
            groups.setdefault(self._belongs_to_head(name), []).append(parameter)
        return list(groups.values())

    @staticmethod
    def _belongs_to_head(name: str) -> bool:
        return name.startswith(("network.head.", "network.discretiser.")) or ".student." in name

    def _prepare_update(self, replay: DeviceReplay, progress: float) -> Hashable:
        self._follow_data(replay)
        if self.network.discretiser and self.updates and self.updates % _WHITENING_INTERVAL == 0:
            self.network.discretiser.refit(self._rate_factor(progress))
        self._sampler.reward_limit = self.normaliser.reward_limit * self._largest_reward
        positions, *columns = self._sampler.sample(replay, self.rng, progress)
        signals = pack_signals(replay.get(positions, observations=False), *columns)
        decay = self.config.encoder.frame_loss_decay
        statistics = (
            self._mean_episode_length,
            self._sampler.return_scale / self._largest_reward,
            max(_FINAL_FRAME_LOSS_FACTOR, 1 - progress / decay) if decay else 1.0,
        )
        self._slots.copy_(torch.from_numpy(replay.to_slots(positions)), non_blocking=True)
        self._signals.copy_(signals, non_blocking=True)
        self._statistics.copy_(torch.tensor(statistics), non_blocking=True)
        if self._noise.numel():
            noise = self.rng.standard_normal(self._noise.shape, np.float32)
            self._noise.copy_(torch.from_numpy(noise), non_blocking=True)
        # Rounding up to a power of two limits how often a new graph is captured.
        self._num_symbols = min(self.task.num_symbols, 2 ** replay.largest_symbol.bit_length())
        return self._num_symbols, self._is_pretraining

    def _follow_data(self, replay: DeviceReplay) -> None:
        """Keep the scales of observations and rewards up to date, unless the encoder is frozen.

        If a frozen encoder was trained without any reward, the first one still sets that scale.
        """
        if replay.num_steps <= _EARLY_STEPS or not self._fitted_steps:
            episodes = replay.written * replay.num_envs - replay.num_steps
            self._mean_episode_length = replay.num_steps / max(1, episodes)
        if self._is_encoder_frozen and self._largest_reward > _NO_REWARD:
            return
        is_stale = (
            not self._is_encoder_frozen and replay.num_steps > _REFIT_GROWTH * self._fitted_steps
        )
        if is_stale and not (self.task.has_frames and self._fitted_steps):
            self.normaliser.fit(replay, self.rng)
            self._fitted_steps = replay.num_steps
        if not self.config.clip_rewards and replay.largest_reward != self._largest_reward:
            for head in (self.network.head, self._target_head):
                head.rescale_values(min(1, self._largest_reward / replay.largest_reward))
            self._largest_reward = replay.largest_reward
            self.normaliser.largest_reward.fill_(self._largest_reward)

    def _compute_losses(self, replay: DeviceReplay) -> tuple[Tensor, dict[str, Tensor]]:
        steps = self.normaliser(replay.observations[self._slots], self._signals, self._noise)
        if self._sampler.carries_state:
            state = self._carried_state.clone()
        else:
            state = replay.states[self._slots[0]].float()
        batch, terms = self._unroll(steps, state), dict[str, Tensor]()
        for loss in self._losses.values():
            is_idle = self._is_pretraining if loss.trains_head else self._is_encoder_frozen
            terms |= {} if is_idle else loss(batch)
        self._check_terms(terms, batch)
        if self._sampler.needs_errors:
            self._errors = terms["q"].detach()
        terms = {name: x for name, x in terms.items() if self._loss_weights.get(name, 1)}
        means = (torch.stack(list(terms.values())) * batch.weights).mean(dim=(1, 2)).unbind()
        weights = (self._loss_weights.get(name, 1) for name in terms)
        weighted = {
            name: x if weight == 1 else weight * x
            for name, x, weight in zip(terms, means, weights, strict=True)
        }
        if "observation" in weighted and self.config.encoder.frame_loss_decay:
            weighted["observation"] = weighted["observation"] * self._statistics[2]
        prefix = "offline_" * self._is_pretraining
        names = (f"{prefix}{name}_loss" for name in terms)
        return torch.stack(list(weighted.values())).sum(), dict(zip(names, means, strict=True))

    def _unroll(self, steps: Steps, state: Tensor) -> Batch:
        """Run the online and target networks over sequences, and drop the burn-in."""
        network, config = self.network, self.config
        with torch.set_grad_enabled(config.encoder.q_gradient or not self._is_encoder_frozen):
            encoding = network(steps, state)
        if self._sampler.carries_state:
            self._carried_state.copy_(encoding.memory.state)
        states, _, log_evidence = encoding.memory
        inputs = states if config.encoder.q_gradient else states.detach()
        decoded = quantisation_loss = None
        if network.discretiser:
            decoded, quantisation_loss = network.discretiser(inputs, training=True)
            inputs = decoded if config.encoder.q_gradient else decoded.detach()
        inputs = encoding.to_head_inputs(inputs)
        target_inputs = inputs.detach()
        if isinstance(self._target, AgentNetwork):
            with torch.no_grad():
                target_inputs = self._target.compute_head_inputs(self._target(steps, state))

        def drop_burn_in(x: Tensor) -> Tensor:
            return x[config.burn_in :] if config.burn_in and len(x) > 1 else x

        return Batch(
            steps=Steps(*map(drop_burn_in, steps)),
            states=drop_burn_in(states),
            head_inputs=drop_burn_in(inputs),
            target_inputs=drop_burn_in(target_inputs),
            network=network,
            target_head=self._target_head,
            normaliser=self.normaliser,
            num_symbols=self._num_symbols,
            mean_episode_length=self._statistics[0],
            return_scale=self._statistics[1],
            log_evidence=None if log_evidence is None else drop_burn_in(log_evidence),
            quantisation_loss=quantisation_loss,
            decoded_states=None if decoded is None else drop_burn_in(decoded),
        )

    def _check_terms(self, terms: dict[str, Tensor], batch: Batch) -> None:
        """Refuse a term of the wrong shape, and a weight that no loss answers to."""
        for name, term in terms.items():
            if term.shape != batch.valid.shape:
                raise InputError(
                    f"The loss {name} has shape {tuple(term.shape)}, but it needs one value for "
                    f"each transition: {tuple(batch.valid.shape)}."
                )
        unknown = [x for x, weight in self.config.losses.items() if weight and x not in terms]
        if unknown and not (self._is_pretraining or self._is_encoder_frozen):
            raise InputError(
                f"The setting losses names {format_names(unknown)}, but this agent's losses are "
                f"{format_names(list(terms))}."
            )

    def _finish_update(self) -> None:
        if self._sampler.needs_errors:
            self._sampler.report_errors(self._errors.cpu().numpy())
        if self.updates % self.config.target_update_interval == 0:
            with torch.no_grad():
                online, target = (
                    list[Tensor](x.parameters()) for x in (self._online, self._target)
                )
                torch._foreach_lerp_(target, online, self.config.tau)
                for old, new in zip(self._target.buffers(), self._online.buffers(), strict=True):
                    old.copy_(new)
