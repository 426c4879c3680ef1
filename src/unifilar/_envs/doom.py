"""The partially observable Doom T-maze of section 5.4."""

from contextlib import ExitStack
from functools import cached_property
from importlib.metadata import version
from typing import Any, Literal

import numpy as np
from pydantic import ConfigDict, Field, JsonValue

from unifilar._core import Pixels, Spec
from unifilar._envs import doom_map
from unifilar._envs.doom_engine import running
from unifilar._envs.screen import Screen, shrunk

_RIGHT_GOAL, _WRONG_GOAL, _STEP = 1.0, -1.0, -0.01
_TICS_A_STEP, _DEGREES_A_TURN = 4, 30
# The engine ignores movement for an episode's first tics.
_FIRST_TIC = 10
# The buttons are "forward", and the degrees to turn right in each tic.
_TURN = _DEGREES_A_TURN / _TICS_A_STEP
_BUTTONS = {"forward": [1, 0], "left": [0, -_TURN], "right": [0, _TURN]}


class DoomTMaze(Spec):
    """The goal is in one arm or the other. Now and then, a fourth channel lights up on its side."""

    model_config = ConfigDict(title="Doom T-maze")
    kind: Literal["doom-t-maze"] = "doom-t-maze"
    cue_every: float = Field(
        default=2,
        ge=1,
        le=1_000,
        description="The paper's f: one frame in f has the cue, by chance.",
    )
    cue_stops: bool = Field(
        default=False, description="Harder: the cue shows only in the first half of the corridor."
    )
    height: Literal[30, 60, 120] = Field(
        default=30, description="Of a frame, in pixels. Its width is 4/3 of that."
    )

    def build(self, seed: int) -> Screen:
        return DoomEnv(self)


class DoomEnv(Screen):
    usual_length = 150
    has_goal = has_engine = True
    outline = tuple(corner for corner, _ in doom_map.WALLS)
    goals = doom_map.GOALS

    def __init__(self, spec: DoomTMaze) -> None:
        super().__init__((4, spec.height, spec.height * 4 // 3), tuple(_BUTTONS))
        self._spec, self._closing = spec, ExitStack()
        self._goal = "left"

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Pixels, dict[str, Any]]:
        super().reset(seed=seed)
        self._goal = self.goals[self.np_random.integers(2)][0]
        self._game.new_episode()
        # The map has no chance of its own, and one path learned by heart should not do.
        self._game.make_action([0, self.np_random.uniform(-1, 1) * _DEGREES_A_TURN], 1)
        return self._look()

    def step(self, action: int) -> tuple[Pixels, float, bool, bool, dict[str, Any]]:
        self._game.make_action(list(_BUTTONS.values())[action], _TICS_A_STEP)
        frame, info = self._look()
        across = info["place"][0]
        if abs(across) < doom_map.GOAL_DISTANCE:
            return frame, _STEP, False, False, info
        right = (across < 0) == (self._goal == "left")
        return frame, _RIGHT_GOAL if right else _WRONG_GOAL, True, False, info | {"success": right}

    def picture(self) -> Pixels:
        return self._screen

    def preprocessing(self) -> dict[str, JsonValue]:
        return {
            "engine": f"ViZDoom {version('vizdoom')}",
            **self._spec.model_dump(exclude={"kind", "height"}),
            "frame": f"{self.shape[1]} x {self.shape[2]}, RGB and the cue, shrunk from 120 x 160",
            "frame_skip": _TICS_A_STEP,
            "degrees_a_turn": _DEGREES_A_TURN,
        }

    def close(self) -> None:
        self._closing.close()

    def _look(self) -> tuple[Pixels, dict[str, Any]]:
        state, (_, height, width) = self._game.get_state(), self.shape
        self._screen: Pixels = state.screen_buffer
        x, y = state.game_variables.tolist()
        frame = np.zeros(self.shape, np.uint8)
        frame[:3] = shrunk(self._screen, height, width).transpose(2, 0, 1)
        due = self.np_random.random() * self._spec.cue_every < 1
        if due and not (self._spec.cue_stops and y > doom_map.CUE_LINE):
            frame[3, :, slice(width // 2) if self._goal == "left" else slice(width // 2, None)] = (
                255
            )
        return frame, {"place": (x, y), "cue": self._goal}

    @cached_property
    def _game(self) -> Any:
        """Started when first played, as a copy that is only asked its sizes needs no engine."""
        import vizdoom
        from vizdoom import Button, GameVariable

        game = vizdoom.DoomGame()
        game.set_doom_map(doom_map.MAP_NAME)
        game.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
        game.set_screen_format(vizdoom.ScreenFormat.RGB24)
        game.set_window_visible(False)
        game.set_render_hud(False)
        game.set_render_weapon(False)
        game.set_available_buttons([Button.MOVE_FORWARD, Button.TURN_LEFT_RIGHT_DELTA])
        game.set_available_game_variables([GameVariable.POSITION_X, GameVariable.POSITION_Y])
        game.set_episode_start_time(_FIRST_TIC)
        self._closing.enter_context(running(game, doom_map.wad()))
        return game
