"""Prints the CPU time of a new filter and of a prediction, on a large machine and a generator."""

import random
import time
from collections.abc import Callable

import numpy as np

from unifilar import Generator, Machine

_CALLS, _HISTORY = 2_000, 5


def _model(kind: type[Machine] | type[Generator], states: int, symbols: int, targets: int):
    """Every state emits every symbol, and moves to one of so many random targets."""
    rng = np.random.default_rng(0)
    transitions = [
        {
            "source": source,
            "action": None,
            "observation": f"s{outcome // targets}",
            "target": int(rng.integers(states)) if targets == 1 else outcome % targets,
            "probability": probability,
        }
        for source in range(states)
        for outcome, probability in enumerate(rng.dirichlet(np.ones(symbols * targets)))
    ]
    start = [{"observation": None, "state": 0, "probability": 1}]
    ids = [{"id": state} for state in range(states)]
    return kind.model_validate({"states": ids, "start": start, "transitions": transitions})


def _milliseconds(call: Callable[[list[str]], object], histories: list[list[str]]) -> float:
    began = time.process_time()
    for history in histories:
        call(history)
    return 1_000 * (time.process_time() - began) / len(histories)


def main() -> None:
    rng, symbols = random.Random(0), [f"s{number}" for number in range(8)]
    histories = [rng.choices(symbols, k=_HISTORY) for _ in range(_CALLS)]
    print("| Model | First call | `filter()` | `filter()` and a step | `predict()` |")
    print("|---" * 5 + "|")
    for name, model in {
        "A machine of 800 states": _model(Machine, 800, len(symbols), 1),
        "A generator of 20 states": _model(Generator, 20, len(symbols), 20),
    }.items():
        calls = [
            lambda _, model=model: model.filter(),
            lambda history, model=model: model.filter().step(history[0]),
            model.predict,
        ]
        figures = [_milliseconds(calls[0], histories[:1])]
        figures += [_milliseconds(call, histories) for call in calls]
        print(f"| {name} | {' | '.join(f'{figure:.3f} ms' for figure in figures)} |")


if __name__ == "__main__":
    main()
