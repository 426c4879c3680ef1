"""What DQN and DRQN share: their sampler, their learning rates and their target network."""

from torch import Tensor

from unifilar._agents.common.algorithm import Losses, Task
from unifilar._agents.common.sampling import BalancedSampler
from unifilar._agents.neural.base import NeuralAlgorithm, frozen_copy
from unifilar._agents.spec import AgentSettings

# The share of an action's regret that is taken off its target.
REGRET_SHARE = 0.6
_ENCODER_PARTS = ("senses", "long", "bypass", "gru", "predictor", "foresight")
# Once all that it has seen is predicted, Adam would go on growing the weights until the GRU is deaf
# to the first surprise. The long memory is left free, since one lag's gradient is tiny at first.
_RESTRAINED = {
    part: {"eps": 1e-5, "weight_decay": 0.1} for part in ("gru", "predictor", "foresight")
}
# Of every rate, with a long memory. In a long episode, Adam's jitter would outweigh a step's cost,
# and wear a cue away before the rare step that needs it has been learned.
_LONG_PACE = 0.25


class QLearning(NeuralAlgorithm):
    """The part of the network named "q" gives the Q-values, and the target is a copy of that."""

    settings: AgentSettings
    changing = "_sampler"
    _updates_a_target: int

    def __init__(self, task: Task, settings: AgentSettings, seed: int, device: str) -> None:
        super().__init__(task, settings, seed, device)
        self._sampler = BalancedSampler(task.discount if task.reach else None)
        self._target = self.network["target"] = frozen_copy(self.network["q"])

    def _learning_rate(self, part: str) -> float:
        owner = self.settings.encoder if part in _ENCODER_PARTS else self.settings.schedule
        return owner.learning_rate * (_LONG_PACE if self.task.reach else 1)

    def _adams_options(self, part: str) -> dict[str, float]:
        return _RESTRAINED.get(part, {}) if self.task.reach else {}

    def _clipped_together(self) -> list[list[Tensor]]:
        """The encoder by itself, or Q's gradient would reach it through their common norm."""
        encoder, rest = list[Tensor](), list[Tensor]()
        for name, part in self.network.items():
            (encoder if name in _ENCODER_PARTS else rest).extend(part.parameters())
        return [encoder, rest]

    def _learn(self, losses: dict[str, Tensor], done: float) -> Losses:
        values = self._descend(losses, done)
        self.updates += 1
        if self.updates % self._updates_a_target == 0:
            self._target.load_state_dict(self.network["q"].state_dict())
        return values
