"""The paper's agent on pixels: Rainbow on causal states."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from unifilar._agents.algorithms.rainbow_drqn import RainbowDrqn
from unifilar._agents.neural.frames import Clip
from unifilar._agents.neural.losses import two_hot
from unifilar._agents.neural.spots import Spots
from unifilar._agents.neural.vision import Painter, misses
from unifilar._core import Bools

_REWARD_BINS = 3
# Of the two losses on frames, where Q trains the states too. In full they drown its gradient, and
# the state drops a cue as soon as the frames stop showing it.
_BESIDE_Q = 0.01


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

    def _other_losses(
        self, clip: Clip, learned: Bools, seen: Tensor, states: Tensor, weights: Tensor
    ) -> dict[str, Tensor]:
        before = states.flatten(0, 1)[self.tensor(np.flatnonzero(learned))]
        codes = self._code(before, self.tensor(clip.actions[1:][learned] - 1))
        outcomes = self.network["outcome"](codes).float()
        rewards = two_hot(self.tensor(clip.rewards[1:][learned]), _REWARD_BINS)
        ends = self.tensor(clip.ends[1:][learned]).float()
        surprise = functional.cross_entropy(outcomes[:, :-1], rewards, reduction="none")
        surprise += functional.binary_cross_entropy_with_logits(
            outcomes[:, -1], ends, reduction="none"
        )
        # A blank frame shows nothing of the world, so it is no target.
        shown = self.tensor(np.flatnonzero(clip.shown[1:][learned]))
        wanted = np.flatnonzero(np.pad(learned, ((1, 0), (0, 0)))[clip.shown])
        codes, frames = codes[shown], seen.index_select(0, self.tensor(wanted))
        shares = weights[shown] / max(len(wanted), 1) * (_BESIDE_Q if self._q_trains_states else 1)
        painted = misses(self._painter(codes), frames) / math.prod(self.task.shape)
        return {
            "frame_loss": (shares * painted).sum(),
            "spot_loss": (
                shares * self.network["spots"](codes, self.features.changes(frames))
            ).sum(),
            "reward_loss": (weights * surprise).mean(),
        }
