"""What MISA and IRM each add to plain fitting."""

import math
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional

from unifilar._causal.misa.experience import Batch
from unifilar._causal.misa.networks import CODE, coarse, coarse_size, perceptron

_CLASSIFIER_RATE = 0.01
# Noise on the code that the classifier sees. Once it is sure, its entropy has no slope to follow.
_BLUR = 0.5


class Separation(nn.Module):
    """Gives each environment its own code, and keeps the shared one from telling them apart."""

    def __init__(self, shape: tuple[int, ...], actions: int, members: int) -> None:
        super().__init__()
        size = coarse_size(shape)
        self._actions, self._members = actions, members
        # A linear encoder for each environment, and linear dynamics for each of its actions.
        self.encoders = nn.Linear(size, members * CODE)
        self.moves = nn.Embedding(members * actions, (CODE + 1) * CODE)
        nn.init.zeros_(self.moves.weight)
        self.decoder = perceptron(2 * CODE, size)
        self.classifier = perceptron(CODE, members)

    def losses(
        self, batch: Batch, scaled: Tensor, codes: Tensor, predicted: Tensor
    ) -> dict[str, Tensor]:
        """``scaled`` is the observations before, then after. The classifier takes a step too."""
        before, after = coarse(scaled).chunk(2)
        own, own_following = (self._own_code(one, batch.environments) for one in (before, after))
        moves = self.moves(batch.environments * self._actions + batch.actions)
        moves = moves.view(-1, CODE + 1, CODE)
        own_predicted = own + (own[:, None] @ moves[:, :-1])[:, 0] + moves[:, -1]
        restored = self.decoder(torch.cat([predicted, own_predicted], dim=1))
        blurred = codes + _BLUR * torch.randn_like(codes)
        classifier = self._train_classifier(blurred.detach(), batch.environments)
        guesses = self.classifier(blurred).log_softmax(dim=1)
        return {
            "private_dynamics": functional.mse_loss(own_predicted, own_following),
            "reconstruction": functional.mse_loss(restored, after),
            # How far the classifier's entropy is below its most.
            "confusion": math.log(self._members) + (guesses.exp() * guesses).sum(dim=1).mean(),
            "classifier": classifier,
        }

    def _own_code(self, observations: Tensor, environments: Tensor) -> Tensor:
        every = self.encoders(observations).view(-1, self._members, CODE)
        own = every.take_along_dim(environments[:, None, None], dim=1)[:, 0]
        return functional.layer_norm(own, (CODE,))

    @cached_property
    def _optimiser(self) -> torch.optim.Adam:
        return torch.optim.Adam(self.classifier.parameters(), _CLASSIFIER_RATE, fused=True)

    def _train_classifier(self, codes: Tensor, environments: Tensor) -> Tensor:
        loss = functional.cross_entropy(self.classifier(codes), environments)
        self._optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self._optimiser.step()
        return loss.detach()


def irm_penalty(risk: Tensor, ones: Tensor, environments: Tensor) -> Tensor:
    """The squared slope of each environment's mean risk in a multiplier of the outputs, averaged.

    It is the mean product over pairs of different rows, since squaring a batch's mean is biased.
    """
    (slopes,) = torch.autograd.grad(risk, ones, create_graph=True)
    belongs = functional.one_hot(environments).to(slopes.dtype)
    counts, sums, squares = belongs.sum(dim=0), slopes.T @ belongs, (slopes**2).T @ belongs
    return ((sums**2 - squares) / (counts * (counts - 1)).clamp(min=1)).mean()
