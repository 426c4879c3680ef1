"""Collecting more where a machine is unsure."""

import numpy as np

from unifilar._agents.acting import StatePolicy
from unifilar._episodes.log import Letter, Log
from unifilar._extraction.draft import Draft
from unifilar._extraction.evidence import prior_for
from unifilar._extraction.finishing import finish
from unifilar._extraction.growth import first_growths
from unifilar._extraction.stream import stream_of
from unifilar._machines.machine import Machine, rows_of
from unifilar._machines.planning import dijkstra_routes
from unifilar._machines.tracking import Tracker

# A route is dropped after this many times its length, since the machine may be wrong about it.
_PATIENCE = 3
# At each step of wandering, the chance of setting out for another goal.
_ERRAND_CHANCE = 0.2


def sketch(log: Log) -> Machine | None:
    """A quick machine to steer by. It needs no encoder, so the data never depends on one."""
    if log.recording:
        return None
    stream, prior = stream_of(log), prior_for(log.steps, noise=1)
    drafts = [Draft(stream, table, prior) for table in first_growths(log, stream)]
    return finish(max(drafts, key=lambda draft: draft.score), log)[0] if drafts else None


class Wanderer:
    """Repeats each random action for a heavy-tailed number of steps.

    That crosses a long corridor directly, which shows its length where dithering would not.
    """

    def __init__(self, actions: int, rng: np.random.Generator) -> None:
        self._actions, self._rng = actions, rng
        self._action = self._left = 0

    def act(self, latest: Letter) -> int:
        if latest.opens or not self._left:
            self._action, self._left = int(self._rng.integers(self._actions)), self._rng.zipf(2)
        self._left -= 1
        return self._action


class Explorer(StatePolicy):
    """Goes to a seldom tried state and action, tries it, wanders a little, and goes on."""

    def __init__(
        self, machine: Machine, names: tuple[str | None, ...], rng: np.random.Generator
    ) -> None:
        super().__init__(Tracker(machine), self._steer)
        self._machine, self._names, self._rng = machine, names, rng
        self._tries = np.zeros((len(machine.states), len(names)))
        for (state, action), row in rows_of(machine).items():
            self._tries[state, names.index(action)] = sum(t.count for t in row)
        self._ways: dict[int, dict[int, tuple[int, int]]] = {}
        self._goal = self._action = 0
        self._steps_left: int | None = None
        self._wanderer, self._wandering = Wanderer(len(names), rng), 0

    def act(self, latest: Letter) -> int:
        if latest.opens:
            self._choose_errand()
        self._wandering = self._wanderer.act(latest)
        return super().act(latest)

    def _choose_errand(self) -> None:
        interest = 1 / (self._tries.ravel() + 1)
        chosen = self._rng.choice(len(interest), p=interest / interest.sum())
        self._goal, self._action = divmod(int(chosen), len(self._names))
        self._tries[self._goal, self._action] += 1
        self._steps_left = None

    def _steer(self, state: int) -> int:
        action, distance = self._way().get(state, (None, 0))
        if self._steps_left is None:
            self._steps_left = _PATIENCE * distance + 1
        self._steps_left -= 1
        if self._steps_left < 0:
            if self._rng.random() < _ERRAND_CHANCE:
                self._choose_errand()
            return self._wandering
        if state == self._goal:
            self._steps_left = 0
            return self._action
        return self._wandering if action is None else action

    def _way(self) -> dict[int, tuple[int, int]]:
        """For each state, the next action towards the goal and the steps left."""
        if self._goal not in self._ways:
            routes = dijkstra_routes(self._machine, self._goal)
            self._ways[self._goal] = {
                state: (self._names.index(route[0].action), len(route))
                for state, route in routes.items()
            }
        return self._ways[self._goal]
