"""Recurrent Q-learning on frames, whose state may also be trained to predict the next step.

Sequences are replayed from a stored state after a burn-in, as in R2D2 (Kapturowski et al., 2019).
Without its prediction losses, this is DRQN (Hausknecht and Stone, 2015).
"""

from collections.abc import Mapping
from typing import cast

from torch import Tensor, nn
from torch.nn import functional

from unifilar._agents.batched.algorithm import BatchedAlgorithm
from unifilar._agents.batched.losses import PredictionLoss, QLambdaLoss
from unifilar._agents.batched.networks import AgentNetwork, DuellingQHead, FrameEncoder, GruMemory


class RecurrentDqn(BatchedAlgorithm):
    def build_network(self) -> AgentNetwork:
        network = self.settings.network
        return AgentNetwork(
            encoder=FrameEncoder(self.task, network),
            memory=GruMemory(network.hidden),
            head=DuellingQHead(network.hidden, self.task.actions),
        )

    def build_losses(self) -> dict[str, nn.Module]:
        dqn = self.settings.dqn
        q_loss = QLambdaLoss(self.task.discount, dqn.td_lambda, trains_state=dqn.q_gradient)
        losses: dict[str, nn.Module] = {"q": q_loss}
        if dqn.predicts:
            losses["prediction"] = PredictionLoss(self.task, self.settings.network.hidden)
        return losses

    @property
    def loss_weights(self) -> Mapping[str, float]:
        weights = self.settings.dqn.loss_weights
        return {"q_loss": 1.0, "frame_loss": weights.frame, "reward_loss": weights.reward}

    def predict(self, memory: Tensor, actions: Tensor) -> Tensor | None:
        if not self.settings.dqn.loss_weights.frame:
            return None
        chosen = functional.one_hot(actions, self.task.actions).float()
        predictor = cast(PredictionLoss, self.loss_modules["prediction"])
        return self.normaliser.to_frames(predictor.predict(memory, chosen)[0])
