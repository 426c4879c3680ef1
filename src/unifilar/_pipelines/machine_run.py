"""The main job: from an environment or a log to a machine, its verdict, and acting on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch
from threadpoolctl import threadpool_limits

from unifilar._environments.base import Environment
from unifilar._episodes.log import Log
from unifilar._episodes.walking import ENDED, walk
from unifilar._errors import InputError
from unifilar._machines.tracking import Tracker
from unifilar._pipelines.analysis import analyse
from unifilar._pipelines.control import control
from unifilar._pipelines.events import Events, Finished
from unifilar._pipelines.gathering import Experience, gather
from unifilar._pipelines.learning import Learned, learn
from unifilar._specs.result import MazeView, Returns
from unifilar._specs.run import Learning, RunSpec
from unifilar._types import Ints
from unifilar._verdict.truth import TruthScore, commonest, score_against


def run_on_log(
    log: Log, settings: Learning, device: str = "auto", saved_encoder: bytes | None = None
) -> Events:
    with _computing_on(device) as chosen:
        learned = yield from learn(log, settings, chosen, saved_encoder)
        yield Finished((yield from analyse(learned, log, settings.analysis.discount, str(chosen))))


def run_in_environment(
    spec: RunSpec, device: str = "auto", saved_encoder: bytes | None = None
) -> Events:
    with _computing_on(device) as chosen:
        environment = spec.environment.build(spec.seed)
        experience = yield from gather(environment, spec.collection, spec.seed)
        learned = yield from learn(experience.log, spec, chosen, saved_encoder)
        doubts = {"doubtful_observations": experience.doubtful_observations}
        learned = replace(learned, checks=learned.checks.model_copy(update=doubts))
        result = yield from analyse(learned, experience.log, spec.analysis.discount, str(chosen))

        states = walk(Tracker(learned.machine), experience.log).states
        played = yield from control(spec, environment, experience, learned.machine, states, chosen)
        seen_in_the_environment = {
            "returns": Returns(**{name: one.mean for name, one in played.items()}),
            "return_errors": Returns(**{name: one.standard_error for name, one in played.items()}),
            "truth": _truth(environment, experience, learned, states),
            "maze": _maze(environment, experience, result.states, states),
        }
        yield Finished(result.model_copy(update=seen_in_the_environment))


@contextmanager
def _computing_on(name: str) -> Iterator[torch.device]:
    """One thread: the networks are too small to gain from more, and sums then repeat exactly."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"the device {name!r} was asked for, but this machine has no such GPU")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield device
    finally:
        torch.set_num_threads(threads)


def _truth(
    environment: Environment, experience: Experience, learned: Learned, states: Ints
) -> TruthScore | None:
    truth = environment.true_machine()
    if truth is None:
        return None
    return score_against(
        truth,
        experience.rollouts.true_symbols,
        machine=learned.machine,
        states=states,
        loss=learned.checks.held_out.machine,
        log=experience.log,
        scored=learned.scored,
    )


def _maze(
    environment: Environment, experience: Experience, count: int, states: Ints
) -> MazeView | None:
    if environment.maze is None:
        return None
    cell_of = commonest(states.tolist(), experience.rollouts.cells)
    cells = [cell_of.get(state) for state in range(count)]
    return MazeView.model_validate(
        {"rows": environment.maze, "cells": cells, "end": cell_of.get(ENDED)}
    )
