"""Predicting where a frame will differ from the usual one, as a few round spots.

A painter gets no credit for a small thing that it draws slightly out of place, so it learns to
leave it out. A spot is drawn towards the thing from any distance.
"""

import torch
from torch import Tensor, nn

_SPOTS = 6
# In halves of the frame's side.
_FIRST_WIDTH, _LEAST_WIDTH = 0.3, 0.01
# The share of the change that is expected anywhere at all.
_ANYWHERE = 0.15
# Further out, a spot's tail would be a denormal number, which is slow.
_FURTHEST = 30


class Spots(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        # Linear, so that the state comes to hold places as plain coordinates.
        self.centres = nn.Linear(features, 2 * _SPOTS)
        sizes = nn.Linear(features, 3 * _SPOTS)
        self.sizes = nn.Sequential(nn.LayerNorm(features), nn.ReLU(), sizes)
        with torch.no_grad():
            self.centres.weight *= 0.1
            self.centres.bias.uniform_(-0.7, 0.7)
            sizes.weight *= 0.1

    def forward(self, codes: Tensor, changes: Tensor) -> Tensor:
        """Each frame's Poisson loss, for changes (n, height, width) that sum to about 1."""
        with torch.autocast(codes.device.type, enabled=False):
            centres = self.centres(codes.float()).unflatten(1, (2, _SPOTS, 1))
            sizes = self.sizes(codes.float()).unflatten(1, (3, _SPOTS, 1)).exp()
            widths, masses = _FIRST_WIDTH * sizes[:, :2] + _LEAST_WIDTH, sizes[:, 2] / _SPOTS
            rows = masses * _bell(centres[:, 0], widths[:, 0], changes.shape[1])
            columns = _bell(centres[:, 1], widths[:, 1], changes.shape[2])
            floor = changes.new_full((), _ANYWHERE / changes.shape[1:].numel())
            expected = torch.baddbmm(floor, rows.transpose(1, 2), columns)
        total = (rows.sum(dim=2) * columns.sum(dim=2)).sum(dim=1)
        loss: Tensor = total - (changes * expected.log()).sum(dim=(1, 2))
        return loss


def _bell(centres: Tensor, widths: Tensor, pixels: int) -> Tensor:
    """A normal density along one side, as a share for each pixel: (n, spots, pixels)."""
    offsets = (torch.linspace(-1, 1, pixels, device=centres.device) - centres) / widths
    heights = (-0.5 * offsets.square()).clamp(min=-_FURTHEST).exp()
    return heights / (widths * pixels * (torch.pi / 2) ** 0.5)  # type: ignore[no-any-return]
