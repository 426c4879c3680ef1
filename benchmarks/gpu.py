"""Prints the pixel agents' steps a second on a GPU, and on one core."""

import sys
import time
from contextlib import closing
from unittest.mock import patch

from unifilar._agents.common.loop import Trainer
from unifilar._runs.execution import execute
from unifilar._runs.kind import Resources
from unifilar._runs.registry import preset

_SETTLING_UPDATES, _TIMED_SECONDS = 8, 2


class _Timed(Exception):
    pass


def steps_a_second(spec, device):
    """Of training alone, by the wall clock."""
    turns = Trainer.__iter__

    def timed(trainer):
        began = None
        for updated in turns(trainer):
            now, steps = time.perf_counter(), trainer.collector.copies.steps
            if not trainer.is_behind and trainer.algorithm.updates > _SETTLING_UPDATES:
                began = began or (now, steps)
                if now > began[0] + _TIMED_SECONDS:
                    raise _Timed((steps - began[1]) / (now - began[0]))
            if not steps:
                yield updated

    evaluation = spec.evaluation.model_copy(update={"curve_episodes": 1})
    spec = spec.model_copy(update={"evaluation": evaluation, "max_steps": 500})
    with patch.object(Trainer, "__iter__", timed), closing(execute(spec, Resources(device))) as run:
        try:
            list(run)
        except _Timed as timing:
            return timing.args[0]


def main():
    rows = {x: preset(x) for x in ("doom-t-maze", "flickering-minatar", "flickering-pong")}
    rows["table-2"] = next(x.spec for x in preset("table-2").arms() if "Pong" in x.spec.name)
    print("| Preset | Method | GPU | One core |\n" + "|---" * 4 + "|")
    for name, spec in rows.items():
        for method in sys.argv[1:] or ("causal-rainbow", "rainbow-drqn", "dvrl"):
            one = spec.model_copy(update={"method": method})
            cells = [f"{steps_a_second(one, device):,.0f}" for device in ("cuda", "cpu")]
            print(f"| {name} | {method} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
