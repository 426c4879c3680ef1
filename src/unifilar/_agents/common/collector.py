"""Playing in several copies of an environment at once."""

import random
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from unifilar._agents.common.algorithm import ANY_ACTION, Policy, Recorder
from unifilar._agents.common.wrappers import Follower, View
from unifilar._agents.spec import Budget
from unifilar._core import Floats, Record
from unifilar._data import Letter
from unifilar._envs import Cell, Environment


class Moment(NamedTuple):
    """One step of a recorded episode."""

    raw: Letter
    vector: Any
    shown: str | None
    cell: Cell | None


@dataclass
class Episode:
    seed: int
    actions: list[int] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    terminated: bool = False
    # Where the environment says whether it ended well.
    success: bool | None = None
    moments: list[Moment] | None = None


@dataclass
class _Lane:
    number: int
    follow: Follower
    episode: Episode
    position: int = 0


class Bookmark(Record):
    """Where an arena had got to, apart from its replay and its agents' memories."""

    steps: int
    begun: int
    generators: list[tuple[int, tuple[int, ...], float | None]]
    # For each episode under way: its copy, its seed, its actions and its latest position.
    lanes: list[tuple[int, int, list[int], int]]


class Arena:
    """Spends a budget. ``learning`` says whether new symbols may be numbered.

    With ``threads``, the environments step in them, and other work can go on meanwhile.
    """

    def __init__(
        self,
        environments: Sequence[Environment],
        view: View,
        replay: Recorder,
        budget: Budget,
        *,
        max_steps: int,
        seed: int,
        learning: bool,
        recorded: int = 0,
        threads: Executor | None = None,
    ) -> None:
        self.replay, self._threads = replay, threads
        self.steps = self.begun = 0
        # In the order in which they began.
        self.episodes: list[Episode] = []
        self._environments, self._view, self._budget = environments, view, budget
        self._max_steps, self._learning, self._recorded = max_steps, learning, recorded
        self._seeds, self._chance = random.Random(seed), random.Random(seed + 1)
        self._lanes: list[_Lane] = []
        self.memory: Floats = np.zeros((len(environments), 0), np.float32)
        for number in range(len(environments)):
            self._open(number)

    @property
    def spent(self) -> float:
        """The share of the budget that is gone."""
        finished = self.begun - len(self._lanes)
        return max(finished / self._budget.episodes, self.steps / self._budget.steps)

    @property
    def next_steps(self) -> int:
        """How many steps the next call of ``step`` takes. 0 once the budget is spent."""
        return min(len(self._lanes), self._budget.steps - self.steps)

    def step(
        self,
        policy: Policy[Any],
        epsilon: float = 0.0,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> None:
        if not self.steps:
            self.memory = np.zeros((len(self._environments), policy.memory_size), np.float32)
        count = self.next_steps
        lanes, self._lanes = self._lanes[:count], self._lanes[count:]
        numbers = [lane.number for lane in lanes]
        positions = np.array([lane.position for lane in lanes])
        best, self.memory[numbers] = policy.act(self.replay, positions, self.memory[numbers])
        actions = [self._explored(action, epsilon) for action in best.tolist()]
        self.steps += count
        # Without threads this is lazy, so each step is recorded before the next is taken.
        outcomes = (self._threads.map if self._threads else map)(self._take, numbers, actions)
        if self._threads:
            meanwhile()
        for lane, action, outcome in zip(lanes, actions, outcomes, strict=True):
            if self._record(lane, action, outcome):
                self._lanes.append(lane)
            else:
                self._open(lane.number)

    def bookmark(self) -> Bookmark:
        return Bookmark(
            steps=self.steps,
            begun=self.begun,
            generators=[self._seeds.getstate(), self._chance.getstate()],
            lanes=[(x.number, x.episode.seed, x.episode.actions, x.position) for x in self._lanes],
        )

    def resume(self, bookmark: Bookmark, memory: Floats) -> None:
        """Plays the episodes under way again. For a view that keeps nothing between steps."""
        self.steps, self.begun, self.memory = bookmark.steps, bookmark.begun, memory
        for generator, state in zip((self._seeds, self._chance), bookmark.generators, strict=True):
            generator.setstate(state)
        self._lanes = []
        for number, seed, actions, position in bookmark.lanes:
            environment = self._environments[number]
            environment.reset(seed=seed)
            episode = Episode(seed, actions, [float(environment.step(x)[1]) for x in actions])
            self._lanes.append(_Lane(number, self._view.follower(environment), episode, position))
        self.episodes = [lane.episode for lane in self._lanes]

    def _explored(self, action: int, epsilon: float) -> int:
        if action == ANY_ACTION or (epsilon and self._chance.random() < epsilon):
            return self._chance.randrange(len(self._environments[0].action_names))
        return action

    def _take(self, number: int, action: int) -> tuple[Any, ...]:
        return self._environments[number].step(action)

    def _open(self, number: int) -> None:
        """Begin an episode, if the budget has room for it to take a step."""
        steps_left = self._budget.steps - self.steps - len(self._lanes)
        if self.begun == self._budget.episodes or steps_left <= 0:
            return
        environment = self._environments[number]
        episode = Episode(self._seeds.getrandbits(31))
        episode.moments = [] if self.begun < self._recorded else None
        observation, info = environment.reset(seed=episode.seed)
        lane = _Lane(number, self._view.follower(environment), episode)
        name, vector = environment.split(observation)
        shown = self._show(lane, Letter(None, name, opens=True), vector, info)
        lane.position = self.replay.open(*shown)
        self.memory[number] = 0
        self.begun += 1
        self.episodes.append(episode)
        self._lanes.append(lane)

    def _record(self, lane: _Lane, action: int, outcome: tuple[Any, ...]) -> bool:
        """Whether the episode goes on."""
        environment = self._environments[lane.number]
        observation, reward, terminated, truncated, info = outcome
        if "undefined" in info:
            return False
        name, vector = environment.split(observation)
        raw = Letter(environment.action_names[action], name, float(reward) + 0.0, terminated)
        shown = self._show(lane, raw, vector, info)
        lane.position = self.replay.add(lane.position, action, *shown, raw.reward, terminated)
        lane.episode.actions.append(action)
        lane.episode.rewards.append(raw.reward)
        lane.episode.terminated, lane.episode.success = terminated, info.get("success")
        return not (terminated or truncated or len(lane.episode.rewards) == self._max_steps)

    def _show(self, lane: _Lane, raw: Letter, vector: Any, info: dict[str, Any]) -> tuple[int, Any]:
        name, numbers = lane.follow(raw, vector)
        if lane.episode.moments is not None:
            lane.episode.moments.append(Moment(raw, vector, name, info.get("cell")))
        return self._view.number(name, learning=self._learning), numbers
