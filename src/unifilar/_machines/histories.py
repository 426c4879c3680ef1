"""The shortest history that leaves a machine in each state."""

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import NamedTuple

from pydantic import Field

from unifilar._core import Record
from unifilar._data import Symbol, Transducer, rows_of, symbol_of

# The states that a machine may be in. It has several only until a recording gives its place away.
Place = frozenset[int]
Move = tuple[str | None, Symbol]

# Transitions followed from places of several states, of which there may be exponentially many.
_MAX_WORK = 300_000
_NAME_LENGTH = 44


class HistoryStep(Record):
    """An action and what followed it."""

    action: str | None
    observation: str | None
    reward: float


class History(Record):
    opening: str | None = Field(description="The first observation, if episodes have one.")
    steps: list[HistoryStep]


class Trail(NamedTuple):
    """A history as a chain, so that the trails of a search share their beginnings."""

    before: "Trail | None"
    move: Move
    length: int

    @classmethod
    def opened(cls, observation: str | None) -> "Trail":
        return cls(None, (None, (observation, 0.0, False)), 0)

    def then(self, move: Move) -> "Trail":
        return Trail(self, move, self.length + 1)

    def history(self) -> History:
        steps, trail = [], self
        while trail.before is not None:
            action, (observation, reward, _) = trail.move
            steps.append(HistoryStep(action=action, observation=observation, reward=reward))
            trail = trail.before
        return History(opening=trail.move[1][0], steps=steps[::-1])

    def latest(self, count: int) -> tuple[str, ...]:
        """The last few observations, oldest first."""
        earlier = self.before.latest(count - 1) if self.before and count > 1 else ()
        observation = self.move[1][0]
        return earlier if observation is None else (*earlier, observation)


class Places:
    """Where each move can take a machine."""

    def __init__(self, machine: Transducer) -> None:
        self._onward: list[list[tuple[Move, int]]] = [[] for _ in machine.states]
        for (source, action), row in rows_of(machine).items():
            going_on = [(t, t.target) for t in row if t.target is not None]
            self._onward[source] += [((action, symbol_of(t)), target) for t, target in going_on]
        starts = defaultdict(set)
        for start in machine.start:
            if start.probability > 0:
                starts[start.observation].add(start.state)
        self.starts = {observation: frozenset(states) for observation, states in starts.items()}
        self._work = 0

    @property
    def exhausted(self) -> bool:
        """Whether places of several states have had their share of the search."""
        return self._work > _MAX_WORK

    def after(self, place: Iterable[int]) -> dict[Move, Place]:
        targets, rows = defaultdict(set), [self._onward[state] for state in place]
        for row in rows:
            self._work += len(row) * (len(rows) > 1)
            for move, target in row:
                targets[move].add(target)
        return {move: frozenset(states) for move, states in targets.items()}


def shortest_trails(machine: Transducer) -> tuple[dict[int, Trail], bool]:
    """For each state, a history after which it is certain; and whether none shorter can exist.

    A state of a recording that no short history pins down is left out.
    """
    places, complete = Places(machine), True
    trails = {place: Trail.opened(seen) for seen, place in reversed(places.starts.items())}
    waiting = deque(trails)
    found = {min(place): trail for place, trail in trails.items() if len(place) == 1}
    while waiting and len(found) < len(machine.states):
        place = waiting.popleft()
        if len(place) > 1 and places.exhausted:
            complete = False
            continue
        for move, following in places.after(place).items():
            if following not in trails:
                trails[following] = trails[place].then(move)
                waiting.append(following)
                if len(following) == 1:
                    found[min(following)] = trails[following]
    return found, complete


def history_name(trail: Trail) -> str:
    """Its last moves, as many as fit on two short lines."""
    history = trail.history()
    moves = [] if history.opening is None else [history.opening]
    moves += [
        "/".join(x for x in (s.action, s.observation) if x is not None) for s in history.steps
    ]
    gap = " " if all(len(move) == 1 for move in moves) else " → "
    kept = moves[-_NAME_LENGTH:]
    while len(kept) > 1 and len(gap.join(kept)) > _NAME_LENGTH:
        kept = kept[1:]
    name = gap.join(kept)
    name = name if len(name) <= _NAME_LENGTH else name[: _NAME_LENGTH - 1] + "…"
    return f"…{gap}" * (len(kept) < len(moves)) + name or "start"
