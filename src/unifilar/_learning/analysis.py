"""Stage 7 of learning: plan on the final models, measure them, and assemble the run's result."""

from itertools import starmap
from typing import Any, NamedTuple, get_args

import numpy as np
from gymnasium.spaces import Box

from unifilar._core import Artifact, InputError, Ints, Pixels, Progress, Stage, file_names, make_rng
from unifilar._data import (
    MAX_THUMBNAILS,
    Episodes,
    RawEpisodes,
    build_reading_report,
    make_thumbnail,
)
from unifilar._envs import check_reproducibility, describe_environment
from unifilar._inspection import (
    DisplayData,
    HiddenStates,
    build_episode_files,
    build_example_files,
    compute_heatmap,
    describe_hidden_states,
)
from unifilar._learning.collection import Experience
from unifilar._learning.diagnostics.bootstrap import bootstrap_measures
from unifilar._learning.final_models import FitResult
from unifilar._learning.ground_truth import majority_vote, score_against_truth
from unifilar._learning.input_data import InputData
from unifilar._learning.measurements.filtering import infer_hidden_states, round_rewards
from unifilar._learning.result import DataSummary, MazeView, RecommendedPolicy, Result
from unifilar._machines import (
    TERMINAL_STATE,
    BisimulationMetric,
    ModelPolicy,
    bound_return,
    compute_measures,
    dijkstra_plan,
    estimate_bisimulation_seconds,
    make_filter,
    most_likely_plan,
    plan_policies,
    run_filter,
    score_state_agreement,
)

_OUT_OF_TIME = "The time budget ran out."
_SUPERSEDED = "The machine is large, and the generator is recommended over it."
_SYMBOLS_ONLY = "The machine's measures depend on how the measurements were cut into symbols."
_SUBSAMPLED_WARNING = (
    "The time budget of {:g} s is too short for the whole log, so the model was learned from "
    "{:.1%} of it, and may miss rare behaviour. Raise the option seconds to use it all."
)
_ACTION_MASK_WARNING = (
    "The environment has an action mask, which a machine does not model. A plan may therefore name "
    "an invalid action, and a random valid one is then played instead. Train an agent if you need "
    "a policy that respects the mask."
)


class LearningOutput(NamedTuple):
    """Everything that learning produces.

    ``result`` has no recommended policy yet. The caller chooses one of ``policies``, by playing
    them if it has an environment, and passes it to ``attach_policy``. The default is the first.
    If the data was a log, ``log`` holds the part of it that ``episodes`` symbolises.
    """

    result: Result
    episodes: Episodes
    fit: FitResult
    policies: list[ModelPolicy]
    log: RawEpisodes | None = None


