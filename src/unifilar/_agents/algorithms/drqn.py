"""DRQN (Hausknecht and Stone, 2015): a GRU that learns from Q's loss alone."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from unifilar._agents.common.algorithm import Losses
from unifilar._agents.common.replay import NOWHERE, Replay
from unifilar._agents.neural.features import StepFeatures, StepTensors, tensors_of
from unifilar._agents.neural.heads import QHead
from unifilar._agents.neural.losses import allowed, double_q_values, q_targets, regrets
from unifilar._agents.neural.q_learning import REGRET_SHARE, QLearning
from unifilar._core import Floats, Ints
from unifilar._networks import LongMemory, RecurrentCore

_READERS = 24
_WINDOW = 25
_EMBEDDING = 32
_TRACE = 0.8
# A rare step of a long episode has a great weight, and its gradient would saturate the GRU.
_LARGEST_GRADIENT = 1.0
# Targets allow for this chance of a random action. Without it all safe states look alike, and an
# agent drifts to the brink before it turns back.
_SLIP = 0.1
# But for no more than so many in an episode, as long as those of the first steps were.
_SLIPS_AN_EPISODE, _FIRST_STEPS = 2, 20_000
# Of a target, in long episodes: the return that really followed (Bellemare et al., 2016). Without
# it, each step's maximum adds the optimiser's jitter to a value, until that outweighs the rewards.
_EARNED_SHARE = 0.1


class Window(NamedTuple):
    """Arrays (time, readers). The last row is there to be predicted, and begins the next window."""

    steps: StepTensors
    states: Tensor
    # Of the step that follows each row but the last. They sum to about 1.
    weights: Tensor
    positions: Ints


class Drqn(QLearning):
    """Learns by reading whole episodes side by side, a window an update, carrying the state."""

    changing = "_reading _carried"
    _updates_a_target = 10
    # The states of the last ``act``, for a probe.
    acted_on: Tensor

    def _build(self) -> dict[str, nn.Module]:
        hidden = self.hidden = self.settings.encoder.hidden
        self._features = StepFeatures(self.task, _EMBEDDING, with_outcome=True)
        self._gru = RecurrentCore(_EMBEDDING, hidden)
        self._head = QHead(hidden, self.task.actions)
        network = {"senses": self._features, "gru": self._gru, "q": self._head}
        self._long = LongMemory(_EMBEDDING, self.task.reach) if self.task.reach else None
        self._largest_gradient = _LARGEST_GRADIENT if self._long else None
        self.memory_size = hidden + (self._long.size if self._long else 0)
        self._reading = np.full(_READERS, NOWHERE)
        self._carried = np.zeros((_READERS, self.memory_size), np.float32)
        # A gradient through the GRU is too faint to teach which old event matters.
        self._bypass = nn.Linear(2 * _EMBEDDING, hidden, bias=False) if self.task.bypass else None
        optional = {"long": self._long, "bypass": self._bypass}
        return network | {name: part for name, part in optional.items() if part}

    @torch.no_grad()
    def act(self, replay: Replay, positions: Ints, memory: Floats) -> tuple[Ints, Floats]:
        steps = tensors_of(replay.at(positions[None]), self.device)
        states, onward = self._states(steps, memory, 1)
        self.acted_on = states[0]
        values = allowed(self._head(self._shown_to_q(self.acted_on)), steps.barred[0])
        return values.argmax(dim=1).cpu().numpy(), onward

    def update(self, replay: Replay, done: float) -> Losses:
        self._follow(replay)
        return self._learn({"q_loss": self._q_loss(self._read_on(replay), replay)}, done)

    @torch.no_grad()
    def _follow(self, replay: Replay) -> None:
        """Values are in units of the largest reward, so they shrink when a larger one is found."""
        scales = self._features.scales
        before = scales.largest_reward.clone()
        scales.follow(replay)
        if self._long and (ratio := before / scales.largest_reward) < 1:
            for head in (self._head, self._target):
                for weights in head.get_submodule("out").parameters():
                    weights.mul_(ratio)

    def _shown_to_q(self, states: Tensor) -> Tensor:
        return states

    def _states(self, steps: StepTensors, before: Floats, kept: int) -> tuple[Tensor, Floats]:
        """After each row, and the memory after the first ``kept`` rows."""
        inputs, memory = self._features(steps), self.tensor(before)
        recent, old = memory[:, : self.hidden].contiguous(), memory[:, self.hidden :]
        if self._long:
            remembered, old = self._long(inputs, old, kept)
            inputs = inputs + self._long.out(remembered)
        states = self._gru.unroll(inputs, recent)
        onward = torch.cat([states[kept - 1].detach(), old.detach()], dim=1).cpu().numpy()
        return states + self._bypass(remembered) if self._bypass else states, onward

    def _read_on(self, replay: Replay) -> Window:
        finished = np.flatnonzero(replay.onward(self._reading, 2)[1] == NOWHERE)
        if self._long:
            # Only their share begin again. In step, all would see one part of an episode at a time.
            episodes = replay.written - replay.steps
            finished = finished[: math.ceil(_READERS * _WINDOW * episodes / replay.steps)]
        self._reading[finished] = self._sampler.episodes(replay, len(finished), self.rng)
        self._carried[finished] = 0
        positions = replay.onward(self._reading, _WINDOW + 1)
        positions = positions[(positions != NOWHERE).any(axis=1)]
        steps = tensors_of(replay.at(positions), self.device)
        states, self._carried = self._states(steps, self._carried, len(positions) - 1)
        self._reading = positions[-1]
        weights = self._sampler.shares(positions[1:]) / (_READERS * _WINDOW)
        return Window(steps, states, self.tensor(weights), positions)

    def _slip(self, replay: Replay) -> float:
        """Less in long episodes, where a route that must be exact would be worth nothing."""
        if not self._long:
            return _SLIP
        openings = replay.rows["actions"][1 : min(len(replay), _FIRST_STEPS)] == 0
        return min(_SLIP, _SLIPS_AN_EPISODE * float(openings.mean()))

    def _q_loss(self, window: Window, replay: Replay) -> Tensor:
        """The target network is a copy of the head alone, which saves a second pass of the GRU."""
        steps, states, weights, positions = window
        values, actions = self._head(states), steps.actions[1:] - 1
        taken = actions.clamp(min=0)
        with torch.no_grad():
            judged = self._target(states)
            choices = allowed(values, steps.barred)
            greedy = choices[1:].argmax(dim=-1) == actions.roll(-1, dims=0)
            slipped = allowed(judged, steps.barred, torch.nan)[1:].nanmean(dim=-1)
            onward = double_q_values(choices[1:], judged[1:]).lerp(slipped, self._slip(replay))
            targets = q_targets(
                steps.rewards[1:] / replay.largest_reward,
                steps.ends[1:],
                onward,
                self.task.discount,
                _TRACE * greedy,
            )
            targets -= REGRET_SHARE * regrets(choices[:-1], judged[:-1], taken)
            if self._long:
                earned = self._sampler.returns(positions[1:]) / replay.largest_reward
                targets = targets.lerp(self.tensor(earned), _EARNED_SHARE)
        errors: Tensor = values[:-1].gather(-1, taken[..., None])[..., 0] - targets
        return (errors.square() * weights).sum()
