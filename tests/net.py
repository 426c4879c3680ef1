"""Hashes of small seeded runs of every kind, which a move or a rename must leave unchanged.

`make net` compares with `net.json`, and `make net ARGS=--record` writes it. Sums differ between
processors in their last digits, so record on your own machine before you start.
"""

import hashlib
import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import safetensors.numpy

from forked import command
from live import QUICK_AGENT, QUICK_EXPERIMENT, QUICK_FEATURES, QUICK_MISA, QUICK_PIXELS, QUICK_SPEC

RECORD = Path(__file__).with_name("net.json")
_SLIPPERY = {"kind": "key-door", "map": "K.SD", "slip": 0.2}
_MEASURED = {"kind": "key-door", "map": "K.SD", "view": "coordinates"}
_AGENT = {
    "kind": "agent",
    "environment": _SLIPPERY,
    "episodes": 60,
    "max_steps": 20,
    "schedule": {"updates": 40},
    "evaluation": {"episodes": 6, "curve_episodes": 2, "every": 300},
}
_ONLINE = {"input": "discrete-state", "encoder": {"order": "online"}}
_EXPLORED = {"episodes": 100, "max_steps": 30, "exploration_steps": 3_000}
SPECS = {
    "maze": QUICK_SPEC,
    "maze with slip": QUICK_SPEC | {"environment": _SLIPPERY, "seed": 1},
    "maze by coordinates": QUICK_SPEC | {"environment": _MEASURED},
    "maze by k-means": QUICK_SPEC | {"discretiser": "k-means"},
    "maze by ternary codes": QUICK_SPEC | {"discretiser": "ternary"},
    "maze with a DQN": QUICK_SPEC | {"environment": _SLIPPERY, "analysis": {"dqn_steps": 600}},
    "explored T-maze": QUICK_SPEC
    | {"environment": {"kind": "t-maze", "length": 3}, "collection": _EXPLORED},
    "random machine": QUICK_SPEC | {"environment": {"kind": "random-machine", "states": 4}},
    "even process": QUICK_SPEC | {"environment": {"kind": "even"}},
    "tabular": QUICK_AGENT | {"environment": _SLIPPERY},
    "tabular on a history": _AGENT | {"method": "tabular", "input": "history"},
    "dijkstra on a machine": _AGENT | {"method": "dijkstra", "encoder": {"updates": 10}},
    "dqn on a history": _AGENT | {"input": "history"},
    "dqn on measurements": _AGENT | {"environment": _MEASURED},
    "dqn offline": _AGENT | {"encoder": {"order": "offline", "updates": 20}},
    "dqn on ternary codes": _AGENT | _ONLINE,
    "drqn": _AGENT | {"method": "drqn"},
    "causal rainbow": QUICK_PIXELS
    | {"steps": 1_400, "rainbow": QUICK_PIXELS["rainbow"] | {"replay": 1_000}},
    "rainbow drqn in Doom": QUICK_PIXELS
    | {"method": "rainbow-drqn", "environment": {"kind": "doom-t-maze"}, "max_steps": 30},
    "dvrl": QUICK_PIXELS | {"method": "dvrl"},
    "linear invariance": QUICK_FEATURES,
    "nonlinear invariance": QUICK_FEATURES | {"test": "nonlinear"},
    "misa": QUICK_MISA,
    "experiment": QUICK_EXPERIMENT,
}


def _digest(path):
    """Without the spec, which a later release may give more fields."""
    if path.suffix != ".safetensors":
        return hashlib.sha256(path.read_bytes()).hexdigest()[:12]
    arrays = sorted(safetensors.numpy.load_file(path).items())
    weights = b"".join(name.encode() + x.tobytes() for name, x in arrays if name != "about")
    return hashlib.sha256(weights).hexdigest()[:12]


def hashes_of(name):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "spec.json").write_text(json.dumps(SPECS[name]))
        done = command("run", "spec.json", "--out", "out", "--device", "cpu", cwd=folder)
        assert done.returncode == 0, f"{name}: {done.stderr}"
        left = sorted(path for path in Path(folder, "out").iterdir() if path.is_file())
        return {path.name: _digest(path) for path in left if path.name != "spec.json"}


def main(arguments):
    names = [name for name in arguments if name in SPECS] or list(SPECS)
    with ThreadPoolExecutor(2) as pool:
        now = dict(zip(names, pool.map(hashes_of, names), strict=True))
    then = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    if "--record" in arguments:
        RECORD.write_text(json.dumps(then | now, indent=1) + "\n")
        return 0
    changed = {
        name: sorted({file for file, _ in now[name].items() ^ then[name].items()}) for name in now
    }
    for name, files in changed.items():
        print(f"{name}: {', '.join(files) or 'unchanged'}")
    return any(changed.values())


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
