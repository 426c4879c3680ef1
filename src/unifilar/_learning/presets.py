"""Ready-made specs. They choose a problem and its data, and leave the learner's defaults alone."""

from unifilar._agents.presets import PIXEL_PRESETS
from unifilar._agents.spec import AgentSpec
from unifilar._causal.presets import INVARIANCE_PRESETS
from unifilar._core.errors import InputError
from unifilar._envs.key_door import KeyDoor
from unifilar._envs.processes import Even, GoldenMean, Lag, RandomRandomXor
from unifilar._envs.random_machine import RandomMachine
from unifilar._envs.t_maze import TMaze
from unifilar._envs.tiger import Tiger
from unifilar._experiments.presets import DISCRETISERS, TABLE_1
from unifilar._learning.spec import Collection, RunSpec
from unifilar._runs.registry import AnySpec

PRESETS: dict[str, AnySpec] = {
    "key-door-1": RunSpec(name="Key-door, layout 1", environment=KeyDoor(layout=1)),
    "key-door-2": RunSpec(name="Key-door, layout 2", environment=KeyDoor(layout=2)),
    "key-door-3": RunSpec(name="Key-door, layout 3", environment=KeyDoor(layout=3)),
    "t-maze": RunSpec(
        name="Passive T-maze",
        environment=TMaze(),
        collection=Collection(exploration_steps=100_000),
    ),
    "tiger": RunSpec(name="Tiger", environment=Tiger()),
    "golden-mean": RunSpec(name="Golden mean process", environment=GoldenMean()),
    "even": RunSpec(name="Even process", environment=Even()),
    "random-random-xor": RunSpec(name="Random-random-XOR", environment=RandomRandomXor()),
    "lag-4": RunSpec(name="Lag 4 process", environment=Lag(k=4)),
    "random-machine": RunSpec(name="Random machine, 10 states", environment=RandomMachine()),
    "key-door-agent": AgentSpec(name="DQN on causal states, key-door 1", environment=KeyDoor()),
    "table-1": TABLE_1,
    "discretisers": DISCRETISERS,
    **PIXEL_PRESETS,
    **INVARIANCE_PRESETS,
}


def preset(name: str) -> AnySpec:
    if name not in PRESETS:
        raise InputError(f"there is no preset {name!r}; the presets are {', '.join(PRESETS)}")
    return PRESETS[name]
