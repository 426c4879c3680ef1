"""Playing a policy inside a model.

Each simulated step is a row of the log that the model could have emitted. A policy therefore reads
real observations and rewards, in whatever form it needs, whichever model is simulated.
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from unifilar._core import Floats, Ints
from unifilar._learning.offline.filtering import RowFilter
from unifilar._learning.offline.logged_rows import LoggedRows
from unifilar._machines import BeliefRows, HistoryScanner, ModelPolicy, draw_indices


class RowPlayer(Protocol):
    """A policy that reads rows of a log.

    Attributes:
        is_sequential: Whether it can play only one episode at a time.
    """

    is_sequential: bool

    def reset(self, num_episodes: int) -> None:
        """Prepare to play this many episodes at once."""

    def act(self, slots: Ints, rows: Ints, rng: np.random.Generator) -> Ints:
        """Read the latest row of some episodes, and return indices into the log's actions."""


class SavedPolicyPlayer:
    """Plays a `ModelPolicy` in many episodes at once, as a `PolicyPlayer` does in one."""

    is_sequential = False

    def __init__(self, policy: ModelPolicy, log: LoggedRows, row_filter: RowFilter) -> None:
        self._log, self._filter, self._behaviour = log, row_filter, policy.behaviour
        index = {name: number for number, name in enumerate(log.action_names)}
        self._actions = np.array([index.get(name or "", -1) for name in policy.actions], np.int64)
        self._vectors = np.array(policy.vectors).T.copy() if policy.vectors else None
        if behaviour := policy.behaviour:
            alphabet = row_filter.rows.alphabet
            self._scanner = HistoryScanner(behaviour.features, behaviour.vocabulary, alphabet)

    def reset(self, num_episodes: int) -> None:
        self._beliefs = self._filter.make_memory(num_episodes)
        if self._behaviour:
            self._memory = self._scanner.make_memory(num_episodes)
            self._hazards = np.zeros((num_episodes, len(self._log.action_names)))

    def act(self, slots: Ints, rows: Ints, rng: np.random.Generator) -> Ints:
        beliefs = self._filter.advance(self._beliefs, slots, rows)
        planned = self._plan(beliefs)
        if self._behaviour is None:
            at_random = rng.integers(len(self._log.action_names), size=len(rows))
            return np.where(planned < 0, at_random, planned)
        tokens, vectors = self._filter.rows.tokens[rows], self._log.vectors.take(rows, axis=0)
        values = self._scanner.scan(self._memory, slots, tokens, vectors, beliefs)
        leaves = self._behaviour.find_leaves(values)
        taken = self._log.actions[rows]
        hazards = self._behaviour.accumulate_hazards(self._hazards, slots, taken, leaves)
        return draw_indices(self._behaviour.weigh_actions(leaves, hazards, beliefs, planned), rng)

    def _plan(self, beliefs: BeliefRows) -> Ints:
        if self._vectors is not None:
            values = self._filter.to_matrix(beliefs) @ self._vectors
            return np.asarray(self._actions[values.argmax(axis=1)])
        if len(self._actions):
            return np.asarray(self._actions[beliefs.likeliest])
        return np.full(len(beliefs.states), -1)


class SimulatedEpisodes(NamedTuple):
    """Simulated episodes: their concatenated rows, and the index of each row's episode."""

    rows: Ints
    episodes: Ints


