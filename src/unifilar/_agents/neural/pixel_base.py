"""What the algorithms on frames share: their feature extractor, their warm-up, and test play."""

import copy
from abc import abstractmethod
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from unifilar._agents.common.algorithm import ANY_ACTION, Losses, Task
from unifilar._agents.common.replay import Replay
from unifilar._agents.neural.base import NeuralAlgorithm
from unifilar._agents.neural.frames import Clip, DeviceArray, clip_of
from unifilar._agents.neural.vision import FrameFeatures
from unifilar._agents.pixel_spec import PixelSettings
from unifilar._core import Floats, Ints

# Steps of random play, or a quarter of a short run, that show what a usual frame is.
WARM_UP = 1_000


class Decision(NamedTuple):
    """What an agent makes of one step, for each episode of a batch."""

    actions: Tensor
    values: Tensor
    # What its policy reads, and what it carries to the next step.
    states: Tensor
    memory: Tensor


class PixelPolicy(NeuralAlgorithm):
    """What films, clustering and a saved agent ask of any algorithm on frames."""

    settings: PixelSettings

    def __init__(self, task: Task, settings: PixelSettings, seed: int, device: str) -> None:
        super().__init__(task, settings, seed, device, settings.network.precision)

    @abstractmethod
    def _decide(self, clip: Clip, memory: Tensor) -> Decision: ...

    def predict(self, memory: Tensor, actions: Tensor) -> Tensor | None:
        """The frames that it expects after these actions, from 0 to 1, unless they are blank."""
        return None

    def decide(self, replay: Replay, positions: Ints, memory: Floats) -> Decision:
        with torch.no_grad(), self.autocast():
            return self._decide(clip_of(replay, positions[None]), self.tensor(memory))

    def act(self, replay: Replay, positions: Ints, memory: Floats) -> tuple[Ints, Floats]:
        decision = self.decide(replay, positions, memory)
        return decision.actions.cpu().numpy(), decision.memory.cpu().numpy()


class PixelAlgorithm(PixelPolicy):
    """One that a ``Trainer`` trains, from a linked ``Replay``."""

    changing = "_learned_up_to"
    _largest_gradient = 10.0
    # Of its replay.
    capacity: int

    def __init__(self, task: Task, settings: PixelSettings, seed: int, device: str) -> None:
        super().__init__(task, settings, seed, device)
        self._learned_up_to, self._exploring = 0, True

    def _build(self) -> dict[str, nn.Module]:
        self.features = FrameFeatures(self.task.shape, self.task.actions, self.settings.network)
        return {"eye": self.features} | self._build_on_features()

    @abstractmethod
    def _build_on_features(self) -> dict[str, nn.Module]: ...

    @abstractmethod
    def _update(self, replay: Replay, done: float) -> Losses: ...

    def act(self, replay: Replay, positions: Ints, memory: Floats) -> tuple[Ints, Floats]:
        if self._exploring:
            if not self.updates:
                return np.full(len(positions), ANY_ACTION), memory
            replay.memories[positions] = memory
        return super().act(replay, positions, memory)

    def update(self, replay: Replay, done: float) -> Losses:
        losses = {}
        if replay.steps >= min(WARM_UP, self.settings.steps // 4):
            if not self.updates:
                self._calibrate(clip_of(replay, replay.written_from(0)).frames.to(self.device))
            losses = self._update(replay, done)
            self.updates += 1
        self._learned_up_to = replay.written
        return losses

    def at_test(self, seed: int) -> Self:
        tested = copy.copy(self)
        tested.rng, tested._exploring = np.random.default_rng(seed), False
        return tested

    def new_replay(self) -> Replay:
        on_device = partial(DeviceArray, self.device)
        return Replay(
            self.task.shape,
            np.uint8,
            capacity=self.capacity,
            memory_size=self.memory_size,
            allocate=on_device,
        )

    def _calibrate(self, frames: Tensor) -> None:
        self.features.calibrate(frames)
