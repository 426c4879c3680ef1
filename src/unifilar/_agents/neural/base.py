"""What the agents with networks share: the Q head, its target, and the optimiser."""

import copy
import math
from abc import abstractmethod

import torch
from torch import Tensor, nn

from unifilar._agents.common.algorithm import Learner, Task, Weights
from unifilar._agents.spec import AgentSettings
from unifilar._core import InputError

# The share of an action's regret that is taken off its target.
REGRET_SHARE = 0.6
_ENCODER_PARTS = ("senses", "gru", "predictor")
_WIDTH = 64
# A state's value sums many rewards, where its actions differ by a few.
_VALUE_GAIN = 3.0


class QHead(nn.Module):
    """One hidden layer (section 5.1), with duelling outputs, in units of the largest reward."""

    def __init__(self, features: int, actions: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(features, _WIDTH), nn.LayerNorm(_WIDTH), nn.ReLU())
        self.out = nn.Linear(_WIDTH, 1 + actions)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def forward(self, states: Tensor) -> Tensor:
        out: Tensor = self.out(self.hidden(states))
        value, advantages = out[..., :1], out[..., 1:]
        return _VALUE_GAIN * value + advantages - advantages.mean(dim=-1, keepdim=True)


class Neural(Learner):
    _updates_a_target: int

    def __init__(self, task: Task, settings: AgentSettings, seed: int, device: str) -> None:
        super().__init__(task, settings, seed, device)
        torch.manual_seed(seed)
        self.network = self._build().to(device)
        self._target = copy.deepcopy(self.network["q"]).requires_grad_(False)
        self._optimiser: torch.optim.Adam | None = None
        self._updates = 0

    @abstractmethod
    def _build(self) -> nn.ModuleDict:
        """The part named "q" gives the Q-values."""

    def weights(self) -> Weights:
        return {name: tensor.cpu().numpy() for name, tensor in self.network.state_dict().items()}

    def restore(self, weights: Weights) -> None:
        self.network.load_state_dict({name: torch.tensor(x) for name, x in weights.items()})

    def _descend(self, losses: dict[str, Tensor], pace: float) -> dict[str, float]:
        values = {name: loss.item() for name, loss in losses.items()}
        if not math.isfinite(sum(values.values())):
            raise InputError("training diverged; lower the learning rate")
        # Made late, because the first optimiser costs seconds that a loaded agent can save.
        self._optimiser = self._optimiser or self._new_optimiser()
        for group in self._optimiser.param_groups:
            group["lr"] = group["full_rate"] * pace
        self._optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()  # type: ignore[no-untyped-call]
        self._optimiser.step()
        self._updates += 1
        if self._updates % self._updates_a_target == 0:
            self._target.load_state_dict(self.network["q"].state_dict())
        return values

    def _new_optimiser(self) -> torch.optim.Adam:
        schedule, encoder = self.settings.schedule, self.settings.encoder
        groups = [
            {
                "params": part.parameters(),
                "full_rate": (encoder if name in _ENCODER_PARTS else schedule).learning_rate,
            }
            for name, part in self.network.items()
        ]
        return torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)
