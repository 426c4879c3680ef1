"""Trackers that keep a useful belief after a step that their model cannot explain."""

from collections import defaultdict, deque
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Literal, Protocol

import numpy as np

from unifilar._data import Token, Transducer, list_observations
from unifilar._machines.emissions.filtering import get_series_filter
from unifilar._machines.emissions.series import UNSEEN_CODE
from unifilar._machines.emissions.tracking import BeliefTracker, MeasurementTracker
from unifilar._machines.inference.filters import Belief
from unifilar._machines.structure.hidden_rewards import drop_rewards

StepFlag = Literal["ruled out", "unseen observation", "unseen reward"]

# After a step that is ruled out, the belief is rebuilt from at most this many recent steps.
_RECENT_STEPS, _MAX_CACHED_SUFFIXES = 6, 1_000
# This is the probability that such a step was misreported, and that the belief before it was right.
_MISREPORT_PROBABILITY = 0.1
# Measurements count as unseen if they are outliers with this probability in every state.
_OUTLIER_PROBABILITY = 0.99


class FlaggingTracker(Protocol):
    """What a policy's player needs of a tracker."""

    belief: Belief
    flag: StepFlag | None

    def advance(self, token: Token, vector: Any = None) -> None:
        """Read one of the model's own tokens, with its measurements if the model emits them."""


class RecoveringTracker(BeliefTracker):
    """Tracks the belief of a model of symbols, and recovers from steps of probability zero.

    An observation or a reward that the model has never seen is treated as missing, so the filter
    marginalises over it and forgets nothing. After a step that is ruled out, the belief is a
    mixture. Most of its weight goes to beliefs that start from the prior a few steps earlier. The
    rest goes to the old belief, as if the step had been misreported. Later steps tell them apart.

    Attributes:
        flag: What the model could not explain about the latest step, or None.
    """

    def __init__(self, model: Transducer) -> None:
        super().__init__(model)
        self.flag: StepFlag | None = None
        self._observations = set(list_observations(model)) - {None}
        self._rewards = {(t.action, t.reward) for t in model.transitions}
        self._recent = deque[Token](maxlen=_RECENT_STEPS)
        self._filter_suffix = lru_cache(_MAX_CACHED_SUFFIXES)(self._filter_from_prior)

    def advance(self, token: Token, vector: Any = None) -> None:
        self.flag = None
        if token.is_start:
            self._recent.clear()
            self.belief = self._start(token)
        elif not token.terminated:
            self._recent.append(token)
            posterior = self._filter.posterior(self.belief, token.action, token.outcome)
            self.belief = posterior or self._recover(token)

    @property
    def surprised(self) -> bool:
        return self.flag is not None

    def _start(self, token: Token) -> Belief:
        observation = token.observation
        if token.is_gap or observation is None or observation in self._start_observations:
            return self._filter.initial_belief(token)
        if observation not in self._observations:
            self.flag = None if None in self._start_observations else "unseen observation"
            return self._filter.start_belief(None)
        # A model that has no first observations can still learn from one.
        self.flag = None if None in self._start_observations else "ruled out"
        return self._filter.midway_belief(observation)

    def _recover(self, token: Token) -> Belief:
        """Return the belief after a step of probability zero, and set the flag."""
        if belief := self._update_on_seen_parts(self.belief, token):
            is_seen = token.observation in self._observations
            self.flag = "unseen reward" if is_seen else "unseen observation"
            return belief
        self.flag, recent = "ruled out", tuple(self._recent)
        restarts = [self._filter.midway_belief(token.observation)]
        for length in range(1, len(recent) + 1):
            if not (belief := self._filter_suffix(recent[-length:])):
                break
            restarts.append(belief)
        action, observation = token.action, token.observation
        misreported = self._marginalise(self.belief, action, observation, None)
        misreported = misreported or self._marginalise(self.belief, action, None, None)
        weight = (1 - _MISREPORT_PROBABILITY) / len(restarts)
        return _mix([(_MISREPORT_PROBABILITY, misreported), *((weight, x) for x in restarts)])

    def _filter_from_prior(self, steps: tuple[Token, ...]) -> Belief:
        """Return the belief of an observer who saw only these steps. It is empty if none fits."""
        belief = self._filter_suffix(steps[:-1]) if len(steps) > 1 else self._filter.prior
        return belief and self._update_on_seen_parts(belief, steps[-1])

    def _update_on_seen_parts(self, belief: Belief, token: Token) -> Belief:
        """Return the posterior given the parts of a step that the model has seen before."""
        observation = token.observation if token.observation in self._observations else None
        reward = token.reward if (token.action, token.reward) in self._rewards else None
        if observation is not None and reward is not None:
            return self._filter.posterior(belief, token.action, token.outcome)
        return self._marginalise(belief, token.action, observation, reward)

    def _marginalise(
        self, belief: Belief, action: str | None, observation: str | None, reward: float | None
    ) -> Belief:
        """Return the posterior after a step in which None stands for any observation or reward."""
        return _mix(
            (probability, self._filter.posterior(belief, action, outcome))
            for outcome, probability in self._filter.predict(belief, action).items()
            if observation in (None, outcome[0]) and reward in (None, outcome[1]) and not outcome[2]
        )


class RecoveringMeasurementTracker(MeasurementTracker):
    """Tracks a generator of measurements, and marginalises over a reward that it has never seen.

    Its filter recovers from any other step by itself, since it gives every state some probability.

    Attributes:
        flag: What the model could not explain about the latest step, or None.
    """

    def __init__(self, model: Transducer) -> None:
        super().__init__(model)
        self._model = model
        self.flag: StepFlag | None = None

    def advance(self, token: Token, vector: Any = None) -> None:
        series_filter, self.flag = self._series_filter, None
        if token.terminated:
            return
        if not token.is_start and (token.action, token.reward, False) not in series_filter.events:
            series_filter = get_series_filter(drop_rewards(self._model))
            token, self.flag = token._replace(reward=0.0), "unseen reward"
        series, scores, *_ = self._filter_row(series_filter, token, vector)
        is_outlier = scores.outlier_densities[0] > _OUTLIER_PROBABILITY * scores.mixtures.max()
        is_missing = len(vector) and not token.is_start and np.isnan(vector).all()
        if is_outlier or is_missing or (series.codes == UNSEEN_CODE).any():
            self.flag = "unseen observation"
        elif self.surprised:
            self.flag = "ruled out"


def make_recovering_tracker(model: Transducer) -> FlaggingTracker:
    """Build the tracker that suits the model."""
    return RecoveringMeasurementTracker(model) if model.emissions else RecoveringTracker(model)


def _mix(parts: Iterable[tuple[float, Belief]]) -> Belief:
    """Return the mixture of weighted beliefs, which is empty if they all are."""
    weights: Belief = defaultdict(float)
    for weight, belief in parts:
        for state, probability in belief.items():
            weights[state] += weight * probability
    total = sum(weights.values())
    return {state: weight / total for state, weight in weights.items() if weight}
