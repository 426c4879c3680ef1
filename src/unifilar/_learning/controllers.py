"""A finished run's policy, and its reduction to a controller, with what that costs."""

import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
from pydantic import ValidationError

from unifilar._core import (
    InputError,
    Record,
    file_names,
    format_count,
    format_with_error,
    make_rng,
    mean_and_standard_error,
    mean_interval,
    validate_fields,
)
from unifilar._data import Transducer
from unifilar._envs import Environment, build_builtin_environment, check_actions, play_policy
from unifilar._learning.result import Result
from unifilar._learning.spec import LearningSettings, RunSpec
from unifilar._machines import (
    DEFAULT_CONTROLLER_NODES,
    ControllerNode,
    DrawnEdge,
    ModelPolicy,
    PolicyGraph,
    PolicyPlayer,
    bound_return,
    build_policy_graph,
    find_planning_obstacle,
    list_drawn_edges,
    make_controller_player,
    parse_generator,
    parse_machine,
)

# After the first few episodes, play stops at this many steps. Measurements are slower to filter.
_MIN_EPISODES, _MAX_EPISODES, _MAX_STEPS, _MAX_MEASURED_STEPS = 10, 100, 10_000, 2_000
_LONGEST_EPISODE = 1_000
# A cost below this share of the value is not worth stating.
_NEGLIGIBLE_COST = 1e-4


class ControllerTrial(Record):
    """The undiscounted returns of a controller and of its full policy, on the same seeds."""

    episodes: int
    max_steps: int
    mean_return: float
    policy_return: float
    """This is the mean return of the full policy."""
    interval: list[float] | None
    """This is the 95% interval of the controller's mean return minus the policy's."""


class ControllerView(Record):
    """A run's policy as a finite-state controller, ready to display."""

    summary: str
    """These sentences say what the controller earns, and what the reduction costs."""
    value: float
    """This is the controller's exact discounted return in the model."""
    trial: ControllerTrial | None
    """This is null unless the environment is built in, or was given."""
    nodes: list[ControllerNode]
    edges: list[DrawnEdge]
    """These leave out the steps whose probability is under 0.1%, unless a node has no other."""


class ReducedPolicy(NamedTuple):
    """A controller in full and as it is displayed, and the model whose steps it reads."""

    graph: PolicyGraph
    view: ControllerView
    model: Transducer


def read_policy(files: Mapping[str, bytes]) -> tuple[ModelPolicy, Transducer]:
    """Return the recommended policy in a run's files, and the model that it acts on.

    Raises:
        InputError: If the run has no policy, or its files are damaged or do not belong together.
    """
    if file_names.POLICY not in files:
        raise InputError(
            find_planning_obstacle(parse_machine(files[file_names.MACHINE]))
            or json.loads(files[file_names.RESULT])["omitted"].get("plan")
            or "This run saved no policy. Learn it again to get one."
        )
    try:
        policy = validate_fields(ModelPolicy, json.loads(files[file_names.POLICY]))
    except ValueError as error:
        raise InputError(f"The run's {file_names.POLICY} is not a policy. {error}") from None
    model: Transducer
    if policy.uses_generator and file_names.GENERATOR in files:
        model = parse_generator(files[file_names.GENERATOR])
    else:
        model = parse_machine(files[file_names.MACHINE])
    sizes = {len(policy.actions)} if policy.vectors is None else set(map(len, policy.vectors))
    if policy.behaviour is not None:
        # A copy of the logged behaviour has neither a plan nor counts for the states.
        sizes = (sizes | {len(policy.behaviour.state_counts)}) - {0} or {len(model.states)}
    if sizes != {len(model.states)}:
        raise InputError(f"The run's {file_names.POLICY} was not made for its model.")
    return policy, model


def build_run_controller(files: Mapping[str, bytes], max_nodes: int) -> PolicyGraph:
    """Return the controller of `reduce_run_policy`, without playing it."""
    discount = json.loads(files[file_names.RESULT])["discount"]
    return build_policy_graph(*read_policy(files), discount, max_nodes)


