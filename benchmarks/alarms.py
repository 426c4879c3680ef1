"""Prints the share of HDFS traces that are called anomalous, and the speed of a stream."""

import logging
import random
import subprocess
import sys
import tempfile
import time
import warnings
from itertools import pairwise
from pathlib import Path

import unifilar
from benchmarks.trials import CORPUS

_LEARNED_FROM, _SPLITS, _STREAMED = 1_800, 5, 1_000_000


def _traces(kind: str) -> list[list[str]]:
    return [line.split() for line in (CORPUS / f"logs/hdfs-{kind}.txt").read_text().splitlines()]


def _by_pairs(learned_from, traces):
    """The simplest rival: a pair of neighbours that was never seen."""
    known = {pair for trace in learned_from for pair in pairwise([None, *trace, None])}
    return sum(not set(pairwise([None, *trace, None])) <= known for trace in traces) / len(traces)


def _stream(machine, traces) -> None:
    """A thousand cases at a time, interleaved."""
    rows, rng = ["case,activity"], random.Random(0)
    while len(rows) < _STREAMED:
        batch = [
            (at, f"{len(rows)}-{case},{x}")
            for case, trace in enumerate(rng.sample(traces, 1_000))
            for at, x in enumerate(trace)
        ]
        rows += [row for _, row in sorted(batch)]
    with tempfile.TemporaryDirectory() as folder:
        machine.save(Path(folder, "machine.json"))
        for by in ("step", "episode"):
            command = [Path(sys.executable).with_name("unifilar"), "label", folder, "-", "--by", by]
            began = time.perf_counter()
            subprocess.run(command, input="\n".join(rows).encode(), capture_output=True, check=True)
            print(f"By {by}: {len(rows) / (time.perf_counter() - began):,.0f} events a second")


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable()
    normal, abnormal = _traces("normal"), _traces("abnormal")
    print(
        "| Split | Caught | False alarms | Unseen pairs: caught | False alarms |\n"
        + "|---" * 5
        + "|"
    )
    for split in range(_SPLITS):
        learned_from, others = normal[:_LEARNED_FROM], normal[_LEARNED_FROM:]
        machine = unifilar.learn(
            learned_from, ends="complete", learner="search", seed=split
        ).machine
        shares = [machine.label(x, by="episode")["anomalous"].mean() for x in (abnormal, others)]
        shares += [_by_pairs(learned_from, x) for x in (abnormal, others)]
        print(f"| {split} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)
        random.Random(100 + split).shuffle(normal)
    _stream(machine, normal)


if __name__ == "__main__":
    main()
