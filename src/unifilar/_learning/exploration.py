"""Collecting more where a machine is unsure."""

import numpy as np

from unifilar._core import Ints
from unifilar._data import Episodes, Letter, rows_of
from unifilar._envs import CUT_OFF, StatePolicy
from unifilar._learning.search.finishing import finish
from unifilar._learning.search.flat import FlatEpisodes, flatten
from unifilar._learning.search.hypothesis import Hypothesis
from unifilar._learning.search.likelihood import prior_for
from unifilar._learning.search.prefix_tree import tree_concentration
from unifilar._learning.search.red_blue import red_blue
from unifilar._machines import Machine, StateFilter, dijkstra_routes

# A route is dropped after this many times its length, since the machine may be wrong about it.
_PATIENCE = 3
_FAR_SMALLER = 3
# At each step of wandering, the chance of setting out for another goal.
_ERRAND_CHANCE = 0.2
# A state that keeps this share of its steps is a trap. At each, the episode may be cut off.
_TRAP_SHARE, _GIVING_UP_CHANCE = 0.995, 0.25


def first_merges(episodes: Episodes, flat: FlatEpisodes) -> list[Ints]:
    """The merged table, and one merged with the rewards hidden if that is far smaller.

    A reward that turns on a distant cue contradicts merges that are right about all else.
    Without it the rest can be found, which is enough to steer by.
    """
    plain = red_blue(flat, tree_concentration(flat))
    tables = [] if plain is None else [plain]
    first: dict[Letter, int] = {}
    alike = [first.setdefault(x._replace(reward=0), i) for i, x in enumerate(episodes.alphabet)]
    if len(first) < len(alike):
        unpaid = flat._replace(
            letters=np.array(alike, np.int32)[flat.letters],
            base=np.bincount(alike, flat.base).astype(float)[alike],
        )
        table = red_blue(unpaid, tree_concentration(unpaid))
        if table is not None and (plain is None or _FAR_SMALLER * len(table) < len(plain)):
            tables.append(table[:, alike])
    return tables


def sketch(episodes: Episodes) -> Machine | None:
    """A quick machine to steer by. It needs no encoder, so the data never depends on one."""
    if episodes.recording:
        return None
    flat, prior = flatten(episodes), prior_for(episodes.steps, noise=1)
    hypotheses = [Hypothesis(flat, table, prior) for table in first_merges(episodes, flat)]
    return (
        finish(max(hypotheses, key=lambda hypothesis: hypothesis.score), episodes)[0]
        if hypotheses
        else None
    )


class RepeatedActions:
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
        super().__init__(StateFilter(machine), self._steer)
        self._machine, self._names, self._rng = machine, names, rng
        self._tries = np.zeros((len(machine.states), len(names)))
        for (state, action), row in rows_of(machine).items():
            self._tries[state, names.index(action)] = sum(t.count for t in row)
        staying = np.zeros(len(machine.states))
        for t in machine.transitions:
            staying[t.source] += t.count * (t.target == t.source)
        self._traps = (staying > _TRAP_SHARE * self._tries.sum(axis=1)) & (len(staying) > 1)
        self._ways: dict[int, dict[int, tuple[int, int]]] = {}
        self._goal = self._action = 0
        self._steps_left: int | None = None
        self._repeated, self._repeated_action = RepeatedActions(len(names), rng), 0

    def act(self, latest: Letter) -> int:
        if latest.opens:
            self._choose_errand()
        self._repeated_action = self._repeated.act(latest)
        return super().act(latest)

    def _choose_errand(self) -> None:
        interest = 1 / (self._tries.ravel() + 1)
        chosen = self._rng.choice(len(interest), p=interest / interest.sum())
        self._goal, self._action = divmod(int(chosen), len(self._names))
        self._tries[self._goal, self._action] += 1
        self._steps_left = None

    def _steer(self, state: int) -> int:
        if self._traps[state] and self._rng.random() < _GIVING_UP_CHANCE:
            return CUT_OFF
        action, distance = self._way().get(state, (None, 0))
        if self._steps_left is None:
            self._steps_left = _PATIENCE * distance + 1
        self._steps_left -= 1
        if self._steps_left < 0:
            if self._rng.random() < _ERRAND_CHANCE:
                self._choose_errand()
            return self._repeated_action
        if state == self._goal:
            self._steps_left = 0
            return self._action
        return self._repeated_action if action is None else action

    def _way(self) -> dict[int, tuple[int, int]]:
        """For each state, the next action towards the goal and the steps left."""
        if self._goal not in self._ways:
            routes = dijkstra_routes(self._machine, self._goal, step_cost=1)
            self._ways[self._goal] = {
                state: (self._names.index(route[0].action), len(route))
                for state, route in routes.items()
            }
        return self._ways[self._goal]
