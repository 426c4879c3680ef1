"""The agents' losses, as pure functions."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unifilar._core import Bools, Floats, Ints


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


def allowed(values: Tensor, barred: Tensor, fill: float = -torch.inf) -> Tensor:
    """Values (..., actions), with the barred ones filled. Without masks, ``barred`` is (..., 0)."""
    return values.masked_fill(barred, fill) if barred.shape[-1] else values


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


def n_step_returns(
    rewards: Floats, ends: Bools, lengths: Ints, discount: float, n: int
) -> tuple[Floats, Floats, Ints]:
    """For steps (time, batch): the summed rewards, the weight of what follows, and the last step.

    A sum stops early where its stretch does. Only an ending makes the weight 0: an episode that
    was cut off would have gone on. Rewards past a stretch's length must be 0.
    """
    times = np.arange(len(rewards))[:, None]
    last = np.minimum(times + n, lengths) - 1
    ahead = times.T - times
    sums = np.where((ahead >= 0) & (ahead < n), discount ** np.maximum(ahead, 0), 0) @ rewards
    weights = discount ** np.maximum(last - times + 1, 0) * ~np.take_along_axis(ends, last, axis=0)
    return sums.astype(np.float32), weights.astype(np.float32), last


def projected(chances: Tensor, sums: Tensor, weights: Tensor, atoms: Tensor) -> Tensor:
    """The distribution of sum + weight × value, put back on the atoms (Bellemare et al., eq. 7).

    ``chances`` is (n, atoms). Each moved atom is shared between its two neighbours.
    """
    moved = sums[:, None] + weights[:, None] * atoms
    places = ((moved - atoms[0]) / (atoms[1] - atoms[0])).clamp(0, len(atoms) - 1)
    below = places.floor().clamp(max=len(atoms) - 2)
    above_shares = chances * (places - below)
    result = torch.zeros_like(chances).scatter_add_(1, below.long(), chances - above_shares)
    return result.scatter_add_(1, below.long() + 1, above_shares)


def divergences(targets: Tensor, log_chances: Tensor) -> Tensor:
    """KL(target ‖ prediction) for each row of (n, atoms)."""
    return functional.kl_div(log_chances, targets, reduction="none").sum(dim=-1)


def gaussian_log_density(x: Tensor, mean: Tensor, spread: Tensor) -> Tensor:
    """Of independent normals along the last axis, less a constant that cancels in a ratio."""
    return (-0.5 * ((x - mean) / spread).square() - spread.log()).sum(dim=-1)


def resampled(log_weights: Tensor, offsets: Tensor) -> Tensor:
    """Systematic resampling: each particle's ancestor, from (batch, particles) and (batch, 1)."""
    count = log_weights.shape[1]
    places = (torch.arange(count, device=offsets.device) + offsets) / count
    return torch.searchsorted(log_weights.softmax(dim=1).cumsum(dim=1), places).clamp(max=count - 1)


def actor_critic_losses(
    logits: Tensor, values: Tensor, actions: Tensor, returns: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """A2C's policy loss, value loss and entropy, each a mean over steps."""
    log_chances, advantages = logits.log_softmax(dim=-1), returns - values
    taken = log_chances.gather(1, actions[:, None])[:, 0]
    entropy = -(log_chances.exp() * log_chances).sum(dim=-1)
    return -(advantages.detach() * taken).mean(), advantages.square().mean(), entropy.mean()
