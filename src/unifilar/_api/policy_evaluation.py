"""The function `evaluate_policy`, and its result."""

import warnings
from typing import Any

from unifilar._data import log_remarks, parse_reading_options
from unifilar._learning import PolicyEvaluationResult, evaluate_user_policy


class PolicyEvaluation:
    """A policy's predicted return, as returned by [`evaluate_policy`][unifilar.evaluate_policy].

    Attributes:
        estimate: The predicted undiscounted return over an episode of the log's length, or None if
            the log cannot support an estimate.
        interval: Its 95% interval, or None likewise.
        obstacle: The reason why there is no estimate, or None if there is one.
        support: The share of the policy's steps that the log supports, from 0 to 1.
        log_return: The mean return of the log's own episodes.
        log_interval: Its 95% interval, or None if the log is a single short episode.
        notes: Notes on how the log was read.
        warnings: Reasons to doubt the result.
        result: The full result, as the REST API returns it.
    """

    def __init__(self, _result: PolicyEvaluationResult, /) -> None:
        self.estimate: float | None = _result.estimate
        self.interval: list[float] | None = _result.interval
        self.obstacle: str | None = _result.obstacle
        self.support: float = _result.support
        self.log_return: float = _result.log_return
        self.log_interval: list[float] | None = _result.log_interval
        self.notes: list[str] = list(_result.notes)
        self.warnings: list[str] = list(_result.warnings)
        self.result: dict[str, Any] = _result.model_dump()

    def __repr__(self) -> str:
        return f"<PolicyEvaluation: {self.result['summary']}>"


def evaluate_policy(
    log: Any, policy: Any, *, seed: int = 0, inputs: Any = None, **reading: Any
) -> PolicyEvaluation:
    """Predict a policy's return from a log of some other behaviour, with a 95% interval.

    The policy is played in models of the log, and the result is corrected by the models' errors on
    the logged steps. This assumes that whoever acted saw no more than the log holds.

    Args:
        log: A log with actions and rewards, in any form that `learn` takes.
        policy: An actor, whose `begin(observation)` and `step(observation, reward)` return the next
            action; a function of the last observation; or a dict from observations to actions, in
            which the key "*" gives a default. An action may also be a dict of probabilities. A
            symbol is passed as text, or as an int if all of the log's are whole numbers, and
            measurements are passed as an array.
        seed: The seed of the models and of the simulation.
        inputs: The actions, if the log is a plain sequence of symbols.
        **reading: Options for reading the log, such as `timing="before"`.

    Returns:
        The predicted return, the log's own, and how much of the policy the log supports.

    Raises:
        InputError: If the log cannot be read or lacks actions or rewards, if the policy takes an
            action that the log never shows, or if a table lacks one of the log's observations.

    Examples:
        >>> import unifilar
        >>> rewards = [episode >> step & 1 for episode in range(64) for step in range(4)]
        >>> log = {
        ...     "episode": [row // 4 for row in range(256)],
        ...     "observation": ["ready"] * 256,
        ...     "action": ["work" if reward else "rest" for reward in rewards],
        ...     "reward": rewards,
        ...     "next_observation": ["ready"] * 256,
        ... }
        >>> evaluation = unifilar.evaluate_policy(log, {"ready": "work"})
        >>> evaluation.log_return, evaluation.estimate
        (2.0, 4.0)
    """
    result = evaluate_user_policy(log, parse_reading_options(reading), inputs, policy, seed)
    log_remarks(result.notes)
    for message in result.warnings:
        warnings.warn(message, stacklevel=2)
    return PolicyEvaluation(result)
