"""Bayesian filters, which update a belief over a model's states, and a cache of their updates."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from unifilar._core import Bools, Floats, Ints
from unifilar._data import (
    BackoffTable,
    Outcome,
    Token,
    Transducer,
    Transition,
    get_outcome,
    group_transitions,
    has_backoff,
    is_unifilar,
)
from unifilar._machines.caching import cache_per_model
from unifilar._machines.inference.forecasts import OutcomeIndex
from unifilar._machines.structure.sparse_transitions import ActionOutcome, build_sparse_transitions

# A belief maps states to their probabilities, and omits states of negligible probability. Once a
# machine's state is known, the belief has one entry, and unifilarity keeps it so.
Belief = dict[int, float]
Value = TypeVar("Value")

# This stands in for the state after a step that terminates its episode.
TERMINAL_STATE = -1
# This is the surprise that is charged for a step of probability zero.
IMPOSSIBLE_BITS = 20
NEGLIGIBLE_PROBABILITY = 1e-12
# The cache's sizes are in units of about 100 bytes. A node also takes one for each state.
_CACHE_CAPACITY = 400_000
_EDGE_SIZE, _NODE_SIZE = 3, 6


class StateFilter:
    """The filter for a unifilar machine, and the base class of the filters for generators.

    The filter holds only tables. Callers hold the belief, so one filter serves many episodes. After
    a step that has probability zero, it recovers by updating the prior instead of the belief.

    Attributes:
        prior: The belief when nothing is known. It is proportional to the states' visit counts.
    """

    def __init__(self, model: Transducer) -> None:
        self._rows = group_transitions(model)
        self._by_source: dict[ActionOutcome, dict[int, Transition]] = defaultdict(dict)
        self._action_counts = {key: sum(t.count for t in row) for key, row in self._rows.items()}
        visits = {state.id: 1.0 for state in model.states}
        for (source, action), row in self._rows.items():
            visits[source] += self._action_counts[source, action]
            for transition in row:
                self._by_source[action, get_outcome(transition)][source] = transition
        self.prior = _normalise(visits)
        self._recovery_beliefs: dict[ActionOutcome, Belief] = {}
        self._outcome_indices: dict[str | None, OutcomeIndex] = {}
        # For each observation, these are the weights of the states that are entered with it.
        self._arrivals: dict[str | None, Belief] = defaultdict(lambda: defaultdict(float))
        for t in model.transitions:
            if t.target is not None and t.observation is not None and t.probability > 0:
                self._arrivals[t.observation][t.target] += visits[t.source] * t.probability
        self._starts: dict[str | None, Belief] = defaultdict(lambda: defaultdict(float))
        for start in model.start:
            # A first observation that is missing (None) may have been any of them.
            for observation in {start.observation, None} if start.probability > 0 else ():
                self._starts[observation][start.state] += start.probability

    def start_belief(self, observation: str | None) -> Belief:
        """Return the belief after an episode's first observation."""
        return _normalise(self._starts.get(observation) or self.prior)

    def midway_belief(self, observation: str | None) -> Belief:
        """Return the belief of an observer who joins a running episode at this observation."""
        if observation is None:
            return self.prior
        weights = dict(self._arrivals.get(observation, {}))
        for state, probability in self._starts.get(observation, {}).items():
            weights[state] = weights.get(state, 0) + probability
        return _normalise(weights or self.prior)

    def initial_belief(self, token: Token, *, midway: bool = False) -> Belief:
        """Return the belief after a token that starts an episode, or resumes one after a gap."""
        if midway or token.is_gap:
            return self.midway_belief(token.observation)
        return self.start_belief(token.observation)

    def probability(self, belief: Belief, action: str | None, outcome: Outcome) -> float:
        """Return P(outcome | belief, action). States that never tried the action contribute 0."""
        matches = self._by_source.get((action, outcome), {})
        return sum(p * matches[s].probability for s, p in belief.items() if s in matches)

    def predict(self, belief: Belief, action: str | None) -> dict[Outcome, float]:
        """Return the distribution of the next outcome, by the states that have tried the action.

        The result is empty if no state of the belief has tried it.
        """
        weights = defaultdict[Outcome, float](float)
        for state, weight in belief.items():
            for transition in self._rows.get((state, action), ()):
                weights[get_outcome(transition)] += weight * transition.probability
        total = sum(weights.values())
        return {outcome: weight / total for outcome, weight in weights.items()}

    def predict_vector(self, belief: Belief, action: str | None) -> Floats:
        """Return the same distribution as a vector, in the order of `outcome_index(action)`."""
        positions = self.outcome_index(action).positions
        probabilities = np.zeros(len(positions))
        for outcome, probability in self.predict(belief, action).items():
            probabilities[positions[outcome]] = probability
        return probabilities

    def outcome_index(self, action: str | None) -> OutcomeIndex:
        """Return the index of all outcomes that follow the action in any state."""
        if action not in self._outcome_indices:
            outcomes = (outcome for taken, outcome in self._by_source if taken == action)
            self._outcome_indices[action] = OutcomeIndex(outcomes)
        return self._outcome_indices[action]

    def action_count(self, belief: Belief, action: str | None) -> float:
        """Return the expected number of training steps behind the prediction for this action."""
        return sum(p * self._action_counts.get((state, action), 0) for state, p in belief.items())

    def posterior(self, belief: Belief, action: str | None, outcome: Outcome) -> Belief:
        """Return the belief after a step. It is empty if the step is impossible or terminates."""
        matches = self._by_source.get((action, outcome), {})
        transition = matches.get(next(iter(belief))) if len(belief) == 1 else None
        if transition is not None and transition.target is not None:
            return {transition.target: 1.0}
        return _propagate(belief, matches)

    def update(self, belief: Belief, action: str | None, outcome: Outcome) -> Belief:
        """Return the posterior after a step, or the prior if the step terminated the episode.

        If the step has probability zero under the belief, the prior is updated instead.
        """
        key = action, outcome
        if posterior := self.posterior(belief, action, outcome):
            return posterior
        if outcome[2] or key not in self._by_source:
            return self.prior
        if key not in self._recovery_beliefs:
            self._recovery_beliefs[key] = self.posterior(self.prior, action, outcome) or self.prior
        return self._recovery_beliefs[key]

    def is_reused(self, belief: Belief, token: Token) -> bool:
        """Return whether the filter returns this same object for many histories with this end."""
        recovery_belief = self._recovery_beliefs.get((token.action, token.outcome))
        return belief is self.prior or belief is recovery_belief


