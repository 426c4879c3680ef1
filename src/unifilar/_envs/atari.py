"""Flickering Atari (Hausknecht and Stone, 2015), on the Arcade Learning Environment."""

from importlib.metadata import version
from typing import Any, Literal

import numpy as np
from pydantic import ConfigDict, Field, JsonValue

from unifilar._core import Pixels, Spec
from unifilar._envs.screen import Screen, shrunk

Game = Literal[
    "air-raid",
    "asteroids",
    "bowling",
    "boxing",
    "centipede",
    "gopher",
    "ice-hockey",
    "ms-pacman",
    "pong",
    "space-invaders",
]

_SIDE = 84


class FlickeringAtari(Spec):
    """Single grey frames of 84 x 84, some of them blank. Rewards are the game's own score."""

    model_config = ConfigDict(title="Flickering Atari")
    kind: Literal["flickering-atari"] = "flickering-atari"
    game: Game = "pong"
    blank: float = Field(default=0.5, ge=0, lt=1, description="The chance that a frame is blank.")
    frame_skip: int = Field(default=4, ge=2, le=16, description="Frames that an action is held.")
    noops: int = Field(
        default=30, ge=1, le=200, description="An episode opens with up to this many idle frames."
    )
    sticky: float = Field(
        default=0, ge=0, lt=1, description="The chance that a frame repeats the last one's action."
    )

    def build(self, seed: int) -> Screen:
        return AtariEnv(self)


class AtariEnv(Screen):
    """The emulator is left no chance of its own, so all of it comes from the episode's seed."""

    # Half an hour of play, at the usual frame skip.
    usual_length = 27_000
    least_gap = 25_000
    has_engine = True

    def __init__(self, spec: FlickeringAtari) -> None:
        from ale_py import ALEInterface, LoggerMode, roms

        ALEInterface.setLoggerMode(LoggerMode.Error)
        self._spec, self.console = spec, ALEInterface()
        self.console.setInt("random_seed", 0)
        self.console.setFloat("repeat_action_probability", 0.0)
        self.console.loadROM(str(roms.get_rom_path(spec.game.replace("-", "_"))))
        self._switched_on = self.console.cloneState(include_rng=True)
        self._actions = self.console.getMinimalActionSet()
        self._held = 0
        super().__init__((1, _SIDE, _SIDE), tuple(one.name.lower() for one in self._actions))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Pixels, dict[str, Any]]:
        super().reset(seed=seed)
        self.console.restoreState(self._switched_on)
        self._held = 0
        # One more than the idle frames, since a restored console still shows its old screen.
        frame, _ = self._renewal(0, 2 + int(self.np_random.integers(self._spec.noops)))
        return frame, {}

    def step(self, action: int) -> tuple[Pixels, float, bool, bool, dict[str, Any]]:
        frame, score = self._renewal(action, self._spec.frame_skip)
        return frame, score, self.console.game_over(with_truncation=False), False, {}

    def picture(self) -> Pixels:
        return self.console.getScreenRGB()

    def preprocessing(self) -> dict[str, JsonValue]:
        return {
            "engine": f"ale-py {version('ale-py')}",
            **self._spec.model_dump(exclude={"kind"}),
            "frame": f"{_SIDE} x {_SIDE}, grey, shrunk by area",
            "pooling": "the brighter of the last two frames",
            "stacked_frames": 1,
            "actions": "the game's minimal set",
            "fire_on_reset": False,
            "lost_life_ends_episode": False,
        }

    def _renewal(self, action: int, frames: int) -> tuple[Pixels, float]:
        """Some games draw a thing on every other frame only, so the last two are pooled."""
        score, screens = 0.0, []
        for left in reversed(range(frames)):
            if not self._spec.sticky or self.np_random.random() >= self._spec.sticky:
                self._held = action
            score += self.console.act(self._actions[self._held])
            if left < 2:
                screens.append(self.console.getScreenGrayscale())
        frame = shrunk(np.maximum(*screens), _SIDE, _SIDE)[None]
        return self._flickered(frame, self._spec.blank), score