def analyse_model(
    data: InputData, fit: FitResult, device: str, seed: int, hide_rewards: bool = False
) -> Stage[LearningOutput]:
    """Save the dashboard's files, plan, compute the measures, and build the result.

    An analysis that cannot be done is skipped, and the result's ``omitted`` says why.
    """
    episodes, machine, states = data.symbolised.episodes, fit.machine, fit.state_sequence
    assert data.source is not None
    display = _collect_display_data(data.source, seed)
    files = build_example_files(episodes, states, len(machine.states), display)
    files |= build_episode_files(machine, episodes, states, display)
    yield from starmap(Artifact, files.items())

    hidden_states = yield from _describe_hidden_states(data, fit)

    yield Progress("Planning")
    policies, obstacle, deadline = [], None, fit.budget.deadline
    try:
        options = {"hide_rewards": hide_rewards, "prefer_machine": fit.plans_on_machine}
        policies = plan_policies(machine, fit.generator, data.discount, deadline, **options)
    except InputError as error:
        obstacle = str(error)

    yield Progress("Resampling the data")
    measures, uncertainty, omitted = compute_measures(machine), None, {}
    if fit.is_superseded:
        omitted["uncertainty"] = _SUPERSEDED
    elif fit.verdict.recommends_densities:
        omitted["uncertainty"] = _SYMBOLS_ONLY
    elif fit.relearner is None:
        omitted["uncertainty"] = "A custom learner is not run on bootstrap resamples."
    else:
        rng = make_rng(seed, "resamples")
        uncertainty = bootstrap_measures(machine, measures, episodes, fit.relearner, rng, deadline)
        if uncertainty is None:
            omitted["uncertainty"] = _OUT_OF_TIME
    omitted |= yield from _save_heatmaps(fit, data.discount)

    if isinstance(data.source, RawEpisodes):
        source_fields = _describe_log(data.source, data, fit)
    else:
        source_fields = _describe_experience(data.source, fit)
    summary = DataSummary(
        episodes=episodes.num_episodes,
        steps=episodes.num_steps,
        recording=episodes.starts_midway,
        actions=len({token.action for token in episodes.alphabet if token.action}),
        observations=len({token.observation for token in episodes.alphabet} - {None}),
    )
    result = Result(
        states=len(machine.states),
        hidden_states=hidden_states,
        states_before_minimising=fit.states_before_minimising,
        data=summary,
        measures=measures,
        uncertainty=uncertainty,
        bounds=fit.bounds,
        discount=data.discount,
        policy=None,
        plan=None,
        omitted=omitted | ({"plan": obstacle} if obstacle else {}),
        device=device,
        **source_fields,
    )
    log = data.source if isinstance(data.source, RawEpisodes) else None
    return LearningOutput(result, episodes, fit, policies, log)


def attach_policy(
    result: Result, fit: FitResult, policy: ModelPolicy, summary: RecommendedPolicy | None = None
) -> Stage[Result]:
    """Save the recommended policy, and return the result with it and its most likely plan.

    ``summary`` holds the policy's returns, if it was played in an environment.
    """
    yield Artifact(file_names.POLICY, policy.model_dump_json().encode())
    plan, omitted = None, dict(result.omitted)
    try:
        if policy.method == "dijkstra":
            plan = dijkstra_plan(fit.machine)
        else:
            plan = most_likely_plan(policy, fit.machine, fit.generator)
    except InputError as error:
        omitted["plan"] = str(error)
    lower, upper = bound_return(policy, fit.machine, result.discount)
    details = {
        "model": "generator" if policy.uses_generator else "machine",
        "hides_rewards": policy.hides_rewards,
        "lower_bound": lower,
        "upper_bound": upper,
    }
    summary = (summary or RecommendedPolicy(method=policy.method)).model_copy(update=details)
    return result.model_copy(update={"policy": summary, "plan": plan, "omitted": omitted})


def _describe_hidden_states(data: InputData, fit: FitResult) -> Stage[HiddenStates | None]:
    """Describe the states of a generator of measurements, and save a sample of the series."""
    generator, measurements = fit.generator, fit.measurements
    if generator is None or generator.emissions is None or measurements is None:
        return None
    yield Progress("Describing the hidden states")
    log = data.source if isinstance(data.source, RawEpisodes) else None
    observations, midway = round_rewards(measurements), measurements.events.starts_midway
    description, series = describe_hidden_states(generator, observations, midway, log)
    yield Artifact(file_names.SERIES, series.model_dump_json().encode())
    return description


def _save_heatmaps(fit: FitResult, discount: float) -> Stage[dict[str, str]]:
    """Save the bisimulation distances under each metric, and return the reasons for any omitted."""
    if fit.is_superseded:
        return {"heatmaps": f"{_SUPERSEDED} Its distances are computed on request."}
    yield Progress("Computing bisimulation distances")
    omitted = {}
    for metric in get_args(BisimulationMetric):
        try:
            if estimate_bisimulation_seconds(fit.machine) > fit.budget.seconds_left:
                raise InputError(_OUT_OF_TIME)
            heatmap = compute_heatmap(fit.machine, discount, metric)
        except InputError as error:
            omitted[f"bisimulation_{metric}"] = str(error)
        else:
            yield Artifact(file_names.heatmap(metric), heatmap.model_dump_json().encode())
    return omitted


