"""Collection of episodes from an environment: random play, and then directed exploration."""

import itertools
import math
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from unifilar._core import (
    CurvePoint,
    Progress,
    Stage,
    derive_seed,
    limits,
    make_rng,
    resolve_discount,
    round_float_error,
)
from unifilar._data import (
    SymbolisedEpisodes,
    Symboliser,
    check_observation_size,
    check_step_limit,
    symbolise,
)
from unifilar._envs import Environment, RandomPolicy, RolloutCollector, Rollouts
from unifilar._learning.rounds import NUM_ROUNDS, RoundPlanner, RoundPolicies
from unifilar._learning.spec import CollectionSettings

_DEFAULT_EPISODES = 1_000
_DEFAULT_USER_ENV_STEPS = 500_000


class Experience(NamedTuple):
    """What was collected from an environment, both as discrete symbols and as raw rollouts."""

    symbolised: SymbolisedEpisodes
    rollouts: Rollouts
    environment: Environment


class _CollectionPlan(NamedTuple):
    """How much to collect. Random play stops at ``episodes`` or ``random_steps``, if sooner."""

    episodes: int
    max_episode_steps: int
    random_steps: int
    exploration_steps: int

    def fraction_done(self, rollouts: Rollouts) -> float:
        """Return how much of the random play has been collected."""
        return max(len(rollouts.returns) / self.episodes, rollouts.steps / self.random_steps)


def collect_experience(
    env: Environment,
    settings: CollectionSettings,
    seed: int,
    discount: float | None = None,
    seconds: float | None = None,
) -> Stage[Experience]:
    """Play uniformly random actions, and then explore if the settings allow steps for that.

    Exploration has several rounds. Before each, a draft model is fitted to the data so far. Some
    episodes then follow an optimistic plan on it, and the others steer towards the state-action
    pairs that were seen least. ``seconds`` is the run's time budget, which limits that planning.
    """
    plan, rng = _plan_collection(env, settings), make_rng(seed, "actions")
    collector = RolloutCollector(env, Symboliser(), derive_seed(seed, "collection"))
    policy = RandomPolicy(len(env.action_names), rng)
    rollouts, reported_tenths = Rollouts(), -1
    while (done := plan.fraction_done(rollouts)) < 1:
        if int(done * 10) > reported_tenths:
            reported_tenths = int(done * 10)
            yield Progress("Collecting episodes", done)
        steps_left = plan.random_steps - rollouts.steps
        collector.play(policy, min(plan.max_episode_steps, steps_left), rollouts)
        _check_size(rollouts.steps, rollouts.vectors[0] if rollouts.vectors else None)
    symbolised = symbolise(rollouts.to_raw_episodes(), make_rng(seed, "symbols"))

    random_steps = rollouts.steps
    planner = RoundPlanner(
        env.action_names, resolve_discount(discount, env.discount), seconds, seed, rng
    )
    for round_ in range(NUM_ROUNDS if plan.exploration_steps and random_steps else 0):
        yield Progress("Exploring", round_ / NUM_ROUNDS)
        policies, fitted_steps = planner.choose_policies(symbolised, round_), rollouts.steps
        collector.symboliser = Symboliser(symbolised.perception)
        goal = random_steps + plan.exploration_steps * (round_ + 1) // NUM_ROUNDS
        if returns := _play_round(collector, policies, goal, plan.max_episode_steps, rollouts):
            yield CurvePoint("round_return", fitted_steps, round_float_error(fmean(returns)))
        symbolised = symbolise(rollouts.to_raw_episodes(), make_rng(seed, "symbols"))
    return Experience(symbolised, rollouts, env)


def _play_round(
    collector: RolloutCollector,
    policies: RoundPolicies,
    goal: int,
    max_steps: int,
    rollouts: Rollouts,
) -> list[float]:
    """Play until there are ``goal`` steps, and return the returns of the best plan."""
    explorer, followers, plan_share = policies
    # The plan's episodes are never cut short, so that their returns can be compared.
    plan_goal = min(rollouts.steps + plan_share * (goal - rollouts.steps), goal - max_steps)
    first = len(rollouts.returns)
    for follower in itertools.cycle(followers):
        if rollouts.steps >= plan_goal:
            break
        collector.play(follower, max_steps, rollouts)
    returns = rollouts.returns[first :: len(followers) or 1]
    while rollouts.steps < goal:
        collector.play(explorer, min(max_steps, goal - rollouts.steps), rollouts)
    return returns


def _check_size(steps: int, observation: Any) -> None:
    """Raise ``InputError`` if this many steps, with observations of this size, exceed a limit."""
    check_step_limit(steps)
    check_observation_size(steps * np.size(observation))


def _plan_collection(env: Environment, settings: CollectionSettings) -> _CollectionPlan:
    """Fill in the settings that were left empty, and check that the total is within the limits."""
    vector = env.split_observation(env.reset(seed=0)[0])[1]
    steps, max_steps = settings.steps, settings.max_steps or env.default_max_steps
    if env.is_user_defined and steps is None and settings.episodes is None:
        # Only a fifth of the limit is used, because learning the symbols copies the data.
        affordable_steps = math.ceil(limits.MAX_OBSERVED_NUMBERS / 5 / np.size(vector))
        steps = min(_DEFAULT_USER_ENV_STEPS, affordable_steps)
    exploring = settings.exploration_steps
    if steps is None:
        episodes, exploring = settings.episodes or _DEFAULT_EPISODES, exploring or 0
        steps = episodes * max_steps + exploring
    else:
        exploring = steps // 2 if exploring is None else min(exploring, steps - 1)
        episodes = settings.episodes or steps
    # A user's episodes may be far shorter than their limit, so they are checked as they arrive.
    if not env.is_user_defined or settings.episodes is None:
        _check_size(steps, vector)
    if env.stationary:
        return _CollectionPlan(1, steps, steps, 0)
    if len(env.action_names) == 1:
        exploring = 0
    return _CollectionPlan(episodes, max_steps, steps - exploring, exploring)