class _VectorFilter(StateFilter):
    """A filter for a generator. Subclasses predict with vectors, by `predict_vector`."""

    def predict(self, belief: Belief, action: str | None) -> dict[Outcome, float]:
        probabilities = self.predict_vector(belief, action).tolist()
        pairs = zip(self.outcome_index(action).positions, probabilities, strict=True)
        return {outcome: probability for outcome, probability in pairs if probability}


class HmmFilter(_VectorFilter):
    """The forward algorithm for a hidden Markov model, whose beliefs keep many states."""

    def __init__(self, model: Transducer) -> None:
        super().__init__(model)
        self._num_states, self._transitions = len(model.states), build_sparse_transitions(model)
        self._emissions: dict[str | None, Floats] = {}

    def to_vector(self, belief: Belief) -> Floats:
        """Return the belief as a dense vector, with shape (states,)."""
        return np.bincount(list(belief), list(belief.values()), self._num_states).astype(float)

    def probability(self, belief: Belief, action: str | None, outcome: Outcome) -> float:
        if (matrix := self._transitions.get((action, outcome))) is None:
            return 0.0
        return float(self.to_vector(belief)[matrix.sources] @ matrix.probabilities)

    def emission_matrix(self, action: str | None) -> Floats:
        """Return P(outcome | state, action), with shape (outcomes, states)."""
        if action not in self._emissions:
            outcomes = self.outcome_index(action).positions
            matrices = (self._transitions[action, outcome] for outcome in outcomes)
            rows = [matrix.emission_probabilities(self._num_states) for matrix in matrices]
            self._emissions[action] = np.reshape(rows, (-1, self._num_states))
        return self._emissions[action]

    def predict_vector(self, belief: Belief, action: str | None) -> Floats:
        probabilities = self.emission_matrix(action) @ self.to_vector(belief)
        return probabilities / float(probabilities.sum() or 1)

    def posterior(self, belief: Belief, action: str | None, outcome: Outcome) -> Belief:
        _, _, terminated = outcome
        if terminated or (action, outcome) not in self._transitions:
            return {}
        sources, targets, probabilities = self._transitions[action, outcome]
        weights = np.bincount(targets, self.to_vector(belief)[sources] * probabilities)
        total = weights.sum()
        states = np.flatnonzero(weights > total * NEGLIGIBLE_PROBABILITY)
        return dict(zip(states.tolist(), (weights[states] / total).tolist(), strict=True))


