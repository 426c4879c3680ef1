"""Training MISA and its baselines in a family, and judging them in an unseen environment."""

import statistics
from collections.abc import Sequence
from typing import get_args

import torch

from unifilar._causal.misa import scoring, training
from unifilar._causal.misa.algorithm import Learner
from unifilar._causal.misa.experience import Batch, Member, Policy, batch_of, judged_outcome
from unifilar._causal.misa.families import family_of, family_picture
from unifilar._causal.misa.result import MisaResult, Standing, Trial
from unifilar._causal.misa.saved import SavedRepresentation
from unifilar._causal.misa.source import FamilySource
from unifilar._causal.misa.spec import Goal, MisaMethod, MisaSettings
from unifilar._core import (
    Artifact,
    Events,
    Finished,
    InputError,
    Point,
    Progress,
    Stage,
    file_names,
    generator,
    mean_and_error,
    pack,
    subseed,
)
from unifilar._networks import computing_on

# An expert errs this often while it is watched, so that its recoveries are seen too.
_EXPERTS_EPSILON = 0.3
_POINTS = 30
_MEASURES: dict[Goal, str] = {
    "model": "Squared error of the {} up to " + f"{scoring.HORIZON} steps ahead, over its variance",
    "imitation": "Share of actions that differ from the expert's",
    "reinforcement": "Mean return",
}


def compare_methods(source: FamilySource, settings: MisaSettings, device: str = "auto") -> Events:
    methods: Sequence[MisaMethod] = get_args(MisaMethod) if settings.baselines else ["misa"]
    trials: dict[MisaMethod, list[Trial]] = {method: [] for method in methods}
    trivial = []
    with computing_on(device, needs_gpu=settings.gpu) as chosen:
        for number in range(settings.repeats):
            seed = subseed(settings.seed, f"repeat {number}")
            with family_of(source, settings, seed) as members:
                repeat = _Repeat(members, settings, seed, chosen, number)
                yield from repeat.prepare(source)
                trivial.append(repeat.trivial())
                for method in methods:
                    learner = yield from repeat.train(method)
                    trials[method].append(repeat.judge(learner))
                    if number == 0 and method == "misa":
                        first, kept = repeat, learner
                if number == 0 and len(members[0].shape) == 3:
                    yield Artifact(file_names.FAMILY, family_picture(members, seed))
    standings = [_standing(method, found) for method, found in trials.items()]
    shape, lower = first.members[0].shape, settings.goal != "reinforcement"
    result = MisaResult(
        goal=settings.goal,
        measure=_MEASURES[settings.goal].format(("reward", "ending")[first.outcome]),
        lower_is_better=lower,
        methods=standings,
        trivial=statistics.fmean(trivial),
        steps=settings.budget[0],
        updates=settings.budget[1],
        pictures=len(shape) == 3,
        warnings=_doubts(standings[0], statistics.fmean(trivial), lower),
        device=str(chosen),
    )
    weights = {name: x.cpu().numpy() for name, x in kept.encoder.state_dict().items()}
    yield Artifact(
        file_names.REPRESENTATION,
        pack(SavedRepresentation(shape=shape, points=settings.points, result=result), weights),
    )
    yield Finished(result)


