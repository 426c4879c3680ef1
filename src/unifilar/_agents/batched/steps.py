"""Steps as tensors, and their packed form, which crosses to the device in one copy."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from unifilar._core import Bools, Floats, Ints

# The columns of a packed step. The action mask follows them.
_ACTION, _REWARD, _FIRST, _TERMINATED, SIGNAL_COLUMNS = range(5)


class FrameSteps(NamedTuple):
    """Observations, with the action and reward that led to each. Shapes begin (time, batch)."""

    # Normalised, with shape (time, batch, channels, height, width).
    observations: Tensor
    # 0 for a blank frame, and otherwise 1.
    shown: Tensor
    # One-hot, and all zeros at an episode's first step.
    actions: Tensor
    rewards: Tensor
    first: Tensor
    terminated: Tensor
    # True for each action that may be taken next.
    action_mask: Tensor


def pack_signals(
    actions: Ints, rewards: Floats, first: Bools, terminated: Bools, action_mask: Bools
) -> Floats:
    """Return all of a step but its frame, as (batch, columns). Rewards are clipped to [-1, 1]."""
    columns = np.where(first, -1, actions), rewards.clip(-1, 1), first, terminated, action_mask
    return np.column_stack(columns).astype(np.float32)


def unpack_steps(
    frames: Tensor, observations: Tensor, signals: Tensor, action_ids: Tensor
) -> FrameSteps:
    return FrameSteps(
        observations=observations,
        shown=(frames.flatten(2).amax(dim=-1) > 0).float(),
        actions=(signals[..., _ACTION, None] == action_ids).float(),
        rewards=signals[..., _REWARD],
        first=signals[..., _FIRST],
        terminated=signals[..., _TERMINATED],
        action_mask=signals[..., SIGNAL_COLUMNS:] > 0,
    )
