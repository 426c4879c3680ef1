"""A model's filter for many episodes at once, whose steps are rows of a log."""

from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from unifilar._core import Bools, Floats, Ints, jit
from unifilar._data import Token, Transducer, expand_backoff, has_backoff, is_unifilar
from unifilar._learning.offline.logged_rows import ModelRows
from unifilar._machines import (
    Belief,
    BeliefRows,
    get_cached_filter,
    get_series_filter,
    start_distribution,
)

# A belief keeps this many states at most, or the second number if the history gives the state.
_MAX_WIDTH, _MAX_UNIFILAR_WIDTH = 24, 8
_NEGLIGIBLE_PROBABILITY = 1e-9


class Edges(NamedTuple):
    """A model's transitions. Each array has shape (edges,), and a termination has the target -1."""

    sources: Ints
    labels: Ints
    targets: Ints
    probabilities: Floats


class RowFilter:
    """Filters sequences of a log's rows. A *label* is what the model's transitions show of a token.

    Args:
        model: The model.
        rows: The log, as that model reads it.
        midway: Whether the episodes are joined after their start.
        hides_rewards: Whether the filter ignores the rewards.

    Attributes:
        labels: The label of each row.
        edges: The transitions whose labels occur in the log's alphabet.
    """

    def __init__(
        self, model: Transducer, rows: ModelRows, *, midway: bool, hides_rewards: bool = False
    ) -> None:
        self.model, self.rows, self.num_states = model, rows, len(model.states)
        has_state = (is_unifilar(model) or has_backoff(model)) and not hides_rewards
        self.width = min(self.num_states, _MAX_UNIFILAR_WIDTH if has_state else _MAX_WIDTH)
        is_symbolic = model.emissions is None

        def to_key(
            action: str | None, observation: str | None, reward: float, ends: bool
        ) -> Hashable:
            return action, is_symbolic and observation, hides_rewards or reward, ends

        keys = [x if x.is_start else to_key(x.action, *x.outcome) for x in rows.alphabet]
        index = {key: label for label, key in enumerate(dict.fromkeys(keys))}
        self.labels: Ints = np.array([index[key] for key in keys])[rows.tokens]
        self._is_start = np.array([token.is_start for token in rows.alphabet])[rows.tokens]
        listed, visits = [], np.ones(self.num_states)
        for t in expand_backoff(model).transitions:
            label = index.get(to_key(t.action, t.observation, t.reward, t.target is None))
            visits[t.source] += t.count
            if label is not None and t.probability > 0:
                listed.append(
                    (t.source, label, -1 if t.target is None else t.target, t.probability)
                )
        self.edges = _to_edges(listed)
        starts = [
            (self.num_states, label, state, probability)
            for token, label in index.items()
            if isinstance(token, Token)
            for state, probability in _find_start_belief(model, token, midway).items()
        ]
        self._tables = _index_edges(self.edges, _to_edges(starts), visits / visits.sum())

    def make_memory(self, slots: int) -> BeliefRows:
        """Return room for the beliefs of this many episodes."""
        shape = slots, self.width
        return BeliefRows(np.zeros(shape, np.int64), np.full(shape, 1 / self.width))

    def advance(self, memory: BeliefRows, slots: Ints, rows: Ints) -> BeliefRows:
        """Read rows in order, each into its episode's slot, and return the belief after each."""
        given = self.labels, self._is_start, self.rows.likelihoods
        return BeliefRows(*_filter_rows(self._tables, given, slots, rows, *memory))

    def trace(self, rows: Ints) -> BeliefRows:
        """Return the belief after each row of concatenated episodes."""
        return self.advance(self.make_memory(1), np.zeros_like(rows), rows)

    @cached_property
    def logged_beliefs(self) -> BeliefRows:
        """The belief after each row of the log itself."""
        return self.trace(np.arange(len(self.labels)))

    def to_matrix(self, beliefs: BeliefRows) -> sparse.csr_array:
        """Return beliefs as a matrix of shape (beliefs, states)."""
        states, probabilities = beliefs
        parts = probabilities.ravel(), states.ravel(), np.arange(len(states) + 1) * self.width
        return sparse.csr_array(parts, (len(states), self.num_states))

    def count_actions(self, beliefs: BeliefRows, actions: Ints, num_actions: int) -> Floats:
        """Return how often each action is expected to be taken in each state."""
        cells, size = beliefs.states * num_actions + actions[:, None], self.num_states * num_actions
        counts = np.bincount(cells.ravel(), beliefs.probabilities.ravel(), size)
        return counts.reshape(-1, num_actions).astype(float)


