"""A replay that is a ring of shape (time, environment) on the device."""

import math

import numpy as np
import torch
from torch import Tensor

from unifilar._agents.batched.steps import SIGNAL_COLUMNS
from unifilar._agents.common.algorithm import Task, Weights
from unifilar._agents.common.state import Stateful
from unifilar._agents.neural.frames import check_host_memory
from unifilar._core import Ints, Pixels


class RingReplay(Stateful):
    """Row t holds what each environment showed, and the recurrent state from before it.

    A sequence may cross from one episode into the next, since a flag marks each first step.
    """

    # A checkpoint writes the rows in pieces.
    changing = "written"

    def __init__(self, task: Task, rows: int, num_envs: int, state_size: int, device: str) -> None:
        self.capacity, self.num_envs, self.written = rows, num_envs, 0
        columns = {
            "frames": (task.shape, torch.uint8),
            "signals": ((SIGNAL_COLUMNS + task.actions,), torch.float32),
            "states": ((state_size,), torch.float16),
        }
        self.row_bytes = num_envs * sum(math.prod(x) * y.itemsize for x, y in columns.values())
        if device == "cpu":
            check_host_memory(rows * self.row_bytes, "dqn.buffer_size")
        self._columns = {
            name: torch.empty((rows, num_envs, *shape), dtype=dtype, device=device)
            for name, (shape, dtype) in columns.items()
        }

    def __len__(self) -> int:
        return min(self.written, self.capacity)

    @property
    def oldest(self) -> int:
        """The first write that is still kept. Writes count from 0."""
        return self.written - len(self)

    @property
    def device(self) -> str:
        return str(self._columns["frames"].device)

    def add(self, frames: Tensor, signals: Tensor, states: Tensor) -> None:
        for column, values in zip(self._columns.values(), (frames, signals, states), strict=True):
            column[self.written % self.capacity].copy_(values)
        self.written += 1

    def draw_starts(self, count: int, length: int, rng: np.random.Generator) -> Ints:
        """Return the first row and the environment of uniformly drawn sequences: (2, count)."""
        writes = rng.integers(self.oldest, self.written - length, count, endpoint=True)
        return np.array([writes % self.capacity, rng.integers(self.num_envs, size=count)])

    def sequences(self, starts: Tensor, length: int) -> tuple[Tensor, Tensor, Tensor]:
        """Return frames and signals of shape (length, count, ...), and the states before them."""
        rows, envs = starts
        times = (rows + torch.arange(length, device=rows.device)[:, None]) % self.capacity
        frames, signals, states = self._columns.values()
        return frames[times, envs], signals[times, envs], states[rows, envs].float()

    def some_frames(self, count: int, rng: np.random.Generator) -> Pixels:
        frames = self._columns["frames"][: len(self)].flatten(0, 1)
        return frames[torch.from_numpy(rng.permutation(len(frames))[:count])].cpu().numpy()

    def piece(self, start: int, stop: int) -> Weights:
        rows = torch.arange(start, stop) % self.capacity
        return {name: column[rows].cpu().numpy() for name, column in self._columns.items()}

    def load_piece(self, start: int, stop: int, piece: Weights) -> None:
        rows = torch.arange(start, stop) % self.capacity
        for name, column in self._columns.items():
            column[rows] = torch.tensor(piece[name], device=column.device)
