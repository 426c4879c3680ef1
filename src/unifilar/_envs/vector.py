"""The one way to step an environment: several copies side by side, within a budget."""

import random
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from unifilar._data import Letter, opening
from unifilar._envs.base import Environment


class Budget(NamedTuple):
    """Play stops at whichever runs out first."""

    episodes: int
    steps: int


@dataclass
class Episode:
    seed: int
    actions: list[int] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    terminated: bool = False
    # Whether the environment itself ended it or cut it off.
    stopped: bool = False
    # Where the environment says whether it ended well.
    success: bool | None = None


class TimeStep(NamedTuple):
    """An action and what followed it, or an episode's opening, which has no action."""

    copy: int
    episode: Episode
    action: int | None
    letter: Letter
    # The observation's numbers, and the observation as it came.
    vector: Any
    observation: Any
    info: dict[str, Any]


class VectorEnv:
    """A copy begins its next episode as soon as one stops, each from a seed of its own.

    Time steps are yielded one by one, and the copy waits meanwhile, so it can be looked at.
    Gymnasium's vector environments keep no budget, and cannot stop one copy or resume it.
    """

    def __init__(
        self,
        environments: Sequence[Environment],
        budget: Budget,
        max_steps: int,
        next_seed: Callable[[], int],
        threads: Executor | None = None,
    ) -> None:
        self.environments, self._budget, self._max_steps = environments, budget, max_steps
        self._next_seed, self._threads = next_seed, threads
        self.steps = self.begun = 0
        # By copy, in the order of their turns.
        self.playing: dict[int, Episode] = {}

    @property
    def spent(self) -> float:
        """The share of the budget that is gone."""
        if not all(self._budget):
            return 1.0
        finished = self.begun - len(self.playing)
        return max(finished / self._budget.episodes, self.steps / self._budget.steps)

    @property
    def waiting(self) -> list[int]:
        """The copies that the next ``step`` takes an action for. None once the budget is spent."""
        return list(self.playing)[: self._budget.steps - self.steps]

    def start(self) -> Iterator[TimeStep]:
        for number in range(len(self.environments)):
            yield from self.restart(number)

    def restart(self, copy: int) -> Iterator[TimeStep]:
        """Begins an episode there, if the budget has room for it to take a step."""
        self.playing.pop(copy, None)
        room = self._budget.steps - self.steps - len(self.playing)
        if self.begun < self._budget.episodes and room > 0:
            self.begun += 1
            yield self._reset(copy, self._next_seed())

    def step(
        self, actions: Sequence[int], meanwhile: Callable[[], None] | None = None
    ) -> Iterator[TimeStep]:
        """With threads, ``meanwhile`` is called while the copies step.

        An action that is barred gives way to a random one that is not, and the step records that.
        """
        copies = self.waiting
        episodes = [self.playing.pop(number) for number in copies]
        self.steps += len(copies)
        actions = list(map(self._allowed, copies, episodes, actions))
        outcomes = (self._threads.map if self._threads else map)(self._take, copies, actions)
        if self._threads and meanwhile:
            meanwhile()
        for number, episode, action, outcome in zip(
            copies, episodes, actions, outcomes, strict=True
        ):
            if step := self._note(number, episode, action, outcome):
                yield step
            if number not in self.playing:
                yield from self.restart(number)

    def replay(self, copy: int, seed: int, actions: Sequence[int]) -> Iterator[TimeStep]:
        """Plays an episode that was under way again, outside the budget. It may stop sooner now."""
        yield self._reset(copy, seed)
        for action in actions:
            if copy in self.playing:
                episode = self.playing.pop(copy)
                taken = self._allowed(copy, episode, action)
                yield from filter(None, [self._note(copy, episode, taken, self._take(copy, taken))])

    def _allowed(self, copy: int, episode: Episode, action: int) -> int:
        barred = self.environments[copy].barred
        if barred is None or not barred[action]:
            return action
        chance = random.Random(episode.seed << 32 | len(episode.actions))
        return int(chance.choice(np.flatnonzero(~barred).tolist()))

    def _take(self, copy: int, action: int) -> tuple[Any, ...]:
        return self.environments[copy].step(action)

    def _reset(self, copy: int, seed: int) -> TimeStep:
        environment = self.environments[copy]
        episode = self.playing[copy] = Episode(seed)
        observation, info = environment.reset(seed=seed)
        name, vector = environment.split(observation)
        return TimeStep(copy, episode, None, opening(name), vector, observation, info)

    def _note(
        self, copy: int, episode: Episode, action: int, outcome: tuple[Any, ...]
    ) -> TimeStep | None:
        """None where a model does not say what the action does, which cuts the episode off."""
        observation, reward, terminated, truncated, info = outcome
        if "undefined" in info:
            return None
        environment = self.environments[copy]
        name, vector = environment.split(observation)
        letter = Letter(environment.action_names[action], name, float(reward) + 0.0, terminated)
        episode.actions.append(action)
        episode.rewards.append(letter.reward)
        episode.terminated, episode.success = terminated, info.get("success")
        episode.stopped = terminated or truncated
        if not (episode.stopped or len(episode.actions) == self._max_steps):
            self.playing[copy] = episode
        return TimeStep(copy, episode, action, letter, vector, observation, info)


# In place of an action: the episode is of no more use.
CUT_OFF = -1


def play_episode(
    environment: Environment, seed: int, max_steps: int, choose: Callable[[], int]
) -> Iterator[TimeStep]:
    """One episode in one copy. Each action is chosen once the step before it has been taken in."""
    one = VectorEnv([environment], Budget(1, max(1, max_steps)), max_steps, lambda: seed)
    yield from one.start()
    while one.playing and max_steps and (action := choose()) != CUT_OFF:
        yield from one.step([action])
