"""Exploring by seeking what has been seen least, for rewards that ε-greedy play never reaches."""

import random
import zlib
from typing import Any

import numpy as np

from unifilar._agents.common.algorithm import ANY_ACTION
from unifilar._agents.common.replay import Replay
from unifilar._agents.common.state import StateDict, Stateful
from unifilar._core import Bools, Ints

# How an episode is played: half of them as usual, and a quarter in each other way.
_USUAL, _BURSTS, _RETURN = 0, 1, 2
_WAYS = (_USUAL, _USUAL, _BURSTS, _RETURN)
_MOST_SITUATIONS = 10_000
# A measurement's range so far is cut into at least this many steps.
_GRAINS = 8
_UNKEPT = -1


class Seeker(Stateful):
    """A situation is what the agent is shown: a symbol or a machine's state, and rough numbers.

    - A return retraces the shortest way to a situation that was seldom seen, and then takes the
      least tried actions, as in Go-Explore (Ecoffet et al., 2021).
    - Bursts hold a random action for any length of time (Dabney et al., 2021), and come at any
      rate, down to none. They cross corridors whose places all look alike.
    """

    changing = "_chance _keys _low _high _copies"

    def __init__(self, copies: int, actions: int, max_steps: int, seed: int) -> None:
        self._chance, self._max_steps = random.Random(seed), max_steps
        self._keys: list[int] = []
        self._numbers: dict[int, int] = {}
        self._tries = np.zeros((_MOST_SITUATIONS, actions), np.int32)
        # The replay's position of the earliest step in an episode that met each, and that step.
        self._visits, self._places, self._depths = np.zeros((3, _MOST_SITUATIONS), np.int64)
        self._low = self._high = np.zeros(0, np.float32)
        self._copies: list[dict[str, Any]] = [{} for _ in range(copies)]

    def state_dict(self) -> StateDict:
        return super().state_dict() | {k: x[: len(self._keys)] for k, x in self._tables.items()}

    @property
    def _tables(self) -> dict[str, Ints]:
        return {x: getattr(self, f"_{x}") for x in ("tries", "visits", "places", "depths")}

    def load_state_dict(self, state: StateDict) -> None:
        super().load_state_dict(state)
        self._numbers = {key: number for number, key in enumerate(self._keys)}
        for name, table in self._tables.items():
            table[:] = 0
            table[: len(self._keys)] = state[name]

    def see(self, copy: int, replay: Replay, position: int, depth: int) -> None:
        """Takes in the step at this position, which is the episode's ``depth``-th."""
        row = replay.rows[position]
        if not depth:
            self._copies[copy] = self._plan(replay)
        elif (before := self._copies[copy]["at"]) != _UNKEPT:
            self._tries[before, row["actions"] - 1] += 1
        if not row["ends"]:
            key = self._key(int(row["symbols"]), replay.numbers[position])
            self._copies[copy]["at"] = self._visit(key, position, depth)

    def choose(self, copy: int, best: int, epsilon: float, barred: Bools | None) -> int | None:
        """None for an episode that is played as usual."""
        plan, chance = self._copies[copy], self._chance
        if plan["way"] == _USUAL:
            return None
        if not plan["queue"] and plan["way"] == _BURSTS:
            if chance.random() >= epsilon * plan["rate"]:
                return best if epsilon < 1 else ANY_ACTION
            length = round(self._max_steps ** chance.random())
            plan["queue"] = [chance.randrange(self._tries.shape[1])] * length
        if plan["queue"]:
            return int(plan["queue"].pop())
        if plan["at"] == _UNKEPT:
            return ANY_ACTION
        tries = self._tries[plan["at"]]
        tries = tries if barred is None else np.where(barred, np.inf, tries)
        return int(chance.choice(np.flatnonzero(tries == tries.min()).tolist()))

    def _plan(self, replay: Replay) -> dict[str, Any]:
        """Its queue holds the actions to come, the next one last."""
        way, queue = self._chance.choice(_WAYS), []
        if way == _RETURN and self._keys:
            ends = np.cumsum(1.0 / np.square(self._visits[: len(self._keys)]))
            goal = int(np.searchsorted(ends, self._chance.random() * ends[-1]))
            # It counts as a visit, so that one that cannot be reached again is given up.
            self._visits[goal] += 1
            route = replay.up_to(self._places[goal : goal + 1], int(self._depths[goal]) + 1)
            queue = (replay.rows["actions"][route[:0:-1, 0]] - 1).tolist()
        rate = self._max_steps ** -self._chance.random()
        return {"way": way, "queue": queue, "rate": rate, "at": _UNKEPT}

    def _key(self, symbol: int, numbers: Any) -> int:
        if not len(numbers):
            return symbol
        if not len(self._low):
            self._low = self._high = numbers.copy()
        self._low, self._high = np.minimum(self._low, numbers), np.maximum(self._high, numbers)
        # A power of two, so that it seldom changes as the range grows.
        exponents = np.frexp((self._high - self._low) / _GRAINS)[1] - 1
        rough = np.ldexp(np.floor(np.ldexp(numbers, -exponents)), exponents)
        return symbol << 32 | zlib.crc32(rough.tobytes())

    def _visit(self, key: int, position: int, depth: int) -> int:
        number = self._numbers.get(key)
        if number is None:
            if len(self._keys) == _MOST_SITUATIONS:
                return _UNKEPT
            number = self._numbers[key] = len(self._keys)
            self._keys.append(key)
        if not self._visits[number] or depth <= self._depths[number]:
            self._places[number], self._depths[number] = position, depth
        self._visits[number] += 1
        return number
