"""Playing a saved policy, one step at a time."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from unifilar._data import Token, Transducer, list_actions
from unifilar._machines.inference.filters import Belief, most_likely_state
from unifilar._machines.monitoring.series_encoding import MeasuredToken, get_model_encoder
from unifilar._machines.planners.behaviour import BehaviourState, BehaviourTracker
from unifilar._machines.planners.policy import ModelPolicy
from unifilar._machines.planners.recovery import FlaggingTracker, StepFlag, make_recovering_tracker
from unifilar._machines.structure.hidden_rewards import drop_rewards

# A policy is stuck once the same step has been ruled out in the same state this many times, within
# this many steps. Its next action is then random.
_STUCK_REPEATS, _STUCK_WINDOW = 3, 20


class PolicyPlayer:
    """Plays a policy through one episode at a time, and tracks the belief that it acts on.

    Give it each token of an episode, beginning with the start token, and ask for an action or for
    the action probabilities in between. A token's action need not be the one that it chose, so it
    can also follow a log, or a behaviour that explores.

    Args:
        policy: The policy.
        model: The model that it acts on, as `ModelPolicy.select_model` gives it.
        rng: The source of random actions.
        tracker: What tracks the belief, if that is not the model's own filter.

    Attributes:
        actions: The model's actions.
        hides_rewards: Whether the rewards of the tokens are ignored.
        acted_at_random: Whether the policy had no action to give in the latest call of `act`.
    """

    def __init__(
        self,
        policy: ModelPolicy,
        model: Transducer,
        rng: np.random.Generator,
        tracker: FlaggingTracker | None = None,
    ) -> None:
        self.policy, self.hides_rewards, self._rng = policy, policy.hides_rewards, rng
        self._model = drop_rewards(model) if policy.hides_rewards else model
        self._tracker = tracker or make_recovering_tracker(self._model)
        self._encoder = get_model_encoder(self._model)
        self.actions = tuple(action for action in list_actions(model) if action is not None)
        self.acted_at_random = False
        # For each recent step, this holds the state and the token if the step was ruled out.
        self._failures = deque[tuple[int, Token] | None](maxlen=_STUCK_WINDOW)
        self._behaviour = BehaviourTracker(policy.behaviour) if policy.behaviour else None
        self._history: BehaviourState | None = None

    @property
    def belief(self) -> Belief:
        """The distribution over the model's states. A termination leaves it unchanged."""
        return self._tracker.belief

    @property
    def flag(self) -> StepFlag | None:
        """What the model could not explain about the latest step, or None."""
        return self._tracker.flag

    def update(self, raw: Token, vector: Any = None) -> Token:
        """Read a raw token with its measurements or None, and return the model's own token."""
        if raw.is_start and raw.observation is not None:
            self._encoder.check_dimension(0 if vector is None else np.size(vector))
        raw = self._hide_reward(raw)
        return self._observe_encoded(self._encoder.encode_measured(raw, vector), raw, vector)

    def read(self, action: str | None, observation: Any, reward: float) -> Token:
        """Read a step in the forms that `Filter.step` takes. Without an action, it is a start."""
        raw = self._hide_reward(Token(action, None, reward, is_start=action is None))
        token = self._encoder.encode_step(action, observation, raw.reward, False, raw.is_start)
        return self._observe_encoded(token, raw, observation)

    def observe(self, token: Token, vector: Any = None) -> None:
        """Read one of the model's own tokens, with any measurements that it was cut from."""
        token, belief = self._hide_reward(token), self.belief
        self._tracker.advance(token, token.vector if isinstance(token, MeasuredToken) else None)
        if self._behaviour is not None:
            vector = token.vector if isinstance(token, MeasuredToken) else vector
            self._history = self._behaviour.advance(self._history, token, vector, self.belief)
        if token.is_start:
            self._failures.clear()
        failed = self.flag == "ruled out"
        self._failures.append((most_likely_state(belief), token) if failed else None)

    def probabilities(self, allowed: Sequence[str | None] | None = None) -> dict[str, float]:
        """Return the distribution of the next action, among the allowed ones or else the model's.

        It is uniform if the policy has no allowed action, or is stuck.
        """
        names = [name for name in allowed or self.actions if name is not None]
        weights = self._weigh_actions(names) or dict.fromkeys(names, 1.0)
        total = sum(weights.values())
        return {action: weight / total for action, weight in weights.items()}

    def act(self, allowed: Sequence[str | None] | None = None) -> str:
        """Draw the next action from `probabilities`."""
        allowed = allowed or self.actions
        weights = self._weigh_actions(allowed)
        self.acted_at_random = not weights
        if not weights:
            return str(allowed[int(self._rng.integers(len(allowed)))])
        if len(weights) == 1:
            return next(iter(weights))
        shares = np.array(list(weights.values()))
        return list(weights)[self._rng.choice(len(shares), p=shares / shares.sum())]

    def _weigh_actions(self, allowed: Sequence[str | None]) -> Mapping[str, float]:
        """Return the policy's probabilities of the allowed actions, or nothing if it is stuck."""
        latest = self._failures[-1] if self._failures else None
        is_stuck = latest is not None and self._failures.count(latest) >= _STUCK_REPEATS
        if self._behaviour is not None and self._history is not None:
            planned = None if is_stuck else self.policy.action(self.belief)
            weights = self._behaviour.probabilities(self._history, planned)
        else:
            weights = {} if is_stuck else self.policy.probabilities(self.belief)
        return {action: p for action, p in weights.items() if p > 0 and action in allowed}

    def _hide_reward(self, token: Token) -> Token:
        return token._replace(reward=0.0) if self.hides_rewards and token.reward else token

    def _observe_encoded(self, token: Token, raw: Token, vector: Any) -> Token:
        if token.is_gap and not raw.is_start:
            # Only the observation is missing, and the action and the reward still tell something.
            token = self._encoder.encode_measured(raw._replace(observation=None), None)
        self.observe(token, vector)
        return token
