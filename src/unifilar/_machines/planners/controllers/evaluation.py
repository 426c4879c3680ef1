"""The exact value of a finite-state controller in a model, by solving a linear system."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import bicgstab, splu

from unifilar._core import Floats, Ints
from unifilar._data import Token, Transducer, list_actions, make_start_token
from unifilar._machines.structure.markov_chain import joint_start_distribution
from unifilar._machines.structure.sparse_transitions import build_sparse_transitions

# This is what a controller sees after an action: the observation, and the reward or None.
Signal = tuple[str | None, float | None]

# A system is factorised if it is this small, or has this few entries in a row on average.
_MAX_FACTORISED_SIZE, _MAX_FACTORISED_ROW = 500, 1.5
_RELATIVE_ERROR, _MAX_KRYLOV_ITERATIONS = 1e-7, 150
# Work is counted in nanoseconds of a nominal core. This is the cost of a call into SciPy.
CALL_WORK = 25_000


class ActionTable(NamedTuple):
    """The steps that may follow one action. An arrival is a pair of a signal and a next state.

    Attributes:
        signals: The signals that do not terminate the episode.
        matrix: P(arrival | state), with shape (states, arrivals).
        signal_ids: The index into `signals` of each arrival, in ascending order.
        targets: The next state of each arrival.
    """

    signals: list[Signal]
    matrix: sparse.csr_array
    signal_ids: Ints
    targets: Ints

    def predict(self, weights: Floats, num_states: int) -> sparse.csr_array:
        """Return the joint weight of each signal and next state, after each row of state weights.

        The result has shape (rows * signals, states).
        """
        count, size = len(weights), len(self.targets)
        starts = np.searchsorted(self.signal_ids, np.arange(len(self.signals)))
        offsets = np.append((starts + size * np.arange(count)[:, None]).ravel(), count * size)
        entries = (weights @ self.matrix).ravel(), np.tile(self.targets, count), offsets
        return sparse.csr_array(entries, shape=(count * len(self.signals), num_states))


class NodeLinks(NamedTuple):
    """A controller as arrays.

    Attributes:
        actions: The index of each node's action.
        links: The next node after each signal of a node's action, with shape (nodes + 1, most
            signals). The last row holds the first node after each first observation.
    """

    actions: Ints
    links: Ints


class EvaluatedLinks(NamedTuple):
    """A controller with its values.

    Attributes:
        graph: The controller.
        values: The discounted return from each node and state, with shape (nodes, states).
        visits: The discounted visits to each node and state, with the same shape.
        value: The discounted return from the start.
    """

    graph: NodeLinks
    values: Floats
    visits: Floats
    value: float


class ControllerEvaluator:
    """A model of symbols as sparse matrices, in which controllers are evaluated.

    An action that a state never tried ends the episode with the worst possible return, so that no
    controller gains from it. A state that tried no action has the value 0.

    Attributes:
        actions: The names of the actions.
        tables: A table for each action. One more, with a single row, starts an episode.
        work: The work that has been done so far, in nanoseconds of a nominal core.
    """

    def __init__(self, model: Transducer, discount: float, hide_rewards: bool) -> None:
        self.actions = [action for action in list_actions(model) if action is not None]
        self.num_states, self.discount = len(model.states), discount
        self.work = 2_000.0 * len(model.transitions)
        size, ids = self.num_states, {action: index for index, action in enumerate(self.actions)}
        self._rewards, totals = np.zeros((2, len(ids), size))
        steps = [
            defaultdict[Signal, list[Sequence[Ints | Floats]]](list) for _ in range(len(ids) + 1)
        ]
        for (action, (observation, reward, ends)), matrix in build_sparse_transitions(
            model
        ).items():
            index, probabilities = ids[action or ""], matrix.emission_probabilities(size)
            totals[index] += probabilities
            self._rewards[index] += reward * probabilities
            if not ends:
                steps[index][observation, None if hide_rewards else reward].append(matrix)
        for observation, row in joint_start_distribution(model).items():
            entries = np.zeros(len(row), int), np.array(list(row)), np.array(list(row.values()))
            steps[-1][observation, None].append(entries)
        worst = min(0.0, self._rewards.min()) / (1 - discount)
        self._rewards[(totals == 0) & totals.any(axis=0)] = worst
        self.tables = [_build_table(x, size, size) for x in steps[:-1]]
        self.tables.append(_build_table(steps[-1], 1, size))
        self.max_signals = max(len(table.signals) for table in self.tables)

    def make_token(self, action: int, signal: int) -> Token:
        """Return the token of one of an action's signals. The action -1 starts an episode."""
        observation, reward = self.tables[action].signals[signal]
        if action < 0:
            return make_start_token(observation)
        return Token(self.actions[action], observation, reward or 0.0)

    def group_rows(self, graph: NodeLinks) -> list[tuple[ActionTable, Ints]]:
        """Return each table that the controller uses, with its rows of `links`."""
        actions = np.append(graph.actions, len(self.actions))
        return [(self.tables[x], np.flatnonzero(actions == x)) for x in np.unique(actions)]

    def predict(self, table: ActionTable, rows: Ints, visits: Floats) -> sparse.csr_array:
        """Return the discounted flow out of some rows, with shape (rows * signals, states)."""
        self.work += 4 * CALL_WORK + len(rows) * (2 * table.matrix.nnz + 5 * len(table.targets))
        weights = np.ones((1, 1)) if table is self.tables[-1] else self.discount * visits[rows]
        return table.predict(weights, self.num_states)

    def back_up(self, beliefs: Floats, values: Floats) -> tuple[Floats, NodeLinks]:
        """Return the best new node at each belief, whose links lead to nodes with these values.

        Returns:
            The value of each new node at its belief, and the nodes. They have no row for the start.
        """
        count, links = (
            len(beliefs),
            np.zeros((len(self.actions), len(beliefs), self.max_signals), int),
        )
        q_values = self._rewards @ beliefs.T
        for action, table in enumerate(self.tables[:-1]):
            joint, shape = table.predict(beliefs, self.num_states), (count, len(table.signals))
            futures = joint @ values.T
            q_values[action] += self.discount * futures.max(axis=1).reshape(shape).sum(axis=1)
            links[action, :, : shape[1]] = futures.argmax(axis=1).reshape(shape)
            self.work += 5 * CALL_WORK + count * table.matrix.nnz + joint.nnz * len(values) / 2
        best = q_values.argmax(axis=0)
        return q_values.max(axis=0), NodeLinks(best, links[best, np.arange(count)])

    def evaluate(self, graph: NodeLinks, guess: Floats | None = None) -> EvaluatedLinks:
        """Return a controller's values and visits. `guess` may speed up finding the values."""
        chain, start = self._build_chain(graph)
        size, rewards = len(start), self._rewards[graph.actions].ravel()
        if size <= _MAX_FACTORISED_SIZE or chain.nnz <= _MAX_FACTORISED_ROW * size:
            factors = splu((sparse.eye_array(size) - chain).tocsc())
            values, visits = factors.solve(rewards), factors.solve(start, "T")
            self.work += 10 * CALL_WORK + 300 * size + 50 * factors.nnz
        else:
            first = np.zeros(size) if guess is None else guess.ravel()
            values = self._iterate(chain, rewards, first, np.inf)
            visits = self._iterate(chain.T, start, start, 1)
        shape = -1, self.num_states
        visits = visits.clip(min=0).reshape(shape)
        return EvaluatedLinks(graph, values.reshape(shape), visits, float(start @ values))

    def _build_chain(self, graph: NodeLinks) -> tuple[sparse.csr_array, Floats]:
        """Return the discounted Markov chain on pairs of a node and a state, and its start."""
        size, columns, entries, lengths = self.num_states, [], [], []
        for row, action in enumerate([*graph.actions.tolist(), -1]):
            table = self.tables[action]
            pairs = graph.links[row, table.signal_ids] * size + table.targets
            columns.append(pairs[table.matrix.indices])
            entries.append(table.matrix.data)
            lengths.append(np.diff(table.matrix.indptr))
        shape = (len(graph.actions) * size,) * 2
        start = np.bincount(columns.pop(), entries.pop(), shape[0]).astype(float)
        offsets = np.append(0, np.cumsum(lengths[:-1]))
        data = self.discount * np.concatenate(entries)
        chain = sparse.csr_array((data, np.concatenate(columns), offsets), shape=shape)
        self.work += 3 * CALL_WORK + 8_000 * len(graph.actions) + 15 * chain.nnz
        chain.sum_duplicates()
        return chain, start

    def _iterate(
        self, chain: sparse.csr_array, source: Floats, guess: Floats, order: float
    ) -> Floats:
        """Solve x = source + chain @ x, where the chain is a contraction in the norm of `order`.

        BiCGSTAB usually comes close. Fixed-point iteration then finishes, and proves the accuracy.
        """
        size, horizon = len(source), 1 / (1 - self.discount)

        def count(_: Floats) -> None:
            self.work += CALL_WORK + 1.6 * chain.nnz + 8 * size

        def measure_residual(x: Floats) -> float:
            return float(np.linalg.norm(source + chain @ x - x, order))

        system, tolerance = sparse.eye_array(size) - chain, _RELATIVE_ERROR / horizon
        with np.errstate(all="ignore"):
            options = {"rtol": tolerance / 10, "maxiter": _MAX_KRYLOV_ITERATIONS, "callback": count}
            solution, _ = bicgstab(system, source, guess, **options)
            solution = solution if measure_residual(solution) < measure_residual(guess) else guess
        while True:
            previous, solution = solution, source + chain @ solution
            self.work += CALL_WORK / 2 + 1.5 * chain.nnz + 5 * size
            scale = max(np.linalg.norm(solution, order), np.linalg.norm(source, order))
            if np.linalg.norm(solution - previous, order) <= tolerance * (scale or np.inf):
                return np.asarray(solution)


def _build_table(
    steps: dict[Signal, list[Sequence[Ints | Floats]]], num_sources: int, num_states: int
) -> ActionTable:
    """Combine the (sources, targets, probabilities) that each signal has into one matrix."""
    parts = [
        (sources, index * num_states + targets, probabilities)
        for index, matrices in enumerate(steps.values())
        for sources, targets, probabilities in matrices
    ]
    empty = np.zeros(0, int)
    sources, keys, probabilities = map(np.concatenate, zip(*parts, (empty,) * 3, strict=True))
    arrivals, columns = np.unique(keys, return_inverse=True)
    shape = num_sources, len(arrivals)
    matrix = sparse.csr_array((probabilities.astype(float), (sources, columns)), shape=shape)
    # A hand-written row may exceed a sum of 1 by rounding, which a high discount would magnify.
    matrix.data /= np.repeat(matrix.sum(axis=1).clip(min=1), np.diff(matrix.indptr))
    return ActionTable(list(steps), matrix, arrivals // num_states, arrivals % num_states)
