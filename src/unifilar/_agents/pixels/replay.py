"""The latest frames that an agent has seen, each kept once, as bytes."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from unifilar._agents.common.algorithm import Recorder
from unifilar._agents.common.priorities import Priorities
from unifilar._agents.common.replay import NOWHERE
from unifilar._agents.common.wrappers import Follower, View
from unifilar._core import Bools, Floats, Ints
from unifilar._envs import Environment

Shape = tuple[int, int, int]

ROW = np.dtype(
    [
        # The action's number plus 1, or 0 at an episode's opening.
        ("action", np.int16),
        ("reward", np.float32),
        ("ends", bool),
        ("shown", bool),
        ("previous", np.int32),
        ("following", np.int32),
    ]
)


class Clip(NamedTuple):
    """Stretches of episodes, side by side: (time, batch). Past its end, a stretch is all zeros."""

    positions: Ints
    actions: Ints
    # Clipped to [-1, 1]. Returns are reported from the arena, which has the raw ones.
    rewards: Floats
    ends: Bools
    # False for a blank frame.
    shown: Bools
    # Only those that are shown, in the order of ``np.flatnonzero(shown)``.
    frames: Tensor


class FrameReplay:
    """A ring of steps, each linked to its neighbours in its own episode."""

    def __init__(self, capacity: int, shape: Shape, memory_size: int, device: str = "cpu") -> None:
        self.capacity = capacity
        self.frames = torch.empty((capacity + 1, *shape), dtype=torch.uint8, device=device)
        self.rows = np.zeros(capacity + 1, ROW)
        # What the agent carried to each position, before taking it in.
        self.memories = np.zeros((capacity + 1, memory_size), np.float16)
        self.priorities = Priorities(capacity + 1)
        self.top_priority = 1.0
        # ``written`` counts the openings too.
        self.steps = self.written = 0

    def open(self, symbol: int, numbers: Any) -> int:
        return self._append(numbers, 0, 0.0, False, NOWHERE)

    def add(
        self, previous: int, action: int, symbol: int, numbers: Any, reward: float, ends: bool
    ) -> int:
        position = self._append(numbers, action + 1, min(max(reward, -1), 1), ends, previous)
        self.rows["following"][previous] = position
        self.steps += 1
        return position

    @property
    def oldest(self) -> int:
        """The first write that is still kept. Writes count from 0."""
        return max(0, self.written - self.capacity)

    def positions_of(self, first: int, stop: int) -> Ints:
        """Where these writes went."""
        return np.arange(first, stop) % self.capacity + 1

    def written_from(self, first: int) -> Ints:
        return self.positions_of(max(first, self.oldest), self.written)

    def clip(self, positions: Ints) -> Clip:
        rows = self.rows[positions]
        actions, rewards, ends, shown = (
            np.ascontiguousarray(rows[name]) for name in ("action", "reward", "ends", "shown")
        )
        wanted = torch.from_numpy(positions[shown]).to(self.frames.device)
        frames = self.frames.index_select(0, wanted)
        return Clip(positions, actions.astype(np.int64), rewards, ends, shown, frames)

    def ending_at(self, positions: Ints, steps: int) -> Ints:
        """Stretches of up to so many steps, and the position before them: (time, batch).

        One that would begin before its episode does begins with it, and goes on further.
        """
        chain = [self._walk(positions, "previous", np.full(len(positions), steps))]
        while len(chain) <= steps and (following := self.rows["following"][chain[-1]]).any():
            chain.append(following)
        return np.array(chain, np.int64)

    def sample(self, count: int, burn_in: int, length: int, rng: np.random.Generator) -> Ints:
        """Draws steps by priority. Each lies anywhere in its stretch, but after the burn-in."""
        drawn = self.priorities.draw((np.arange(count) + rng.random(count)) / count)
        last = self._walk(drawn, "following", rng.integers(length, size=count))
        return self.ending_at(last, burn_in + length)

    def prioritise(self, positions: Ints, priorities: Floats) -> None:
        self.priorities.set(positions, priorities)
        self.top_priority = max(self.top_priority, float(priorities.max()))

    def _walk(self, positions: Ints, link: str, steps: Ints) -> Ints:
        links = self.rows[link]
        for step in range(steps.max()):
            linked = links[positions]
            positions = np.where((linked != NOWHERE) & (step < steps), linked, positions)
        return positions

    def _append(self, frame: Any, action: int, reward: float, ends: bool, previous: int) -> int:
        position = self.written % self.capacity + 1
        self.written += 1
        # The step that followed the overwritten one has now lost its past.
        self.rows["previous"][self.rows["following"][position]] = NOWHERE
        self.frames[position] = torch.from_numpy(frame)
        self.rows[position] = action, reward, ends, frame.any(), previous, NOWHERE
        self.priorities.set(position, self.top_priority if action else 0.0)
        return position


class FrameView(View):
    """Shows the frame as it is."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(1)
        self._shape = shape

    def follower(self, environment: Environment) -> Follower:
        return lambda raw, frame: ("", frame)

    def scratch_replay(self, copies: int) -> Recorder:
        # In one round, a copy may both end an episode and open the next.
        return FrameReplay(4 * copies, self._shape, 0)
