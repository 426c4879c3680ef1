"""Training an agent within a budget, and measuring it."""

import statistics
from collections.abc import Callable, Iterable
from typing import NamedTuple

from unifilar._agents.common.algorithm import Learner, Policy, Task
from unifilar._agents.common.collector import Arena, Episode
from unifilar._agents.common.evaluation import play, recordings_of, returns_of
from unifilar._agents.common.loop import train
from unifilar._agents.common.replay import Replay
from unifilar._agents.common.wrappers import MachineView, View, first_view
from unifilar._agents.offline import learn_encoder, machine_of_play, seen_through
from unifilar._agents.registry import learner_for
from unifilar._agents.result import AgentResult
from unifilar._agents.saved import SavedAgent
from unifilar._agents.spec import AgentSettings, Budget
from unifilar._core import (
    Artifact,
    Events,
    Finished,
    InputError,
    Point,
    Progress,
    Stage,
    discount_for,
    file_names,
    mean_and_error,
    pack,
    subseed,
    tidy,
)
from unifilar._envs import Environment
from unifilar._networks import computing_on


class _Trained(NamedTuple):
    learner: Learner
    view: View
    warnings: list[str]


def run(make: Callable[[], Environment], settings: AgentSettings, device: str = "auto") -> Events:
    """``make`` gives a new copy of the environment at each call."""
    with computing_on(device, needs_gpu=settings.gpu) as chosen:
        course = _Course(make, settings, str(chosen))
        trained = yield from course.teach()
        yield from course.examine(trained)


class _Course:
    """One run: its environments, what it has spent, and its curve so far."""

    def __init__(
        self, make: Callable[[], Environment], settings: AgentSettings, device: str
    ) -> None:
        self._settings, self._device, self._sample = settings, device, make()
        if len(self._sample.action_names) < 2:
            raise InputError("this environment offers no choice of actions, so it needs no agent")
        self._max_steps = settings.max_steps or self._sample.usual_length
        self._budget = settings.budget(self._max_steps)
        self._discount = discount_for(settings.discount, self._sample.discount)
        self._training, self._testing = (
            [make() for _ in range(settings.schedule.environments)] for _ in range(2)
        )
        self._updates = settings.updates(self._budget.steps)
        self._every, self._curve = settings.every(self._budget.steps), list[float]()
        self._episodes = self._steps = self._encoder_episodes = 0

    def teach(self) -> Stage[_Trained]:
        settings, view = self._settings, first_view(self._settings, self._sample)
        replay, warnings = Replay(view.numbers), list[str]()
        if settings.offline:
            played = yield from self._play_at_random(view, replay)
            if settings.on_machine:
                machine, warnings = yield from machine_of_play(
                    played, self._sample, settings, self._discount, self._device
                )
                view = MachineView(machine)
                replay = seen_through(view, played, self._sample)
        task = Task(len(self._sample.action_names), view.symbols, view.numbers, self._discount)
        learner = learner_for(settings)(
            task, settings, subseed(settings.seed, "learner"), self._device
        )
        if settings.offline and not settings.on_machine:
            yield from learn_encoder(learner, replay, self._updates)
        left = Budget(self._budget.episodes - self._episodes, self._budget.steps - self._steps)
        arena = self._arena(view, replay, left, "training")
        yield from self._spend("Training the agent", learner, view, arena)
        return _Trained(learner, view, warnings)

    def examine(self, trained: _Trained) -> Events:
        yield Progress("Evaluating")
        (learner, view, warnings), wanted = trained, self._settings.evaluation
        episodes = self._play(learner, view, wanted.episodes, "evaluation", wanted.recorded)
        mean, error = mean_and_error(returns_of(episodes))
        machine = view.machine if isinstance(view, MachineView) else None
        result = AgentResult(
            input=self._settings.takes,
            mean_return=mean,
            return_error=error,
            discounted_return=mean_and_error(returns_of(episodes, self._discount))[0],
            discount=self._discount,
            episodes=self._episodes,
            steps=self._steps,
            encoder_episodes=self._encoder_episodes,
            every=self._every,
            curve=self._curve,
            states=None if machine is None else len(machine.states),
            warnings=warnings,
            device=self._device,
        )
        about = SavedAgent(
            spec=self._settings,
            task=learner.task,
            actions=self._sample.action_names,
            symbols=view.names,
            max_steps=self._max_steps,
            machine=machine,
            result=result,
            recordings=recordings_of(episodes, view, self._sample),
        )
        yield Artifact(file_names.EPISODES, about.recordings.model_dump_json().encode())
        yield Artifact(file_names.AGENT, pack(about, learner.weights()))
        yield Finished(result)

    def _play_at_random(self, view: View, replay: Replay) -> Stage[list[Episode]]:
        share = self._settings.encoder.offline_share
        part = Budget(*(min(max(1, round(share * whole)), whole - 1) for whole in self._budget))
        arena = self._arena(view, replay, part, "collection", keep=self._settings.on_machine)
        yield from self._spend("Collecting episodes", Policy(), view, arena)
        self._encoder_episodes = len(arena.episodes)
        return arena.episodes

    def _spend(self, stage: str, policy: Policy[Replay], view: View, arena: Arena) -> Stage[None]:
        """A point of the curve is taken just before training would step past it."""

        def points(before: int, losses: dict[str, float]) -> Iterable[Point | Progress]:
            while (due := self._every * len(self._curve)) < before:
                count = self._settings.evaluation.curve_episodes
                returns = returns_of(self._play(policy, view, count, f"curve {due}"))
                self._curve.append(tidy(statistics.fmean(returns)))
                yield Progress(stage, min(1.0, arena.spent))
                yield Point("return", due, self._curve[-1])
                yield from (Point(name, due, loss) for name, loss in losses.items())

        yield Progress(stage, 0)
        for losses in train(policy, arena, self._settings.schedule, self._updates):
            yield from points(self._steps + arena.steps + (arena.next_steps or 1), losses)
        self._episodes += len(arena.episodes)
        self._steps += arena.steps

    def _arena(
        self, view: View, replay: Replay, budget: Budget, purpose: str, *, keep: bool = False
    ) -> Arena:
        return Arena(
            self._training,
            view,
            replay,
            budget,
            max_steps=self._max_steps,
            seed=subseed(self._settings.seed, purpose),
            learning=True,
            recorded=budget.episodes if keep else 0,
        )

    def _play(
        self, policy: Policy[Replay], view: View, episodes: int, purpose: str, recorded: int = 0
    ) -> list[Episode]:
        seed = subseed(self._settings.seed, purpose)
        return play(
            policy,
            view,
            self._testing,
            episodes,
            max_steps=self._max_steps,
            seed=seed,
            recorded=recorded,
        )