def reduce_run_policy(
    files: Mapping[str, bytes],
    max_nodes: int = DEFAULT_CONTROLLER_NODES,
    environment: Environment | None = None,
) -> ReducedPolicy:
    """Reduce a run's policy, and play both in the environment or else in the run's built-in one.

    Raises:
        InputError: If the run has no policy, `max_nodes` is out of range, the model is too large,
            or the environment lacks the model's actions.
    """
    (policy, model), spec = read_policy(files), files[file_names.SPEC]
    result = Result.model_validate_json(files[file_names.RESULT])
    graph, trial = build_policy_graph(policy, model, result.discount, max_nodes), None
    # The spec names an environment only if the run was not given its source as an object or a file.
    with suppress(ValidationError):
        named = RunSpec.model_validate_json(spec)
        environment = environment or build_builtin_environment(named.environment, named.seed)
    if environment is not None:
        seed = LearningSettings.model_validate_json(spec, extra="ignore").seed
        max_steps = result.played_steps or min(environment.default_max_steps, _LONGEST_EPISODE)
        trial = _play_both(graph, policy, model, environment, max_steps, seed)
    summary = " ".join([*_describe_cost(graph, policy, model, result), *_describe_trial(trial)])
    edges = list_drawn_edges(graph)
    view = ControllerView(
        summary=summary, value=graph.value, trial=trial, nodes=graph.nodes, edges=edges
    )
    return ReducedPolicy(graph, view, model)


def _play_both(
    graph: PolicyGraph,
    policy: ModelPolicy,
    model: Transducer,
    environment: Environment,
    max_steps: int,
    seed: int,
) -> ControllerTrial:
    """Play the controller and the policy, on the seeds that the run's own evaluation used."""
    rng, returns, steps = make_rng(seed, "controller"), [], 0
    players = make_controller_player(graph, model, rng), PolicyPlayer(policy, model, rng)
    check_actions(environment, players[0].actions)
    plays = (play_policy(environment, x, rng, seed, "evaluation", max_steps) for x in players)
    limit = _MAX_STEPS if model.emissions is None else _MAX_MEASURED_STEPS
    for pair in islice(zip(*plays, strict=True), _MAX_EPISODES):
        returns.append([sum(episode.rewards, 0.0) for episode in pair])
        steps += max(len(episode.rewards) for episode in pair)
        if steps >= limit and len(returns) >= _MIN_EPISODES:
            break
    ours, theirs = np.transpose(returns)
    return ControllerTrial(
        episodes=len(returns),
        max_steps=max_steps,
        mean_return=mean_and_standard_error(ours.tolist())[0],
        policy_return=mean_and_standard_error(theirs.tolist())[0],
        interval=mean_interval((ours - theirs).tolist()),
    )


def _describe_cost(
    graph: PolicyGraph, policy: ModelPolicy, model: Transducer, result: Result
) -> list[str]:
    """Return sentences that compare the controller's value in the model with the policy's."""
    value, show = graph.value, format_with_error
    where = (
        "In the model"
        if model.emissions is None
        else "In the model, with its measurements grouped into readings"
    )
    size = f"This controller has {format_count(len(graph.nodes), 'node')}."
    earns = f"{where}, its discounted return is {show(value)}"
    if graph.agreement is not None:
        return [
            size,
            "It only imitates the policy, which falls back on the logged behaviour.",
            f"It takes the policy's likeliest action at {graph.agreement:.1%} of simulated steps.",
            f"{earns}, which the log may not support.",
            "The policy's predicted return does not apply to it.",
        ]
    subject, low = "the full policy", result.policy.lower_bound if result.policy else None
    high = result.policy.upper_bound if result.policy else None
    if high is None and policy.vectors is None:
        low, high = bound_return(policy, model, result.discount)
    if low is None or high is None:
        nodes = format_count(graph.unreduced_nodes, "node")
        subject = f"the controller of {nodes} that it was reduced from"
        low = high = graph.unreduced_value
    # The lower bound of a table is its exact value.
    high, tiny = low if policy.vectors is None else high, _NEGLIGIBLE_COST * abs(low)
    theirs = show(low) if show(low) == show(high) else f"between {show(low)} and {show(high)}"
    least, most = (show(x - value, digits=2) for x in (low, high))
    if high - value <= tiny:
        cost = "nothing"
    elif low - value <= tiny:
        cost = f"at most {most}"
    else:
        cost = most if least == most else f"between {least} and {most}"
    return [
        size,
        f"{earns}, and that of {subject} is {theirs}.",
        f"The reduction therefore costs {cost} there.",
    ]


def _describe_trial(trial: ControllerTrial | None) -> list[str]:
    if trial is None:
        return ["It has not been played in a real environment."]
    ours, theirs = map(format_with_error, (trial.mean_return, trial.policy_return))
    played = f"Over {format_count(trial.episodes, 'real episode')}, its mean return is {ours}"
    if trial.interval is None or not any(trial.interval):
        return [f"{played}, the same as the full policy's in every episode."]
    low, high = (format_with_error(x, digits=2) for x in trial.interval)
    return [
        f"{played}, against {theirs} for the full policy on the same seeds.",
        f"The 95% interval of the difference is {low} to {high}.",
    ]
