"""A vector-quantised autoencoder (van den Oord et al., 2017) on the continuous states."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from unifilar._networks.bottleneck import Bottleneck

_CODES = 256
_LATENT = 16
_WIDTH = 96
_COMMITMENT = 0.25
_PATIENCE = 50


class VectorQuantiser(Bottleneck):
    # For each code, the batches since it was last chosen.
    idle: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.squeeze = nn.Sequential(
            nn.Linear(width, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _LATENT)
        )
        self.expand = nn.Sequential(nn.Linear(_LATENT, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, width))
        self.book = nn.Parameter(torch.zeros(_CODES, _LATENT))
        self.register_buffer("idle", torch.full((_CODES,), _PATIENCE))

    def forward(self, states: Tensor) -> tuple[Tensor, Tensor]:
        latents = self.squeeze(states)
        choose = self._revive_and_choose if self.training else self._nearest
        chosen = self.book[choose(latents.detach())]
        loss = functional.mse_loss(chosen, latents.detach())
        loss = loss + _COMMITMENT * functional.mse_loss(latents, chosen.detach())
        return self.expand(latents + (chosen - latents).detach()), loss

    def codes(self, states: Tensor) -> Tensor:
        return self._nearest(self.squeeze(states))

    def _nearest(self, latents: Tensor) -> Tensor:
        return torch.cdist(latents, self.book).argmin(dim=1)

    @torch.no_grad()
    def _revive_and_choose(self, latents: Tensor) -> Tensor:
        """Idle codes move onto the worst-served latents, or most of the book would stay unused."""
        dead = (self.idle >= _PATIENCE).nonzero()[: len(latents), 0]
        if len(dead):
            errors = torch.cdist(latents, self.book).amin(dim=1)
            self.book[dead] = latents[errors.topk(len(dead)).indices]
            self.idle[dead] = 0
        codes = self._nearest(latents)
        self.idle += 1
        self.idle[codes] = 0
        return codes
