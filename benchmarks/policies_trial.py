"""Run one trial of the benchmark of policies, given a learner, a row and a seed.

Every policy is played on the same new episodes, which no run has seen.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import unifilar
from benchmarks.policies import KEY_DOOR
from benchmarks.trials import CORPUS, report, silence_library
from unifilar._core import mean_and_standard_error, resolve_discount
from unifilar._data import (
    StartOutcome,
    Successor,
    TabularPomdp,
    machine_to_pomdp,
    pomdp_to_generator,
)
from unifilar._envs import Environment, KeyDoor, ModelEnv, play_episode
from unifilar._machines import Generator

_STEPS, _EPISODES, _EPISODE_STEPS = 500_000, 1_000, 100
_MAZE = KeyDoor(layout=2, view="walls", slip=0.1)


def _tabulate_maze() -> Generator:
    """Return the true model of the key-door maze, whose states are a cell and the key."""
    env = _MAZE.build(0)
    states, successors = [env._maze.start], {}
    for source, state in enumerate(states):
        for action, observation, reward, target, probability in env._outcomes(state):
            states += [] if target is None or target in states else [target]
            successor = Successor(probability, target and states.index(target), observation, reward)
            successors.setdefault((source, env.action_names.index(action)), []).append(successor)
    start = StartOutcome(1.0, 0, env.split_observation(env.reset()[0])[0])
    pomdp = TabularPomdp(len(states), env.action_names, [start], successors)
    return Generator(**dict(pomdp_to_generator(pomdp)))


class _PlanActor:
    """Follows a plan on the true model, with the interface of a learned actor."""

    def __init__(self, model: Generator) -> None:
        self._filter, self._plan = model.filter(), model.plan()

    def begin(self, observation: str | None) -> str:
        self._filter.start(observation)
        self._action = self._plan.action(self._filter.belief)
        return self._action

    def step(self, observation: str | None, reward: float) -> str:
        self._filter.step(observation, action=self._action, reward=reward)
        self._action = self._plan.action(self._filter.belief)
        return self._action


def _play(env: Environment, begin: Callable[..., str], step: Callable[..., str]) -> dict[str, Any]:
    discount, returns, action = resolve_discount(None, env.discount), [], [0]
    for seed in range(10**6, 10**6 + _EPISODES):
        for time_step in play_episode(env, seed, _EPISODE_STEPS, lambda: action[0]):
            token = time_step.token
            if not token.terminated:
                act = begin if token.is_start else partial(step, reward=token.reward)
                action[0] = env.action_names.index(act(token.observation))
        returns.append(np.array(time_step.episode.rewards))
    mean, error = mean_and_standard_error([x @ discount ** np.arange(len(x)) for x in returns])
    return {"discounted": mean, "error": error, "return": np.mean([x.sum() for x in returns])}


def run_trial(learner: str, name: str, seed: int) -> dict[str, Any]:
    if name == KEY_DOOR:
        source, truth, env = _MAZE.build(seed), _tabulate_maze(), _MAZE.build(0)
    else:
        source = min(path for path in CORPUS.glob("pomdp/*/*") if path.stem == name)
        truth = Generator.load(source)
        env = ModelEnv(machine_to_pomdp(truth))
        env.discount = truth.discount
    if learner == "random":
        rng = np.random.default_rng(seed)
        return _play(env, *[lambda *_, **__: rng.choice(env.action_names)] * 2)
    if learner == "true model":
        actor = _PlanActor(truth)
        return _play(env, actor.begin, actor.step)
    options = {"learner": "search"} if learner == "search" else {}
    learned = unifilar.learn(source, steps=_STEPS, seed=seed, **options)
    figures = {
        "learning_seconds": time.process_time(),
        "states": len(learned.model.states),
        "outcome": learned.outcome,
        "method": learned.result["policy"]["method"],
    }
    player = learned.actor()
    return _play(env, player.begin, player.step) | figures


if __name__ == "__main__":
    silence_library()
    report(run_trial(sys.argv[1], sys.argv[2], int(sys.argv[3])))
