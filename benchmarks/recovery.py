"""Prints the recovery table. Trials are saved as they finish, so a stopped run resumes."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.problems import PROBLEMS, SEQUENCES, Problem

_PEER_SECONDS = 120
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def _learners(problem: Problem) -> list[str]:
    """emic takes one sequence without actions; AALpy takes episodes of discrete observations."""
    if problem.history is not None:
        return ["unifilar", "emic"]
    episodic = problem.environment is not None and problem.collection.episodes > 1
    if episodic and problem.goal != "plan" and not problem.spec(0).environment.build(0).continuous:
        return ["unifilar", "aalpy"]
    return ["unifilar"]


def _trial(folder: Path, learner: str, name: str, seed: int) -> dict[str, Any]:
    saved = folder / f"{name} {learner} {seed}.json"
    if not saved.exists():
        began = time.perf_counter()
        try:
            done = subprocess.run(
                [sys.executable, "-m", "benchmarks.trial", learner, name, str(seed)],
                env=os.environ | _ONE_THREAD,
                capture_output=True,
                text=True,
                timeout=None if learner == "unifilar" else _PEER_SECONDS,
                check=True,
            )
            outcome = json.loads(done.stdout.splitlines()[-1])
        except subprocess.TimeoutExpired:
            outcome = {"states": "time-out"}
        except subprocess.CalledProcessError as error:
            outcome = {"states": "error", "error": error.stderr[-2000:]}
        saved.write_text(json.dumps({**outcome, "seconds": time.perf_counter() - began}))
        print(saved.stem, saved.read_text(), file=sys.stderr, flush=True)
    return json.loads(saved.read_text())


def _row(folder: Path, name: str) -> str:
    trials = {
        learner: [_trial(folder, learner, name, seed) for seed in range(PROBLEMS[name].seeds)]
        for learner in _learners(PROBLEMS[name])
    }
    ours = trials["unifilar"]

    def listed(learner: str, field: str = "states") -> str:
        values = [str(trial.get(field)) for trial in trials.get(learner, [])]
        return ", ".join(values[:1] if len(set(values)) == 1 else values) or "-"

    cells = [
        name,
        PROBLEMS[name].goal,
        f"{sum(trial.get('succeeded', False) for trial in ours)} of {len(ours)}",
        "-" if PROBLEMS[name].goal == "plan" else listed("unifilar", "true_states"),
        listed("unifilar"),
        listed("emic"),
        listed("aalpy"),
        f"{statistics.median(trial.get('cpu_seconds', 0) for trial in ours):.0f}",
        f"{max(trial.get('cpu_seconds', 0) for trial in ours):.0f}",
        f"{max(trial.get('megabytes', 0) for trial in ours):.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run only the rows whose name holds one of these")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--results", type=Path, default=Path("benchmarks/results/recovery"))
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    names = [name for name in PROBLEMS if any(part in name for part in options.only or [""])]
    if not SEQUENCES.is_dir():
        print("UNIFILAR_CORPUS holds no sequences/, so those rows are left out.", file=sys.stderr)
        names = [name for name in names if not PROBLEMS[name].files]

    trials = [
        (learner, name, seed)
        for name in names
        for seed in range(PROBLEMS[name].seeds)
        for learner in _learners(PROBLEMS[name])
    ]
    # Seed by seed, so that a run that is stopped early has seen every row.
    trials.sort(key=lambda trial: trial[2])
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(lambda trial: _trial(options.results, *trial), trials))
    print("| Problem | Goal | Met | True states | Unifilar | emic | AALpy | s | Most s | MB |")
    print("|---" * 10 + "|")
    for name in names:
        print(_row(options.results, name))


if __name__ == "__main__":
    main()
