"""The agents' losses, as pure functions."""

import torch
from torch import Tensor
from torch.nn import functional


def q_targets(
    rewards: Tensor, ends: Tensor, onward: Tensor, discount: float, traces: Tensor
) -> Tensor:
    """Q(λ) targets for steps of shape (time, batch). With no traces, they are r + γ Q(s').

    ``onward[t]`` is the value of the state after step t. ``traces[t]`` is λ where the episode went
    on from there by the best action, and otherwise 0 (Watkins, 1989). Only an ending stops the
    sum: an episode that was cut off would have gone on.
    """
    weights = discount * ~ends
    traced = weights * traces
    traced[-1] = 0
    targets = rewards + (weights - traced) * onward
    rows, carries = targets.unbind(), traced.unbind()
    for time in reversed(range(len(rows) - 1)):
        rows[time].addcmul_(carries[time], rows[time + 1])
    return targets


def double_q_values(online: Tensor, target: Tensor) -> Tensor:
    """The target network's value of the online network's choice, from Q-values (..., actions)."""
    return target.gather(-1, online.argmax(dim=-1, keepdim=True))[..., 0]


def regrets(online: Tensor, target: Tensor, actions: Tensor) -> Tensor:
    """How far each action's value lies below the best one's, by the target network.

    Taking a share of it off the target is advantage learning (Baird, 1999). It widens the gaps
    between actions and leaves the best one's value alone.
    """
    return double_q_values(online, target) - target.gather(-1, actions[..., None])[..., 0]


def two_hot(values: Tensor, bins: int) -> Tensor:
    """Each value in [-1, 1] as weights on its two nearest bins, whose mean it is: (n, bins)."""
    places = (values.clamp(-1, 1)[:, None] + 1) * (bins - 1) / 2
    return functional.relu(1 - (places - torch.arange(bins, device=values.device)).abs())
