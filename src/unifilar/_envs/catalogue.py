"""The specs of all the environments that a run can name. A new environment is registered here."""

from typing import Literal

from pydantic import Field

from unifilar._core import InputError, Spec
from unifilar._envs.adapters.gym_pixel_env import GymPixelSpec
from unifilar._envs.adapters.registry import GymSpec
from unifilar._envs.base import Environment
from unifilar._envs.discrete.key_door import KeyDoor
from unifilar._envs.discrete.processes import Coin, Even, GoldenMean, Lag, RandomRandomXor
from unifilar._envs.discrete.random_machine import RandomMachine
from unifilar._envs.discrete.t_maze import TMaze
from unifilar._envs.discrete.tiger import Tiger
from unifilar._envs.discrete.timed_t_maze import TimedTMaze
from unifilar._envs.families.distractors import DistractedFamily, DistractedKeyDoor
from unifilar._envs.families.linear_systems import RandomLinear, ThreeVariables
from unifilar._envs.pixels.atari import FlickeringAtari
from unifilar._envs.pixels.curtain import Curtain
from unifilar._envs.pixels.doom import DoomTMaze
from unifilar._envs.pixels.minatar import FlickeringMinAtar

DEFAULT_CLUSTERS = 16


class UploadedDataset(Spec, title="Uploaded dataset"):
    """An uploaded log or model. A log is used whole, so the collection settings do not apply."""

    kind: Literal["dataset"] = "dataset"
    id: str = Field(pattern=r"^[0-9a-f]{16}$")
    """The dataset's page shows this id."""

    def build(self, seed: int) -> Environment:
        raise InputError("A dataset belongs to a service. Here, use `unifilar learn FILE`.")


class PixelRun(Spec, title="Finished pixel run"):
    """Episodes played by an agent that was trained on pixels, observed as clusters of its state."""

    kind: Literal["pixel-run"] = "pixel-run"
    id: str = Field(pattern=r"^[0-9a-f]{12}$")
    """The run's page shows this id."""
    clusters: int = Field(default=DEFAULT_CLUSTERS, ge=2, le=64)
    """Each cluster becomes one observation."""

    def build(self, seed: int) -> Environment:
        raise InputError(
            "A run belongs to a service. Here, use `unifilar learn agent.safetensors`."
        )


_Processes = Coin | GoldenMean | Even | RandomRandomXor | Lag
_Mazes = KeyDoor | DistractedKeyDoor | TMaze | TimedTMaze
EnvironmentSpec = _Mazes | Tiger | RandomMachine | _Processes | GymSpec | UploadedDataset
PixelEnvSpec = DoomTMaze | FlickeringAtari | FlickeringMinAtar | Curtain | GymPixelSpec
FamilySpec = ThreeVariables | RandomLinear | DistractedFamily


def build_builtin_environment(spec: EnvironmentSpec | PixelRun, seed: int) -> Environment | None:
    """Build a run's environment if it is built in, since any other may be slow or untrusted."""
    if isinstance(spec, GymSpec | UploadedDataset | PixelRun):
        return None
    return None if getattr(spec, "needs_causal_features", False) else spec.build(seed)