class BackoffFilter(_VectorFilter):
    """The filter for a context model with back-off. Its prior is state 0, the empty context."""

    def __init__(self, model: Transducer) -> None:
        super().__init__(model)
        self._table, self.prior = BackoffTable(model), {0: 1.0}
        # For each state and action, these are the positions and probabilities of its own outcomes.
        self._row_arrays: dict[tuple[int, str | None], tuple[Ints, Floats]] = {}

    def midway_belief(self, observation: str | None) -> Belief:
        # Of the states that are entered with this observation, the lowest has the shortest context.
        arrivals = self._arrivals.get(observation)
        return {min(arrivals): 1.0} if arrivals else self.prior

    def probability(self, belief: Belief, action: str | None, outcome: Outcome) -> float:
        look_up = self._table.look_up
        return sum(p * look_up(state, action, outcome)[0] for state, p in belief.items())

    def predict_vector(self, belief: Belief, action: str | None) -> Floats:
        positions = self.outcome_index(action).positions
        probabilities = np.zeros(len(positions))
        for state, state_weight in belief.items():
            for row_weight, row in self._table.backoff_chain(state, action):
                if (key := (next(iter(row.values())).source, action)) not in self._row_arrays:
                    indices = np.array([positions[outcome] for outcome in row])
                    self._row_arrays[key] = indices, np.array([t.probability for t in row.values()])
                indices, row_probabilities = self._row_arrays[key]
                probabilities[indices] += state_weight * row_weight * row_probabilities
        return probabilities

    def update(self, belief: Belief, action: str | None, outcome: Outcome) -> Belief:
        return self.posterior(belief, action, outcome) or self.prior

    def posterior(self, belief: Belief, action: str | None, outcome: Outcome) -> Belief:
        weights: Belief = defaultdict(float)
        for state, weight in belief.items():
            probability, target = self._table.look_up(state, action, outcome)
            if probability and target is not None:
                weights[target] += weight * probability
        return _normalise(weights)


def make_filter(model: Transducer) -> StateFilter:
    """Build the filter that suits the model. `get_cached_filter` builds it once per model."""
    if has_backoff(model):
        return BackoffFilter(model)
    return StateFilter(model) if is_unifilar(model) else HmmFilter(model)


get_cached_filter = cache_per_model(make_filter)


def most_likely_state(belief: Belief) -> int:
    """Return the state with the highest probability, or the first such state if several tie."""
    return max(belief, key=belief.__getitem__)


def _propagate(belief: Belief, by_source: dict[int, Transition]) -> Belief:
    """Return the belief after these transitions, which is empty if none of its states has one."""
    weights: Belief = defaultdict(float)
    for state, weight in belief.items():
        transition = by_source.get(state)
        if transition is not None and transition.target is not None:
            weights[transition.target] += weight * transition.probability
    return _normalise(weights)


def _normalise(weights: Belief) -> Belief:
    """Scale the weights to sum to 1, and drop the states whose probability is negligible."""
    total = sum(weights.values())
    cutoff = total * NEGLIGIBLE_PROBABILITY
    return {state: weight / total for state, weight in weights.items() if weight > cutoff}


class BeliefNode(NamedTuple):
    """A belief in the cache's graph."""

    belief: Belief
    # This is the most likely state.
    state: int
    # For each token that has been seen here, this holds the next node and the step's value.
    edges: dict[Token, tuple["BeliefNode", Any]]


