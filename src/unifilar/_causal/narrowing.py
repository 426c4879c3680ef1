"""Finding the causal features first, for a run that is to observe only those."""

from collections.abc import Callable
from typing import TypeVar

from unifilar._agents.spec import AgentSpec
from unifilar._causal.icp.spec import InvarianceSpec
from unifilar._core import file_names
from unifilar._core.errors import InputError
from unifilar._core.events import Artifact, Events
from unifilar._envs.distracted import DistractedFamily, DistractedKeyDoor
from unifilar._learning.spec import RunSpec

_Spec = TypeVar("_Spec", RunSpec, AgentSpec)


def narrowed(spec: _Spec, run: Callable[[_Spec], Events]) -> Events:
    maze = spec.environment
    if isinstance(maze, DistractedKeyDoor) and maze.awaits_features:
        from unifilar._causal.icp.run import find_in_family

        family = DistractedFamily(layout=maze.layout)
        found = yield from find_in_family(
            InvarianceSpec(seed=spec.seed, test="nonlinear", environment=family)
        )
        if found.status != "identified":
            raise InputError(f"the features were not found with this seed. {found.summary}")
        yield Artifact(file_names.FEATURES, found.model_dump_json().encode())
        maze = maze.model_copy(update={"features": ",".join(found.causal_features or ())})
        spec = spec.model_copy(update={"environment": maze})
    yield from run(spec)
