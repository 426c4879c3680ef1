"""Training an agent on frames, and measuring it."""

import math
import statistics
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from time import monotonic

from unifilar._agents.common.algorithm import Task, Weights
from unifilar._agents.common.checkpoints import Checkpoints, Training
from unifilar._agents.common.collector import Arena, Episode
from unifilar._agents.common.evaluation import returns_of
from unifilar._agents.common.loop import train
from unifilar._agents.pixels.playing import examine, screens
from unifilar._agents.pixels.registry import PIXEL_LEARNERS, restored
from unifilar._agents.pixels.replay import FrameReplay, FrameView
from unifilar._agents.pixels.spec import PixelSpec
from unifilar._agents.pixels.studying import pixel_recordings, study
from unifilar._agents.result import AgentResult, PixelFindings
from unifilar._agents.saved import SavedAgent
from unifilar._agents.spec import Budget
from unifilar._core import (
    Artifact,
    Checkpointed,
    Events,
    Finished,
    Point,
    Progress,
    file_names,
    mean_and_error,
    pack,
    subseed,
    tidy,
)
from unifilar._envs import Screen
from unifilar._networks import computing_on, place_for

_STAGE = "Training the agent"
_PROGRESS_SECONDS = 1
_LOSS_POINTS = 50


def run(spec: PixelSpec, device: str = "auto", checkpoints: Path | None = None) -> Events:
    """Resumes from the folder ``checkpoints`` if it holds one, and keeps the latest there."""
    with ExitStack() as stack:
        chosen = stack.enter_context(computing_on(device, needs_gpu=spec.gpu))
        playing, testing = (stack.enter_context(screens(spec, spec.copies)) for _ in range(2))
        # On a CPU the update would only compete with the environments for its one core.
        threads = stack.enter_context(ThreadPoolExecutor(spec.copies))
        training = begin(spec, playing, str(chosen), threads if chosen.startswith("cuda") else None)
        yield from teach(training, testing, checkpoints)
        yield from _examine(training, testing)


def examine_saved(spec: PixelSpec, weights: Weights, episodes: int, seed: int) -> list[Episode]:
    with computing_on("cpu"), screens(spec, min(episodes, spec.copies)) as copies:
        return examine(restored(spec, copies[0], weights), copies, episodes, seed)


def begin(
    spec: PixelSpec, copies: Sequence[Screen], device: str, threads: Executor | None
) -> Training:
    shape, actions = copies[0].shape, len(copies[0].action_names)
    learner = PIXEL_LEARNERS[spec.method](
        spec, shape, actions, subseed(spec.seed, "learner"), device
    )
    place = place_for(learner.capacity * math.prod(shape), learner.device)
    replay = FrameReplay(learner.capacity, shape, learner.memory_size, place)
    arena = Arena(
        copies,
        FrameView(shape),
        replay,
        Budget(spec.steps, spec.steps),
        max_steps=spec.max_steps or copies[0].usual_length,
        seed=subseed(spec.seed, "training"),
        learning=True,
        threads=threads,
    )
    return Training(learner, replay, arena)


def teach(training: Training, testing: Sequence[Screen], folder: Path | None) -> Events:
    learner, arena, spec = training.learner, training.arena, training.learner.spec
    checkpoints, stage = folder and Checkpoints(folder, training), _STAGE
    if checkpoints and checkpoints.resume():
        stage += f", resumed at step {arena.steps:,}"
        yield from training.points
    yield Progress(stage, arena.spent)
    shown = saved = monotonic()
    taken = _Curves(training, testing)
    updates = math.ceil(spec.steps / learner.steps_an_update)
    for losses in train(learner, arena, learner.schedule, updates):
        training.losses = losses or training.losses
        yield from taken.due()
        # Past episodes are in the replay, and a long run would otherwise keep them all.
        arena.episodes.clear()
        if monotonic() - shown >= _PROGRESS_SECONDS:
            shown = monotonic()
            yield Progress(stage, arena.spent)
        if checkpoints and arena.steps and monotonic() - saved >= spec.checkpoint_seconds:
            yield Checkpointed(checkpoints.save())
            saved = monotonic()


class _Curves:
    """A point is taken just before training would step past it."""

    def __init__(self, training: Training, testing: Sequence[Screen]) -> None:
        self._training, self._testing, spec = training, testing, training.learner.spec
        self._every, self._loss_gap = spec.every(testing[0]), math.ceil(spec.steps / _LOSS_POINTS)
        steps = [(point.name == "return", point.step) for point in training.points]
        self._next_return = self._every * sum(is_return for is_return, _ in steps)
        last_loss = max((step for is_return, step in steps if not is_return), default=0)
        self._next_loss = (last_loss // self._loss_gap + 1) * self._loss_gap

    def due(self) -> Iterator[Point]:
        training, arena, spec = self._training, self._training.arena, self._training.learner.spec
        points = []
        while self._next_return < arena.steps + (arena.next_steps or 1):
            seed = subseed(spec.seed, f"curve {self._next_return}")
            played = examine(training.learner, self._testing, spec.evaluation.curve_episodes, seed)
            mean = tidy(statistics.fmean(returns_of(played)))
            points.append(Point("return", self._next_return, mean))
            self._next_return += self._every
        if training.losses and self._next_loss <= arena.steps:
            points += [Point(name, arena.steps, loss) for name, loss in training.losses.items()]
            self._next_loss = (arena.steps // self._loss_gap + 1) * self._loss_gap
        training.points += points
        yield from points


def _examine(training: Training, testing: Sequence[Screen]) -> Events:
    yield Progress("Evaluating")
    learner, spec, screen = training.learner, training.learner.spec, testing[0]
    episodes = examine(learner, testing, spec.evaluation.episodes, subseed(spec.seed, "evaluation"))
    mean, error = mean_and_error(returns_of(episodes))
    result = AgentResult(
        input=spec.takes,
        mean_return=mean,
        return_error=error,
        discounted_return=mean_and_error(returns_of(episodes, spec.discount))[0],
        discount=spec.discount,
        episodes=training.arena.begun,
        steps=training.arena.steps,
        encoder_episodes=0,
        every=spec.every(screen),
        curve=[point.value for point in training.points if point.name == "return"],
        states=None,
        warnings=[],
        device=str(learner.device),
        pixels=_findings(training, screen, episodes),
    )
    about = SavedAgent(
        spec=spec,
        task=Task(learner.actions, 1, math.prod(learner.shape), spec.discount),
        actions=screen.action_names,
        symbols=[],
        max_steps=spec.max_steps or screen.usual_length,
        machine=None,
        result=result,
        recordings=pixel_recordings(episodes[: spec.evaluation.recorded], screen),
    )
    yield Artifact(file_names.EPISODES, about.recordings.model_dump_json().encode())
    yield Artifact(file_names.AGENT, pack(about, learner.weights()))
    yield Progress("Filming episodes")
    yield from study(learner, screen, episodes)
    yield Finished(result)


def _findings(training: Training, screen: Screen, episodes: Sequence[Episode]) -> PixelFindings:
    spec, successes = training.learner.spec, sum(bool(episode.success) for episode in episodes)
    return PixelFindings(
        success=successes / len(episodes) if screen.has_goal else None,
        cut_off=sum(not episode.terminated for episode in episodes),
        preprocessing=screen.preprocessing()
        | {
            "max_steps": spec.max_steps or screen.usual_length,
            "rewards": "clipped to [-1, 1] for learning, and raw in every return",
            "evaluation_epsilon": spec.evaluation.epsilon,
        },
        precision=training.learner.precision,
        replay_device=str(training.replay.frames.device),
    )
