"""How much worse than the best each action is, by the learned machine."""

import math
from collections import Counter

from unifilar._core import Ints
from unifilar._data import Episodes, Start, Transition, numbered_states
from unifilar._machines import Machine, value_iteration
from unifilar._probing.separation import Arrival

# An action that is missing from so many visits was not left out by chance.
_MANY_VISITS = 20


class Regrets:
    def __init__(self, machine: Machine, episodes: Episodes, states: Ints, discount: float) -> None:
        seen = episodes.observation_numbers[episodes.letters].tolist()
        self.arrivals = list(map(Arrival, states.tolist(), seen))
        steps = Counter(
            (before, letter, None if letter.ends else after)
            for before, letter, after in zip(
                self.arrivals, list(episodes)[1:], self.arrivals[1:], strict=False
            )
            if not letter.opens and before.state >= 0 and (letter.ends or after.state >= 0)
        )
        visits, tries = Counter[Arrival](), Counter[tuple[Arrival, str | None]]()
        for (before, letter, _), count in steps.items():
            visits[before] += count
            tries[before, letter.action] += count
        self._numbers = {one: one.state for one in dict.fromkeys(self.arrivals)}
        offered = {(t.source, t.action) for t in machine.transitions}
        busy = [one for one, count in visits.items() if count >= _MANY_VISITS]
        # Places where different actions were tried never contradict each other, so a machine may
        # merge them, and then offer a short cut that does not exist. Observations tell them apart.
        if any(
            (x, action) not in tries for x in busy for state, action in offered if state == x.state
        ):
            self._numbers = {one: number for number, one in enumerate(self._numbers)}
            transitions = [
                Transition(
                    source=self._numbers[before],
                    action=letter.action,
                    observation=f"{letter.observation} {after}",
                    reward=letter.reward,
                    target=None if after is None else self._numbers[after],
                    probability=count / tries[before, letter.action],
                )
                for (before, letter, after), count in steps.items()
            ]
            machine = Machine(
                states=numbered_states(len(self._numbers)),
                start=(Start(observation=None, state=0, probability=1),),
                transitions=tuple(transitions),
            )
        self._values = value_iteration(machine, discount)

    def of(self, arrival: Arrival, action: str | None) -> float:
        """NaN for an action that was never seen there."""
        state = self._numbers[arrival]
        return float(
            self._values.values[state] - self._values.of_actions.get((state, action), math.nan)
        )

    def best_action(self, arrival: Arrival) -> str | None:
        return self._values.best_actions[self._numbers[arrival]]
