"""What a recurrent core cannot learn to hold: exact steps of long ago, and rare events."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_HEADS = 4
# Adam moves a weight by about its rate, and one lag must come to outweigh hundreds.
_LAG_GAIN = 4.0
# Of a few normal draws.
_USUAL_MAXIMUM = 1.0


class LongMemory(nn.Module):
    """Remembers in two ways, for all steps at once, with no gradient through time.

    Attention by lag reads the last ``reach`` inputs. A running maximum of learned features keeps
    whatever stood out, however long ago (Beck et al., 2020).
    """

    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        self._width, self._reach = width, reach
        # It carries the input behind each maximum, so that a gradient reaches that feature however
        # old it is; and then the last inputs, oldest first.
        self.size = width * (width + reach)
        self.lags = nn.Parameter(torch.zeros(_HEADS, reach))
        self.notice = nn.Linear(width, width, bias=False)
        # From what is remembered to what is added to an input.
        self.out = nn.Linear(2 * width, width, bias=False)

    def forward(self, inputs: Tensor, carried: Tensor, kept: int) -> tuple[Tensor, Tensor]:
        """What is remembered at each of (time, batch, width), which is twice as wide.

        Also gives what is carried on from the first ``kept`` steps.
        """
        rows = carried.unflatten(1, (-1, self._width))  # type: ignore[no-untyped-call]
        holders, past, fresh = (
            rows[:, : self._width],
            rows[:, self._width :],
            inputs.transpose(0, 1),
        )
        # By angle alone, so that no feature grows until it hides the others or saturates the GRU.
        features = self._width**0.5 * _unit(self.notice.weight)
        records = (_unit(holders) * features).sum(dim=2)
        maxima, times = torch.cat([records[None], _unit(inputs) @ features.T]).cummax(dim=0)
        attention = self._attention(len(inputs))
        recalled = _attended(attention[..., : self._reach], past)
        recalled = recalled + _attended(attention[..., self._reach :], fresh)
        with torch.no_grad():
            newest = times[kept, :, :, None]
            holders = torch.where(newest > 0, fresh.take_along_dim((newest - 1).relu(), 1), holders)
            onward = torch.cat([holders, past[:, kept:], fresh[:, :kept][:, -self._reach :]], dim=1)
        return torch.cat([recalled, maxima[1:] - _USUAL_MAXIMUM], dim=2), onward.flatten(1)

    def _attention(self, steps: int) -> Tensor:
        """Each step's weights on the whole line: (heads, steps, reach + steps)."""
        weights = functional.pad((_LAG_GAIN * self.lags).softmax(dim=1), (0, steps + 1))
        # Read with rows that are one shorter, each row moves one place along.
        shifted = weights.repeat(1, steps)[:, : steps * (self._reach + steps)]
        return shifted.view(_HEADS, steps, -1)


def _unit(vectors: Tensor) -> Tensor:
    return functional.normalize(vectors, dim=-1, eps=1e-6)


def _attended(attention: Tensor, line: Tensor) -> Tensor:
    """Each head reads its own part of (batch, places, width). Gives (steps, batch, width)."""
    heads = line.unflatten(2, (_HEADS, -1))  # type: ignore[no-untyped-call]
    return torch.einsum("htl,blhc->tbhc", attention, heads).flatten(2)
