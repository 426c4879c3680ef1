"""A policy on a model's states or beliefs, in the form in which it is saved with a run."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field, field_serializer

from unifilar._core import Floats, InputError, Record, round_float_error
from unifilar._data import Transducer, group_transitions, has_observable_state, is_unifilar
from unifilar._machines.inference.filters import Belief, most_likely_state
from unifilar._machines.planners.behaviour import LoggedBehaviour
from unifilar._machines.planners.dijkstra import (
    PolicyMethod,
    dijkstra_routes,
    find_planning_obstacle,
)
from unifilar._machines.planners.mdp import value_iteration
from unifilar._machines.planners.point_based import best_vector, plan_on_beliefs
from unifilar._machines.structure.hidden_rewards import drop_rewards, is_state_known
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
    upper_bound: float | None = Field(default=None, exclude=True)
    """No policy earns more than this in the model. It is saved in the run's result instead."""
    hides_rewards: bool = Field(default=False, exclude_if=lambda value: not value)
    """If this is true, the belief is filtered without the rewards."""
    on_machine: bool = Field(default=False, exclude_if=lambda value: not value)
    """If this is true, the vectors are over the machine's states, and not the generator's."""
    behaviour: LoggedBehaviour | None = Field(default=None, exclude_if=lambda value: value is None)
    """A policy from a log falls back on this, wherever the log does not support the action above.
    It depends on the history, so only a `PolicyPlayer` gives such a policy's real action. A clone
    of the behaviour has no `actions`."""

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
        *,
        hides_rewards: bool = False,
    ) -> Self:
        """Build a policy from the actions of some of a machine's states."""
        actions = [table.get(state) for state in range(len(machine.states))]
        value = value and round_float_error(value)
        return cls(method=method, actions=actions, value=value, hides_rewards=hides_rewards)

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
        if not self.actions:
            return None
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
    model: Transducer, discount: float, deadline: float = math.inf, *, hide_rewards: bool = False
) -> ModelPolicy:
    """Return the policy of point-based value iteration on either model, in the form that is saved.

    Raises:
        InputError: If the model is too large to plan on, or to filter without its rewards.
    """
    if hide_rewards:
        drop_rewards(model)
    plan = plan_on_beliefs(model, discount, deadline, hide_rewards=hide_rewards)
    return ModelPolicy(
        method="point_based",
        actions=list(plan.actions),
        vectors=plan.vectors.tolist(),
        value=round_float_error(plan.value),
        upper_bound=round_float_error(plan.upper_bound),
        hides_rewards=hide_rewards,
        on_machine=is_unifilar(model),
    )


def plan_policies(
    machine: Transducer,
    generator: Transducer | None,
    discount: float,
    deadline: float = math.inf,
    *,
    hide_rewards: bool = False,
    prefer_machine: bool = False,
) -> list[ModelPolicy]:
    """Return the policies of a run's models, the preferred one first.

    The generator is left out if it is too large, or if the `time.monotonic` deadline has passed. If
    rewards are hidden and the machine's state depends on them, the only policy is one on beliefs.

    Raises:
        InputError: If there is nothing to plan for, or no model can be planned on.
    """
    if obstacle := find_planning_obstacle(machine):
        raise InputError(obstacle)
    policies = []
    if not hide_rewards or is_state_known(machine, hide_rewards=True):
        tables = plan_machine_policies(machine, discount)
        policies = [x.model_copy(update={"hides_rewards": hide_rewards}) for x in tables]
    if generator is not None and time.monotonic() < deadline and (policies or not prefer_machine):
        with suppress(InputError):
            policy = plan_generator_policy(generator, discount, deadline, hide_rewards=hide_rewards)
            policies.insert(prefer_machine, policy)
    return policies or [plan_generator_policy(machine, discount, deadline, hide_rewards=True)]


def bound_return(
    policy: ModelPolicy, machine: Transducer, discount: float
) -> tuple[float | None, float | None]:
    """Return a lower bound on the policy's discounted return, and an upper bound on any policy's.

    Both hold in the policy's own model. Either is None where it is not known.
    """
    if policy.upper_bound is not None:
        return policy.value, policy.upper_bound
    if policy.method not in ("value_iteration", "dijkstra", "dqn"):
        return None, None

    def solve(model: Transducer) -> float:
        values = value_iteration(model, discount).values
        return round_float_error(float(start_distribution(model) @ values))

    is_optimal = policy.method == "value_iteration" and policy.value is not None
    upper, rows = policy.value if is_optimal else solve(machine), group_transitions(machine)
    # The values of a table assume that the state is known, and that its actions were tried.
    if not has_observable_state(machine) or any(
        (s, policy.actions[s]) not in rows for s, _ in rows
    ):
        return None, upper
    table = dict(enumerate(policy.actions))
    return upper if is_optimal else solve(restrict_actions(machine, table)), upper


def restrict_actions(machine: Transducer, actions: Mapping[int, str | None]) -> Transducer:
    """Return a copy in which each state of `actions` has only its action. Others keep them all."""
    taken = tuple(t for t in machine.transitions if actions.get(t.source, t.action) == t.action)
    return machine.model_copy(update={"transitions": taken})


def is_deterministic(machine: Transducer) -> bool:
    """Return whether every tried action has exactly one outcome in each state."""
    return all(len(row) == 1 for row in group_transitions(machine).values())
