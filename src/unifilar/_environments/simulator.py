"""Any machine, run as an environment."""

from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, TypeVar

from gymnasium import spaces

from unifilar._environments.base import Environment
from unifilar._machines.machine import Machine, Start, Transition, actions_of, rows_of

Outcome = TypeVar("Outcome", Start, Transition)


class MachineEnv(Environment):
    """Samples from a minimal machine that has every action in every state."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._rows = rows_of(machine)
        self._state = 0
        names = [start.observation for start in machine.start]
        names += [transition.observation for transition in machine.transitions]
        self._names = list(dict.fromkeys(names))
        self._codes = {name: code for code, name in enumerate(self._names)}
        self.action_names = tuple(actions_of(machine))
        self.action_space = spaces.Discrete(len(self.action_names))  # type: ignore[assignment]
        self.observation_space = spaces.Discrete(len(self._names))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        start = self._draw(self._machine.start)
        self._state = start.state
        return self._codes[start.observation], {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        taken = self._draw(self._rows[self._state, self.action_names[action]])
        if taken.target is not None:
            self._state = taken.target
        return self._codes[taken.observation], taken.reward, taken.target is None, False, {}

    def observation_name(self, observation: int) -> str | None:
        return self._names[observation]

    def true_machine(self) -> Machine:
        return self._machine

    def _draw(self, outcomes: Sequence[Outcome]) -> Outcome:
        totals = list(accumulate(outcome.probability for outcome in outcomes))
        return outcomes[bisect(totals, self.np_random.random() * totals[-1])]
