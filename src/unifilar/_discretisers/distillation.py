"""Training a discrete bottleneck to keep the encoder's predictions (Equation 7)."""

import numpy as np
import torch
from sklearn.metrics import pairwise_distances_argmin
from torch import Tensor, nn
from torch.nn import functional

from unifilar._discretisers.base import Found, Histories, minimised
from unifilar._models.encoder import Heads
from unifilar._types import Floats, Ints

_UPDATES = 1_500
_BATCH = 256
_RATE = 0.005
_MAX_CODES = 512
_CHUNK = 20_000
_RIDGE = 0.1


class Bottleneck(nn.Module):
    def forward(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """The states rebuilt from their codes, and any loss of the quantiser's own."""
        raise NotImplementedError

    def codes(self, states: Tensor) -> Tensor:
        """One integer for each state."""
        raise NotImplementedError


def distillation_loss(teacher: list[Tensor], student: list[Tensor]) -> Tensor:
    """The mean KL divergence from the teacher's heads to the student's, each (n, classes)."""
    divergences = [
        functional.kl_div(learned, taught, reduction="batchmean", log_target=True)
        for taught, learned in zip(teacher, student, strict=True)
    ]
    return torch.stack(divergences).sum()


def distil(bottleneck: Bottleneck, histories: Histories, rng: np.random.Generator) -> Found:
    """Train offline, as the paper advises, and build the machine of the codes."""
    encoder, log = histories.encoder, histories.log
    device, width = encoder.parts.device, histories.hidden.shape[1]
    centre, whitening = histories.hidden.mean(axis=0), _whitening(histories.hidden)
    student = Heads(width, encoder.sizes).to(device)
    bottleneck.to(device)
    optimiser = torch.optim.Adam([*bottleneck.parameters(), *student.parameters()], fused=True)

    def standardised(states: Floats) -> Tensor:
        return torch.as_tensor((states - centre) @ whitening, device=device)

    followed = np.flatnonzero(~log.opens[1:])
    for update in range(_UPDATES):
        batch = followed[rng.integers(len(followed), size=_BATCH)]
        parts = encoder.parts[torch.as_tensor(log.letters[batch + 1], device=device)]
        with torch.no_grad():
            taught = encoder.heads(torch.as_tensor(histories.hidden[batch], device=device), parts)
        states = standardised(histories.hidden[batch])
        rebuilt, own_loss = bottleneck(states)
        # The next step alone does not need what matters later; rebuilding the state keeps that.
        loss = distillation_loss(taught, student(rebuilt, parts)) + own_loss
        loss = loss + functional.mse_loss(rebuilt, states)
        optimiser.param_groups[0]["lr"] = _RATE * min(1, 2 * (1 - update / _UPDATES))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    with torch.no_grad():
        chunks = np.array_split(histories.hidden, 1 + len(log) // _CHUNK)
        codes = torch.cat([bottleneck.eval().codes(standardised(chunk)) for chunk in chunks])
    every_code = codes.cpu().numpy()
    found = minimised(histories, _commonest(every_code, histories.hidden))
    return found._replace(states_before_minimising=len(np.unique(every_code)))


def _whitening(hidden: Floats) -> Floats:
    """Evens out the leading directions, since a fact like holding a key has little variance."""
    variances, axes = np.linalg.eigh(np.cov(hidden[:: 1 + len(hidden) // _CHUNK], rowvar=False))
    whitening: Floats = axes / np.sqrt(variances + _RIDGE * variances.mean() + 1e-12)
    return whitening.astype(np.float32)


def _commonest(codes: Ints, hidden: Floats) -> Ints:
    """Give each state whose code is too rare to keep the kept code that lies nearest."""
    values, counts = np.unique(codes, return_counts=True)
    kept = values[np.argsort(-counts, kind="stable")[:_MAX_CODES]]
    rare = ~np.isin(codes, kept)
    if rare.any():
        centres = np.array([hidden[codes == code].mean(axis=0) for code in kept])
        codes = codes.copy()
        codes[rare] = kept[pairwise_distances_argmin(hidden[rare], centres)]
    return codes
