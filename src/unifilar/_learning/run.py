"""From an environment or a log to a machine, its verdict, and all that follows from it."""

from itertools import starmap
from typing import Any, NamedTuple, get_args

import numpy as np
from gymnasium.spaces import Box

from unifilar._core import (
    Artifact,
    InputError,
    Pixels,
    Progress,
    Stage,
    discount_for,
    file_names,
    generator,
)
from unifilar._data import (
    MOST_THUMBNAILS,
    Episodes,
    RawEpisodes,
    account_of,
    remembered_reading,
    symbolise,
    thumbnail,
)
from unifilar._envs import Environment, Rollouts, doubts_about, environment_used
from unifilar._inspection import Scenery, episode_files, example_files, heatmap_of
from unifilar._learning.budget import TimeBudget
from unifilar._learning.collecting import Experience, gather
from unifilar._learning.diagnostics.resampling import uncertainty_of
from unifilar._learning.diagnostics.truth import TruthScore, commonest, score_against
from unifilar._learning.fitting import Fit, fit_machine
from unifilar._learning.policies import planned_policies
from unifilar._learning.registry import MachineLearner
from unifilar._learning.result import DataSummary, MazeView, Result
from unifilar._learning.spec import LearningSettings
from unifilar._machines import (
    ENDED,
    Metric,
    Policy,
    bisimulation_seconds,
    filter_of,
    measures_of,
    run_filter,
    true_states_told,
    why_no_plan,
)

_LATE = "the budget of time ran out"
_SAMPLED = (
    "The budget of {:g} s is too short for the whole log, so the model is learned from {:.1%} of "
    "it. Allow more seconds to use it all."
)
_SUPERSEDED = "the machine is large, and the generator is recommended over it"
_MASKED = (
    "The environment bars some actions, and a machine does not know which. So a plan may name "
    "one, and an allowed one is then played at random. Train an agent if you need a policy that "
    "respects the action mask."
)


class Learnt(NamedTuple):
    """The result lacks the recommended policy, which is chosen from ``policies``."""

    result: Result
    episodes: Episodes
    fit: Fit
    policies: list[Policy]


def learn_machine(
    source: RawEpisodes | Environment,
    settings: LearningSettings,
    device: str,
    saved_encoder: bytes | None = None,
    own: MachineLearner | None = None,
) -> Stage[Learnt]:
    if isinstance(source, Environment):
        discount = discount_for(settings.analysis.discount, source.discount)
        experience = yield from gather(source, settings.collection, settings.seed)
        symbolised, rollouts = experience
        budget, sampled = TimeBudget.starting_now(settings.seconds), []
        pictures = _pictures(source, rollouts, settings.seed)
        scenery = Scenery(maze=source.maze, cells=rollouts.cells, pictures=pictures)
    else:
        discount = discount_for(settings.analysis.discount, None)
        budget, rows = TimeBudget.starting_now(settings.seconds), len(source.letters)
        source = budget.affordable(source)
        share = len(source.letters) / rows
        sampled = [_SAMPLED.format(settings.seconds, share)] if share < 1 else []
        yield Progress("Finding the symbols")
        symbolised = symbolise(source, generator(settings.seed, "symbols"))
        scenery = Scenery(episodes=source.episodes, pictures=source.pictures)
    complete = isinstance(source, RawEpisodes) and source.remarks.settled.get("ends") == "complete"
    fit = yield from fit_machine(
        symbolised,
        settings,
        discount,
        device,
        saved_encoder,
        own,
        complete=complete,
        reading=remembered_reading(source) if isinstance(source, RawEpisodes) else None,
        budget=budget,
        may_drift=isinstance(source, RawEpisodes),
    )
    episodes = symbolised.episodes
    files = example_files(episodes, fit.states, len(fit.machine.states), scenery)
    files |= episode_files(fit.machine, episodes, fit.states, scenery)
    yield from starmap(Artifact, files.items())
    yield Progress("Planning")
    policies = planned_policies(fit, discount)
    result = yield from _analyse(fit, episodes, discount, device, settings.seed)
    result = result.model_copy(
        update={"verdict": fit.verdict.with_warnings("out_of_time", sampled)}
    )
    if isinstance(source, Environment):
        known = {"truth": _truth(source, experience, fit), "maze": _maze(source, experience, fit)}
        messages = [*doubts_about(source), *[_MASKED] * (source.barred is not None)]
        verdict = result.verdict.with_warnings("environment", messages)
        used = {"environment": environment_used(source), "verdict": verdict}
        result = result.model_copy(update=known | used)
    else:
        result = _with_reading(result, source, episodes, fit)
    return Learnt(result, episodes, fit, policies)


