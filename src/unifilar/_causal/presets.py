"""The talk's experiments, and the link from causal features to causal states."""

from unifilar._causal.icp.spec import InvarianceSpec
from unifilar._causal.misa.spec import MisaSpec
from unifilar._envs.distracted import DistractedFamily, DistractedKeyDoor
from unifilar._envs.linear_systems import RandomLinear, ThreeVariables
from unifilar._envs.tasks import CartPole, Chase
from unifilar._learning.spec import RunSpec
from unifilar._runs.registry import AnySpec

INVARIANCE_PRESETS: dict[str, AnySpec] = {
    "three-variables": InvarianceSpec(name="Three variables", environment=ThreeVariables()),
    "random-linear": InvarianceSpec(name="Random linear system", environment=RandomLinear()),
    "distracted-features": InvarianceSpec(
        name="Features of a distracted maze", environment=DistractedFamily(), test="nonlinear"
    ),
    "distracted-key-door": RunSpec(
        name="Distracted maze, on its causal features",
        environment=DistractedKeyDoor(features="causal"),
    ),
    "misa-model": MisaSpec(name="Model learning, on a new background", environment=Chase()),
    "misa-imitation": MisaSpec(
        name="Imitation, from a new viewpoint", environment=Chase(), goal="imitation"
    ),
    "misa-reinforcement": MisaSpec(
        name="Reinforcement learning, with spurious variables",
        environment=CartPole(),
        goal="reinforcement",
    ),
}