def _find_start_belief(model: Transducer, token: Token, midway: bool) -> Belief:
    """Return the belief at a start token, before any measurements that come with it."""
    if model.emissions is None:
        return get_cached_filter(model).initial_belief(token, midway=midway)
    is_unknown = midway or token.is_gap
    weights = get_series_filter(model).prior if is_unknown else start_distribution(model)
    return {state: weight for state, weight in enumerate(weights.tolist()) if weight}


def _to_edges(listed: list[tuple[int, int, int, float]]) -> Edges:
    *indices, probabilities = np.array(listed).reshape(-1, 4).T
    sources, labels, targets = np.array(indices, np.int64)
    return Edges(sources, labels, targets, probabilities)


def _index_edges(edges: Edges, starts: Edges, prior: Floats) -> tuple[Ints, Ints, Ints, Floats]:
    """Sort the edges that go on by source and label, and return them with each source's offset.

    One more source stands for an unknown state. Its edges begin an episode, and recover from a
    step that the belief rules out.
    """
    edges, size = Edges._make(x[edges.targets >= 0] for x in edges), len(prior)
    cells, inverse = np.unique(edges.labels * size + edges.targets, return_inverse=True)
    weights = np.bincount(inverse, prior[edges.sources] * edges.probabilities, len(cells))
    unknown = np.full(len(cells), size), cells // size, cells % size, weights
    sources, labels, targets, probabilities = map(
        np.concatenate, zip(edges, unknown, starts, strict=True)
    )
    order = np.lexsort([labels, sources])
    offsets = np.searchsorted(sources[order], np.arange(size + 2))
    indices = labels[order].astype(np.int64), targets[order].astype(np.int64)
    return offsets, *indices, probabilities[order].astype(float)


@jit
def _filter_rows(
    tables: tuple[Ints, Ints, Ints, Floats],
    given: tuple[Ints, Bools, Floats],
    slots: Ints,
    rows: Ints,
    states: Ints,
    probabilities: Floats,
) -> tuple[Ints, Floats]:
    """Run the forward algorithm. A step that no state allows leaves the belief as it was."""
    (offsets, edge_labels, targets, edge_weights), (labels, is_start, likelihoods) = tables, given
    size, width = len(offsets) - 2, states.shape[1]
    out_states, out_probabilities = (
        np.zeros((len(rows), width), np.int64),
        np.zeros((len(rows), width)),
    )
    weights, reached = np.zeros(size), np.zeros(size, np.int64)
    for step in range(len(rows)):
        slot, row, count = slots[step], rows[step], 0
        for k in range(width if is_start[row] else 0, width + 1):
            # The unknown state comes last, and is used only if the others lead nowhere.
            source = states[slot, k] if k < width else size
            weight = probabilities[slot, k] if k < width else 0.0 if count else 1.0
            if weight < _NEGLIGIBLE_PROBABILITY:
                continue
            edge, high = offsets[source], offsets[source + 1]
            while edge < high:
                middle = (edge + high) // 2
                if edge_labels[middle] < labels[row]:
                    edge = middle + 1
                else:
                    high = middle
            while edge < offsets[source + 1] and edge_labels[edge] == labels[row]:
                target, mass = targets[edge], weight * edge_weights[edge]
                mass *= likelihoods[row, target] if likelihoods.shape[1] else 1.0
                if mass > 0 and weights[target] == 0:
                    reached[count], count = target, count + 1
                weights[target] += mass
                edge += 1
        total = 0.0
        for k in range(min(count, width)):
            best = k
            for other in range(k + 1, count if count > width else 0):
                best = other if weights[reached[other]] > weights[reached[best]] else best
            reached[k], reached[best] = reached[best], reached[k]
            total += weights[reached[k]]
        for k in range(width):
            if count:
                states[slot, k] = reached[k] if k < count else 0
                probabilities[slot, k] = weights[reached[k]] / total if k < count else 0.0
            out_states[step, k], out_probabilities[step, k] = (
                states[slot, k],
                probabilities[slot, k],
            )
        for k in range(count):
            weights[reached[k]] = 0
    return out_states, out_probabilities
