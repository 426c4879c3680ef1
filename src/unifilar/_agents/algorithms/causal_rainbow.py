"""The paper's agent on pixels: Rainbow on causal states."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from unifilar._agents.algorithms.rainbow_drqn import RainbowDrqn
from unifilar._agents.neural.lessons import Lesson
from unifilar._agents.neural.losses import two_hot
from unifilar._agents.neural.spots import Spots
from unifilar._agents.neural.vision import Painter, misses

_REWARD_BINS = 3


class CausalRainbow(RainbowDrqn):
    """The GRU learns to predict the next frame, the reward and the ending, and Q reads it."""

    @property
    def _q_trains_states(self) -> bool:
        return self.settings.rainbow.q_gradient

    def predict(self, memory: Tensor, actions: Tensor) -> Tensor:
        return self.features.frames_of(self._painter(self._code(memory, actions)))

    def _build_on_features(self) -> dict[str, nn.Module]:
        hidden = self.settings.network.hidden
        self._painter = Painter(self.task.shape, self.settings.network)
        return super()._build_on_features() | {
            "foresight": nn.Linear(hidden + self.task.actions, hidden),
            "painter": self._painter,
            "spots": Spots(hidden),
            "outcome": nn.Sequential(nn.ReLU(), nn.Linear(hidden, _REWARD_BINS + 1)),
        }

    def _code(self, states: Tensor, actions: Tensor) -> Tensor:
        chosen = functional.one_hot(actions, self.task.actions).to(states.dtype)
        code: Tensor = self.network["foresight"](torch.cat([states, chosen], dim=-1))
        return code

    def _other_losses(self, lesson: Lesson, seen: Tensor, states: Tensor) -> dict[str, Tensor]:
        codes = self._code(states.index_select(0, lesson.rows), lesson.actions)
        outcomes = self.network["outcome"](codes).float()
        rewards = two_hot(lesson.rewards, _REWARD_BINS)
        surprise = functional.cross_entropy(outcomes[:, :-1], rewards, reduction="none")
        surprise += functional.binary_cross_entropy_with_logits(
            outcomes[:, -1], lesson.ends, reduction="none"
        )
        codes, frames = codes.index_select(0, lesson.shown), seen.index_select(0, lesson.frames)
        painted = misses(self._painter(codes), frames) / math.prod(self.task.shape)
        spotted = self.network["spots"](codes, self.features.changes(frames))
        return {
            "frame_loss": (lesson.frame_weights * painted).sum(),
            "spot_loss": (lesson.frame_weights * spotted).sum(),
            "reward_loss": (lesson.weights * surprise).sum(),
        }
