"""The filter that `Machine.filter` returns, which tracks a running system step by step."""

import math
from typing import Any, NamedTuple

from unifilar._data import Token, Transducer, parse_time
from unifilar._machines.inference.step_scores import TERMINATION_TOKEN
from unifilar._machines.inference.waits import WaitTracker, get_wait_scorer
from unifilar._machines.monitoring.anomaly import AnomalyDetector, AnomalyTracker
from unifilar._machines.monitoring.log_reader import show_remarks_once
from unifilar._machines.monitoring.series_encoding import get_model_encoder
from unifilar._machines.monitoring.series_scores import get_model_scorer
from unifilar._machines.monitoring.slow_episodes import flag_slow
from unifilar._machines.structure.hidden_rewards import drop_rewards
from unifilar._machines.structure.traits import get_traits


class Label(NamedTuple):
    """The label of one step. Its fields mean the same as the columns of `Machine.label`.

    Attributes:
        state: The most likely state after the step. It is None at a termination or a gap.
        certainty: The probability of that state.
        probability: The probability that the model gave the step, or None if it gave none.
        surprise: Minus the base-2 logarithm of `probability`, or of the measurements' density.
        flag: What is unusual about the step, such as "rare", "slow" or "ruled out", or None.
    """

    state: int | None
    certainty: float | None
    probability: float | None
    surprise: float | None
    flag: str | None


class Filter:
    """Tracks the state and the anomaly score of one episode at a time, step by step.

    Create one with the `filter` method of a machine or a generator.
    """

    def __init__(
        self, model: Transducer, midway: bool, false_alarms: float, hide_rewards: bool = False, /
    ) -> None:
        model, self._hides_rewards = drop_rewards(model) if hide_rewards else model, hide_rewards
        self._model, self._midway, self._false_alarms = model, bool(midway), false_alarms
        self._encoder, self._scorer = (
            get_model_encoder(model),
            get_model_scorer(model, self._midway),
        )
        self._node, self._tracker, self._is_running = self._scorer.root, AnomalyTracker(), False
        self._detector: AnomalyDetector | None = None
        self._waits: WaitTracker | None = None
        self._has_times = False

    def start(self, observation: Any = None) -> Label:
        """Start a new episode, and reset the surprise and the alarm.

        Args:
            observation: The episode's first observation, if episodes have one.

        Returns:
            The label of the first observation.

        Raises:
            InputError: If the observation has the wrong number of measurements.
        """
        self._tracker, self._is_running = AnomalyTracker(self._midway), True
        if self._model.waits:
            self._waits = WaitTracker(get_wait_scorer(self._model, self._midway))
        return self._update(self._encoder.encode_step(None, observation, 0.0, False, is_start=True))

    def step(
        self,
        observation: Any,
        *,
        action: Any = None,
        reward: float = 0.0,
        terminated: bool = False,
        time: Any = None,
    ) -> Label:
        """Update the belief with one step. If no episode is running, this starts one.

        Args:
            observation: The symbol or the vector of measurements that followed the action. None or
                NaN marks a gap, after which the filter infers its state again. A generator of
                measurements also takes a dict by column name. Any of its parts may be None, NaN or
                left out, and the step is then scored on the others.
            action: The action that was taken, if the model has actions. Numeric inputs are a
                number, a vector or a dict by column name, which may also hold discrete parts.
            reward: The reward that followed the action. A filter with `hide_rewards` ignores it.
            terminated: Whether this step ended the episode.
            time: When the event happened, as a datetime, ISO 8601 text or a number. A model that
                has waits scores the time since the previous event, and any other ignores it.

        Returns:
            The label of the step.

        Raises:
            InputError: If an action is missing or unexpected, the observation has the wrong
                number of measurements, or the time cannot be read.
        """
        reward = 0.0 if self._hides_rewards else reward
        token = self._encoder.encode_step(action, observation, reward, terminated, is_start=False)
        time = parse_time(time, self._model.waits.unit) if self._model.waits else math.nan
        if not (self._has_times or math.isnan(time)):
            # From now on, slow episodes take a share of the false alarms.
            self._has_times, self._detector = True, None
        if not self._is_running:
            self.start()
        self._is_running = not terminated
        is_event = token.terminated and token.observation is not None
        if is_event and get_traits(self._model).has_termination_step:
            label = self._update(token._replace(terminated=False), time)
            termination_flag = self._update(
                self._encoder.encode_measured(TERMINATION_TOKEN, None)
            ).flag
            return label._replace(flag=label.flag or termination_flag)
        return self._update(token, time)

    def end(self) -> Label:
        """Record that a case of an event log is complete.

        For a model with actions, pass `terminated=True` to `step` instead.

        Returns:
            A label whose `probability` is that of the case ending here.

        Raises:
            InputError: If the model has actions.
        """
        return self.step(None, terminated=True)

    @property
    def belief(self) -> dict[int, float]:
        """The probability of each state that the model may be in, keyed by state id."""
        if not self._is_running and not self._tracker.steps:
            self.start()
        return dict(self._node.belief)

    @property
    def surprise(self) -> float:
        """The total smoothed surprise of the episode so far, in bits."""
        return self._tracker.surprise

    @property
    def anomalous(self) -> bool:
        """Whether the episode's anomaly score has exceeded the threshold.

        Raises:
            InputError: If the filter's `false_alarms` is not between 0 and 1.
        """
        # The threshold may take seconds to calibrate, so it is computed only when it is needed.
        if self._detector is None:
            self._detector = AnomalyDetector(
                self._model, self._false_alarms, has_times=self._has_times
            )
            show_remarks_once(self._model, [], self._detector.warnings)
        return self._detector.is_anomalous(self._tracker)

    def _update(self, token: Token, time: float = math.nan) -> Label:
        """Advance the belief and the anomaly score by one token, and return its label."""
        self._node, score = self._scorer.step(self._node, token)
        self._tracker.add(token, score)
        if self._waits:
            score = score._replace(flag=flag_slow(score.flag, self._waits.add(token, time)))
            self._tracker.slowness = self._waits.slowness
        surprise = None
        if self._model.emissions is not None:
            surprise = self._node.extras[0]
        elif score.probability is not None:
            surprise = abs(math.log2(score.probability)) if score.probability else math.inf
        return Label(score.state, score.certainty, score.probability, surprise, score.flag)
