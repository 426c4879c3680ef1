"""Running a benchmark's trials, each in a process of its own with one thread, and saving them."""

import argparse
import json
import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

CORPUS = Path(os.environ.get("UNIFILAR_CORPUS", "corpus"))
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}

# A learner, a row's name and a seed.
Trial = tuple[str, str, int]


def options(name: str, description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("only", nargs="*", help="run only the rows whose name holds one of these")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--results", type=Path, default=Path("benchmarks/results", name))
    return parser.parse_args()


def run_trials(
    module: str, trials: Sequence[Trial], chosen: argparse.Namespace, peer_seconds: float | None
) -> dict[Trial, dict[str, Any]]:
    """Trials that were saved before are not run again, so a stopped benchmark resumes."""
    chosen.results.mkdir(parents=True, exist_ok=True)

    def outcome(trial: Trial) -> dict[str, Any]:
        learner, name, seed = trial
        saved = chosen.results / f"{name} {learner} {seed}.json"
        if not saved.exists():
            seconds = None if learner in ("unifilar", "search") else peer_seconds
            saved.write_text(json.dumps(_run([module, learner, name, str(seed)], seconds)))
            print(saved.stem, saved.read_text(), file=sys.stderr, flush=True)
        return json.loads(saved.read_text())

    # Seed by seed, so that a run that is stopped early has seen every row.
    ordered = sorted(trials, key=lambda trial: trial[2])
    with ThreadPoolExecutor(chosen.jobs) as pool:
        return dict(zip(ordered, pool.map(outcome, ordered), strict=True))


def _run(arguments: list[str], seconds: float | None) -> dict[str, Any]:
    """A limit is of CPU time, so that other work on the computer does not count against it."""
    began = time.perf_counter()
    limit = ["sh", "-c", f'ulimit -S -t {round(seconds)}; exec "$@"', "sh"] if seconds else []
    try:
        done = subprocess.run(
            [*limit, sys.executable, "-m", *arguments],
            env=os.environ | _ONE_THREAD,
            capture_output=True,
            text=True,
            check=True,
        )
        outcome = json.loads(done.stdout.splitlines()[-1])
    except subprocess.CalledProcessError as error:
        outcome = {"states": "error", "error": error.stderr[-2000:]}
        if error.returncode == -signal.SIGXCPU:
            outcome = {"states": "time-out"}
    return {**outcome, "seconds": time.perf_counter() - began}


def report(outcome: dict[str, Any]) -> None:
    """A trial's last line of output."""
    usage = resource.getrusage(resource.RUSAGE_SELF)
    cost = {"cpu_seconds": usage.ru_utime + usage.ru_stime, "megabytes": usage.ru_maxrss / 1024}
    print(json.dumps(outcome | cost))


def outcome_of(stage: Generator[Any, None, Any]) -> Any:
    while True:
        try:
            next(stage)
        except StopIteration as stop:
            return stop.value
