"""What a recurrent core cannot learn to hold: exact steps of long ago, and rare events."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_HEADS = 4
# Adam moves a weight by about its rate, and one lag must come to outweigh hundreds.
_LAG_GAIN = 4.0


class LongMemory(nn.Module):
    """Adds two things to each input, for all steps at once, with no gradient through time.

    Attention by lag reads the last ``reach`` inputs. A running maximum of learned features keeps
    whatever stood out, however long ago (Beck et al., 2020).
    """

    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        self._width, self._reach = width, reach
        # It carries the maxima, and then the inputs, oldest first.
        self.size = width * (1 + reach)
        self.lags = nn.Parameter(torch.zeros(_HEADS, reach))
        self.notice = nn.Linear(width, width)
        self.out = nn.Linear(2 * width, width, bias=False)

    def forward(self, inputs: Tensor, carried: Tensor, kept: int) -> tuple[Tensor, Tensor]:
        """For (time, batch, width). Also gives what is carried on from the first ``kept`` steps."""
        past = carried.unflatten(1, (-1, self._width))  # type: ignore[no-untyped-call]
        maxima = torch.maximum(self.notice(inputs), past[:, 0]).cummax(dim=0).values
        line = torch.cat([past[:, 1:], inputs.transpose(0, 1)], dim=1)
        heads = line.unflatten(2, (_HEADS, -1))  # type: ignore[no-untyped-call]
        recalled = torch.einsum("htl,blhc->tbhc", self._attention(len(inputs)), heads).flatten(2)
        onward = torch.cat([maxima[kept - 1, :, None], line[:, kept : kept + self._reach]], dim=1)
        return inputs + self.out(torch.cat([recalled, maxima], dim=2)), onward.flatten(1)

    def _attention(self, steps: int) -> Tensor:
        """Each step's weights on the whole line: (heads, steps, reach + steps)."""
        weights = functional.pad((_LAG_GAIN * self.lags).softmax(dim=1), (0, steps + 1))
        # Read with rows that are one shorter, each row moves one place along.
        shifted = weights.repeat(1, steps)[:, : steps * (self._reach + steps)]
        return shifted.view(_HEADS, steps, -1)
