"""Point-based value iteration (Pineau, Gordon and Thrun, 2003) on a model's beliefs."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from unifilar._core import MAX_DISCOUNT, Floats, InputError, Ints, limits
from unifilar._data import Transducer, expand_backoff, has_observable_state, list_actions
from unifilar._machines.emissions.discretisation import discretise_emissions
from unifilar._machines.planners.dijkstra import NO_ACTIONS_MESSAGE
from unifilar._machines.planners.mdp import value_iteration
from unifilar._machines.structure.markov_chain import joint_start_distribution, start_distribution
from unifilar._machines.structure.sparse_transitions import build_sparse_transitions

# Each round adds beliefs from epsilon-greedy rollouts, and then improves the plan on all beliefs.
_EPSILON_BY_ROUND = 1.0, 0.2, 0.2
_NUM_ROLLOUTS, _ROLLOUT_LENGTH, _NEW_BELIEFS_PER_ROUND = 40, 50, 120
# Beliefs that agree to this many decimals count as one.
_BELIEF_DECIMALS = 2
_OPERATIONS_PER_SECOND = 20e9
# A learning run plans with this effort, in seconds of a nominal core.
RUN_EFFORT = 3.0
DEFAULT_PRECISION = 1e-4


@dataclass(frozen=True, eq=False, repr=False)
class BeliefPlan:
    """A policy over beliefs, in the form of alpha vectors.

    Create one with the `plan` method of a generator or a machine.

    Attributes:
        vectors: The alpha vectors, with shape (vectors, states).
        actions: The action of each vector.
        value: A lower bound on the policy's discounted return from the start, in the model. For a
            generator of measurements, it is an estimate.
        upper_bound: An upper bound on the discounted return of any policy, in the model.
    """

    vectors: Floats
    actions: list[str]
    value: float
    upper_bound: float

    def action(self, belief: Mapping[int, float]) -> str:
        """Choose an action.

        Args:
            belief: The probability of each state, keyed by state id, as in `Filter.belief`.

        Returns:
            The action of the alpha vector that has the highest expected value under the belief.
        """
        return self.actions[best_vector(self.vectors, belief)]


def best_vector(vectors: Floats, belief: Mapping[int, float]) -> int:
    """Return the index of the alpha vector with the highest expected value under the belief."""
    return int((vectors[:, list(belief)] @ np.array(list(belief.values()))).argmax())


def plan_on_beliefs(
    model: Transducer,
    discount: float,
    deadline: float = math.inf,
    *,
    hide_rewards: bool = False,
    effort: float = RUN_EFFORT,
    precision: float = DEFAULT_PRECISION,
) -> BeliefPlan:
    """Compute a policy over beliefs, stopping early at a `time.monotonic` deadline.

    If the state is always known, this is plain value iteration. Otherwise, an action that a state
    never tried is assumed to terminate the episode there, with no reward. Measurements are
    approximated by symbols.
    """
    actions = [action for action in list_actions(model) if action is not None]
    if not actions:
        raise InputError(NO_ACTIONS_MESSAGE)
    if not 0 <= discount <= MAX_DISCOUNT:
        raise InputError(f"The discount must be from 0 to {MAX_DISCOUNT}, not {discount}.")
    if model.emissions is not None and model.emissions.layout.inputs:
        raise InputError("The generator's actions have numeric parts, which a plan cannot choose.")
    model = expand_backoff(model) if model.emissions is None else discretise_emissions(model)
    if has_observable_state(model) and not hide_rewards:
        return _plan_on_states(model, actions, discount)
    solver = _PointBasedSolver(model, actions, discount, hide_rewards)
    for epsilon in _EPSILON_BY_ROUND:
        solver.add_beliefs(epsilon)
        solver.run_backups(deadline, effort / len(_EPSILON_BY_ROUND), precision)
        if time.monotonic() > deadline:
            break
    value = float((solver.starts @ solver.vectors.T).max(axis=1).sum())
    upper = max(value, _plan_on_states(model, actions, discount).value)
    return BeliefPlan(solver.vectors, [actions[index] for index in solver.action_ids], value, upper)


def _plan_on_states(model: Transducer, actions: list[str], discount: float) -> BeliefPlan:
    """Plan for a model whose state is always known, where each action's Q values are its vector."""
    values, _, q_values = value_iteration(model, discount)
    # An action that a state never tried must rank below the best one that it did.
    vectors = np.tile(values - 1 - np.abs(values), (len(actions), 1))
    for index, state in np.ndindex(vectors.shape):
        vectors[index, state] = q_values.get((state, actions[index]), vectors[index, state])
    value = float(start_distribution(model) @ values)
    return BeliefPlan(vectors, actions, value, value)


