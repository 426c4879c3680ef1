"""What the pixel agents share: acting on frames, the optimiser, and mixed precision."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from unifilar._agents.common.algorithm import ANY_ACTION, Policy, Weights
from unifilar._agents.neural.vision import Eye
from unifilar._agents.pixels.replay import Clip, FrameReplay, Shape
from unifilar._agents.pixels.spec import PixelSpec
from unifilar._agents.spec import Schedule
from unifilar._core import Floats, InputError, Ints

# Steps of random play, or a quarter of a short run, that show the eye what is usual.
WARM_UP = 1_000
_LARGEST_GRADIENT = 10.0


class Thought(NamedTuple):
    """What an agent makes of one step, for each episode of a batch."""

    actions: Tensor
    values: Tensor
    # What its policy reads, and what it carries to the next step.
    states: Tensor
    memory: Tensor


class PixelLearner(Policy[FrameReplay], ABC):
    """All of its chance comes from ``rng``, so a checkpoint means the same on any device."""

    # What the loop and the replay need to know of the method.
    schedule: Schedule
    steps_an_update: int
    capacity: int

    _learning_rate: float

    def __init__(self, spec: PixelSpec, shape: Shape, actions: int, seed: int, device: str) -> None:
        self.spec, self.shape, self.actions = spec, shape, actions
        self.device, self.rng = torch.device(device), np.random.default_rng(seed)
        self.updates = self.learned_up_to = 0
        torch.manual_seed(seed)
        self.eye = Eye(shape, actions, spec.network)
        self.network = nn.ModuleDict({"eye": self.eye, **self._build()}).to(device)
        self._half = _half_type(spec.network.precision, self.device)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self._half == torch.float16)

    @abstractmethod
    def _build(self) -> dict[str, nn.Module]:
        """The networks besides the eye."""

    @abstractmethod
    def _think(
        self, clip: Clip, memory: Tensor, rng: np.random.Generator, exploring: bool
    ) -> Thought: ...

    @abstractmethod
    def _update(self, replay: FrameReplay, pace: float) -> dict[str, float]: ...

    @abstractmethod
    def predict(self, memory: Tensor, actions: Tensor) -> Tensor | None:
        """The frames that it expects after these actions, from 0 to 1, unless they are blank."""

    @property
    def precision(self) -> str:
        return str(self._half or torch.float32).removeprefix("torch.")

    @cached_property
    def optimiser(self) -> torch.optim.Adam:
        """Made late, because the first one costs seconds that a loaded agent can save."""
        learned = [one for one in self.network.parameters() if one.requires_grad]
        return torch.optim.Adam(learned, betas=(0.9, 0.99), fused=True)

    def think(
        self, clip: Clip, memory: Floats, rng: np.random.Generator, *, exploring: bool = False
    ) -> Thought:
        """``clip`` holds one step."""
        with torch.no_grad(), self.autocast():
            return self._think(clip, self.tensor(memory), rng, exploring)

    def act(self, replay: FrameReplay, positions: Ints, memory: Floats) -> tuple[Ints, Floats]:
        if not self.updates:
            return np.full(len(positions), ANY_ACTION), memory
        replay.memories[positions] = memory
        return _chosen(self.think(replay.clip(positions[None]), memory, self.rng, exploring=True))

    def learn(self, replay: FrameReplay, pace: float) -> dict[str, float]:
        if replay.steps < min(WARM_UP, self.spec.steps // 4):
            self.learned_up_to = replay.written
            return {}
        if not self.updates:
            self._calibrate(replay.clip(replay.written_from(0)).frames.to(self.device))
        losses = self._update(replay, pace)
        self.updates, self.learned_up_to = self.updates + 1, replay.written
        return losses

    def weights(self) -> Weights:
        """All that acting needs."""
        parts = self.network.state_dict().items()
        return {name: x.cpu().numpy() for name, x in parts if not name.startswith("target.")}

    def restore(self, weights: Weights) -> None:
        if weights.keys() != self.weights().keys():
            raise KeyError("these are another network's weights")
        self.network.load_state_dict({k: torch.tensor(x) for k, x in weights.items()}, strict=False)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self._half, enabled=self._half is not None)

    def tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def _calibrate(self, frames: Tensor) -> None:
        self.eye.calibrate(frames)

    def _descend(self, loss: Tensor, shown: dict[str, Tensor], pace: float) -> dict[str, float]:
        self.optimiser.param_groups[0]["lr"] = self._learning_rate * pace
        self.optimiser.zero_grad()
        self.scaler.scale(loss).backward()  # type: ignore[no-untyped-call]
        self.scaler.unscale_(self.optimiser)
        nn.utils.clip_grad_norm_(self.optimiser.param_groups[0]["params"], _LARGEST_GRADIENT)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        # Read last and together, since each reading makes the host wait for a GPU.
        values = torch.stack([x.detach().float() for x in shown.values()]).tolist()
        if not math.isfinite(sum(values)):
            raise InputError("training diverged; lower the learning rate")
        return dict(zip(shown, values, strict=True))


class Examinee(Policy[FrameReplay]):
    """A learner at a test: it does not explore, and leaves the learner's own chance alone."""

    def __init__(self, learner: PixelLearner, seed: int) -> None:
        self._learner, self._rng = learner, np.random.default_rng(seed)
        self.memory_size = learner.memory_size

    def act(self, replay: FrameReplay, positions: Ints, memory: Floats) -> tuple[Ints, Floats]:
        return _chosen(self._learner.think(replay.clip(positions[None]), memory, self._rng))


def _chosen(thought: Thought) -> tuple[Ints, Floats]:
    return thought.actions.cpu().numpy(), thought.memory.cpu().numpy()


def _half_type(precision: str, device: torch.device) -> torch.dtype | None:
    """bfloat16 needs no scaling of the loss, but older GPUs lack it."""
    if precision == "float32" or (precision == "auto" and device.type != "cuda"):
        return None
    if device.type == "cuda" and torch.cuda.get_device_capability(device) < (8, 0):
        return torch.float16
    return torch.bfloat16
