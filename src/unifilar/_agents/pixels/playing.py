"""A pixel agent at play, once it is not learning."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from unifilar._agents.common.collector import Episode
from unifilar._agents.common.evaluation import play
from unifilar._agents.neural.pixel_base import Examinee, PixelLearner, Thought
from unifilar._agents.pixels.replay import FrameReplay, FrameView
from unifilar._agents.pixels.spec import PixelSpec
from unifilar._core import Pixels
from unifilar._envs import Screen


class Glimpse(NamedTuple):
    """An action and what followed it. An opening has no action."""

    action: int | None
    frame: Pixels
    reward: float
    ends: bool
    info: dict[str, Any]
    thought: Thought


@contextmanager
def screens(spec: PixelSpec, count: int) -> Iterator[list[Screen]]:
    with ExitStack() as closing:
        yield [closing.enter_context(spec.environment.build(spec.seed)) for _ in range(count)]


def examine(
    learner: PixelLearner, copies: Sequence[Screen], episodes: int, seed: int
) -> list[Episode]:
    spec = learner.spec
    return play(
        Examinee(learner, seed),
        FrameView(learner.shape),
        copies,
        episodes,
        max_steps=spec.max_steps or copies[0].usual_length,
        seed=seed,
        epsilon=spec.evaluation.epsilon,
    )


def glimpses(
    learner: PixelLearner, screen: Screen, seed: int, choose: Callable[[Thought], int | None]
) -> Iterator[Glimpse]:
    """One episode, until it ends or None is chosen. The screen waits at each glimpse."""
    replay, rng = FrameReplay(2, learner.shape, 0), np.random.default_rng(seed)
    memory = np.zeros((1, learner.memory_size), np.float32)
    (frame, info), action, reward, ends = screen.reset(seed=seed), None, 0.0, False
    position = replay.open(0, frame)
    while True:
        thought = learner.think(replay.clip(np.array([[position]])), memory, rng)
        yield Glimpse(action, frame, reward, ends, info, thought)
        if ends or (action := choose(thought)) is None:
            return
        frame, paid, ends, _, info = screen.step(action)
        reward, memory = float(paid), thought.memory.cpu().numpy()
        position = replay.add(position, action, 0, frame, reward, ends)


def retrace(learner: PixelLearner, screen: Screen, episode: Episode) -> Iterator[Glimpse]:
    actions = iter(episode.actions)
    return glimpses(learner, screen, episode.seed, lambda _: next(actions, None))
