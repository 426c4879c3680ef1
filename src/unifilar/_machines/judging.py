"""What a machine or a generator makes of each letter, one at a time."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from unifilar._data import (
    Letter,
    Transducer,
    actions_of,
    dead_ends_of,
    gap,
    observations_of,
)
from unifilar._machines.filtering import IMPOSSIBLE_BITS, Belief, filter_of, likeliest
from unifilar._machines.smoothing import Smoothing

# A step is rare if it and all that are no likelier have less than this chance together.
_RARE = 0.01
# So many weights of uncertain beliefs are kept, with what follows from them.
_REMEMBERED = 500_000


class Judgement(NamedTuple):
    probability: float | None = None
    flag: str | None = None
    # Whether the fault lies in the action, the reward or the ending, and not in the observation.
    of_action: bool = False


class Judged(NamedTuple):
    state: int | None
    certainty: float | None
    judgement: Judgement
    # Smoothed, so that it is finite.
    bits: float


class Standpoint(NamedTuple):
    """A belief, and what each letter that has been met there led to."""

    belief: Belief
    onward: dict[Letter, tuple["Standpoint", Judged]]


def judged(machine: Transducer, letters: Iterable[Letter], *, midway: bool) -> Iterator[Judged]:
    judge = Judge(machine, midway=midway)
    standpoint = judge.nowhere
    for letter in letters:
        standpoint, verdict = standpoint.onward.get(letter) or judge.step(standpoint, letter)
        yield verdict


class Judge:
    """One serves any number of episodes at once. Each keeps only its standpoint."""

    def __init__(self, machine: Transducer, *, midway: bool) -> None:
        self._filter, self._dead_ends = filter_of(machine), dead_ends_of(machine)
        self._smoothing, self._midway = Smoothing(machine), midway
        self._actions = set(actions_of(machine))
        self._observations = {None, *observations_of(machine)}
        self._first: dict[str | None, float] = {}
        for start in machine.start:
            self._first[start.observation] = (
                self._first.get(start.observation, 0) + start.probability
            )
        self.nowhere = Standpoint(self._filter.anywhere, {})
        self._sure = [Standpoint({state: 1.0}, {}) for state in range(len(machine.states))]
        self._room = _REMEMBERED

    def step(self, before: Standpoint, letter: Letter) -> tuple[Standpoint, Judged]:
        if known := before.onward.get(letter):
            return known
        if letter.opens:
            judgement = self._of_opening(letter.observation, self._midway or letter.resumes)
            belief = self._filter.open(letter, midway=self._midway)
            chance = 1.0 if judgement.probability is None else judgement.probability
            chance = chance or 2.0**-IMPOSSIBLE_BITS
        else:
            judgement = self._of_step(before.belief, letter)
            belief = self._filter.update(before.belief, letter.action, letter.symbol)
            chance = fallback = self._smoothing.memoryless(letter)
            if judgement.probability is not None:
                tries = self._filter.tries(before.belief, letter.action)
                chance = self._smoothing.smoothed(judgement.probability, tries, fallback)
        state = None if letter.ends or letter == gap() else likeliest(belief)
        certainty = None if state is None else belief[state]
        after = (
            self._standpoint(belief),
            Judged(state, certainty, judgement, abs(math.log2(chance))),
        )
        if self._room > 0:
            self._room -= len(belief) + 1
            before.onward[letter] = after
        return after

    def _standpoint(self, belief: Belief) -> Standpoint:
        if len(belief) == 1:
            return self._sure[next(iter(belief))]
        return self.nowhere if belief is self.nowhere.belief else Standpoint(belief, {})

    def _of_opening(self, observation: str | None, midway: bool) -> Judgement:
        if observation not in self._observations:
            return Judgement(0.0, "unseen observation")
        if midway or observation is None or None in self._first:
            return Judgement()
        chance = self._first.get(observation, 0.0)
        return Judgement(chance, _flag(chance, list(self._first.values())))

    def _of_step(self, belief: Belief, letter: Letter) -> Judgement:
        if letter.action not in self._actions:
            return Judgement(None, "unseen action", of_action=True)
        if letter.observation not in self._observations:
            return Judgement(0.0, "unseen observation")
        chances = self._filter.predict(belief, letter.action)
        if not chances and letter.action is None and set(belief) <= self._dead_ends:
            return Judgement(0.0, "ruled out")
        if not chances:
            return Judgement(None, "untried action", of_action=True)
        chance = chances.get(letter.symbol, 0.0)
        # A log may not show the observation that ended an episode, or a machine may not know it.
        if not chance and letter.ends and letter.action is not None:
            ending = (
                p
                for (seen, *rest), p in chances.items()
                if None in (seen, letter.observation) and rest == [letter.reward, True]
            )
            chance = sum(ending, 0.0)
        flag = _flag(chance, list(chances.values()))
        return Judgement(chance, flag, all(symbol[1:] != letter.symbol[1:] for symbol in chances))


def _flag(chance: float, rivals: list[float]) -> str | None:
    if chance == 0:
        return "ruled out"
    return "rare" if sum(rival for rival in rivals if rival <= chance) < _RARE else None
