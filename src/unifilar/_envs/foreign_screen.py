"""Any Gymnasium environment of frames or grids, as a screen."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from pydantic import Field, JsonValue

from unifilar._core import InputError, Pixels, subseed
from unifilar._envs.foreign import ForeignEnv, leaves
from unifilar._envs.registered import Registered, make
from unifilar._envs.screen import Screen, in_colours, shrunk

_LONGEST_SIDE = 84
_WIDEST_RANGE = 2**16
_USUAL_CHANNELS = (1, 3, 4)


class RegisteredScreen(Registered):
    """An environment of frames or grids, from a package that the operator has enabled."""

    blank: float = Field(default=0, ge=0, lt=1, description="The chance that a frame is blank.")

    def build(self, seed: int) -> Screen:
        return ForeignScreen(make(self.id, **self.arguments), self.blank)


class ForeignScreen(ForeignEnv, Screen):
    """``preprocessing`` says how it read the observation."""

    def __init__(self, env: gymnasium.Env[Any, Any], blank: float = 0) -> None:
        ForeignEnv.__init__(self, env)
        whole = env.observation_space
        parts = list(leaves(whole, whole.sample(), ""))
        pictures = [place for place, (_, x, _) in enumerate(parts) if len(x.shape or ()) in (2, 3)]
        if len(pictures) != 1:
            raise InputError(
                "an agent on pixels needs one frame or grid, of two or three axes, in each "
                f"observation, and this environment shows {str(whole)[:200]}"
            )
        self._place, self._blank = pictures[0], blank
        self._left_out = [key or str(x) for key, x, _ in parts if x is not parts[self._place][1]]
        space = parts[self._place][1]
        self._given = space.shape or ()
        self._low, self._high = _range_of(space)
        self._channels_last = _channels_are_last(self._given)
        channels, *sides = self._channels_first(np.empty(self._given, bool)).shape
        height, width = (max(1, round(x * min(1, _LONGEST_SIDE / max(sides)))) for x in sides)
        Screen.__init__(self, (channels, height, width), self.action_names)  # type: ignore[arg-type]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        # Another seed, or the blanks would tell what the environment drew.
        Screen.reset(self, seed=None if seed is None else subseed(seed, "blanks"))
        return ForeignEnv.reset(self, seed=seed)

    def split(self, observation: Any) -> tuple[str | None, Any]:
        values = np.asarray(
            list(leaves(self.env.observation_space, observation, ""))[self._place][2]
        )
        if values.shape != self._given or not np.isfinite(values).all():
            raise InputError(f"a frame must be {self._given} finite numbers, as its space says")
        if (self._low, self._high) != (0, 255):
            values = np.rint(
                (values.astype(np.float32) - self._low) * (255 / (self._high - self._low))
            )
        self._whole: Pixels = self._channels_first(values.clip(0, 255).astype(np.uint8))
        frame = self._whole
        if frame.shape != self.shape:
            frame = np.array([shrunk(channel, *self.shape[1:]) for channel in frame])
        return None, self._flickered(np.ascontiguousarray(frame), self._blank)

    def picture(self) -> Pixels:
        return self.drawn(self._whole)

    def drawn(self, frame: Pixels) -> Pixels:
        return Screen.drawn(self, frame) if len(frame) in (1, 3) else in_colours(frame)

    def preprocessing(self) -> dict[str, JsonValue]:
        order = "height, width, channels" if self._channels_last else "channels, height, width"
        order = order if len(self._given) == 3 else "height, width"
        return {
            "observation": f"{self._given}, read as {order}",
            "values": f"{self._low:g} to {self._high:g}, as bytes",
            "frame": "{1} x {2}, in {0} channels".format(*self.shape),
            "left_out": ", ".join(self._left_out) or "nothing",
            "blank": self._blank,
        }

    def _channels_first(self, values: Any) -> Any:
        if values.ndim == 2:
            return values[None]
        return values.transpose(2, 0, 1) if self._channels_last else values


def _channels_are_last(shape: tuple[int, ...]) -> bool:
    """The two sides of a square tell; or else the usual counts of channels; or else the fewest."""
    if len(shape) == 2 or shape[0] == shape[1]:
        return True
    first, last = ((side not in _USUAL_CHANNELS, side) for side in (shape[0], shape[2]))
    return shape[1] != shape[2] and last <= first


def _range_of(space: spaces.Space[Any]) -> tuple[float, float]:
    if isinstance(space, spaces.MultiDiscrete):
        return float(space.start.min()), float((space.start + space.nvec).max() - 1)
    if not isinstance(space, spaces.Box):
        return 0, 1
    low, high = float(space.low.min()), float(space.high.max())
    if not low < high < low + _WIDEST_RANGE:
        raise InputError(
            f"a frame is kept as bytes, so its Box needs bounds that fit its values, not {low:g} "
            f"to {high:g}"
        )
    return low, high