def _analyse(
    fit: Fit, episodes: Episodes, discount: float, device: str, seed: int
) -> Stage[Result]:
    machine, omitted = fit.machine, {}
    yield Progress("Resampling the data")
    measures, uncertainty = measures_of(machine), None
    if fit.superseded:
        omitted["uncertainty"] = _SUPERSEDED
        omitted["heatmaps"] = f"{_SUPERSEDED}; its distances are computed on request"
    elif fit.relearn is None:
        omitted["uncertainty"] = "the learner is not run on resamples"
    else:
        rng, deadline = generator(seed, "resamples"), fit.budget.deadline
        uncertainty = uncertainty_of(machine, measures, episodes, fit.relearn, rng, deadline)
        omitted |= {"uncertainty": _LATE} if uncertainty is None else {}
    yield Progress("Computing bisimulation distances")
    for metric in () if fit.superseded else get_args(Metric):
        try:
            if bisimulation_seconds(machine) > fit.budget.left:
                raise InputError(_LATE)
            heatmap = heatmap_of(machine, discount, metric)
        except InputError as error:
            omitted[f"bisimulation_{metric}"] = str(error)
        else:
            yield Artifact(file_names.heatmap(metric), heatmap.model_dump_json().encode())
    if reason := why_no_plan(machine):
        omitted["plan"] = reason
    return Result(
        states=len(machine.states),
        states_before_minimising=fit.states_before_minimising,
        data=DataSummary(
            episodes=episodes.count,
            steps=episodes.steps,
            recording=episodes.recording,
            actions=len({letter.action for letter in episodes.alphabet if letter.action}),
            observations=len({letter.observation for letter in episodes.alphabet} - {None}),
        ),
        verdict=fit.verdict,
        measures=measures,
        uncertainty=uncertainty,
        bounds=fit.bounds,
        discount=discount,
        policy=None,
        plan=None,
        omitted=omitted,
        device=device,
    )


def _with_reading(result: Result, log: RawEpisodes, episodes: Episodes, fit: Fit) -> Result:
    verdict = result.verdict.with_warnings("reading", log.remarks.warnings)
    verdict = verdict.with_warnings("approximate", [log.caveat] if log.caveat else [])
    levels = fit.machine.perception.reward_levels if fit.machine.perception else ()
    known: dict[str, object] = {
        "verdict": verdict,
        "reading": None if log.caveat else account_of(log, episodes, len(levels)),
    }
    if log.true_states is not None:
        seen = episodes.observation_numbers[episodes.letters]
        states = run_filter(filter_of(fit.model), episodes).states if fit.generator else fit.states
        kind: Any = "generator" if fit.generator else "machine"
        known["true_states"] = true_states_told(log.true_states, states, seen, fit.scored, kind)
    return result.model_copy(update=known)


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


def _truth(environment: Environment, experience: Experience, fit: Fit) -> TruthScore | None:
    truth = environment.true_machine()
    # Rounded rewards are not the true machine's.
    if truth is None or (fit.machine.perception and fit.machine.perception.reward_levels):
        return None
    return score_against(
        truth,
        experience.rollouts.true_symbols,
        machine=fit.machine,
        states=fit.states,
        loss=fit.verdict.held_out.machine,
        episodes=experience.symbolised.episodes,
        scored=fit.scored,
    )


def _maze(environment: Environment, experience: Experience, fit: Fit) -> MazeView | None:
    if environment.maze is None:
        return None
    cell_of = commonest(fit.states.tolist(), experience.rollouts.cells)
    cells = [cell_of.get(state) for state in range(len(fit.machine.states))]
    return MazeView.model_validate(
        {"rows": environment.maze, "cells": cells, "end": cell_of.get(ENDED)}
    )
