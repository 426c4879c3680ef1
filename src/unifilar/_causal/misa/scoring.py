"""Judging a learner by rewards, actions and returns. A collapsed code would predict itself."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from unifilar._causal.misa.algorithm import Learner
from unifilar._causal.misa.experience import Batch
from unifilar._causal.misa.result import ModelBound

HORIZON = 3
_CHUNK, _MATCHED = 2_000, 500


def model_error(learner: Learner, data: Batch, outcome: int) -> float:
    """Of predictions from one observation, up to ``HORIZON`` steps on, over the true variance."""
    with torch.no_grad():
        codes, truth = _codes(learner, data.before), learner.true_outcome(data)[:, outcome]
        actions, stops = data.actions.to(learner.device), data.stops.to(learner.device)
        rows, errors = torch.arange(len(codes), device=learner.device), []
        for _ in range(HORIZON):
            following = learner.dynamics(codes, actions[rows])
            errors.append(
                learner.outcome(codes, actions[rows], following)[:, outcome] - truth[rows]
            )
            goes_on = ~stops[rows] & (rows + 1 < len(actions))
            rows, codes = rows[goes_on] + 1, following[goes_on]
    return float(torch.cat(errors).square().mean() / (float(truth.var()) or 1))


def disagreement(learner: Learner, data: Batch) -> float:
    with torch.no_grad():
        chosen = learner.head(_codes(learner, data.before)).argmax(dim=1).cpu()
    return float((chosen != data.advice).float().mean())


def mean_return(data: Batch) -> float:
    """Of whole episodes."""
    return float(data.rewards.double().sum() / data.stops.sum())


def model_bound(
    learner: Learner, training: Batch, unseen: Batch, rng: np.random.Generator
) -> ModelBound:
    with torch.no_grad():
        (codes, errors), (new_codes, new_errors) = (_steps(learner, x) for x in (training, unseen))
        count = min(_MATCHED, len(codes), len(new_codes))
        rows, new_rows = (rng.permutation(len(one))[:count] for one in (codes, new_codes))
        distances = torch.cdist(codes[rows], new_codes[new_rows]).cpu().numpy()
        wasserstein = float(distances[linear_sum_assignment(distances)].mean())
        slopes = torch.func.vmap(torch.func.jacrev(learner.dynamics))(
            codes[rows], training.actions[rows].to(learner.device)
        )
    delta, lipschitz = float(errors.max()), float(torch.linalg.matrix_norm(slopes, 2).max())
    return ModelBound(
        delta=delta,
        lipschitz=lipschitz,
        wasserstein=wasserstein,
        bound=delta + 2 * lipschitz * wasserstein,
        measured=float(new_errors.mean()),
    )


def _codes(learner: Learner, observations: Tensor) -> Tensor:
    return torch.cat([learner.encode(chunk) for chunk in torch.split(observations, _CHUNK)])


def _steps(learner: Learner, data: Batch) -> tuple[Tensor, Tensor]:
    """Each step's code, and how far its predicted next code is from the encoded one."""
    codes = _codes(learner, data.before)
    predicted = learner.dynamics(codes, data.actions.to(learner.device))
    return codes, (predicted - _codes(learner, data.after)).norm(dim=1)
