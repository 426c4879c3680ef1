"""Following a machine's state along a history."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import repeat
from typing import NamedTuple

import numpy as np

from unifilar._core import Bools, Floats, Ints
from unifilar._data import (
    BackoffTable,
    Letter,
    Symbol,
    Transducer,
    Transition,
    backs_off,
    is_unifilar,
    rows_of,
    symbol_of,
)
from unifilar._machines.moves import moves_of
from unifilar._machines.outlook import Outcomes

# Probabilities of states. Once the state is known it has one entry, and unifilarity keeps it so.
Belief = dict[int, float]

_NEGLIGIBLE = 1e-12
IMPOSSIBLE_BITS = 20


class StateFilter:
    """Updates a belief over a machine's states, and finds its place again after a surprise."""

    def __init__(self, machine: Transducer) -> None:
        self._taking: dict[tuple[str | None, Symbol], dict[int, Transition]] = defaultdict(dict)
        self._tries: dict[tuple[int, str | None], int] = {}
        self._rows = rows_of(machine)
        visits = {state.id: 1.0 for state in machine.states}
        for (source, action), row in self._rows.items():
            self._tries[source, action] = sum(t.count for t in row)
            visits[source] += self._tries[source, action]
            for transition in row:
                self._taking[action, symbol_of(transition)][source] = transition
        self.anywhere = _normalised(visits)
        self._outcomes: dict[str | None, Outcomes] = {}
        self._arrivals: dict[str | None, Belief] = defaultdict(lambda: defaultdict(float))
        for t in machine.transitions:
            if t.target is not None and t.observation is not None and t.probability > 0:
                self._arrivals[t.observation][t.target] += visits[t.source] * t.probability
        self._starts: dict[str | None, Belief] = defaultdict(dict)
        for start in machine.start:
            # Where the first observation is not known, it may have been any.
            for known in {start.observation, None} if start.probability > 0 else ():
                belief = self._starts[known]
                belief[start.state] = belief.get(start.state, 0) + start.probability

    def begin(self, observation: str | None) -> Belief:
        """The belief after an episode's first observation."""
        return _normalised(self._starts.get(observation) or self.anywhere)

    def join(self, observation: str | None) -> Belief:
        """The belief of one who joins midway, and has just seen this."""
        if observation is None:
            return self.anywhere
        weights = dict(self._arrivals.get(observation, {}))
        for state, chance in self._starts.get(observation, {}).items():
            weights[state] = weights.get(state, 0) + chance
        return _normalised(weights or self.anywhere)

    def open(self, letter: Letter, *, midway: bool = False) -> Belief:
        return (self.join if midway or letter.resumes else self.begin)(letter.observation)

    def probability(self, belief: Belief, action: str | None, symbol: Symbol) -> float:
        taking = self._taking.get((action, symbol), {})
        return sum(p * taking[state].probability for state, p in belief.items() if state in taking)

    def predict(self, belief: Belief, action: str | None) -> dict[Symbol, float]:
        """What may follow, according to the states that have tried the action; if any has."""
        chances: dict[Symbol, float] = defaultdict(float)
        for state, weight in belief.items():
            for transition in self._rows.get((state, action), ()):
                chances[symbol_of(transition)] += weight * transition.probability
        total = sum(chances.values())
        return {symbol: chance / total for symbol, chance in chances.items()}

    def forecast(self, belief: Belief, action: str | None) -> tuple[Outcomes, Floats]:
        """Return the same prediction as a vector over all that the action has ever led to."""
        outcomes = self._outcomes_of(action)
        probabilities = np.zeros(len(outcomes.symbols))
        for symbol, probability in self.predict(belief, action).items():
            probabilities[outcomes.places[symbol]] = probability
        return outcomes, probabilities

    def _outcomes_of(self, action: str | None) -> Outcomes:
        if action not in self._outcomes:
            self._outcomes[action] = Outcomes(x for taken, x in self._taking if taken == action)
        return self._outcomes[action]

    def tries(self, belief: Belief, action: str | None) -> float:
        """How many steps of data stand behind the prediction for this action."""
        return sum(p * self._tries.get((state, action), 0) for state, p in belief.items())

    def update(self, belief: Belief, action: str | None, symbol: Symbol) -> Belief:
        """The next belief. A step that it ruled out is taken from any state that allows it."""
        if symbol[2]:
            return self.anywhere
        taking = self._taking.get((action, symbol), {})
        known = taking.get(next(iter(belief))) if len(belief) == 1 else None
        if known is not None and known.target is not None:
            return {known.target: 1.0}
        for before in (belief, self.anywhere):
            after: Belief = defaultdict(float)
            for state, weight in before.items():
                transition = taking.get(state)
                if transition is not None and transition.target is not None:
                    after[transition.target] += weight * transition.probability
            if after:
                return _normalised(after)
        return self.anywhere


