"""The paper's agent: a DQN on causal states, which a GRU learns by predicting (Algorithm 1)."""

import torch
from torch import Tensor, nn

from unifilar._agents.algorithms.drqn import Drqn, Window
from unifilar._agents.common.algorithm import Losses
from unifilar._agents.common.replay import Replay
from unifilar._agents.neural.features import StepTensors
from unifilar._agents.neural.predictor import Foresight, NextStep, Predictor, prediction_loss

_FORESIGHT_WEIGHT = 0.3
# Of the largest reward.
_LEAST_SPREAD = 1e-3


class CausalDqn(Drqn):
    """DRQN's networks, but the state is trained to predict the next step."""

    changing = "_symbols"

    def _build(self) -> dict[str, nn.Module]:
        network = super()._build()
        network["predictor"] = self._predictor = Predictor(self.hidden, self.task)
        if self.task.foresight:
            network["foresight"] = Foresight(self.hidden, self.task.actions)
        self._symbols = 1
        return network

    def pretrain(self, replay: Replay, done: float) -> Losses:
        self._follow(replay)
        _, loss = self._predict(self._read_on(replay))
        return self._learn({"offline_prediction_loss": loss}, done)

    def update(self, replay: Replay, done: float) -> Losses:
        online = not self.settings.offline
        if online:
            self._follow(replay)
        with torch.set_grad_enabled(online or self.settings.encoder.q_gradient):
            window = self._read_on(replay)
        losses = {"q_loss": self._q_loss(self._for_q(window), replay)}
        if online:
            _, losses["prediction_loss"] = self._predict(window)
        return self._learn(losses, done)

    def _for_q(self, window: Window) -> Window:
        if self.settings.encoder.q_gradient:
            return window
        return window._replace(states=window.states.detach())

    def _predict(self, window: Window) -> tuple[NextStep, Tensor]:
        """For the rows that a step follows."""
        scales, rows = self._features.scales, followed(window)
        after = StepTensors(*(column[1:].flatten(0, 1)[rows] for column in window.steps))
        self._symbols = max(self._symbols, int(after.symbols.max()) + 1)
        states = window.states.flatten(0, 1).index_select(0, rows)
        predicted = self._predictor(states, after.actions, self._symbols)
        numbers = scales.to_predict(window.steps.numbers.flatten(0, 1)[rows], after.numbers)
        rewards = scales.reward(after.rewards)
        losses = prediction_loss(predicted, after.symbols, rewards, after.ends, numbers)
        if self.task.foresight:
            foreseen = self.network["foresight"](states).gather(1, after.actions[:, None] - 1)[:, 0]
            losses = losses + _FORESIGHT_WEIGHT * (foreseen - self._earned(window)[rows]).square()
        return predicted, losses @ window.weights.flatten()[rows]

    def _earned(self, window: Window) -> Tensor:
        """The return that really followed each of the flattened rows, in standard deviations."""
        least = _LEAST_SPREAD * float(self._features.scales.largest_reward)
        returns = self._sampler.returns(window.positions[1:]).flatten()
        return self.tensor(returns / max(self._sampler.return_spread, least))


def followed(window: Window) -> Tensor:
    """Which of the flattened rows are not padding, and have a next step."""
    return window.steps.actions[1:].flatten().nonzero()[:, 0]
