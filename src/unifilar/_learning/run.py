"""The main job: from an environment or a log to a machine, its verdict, and acting on it."""

from itertools import starmap

import numpy as np
import torch
from gymnasium.spaces import Box

from unifilar._agents.control import control
from unifilar._core.events import Artifact, Events, Finished, Progress, Stage
from unifilar._core.randomness import generator
from unifilar._core.types import Ints, Pixels
from unifilar._data.model import Model
from unifilar._data.pictures import MOST_THUMBNAILS, thumbnail
from unifilar._data.raw import RawEpisodes
from unifilar._data.symbols import SymbolisedEpisodes, symbolise
from unifilar._envs.base import Environment
from unifilar._envs.rollouts import Rollouts
from unifilar._envs.simulator import ModelEnv
from unifilar._inspection.examples import Scenery, episode_files, example_files
from unifilar._learning.analysis import analyse
from unifilar._learning.collecting import Experience, gather
from unifilar._learning.diagnostics.truth import TruthScore, commonest, score_against
from unifilar._learning.diagnostics.verdict import Caution
from unifilar._learning.fitting import Fit, learn_symbolised
from unifilar._learning.result import MazeView, Result, Returns
from unifilar._learning.spec import LearningSettings, discount_for
from unifilar._machines.filtering import ENDED
from unifilar._networks.devices import computing_on

Source = RawEpisodes | Model | Environment


def run(
    source: Source,
    settings: LearningSettings,
    device: str = "auto",
    saved_encoder: bytes | None = None,
) -> Events:
    if isinstance(source, Model):
        source = ModelEnv(source)
    own = source.discount if isinstance(source, Environment) else None
    discount = discount_for(settings.analysis.discount, own)
    with computing_on(device, needs_gpu=settings.gpu) as chosen:
        if isinstance(source, Environment):
            result = yield from _in_environment(source, settings, discount, chosen, saved_encoder)
        else:
            yield Progress("Finding the symbols")
            symbolised = symbolise(source, generator(settings.seed, "symbols"))
            scenery = Scenery(episodes=source.episodes, pictures=source.pictures)
            _, result = yield from _understand(
                symbolised, scenery, settings, discount, chosen, saved_encoder
            )
            if source.caveat:
                result = _with_caveat(result, source.caveat)
        yield Finished(result)


def _with_caveat(result: Result, caveat: str) -> Result:
    warnings = [Caution(code="approximate", message=caveat), *result.verdict.warnings]
    verdict = result.verdict.model_copy(update={"warnings": warnings})
    return result.model_copy(update={"verdict": verdict})


def _understand(
    symbolised: SymbolisedEpisodes,
    scenery: Scenery,
    settings: LearningSettings,
    discount: float,
    device: torch.device,
    saved_encoder: bytes | None,
) -> Stage[tuple[Fit, Result]]:
    fit = yield from learn_symbolised(symbolised, settings, discount, device, saved_encoder)
    episodes, count = symbolised.episodes, len(fit.machine.states)
    files = example_files(episodes, fit.states, count, scenery) | episode_files(
        episodes, fit.states, scenery
    )
    yield from starmap(Artifact, files.items())
    return fit, (yield from analyse(fit, episodes, discount, str(device)))


def _in_environment(
    environment: Environment,
    settings: LearningSettings,
    discount: float,
    device: torch.device,
    saved_encoder: bytes | None,
) -> Stage[Result]:
    experience = yield from gather(environment, settings.collection, settings.seed)
    episodes = experience.symbolised.episodes
    rollouts = experience.rollouts
    scenery = Scenery(
        maze=environment.maze,
        cells=rollouts.cells,
        pictures=_pictures(environment, rollouts, settings.seed),
    )
    fit, result = yield from _understand(
        experience.symbolised, scenery, settings, discount, device, saved_encoder
    )
    states = fit.states
    played = yield from control(
        settings, discount, environment, episodes, fit.machine, states, device
    )
    figures = {
        "returns": "mean",
        "return_errors": "error",
        "discounted_returns": "discounted_mean",
        "discounted_return_errors": "discounted_error",
    }
    seen_in_the_environment = {
        "truth": _truth(environment, experience, fit, states),
        "maze": _maze(environment, experience, result.states, states),
    } | {
        field: Returns(**{method: getattr(one, figure) for method, one in played.items()})
        for field, figure in figures.items()
    }
    return result.model_copy(update=seen_in_the_environment)


def _pictures(environment: Environment, rollouts: Rollouts, seed: int) -> dict[int, Pixels]:
    """Of some steps, where the observations are images."""
    space, vectors = environment.observation_space, rollouts.vectors
    shape = space.shape or ()
    if not isinstance(space, Box) or space.dtype != np.uint8 or len(shape) < 2:
        return {}
    if shape[2:] not in ((), (3,)):
        return {}
    chosen = np.sort(generator(seed, "pictures").permutation(len(vectors))[:MOST_THUMBNAILS])
    return {at: thumbnail(np.reshape(vectors[at], shape)) for at in chosen.tolist()}


def _truth(
    environment: Environment, experience: Experience, fit: Fit, states: Ints
) -> TruthScore | None:
    truth = environment.true_machine()
    # Rounded rewards are not the true machine's.
    if truth is None or (fit.machine.perception and fit.machine.perception.reward_levels):
        return None
    return score_against(
        truth,
        experience.rollouts.true_symbols,
        machine=fit.machine,
        states=states,
        loss=fit.checks.held_out.machine,
        episodes=experience.symbolised.episodes,
        scored=fit.scored,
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