def _infer_states(fit: FitResult, episodes: Episodes) -> Ints:
    """Return the recommended model's likeliest state after each token."""
    if fit.generator is None:
        return fit.state_sequence
    if fit.generator.emissions is None or fit.measurements is None:
        return run_filter(make_filter(fit.generator), episodes).states
    states = infer_hidden_states(fit.generator, fit.measurements)
    return np.where(episodes.terminated, TERMINAL_STATE, states)


def _describe_log(log: RawEpisodes, data: InputData, fit: FitResult) -> dict[str, Any]:
    """Return the fields of the result that depend on a log, such as how it was read."""
    episodes, fraction = data.symbolised.episodes, data.log_fraction
    subsampled = [_SUBSAMPLED_WARNING.format(fit.budget.seconds, fraction)] if fraction < 1 else []
    verdict = fit.verdict.with_warnings("out_of_time", subsampled)
    verdict = verdict.with_warnings("reading", log.remarks.warnings)
    verdict = verdict.with_warnings("approximate", [log.caveat] if log.caveat else [])
    reward_levels = fit.machine.perception.reward_levels if fit.machine.perception else ()
    reading = None if log.caveat else build_reading_report(log, episodes, len(reward_levels))
    agreement = None
    if log.true_states is not None:
        states, symbols = _infer_states(fit, episodes), episodes.observation_ids[episodes.tokens]
        model: Any = "machine" if fit.generator is None else "generator"
        agreement = score_state_agreement(log.true_states, states, symbols, fit.test_steps, model)
    return {"verdict": verdict, "reading": reading, "true_states": agreement}


def _describe_experience(experience: Experience, fit: FitResult) -> dict[str, Any]:
    """Return the fields of the result that depend on an environment, such as the ground truth."""
    symbolised, rollouts, env = experience
    machine, states, true_machine = fit.machine, fit.state_sequence, env.true_machine()
    fields: dict[str, Any] = {}
    # A machine with rounded rewards cannot be compared with the true one.
    if true_machine is not None and not (machine.perception and machine.perception.reward_levels):
        episodes = symbolised.episodes
        hidden = None if fit.generator is None else _infer_states(fit, episodes)
        fields["truth"] = score_against_truth(
            true_machine, rollouts.true_symbols, episodes, fit, hidden
        )
    if env.maze is not None:
        cell_of = majority_vote(states.tolist(), rollouts.cells)
        cells = [cell_of.get(state) for state in range(len(machine.states))]
        maze = {"rows": env.maze, "cells": cells, "end": cell_of.get(TERMINAL_STATE)}
        fields["maze"] = MazeView.model_validate(maze)
    masked = [] if env.invalid_actions is None else [_ACTION_MASK_WARNING]
    verdict = fit.verdict.with_warnings("environment", [*check_reproducibility(env), *masked])
    return fields | {"verdict": verdict, "environment": describe_environment(env)}


def _collect_display_data(source: RawEpisodes | Experience, seed: int) -> DisplayData:
    """Return the episode names, maze cells and thumbnails that illustrate the states."""
    if isinstance(source, RawEpisodes):
        return DisplayData(episodes=source.episode_names, pictures=source.thumbnails)
    _, rollouts, env = source
    space, vectors = env.observation_space, rollouts.vectors
    shape, thumbnails = space.shape or (), dict[int, Pixels]()
    is_image = isinstance(space, Box) and space.dtype == np.uint8 and len(shape) >= 2
    if is_image and shape[2:] in ((), (3,)):
        sample = np.sort(make_rng(seed, "pictures").permutation(len(vectors))[:MAX_THUMBNAILS])
        thumbnails = {i: make_thumbnail(np.reshape(vectors[i], shape)) for i in sample.tolist()}
    return DisplayData(maze=env.maze, cells=rollouts.cells, pictures=thumbnails)
