"""A policy on a model's states or beliefs, in the form in which it is saved with a run."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field, field_serializer

from unifilar._core import Floats, Record, round_float_error
from unifilar._data import Transducer, group_transitions
from unifilar._machines.inference.filters import Belief, most_likely_state
from unifilar._machines.planners.dijkstra import PolicyMethod, dijkstra_routes
from unifilar._machines.planners.mdp import value_iteration
from unifilar._machines.planners.point_based import best_vector, plan_on_beliefs
from unifilar._machines.structure.markov_chain import start_distribution

_VALUE_TOLERANCE = 1e-6
_VERSION_1_FIELDS = {"format", "version", "method", "actions", "vectors", "value"}


class ModelPolicy(Record):
    """The content of `policy.json`: a table of actions by state, or a set of alpha vectors."""

    format: Literal["unifilar.policy"] = "unifilar.policy"
    version: Literal[1, 2] = 1
    """It is written as 2 if the policy uses a field that version 1 lacks."""
    method: PolicyMethod
    actions: list[str | None]
    """The action for each state of the machine, or for each vector. Null allows any action."""
    vectors: list[list[float]] | None = None
    """The alpha vectors of a policy on beliefs, each with a value for every state of its model.
    The vector with the highest expectation under the belief gives the action."""
    value: float | None = None
    """The discounted return that the model predicts from the start."""
    hides_rewards: bool = Field(default=False, exclude_if=lambda value: not value)
    """If this is true, the belief is filtered without the rewards."""
    on_machine: bool = Field(default=False, exclude_if=lambda value: not value)
    """If this is true, the vectors are over the machine's states, and not the generator's."""

    @field_serializer("version")
    def _write_version(self, _: int) -> Literal[1, 2]:
        newer = (x for x in type(self).model_fields.items() if x[0] not in _VERSION_1_FIELDS)
        is_used = (not x.exclude and getattr(self, name) != x.default for name, x in newer)
        return 2 if any(is_used) else 1

    @classmethod
    def from_table(
        cls,
        method: PolicyMethod,
        machine: Transducer,
        table: Mapping[int, str | None],
        value: float | None = None,
    ) -> Self:
        """Build a policy from the actions of some of a machine's states."""
        actions = [table.get(state) for state in range(len(machine.states))]
        return cls(method=method, actions=actions, value=value and round_float_error(value))

    @property
    def uses_generator(self) -> bool:
        """Whether the policy acts on the generator's beliefs, and not on the machine's states."""
        return self.vectors is not None and not self.on_machine

    def select_model(self, machine: Transducer, generator: Transducer | None) -> Transducer:
        """Return the one of a run's models that the policy acts on."""
        return generator if generator and self.uses_generator else machine

    def probabilities(self, belief: Belief) -> dict[str, float]:
        """Return the distribution of the action, which is empty if any action will do."""
        action = self.action(belief)
        return {} if action is None else {action: 1.0}

    def action(self, belief: Belief) -> str | None:
        """Return the action for a belief, or None if any action will do."""
        if self.vectors is None:
            acting = {state: p for state, p in belief.items() if self.actions[state] is not None}
            return self.actions[most_likely_state(acting or belief)]
        return self.actions[best_vector(self._vector_array, belief)]

    @cached_property
    def _vector_array(self) -> Floats:
        return np.array(self.vectors)


def plan_machine_policies(machine: Transducer, discount: float) -> list[ModelPolicy]:
    """Return the policies of value iteration and of Dijkstra's algorithm, the preferred one first.

    Dijkstra's policy comes first only if the machine is deterministic and the policy is optimal.
    """
    # Taking the first step of each state's path amounts to replanning after every step.
    actions = {state: route[0].action for state, route in dijkstra_routes(machine).items()}
    start, solution = start_distribution(machine), value_iteration(machine, discount)
    best = float(start @ solution.values)
    optimal = ModelPolicy.from_table("value_iteration", machine, solution.best_actions, best)
    policies = [optimal, ModelPolicy.from_table("dijkstra", machine, actions)]
    if is_deterministic(machine) and actions.keys() >= set(np.flatnonzero(start).tolist()):
        values = value_iteration(restrict_actions(machine, actions), discount).values
        if start @ values >= best - _VALUE_TOLERANCE * max(1, abs(best)):
            policies.reverse()
    return policies


def plan_generator_policy(
    model: Transducer, discount: float, deadline: float = math.inf
) -> ModelPolicy:
    """Return the policy of point-based value iteration, in the form that is saved."""
    plan = plan_on_beliefs(model, discount, deadline)
    vectors, value = plan.vectors.tolist(), round_float_error(plan.value)
    return ModelPolicy(
        method="point_based", actions=list(plan.actions), vectors=vectors, value=value
    )


def restrict_actions(machine: Transducer, actions: Mapping[int, str | None]) -> Transducer:
    """Return a copy in which each state of `actions` has only its action. Others keep them all."""
    taken = tuple(t for t in machine.transitions if actions.get(t.source, t.action) == t.action)
    return machine.model_copy(update={"transitions": taken})


def is_deterministic(machine: Transducer) -> bool:
    """Return whether every tried action has exactly one outcome in each state."""
    return all(len(row) == 1 for row in group_transitions(machine).values())
