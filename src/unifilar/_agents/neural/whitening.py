"""Evening out the directions of a state, since a fact like holding a key has little variance."""

import torch
from torch import Tensor, nn

_MOMENTUM = 0.02
_BATCHES_A_REFIT = 10
_RIDGE = 0.03


class Whitening(nn.Module):
    """Follows a drifting state. The symmetric transform turns the axes least as it does so."""

    centre: Tensor
    transform: Tensor
    mean: Tensor
    covariance: Tensor
    batches: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("transform", torch.eye(width))
        self.register_buffer("mean", torch.zeros(width), persistent=False)
        self.register_buffer("covariance", torch.eye(width), persistent=False)
        self.register_buffer("batches", torch.tensor(0), persistent=False)

    def forward(self, states: Tensor) -> Tensor:
        return (states - self.centre) @ self.transform

    @torch.no_grad()
    def follow(self, states: Tensor, pace: float) -> None:
        """Take in a batch (n, width)."""
        batches = int(self.batches.add_(1))
        weight = max(1 / batches, _MOMENTUM * pace)
        self.mean.lerp_(states.mean(dim=0), weight)
        centred = states - self.mean
        self.covariance.lerp_(centred.T @ centred / len(states), weight)
        if batches % _BATCHES_A_REFIT == 0:
            variances, axes = torch.linalg.eigh(self.covariance)
            floor = _RIDGE * variances.mean() + 1e-6
            self.centre.copy_(self.mean)
            self.transform.copy_(axes * (variances.clamp(min=0) + floor).rsqrt() @ axes.T)
