"""Families of Block MDPs: one task, seen differently in each environment."""

from typing import Any, Literal, SupportsFloat, get_args

import gymnasium
import numpy as np
from gymnasium import spaces
from PIL import Image

from unifilar._core import Floats, InputError, Pixels
from unifilar._envs.screen import shrunk

Variation = Literal["background", "viewpoint", "spurious", "shortcut"]
OF_NUMBERS: tuple[Variation, ...] = ("spurious", "shortcut")

USUAL_SIDE = 24
_SHORTCUT_ERROR = 0.02
_WIDEST_TURN = 60
# So that a picture still fits once it is turned.
_ZOOM = 0.72
_PATCHES, _BRIGHTEST, _TEXTURE = 4, 160, 30


class BlockMDP(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Environment number ``index`` of a family that is made from ``env``.

    - ``"background"`` paints over the commonest colour, in a way drawn from the seed and the index.
    - ``"viewpoint"`` turns the camera by 0°, 60°, 30°, 45°, 15° and so on.
    - ``"spurious"`` appends one variable times ``index + 1``, and the index itself.
    - ``"shortcut"`` appends the last reward, with an error of 2% times ``index + 1``. It tells much
      of the next one, unless the environment is ``misleading``, where the error is 100%.

    The first two show the last two pictures, as (side, side, 6) bytes. They take the observation if
    it is an RGB picture, and otherwise need ``render_mode="rgb_array"``.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        variation: Variation,
        index: int,
        *,
        seed: int = 0,
        side: int = USUAL_SIDE,
        misleading: bool = False,
    ) -> None:
        super().__init__(env)
        if variation not in get_args(Variation):
            raise InputError(f"the variation must be one of {', '.join(get_args(Variation))}")
        if index < 0 or seed < 0 or side < 1:
            raise InputError("the index and the seed must be at least 0, and the side at least 1")
        self._variation, self._index, self._side = variation, index, side
        self._chance = np.random.default_rng([seed, index])
        space = env.observation_space
        self._shows_pictures = is_picture(space) and (space.shape or ())[-1] == 3
        self._error = 1 if misleading else _SHORTCUT_ERROR * (index + 1)
        if variation in OF_NUMBERS:
            if self._shows_pictures or not space.is_np_flattenable:
                raise InputError("spurious variables need a task that observes a few numbers")
            size = spaces.flatdim(space)
            self._copied = int(np.random.default_rng(seed).integers(size))
            size += 2 if variation == "spurious" else 1
            self.observation_space = spaces.Box(-np.inf, np.inf, (size,), np.float32)
            return
        if not self._shows_pictures and env.render_mode != "rgb_array":
            raise InputError("to vary its pictures, make the task with render_mode='rgb_array'")
        self._backdrop = _backdrop(np.random.default_rng([seed, index]), side)
        self._floor: Pixels | None = None
        self.observation_space = spaces.Box(0, 255, (side, side, 6), np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._last: Pixels | None = None
        if seed is not None:
            self._chance = np.random.default_rng([seed, self._index])
        return self._seen(observation, 0), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self._seen(observation, float(reward)), reward, terminated, truncated, info

    def _seen(self, observation: Any, reward: float) -> Floats | Pixels:
        self._underlying = observation
        if self._variation in OF_NUMBERS:
            numbers = np.asarray(spaces.flatten(self.env.observation_space, observation))
            added: Any = (self._index + 1) * numbers[self._copied], self._index
            if self._variation == "shortcut":
                added = (reward * (1 + self._error * self._chance.normal()),)
            return np.append(numbers, added).astype(np.float32)
        picture = observation if self._shows_pictures else self._rendered()
        now = self._turned(picture) if self._variation == "viewpoint" else self._repainted(picture)
        before, self._last = now if self._last is None else self._last, now
        return np.concatenate([before, now], axis=2)

    def _rendered(self) -> Pixels:
        try:
            return np.asarray(self.env.render())
        except gymnasium.error.DependencyNotInstalled as error:
            raise InputError(f"this task cannot draw itself: {error}") from None

    def _repainted(self, picture: Pixels) -> Pixels:
        if self._floor is None:
            colours, counts = np.unique(picture.reshape(-1, 3), axis=0, return_counts=True)
            self._floor = colours[counts.argmax()]
        behind = (picture == self._floor).all(axis=2)
        share = shrunk(behind * np.uint8(255), self._side, self._side)[..., None] / 255
        change = share * (self._backdrop - self._floor)
        return np.asarray((shrunk(picture, self._side, self._side) + change).clip(0, 255), np.uint8)

    def _turned(self, picture: Pixels) -> Pixels:
        whole, inner = 2 * self._side, round(_ZOOM * self._side) * 2
        canvas = Image.new("RGB", (whole, whole))
        canvas.paste(Image.fromarray(shrunk(picture, inner, inner)), ((whole - inner) // 2,) * 2)
        turned = canvas.rotate(degrees_of(self._index), Image.Resampling.BILINEAR)
        return np.array(turned.reduce(2))


def underlying(env: gymnasium.Env[Any, Any], observation: Any) -> Any:
    """What the task itself last showed. It is for an expert, and never for a learner."""
    return env._underlying if isinstance(env, BlockMDP) else observation


def is_picture(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and len(space.shape) == 3 and space.dtype == np.uint8


def degrees_of(index: int) -> float:
    """The two ends, and then always halfway between two earlier ones."""
    if index < 2:
        return _WIDEST_TURN * index
    digits = f"{index - 1:b}"
    return float(_WIDEST_TURN * (1 - int(digits[::-1], 2) / 2 ** len(digits)))


def _backdrop(rng: np.random.Generator, side: int) -> Floats:
    patches = rng.uniform(0, _BRIGHTEST, 3) + rng.uniform(0, 2 * _TEXTURE, (_PATCHES, _PATCHES, 3))
    smooth = Image.fromarray(patches.astype(np.uint8)).resize(
        (side, side), Image.Resampling.BICUBIC
    )
    return np.asarray(smooth, float)
