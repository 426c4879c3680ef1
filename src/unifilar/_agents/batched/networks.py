"""The parts of an agent's network: an observation encoder, a memory and a head."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from unifilar._agents.batched.steps import FrameSteps, unpack_steps
from unifilar._agents.common.algorithm import Task
from unifilar._agents.neural.vision import nature_sizes, small_convolutions
from unifilar._agents.pixel_spec import PixelNetwork
from unifilar._core import Pixels
from unifilar._networks import autocast

_PATCH = 4
# In squared grey levels. It matters only where frames hardly change.
_MIN_VARIANCE = 1.0


class FrameNormaliser(nn.Module):
    """Standardises each pixel, so that a small ball counts as much as a large score."""

    mean: Tensor
    scale: Tensor
    action_ids: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(task.shape))
        self.register_buffer("scale", torch.full(task.shape, 1 / 255))
        self.register_buffer("action_ids", torch.arange(task.actions), persistent=False)

    def fit(self, frames: Pixels) -> None:
        """Estimate the statistics from those frames that are not blank."""
        shown = frames[frames.any(axis=(1, 2, 3))]
        if len(shown):
            variance = shown.var(axis=0, dtype=np.float32)
            self.mean.copy_(torch.from_numpy(shown.mean(axis=0)))
            self.scale.copy_(torch.from_numpy(variance + max(variance.mean(), _MIN_VARIANCE)))
            self.scale.rsqrt_()

    def forward(self, frames: Tensor, signals: Tensor) -> FrameSteps:
        return unpack_steps(frames, (frames - self.mean) * self.scale, signals, self.action_ids)

    def to_frames(self, observations: Tensor) -> Tensor:
        """Undo the normalisation, and return values from 0 to 1."""
        return ((self.mean + observations / self.scale) / 255).clamp(0, 1)


class _NatureConvolutions(nn.Module):
    """The network of Mnih et al. (2015), laid out for a GPU's matrix units.

    Its first layer, 8 x 8 with stride 4, is computed as a 2 x 2 convolution over 4 x 4 patches.
    """

    def __init__(self, shape: tuple[int, ...], features: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(shape[0] * _PATCH**2, 32, 2), nn.ReLU()),
            *(nn.Conv2d(32, 64, 4, 2), nn.ReLU()),
            *(nn.Conv2d(64, 64, 3), nn.ReLU()),
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.out = nn.Linear(math.prod(nature_sizes(shape)[-1]), features)

    def forward(self, frames: Tensor) -> Tensor:
        count, channels, height, width = frames.shape
        rows, columns = height // _PATCH, width // _PATCH
        patches = frames[..., : rows * _PATCH, : columns * _PATCH]
        patches = patches.reshape(count, channels, rows, _PATCH, columns, _PATCH)
        maps = self.layers(patches.permute(0, 2, 4, 1, 3, 5).flatten(3).permute(0, 3, 1, 2))
        features: Tensor = self.out(maps.permute(0, 2, 3, 1).flatten(1))
        return features


class FrameEncoder(nn.Module):
    """Turns each step's frame, action and reward into one vector. A blank frame adds nothing."""

    def __init__(self, task: Task, network: PixelNetwork) -> None:
        super().__init__()
        build = _NatureConvolutions if network.convolutions == "nature" else small_convolutions
        hidden = network.hidden
        self.frames = nn.Sequential(build(task.shape, hidden), nn.LayerNorm(hidden), nn.ReLU())
        self.signals = nn.Linear(task.actions + 2, hidden)

    def forward(self, steps: FrameSteps) -> Tensor:
        """Return features of shape (time, batch, hidden)."""
        shown = steps.shown[..., None]
        seen = self.frames(steps.observations.flatten(0, 1)).unflatten(0, steps.shown.shape)
        signals = torch.cat([steps.actions, steps.rewards[..., None], shown], dim=-1)
        features: Tensor = seen * shown + self.signals(signals)
        return features


class GruMemory(nn.Module):
    """A GRU whose state is reset to zero at each episode's first step."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.cell, self.state_size = nn.GRUCell(hidden, hidden), hidden

    def forward(self, inputs: Tensor, first: Tensor, state: Tensor) -> Tensor:
        """Return the state after each step, in float32, since rounding errors would build up."""
        states = []
        with autocast(inputs.device, None):
            for features, kept in zip(inputs.float(), 1 - first[..., None], strict=True):
                state = self.cell(features, state * kept)
                states.append(state)
        return torch.stack(states)


class DuellingQHead(nn.Sequential):
    """Q-values as a state's value plus each action's advantage (Wang et al., 2016)."""

    def __init__(self, hidden: int, actions: int) -> None:
        layers = nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, actions + 1)
        super().__init__(nn.LayerNorm(hidden), *layers)

    def forward(self, states: Tensor) -> Tensor:
        outputs: Tensor = super().forward(states).float()  # type: ignore[no-untyped-call]
        value, advantages = outputs[..., :1], outputs[..., 1:]
        return value + advantages - advantages.mean(dim=-1, keepdim=True)


class AgentNetwork(nn.Module):
    """Everything that acting needs.

    Args:
        encoder: Maps ``FrameSteps`` to features of shape (time, batch, features).
        memory: Maps features, first-step flags and a state to the state after each step.
        head: Maps states to a value for each action.
    """

    def __init__(self, encoder: nn.Module, memory: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.encoder, self.memory, self.head = encoder, memory, head

    def forward(self, steps: FrameSteps, state: Tensor) -> Tensor:
        """Return the recurrent state after each step, with shape (time, batch, state size)."""
        states: Tensor = self.memory(self.encoder(steps), steps.first, state)
        return states
