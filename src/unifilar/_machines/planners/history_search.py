"""The search for the most probable history on which a policy earns its best reward."""

import math
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from unifilar._core import Floats, InputError
from unifilar._data import Outcome, Token, Transducer, make_start_token
from unifilar._machines.inference.filters import Belief, get_cached_filter
from unifilar._machines.planners import dijkstra
from unifilar._machines.planners.behaviour import BehaviourState, BehaviourTracker
from unifilar._machines.planners.policy import ModelPolicy
from unifilar._machines.structure.frontier import Frontier
from unifilar._machines.structure.hidden_rewards import drop_rewards
from unifilar._machines.structure.histories import HistoryNode
from unifilar._machines.structure.markov_chain import first_observation_distribution

# A plan aims for the highest reward that some step of the policy earns with this probability.
_MIN_GOAL_PROBABILITY = 0.1
# The search for a plan expands this many uncertain beliefs, which count as one to 3 decimals.
_MAX_UNCERTAIN_BELIEFS, _BELIEF_DECIMALS = 2_000, 3
# From each, it follows only outcomes with this fraction of the most likely one's probability.
_BEAM_RATIO = 0.1
# A position with a memory of its history counts as this many uncertain beliefs.
_HISTORY_COST = 5


class SearchPosition(NamedTuple):
    """The policy's belief after a history, and the true state if the search follows that too.

    If the policy does not see the rewards, `informed` is the belief of an observer who does. A
    policy that falls back on a logged behaviour also has that behaviour's `memory`.
    """

    belief: Belief
    state: int = 0
    informed: Belief | None = None
    memory: BehaviourState | None = None

    def to_key(self) -> Hashable:
        """Return a key that is equal for positions which are nearly the same."""
        memory = self.memory and self.memory.memory.round(_BELIEF_DECIMALS).tobytes()
        return self.state, _round_belief(self.belief), _round_belief(self.informed or {}), memory


def _round_belief(belief: Belief) -> Hashable:
    rounded = ((state, round(p, _BELIEF_DECIMALS)) for state, p in belief.items())
    return frozenset((state, p) for state, p in rounded if p)


class OutcomeWalk:
    """The outcomes that may follow a history in a model, and where they lead."""

    def __init__(self, model: Transducer, hides_rewards: bool) -> None:
        self._filter, self.utility = get_cached_filter(model), dijkstra.make_goal_utility(model)
        self._hides_rewards = hides_rewards
        self._seen_model = drop_rewards(model) if hides_rewards else model

    def predict(self, position: SearchPosition, action: str) -> dict[Outcome, float]:
        """Return the distribution of the next outcome."""
        return self._filter.predict(position.informed or position.belief, action)

    def advance(self, position: SearchPosition, action: str, outcome: Outcome) -> SearchPosition:
        """Return the position after a step that does not terminate the episode."""
        informed = self._filter.update(position.informed or position.belief, action, outcome)
        if not self._hides_rewards:
            return SearchPosition(informed)
        seen_filter, seen = get_cached_filter(self._seen_model), (outcome[0], 0.0, False)
        return SearchPosition(seen_filter.update(position.belief, action, seen), 0, informed)

    def observe(self, state: int, token: Token | None) -> tuple[Token, Floats | None]:
        """Return what the policy sees of a step into a state, or of the start if that is None."""
        if token is not None:
            return token, None
        starts = first_observation_distribution(self._seen_model)
        return make_start_token(max(starts, key=starts.__getitem__)), None


class _Chooser:
    """Gives a policy's likeliest action, and keeps the memory of a behaviour that it may have."""

    def __init__(self, policy: ModelPolicy, walk: OutcomeWalk) -> None:
        self._policy, self._walk = policy, walk
        self._tracker = BehaviourTracker(policy.behaviour) if policy.behaviour else None

    def choose(self, position: SearchPosition) -> str | None:
        action = self._policy.action(position.belief)
        if self._tracker is None or position.memory is None:
            return action
        weights = self._tracker.probabilities(position.memory, action)
        return max(weights, key=weights.__getitem__)

    def remember(
        self, position: SearchPosition, memory: BehaviourState | None, step: Token | None
    ) -> SearchPosition:
        """Return a position with its memory, given the one before the step that led to it."""
        if self._tracker is None or self._policy.behaviour is None:
            return position
        token, vector = self._walk.observe(position.state, step)
        if vector is None and self._policy.behaviour.num_columns:
            raise InputError(
                "The policy reads measurements, which the machine's paths do not hold."
            )
        return position._replace(
            memory=self._tracker.advance(memory, token, vector, position.belief)
        )


def find_best_history(policy: ModelPolicy, walk: OutcomeWalk, start: SearchPosition) -> HistoryNode:
    """Search the policy's histories, the most probable first, for the one with the best goal.

    A goal is a pair: whether the last step is likely to earn a utility, and that utility.
    """
    frontier, num_uncertain, utility = (
        Frontier[tuple[SearchPosition, HistoryNode]](),
        0,
        walk.utility,
    )
    chooser = _Chooser(policy, walk)
    start = chooser.remember(start, None, None)
    frontier.push(0.0, start.to_key(), (start, HistoryNode.root(None)))
    # This holds the cheapest history that achieves each goal, with its cost.
    by_goal: dict[tuple[bool, float], tuple[float, HistoryNode]] = {}
    for cost, (position, history) in frontier:
        if num_uncertain >= _MAX_UNCERTAIN_BELIEFS:
            break
        if (action := chooser.choose(position)) is None:
            continue
        outcomes, is_uncertain = walk.predict(position, action), len(position.belief) > 1
        num_uncertain += (
            _HISTORY_COST if position.memory and position.memory.memory.size else is_uncertain
        )
        cutoff = _BEAM_RATIO * max(outcomes.values(), default=0) if is_uncertain else 0
        utility_probabilities = defaultdict[float, float](float)
        for outcome, probability in outcomes.items():
            utility_probabilities[utility(outcome)] += probability
        for outcome, probability in outcomes.items():
            longer = history.extend((action, outcome), probability)
            total_cost = cost + dijkstra.STEP_COST - math.log(probability)
            is_likely = utility_probabilities[utility(outcome)] >= _MIN_GOAL_PROBABILITY
            goal = is_likely, utility(outcome)
            if goal not in by_goal or total_cost < by_goal[goal][0]:
                by_goal[goal] = total_cost, longer
            if not outcome[2] and probability >= cutoff:
                following = walk.advance(position, action, outcome)
                following = chooser.remember(following, position.memory, Token(action, *outcome))
                frontier.push(total_cost, following.to_key(), (following, longer))
    if not by_goal:
        raise InputError("No action was ever tried from the start, so there is no plan.")
    likely_goals = [goal for goal in by_goal if goal[0]]
    # If every likely step earns the same, the policy must be aiming for a rare reward.
    best_goal = max(likely_goals if len(likely_goals) > 1 else by_goal, key=lambda goal: goal[1])
    return by_goal[best_goal][1]