class _Repeat:
    """Every method gets the same starting weights, budget and tests."""

    def __init__(
        self,
        members: Sequence[Member],
        settings: MisaSettings,
        seed: int,
        device: str,
        number: int,
    ) -> None:
        self.members, self._settings, self._seed, self._device = members, settings, seed, device
        self._stage = f", repeat {number + 1} of {settings.repeats}" * (settings.repeats > 1)
        self._charted = number == 0
        self._policy: Policy = lambda *_: 0
        self._epsilon, self.outcome = 1.0, 0
        self._collected: dict[int, Batch] = {}

    def prepare(self, source: FamilySource) -> Stage[None]:
        if self._settings.goal == "imitation":
            self._policy, self._epsilon = (yield from self._expert(source)), _EXPERTS_EPSILON
        yield Progress(f"Collecting test episodes{self._stage}")
        self._unseen = self._test(self.members[-1:], self._policy, self._epsilon)
        self.outcome = judged_outcome(self._unseen)
        if self._settings.goal == "model" and self.outcome and not self._unseen.ends.float().var():
            raise InputError(
                "in random play the reward never changes, so there is nothing to predict"
            )

    def trivial(self) -> float:
        advice = self._unseen.advice
        return {
            "model": 1.0,
            "imitation": 1 - float(advice.bincount().max()) / len(advice),
            "reinforcement": scoring.mean_return(self._unseen),
        }[self._settings.goal]

    def train(self, method: MisaMethod) -> Stage[Learner]:
        members = self.members[:1] if method == "one-environment" else self.members[:-1]
        learner = self._learner(method, self._settings.goal, members)
        (steps, updates), rng = self._settings.budget, generator(self._seed, "training")
        if self._settings.goal == "reinforcement":
            losses = training.reinforce(learner, members, steps, updates, rng)
        else:
            if len(members) not in self._collected:
                yield Progress(f"Collecting steps{self._stage}")
                self._collected[len(members)] = training.collect(
                    members, self._policy, self._epsilon, steps, generator(self._seed, "collecting")
                )
            losses = training.fit(learner, self._collected[len(members)], updates, rng)
        for update, found in enumerate(losses, 1):
            if update % max(1, updates // _POINTS) == 0:
                yield Progress(f"Training {method}{self._stage}", update / updates)
                for name, loss in found.items() if self._charted else ():
                    yield Point(f"{method}/{name}", update, loss)
        return learner

    def judge(self, learner: Learner) -> Trial:
        seen, goal = self.members[: learner.members], self._settings.goal
        if goal == "reinforcement":
            tests = [self._test(some, learner.act, 0) for some in (seen, self.members[-1:])]
            figures = [scoring.mean_return(data) for data in tests]
        else:
            tests = [self._test(seen, self._policy, self._epsilon), self._unseen]
            figures = [
                scoring.model_error(learner, data, self.outcome)
                if goal == "model"
                else scoring.disagreement(learner, data)
                for data in tests
            ]
        bound = scoring.model_bound(learner, tests[0], tests[1], generator(self._seed, "bound"))
        return Trial(training=figures[0], unseen=figures[1], bound=bound)

    def _learner(self, method: MisaMethod, goal: Goal, members: Sequence[Member]) -> Learner:
        torch.manual_seed(self._seed)
        return Learner(method, goal, members, self._settings.points).to(self._device)

    def _test(self, members: Sequence[Member], policy: Policy, epsilon: float) -> Batch:
        rng, each = generator(self._seed, "test"), -(-self._settings.episodes // len(members))
        return batch_of(x for one in members for x in one.episodes(policy, epsilon, each, rng))

    def _expert(self, source: FamilySource) -> Stage[Policy]:
        played = self.members[0].played
        if (expert := source.expert) is not None:
            return lambda _, state: played.action_names.index(played.name_of(expert(state)))
        if not callable(source.task):
            raise InputError("to imitate in your own environments, give an expert")
        with source.task() as env:
            plain, budget = Member(env, 0), MisaSettings(goal="reinforcement").budget
            teacher = self._learner("pooled", "reinforcement", [plain])
            losses = training.reinforce(teacher, [plain], *budget, generator(self._seed, "expert"))
            for update, _ in enumerate(losses):
                if update % 100 == 0:
                    yield Progress(f"Training an expert{self._stage}", update / budget[1])
        return lambda _, state: teacher.act(plain.numbers(state))


def _standing(method: MisaMethod, trials: list[Trial]) -> Standing:
    seen, seen_error = mean_and_error([trial.training for trial in trials])
    unseen, unseen_error = mean_and_error([trial.unseen for trial in trials])
    return Standing(
        method=method,
        training=seen,
        training_error=seen_error,
        unseen=unseen,
        unseen_error=unseen_error,
        trials=trials,
    )


def _doubts(misa: Standing, trivial: float, lower_is_better: bool) -> list[str]:
    sign = -1 if lower_is_better else 1
    gained, kept = sign * (misa.training - trivial), sign * (misa.unseen - trivial)
    if gained <= 0.1 * abs(trivial):
        return ["MISA did hardly better than a trivial answer, even where it trained."]
    if kept < 0.5 * gained:
        return ["In the unseen environment, MISA lost over half of its lead on a trivial answer."]
    return []
