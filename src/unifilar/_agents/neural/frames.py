"""A replay's frames as tensors, kept on the GPU where they fit."""

import math
import os
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

from unifilar._agents.common.replay import NOWHERE, Replay
from unifilar._core import Bools, Floats, InputError, Ints, Pixels

Shape = tuple[int, ...]
# Of a GPU's free memory, what a replay may take. The rest is for the networks.
_REPLAY_SHARE = 0.6


class Clip(NamedTuple):
    """Stretches of episodes, side by side: (time, batch). Past its end, a stretch is all zeros."""

    positions: Ints
    actions: Ints
    rewards: Floats
    ends: Bools
    # False for a blank frame.
    shown: Bools
    barred: Bools


class Sight(NamedTuple):
    """What the feature extractor reads of a clip, as arrays or as tensors."""

    actions: Any
    rewards: Any
    # The frames that are shown, and their rows in the flattened clip. ``real`` is 0 for padding.
    frames: Any
    rows: Any
    real: Any


class DeviceArray:
    """Bytes that a replay reads and writes like a NumPy array, wherever they lie."""

    def __init__(self, device: str, shape: Shape, dtype: DTypeLike) -> None:
        place = _place_for(math.prod(shape), torch.device(device))
        self._tensor = torch.empty(shape, dtype=torch.uint8, device=place)
        self._tensor[NOWHERE] = 0
        # Single frames wait here, to reach a GPU together.
        self._waiting: dict[int, Pixels] = {}

    @property
    def tensor(self) -> Tensor:
        if self._waiting:
            waiting, self._waiting = self._waiting, {}
            self[np.array(list(waiting))] = np.array(list(waiting.values()))
        return self._tensor

    def __getitem__(self, positions: Ints | int) -> Pixels:
        return self.tensor[positions].cpu().numpy()

    def __setitem__(self, positions: Ints | int, frames: Pixels) -> None:
        if isinstance(positions, int) and self._tensor.is_cuda:
            self._waiting[positions] = frames.copy()
        else:
            self.tensor[positions] = torch.as_tensor(frames, device=self._tensor.device)


def clip_of(replay: Replay, positions: Ints) -> Clip:
    actions, rewards, ends, shown = (
        replay.rows[x][positions] for x in ("actions", "rewards", "ends", "shown")
    )
    barred = replay.barred[positions]
    return Clip(positions, actions, rewards.astype(np.float32), ends, shown, barred)


def sight_of(replay: Replay, clip: Clip, *, fixed: bool = False) -> Sight:
    """If it is ``fixed``, its lists are as long as if every frame were shown."""
    size, rows = clip.shown.size * fixed, np.flatnonzero(clip.shown)
    kept = replay.numbers
    frames = kept.tensor if isinstance(kept, DeviceArray) else torch.from_numpy(kept)
    wanted = torch.from_numpy(padded(clip.positions[clip.shown], size))
    return Sight(
        clip.actions,
        clip.rewards,
        frames.index_select(0, wanted.to(frames.device, non_blocking=True)),
        padded(rows, size),
        padded(np.ones(len(rows), np.float32), size),
    )


def padded(values: NDArray[Any], size: int) -> NDArray[Any]:
    """With zeros, to at least so many rows."""
    longer = np.zeros((max(size, len(values)), *values.shape[1:]), values.dtype)
    longer[: len(values)] = values
    return longer


def _place_for(size: int, device: torch.device) -> str:
    """Where a replay of so many bytes is kept: on the device if it fits there."""
    if device.type == "cuda" and size <= _REPLAY_SHARE * torch.cuda.mem_get_info(device)[0]:
        return str(device)
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if size > memory:
        raise InputError(
            f"the replay needs {size / 1e9:.1f} GB, and this machine's memory is "
            f"{memory / 1e9:.1f} GB; lower rainbow.replay"
        )
    return "cpu"
