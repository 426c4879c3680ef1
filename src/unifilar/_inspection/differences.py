"""The shortest experiment that tells two states, or two machines, apart.

Learned probabilities always differ a little. So a difference counts only if the data behind the two
predictions is unlikely to give it by chance, and a weaker one is reported as just that.
"""

from collections import deque
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from unifilar._core import Record
from unifilar._data import Symbol, actions_of, rows_of, symbol_of
from unifilar._machines import History, Machine, Place, Places, Trail

# The chance that a whole search calls sampling error a difference.
ALPHA = 0.01
_ROUNDING = 1e-9
_MAX_PAIRS = 20_000
_MAX_TESTS = 3_000

Strength = Literal["slight", "unsupported", "clear"]
_STRENGTHS: tuple[Strength, ...] = ("slight", "unsupported", "clear")


class Outcome(Record):
    observation: str | None
    reward: float
    ends: bool
    probabilities: list[float | None] = Field(description="On each side. Null if never tried.")


class Difference(Record):
    history: History = Field(description="Possible on both sides.")
    opening: bool = Field(description="Whether it is the first observation that differs.")
    action: str | None = Field(description="Taken after the history.")
    outcomes: list[Outcome] = Field(description="The largest gap first.")
    tries: list[int] = Field(description="Steps of data behind each side's prediction.")
    strength: Strength = Field(
        description="`clear`: beyond sampling error. `unsupported`: one side has an action or "
        "outcome that the other lacks, on too little data. `slight`: within sampling error."
    )


class DifferenceSearch(Record):
    difference: Difference | None = Field(description="The shortest of the strongest kind.")
    complete: bool = Field(description="False if it stopped at its limit with nothing clear.")


class _Row(NamedTuple):
    chances: Mapping[Symbol, float]
    # 0 where the probabilities are given, and not estimated.
    tries: int


class _Side:
    def __init__(self, machine: Machine) -> None:
        self.places, self.actions = Places(machine), actions_of(machine)
        self.rows = {
            key: _Row({symbol_of(t): t.probability for t in row}, sum(t.count for t in row))
            for key, row in rows_of(machine).items()
        }


def between_states(machine: Machine, first: int, second: int) -> DifferenceSearch:
    side = _Side(machine)
    search = _Search(side, side)
    search.run({(frozenset({first}), frozenset({second})): Trail.opened(None)})
    return search.result()


def between_machines(
    first: Machine, second: Machine, episodes: tuple[int, int]
) -> DifferenceSearch:
    """``episodes`` stand behind each machine's first observations.

    Recordings are compared once a history has given both machines' states away.
    """
    ours, theirs = _Side(first), _Side(second)
    search, starts = _Search(ours, theirs), (ours.places.starts, theirs.places.starts)
    search.compare(None, None, _openings(first, episodes[0]), _openings(second, episodes[1]))
    shared = [seen for seen in starts[0] if seen in starts[1]]
    search.run({(starts[0][seen], starts[1][seen]): Trail.opened(seen) for seen in shared})
    return search.result()


def _openings(machine: Machine, episodes: int) -> _Row:
    chances: dict[Symbol, float] = {}
    for start in machine.start:
        symbol = start.observation, 0.0, False
        chances[symbol] = chances.get(symbol, 0) + start.probability
    return _Row({symbol: chance for symbol, chance in chances.items() if chance > 0}, episodes)


class _Search:
    def __init__(self, ours: _Side, theirs: _Side) -> None:
        self._ours, self._theirs = ours, theirs
        self._actions = list(dict.fromkeys(ours.actions + theirs.actions))
        self._found: dict[Strength, Difference] = {}
        self._tests, self._complete = 0, True

    def result(self) -> DifferenceSearch:
        strongest = next((self._found[s] for s in _STRENGTHS[::-1] if s in self._found), None)
        return DifferenceSearch(
            difference=strongest, complete=self._complete or "clear" in self._found
        )

    def run(self, trails: dict[tuple[Place, Place], Trail]) -> None:
        ours, theirs, waiting, compared = self._ours, self._theirs, deque(trails), False
        while waiting and "clear" not in self._found:
            if len(trails) > _MAX_PAIRS or self._tests > _MAX_TESTS:
                self._complete = False
                return
            here, there = pair = waiting.popleft()
            if len(here) == len(there) == 1:
                compared = True
                for action in self._actions:
                    rows = ours.rows.get((min(here), action)), theirs.rows.get((min(there), action))
                    self.compare(trails[pair], action, *rows)
            elif compared or ours.places.exhausted or theirs.places.exhausted:
                self._complete &= self._only_recordings(trails[pair], compared)
                continue
            their_moves = theirs.places.after(there)
            for move, place in ours.places.after(here).items():
                twin = their_moves.get(move)
                met = ours is theirs and place == twin
                if twin is not None and not met and (place, twin) not in trails:
                    trails[place, twin] = trails[pair].then(move)
                    waiting.append((place, twin))
        self._complete &= compared

    @staticmethod
    def _only_recordings(trail: Trail, compared: bool) -> bool:
        """From one known pair of states, a recording's machine reaches all of its others."""
        return compared and trail.history().opening is None

    def compare(
        self, trail: Trail | None, action: str | None, ours: _Row | None, theirs: _Row | None
    ) -> None:
        strength = self._strength(ours, theirs)
        if strength is None or strength in self._found:
            return
        self._found[strength] = Difference(
            history=(trail or Trail.opened(None)).history(),
            opening=trail is None,
            action=action,
            outcomes=_outcomes([ours, theirs]),
            tries=[row.tries if row else 0 for row in (ours, theirs)],
            strength=strength,
        )

    def _strength(self, ours: _Row | None, theirs: _Row | None) -> Strength | None:
        if ours is None or theirs is None:
            return None if ours is theirs else "unsupported"
        symbols = _symbols([ours, theirs])
        chances = np.array([[row.chances.get(x, 0) for x in symbols] for row in (ours, theirs)])
        if np.abs(chances[0] - chances[1]).max() <= _ROUNDING:
            return None
        if not ours.tries or not theirs.tries:
            return "clear"
        # Imported here, as it would add a second to the server's start.
        from scipy.stats import hypergeom

        # The k-th test spends 1 / (k (k + 1)) of alpha, and these shares add up to 1.
        self._tests += 1
        level = ALPHA / (self._tests * (self._tests + 1) * len(symbols))
        first, second = (chances * [[ours.tries], [theirs.tries]]).round()
        # Fisher's exact test of each outcome: is it too rare on the side where it is rarer?
        rarer = chances[0] < chances[1]
        seen, tries = np.where(rarer, first, second), np.where(rarer, ours.tries, theirs.tries)
        if 2 * hypergeom.cdf(seen, ours.tries + theirs.tries, first + second, tries).min() < level:
            return "clear"
        return "slight" if chances.all() else "unsupported"


def _symbols(rows: Iterable[_Row | None]) -> list[Symbol]:
    return list(dict.fromkeys(symbol for row in rows if row for symbol in row.chances))


def _outcomes(rows: list[_Row | None]) -> list[Outcome]:
    def gap(symbol: Symbol) -> float:
        first, second = (row.chances.get(symbol, 0) if row else 0 for row in rows)
        return abs(first - second)

    return [
        Outcome(
            observation=symbol[0],
            reward=symbol[1],
            ends=symbol[2],
            probabilities=[row.chances.get(symbol, 0.0) if row else None for row in rows],
        )
        for symbol in sorted(_symbols(rows), key=gap, reverse=True)
    ]
