"""The main job's DQN. It has one copy of the environment, so it plays and learns by turns."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from unifilar._agents.algorithms.dqn import Dqn
from unifilar._agents.common.algorithm import Task
from unifilar._agents.common.loop import pace_at
from unifilar._agents.common.replay import NOWHERE, Replay
from unifilar._agents.spec import AgentSettings
from unifilar._data import Letter
from unifilar._envs import Player, Rollouts, StatePolicy
from unifilar._machines import Machine, StateFilter, run_filter

_STEPS_AN_UPDATE = 16
_SETTINGS = AgentSettings(method="dqn", input="discrete-state")


class MachineDqn:
    """State ``s`` is symbol ``s + 1``, so an ending's state is the unused symbol 0."""

    def __init__(
        self,
        machine: Machine,
        names: tuple[str | None, ...],
        discount: float,
        device: str,
        rng: np.random.Generator,
    ) -> None:
        self._filter, self._rng = StateFilter(machine), rng
        self._numbers = {name: number for number, name in enumerate(names)}
        task = Task(len(names), len(machine.states) + 1, numbers=0, discount=discount)
        self._learner = Dqn(task, _SETTINGS, int(rng.integers(2**31)), device)
        self._replay, self._every_state = Replay(0), Replay(0)
        self._places = np.array([self._every_state.open(s.id + 1, ()) for s in machine.states])

    def remember(self, letters: Iterable[Letter], states: Sequence[int]) -> None:
        """``states[t]`` follows ``letters[t]``."""
        position = NOWHERE
        for letter, state in zip(letters, states, strict=True):
            if letter.opens:
                position = self._replay.open(state + 1, ())
            else:
                step = self._numbers[letter.action], state + 1, (), letter.reward, letter.ends
                position = self._replay.add(position, *step)

    def policy(self, epsilon: float = 0.0) -> StatePolicy:
        actions, _ = self._learner.act(self._every_state, self._places, np.empty(0))
        best: list[int] = actions.tolist()

        def choose(state: int) -> int:
            explore = epsilon and self._rng.random() < epsilon
            return int(self._rng.integers(len(self._numbers))) if explore else best[state]

        return StatePolicy(self._filter, choose)

    def train(self, player: Player, steps: int, max_steps: int) -> Iterator[int]:
        """After each episode, yields the steps taken so far."""
        taken = updates = 0
        while taken < steps:
            played = Rollouts()
            epsilon = max(_SETTINGS.schedule.final_epsilon, 1 - 2 * taken / steps)
            player.play(self.policy(epsilon), min(max_steps, steps - taken), played)
            self.remember(played.letters, run_filter(self._filter, played.letters).states.tolist())
            taken += max(1, played.steps)
            while updates < taken // _STEPS_AN_UPDATE:
                self._learner.learn(self._replay, pace_at(taken / steps))
                updates += 1
            yield taken
