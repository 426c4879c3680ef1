"""Collecting a run's experience."""

import math
from dataclasses import dataclass

from unifilar._agents.exploration import Explorer, Wanderer, sketch
from unifilar._environments.base import Environment
from unifilar._episodes.collection import Namer, Player, Policy, RandomPolicy, Rollouts
from unifilar._episodes.log import Log
from unifilar._episodes.symbols import learn_symbols, spell
from unifilar._errors import InputError
from unifilar._limits import MAX_OBSERVED_NUMBERS
from unifilar._pipelines.events import Progress, Stage
from unifilar._pipelines.randomness import generator, subseed
from unifilar._specs.run import Collection

_EXPLORATION_ROUNDS = 5


@dataclass(frozen=True)
class Experience:
    log: Log
    rollouts: Rollouts
    namer: Namer
    # The share of observations between two learned symbols; None where symbols were given.
    doubtful_observations: float | None


def gather(environment: Environment, settings: Collection, seed: int) -> Stage[Experience]:
    episodes, max_steps = settings.episodes, settings.max_steps
    _check_size(environment, episodes * max_steps + settings.exploration_steps)
    if environment.stationary:
        episodes, max_steps = 1, episodes * max_steps + settings.exploration_steps
    rng = generator(seed, "actions")
    namer: Namer = (lambda _: None) if environment.continuous else environment.observation_name
    player = Player(environment, namer, subseed(seed, "collection"))
    random_policy = RandomPolicy(len(environment.action_names), rng)
    rollouts = Rollouts()
    for episode in range(episodes):
        if episode % math.ceil(episodes / 10) == 0:
            yield Progress("Collecting episodes", episode / episodes)
        player.play(random_policy, max_steps, rollouts)
    experience = _written_down(environment, rollouts, seed)

    budget, before = settings.exploration_steps * (not environment.stationary), rollouts.steps
    for finished in range(_EXPLORATION_ROUNDS if budget else 0):
        yield Progress("Exploring", finished / _EXPLORATION_ROUNDS)
        policy: Policy = Wanderer(len(environment.action_names), rng)
        # The first round only wanders, in case random episodes gave a misleading sketch.
        if finished and len(environment.action_names) > 1 and (machine := sketch(experience.log)):
            policy = Explorer(machine, environment.action_names, rng)
        player.namer = experience.namer
        goal = before + budget * (finished + 1) // _EXPLORATION_ROUNDS
        while rollouts.steps < goal:
            player.play(policy, min(max_steps, goal - rollouts.steps), rollouts)
        experience = _written_down(environment, rollouts, seed)
    return experience


def _written_down(environment: Environment, rollouts: Rollouts, seed: int) -> Experience:
    letters, doubtful = rollouts.letters, None
    namer: Namer = environment.observation_name
    if environment.continuous:
        symbols = learn_symbols(rollouts.vectors, generator(seed, "symbols"))
        letters, doubtful = spell(symbols, letters, rollouts.vectors)
        namer = symbols.name
    # The episodes of an environment share their start, however few and long they are.
    recording = None if len(rollouts.returns) == 1 else False
    return Experience(Log.of(letters, recording=recording), rollouts, namer, doubtful)


def _check_size(environment: Environment, steps: int) -> None:
    numbers = steps * math.prod(environment.observation_space.shape or ())
    if numbers > MAX_OBSERVED_NUMBERS:
        raise InputError(
            f"the observations would hold {numbers:,} numbers; "
            f"the limit is {MAX_OBSERVED_NUMBERS:,}. Collect fewer steps"
        )
