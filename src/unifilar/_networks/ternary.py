"""The quantised bottleneck network of Koul et al. (2018), with ternary units."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from unifilar._networks.bottleneck import Bottleneck

_UNITS = 16


def ternary(inputs: Tensor) -> Tensor:
    """-1, 0 or 1. The gradient passes straight through the rounding alone."""
    smooth = 1.5 * torch.tanh(inputs) + 0.5 * torch.tanh(-3 * inputs)
    return smooth + (smooth.round() - smooth).detach()


def _layers(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        linear = nn.Linear(inputs, outputs)
        # The unit is flat at 0, so the usual small weights would never move it.
        nn.init.kaiming_normal_(linear.weight, nonlinearity="tanh")
        layers += [linear, nn.Tanh()]
    return nn.Sequential(*layers[:-1])


class Ternary(Bottleneck):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.squeeze = _layers(width, 8 * _UNITS, 4 * _UNITS, _UNITS)
        self.expand = _layers(_UNITS, 4 * _UNITS, 8 * _UNITS, width)

    def forward(self, states: Tensor) -> tuple[Tensor, Tensor]:
        return self.expand(ternary(self.squeeze(states))), states.new_zeros(())

    def codes(self, states: Tensor) -> Tensor:
        digits = ternary(self.squeeze(states)).round().long() + 1
        return (digits * 3 ** torch.arange(_UNITS, device=states.device)).sum(dim=1)
