"""One learner on one problem and seed, in a process of its own. Prints a line of JSON."""

import json
import resource
import sys
from typing import Any

from benchmarks.problems import PROBLEMS, SEQUENCES, Problem
from unifilar._episodes.log import Log
from unifilar._episodes.readers import read_log
from unifilar._pipelines.events import Finished
from unifilar._pipelines.gathering import gather
from unifilar._specs.result import Result
from unifilar._specs.run import Learning


def _log(problem: Problem, seed: int) -> Log:
    if problem.files:
        return read_log(*(SEQUENCES / name for name in problem.files))
    spec = problem.spec(seed)
    stage = gather(spec.environment.build(seed), spec.collection, seed)
    while True:
        try:
            next(stage)
        except StopIteration as stop:
            return stop.value.log


def _succeeded(problem: Problem, result: Result) -> bool:
    if problem.goal == "plan":
        return result.returns.dijkstra == problem.expected
    if problem.goal == "states":
        return result.states == problem.expected
    assert result.truth is not None
    if problem.goal == "exact":
        return result.truth.exact
    near = abs(result.states - result.truth.states) <= 0.1 * result.truth.states
    return near and result.verdict.held_out.machine - result.truth.loss <= 0.01


def unifilar(problem: Problem, seed: int) -> dict[str, Any]:
    from unifilar._pipelines.machine_run import run_in_environment, run_on_log

    if problem.files:
        events = run_on_log(_log(problem, seed), Learning(seed=seed), "cpu")
    else:
        events = run_in_environment(problem.spec(seed), "cpu")
    (result,) = (event.result for event in events if isinstance(event, Finished))
    return {
        "states": result.states,
        "true_states": result.truth.states if result.truth else problem.expected,
        "succeeded": _succeeded(problem, result),
        "warnings": [warning.code for warning in result.verdict.warnings],
        "returns": result.returns.model_dump(),
    }


def emic(problem: Problem, seed: int) -> dict[str, Any]:
    from emic.inference import CSSR, CSSRConfig

    symbols = [letter.observation for letter in _log(problem, seed) if not letter.opens]
    found = CSSR(CSSRConfig(max_history=problem.history, significance=0.001)).infer(symbols)
    return {"states": len(found.machine.states)}


def aalpy(problem: Problem, seed: int) -> dict[str, Any]:
    """IOAlergia for stochastic Mealy machines, whose states mean what ours do."""
    from aalpy.learning_algs import run_Alergia

    traces: list[list[tuple[str, str]]] = []
    for letter in _log(problem, seed):
        if letter.opens:
            traces.append([("start", str(letter.observation))])
        else:
            traces[-1].append((str(letter.action), str(letter.symbol)))
    states = run_Alergia(traces, automaton_type="smm").states
    # Neither the state before the first observation nor one after the end counts for us.
    acting = [
        s for s in states if any(moves and i != "start" for i, moves in s.transitions.items())
    ]
    return {"states": len(acting)}


if __name__ == "__main__":
    learner, name, seed = sys.argv[1:]
    run = {"unifilar": unifilar, "emic": emic, "aalpy": aalpy}[learner]
    outcome = run(PROBLEMS[name], int(seed))
    usage = resource.getrusage(resource.RUSAGE_SELF)
    cost = {"cpu_seconds": usage.ru_utime + usage.ru_stime, "megabytes": usage.ru_maxrss / 1024}
    print(json.dumps(outcome | cost))
