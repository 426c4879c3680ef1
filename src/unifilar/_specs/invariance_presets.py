"""The talk's experiments, and the link from causal features to causal states."""

from unifilar._environments.distracted import DistractedFamily, DistractedKeyDoor
from unifilar._environments.linear_systems import RandomLinear, ThreeVariables
from unifilar._environments.tasks import CartPole, Chase
from unifilar._specs.invariance import InvarianceSpec
from unifilar._specs.kinds import AnySpec
from unifilar._specs.misa import MisaSpec
from unifilar._specs.run import RunSpec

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
