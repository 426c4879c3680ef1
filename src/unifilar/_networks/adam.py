"""Torch's Adam without its class, whose first use loads a compiler: seconds, and 70 MB."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

_PARTS = ("exp_avg", "exp_avg_sq", "step")


class Adam:
    """Weight decay is decoupled, as in AdamW. A weight with no gradient is left alone."""

    def __init__(self, beta2: float = 0.999) -> None:
        self._beta2 = beta2
        # Under torch's name, which its GradScaler reads.
        self.param_groups: list[dict[str, Any]] = []
        # By each weight's place among all, and under the names that checkpoints keep.
        self._moments: dict[int, dict[str, Tensor]] = {}

    def add(
        self, weights: Iterable[Tensor], rate: float, eps: float = 1e-8, weight_decay: float = 0.0
    ) -> "Adam":
        group = {"params": list(weights), "rate": rate, "eps": eps, "weight_decay": weight_decay}
        self.param_groups.append(group)
        return self

    @property
    def weights(self) -> list[Tensor]:
        return [weight for group in self.param_groups for weight in group["params"]]

    def zero_grad(self) -> None:
        for weight in self.weights:
            weight.grad = None

    @torch.no_grad()
    def step(self, pace: float | Tensor = 1.0) -> None:
        """At this share of each rate."""
        first = 0
        for group in self.param_groups:
            moved = {n: x for n, x in enumerate(group["params"], first) if x.grad is not None}
            first += len(group["params"])
            for number in moved.keys() - self._moments.keys():
                self._moments[number] = _at_rest(moved[number])
            means, squares, steps = ([self._moments[n][part] for n in moved] for part in _PARTS)
            adam(
                list(moved.values()),
                [weight.grad for weight in moved.values()],
                means,
                squares,
                [],
                steps,
                fused=True,
                decoupled_weight_decay=True,
                amsgrad=False,
                maximize=False,
                beta1=0.9,
                beta2=self._beta2,
                lr=group["rate"] * pace,
                weight_decay=group["weight_decay"],
                eps=group["eps"],
            )

    def moments(self) -> dict[int, dict[str, Tensor]]:
        return dict(sorted(self._moments.items()))

    def restore(self, moments: dict[int, dict[str, Tensor]]) -> None:
        """The moments take their weights' memory layout, which the fused kernel requires."""
        weights = self.weights
        self._moments = {
            number: {part: x.copy_(parts[part]) for part, x in _at_rest(weights[number]).items()}
            for number, parts in moments.items()
        }


def _at_rest(weight: Tensor) -> dict[str, Tensor]:
    zeros = (
        torch.zeros_like(weight),
        torch.zeros_like(weight),
        torch.zeros((), device=weight.device),
    )
    return dict(zip(_PARTS, zeros, strict=True))
