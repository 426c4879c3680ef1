"""What a machine makes of each letter of a log."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from unifilar._data import Letter, Transducer, actions_of, dead_ends_of, gap, observations_of
from unifilar._machines.filtering import Belief, StateFilter, likeliest

# A step is rare if it and all that are no likelier have less than this chance together.
_RARE = 0.01


class Judgement(NamedTuple):
    probability: float | None = None
    flag: str | None = None
    # Whether the fault lies in the action, the reward or the ending, and not in the observation.
    of_action: bool = False


class Judged(NamedTuple):
    state: int | None
    certainty: float | None
    judgement: Judgement


def judged(machine: Transducer, letters: Sequence[Letter], *, midway: bool) -> Iterator[Judged]:
    state_filter = StateFilter(machine)
    judge, belief = _Judge(machine, state_filter), state_filter.anywhere
    for letter in letters:
        if letter.opens:
            judgement = judge.of_opening(letter.observation, midway=midway or letter.resumes)
            belief = state_filter.open(letter, midway=midway)
        else:
            judgement = judge.of_step(belief, letter)
            belief = state_filter.update(belief, letter.action, letter.symbol)
        state = None if letter.ends or letter == gap() else likeliest(belief)
        yield Judged(state, None if state is None else belief[state], judgement)


class _Judge:
    def __init__(self, machine: Transducer, state_filter: StateFilter) -> None:
        self._filter, self._dead_ends = state_filter, dead_ends_of(machine)
        self._actions = set(actions_of(machine))
        self._observations = {None, *observations_of(machine)}
        self._first: dict[str | None, float] = {}
        for start in machine.start:
            self._first[start.observation] = (
                self._first.get(start.observation, 0) + start.probability
            )
        self._known: dict[tuple[int, Letter], Judgement] = {}

    def of_opening(self, observation: str | None, *, midway: bool) -> Judgement:
        if observation not in self._observations:
            return Judgement(0.0, "unseen observation")
        if midway or observation is None or None in self._first:
            return Judgement()
        chance = self._first.get(observation, 0.0)
        return Judgement(chance, _flag(chance, list(self._first.values())))

    def of_step(self, belief: Belief, letter: Letter) -> Judgement:
        if len(belief) > 1:
            return self._afresh(belief, letter)
        key = next(iter(belief)), letter
        if key not in self._known:
            self._known[key] = self._afresh(belief, letter)
        return self._known[key]

    def _afresh(self, belief: Belief, letter: Letter) -> Judgement:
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
