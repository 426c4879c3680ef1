"""Every environment that a spec can name. To add one, write its file and list it here."""

from typing import Literal

from pydantic import ConfigDict, Field

from unifilar._core import InputError, Spec
from unifilar._envs.atari import FlickeringAtari
from unifilar._envs.base import Environment
from unifilar._envs.curtain import Curtain
from unifilar._envs.distracted import DistractedFamily, DistractedKeyDoor
from unifilar._envs.doom import DoomTMaze
from unifilar._envs.foreign_screen import RegisteredScreen
from unifilar._envs.key_door import KeyDoor
from unifilar._envs.linear_systems import RandomLinear, ThreeVariables
from unifilar._envs.minatar import FlickeringMinAtar
from unifilar._envs.processes import Coin, Even, GoldenMean, Lag, RandomRandomXor
from unifilar._envs.random_machine import RandomMachine
from unifilar._envs.registered import Registered
from unifilar._envs.t_maze import TMaze
from unifilar._envs.tiger import Tiger
from unifilar._envs.timed_t_maze import TimedTMaze

USUAL_CLUSTERS = 16


class Uploaded(Spec):
    """A log or a model that was uploaded. A log is taken whole, so collection does not apply."""

    model_config = ConfigDict(title="Uploaded dataset")
    kind: Literal["dataset"] = "dataset"
    id: str = Field(pattern=r"^[0-9a-f]{16}$", description="As on the dataset's page.")

    def build(self, seed: int) -> Environment:
        raise InputError("a dataset belongs to a service; here, use `unifilar learn FILE`")


class PixelRun(Spec):
    """The play of an agent that was trained on pixels, as clusters of its continuous state."""

    model_config = ConfigDict(title="Finished pixel run")
    kind: Literal["pixel-run"] = "pixel-run"
    id: str = Field(pattern=r"^[0-9a-f]{12}$", description="As on the run's page.")
    clusters: int = Field(
        default=USUAL_CLUSTERS, ge=2, le=64, description="They become the machine's observations."
    )

    def build(self, seed: int) -> Environment:
        raise InputError("a run belongs to a service; here, use `unifilar learn agent.safetensors`")


_Processes = Coin | GoldenMean | Even | RandomRandomXor | Lag
_Mazes = KeyDoor | DistractedKeyDoor | TMaze | TimedTMaze
EnvironmentSpec = _Mazes | Tiger | RandomMachine | _Processes | Registered | Uploaded
ScreenSpec = DoomTMaze | FlickeringAtari | FlickeringMinAtar | Curtain | RegisteredScreen
FamilySpec = ThreeVariables | RandomLinear | DistractedFamily
