"""What the ternary and the vector-quantised autoencoder have in common."""

from torch import Tensor, nn


class Bottleneck(nn.Module):
    def forward(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """The states rebuilt from their codes, and any loss of the quantiser's own."""
        raise NotImplementedError

    def codes(self, states: Tensor) -> Tensor:
        """One integer for each state."""
        raise NotImplementedError
