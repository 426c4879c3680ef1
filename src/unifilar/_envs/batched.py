"""Vector environments of frames, which take and return one array for all of their copies."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np

from unifilar._core import Bools, Floats, Ints, Pixels, subseed
from unifilar._envs.screen import Screen


class StepBatch(NamedTuple):
    """One step of every copy. The first axis of each array is the copy."""

    # (num_envs, channels, height, width). A blank frame is all zeros.
    frames: Pixels
    rewards: Floats
    # Whether this is an episode's first observation, which follows no action.
    first: Bools
    terminated: Bools
    truncated: Bools
    # (num_envs, actions), true for each action that may be taken next.
    action_mask: Bools
    # 1 or 0 where the environment says whether the episode ended well, and otherwise NaN.
    success: Floats


class BatchedEnv(ABC):
    """Copies of an environment that step together: ``send`` starts a step, and ``recv`` ends it.

    The step after an episode's last one ignores its action and begins the next episode, as in
    Gymnasium's next-step autoreset. A learner therefore sees the observation at which an episode
    was truncated, and can bootstrap from it.
    """

    # What ``reset`` or ``recv`` returned last.
    current: StepBatch

    def __init__(self, num_envs: int, max_steps: int) -> None:
        self.num_envs, self._max_steps = num_envs, max_steps

    @abstractmethod
    def reset(self, seeds: Sequence[int]) -> StepBatch:
        """Begin in each copy the episode that a single environment would play from that seed."""

    @abstractmethod
    def send(self, actions: Ints) -> None: ...

    @abstractmethod
    def recv(self) -> StepBatch: ...

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """Return the seeds and actions that lead to ``current``."""

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> int:
        """Replay a saved state, and return the number of episodes that did not repeat."""


class _Copy:
    """One environment of a ``ScreenBatch``, with the actions of its current episode."""

    def __init__(self, screen: Screen, max_steps: int, seed: int, episode: int = 0) -> None:
        self._screen, self._max_steps, self.seed = screen, max_steps, seed
        self.begin(episode)

    def begin(self, episode: int) -> None:
        self.episode, self.actions, self.done = episode, list[int](), False
        seed = subseed(self.seed, f"episode {episode}") if episode else self.seed
        self._observe(self._screen.reset(seed=seed)[0], 0.0, False, False, None)

    def step(self, action: int) -> None:
        if self.done:
            self.begin(self.episode + 1)
            return
        observation, reward, terminated, truncated, info = self._screen.step(action)
        self.actions.append(action)
        truncated = not terminated and (truncated or len(self.actions) == self._max_steps)
        self.done = terminated or truncated
        self._observe(observation, float(reward), terminated, truncated, info.get("success"))

    @property
    def checksum(self) -> int:
        return zlib.crc32(self.row[0].tobytes())

    def _observe(
        self, observation: Any, reward: float, terminated: bool, truncated: bool, success: Any
    ) -> None:
        screen = self._screen
        mask = np.ones(len(screen.action_names), bool) if screen.barred is None else ~screen.barred
        frame, outcome = screen.split(observation)[1], np.nan if success is None else float(success)
        self.row = frame, reward, not self.actions, terminated, truncated, mask, outcome


class ScreenBatch(BatchedEnv):
    """Any environments of frames. With ``threads``, they step between ``send`` and ``recv``."""

    def __init__(
        self, screens: Sequence[Screen], max_steps: int, threads: Executor | None = None
    ) -> None:
        super().__init__(len(screens), max_steps)
        self._screens, self._threads = screens, threads
        self._copies: list[_Copy] = []
        self._stepping: Iterable[None] = ()

    def reset(self, seeds: Sequence[int]) -> StepBatch:
        pairs = zip(self._screens, seeds, strict=True)
        self._copies = [_Copy(screen, self._max_steps, seed) for screen, seed in pairs]
        return self._gather()

    def send(self, actions: Ints) -> None:
        each = self._threads.map if self._threads else map
        self._stepping = each(_Copy.step, self._copies, actions.tolist())

    def recv(self) -> StepBatch:
        list(self._stepping)
        return self._gather()

    def state_dict(self) -> dict[str, Any]:
        return {"copies": [(x.seed, x.episode, list(x.actions), x.checksum) for x in self._copies]}

    def load_state_dict(self, state: dict[str, Any]) -> int:
        self._copies, cut_off = [], 0
        for screen, saved in zip(self._screens, state["copies"], strict=True):
            seed, episode, actions, checksum = saved
            copy = _Copy(screen, self._max_steps, seed, episode)
            for action in actions:
                if not copy.done and (screen.barred is None or not screen.barred[action]):
                    copy.step(action)
            if (copy.actions, copy.checksum) != (actions, checksum):
                copy.begin(episode + 1)
                cut_off += 1
            self._copies.append(copy)
        self._gather()
        return cut_off

    def _gather(self) -> StepBatch:
        self.current = StepBatch(*map(np.array, zip(*(x.row for x in self._copies), strict=True)))
        return self.current