class Simulator:
    """A model as an environment whose steps are rows of the log.

    An action that a state never tried behaves as it does in the state that tried it most.

    Attributes:
        state_counts: The expected number of logged steps, with shape (states, actions).
        rewards: The expected reward of each pair of a state and an action, in that array's order.
        transitions: P(next state), with shape (pairs, states). The rest is a termination.
        is_deterministic: Whether each pair has one outcome.
    """

    def __init__(self, log: LoggedRows, row_filter: RowFilter) -> None:
        self.log, self.filter, self._num_actions = log, row_filter, len(log.action_names)
        edges, labels, beliefs = row_filter.edges, row_filter.labels, row_filter.logged_beliefs
        before, taken = beliefs.select(log.steps - 1), log.actions[log.steps]
        self.state_counts = row_filter.count_actions(before, taken, self._num_actions)
        sizes = np.bincount(labels, minlength=edges.labels.max(initial=0) + 1)
        label_actions = np.full(len(sizes), -1)
        label_actions[labels] = log.actions
        # A sample of a long log may have no row for some transitions.
        pairs = edges.sources * self._num_actions + label_actions[edges.labels]
        order = np.argsort(pairs, kind="stable")
        order = order[label_actions[edges.labels[order]] >= 0]
        pairs, self._labels, self._targets = pairs[order], edges.labels[order], edges.targets[order]
        num_pairs = self.state_counts.size
        totals = np.bincount(pairs, edges.probabilities[order], num_pairs)
        probabilities = edges.probabilities[order] / totals[pairs]
        is_tried = totals.reshape(self.state_counts.shape) > 0
        busiest = np.where(is_tried, self.state_counts, -1).argmax(axis=0)
        sources = np.where(is_tried, np.arange(row_filter.num_states)[:, None], busiest)
        self._pairs = (sources * self._num_actions + np.arange(self._num_actions)).ravel()
        self._edge_pool = _Pool(np.searchsorted(pairs, np.arange(num_pairs + 1)), probabilities)

        mean_rewards = np.bincount(labels, log.rewards, len(sizes)) / sizes.clip(min=1)
        rewards = np.bincount(pairs, probabilities * mean_rewards[self._labels], num_pairs)
        cells = probabilities * (self._targets >= 0), (pairs, self._targets.clip(min=0))
        transitions = sparse.coo_array(cells, (num_pairs, row_filter.num_states)).tocsr()
        self.rewards, self.transitions = rewards[self._pairs], transitions[self._pairs]
        self.is_deterministic = len(np.unique(pairs)) == len(pairs)

        # The rows of a label are equally likely, unless they hold measurements. Then each state
        # draws them in proportion to the belief that it emitted them.
        self._rows, self._num_labels = np.argsort(labels, kind="stable"), len(sizes)
        self._emits, weights = bool(row_filter.rows.likelihoods.shape[1]), np.ones((1, len(labels)))
        if self._emits:
            weights = row_filter.to_matrix(beliefs.select(self._rows)).toarray().T + 1e-9
            weights[:, log.episodes.terminated[self._rows]] = 1
        offsets = np.append(0, np.tile(sizes, len(weights)).cumsum())
        self._row_pool = _Pool(offsets, weights.ravel())

    def play(
        self, player: RowPlayer, time_limits: Ints, rng: np.random.Generator
    ) -> SimulatedEpisodes:
        """Play one episode for each time limit, from the starts of the log's episodes."""
        # The starts are taken in turn, so that each has its exact share.
        starts = np.resize(rng.permutation(self.log.episodes.boundaries[:-1]), len(time_limits))
        beliefs, everything = self.filter.logged_beliefs.select(starts), np.arange(len(starts))
        states = beliefs.states[everything, draw_indices(beliefs.probabilities, rng)]
        batches = everything[:, None] if player.is_sequential else [everything]
        recorded = [(starts, everything)]
        for batch in batches:
            player.reset(len(batch))
            slots, rows, hidden = np.arange(len(batch)), starts[batch], states[batch]
            limits = time_limits[batch]
            for time in range(limits.max()):
                if not (is_running := (hidden >= 0) & (limits[slots] > time)).all():
                    slots, rows, hidden = slots[is_running], rows[is_running], hidden[is_running]
                if not len(slots):
                    break
                rows, hidden = self._step(hidden, player.act(slots, rows, rng), rng)
                recorded.append((rows, batch[slots]))
        rows, episodes = map(np.concatenate, zip(*recorded, strict=True))
        order = np.argsort(episodes, kind="stable")
        return SimulatedEpisodes(rows[order], episodes[order])

    def _step(self, states: Ints, actions: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
        edges = self._edge_pool.draw(self._pairs[states * self._num_actions + actions], rng)
        groups, targets = self._labels[edges], self._targets[edges]
        if self._emits:
            groups = groups + self._num_labels * np.maximum(targets, 0)
        return self._rows[self._row_pool.draw(groups, rng) % len(self._rows)], targets


class _Pool:
    """Weighted items in consecutive groups. Group `g` is from `offsets[g]` to `offsets[g + 1]`."""

    def __init__(self, offsets: Ints, weights: Floats) -> None:
        self._cumulative = np.append(0, weights.cumsum())
        self._lows, self._last = self._cumulative[offsets[:-1]], offsets[1:] - 1
        self._spans = np.diff(self._cumulative[offsets])

    def draw(self, groups: Ints, rng: np.random.Generator) -> Ints:
        """Return the index of a random item from each of these groups."""
        points = self._lows[groups] + rng.random(len(groups)) * self._spans[groups]
        return np.asarray(
            np.minimum(self._cumulative.searchsorted(points, "right") - 1, self._last[groups])
        )
