"""Playing the environments of a family, and keeping the steps."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from unifilar._core import InputError, Ints
from unifilar._data import check_observed
from unifilar._envs import ForeignEnv, is_picture, underlying

# From an observation, and from what the task itself shows, to the number of an action.
Policy = Callable[[Any, Any], int]


class Step(NamedTuple):
    before: Any
    action: int
    reward: float
    ends: bool
    # Whether the episode stops here, by an ending or a time-out.
    stops: bool
    after: Any
    # The policy's own choice, which chance may have replaced.
    advice: int
    environment: int


class Batch(NamedTuple):
    """The fields of ``Step``, for many steps."""

    before: Tensor
    actions: Tensor
    rewards: Tensor
    ends: Tensor
    stops: Tensor
    after: Tensor
    advice: Tensor
    environments: Tensor

    def at(self, rows: Ints | slice, device: torch.device | None = None) -> "Batch":
        index = rows if isinstance(rows, slice) else torch.from_numpy(rows)
        return Batch(*(part[index].to(device) for part in self))


def batch_of(steps: Iterable[Step]) -> Batch:
    kept = []
    for step in steps:
        kept.append(step)
        check_observed(2 * len(kept) * step.before.size)
    columns = (torch.from_numpy(np.array(column)) for column in zip(*kept, strict=True))
    return Batch(*(x.float() if x.is_floating_point() else x for x in columns))


def judged_outcome(data: Batch) -> int:
    """The reward, or the ending in a task whose reward never changes."""
    return 0 if data.rewards.min() < data.rewards.max() else 1


class Member:
    """One environment of a family."""

    def __init__(self, env: gymnasium.Env[Any, Any], number: int) -> None:
        self.env, self.number, self.played = env, number, ForeignEnv(env)
        space = env.observation_space
        if not space.is_np_flattenable:
            raise InputError(f"observations of the kind {type(space).__name__} are not supported")
        self.shape: tuple[int, ...] = (spaces.flatdim(space),)
        if is_picture(space):
            self.shape = space.shape or ()
        self.actions = len(self.played.actions)

    def steps(
        self, policy: Policy, epsilon: Callable[[], float], rng: np.random.Generator
    ) -> Iterator[Step]:
        """Episode after episode, for ever."""
        while True:
            raw = self.played.reset(seed=int(rng.integers(2**31)))[0]
            before, length = self.numbers(raw), self.played.usual_length
            for time in range(1, length + 1):
                advice = policy(before, underlying(self.env, raw))
                action = int(rng.integers(self.actions)) if rng.random() < epsilon() else advice
                raw, reward, ends, cut, _ = self.played.step(action)
                after, stops = self.numbers(raw), ends or cut or time == length
                yield Step(before, action, reward, ends, stops, after, advice, self.number)
                before = after
                if stops:
                    break

    def episodes(
        self, policy: Policy, epsilon: float, count: int, rng: np.random.Generator
    ) -> Iterator[Step]:
        for step in self.steps(policy, lambda: epsilon, rng):
            yield step
            count -= step.stops
            if not count:
                return

    def numbers(self, observation: Any) -> Any:
        """A copy, since an environment may reuse its buffer."""
        if len(self.shape) == 3:
            return np.array(observation)
        numbers = np.array(spaces.flatten(self.env.observation_space, observation), np.float32)
        if not np.isfinite(numbers).all():
            raise InputError("the environment showed a number that is not finite")
        return numbers
