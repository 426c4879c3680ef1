"""Planning on a model's beliefs, with lower and upper bounds on the optimal return."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from numbers import Real

import numpy as np

from unifilar._core import MAX_DISCOUNT, Floats, InputError
from unifilar._data import (
    StartOutcome,
    Successor,
    TabularPomdp,
    Transducer,
    list_actions,
    pomdp_to_generator,
)
from unifilar._machines.emissions.discretisation import discretise_emissions
from unifilar._machines.planners.dijkstra import NO_ACTIONS_MESSAGE
from unifilar._machines.planners.solver.budget import WorkBudget
from unifilar._machines.planners.solver.search import solve_pomdp
from unifilar._machines.planners.solver.sparse_pomdp import build_sparse_pomdp

# These are the efforts of a learning run and of a user's own call, in seconds of a nominal core.
RUN_EFFORT, _USER_EFFORT = 3.0, 15.0


@dataclass(frozen=True, eq=False, repr=False)
class BeliefPlan:
    """A policy over beliefs, in the form of alpha vectors.

    Create one with the `plan` method of a generator or a machine.

    Attributes:
        vectors: The alpha vectors, with shape (vectors, states).
        actions: The action of each vector.
        value: A lower bound on the policy's discounted return from the start, in the model.
        upper_bound: An upper bound on that of any policy. For a generator of measurements, both
            bounds are only estimates.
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

    def __repr__(self) -> str:
        bounds = f"value {self.value:.6g}, upper bound {self.upper_bound:.6g}"
        return f"<BeliefPlan: {len(self.actions)} vectors, {bounds}>"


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
    precision: float | None = None,
) -> BeliefPlan:
    """Compute a policy over beliefs. Measurements are approximated by symbols.

    Args:
        model: A machine or a generator.
        discount: The discount factor.
        deadline: The `time.monotonic` time by which to stop.
        hide_rewards: Whether outcomes that differ only in their reward look the same to the policy.
        effort: The limit on counted work, in seconds of a nominal core.
        precision: The gap between the bounds at which to stop. By default it is relative to the
            value, and the search also stops once it makes little progress.

    Raises:
        InputError: If the model has no actions to choose, or the discount is out of range.
    """
    actions = [action for action in list_actions(model) if action is not None]
    if not actions:
        raise InputError(NO_ACTIONS_MESSAGE)
    if not 0 <= discount <= MAX_DISCOUNT:
        raise InputError(f"The discount must be from 0 to {MAX_DISCOUNT}, not {discount}.")
    if model.emissions is not None:
        if model.emissions.layout.inputs:
            raise InputError(
                "The generator's actions have numeric parts, which a plan cannot choose."
            )
        model = discretise_emissions(model)
    pomdp, tried = build_sparse_pomdp(model, actions, discount, hide_rewards)
    budget = WorkBudget(pomdp.work, effort * 1e9, deadline)
    solution = solve_pomdp(pomdp, tried, budget, precision)
    names = [actions[index] for index in solution.actions]
    return BeliefPlan(solution.values.T.copy(), names, solution.lower, solution.upper)


def plan_for_user(
    model: Transducer,
    discount: float,
    hide_rewards: bool,
    seconds: float | None,
    precision: float | None,
) -> BeliefPlan:
    """Check the arguments of a model's `plan` method, and plan with them."""
    for name, value in ("seconds", seconds), ("precision", precision):
        if value is not None and not (isinstance(value, Real) and 0 < value < math.inf):
            raise InputError(f"The argument {name} must be a positive number, not {value!r}.")
    deadline, effort = math.inf, _USER_EFFORT
    if seconds is not None:
        _compile_solver()
        deadline, effort = time.monotonic() + seconds, seconds
    return plan_on_beliefs(
        model, discount, deadline, hide_rewards=hide_rewards, effort=effort, precision=precision
    )


@cache
def _compile_solver() -> None:
    """Solve a small guessing game, so that compilation does not use up a user's time limit."""
    rows = {
        (state, guess): [
            Successor(0.7, state, str(state), float(guess == state)),
            Successor(0.3, state, str(1 - state), float(guess == state)),
        ]
        for state in (0, 1)
        for guess in (0, 1)
    }
    starts = [StartOutcome(0.5, state, None) for state in (0, 1)]
    game = pomdp_to_generator(TabularPomdp(2, ("0", "1"), starts, rows))
    plan_on_beliefs(game, 0.9, hide_rewards=True, precision=0.01)