class BeliefCache(Generic[Value]):
    """A filter that memoises each belief update, with a value that is computed from the step.

    Logs repeat the same steps from the same beliefs, and updating a belief with many states is
    costly. The cache therefore stores the beliefs that it has met as a graph, with an edge for each
    token.

    One cache serves any number of episodes at once, since each episode holds only its node. When
    the cache is full, new steps are computed but not stored.

    Args:
        state_filter: The filter that updates beliefs.
        evaluate: A function of the belief before a step, its token, and the node after it.
        midway: Whether episodes are joined after their start.

    Attributes:
        root: The node of the prior, which is where every episode begins.
    """

    def __init__(
        self,
        state_filter: StateFilter,
        evaluate: Callable[[Belief, Token, BeliefNode], Value],
        midway: bool = False,
    ) -> None:
        self._filter, self._evaluate, self._midway = state_filter, evaluate, midway
        self.root = BeliefNode(state_filter.prior, most_likely_state(state_filter.prior), {})
        self._nodes_by_state: dict[int, BeliefNode] = {}
        self._nodes_by_id = {id(self.root.belief): self.root}
        # The key says whether the state is certain before the step. Such steps are reused the most,
        # so they have a capacity of their own, which uncertain beliefs cannot use up.
        self._capacity = {True: _CACHE_CAPACITY, False: _CACHE_CAPACITY}

    def step(self, node: BeliefNode, token: Token) -> tuple[BeliefNode, Value]:
        """Return the node after a token, and the value of that step."""
        if token.is_start:
            node = self.root
        if edge := node.edges.get(token):
            return edge
        if token.is_start:
            belief = self._filter.initial_belief(token, midway=self._midway)
        else:
            belief = self._filter.update(node.belief, token.action, token.outcome)
        next_node, size = self._find_node(belief, token)
        edge = next_node, self._evaluate(node.belief, token, next_node)
        if self._capacity[is_certain := len(node.belief) == 1] > 0:
            self._capacity[is_certain] -= _EDGE_SIZE + size
            node.edges[token] = edge
        return edge

    def run(self, tokens: Iterable[Token]) -> Iterator[tuple[Token, BeliefNode, Value]]:
        """Filter a log, and yield each token with the node after it and the value of its step."""
        node = self.root
        for token in tokens:
            node, value = node.edges.get(token) or self.step(node, token)
            yield token, node, value

    def _find_node(self, belief: Belief, token: Token) -> tuple[BeliefNode, int]:
        """Return the node of a belief, and its size, which is 0 if many histories share it."""
        if id(belief) in self._nodes_by_id:
            return self._nodes_by_id[id(belief)], 0
        state = most_likely_state(belief)
        if len(belief) == 1:
            return self._nodes_by_state.setdefault(state, BeliefNode({state: 1.0}, state, {})), 0
        node = BeliefNode(belief, state, {})
        if self._filter.is_reused(belief, token):
            return self._nodes_by_id.setdefault(id(belief), node), 0
        return node, _NODE_SIZE + len(belief)


class FilterResult(NamedTuple):
    """The result of filtering a log."""

    # This is the most likely state after each token, or `TERMINAL_STATE`, with shape (tokens,).
    states: Ints
    # These have shape (scored steps,). They hold each step's probability, and the number of
    # training steps that its prediction is based on.
    probabilities: Floats
    action_counts: Floats


def run_filter(
    state_filter: StateFilter, tokens: Iterable[Token], scored: Bools | None = None
) -> FilterResult:
    """Filter a log, and compute the predictive probability of the steps that `scored` selects.

    `scored` is a mask with shape (tokens,). If it is None, only the states are computed. Tokens
    that start an episode are never scored.
    """

    def evaluate(belief: Belief, token: Token, _: BeliefNode) -> tuple[float, float]:
        if scored is None or token.is_start:
            return 0.0, 0.0
        probability = state_filter.probability(belief, token.action, token.outcome)
        return probability, state_filter.action_count(belief, token.action)

    states, probabilities, counts = [], [], []
    steps = BeliefCache(state_filter, evaluate).run(tokens)
    mask = repeat(False) if scored is None else scored.tolist()
    for (token, node, (probability, count)), is_scored in zip(steps, mask, strict=False):
        states.append(TERMINAL_STATE if token.terminated else node.state)
        if is_scored and not token.is_start:
            probabilities.append(probability)
            counts.append(count)
    return FilterResult(np.array(states), np.array(probabilities), np.array(counts))


def capped_surprise(probabilities: Floats) -> Floats:
    """Return -log2 of each probability, capped at `IMPOSSIBLE_BITS`."""
    bits: Floats = -np.log2(np.maximum(probabilities, 2.0**-IMPOSSIBLE_BITS))
    return bits