class _PointBasedSolver:
    """A model as dense arrays, with a growing set of beliefs and the alpha vectors for them.

    Attributes:
        rewards: The expected rewards, with shape (actions, states).
        transitions: For each action, P(outcome, target | source), with shape (outcomes, sources,
            targets). Outcomes that terminate the episode are left out.
        starts: P(first observation, state), with shape (first observations, states).
        beliefs: The beliefs at which values are backed up, with shape (beliefs, states).
        vectors: The alpha vectors, with shape (vectors, states).
        action_ids: The index of each vector's action.

    Raises:
        InputError: If the dense arrays would be too large.
    """

    def __init__(
        self, model: Transducer, actions: list[str], discount: float, hide_rewards: bool
    ) -> None:
        size, matrices = len(model.states), build_sparse_transitions(model)
        if len(matrices) * size**2 > 4 * limits.MAX_HIDDEN_CELLS:
            counts = f"{size:,} states and {len(matrices):,} kinds of step"
            raise InputError(f"The model has {counts}, which are too many to plan on.")
        self._discount, self._rng = discount, np.random.default_rng(0)
        self.rewards = np.zeros((len(actions), size))
        by_action = {action: dict[object, Floats]() for action in actions}
        for (action, (observation, reward, terminated)), matrix in matrices.items():
            if action is not None:
                self.rewards[actions.index(action)] += reward * matrix.emission_probabilities(size)
                if not terminated:
                    key, seen = (observation, None if hide_rewards else reward), by_action[action]
                    seen[key] = seen.get(key, 0) + matrix.to_matrix(size)
        self.transitions = [
            np.array([*x.values()] or [np.zeros((size, size))]) for x in by_action.values()
        ]
        start_rows = joint_start_distribution(model).values()
        self.starts = np.array([[row.get(s, 0.0) for s in range(size)] for row in start_rows])
        self.beliefs = self.starts / self.starts.sum(axis=1, keepdims=True)
        # The first vectors are the values of repeating one action for ever. They are lower bounds
        # on the optimal value, and backups preserve that.
        systems = [np.eye(size) - discount * x.sum(axis=0) for x in self.transitions]
        self.vectors: Floats = np.array(list(map(np.linalg.solve, systems, self.rewards)))
        self.action_ids: Ints = np.arange(len(actions))

    def add_beliefs(self, epsilon: float) -> None:
        """Add a random sample of the new beliefs that epsilon-greedy rollouts visit."""
        visited, rng = [], self._rng
        for _ in range(_NUM_ROLLOUTS):
            # This is P(outcome, next state). What it lacks of 1 is the probability of terminating.
            joint = self.starts
            for _ in range(_ROLLOUT_LENGTH):
                outcome = int(np.searchsorted(np.cumsum(joint.sum(axis=1)), rng.random(), "right"))
                if outcome == len(joint):
                    break
                visited.append(belief := joint[outcome] / joint[outcome].sum())
                greedy = self.action_ids[(self.vectors @ belief).argmax()]
                action = rng.integers(len(self.transitions)) if rng.random() < epsilon else greedy
                joint = belief @ self.transitions[action]
        candidates = np.vstack([self.beliefs, rng.permutation(np.array(visited))])
        _, distinct = np.unique(candidates.round(_BELIEF_DECIMALS), axis=0, return_index=True)
        self.beliefs = candidates[np.sort(distinct)[: len(self.beliefs) + _NEW_BELIEFS_PER_ROUND]]

    def run_backups(self, deadline: float, effort: float, precision: float) -> None:
        """Repeat Bellman backups at the beliefs, until their values stop improving."""
        beliefs, discount, operations = self.beliefs, self._discount, 0
        # These are each action's unnormalised posteriors, with shape (outcomes, beliefs, states).
        posteriors = [beliefs @ transitions for transitions in self.transitions]
        while operations < effort * _OPERATIONS_PER_SECOND and time.monotonic() < deadline:
            vectors, backups = self.vectors, np.empty((len(posteriors), *beliefs.shape))
            for action, posterior in enumerate(posteriors):
                next_vectors = vectors[(posterior @ vectors.T).argmax(axis=2)]
                future = (next_vectors @ self.transitions[action].transpose(0, 2, 1)).sum(axis=0)
                backups[action] = self.rewards[action] + discount * future
                operations += posterior.size * sum(vectors.shape)
                operations += 10 * len(posterior) * len(beliefs) * len(vectors)
            q_values, old_values = np.einsum("abs,bs->ab", backups, beliefs), beliefs @ vectors.T
            gains = q_values.max(axis=0) - old_values.max(axis=1)
            best_actions, old_best = q_values.argmax(axis=0), old_values.argmax(axis=1)
            # A belief keeps its old vector unless the backup improves on it.
            best_backups = backups[best_actions, np.arange(len(beliefs))]
            vectors = np.where(gains[:, None] > 0, best_backups, vectors[old_best])
            self.vectors, distinct = np.unique(vectors, axis=0, return_index=True)
            self.action_ids = np.where(gains > 0, best_actions, self.action_ids[old_best])[distinct]
            if gains.max() <= precision * (1 - discount) * max(np.abs(q_values).max(), 1e-9):
                break