class BeliefFilter(StateFilter):
    """For a generator, whose beliefs stay wide."""

    def __init__(self, machine: Transducer) -> None:
        super().__init__(machine)
        self._size, self._moves = len(machine.states), moves_of(machine)
        self._emits: dict[str | None, Floats] = {}

    def vector(self, belief: Belief) -> Floats:
        return np.bincount(list(belief), list(belief.values()), self._size).astype(float)

    def probability(self, belief: Belief, action: str | None, symbol: Symbol) -> float:
        move = self._moves.get((action, symbol))
        return 0.0 if move is None else float(self.vector(belief)[move.sources] @ move.chances)

    def predict(self, belief: Belief, action: str | None) -> dict[Symbol, float]:
        return Outcomes.as_dict(*self.forecast(belief, action))

    def forecast(self, belief: Belief, action: str | None) -> tuple[Outcomes, Floats]:
        outcomes = self._outcomes_of(action)
        if action not in self._emits:
            rows = [self._moves[action, x].emitted(self._size) for x in outcomes.symbols]
            self._emits[action] = np.reshape(rows, (-1, self._size))
        probabilities = self._emits[action] @ self.vector(belief)
        return outcomes, probabilities / (probabilities.sum() or 1)

    def update(self, belief: Belief, action: str | None, symbol: Symbol) -> Belief:
        move = self._moves.get((action, symbol))
        for before in (belief, self.anywhere) if move and not symbol[2] else ():
            assert move is not None
            after = np.bincount(move.targets, self.vector(before)[move.sources] * move.chances)
            if (total := after.sum()) > 0:
                kept = np.flatnonzero(after > total * _NEGLIGIBLE)
                return dict(zip(kept.tolist(), (after[kept] / total).tolist(), strict=True))
        return self.anywhere


class BackoffFilter(StateFilter):
    """For a generator that backs off. With no history, it is in state 0, the empty context."""

    def __init__(self, machine: Transducer) -> None:
        super().__init__(machine)
        self._table, self.anywhere = BackoffTable(machine), {0: 1.0}
        self._arrays: dict[tuple[int, str | None], tuple[Ints, Floats]] = {}

    def join(self, observation: str | None) -> Belief:
        # Of the empty context's transitions with this observation, the lowest target knows least.
        arrivals = self._arrivals.get(observation)
        return {min(arrivals): 1.0} if arrivals else self.anywhere

    def probability(self, belief: Belief, action: str | None, symbol: Symbol) -> float:
        return sum(p * self._table.outcome(state, action, symbol)[0] for state, p in belief.items())

    def predict(self, belief: Belief, action: str | None) -> dict[Symbol, float]:
        return Outcomes.as_dict(*self.forecast(belief, action))

    def forecast(self, belief: Belief, action: str | None) -> tuple[Outcomes, Floats]:
        outcomes = self._outcomes_of(action)
        probabilities = np.zeros(len(outcomes.symbols))
        for state, share in belief.items():
            for weight, row in self._table.chain(state, action):
                if (key := (next(iter(row.values())).source, action)) not in self._arrays:
                    places = np.array([outcomes.places[symbol] for symbol in row])
                    self._arrays[key] = places, np.array([t.probability for t in row.values()])
                places, own = self._arrays[key]
                probabilities[places] += share * weight * own
        return outcomes, probabilities

    def update(self, belief: Belief, action: str | None, symbol: Symbol) -> Belief:
        after: Belief = defaultdict(float)
        for state, weight in belief.items():
            probability, target = self._table.outcome(state, action, symbol)
            if probability and target is not None:
                after[target] += weight * probability
        return _normalised(after) if after else self.anywhere


def filter_of(machine: Transducer) -> StateFilter:
    if backs_off(machine):
        return BackoffFilter(machine)
    return StateFilter(machine) if is_unifilar(machine) else BeliefFilter(machine)


def likeliest(belief: Belief) -> int:
    return max(belief, key=belief.__getitem__)


def _normalised(weights: Belief) -> Belief:
    total = sum(weights.values())
    return {state: w / total for state, w in weights.items() if w > total * _NEGLIGIBLE}


ENDED = -1


class Filtered(NamedTuple):
    # The likeliest state after each letter, or ``ENDED``.
    states: Ints
    # For the scored positions: the letter's probability, and the steps of data behind it.
    chances: Floats
    tries: Floats


def run_filter(
    state_filter: StateFilter, letters: Iterable[Letter], scored: Bools | None = None
) -> Filtered:
    belief, sure = state_filter.anywhere, None
    states, chances, tries = [], [], []
    known: dict[tuple[int | None, Letter], tuple[Belief, int | None, int, float, float]] = {}
    wanted = repeat(False) if scored is None else scored.tolist()
    for letter, score in zip(letters, wanted, strict=False):
        if (step := known.get((sure, letter))) is None:
            chance = tried = 0.0
            if letter.opens:
                after = state_filter.open(letter)
            else:
                if score or sure is not None:
                    chance = state_filter.probability(belief, letter.action, letter.symbol)
                    tried = state_filter.tries(belief, letter.action)
                after = state_filter.update(belief, letter.action, letter.symbol)
            state = likeliest(after)
            step = (
                after,
                state if len(after) == 1 else None,
                ENDED if letter.ends else state,
                chance,
                tried,
            )
            if sure is not None or letter.opens:
                known[sure, letter] = step
        belief, sure, state, chance, tried = step
        states.append(state)
        if score and not letter.opens:
            chances.append(chance)
            tries.append(tried)
    return Filtered(np.array(states), np.array(chances), np.array(tries))


def capped_bits(chances: Floats) -> Floats:
    """Each step's surprise, where an impossible one costs ``IMPOSSIBLE_BITS``."""
    bits: Floats = -np.log2(np.maximum(chances, 2.0**-IMPOSSIBLE_BITS))
    return bits
