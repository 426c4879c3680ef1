"""Greedy play, in episodes that teach the agent nothing."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from unifilar._agents.common.algorithm import Policy
from unifilar._agents.common.collector import Arena, Episode, Moment
from unifilar._agents.common.wrappers import MachineView, View
from unifilar._agents.spec import Budget
from unifilar._core import tidy
from unifilar._data import RecordedEpisode, RecordedStep, Recordings
from unifilar._envs import Environment

_RECORDED_NUMBERS = 16


def play(
    policy: Policy[Any],
    view: View,
    environments: Sequence[Environment],
    episodes: int,
    *,
    max_steps: int,
    seed: int,
    recorded: int = 0,
    epsilon: float = 0.0,
) -> list[Episode]:
    """Every episode that begins is played out, so short ones are not favoured."""
    arena = Arena(
        environments,
        view,
        view.scratch_replay(len(environments)),
        Budget(episodes, episodes * max_steps),
        max_steps=max_steps,
        seed=seed,
        learning=False,
        recorded=recorded,
    )
    while arena.next_steps:
        arena.step(policy, epsilon)
    return arena.episodes


def returns_of(episodes: Sequence[Episode], discount: float = 1.0) -> list[float]:
    return [
        tidy(math.fsum(reward * discount**time for time, reward in enumerate(episode.rewards)))
        for episode in episodes
    ]


def recordings_of(episodes: Sequence[Episode], view: View, environment: Environment) -> Recordings:
    def step(moment: Moment) -> RecordedStep:
        raw, vector, shown, cell = moment
        few = vector is not None and np.size(vector) <= _RECORDED_NUMBERS
        has_state = isinstance(view, MachineView) and not raw.ends
        return RecordedStep(
            action=raw.action,
            observation=raw.observation,
            numbers=np.ravel(vector).tolist() if few else None,
            reward=raw.reward,
            terminated=raw.ends,
            state=int(shown or 0) if has_state else None,
            cell=None if cell is None else list(cell),
        )

    return Recordings(
        maze=None if environment.maze is None else list(environment.maze),
        episodes=[
            RecordedEpisode(total=total, steps=list(map(step, episode.moments)))
            for episode, total in zip(episodes, returns_of(episodes), strict=True)
            if episode.moments is not None
        ],
    )
