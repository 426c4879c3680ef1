"""An optimistic plan on a draft model, and the policy that collects data with it."""

import time

import numpy as np

from unifilar._data import Token, Transition
from unifilar._learning.pomdp.export import build_generator, list_transitions
from unifilar._learning.pomdp.inference import allocate_beliefs, filter_tokens, keep_last_belief
from unifilar._learning.pomdp.model import PomdpCounts
from unifilar._machines import BeliefPlan, Generator, plan_on_beliefs, value_iteration

_MIN_PROBABILITY = 1e-3
# The planner's effort is in nominal seconds. A draft from few steps does not deserve much.
_MAX_EFFORT, _EFFORT_PER_STEP = 1.0, 3e-6
# Each state and action gets this many imaginary trials that lead to the best possible value.
_OPTIMISTIC_COUNT = 1.0


def plan_draft(
    model: PomdpCounts, actions: tuple[str | None, ...], discount: float, seconds: float
) -> tuple[BeliefPlan, BeliefPlan]:
    """Return the best plan on a draft model and an optimistic one, within a limit of time."""
    generator = build_generator(model, *list_transitions(model, _MIN_PROBABILITY))
    effort = min(_MAX_EFFORT, _EFFORT_PER_STEP * model.counts.sum())
    best, optimistic = (
        plan_on_beliefs(x, discount, time.monotonic() + seconds / 2, effort=effort)
        for x in (generator, _add_optimism(generator, model, actions, discount))
    )
    return best, optimistic


def _add_optimism(
    generator: Generator, model: PomdpCounts, actions: tuple[str | None, ...], discount: float
) -> Generator:
    """Let each action end the episode with a little more than any state's value.

    The probability of that falls as 1 / (n + 1) after n trials, as in R-max (Brafman and
    Tennenholtz, 2002). A bonus that was added to the rewards would reveal the hidden state.
    """
    margin = np.ptp([t.reward for t in generator.transitions])
    best_value = float(value_iteration(generator, discount).values.max() + margin)
    layout = model.layout
    trials = {
        token.action: model.trials[action]
        for token, action in zip(layout.alphabet, layout.actions, strict=True)
        if not token.is_start
    }
    bonus_probabilities = {
        action: _OPTIMISTIC_COUNT
        / (_OPTIMISTIC_COUNT + trials.get(action, np.zeros(model.num_states)))
        for action in actions
    }
    # Without their counts, the planner does not distrust the rarely tried actions.
    transitions = [
        t.model_copy(
            update={
                "probability": t.probability * (1 - bonus_probabilities[t.action][t.source]),
                "count": 0,
            }
        )
        for t in generator.transitions
    ]
    transitions += [
        Transition(
            source=state,
            action=action,
            observation=None,
            reward=best_value,
            target=None,
            probability=probability,
        )
        for action in actions
        for state, probability in enumerate(bonus_probabilities[action].tolist())
    ]
    return generator.model_copy(update={"transitions": tuple(transitions)})


class PlanFollower:
    """Filters a draft model's belief, and follows a plan except with probability ``epsilon``."""

    def __init__(
        self,
        model: PomdpCounts,
        plan: BeliefPlan,
        actions: tuple[str | None, ...],
        epsilon: float,
        rng: np.random.Generator,
    ) -> None:
        self._tables, self._beliefs = model.tables, allocate_beliefs(1, model.num_states)
        alphabet = [(x, np.array([i], np.int32)) for i, x in enumerate(model.layout.alphabet)]
        self._tokens = dict(alphabet)
        # A token that the model has not seen is read as a known one with the same observation.
        self._substitutes = {x.observation: index for x, index in alphabet if not x.terminated}
        self._values = np.ascontiguousarray(plan.vectors.T, np.float32)
        self._actions = [actions.index(action) for action in plan.actions]
        self._rng, self._num_actions, self._epsilon = rng, len(actions), epsilon

    def act(self, token: Token) -> int:
        beliefs, index = self._beliefs, self._tokens.get(token)
        if index is None:
            index = self._substitutes.get(token.observation)
        if index is not None:
            filter_tokens(self._tables, index, beliefs)
            keep_last_belief(beliefs, 1)
        if self._rng.random() < self._epsilon:
            return int(self._rng.integers(self._num_actions))
        size = beliefs.offsets[1]
        return self._actions[
            (beliefs.weights[:size] @ self._values[beliefs.states[:size]]).argmax()
        ]
