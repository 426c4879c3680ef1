"""A line about each preset, and its time. docs/benchmarks.md says how those were found."""

from pydantic import Field

from unifilar._core.types import Record
from unifilar._learning.presets import PRESETS

_MINUTE, _HOUR, _DAY = 60, 3_600, 86_400


class Guide(Record):
    about: str
    seconds: float = Field(description="Roughly, on one CPU core, once a worker has taken it.")


_ATARI = "Play from single frames, half of which are blank.", 32 * _MINUTE
_LINES: dict[str, tuple[str, float]] = {
    "key-door-1": ("Fetch a key, then find the door. Holding the key is never seen.", 30),
    "key-door-2": ("The same task in a branching maze.", 30),
    "key-door-3": ("The same task in a large maze.", 30),
    "t-maze": ("Remember a cue along a corridor, and turn the way that it said.", 60),
    "tiger": ("Listen until sure, then open the door without the tiger.", 30),
    "golden-mean": ("Two states: a stream of bits in which a 0 never follows a 0.", 30),
    "even": ("Two states that no window of the past can tell apart.", 30),
    "random-random-xor": ("Two random bits, then their XOR, with the phase hidden.", 30),
    "lag-4": ("Each symbol tends to repeat the one four steps back.", 30),
    "random-machine": ("Recover a machine that is drawn afresh for each seed.", 30),
    "distracted-key-door": ("Drop the variables that do not matter, then learn the machine.", 60),
    "key-door-agent": ("A DQN that learns its causal states while it acts.", 30),
    "doom-t-maze": ("Follow a flashing cue to the right corner, from pixels.", 8 * _MINUTE),
    "flickering-curtain": ("A small task on pixels that needs memory.", 3 * _MINUTE),
    "three-variables": ("Find which of three variables cause the reward.", 5),
    "random-linear": ("Find the reward's ancestors in a random linear system.", 5),
    "distracted-features": ("Tell a maze's coordinates from a clock, a lamp and an echo.", 30),
    "misa-model": ("Predict what comes next, on a background never seen.", 110),
    "misa-imitation": ("Copy an expert, from a viewpoint never seen.", 110),
    "misa-reinforcement": ("Balance a pole while spurious variables mislead.", 170),
    "table-1": ("Eleven agents on two mazes, beside the paper's figures.", 90 * _MINUTE),
    "discretisers": ("The paper's three discretisers, online and offline.", 2 * _HOUR),
    "figure-6": ("Three pixel agents on Doom, at the paper's scale.", 120 * _DAY),
    "table-2": ("Three pixel agents on ten games, at the paper's scale.", 630 * _DAY),
}

GUIDES = {
    name: Guide(about=about, seconds=seconds)
    for name in PRESETS
    for about, seconds in [_LINES.get(name, _ATARI)]
}
