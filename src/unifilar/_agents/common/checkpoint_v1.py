"""Reading version 1 of a checkpoint, which only pixel agents wrote."""

import math
from typing import Any

import numpy as np

from unifilar._agents.common.algorithm import Weights
from unifilar._agents.common.state import StateDict

_ROW = np.dtype(
    [
        ("actions", "i2"),
        ("rewards", "f4"),
        ("ends", "?"),
        ("shown", "?"),
        ("previous", "i4"),
        ("following", "i4"),
    ]
)


def upgraded(old: dict[str, Any], arrays: Weights) -> dict[str, Any]:
    if old["version"] != 1:
        return old
    spec, mark, rows = old["spec"], old["bookmark"], arrays["rows"].view(_ROW)
    arrays |= {name: rows[name] for name in _ROW.names or ()} | {"zeros": np.zeros(len(rows), int)}
    replay: StateDict = {name: {"array": name} for name in _ROW.names or ()}
    replay |= {"symbols": {"array": "zeros"}, "opening": {"array": "zeros"}, "largest_reward": 1.0}
    algorithm = {key: old[key] for key in ("scaler", "updates", "learned_up_to")}
    algorithm |= {"rng": old["generator"], "network": {}, "optimiser": {}}
    for path in arrays:
        match path.split("/"):
            case ["network", name]:
                algorithm["network"][name] = {"array": path}
            case ["optimiser", number, name]:
                algorithm["optimiser"].setdefault(number, {})[name] = {"array": path}
    priorities = {"values": {"array": "priorities"}}
    algorithm["sampler"] = {
        "priorities": priorities,
        "top": old["top_priority"],
        "seen": old["written"],
    }
    collector = dict(zip(("seeds", "chance"), mark["generators"], strict=True))
    collector |= {"steps": mark["steps"], "begun": mark["begun"], "playing": mark["lanes"]}
    collector |= {"wrapper": {"names": []}, "memory": {"array": "memory"}}
    gap = spec["rainbow"]["steps_an_update"]
    if spec["method"] == "dvrl":
        gap = spec["copies"] * spec["dvrl"]["rollout"]
    updates = int(math.ceil(spec["steps"] / gap) * (mark["steps"] / spec["steps"]))
    trainer = {
        "algorithm": algorithm,
        "collector": collector,
        "updates": updates,
        "losses": old["losses"],
    }
    replay |= {"steps": mark["steps"], "written": old["written"]}
    return {
        "version": 2,
        "spec": spec,
        "stage": "agent",
        "points": old["points"],
        "pieces": [(f"checkpoint-frames-{a}-{b}.zlib", a, b) for a, b in old["pieces"]],
        "state": {"trainer": trainer, "replay": replay, "files": {}, "notes": {}},
    }
