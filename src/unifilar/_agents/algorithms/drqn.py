"""Agents that carry a GRU's state: DRQN, and DQN on causal states."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from unifilar._agents.common.replay import NOWHERE, Replay
from unifilar._agents.neural.base import REGRET_SHARE, Neural, QHead
from unifilar._agents.neural.features import Batch, Senses, batch_of
from unifilar._agents.neural.losses import double_q_values, q_targets, regrets
from unifilar._agents.neural.predictor import NextStep, Predictor, prediction_loss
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

    steps: Batch
    states: Tensor
    # Of the step that follows each row but the last. They sum to about 1.
    weights: Tensor


class Drqn(Neural):
    """Learns by reading whole episodes side by side, a window an update, carrying the state."""

    _updates_a_target = 10

    def _build(self) -> nn.ModuleDict:
        hidden = self.memory_size = self.settings.encoder.hidden
        self._senses = Senses(self.task, _EMBEDDING, with_outcome=True)
        self._gru = RecurrentCore(_EMBEDDING, hidden)
        self._head = QHead(hidden, self.task.actions)
        self._reading = np.full(_READERS, NOWHERE)
        self._carried = torch.zeros(_READERS, hidden, device=self.device)
        return nn.ModuleDict({"senses": self._senses, "gru": self._gru, "q": self._head})

    @torch.no_grad()
    def act(self, replay: Replay, positions: Ints, memory: Floats) -> tuple[Ints, Floats]:
        steps = batch_of(replay.at(positions[None]), self.device)
        states = self._states(steps, torch.as_tensor(memory, device=self.device))[0]
        actions = self._head(self._shown_to_q(states)).argmax(dim=1)
        return actions.cpu().numpy(), states.cpu().numpy()

    def learn(self, replay: Replay, pace: float) -> dict[str, float]:
        self._senses.scales.follow(replay)
        return self._descend({"q_loss": self._q_loss(self._read_on(replay), replay)}, pace)

    def _shown_to_q(self, states: Tensor) -> Tensor:
        return states

    def _states(self, steps: Batch, before: Tensor) -> Tensor:
        states: Tensor = self._gru(self._senses(steps), before[None])[0]
        return states

    def _read_on(self, replay: Replay) -> Window:
        done = replay.onward(self._reading, 2)[1] == NOWHERE
        self._reading[done] = replay.sample_episodes(done.sum(), self._rng)
        self._carried[torch.as_tensor(done, device=self.device)] = 0
        positions = replay.onward(self._reading, _WINDOW + 1)
        positions = positions[(positions != NOWHERE).any(axis=1)]
        steps = batch_of(replay.at(positions), self.device)
        states = self._states(steps, self._carried)
        self._reading, self._carried = positions[-1], states[-2].detach().clone()
        weights = replay.shares(positions[1:]) / (_READERS * _WINDOW)
        return Window(steps, states, torch.as_tensor(weights, device=self.device))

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


class CausalDqn(Drqn):
    """The same networks, but the state is trained to predict the next step."""

    def _build(self) -> nn.ModuleDict:
        network = super()._build()
        network["predictor"] = self._predictor = Predictor(self.memory_size, self.task)
        self._symbols = 1
        return network

    def learn_to_predict(self, replay: Replay, pace: float) -> float:
        self._senses.scales.follow(replay)
        _, loss = self._predict(self._read_on(replay))
        return self._descend({"loss": loss}, pace)["loss"]

    def learn(self, replay: Replay, pace: float) -> dict[str, float]:
        online = not self.settings.offline
        if online:
            self._senses.scales.follow(replay)
        with torch.set_grad_enabled(online or self.settings.encoder.q_gradient):
            window = self._read_on(replay)
        losses = {"q_loss": self._q_loss(self._for_q(window), replay)}
        if online:
            _, losses["prediction_loss"] = self._predict(window)
        return self._descend(losses, pace)

    def _for_q(self, window: Window) -> Window:
        if self.settings.encoder.q_gradient:
            return window
        return window._replace(states=window.states.detach())

    def _predict(self, window: Window) -> tuple[NextStep, Tensor]:
        """For the rows that a step follows."""
        scales, rows = self._senses.scales, followed(window)
        after = Batch(*(column[1:].flatten(0, 1)[rows] for column in window.steps))
        self._symbols = max(self._symbols, int(after.symbols.max()) + 1)
        states = window.states.flatten(0, 1).index_select(0, rows)
        predicted = self._predictor(states, after.actions, self._symbols)
        numbers = scales.to_predict(window.steps.numbers.flatten(0, 1)[rows], after.numbers)
        rewards = scales.reward(after.rewards)
        losses = prediction_loss(predicted, after.symbols, rewards, after.ends, numbers)
        return predicted, losses @ window.weights.flatten()[rows]


def followed(window: Window) -> Tensor:
    """Which of the flattened rows are not padding, and have a next step."""
    return window.steps.actions[1:].flatten().nonzero()[:, 0]
