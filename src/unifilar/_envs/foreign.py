"""Any Gymnasium environment with discrete actions."""

import json
import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

from unifilar._core import InputError, limits
from unifilar._envs.base import Environment
from unifilar._envs.layers import layers_of
from unifilar._envs.masks import MaskReader

# Where an episode is cut off, if the environment declares no limit.
USUAL_FOREIGN_LENGTH = 1_000
_LONGEST_OWN_LIMIT = 100_000
# More whole numbers than this in one observation are a picture rather than a name.
_SPELLED_OUT = 16


class ForeignEnv(Environment):
    """Passes on observations, rewards and endings, but not ``info``: it may hold true states."""

    foreign = True

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"a {type(env).__name__} is not a single Gymnasium environment")
        self.env, self.observation_space = env, env.observation_space
        self.actions = _actions(env.action_space)
        self.action_space = spaces.Discrete(len(self.actions))  # type: ignore[assignment]
        self.action_names = tuple(map(_spelled, self.actions))
        self._split = self._split_by_space
        inner = env.unwrapped
        if isinstance(inner, Environment) and inner.action_space == env.action_space:
            self.action_names = inner.action_names
        if isinstance(inner, Environment) and inner.observation_space == env.observation_space:
            self._split = inner.split
        self.spec = env.spec
        self.time_limit = _time_limit(env)
        self.usual_length = self.time_limit or USUAL_FOREIGN_LENGTH
        self.masks = MaskReader(env, len(self.actions))
        self._steps = self._cut_off = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._cut_off, self._steps = self.episodes_cut_off, 0
        observation, info = self.env.reset(seed=seed)
        self._read_mask(observation, info)
        return observation, {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, paid, terminated, truncated, info = self.env.step(self.actions[action])
        self._steps = 0 if terminated or truncated else self._steps + 1
        if not (terminated or truncated):
            self._read_mask(observation, info)
        return observation, reward_of(paid), bool(terminated), bool(truncated), {}

    @property
    def episodes_cut_off(self) -> int:
        """How many episodes were left unfinished at the default length, for want of a limit."""
        return self._cut_off + (self.time_limit is None and self._steps == self.usual_length)

    def split(self, observation: Any) -> tuple[str | None, Any]:
        return self._split(observation)

    def name_of(self, action: Any) -> str | None:
        """Of an action as the wrapped environment takes it."""
        for known, name in zip(self.actions, self.action_names, strict=True):
            if np.array_equal(known, action):
                return name
        raise InputError(f"{action!r} is not in {self.env.action_space}")

    def _read_mask(self, observation: Any, info: Any) -> None:
        self.barred = self.masks.barred(observation, info)
        if self.barred is not None and self.barred.all():
            raise InputError("the environment's action mask allows nothing, yet it has not ended")

    def _split_by_space(self, observation: Any) -> tuple[str | None, Any]:
        words, numbers = [], []
        for key, space, value in leaves(self.observation_space, observation, ""):
            if isinstance(space, spaces.Box) or math.prod(space.shape or ()) > _SPELLED_OUT:
                numbers.append(np.ravel(value))
            else:
                words.append(f"{key}={_spelled(value)}" if key else _spelled(value))
        # Joining copies, which matters where an environment reuses its buffer.
        return ", ".join(words), np.concatenate(numbers) if numbers else None


def _time_limit(env: gymnasium.Env[Any, Any]) -> int | None:
    """Return the most steps that an episode can take, if the environment declares that."""
    wrapped = [x._max_episode_steps for x in layers_of(env) if isinstance(x, TimeLimit)]
    declared = min(wrapped, default=env.spec.max_episode_steps if env.spec else None)
    return declared or _own_time_limit(env.unwrapped)


def _own_time_limit(env: Any) -> int | None:
    """Some environments end their episodes themselves, without Gymnasium's ``TimeLimit``."""
    if hasattr(env, "ale") and hasattr(env, "_frameskip"):
        frames = env.ale.getInt("max_num_frames_per_episode")
        return math.ceil(frames / np.min(env._frameskip)) or None
    # MiniGrid and many others keep it here. The name could mean something else, so it only ever
    # makes episodes longer.
    steps = getattr(env, "max_steps", None)
    longer = isinstance(steps, int) and USUAL_FOREIGN_LENGTH < steps <= _LONGEST_OWN_LIMIT
    return steps if longer else None


def reward_of(paid: Any) -> float:
    reward = float(np.asarray(paid).item()) if not isinstance(paid, float) else paid
    if not math.isfinite(reward):
        raise InputError(f"the environment paid a reward of {reward}")
    return float(reward) + 0.0


def _actions(space: spaces.Space[Any]) -> list[Any]:
    if isinstance(space, spaces.Discrete):
        _check_actions(int(space.n))
        return list(range(int(space.start), int(space.start + space.n)))
    if isinstance(space, spaces.MultiDiscrete):
        ranges = [range(s, s + n) for s, n in zip(space.start.flat, space.nvec.flat, strict=True)]
    elif isinstance(space, spaces.MultiBinary):
        ranges = [range(2)] * math.prod(space.shape)
    else:
        kind = (
            "continuous" if isinstance(space, spaces.Box) else "neither Discrete nor MultiDiscrete"
        )
        raise InputError(
            f"this environment's actions are {kind} ({space}), and a machine needs a finite set "
            "of them. Wrap it so that it offers a few chosen actions"
        )
    _check_actions(math.prod(map(len, ranges)))
    return [np.array(one, space.dtype).reshape(space.shape) for one in product(*ranges)]


def _check_actions(count: int) -> None:
    if count > limits.MAX_ACTIONS:
        raise InputError(
            f"this environment has {count:,} actions; the limit is {limits.MAX_ACTIONS:,}"
        )


def leaves(space: Any, value: Any, key: str) -> Iterator[tuple[str, spaces.Space[Any], Any]]:
    if isinstance(space, spaces.Dict):
        for name, part in space.spaces.items():
            yield from leaves(part, value[name], f"{key}.{name}" if key else str(name))
    elif isinstance(space, spaces.Tuple):
        for part, item in zip(space.spaces, value, strict=True):
            yield from leaves(part, item, key)
    elif isinstance(space, spaces.Graph | spaces.Sequence | spaces.OneOf):
        raise InputError(f"observations of the kind {type(space).__name__} are not supported")
    else:
        yield key, space, value


def _spelled(value: Any) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if "," in value or not value else value
    if isinstance(value, int | np.integer) or np.ndim(value) == 0:
        return str(int(value))
    return "(" + " ".join(str(int(x)) for x in np.ravel(value)) + ")"
