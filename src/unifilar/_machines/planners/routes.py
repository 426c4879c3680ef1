"""Routes through a machine: the most likely one of a policy, or one to a reward or a goal state."""

from unifilar._core import InputError, round_float_error
from unifilar._data import Token, Transducer, get_outcome, make_transition
from unifilar._machines.inference.filters import get_cached_filter, most_likely_state
from unifilar._machines.planners import dijkstra
from unifilar._machines.planners.dijkstra import Plan, PolicyMethod
from unifilar._machines.planners.hidden_routes import find_hidden_path, place_on_machine
from unifilar._machines.planners.history_search import (
    OutcomeWalk,
    SearchPosition,
    find_best_history,
)
from unifilar._machines.planners.mdp import value_iteration
from unifilar._machines.planners.policy import (
    ModelPolicy,
    is_deterministic,
    plan_machine_policies,
    restrict_actions,
)
from unifilar._machines.structure.markov_chain import first_observation_distribution


def plan_route(
    machine: Transducer,
    method: PolicyMethod | None,
    start: int | None,
    goal: int | None,
    discount: float,
) -> Plan:
    """Plan on a machine's states.

    Args:
        machine: A machine with actions.
        method: "dijkstra" or "value_iteration". By default, Dijkstra's algorithm is used only where
            it is sure to be optimal.
        start: The first state. The default is the most likely start state.
        goal: The state to reach. By default, the plan aims for reward.
        discount: The discount for value iteration.

    Raises:
        InputError: If there is nothing to plan for, or the method cannot reach the goal.
    """
    start = dijkstra.resolve_start_state(machine, start, goal)
    if goal is None and (obstacle := dijkstra.find_planning_obstacle(machine)):
        raise InputError(obstacle)
    if method is None and goal is None:
        method = plan_machine_policies(machine, discount)[0].method
    elif method is None:
        method = "dijkstra" if is_deterministic(machine) else "value_iteration"
    if method == "dijkstra":
        return dijkstra.dijkstra_plan(machine, start, goal)
    if method != "value_iteration":
        raise InputError(
            f"The method {method} has a plan only where it is the run's recommended policy, with "
            "the run's own start, goal and discount."
        )
    if goal is not None:
        return _plan_to_state(machine, start, goal, discount)
    values, actions, _ = value_iteration(machine, discount)
    optimal = ModelPolicy.from_table(method, machine, actions, values[start])
    return most_likely_plan(optimal, machine, start=start)


def _plan_to_state(machine: Transducer, start: int, goal: int, discount: float) -> Plan:
    """Return the most probable path to the goal, under the policy that is best at reaching it."""
    # This call raises an error if the goal cannot be reached.
    dijkstra.dijkstra_plan(machine, start, goal)
    if start == goal:
        return dijkstra.make_plan(start, [], "value_iteration", 1.0)
    # In this copy of the machine, arriving earns 1 and terminates, and nothing else has a reward.
    arrival, zero = {"reward": 1.0, "target": None}, {"reward": 0.0}
    steps = (
        t.model_copy(update=arrival if t.target == goal else zero) for t in machine.transitions
    )
    goal_machine = machine.model_copy(update={"transitions": tuple(steps)})
    values, actions, _ = value_iteration(goal_machine, discount)
    routes = dijkstra.dijkstra_routes(restrict_actions(machine, actions), goal)
    if start not in routes:
        raise InputError(f"At this discount, state {goal} is too far for value iteration to see.")
    value = round_float_error(values[start])
    return dijkstra.make_plan(start, routes[start], "value_iteration", value)


def most_likely_plan(
    policy: ModelPolicy,
    machine: Transducer,
    generator: Transducer | None = None,
    start: int | None = None,
) -> Plan:
    """Return the most probable history on which the policy earns its best likely reward.

    The steps are placed on the machine's states, but their probabilities come from the model that
    the policy acts on. `start` is a state of the machine, and applies only to a policy on it.
    """
    model = policy.select_model(machine, generator)
    if model.emissions is not None:
        return place_on_machine(find_hidden_path(policy, model), model, machine)
    machine_filter, starts = get_cached_filter(machine), first_observation_distribution(model)
    observation = max(starts, key=starts.__getitem__)
    if start is None:
        start = most_likely_state(machine_filter.start_belief(observation))
    belief = model_belief = {start: 1.0}
    if policy.vectors is not None:
        model_belief = get_cached_filter(model).start_belief(observation)
    # The machine's own transitions are used where they apply, since they have counts and intervals.
    own = machine.transitions if model is machine and len(model_belief) == 1 else ()
    listed = {(t.source, t.action, get_outcome(t), t.target): t for t in own}
    walk, steps = OutcomeWalk(model, policy.hides_rewards), []
    for node in find_best_history(policy, walk, SearchPosition(model_belief)).path()[1:]:
        source, belief = most_likely_state(belief), machine_filter.update(belief, *node.step)
        action, outcome = node.step
        target, probability = most_likely_state(belief), node.step_probability
        step = make_transition(source, Token(action, *outcome), target, probability, count=0)
        steps.append(listed.get((source, action, outcome, step.target), step))
    return dijkstra.make_plan(start, steps, policy.method, policy.value)
