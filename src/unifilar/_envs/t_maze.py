"""The passive T-maze: a cue at the start says which way to turn at the far end."""

from collections.abc import Iterator
from typing import Literal

from pydantic import ConfigDict, Field

from unifilar._core import Spec
from unifilar._envs.base import Environment
from unifilar._envs.simulator import MachineEnv
from unifilar._machines import unfold

_RIGHT_TURN, _WRONG_TURN, _STEP = 4.0, -1.0, -0.1

# The cue, and the number of cells between the agent and the corridor's beginning.
_Place = tuple[str, int]


class TMaze(Spec):
    """Only the first observation shows the cue, and the corridor's cells all look alike."""

    model_config = ConfigDict(title="Passive T-maze")
    kind: Literal["t-maze"] = "t-maze"
    length: int = Field(default=10, ge=1, le=100, description="Steps from the cue to the junction.")

    def build(self, seed: int) -> Environment:
        starts = [(f"cue {cue}", (cue, 0), 0.5) for cue in ("up", "down")]
        return MachineEnv(unfold(starts, self._outcomes))

    def _outcomes(self, place: _Place) -> Iterator[tuple[str, str, float, _Place | None, float]]:
        cue, position = place
        for action, stride in {"up": 0, "down": 0, "left": -1, "right": 1}.items():
            if position == self.length and stride == 0:
                yield action, "exit", _RIGHT_TURN if action == cue else _WRONG_TURN, None, 1.0
            else:
                after = min(max(position + stride, 0), self.length)
                seen = "junction" if after == self.length else "corridor"
                yield action, seen, _STEP, (cue, after), 1.0
