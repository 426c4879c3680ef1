"""Training a learner from a fixed set of steps, or while it plays."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch

from unifilar._causal.misa.algorithm import Learner
from unifilar._causal.misa.experience import Batch, Member, Policy, Step, batch_of

_BATCH, _SAMPLE = 96, 1_000
_WARM_UP_SHARE, _EXPLORATION_SHARE, _FINAL_EPSILON = 0.05, 0.3, 0.05

Losses = Iterator[dict[str, float]]


def collect(
    members: Sequence[Member], policy: Policy, epsilon: float, steps: int, rng: np.random.Generator
) -> Batch:
    """The steps are shared out evenly."""
    played = (member.steps(policy, lambda: epsilon, rng) for member in members)
    return batch_of([step for one in played for step in islice(one, steps // len(members))])


def fit(learner: Learner, data: Batch, updates: int, rng: np.random.Generator) -> Losses:
    learner.begin(data.at(rng.integers(len(data.actions), size=_SAMPLE)))
    for update in range(updates):
        rows = rng.integers(len(data.actions), size=_BATCH)
        yield learner.update(data.at(rows, learner.device), update / updates)


def reinforce(
    learner: Learner, members: Sequence[Member], steps: int, updates: int, rng: np.random.Generator
) -> Losses:
    """A DQN that takes turns in the environments, and replays every step."""
    warm_up, taken = max(len(members), int(_WARM_UP_SHARE * steps)), 0

    def epsilon() -> float:
        return max(_FINAL_EPSILON, min(1, 1 - (taken - warm_up) / (_EXPLORATION_SHARE * steps)))

    playing = [member.steps(learner.act, epsilon, rng) for member in members]

    def play(until: int) -> list[Step]:
        return [next(playing[turn % len(playing)]) for turn in range(taken, until)]

    first = batch_of(play(warm_up))
    learner.begin(first)
    replay = Batch(*(torch.empty((steps, *x.shape[1:]), dtype=x.dtype) for x in first))
    for update in range(-1, updates):
        due = warm_up + (steps - warm_up) * (update + 1) // updates
        if due > taken:
            for kept, new in zip(replay, batch_of(play(due)) if taken else first, strict=True):
                kept[taken:due] = new
            taken = due
        if update >= 0:
            rows = rng.integers(taken, size=_BATCH)
            yield learner.update(replay.at(rows, learner.device), update / updates)
