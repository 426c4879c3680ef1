"""DRQN (Hausknecht and Stone, 2015): a GRU that learns from Q's loss alone."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from unifilar._agents.common.algorithm import Losses
from unifilar._agents.common.replay import NOWHERE, Replay
from unifilar._agents.neural.features import StepFeatures, StepTensors, tensors_of
from unifilar._agents.neural.heads import QHead
from unifilar._agents.neural.losses import double_q_values, q_targets, regrets
from unifilar._agents.neural.q_learning import REGRET_SHARE, QLearning
from unifilar._core import Floats, Ints
from unifilar._networks import RecurrentCore

_READERS = 24
_WINDOW = 25
_EMBEDDING = 32
_TRACE = 0.8
# Targets allow for this chance of a random action. Without it all safe states look alike, and an
# agent drifts to the brink before it turns back.
_SLIP = 0.1


class Window(NamedTuple):
    """Arrays (time, readers). The last row is there to be predicted, and begins the next window."""

    steps: StepTensors
    states: Tensor
    # Of the step that follows each row but the last. They sum to about 1.
    weights: Tensor


class Drqn(QLearning):
    """Learns by reading whole episodes side by side, a window an update, carrying the state."""

    changing = "_reading _carried"
    _updates_a_target = 10

    def _build(self) -> dict[str, nn.Module]:
        hidden = self.memory_size = self.settings.encoder.hidden
        self._features = StepFeatures(self.task, _EMBEDDING, with_outcome=True)
        self._gru = RecurrentCore(_EMBEDDING, hidden)
        self._head = QHead(hidden, self.task.actions)
        self._reading = np.full(_READERS, NOWHERE)
        self._carried = np.zeros((_READERS, hidden), np.float32)
        return {"senses": self._features, "gru": self._gru, "q": self._head}

    @torch.no_grad()
    def act(self, replay: Replay, positions: Ints, memory: Floats) -> tuple[Ints, Floats]:
        steps = tensors_of(replay.at(positions[None]), self.device)
        states = self._states(steps, memory)[0]
        actions = self._head(self._shown_to_q(states)).argmax(dim=1)
        return actions.cpu().numpy(), states.cpu().numpy()

    def update(self, replay: Replay, done: float) -> Losses:
        self._features.scales.follow(replay)
        return self._learn({"q_loss": self._q_loss(self._read_on(replay), replay)}, done)

    def _shown_to_q(self, states: Tensor) -> Tensor:
        return states

    def _states(self, steps: StepTensors, before: Floats) -> Tensor:
        return self._gru.unroll(self._features(steps), self.tensor(before))

    def _read_on(self, replay: Replay) -> Window:
        finished = replay.onward(self._reading, 2)[1] == NOWHERE
        self._reading[finished] = self._sampler.episodes(replay, finished.sum(), self.rng)
        self._carried[finished] = 0
        positions = replay.onward(self._reading, _WINDOW + 1)
        positions = positions[(positions != NOWHERE).any(axis=1)]
        steps = tensors_of(replay.at(positions), self.device)
        states = self._states(steps, self._carried)
        self._reading, self._carried = positions[-1], states[-2].detach().cpu().numpy().copy()
        weights = self._sampler.shares(positions[1:]) / (_READERS * _WINDOW)
        return Window(steps, states, self.tensor(weights))

    def _q_loss(self, window: Window, replay: Replay) -> Tensor:
        """The target network is a copy of the head alone, which saves a second pass of the GRU."""
        steps, states, weights = window
        values, actions = self._head(states), steps.actions[1:] - 1
        taken = actions.clamp(min=0)
        with torch.no_grad():
            judged = self._target(states)
            greedy = values[1:].argmax(dim=-1) == actions.roll(-1, dims=0)
            onward = double_q_values(values[1:], judged[1:]).lerp(judged[1:].mean(dim=-1), _SLIP)
            targets = q_targets(
                steps.rewards[1:] / replay.largest_reward,
                steps.ends[1:],
                onward,
                self.task.discount,
                _TRACE * greedy,
            )
            targets -= REGRET_SHARE * regrets(values[:-1], judged[:-1], taken)
        errors: Tensor = values[:-1].gather(-1, taken[..., None])[..., 0] - targets
        return (errors.square() * weights).sum()
