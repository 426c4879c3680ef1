"""From a state to the values of its actions."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

_ATOMS = 51
_FIRST_NOISE, _FIRST_PEAK = 0.5, 2.0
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


class NoisyLinear(nn.Linear):
    """Factorised noise (Fortunato et al., 2017), drawn afresh for each column of (time, batch)."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        spread = _FIRST_NOISE / inputs**0.5
        self.weight_spread = nn.Parameter(torch.full_like(self.weight, spread))
        self.bias_spread = nn.Parameter(torch.full_like(self.bias, spread))

    def forward(self, x: Tensor, rng: np.random.Generator | None = None) -> Tensor:
        mean = super().forward(x)
        if rng is None:
            return mean
        sizes = [self.in_features, self.out_features]
        normal = rng.standard_normal((x.shape[-2], sum(sizes)), np.float32)
        noise = torch.from_numpy(np.copysign(np.sqrt(np.abs(normal)), normal)).to(x.device)
        before, after = noise.split(sizes, dim=-1)  # type: ignore[no-untyped-call]
        noisy: Tensor = after * functional.linear(x * before, self.weight_spread, self.bias_spread)
        return mean + noisy


class RainbowHead(nn.Module):
    """Noisy, duelling and distributional (Hessel et al., 2017)."""

    atoms: Tensor

    def __init__(self, features: int, actions: int, value_limit: float) -> None:
        super().__init__()
        width = features // 2
        self.norm = nn.LayerNorm(features)
        self.hidden = NoisyLinear(features, 2 * width)
        self.value = NoisyLinear(width, _ATOMS)
        self.advantages = NoisyLinear(width, actions * _ATOMS)
        # Returns begin near 0. Spread evenly, they would take hundreds of updates to gather.
        with torch.no_grad():
            self.value.bias.copy_(-(torch.arange(_ATOMS) - _ATOMS // 2).abs().sqrt() * _FIRST_PEAK)
        self.register_buffer("atoms", torch.linspace(-value_limit, value_limit, _ATOMS))

    def forward(self, states: Tensor, rng: np.random.Generator | None = None) -> Tensor:
        """Log-chances of each return: (..., actions, atoms). Without ``rng`` there is no noise."""
        first, second = self.hidden(self.norm(states), rng).relu().chunk(2, dim=-1)
        value = self.value(first, rng).float()[..., None, :]
        advantages = self.advantages(second, rng).float().unflatten(-1, (-1, _ATOMS))
        logits: Tensor = value + advantages - advantages.mean(dim=-2, keepdim=True)
        return logits.log_softmax(dim=-1)

    def values(self, log_chances: Tensor) -> Tensor:
        # Not a matrix product, which mixed precision would round.
        return (log_chances.exp() * self.atoms).sum(dim=-1)
