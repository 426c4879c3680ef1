"""Deep variational reinforcement learning (Igl et al., 2018): a particle filter, and A2C."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from unifilar._agents.common.algorithm import Losses, Pacing, Task
from unifilar._agents.common.replay import NOWHERE, Replay
from unifilar._agents.neural.frames import Clip, clip_of
from unifilar._agents.neural.losses import (
    actor_critic_losses,
    allowed,
    gaussian_log_density,
    n_step_returns,
    resampled,
)
from unifilar._agents.neural.pixel_base import WARM_UP, Decision, PixelAlgorithm
from unifilar._agents.neural.vision import Painter, misses
from unifilar._agents.pixel_spec import PixelSettings
from unifilar._core import Bools, Floats

_VALUE_WEIGHT, _ENTROPY_WEIGHT, _ELBO_WEIGHT = 0.5, 0.01, 0.1
_LEAST_SPREAD = 0.01
# Finite, or the entropy would be 0 times infinity.
_BARRED_LOGIT = -1e4


class _Particles(NamedTuple):
    """(batch, particles, ...). A memory holds the first two."""

    hidden: Tensor
    log_weights: Tensor
    latents: Tensor


class Dvrl(PixelAlgorithm):
    """On-policy: an update takes the steps since the last one, with fresh draws of the latents."""

    def __init__(self, task: Task, spec: PixelSettings, seed: int, device: str) -> None:
        super().__init__(task, spec, seed, device)
        settings = self._own = spec.dvrl
        self.memory_size = settings.particles * (spec.network.hidden + 1)
        self.capacity = WARM_UP + 4 * spec.copies * settings.length

    def pacing(self, steps: int) -> Pacing:
        """Its policy is random already, so the loop adds nothing."""
        updates = math.ceil(steps / (self.settings.copies * self._own.rollout))
        return Pacing(updates, lambda spent: 0.0)

    def predict(self, memory: Tensor, actions: Tensor) -> Tensor:
        """Each particle's frame at its prior's mean, averaged by weight."""
        hidden, log_weights = self._unpacked(memory)
        past = self._with_actions(hidden, actions + 1)
        latents = _gaussian(self.network["prior"](past))[0]
        codes = self.network["emission"](torch.cat([past, latents], dim=-1))
        frames = self._painter(codes.flatten(0, 1))
        weighted = frames * log_weights.softmax(dim=1).reshape(-1, 1, 1, 1)
        return self.features.frames_of(weighted.unflatten(0, log_weights.shape).sum(dim=1))

    def losses(self, clip: Clip, memory: Floats, learned: Bools) -> dict[str, Tensor]:
        states, evidence, _ = self._filter(clip, self.tensor(memory), self.rng)
        logits, values = self._judge(states, clip.barred)
        lengths = np.count_nonzero(clip.positions[1:], axis=0)
        sums, weights, last = n_step_returns(
            clip.rewards[1:], clip.ends[1:], lengths, self.settings.discount, len(learned)
        )
        times, columns = (self.tensor(index) for index in np.nonzero(learned))
        onward = values.detach()[self.tensor(last[learned] + 1), columns]
        returns = self.tensor(sums[learned]) + self.tensor(weights[learned]) * onward
        actions = self.tensor(clip.actions[1:][learned] - 1)
        policy, value, entropy = actor_critic_losses(
            logits[times, columns], values[times, columns], actions, returns
        )
        losses = {"policy_loss": policy, "value_loss": value, "entropy": entropy}
        return losses | {"negative_elbo": -evidence[times + 1, columns].mean()}

    def _learning_rate(self, part: str) -> float:
        return self._own.learning_rate

    def _build_on_features(self) -> dict[str, nn.Module]:
        hidden, latent = self.settings.network.hidden, self.settings.dvrl.latent
        past = hidden + self.task.actions + 1
        self._painter = Painter(self.task.shape, self.settings.network)
        heads = nn.Linear(hidden, self.task.actions + 1)
        nn.init.zeros_(heads.weight)
        nn.init.zeros_(heads.bias)
        return {
            "prior": _two_layers(past, hidden // 2, 2 * latent),
            "posterior": _two_layers(past + hidden, hidden // 2, 2 * latent),
            "emission": nn.Linear(past + latent, hidden),
            "painter": self._painter,
            "cell": nn.GRUCell(hidden + latent, hidden),
            "summary": nn.GRU(hidden + latent + 1, hidden),
            "heads": heads,
        }

    def _decide(self, clip: Clip, memory: Tensor) -> Decision:
        """It draws its action at a test too, since that is the policy that A2C improves."""
        states, _, particles = self._filter(clip, memory, self.rng)
        logits, values = self._judge(states[0], clip.barred[0])
        actions = (logits + self.tensor(self.rng.gumbel(size=logits.shape))).argmax(dim=-1)
        kept = torch.cat([particles.hidden, particles.log_weights[..., None]], dim=-1)
        return Decision(actions, values, states[0], kept.flatten(1))

    def _update(self, replay: Replay, done: float) -> Losses:
        fresh = replay.written_from(self._learned_up_to)
        rows = replay.rows[fresh]
        latest = fresh[(rows["following"] == NOWHERE) & (rows["actions"] > 0)]
        if not len(latest):
            return {}
        positions = replay.ending_at(latest, self._own.length)
        memory = replay.memories[positions[0]].astype(np.float32)
        with self.autocast():
            parts = self.losses(clip_of(replay, positions), memory, np.isin(positions[1:], fresh))
        loss = parts["policy_loss"] + _VALUE_WEIGHT * parts["value_loss"]
        loss = loss - _ENTROPY_WEIGHT * parts["entropy"] + _ELBO_WEIGHT * parts["negative_elbo"]
        return self._descend(parts, done, loss)

    def _filter(
        self, clip: Clip, memory: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor, _Particles]:
        """Each row's summary of the particles and term of the ELBO; and the last particles."""
        deviations, actions = self.features.deviations(clip.frames), self.tensor(clip.actions)
        seen = self.features(clip, deviations)
        frames = deviations.split(clip.shown.sum(axis=1).tolist())  # type: ignore[no-untyped-call]
        hidden, log_weights = self._unpacked(memory)
        described, evidence = [], []
        for time, shown in enumerate(clip.shown):
            offsets = self.tensor(rng.random((len(shown), 1), np.float32))
            hidden = hidden.take_along_dim(resampled(log_weights, offsets)[..., None], dim=1)
            hidden, log_weights, latents = particles = self._advance(
                hidden, actions[time], seen[time], frames[time], shown, rng
            )
            evidence.append(log_weights.logsumexp(dim=1) - np.log(self._own.particles))
            # Scaled to sum to 1, which also lets a replay keep them in half precision.
            log_weights = log_weights.log_softmax(dim=1).clamp(min=-1e4)
            described.append(torch.cat([hidden, latents, log_weights.exp()[..., None]], dim=-1))
        with torch.autocast(torch.device(self.device).type, enabled=False):
            summaries = self.network["summary"](torch.cat(described).transpose(0, 1))[1]
        states = summaries[0].unflatten(0, clip.shown.shape)
        return states, torch.stack(evidence), particles._replace(log_weights=log_weights)

    def _advance(
        self,
        hidden: Tensor,
        actions: Tensor,
        seen: Tensor,
        frames: Tensor,
        shown: Bools,
        rng: np.random.Generator,
    ) -> _Particles:
        """Draws each particle's latent, and weighs it by prior × likelihood ÷ proposal."""
        network, past = self.network, self._with_actions(hidden, actions)
        seen = seen[:, None].expand_as(hidden)
        mean, spread = _gaussian(network["posterior"](torch.cat([past, seen], dim=-1)))
        latents = mean + spread * self.tensor(rng.standard_normal(mean.shape, np.float32))
        log_weights = gaussian_log_density(latents, *_gaussian(network["prior"](past)))
        log_weights = log_weights - gaussian_log_density(latents, mean, spread)
        # A blank frame is as likely under one particle as another.
        if shown.any():
            rows = self.tensor(np.flatnonzero(shown))
            codes = network["emission"](torch.cat([past, latents], dim=-1)[rows])
            painted = self._painter(codes.flatten(0, 1)).unflatten(0, codes.shape[:2])
            log_weights = log_weights.index_add(0, rows, -misses(painted, frames[:, None]))
        with torch.autocast(torch.device(self.device).type, enabled=False):
            inputs = torch.cat([seen, latents], dim=-1).flatten(0, 1)
            hidden = network["cell"](inputs, hidden.flatten(0, 1)).view_as(hidden)
        return _Particles(hidden, log_weights, latents)

    def _judge(self, states: Tensor, barred: Bools) -> tuple[Tensor, Tensor]:
        out = self.network["heads"](states).float()
        return allowed(out[..., :-1], self.tensor(barred), _BARRED_LOGIT), out[..., -1]

    def _unpacked(self, memory: Tensor) -> tuple[Tensor, Tensor]:
        particles = memory.unflatten(1, (self._own.particles, -1))  # type: ignore[no-untyped-call]
        return particles[..., :-1], particles[..., -1]

    def _with_actions(self, hidden: Tensor, actions: Tensor) -> Tensor:
        chosen = functional.one_hot(actions, self.task.actions + 1).to(hidden.dtype)
        return torch.cat([hidden, chosen[:, None].expand(-1, hidden.shape[1], -1)], dim=-1)


def _two_layers(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, outputs))


def _gaussian(out: Tensor) -> tuple[Tensor, Tensor]:
    mean, raw = out.float().chunk(2, dim=-1)
    return mean, functional.softplus(raw) + _LEAST_SPREAD
