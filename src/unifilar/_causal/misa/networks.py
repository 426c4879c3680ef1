"""The encoder that every method has, and the small networks around it."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from unifilar._agents import Weights
from unifilar._core import Floats

CODE, WIDTH = 16, 64
_MAPS = 16


def perceptron(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, WIDTH), nn.ELU(), nn.Linear(WIDTH, outputs))


class SharedEncoder(nn.Module):
    """From pictures (n, height, width, channels) or vectors to a code of unit scale."""

    mean: Tensor
    spread: Tensor

    def __init__(self, shape: tuple[int, ...], points: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape[-1]))
        self.register_buffer("spread", torch.ones(shape[-1]))
        pictures = len(shape) == 3
        self.front = _Places(shape[-1], points) if pictures else nn.Identity()
        self.back = perceptron(2 * points if pictures else shape[0], CODE)

    def calibrate(self, observations: Tensor) -> None:
        values = observations.flatten(0, -2).float()
        spread = values.std(dim=0)
        self.mean.copy_(values.mean(dim=0))
        self.spread.copy_(torch.where(spread > 1e-6 * self.mean.abs(), spread, 1))

    def leave_out(self, variables: list[int]) -> None:
        self.spread[variables] = torch.inf

    @property
    def left_out(self) -> list[int]:
        return self.spread.isinf().nonzero()[:, 0].tolist()

    def reliance(self) -> Tensor:
        """How much weight the first layer gives to each of a vector's variables."""
        norms: Tensor = self.back.get_parameter("0.weight").norm(dim=0)
        return norms

    def scaled(self, observations: Tensor) -> Tensor:
        return (observations - self.mean) / self.spread

    def codes_of(self, observations: Floats) -> Floats:
        with torch.no_grad():
            codes: Tensor = self(self.scaled(torch.from_numpy(observations)))
        return codes.numpy()

    def forward(self, scaled: Tensor) -> Tensor:
        """Normalised, or shrinking the code would lower the loss of its dynamics."""
        return functional.layer_norm(self.back(self.front(scaled)), (CODE,))


def restored_encoder(shape: tuple[int, ...], points: int, weights: Weights) -> SharedEncoder:
    with torch.random.fork_rng(devices=[]):
        encoder = SharedEncoder(shape, points)
    encoder.load_state_dict({name: torch.tensor(x) for name, x in weights.items()})
    return encoder


class _Places(nn.Module):
    """Where each of a few things is: a spatial softmax (Levine et al., 2016).

    A point that has nothing to follow settles on the background, and then misleads in a new one.
    """

    def __init__(self, channels: int, points: int) -> None:
        super().__init__()
        first = nn.Conv2d(channels, _MAPS, 6, 2, 2)
        # Filters that begin blind to flat colour put the points on things from the start.
        first.weight.data = 3 * (first.weight.data - first.weight.data.mean((2, 3), keepdim=True))
        self.maps = nn.Sequential(first, nn.ReLU(), nn.Conv2d(_MAPS, points, 1))

    def forward(self, pictures: Tensor) -> Tensor:
        maps = self.maps(pictures.permute(0, 3, 1, 2))
        shares = (4 * maps.flatten(2)).softmax(dim=2)
        sides = (torch.linspace(-2, 2, side, device=maps.device) for side in maps.shape[2:])
        places: Tensor = shares @ torch.cartesian_prod(*sides)
        return places.flatten(1)


class Dynamics(nn.Module):
    def __init__(self, actions: int) -> None:
        super().__init__()
        self.action = nn.Embedding(actions, WIDTH)
        self.inner, self.outer = nn.Linear(CODE, WIDTH), nn.Linear(WIDTH, CODE)

    def forward(self, codes: Tensor, actions: Tensor) -> Tensor:
        change: Tensor = self.outer(functional.elu(self.inner(codes) + self.action(actions)))
        return codes + change


def coarse(scaled: Tensor) -> Tensor:
    """What a decoder must restore: a vector, or a picture at half its size."""
    if scaled.dim() == 2:
        return scaled
    return functional.avg_pool2d(scaled.permute(0, 3, 1, 2), 2).flatten(1)


def coarse_size(shape: tuple[int, ...]) -> int:
    return math.prod(side // 2 for side in shape[:-1]) * shape[-1]
