"""Optimal action values from a learned model of the environment, and their greedy policy."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from unifilar._core import Floats, Ints
from unifilar._data import (
    Episodes,
    Start,
    Token,
    Transducer,
    group_transitions,
    make_states,
    make_transition,
)
from unifilar._machines import (
    Belief,
    Generator,
    HmmFilter,
    Machine,
    StateFilter,
    build_mdp,
    build_sparse_transitions,
    most_likely_state,
    plan_on_beliefs,
    solve_mdp,
)
from unifilar._probing.traces import Actions

# If an action is never taken in this many visits to a state, that is no accident of sampling.
_MIN_VISITS = 20
# With more different first observations, the reactive machine would have too little data for each.
_MAX_FIRST_OBSERVATIONS = 16
_MAX_TABLE_CELLS, _MAX_CACHED_BELIEFS, _BELIEF_DECIMALS = 10_000_000, 20_000, 4


class LabelledMachine(NamedTuple):
    """A machine, and its state after each token of some episodes, which is -1 on termination."""

    machine: Machine
    states: Ints


class ActionValues(ABC):
    """Tracks a belief along episodes, and gives the optimal Q-value of each of `actions`.

    The value of an action that was never tried is NaN.
    """

    def __init__(self, state_filter: StateFilter, actions: Actions) -> None:
        self._filter, self.actions = state_filter, actions
        self._belief, self._time = state_filter.prior, 0

    @abstractmethod
    def _q_values(self, belief: Belief, time: int) -> Floats:
        """Return the values for a belief that is held `time` steps into an episode."""

    def step(self, token: Token) -> Floats:
        """Take in a token, and return the values of the next action, with shape (actions,)."""
        if token.is_start:
            self._belief = self._filter.initial_belief(token)
            self._time = self._time + 1 if token.is_gap else 0
        else:
            self._belief = self._filter.update(self._belief, token.action, token.outcome)
            self._time += 1
        if token.terminated:
            return np.zeros(len(self.actions))
        return self._q_values(self._belief, self._time)

    def for_sequence(self, tokens: Iterable[Token]) -> Floats:
        """Return the values after each token, with shape (tokens, actions)."""
        return np.array([self.step(token) for token in tokens])


class MachineValues(ActionValues):
    """Backward induction on a model whose state is known, for episodes of `horizon` steps.

    Infinite-horizon values are used if there is no horizon, or if it is too far off to tabulate.
    """

    def __init__(
        self, machine: Transducer, actions: Actions, discount: float, horizon: int | None
    ) -> None:
        super().__init__(StateFilter(machine), actions)
        mdp, shape = build_mdp(machine), (len(machine.states), len(actions))
        columns = [actions.index(action) for _, action in group_transitions(machine)]

        def to_table(q_values: Floats) -> Floats:
            table = np.full(shape, np.nan)
            table[mdp.sources, columns] = q_values
            return table

        # The tables are indexed by the number of steps that are left.
        self._tables: list[Floats] = [np.zeros(shape)]
        self._horizon = horizon
        for _ in range(min(horizon or 0, _MAX_TABLE_CELLS // (shape[0] * shape[1]))):
            next_values = mdp.transitions @ state_values(self._tables[-1])
            self._tables.append(to_table(mdp.rewards + discount * next_values))
        if horizon is None or horizon >= len(self._tables):
            self._infinite_horizon = to_table(solve_mdp(mdp, discount)[1])

    def _q_values(self, belief: Belief, time: int) -> Floats:
        left = len(self._tables) if self._horizon is None else max(0, self._horizon - time)
        table = self._tables[left] if left < len(self._tables) else self._infinite_horizon
        row: Floats = table[most_likely_state(belief)]
        return row


class GeneratorValues(ActionValues):
    """One-step lookahead on the α-vectors of the belief planner."""

    def __init__(self, generator: Generator, actions: Actions, discount: float) -> None:
        self._hmm = HmmFilter(generator)
        super().__init__(self._hmm, actions)
        self._alpha_vectors, self._discount = plan_on_beliefs(generator, discount).vectors, discount
        size, transitions = len(generator.states), build_sparse_transitions(generator)
        self._rewards = np.full((len(actions), size), np.nan)
        self._rewards[[actions.index(action) for action, _ in transitions]] = 0
        # There is one matrix for each action and outcome. The first is empty, so that they can be
        # stacked even if every outcome terminates.
        matrices, self._matrix_actions = [sparse.csr_array((size, size))], [0]
        for (action, (_, reward, terminated)), edges in transitions.items():
            self._rewards[actions.index(action)] += reward * edges.emission_probabilities(size)
            if not terminated:
                entries = edges.probabilities, (edges.targets, edges.sources)
                matrices.append(sparse.csr_array(entries, (size, size)))
                self._matrix_actions.append(actions.index(action))
        self._stacked = sparse.vstack(matrices, "csr")
        self._cache: dict[bytes, Floats] = {}

    def _q_values(self, belief: Belief, time: int) -> Floats:
        vector = self._hmm.to_vector(belief)
        key = vector.round(_BELIEF_DECIMALS).tobytes()
        if (values := self._cache.get(key)) is None:
            # The next beliefs are not normalised, so their values are weighted by probability.
            next_beliefs = (self._stacked @ vector).reshape(-1, len(vector))
            next_values = (next_beliefs @ self._alpha_vectors.T).max(axis=1)
            expected = np.bincount(self._matrix_actions, next_values, len(self.actions))
            values = self._rewards @ vector + self._discount * expected
            if len(self._cache) < _MAX_CACHED_BELIEFS:
                self._cache[key] = values
        return values


class GreedyTablePolicy:
    """Takes the action with the highest value, or a random one where none was ever tried."""

    def __init__(self, values: ActionValues, rng: np.random.Generator) -> None:
        self._values, self._rng = values, rng

    def act(self, latest: Token) -> int:
        q_values = self._values.step(latest)
        untried = np.isnan(q_values)
        if untried.all():
            return int(self._rng.integers(len(q_values)))
        return int(np.where(untried, -np.inf, q_values).argmax())


def state_values(action_values: Floats) -> Floats:
    """Return the largest value in each row, or 0 where no action was tried."""
    values: Floats = np.nan_to_num(np.fmax.reduce(action_values, axis=1))
    return values


def split_by_observation(episodes: Episodes, states: Ints) -> LabelledMachine:
    """Build a machine with one state for each pair of a state and the observation that enters it.

    Situations in which different actions were tried never contradict each other, so a learner may
    merge them, and then offer a shortcut that does not exist. Their observations tell them apart.
    `states` holds the state after each token, or -1 on termination.
    """
    observations, path = episodes.observation_ids[episodes.tokens], np.full(len(states), -1)
    pairs = states * (observations.max() + 1) + observations
    path[states >= 0] = np.unique(pairs[states >= 0], return_inverse=True)[1]
    targets: dict[tuple[int, Token], Counter[int]] = defaultdict(Counter)
    starts, action_counts = Counter[tuple[str | None, int]](), Counter[tuple[int, str | None]]()
    sources = np.roll(path, 1).tolist()
    for source, token, target in zip(sources, episodes, path.tolist(), strict=True):
        if token.is_start:
            starts[token.observation, target] += 1
        elif source >= 0:
            targets[source, token][target] += 1
            action_counts[source, token.action] += 1
    transitions = []
    for (source, token), counts in targets.items():
        target, count = counts.most_common(1)[0][0], counts.total()
        probability = count / action_counts[source, token.action]
        transitions.append(make_transition(source, token, target, probability, count))
    start = tuple(
        Start(observation=observation, state=state, probability=count / starts.total())
        for (observation, state), count in starts.items()
    )
    new_states = make_states(int(path.max()) + 1)
    machine = Machine(states=new_states, start=start, transitions=tuple(transitions))
    return LabelledMachine(machine, path)


def build_reactive_machine(episodes: Episodes) -> LabelledMachine:
    """Build a machine whose state is the first observation, and the last observation and reward.

    It is no model of the environment, but it takes far less data than one. Its best policy crosses
    a long corridor whose cells the learner cannot yet tell apart.
    """
    first_tokens = episodes.tokens[episodes.boundaries[:-1]][episodes.episode_ids]
    first_tokens = first_tokens * (len(np.unique(first_tokens)) <= _MAX_FIRST_OBSERVATIONS)
    reward_ids = np.unique([token.reward for token in episodes.alphabet], return_inverse=True)[1]
    states = first_tokens * (reward_ids.max() + 1) + reward_ids[episodes.tokens]
    return split_by_observation(episodes, np.where(episodes.terminated, -1, states))


def choose_planning_machine(learned: LabelledMachine, split: LabelledMachine) -> LabelledMachine:
    """Return the learned machine, unless it may offer a false shortcut that its split avoids.

    That is so if a state offers an action that one of its often visited parts never took.
    """
    offered, tried = defaultdict[int, set[str | None]](set), defaultdict[int, set[str | None]](set)
    for actions, machine in ((offered, learned.machine), (tried, split.machine)):
        for transition in machine.transitions:
            actions[transition.source].add(transition.action)
    parts, first_visits, visits = np.unique(split.states, return_index=True, return_counts=True)
    frequent = (visits >= _MIN_VISITS) & (parts >= 0)
    pairs = np.column_stack([parts, learned.states[first_visits]])[frequent].tolist()
    return split if any(offered[state] - tried[part] for part, state in pairs) else learned
