"""A policy's most probable path through the hidden states of a generator of measurements."""

import numpy as np

from unifilar._core import Floats, InputError
from unifilar._data import (
    Outcome,
    Start,
    Token,
    Transducer,
    group_transitions,
    make_start_token,
    make_transition,
)
from unifilar._machines.emissions.discretisation import sample_likelihoods
from unifilar._machines.emissions.filtering import get_series_filter
from unifilar._machines.emissions.naming import find_typical_observations, name_by_readings
from unifilar._machines.emissions.tracking import make_tracker
from unifilar._machines.inference.filters import most_likely_state
from unifilar._machines.planners import dijkstra
from unifilar._machines.planners.dijkstra import Plan
from unifilar._machines.planners.history_search import (
    OutcomeWalk,
    SearchPosition,
    find_best_history,
)
from unifilar._machines.planners.policy import ModelPolicy, plan_generator_policy
from unifilar._machines.structure.markov_chain import start_distribution
from unifilar._machines.structure.pruning import drop_negligible_transitions


def plan_hidden_route(
    generator: Transducer, start: int | None, discount: float, hide_rewards: bool = False
) -> Plan:
    """Plan for reward, from a hidden state that is known or else from an episode's start.

    Raises:
        InputError: If there is nothing to plan for, or the generator is too large.
    """
    dijkstra.resolve_start_state(generator, start, None)
    if obstacle := dijkstra.find_planning_obstacle(generator):
        raise InputError(obstacle)
    if start is not None:
        certain = Start(observation=None, state=start, probability=1)
        generator = generator.model_copy(update={"start": (certain,)})
    policy = plan_generator_policy(generator, discount, hide_rewards=hide_rewards)
    return find_hidden_path(policy, generator)


def find_hidden_path(policy: ModelPolicy, generator: Transducer) -> Plan:
    """Return the policy's most probable path to its best reward. Its states are hidden states."""
    walk, names = _HiddenWalk(generator, policy.hides_rewards), name_by_readings(generator)
    source, steps = walk.start.state, []
    for node in find_best_history(policy, walk, walk.start).path()[1:]:
        action, (entered, reward, terminated) = node.step
        target = int(entered or source)
        token = Token(action, entered and names[target], reward, terminated)
        steps.append(make_transition(source, token, target, node.step_probability, count=0))
        source = target
    plan = dijkstra.make_plan(walk.start.state, steps, policy.method, policy.value)
    return plan.model_copy(update={"hidden_states": plan.states})


def place_on_machine(plan: Plan, generator: Transducer, machine: Transducer) -> Plan:
    """Replace a plan's hidden states with those that the machine is in after typical readings."""
    tracker, (symbols, vectors) = make_tracker(machine), find_typical_observations(generator)
    tracker.update(make_start_token(symbols[plan.states[0]]), vectors[plan.states[0]])
    states, steps = [most_likely_state(tracker.belief)], []
    for step in plan.steps:
        source, hidden = states[-1], step.target
        if hidden is not None:
            tracker.update(Token(step.action, symbols[hidden], step.reward), vectors[hidden])
            states.append(most_likely_state(tracker.belief))
        target = None if hidden is None else states[-1]
        steps.append(step.model_copy(update={"source": source, "target": target}))
    return plan.model_copy(update={"states": states, "steps": steps})


class _HiddenWalk(OutcomeWalk):
    """A walk in which an outcome's observation is the id of the hidden state that is entered.

    The policy does not see that id, but only a typical measurement from the state, so it still has
    to gather evidence.
    """

    def __init__(self, generator: Transducer, hides_rewards: bool) -> None:
        super().__init__(generator, hides_rewards)
        self._rows = group_transitions(drop_negligible_transitions(generator))
        self._series_filter = get_series_filter(self._seen_model)
        samples = sample_likelihoods(generator)
        self._evidence = {action: _average(x) for action, x in samples.by_action.items()}
        weights = start_distribution(generator)
        state = int(weights.argmax())
        if any(start.observation is not None for start in generator.start):
            weights = weights * _average(samples.first)[state]
        self.start = _make_position(weights, state)
        self._symbols, self._vectors = find_typical_observations(generator)

    def observe(self, state: int, token: Token | None) -> tuple[Token, Floats | None]:
        token = token or make_start_token(None)
        return token._replace(observation=self._symbols[state]), self._vectors[state]

    def predict(self, position: SearchPosition, action: str) -> dict[Outcome, float]:
        return {
            (None if t.target is None else str(t.target), t.reward, t.target is None): t.probability
            for t in self._rows.get((position.state, action), ())
        }

    def advance(self, position: SearchPosition, action: str, outcome: Outcome) -> SearchPosition:
        reward = 0.0 if self._hides_rewards else outcome[1]
        state, event = int(outcome[0] or 0), self._series_filter.events[action, reward, False]
        weights = np.array([*position.belief.values()]) @ self._series_filter.transitions[event]
        evidence = self._evidence.get(action, self._evidence[None])
        return _make_position(weights * evidence[state], state)


def _average(likelihoods: Floats) -> Floats:
    """Return the geometric mean over the draws. For Gaussians, it is the likelihood of the mean."""
    return np.asarray(np.exp(np.log(likelihoods).mean(axis=0)))


def _make_position(weights: Floats, state: int) -> SearchPosition:
    return SearchPosition(dict(enumerate((weights / weights.sum()).tolist())), state)
