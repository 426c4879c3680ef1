"""Playing in several copies of an environment at once."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from unifilar._agents.base import ANY_ACTION, Policy
from unifilar._agents.replay import Replay
from unifilar._agents.views import Follower, View
from unifilar._environments.base import Environment
from unifilar._environments.maze import Cell
from unifilar._episodes.log import Letter
from unifilar._specs.agent import Budget


class Moment(NamedTuple):
    """One step of a recorded episode."""

    raw: Letter
    vector: Any
    shown: str | None
    cell: Cell | None


@dataclass
class Episode:
    rewards: list[float] = field(default_factory=list)
    moments: list[Moment] | None = None


@dataclass
class _Lane:
    number: int
    follow: Follower
    episode: Episode
    position: int = 0


class Arena:
    """Spends a budget. ``learning`` says whether new symbols may be numbered."""

    def __init__(
        self,
        environments: Sequence[Environment],
        view: View,
        replay: Replay,
        budget: Budget,
        *,
        max_steps: int,
        seed: int,
        learning: bool,
        recorded: int = 0,
    ) -> None:
        self.replay, self.steps = replay, 0
        # In the order in which they began.
        self.episodes: list[Episode] = []
        self._environments, self._view, self._budget = environments, view, budget
        self._max_steps, self._learning, self._recorded = max_steps, learning, recorded
        self._seeds, self._chance = random.Random(seed), random.Random(seed + 1)
        self._lanes: list[_Lane] = []
        self._memory = np.zeros((len(environments), 0), np.float32)
        for number in range(len(environments)):
            self._open(number)

    @property
    def spent(self) -> float:
        """The share of the budget that is gone."""
        finished = len(self.episodes) - len(self._lanes)
        return max(finished / self._budget.episodes, self.steps / self._budget.steps)

    @property
    def next_steps(self) -> int:
        """How many steps the next call of ``step`` takes. 0 once the budget is spent."""
        return min(len(self._lanes), self._budget.steps - self.steps)

    def step(self, policy: Policy, epsilon: float = 0.0) -> None:
        if not self.steps:
            self._memory = np.zeros((len(self._environments), policy.memory_size), np.float32)
        count = self.next_steps
        lanes, self._lanes = self._lanes[:count], self._lanes[count:]
        numbers = [lane.number for lane in lanes]
        positions = np.array([lane.position for lane in lanes])
        actions, self._memory[numbers] = policy.act(self.replay, positions, self._memory[numbers])
        self.steps += count
        for lane, action in zip(lanes, actions.tolist(), strict=True):
            if action == ANY_ACTION or (epsilon and self._chance.random() < epsilon):
                action = self._chance.randrange(len(self._environments[0].action_names))
            if self._advance(lane, action):
                self._lanes.append(lane)
            else:
                self._open(lane.number)

    def _open(self, number: int) -> None:
        """Begin an episode, if the budget has room for it to take a step."""
        steps_left = self._budget.steps - self.steps - len(self._lanes)
        if len(self.episodes) == self._budget.episodes or steps_left <= 0:
            return
        environment = self._environments[number]
        observation, info = environment.reset(seed=self._seeds.getrandbits(31))
        episode = Episode(moments=[] if len(self.episodes) < self._recorded else None)
        lane = _Lane(number, self._view.follower(environment), episode)
        name, vector = environment.split(observation)
        shown = self._show(lane, Letter(None, name, opens=True), vector, info)
        lane.position = self.replay.open(*shown)
        self._memory[number] = 0
        self.episodes.append(episode)
        self._lanes.append(lane)

    def _advance(self, lane: _Lane, action: int) -> bool:
        """Whether the episode goes on."""
        environment = self._environments[lane.number]
        observation, reward, terminated, truncated, info = environment.step(action)
        if "undefined" in info:
            return False
        name, vector = environment.split(observation)
        raw = Letter(environment.action_names[action], name, float(reward) + 0.0, terminated)
        shown = self._show(lane, raw, vector, info)
        lane.position = self.replay.add(lane.position, action, *shown, raw.reward, terminated)
        lane.episode.rewards.append(raw.reward)
        return not (terminated or truncated or len(lane.episode.rewards) == self._max_steps)

    def _show(self, lane: _Lane, raw: Letter, vector: Any, info: dict[str, Any]) -> tuple[int, Any]:
        name, numbers = lane.follow(raw, vector)
        if lane.episode.moments is not None:
            lane.episode.moments.append(Moment(raw, vector, name, info.get("cell")))
        return self._view.number(name, learning=self._learning), numbers
