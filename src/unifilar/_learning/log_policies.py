"""The policy that a run recommends from a log, and the evaluation of a user's own on a log."""

from contextlib import suppress
from typing import Any

from unifilar._core import (
    InputError,
    Progress,
    Stage,
    round_float_error,
    run_stage,
    validate_fields,
)
from unifilar._data import RawEpisodes, ReadingOptions, Transducer, expand_backoff, read_object
from unifilar._learning.analysis import LearningOutput, attach_policy
from unifilar._learning.final_models import FitResult
from unifilar._learning.offline.evaluation import Evaluator, PredictedReturn
from unifilar._learning.offline.recommendation import recommend_policy
from unifilar._learning.offline.result import (
    ASSUMPTION,
    CONFOUNDING_WARNING,
    OfflineEvidence,
    PolicyEvaluationResult,
    describe_estimate,
)
from unifilar._learning.offline.user_policies import adapt_user_policy, check_user_policy
from unifilar._learning.pipeline import fit_log
from unifilar._learning.result import RecommendedPolicy, Result
from unifilar._learning.spec import LearningSettings


def attach_offline_policy(learned: LearningOutput, seed: int) -> Stage[Result]:
    """Choose the policy that a log supports, save it, and return the result with its estimate."""
    yield Progress("Evaluating policies on the log")
    fit, plan = learned.fit, learned.policies[0]
    assert learned.log is not None
    model = plan.select_model(fit.machine, fit.generator)
    evaluator = Evaluator(learned.log, learned.episodes, fit, model, seed)
    policy, evaluation = recommend_policy(evaluator, plan)
    estimate, interval, evidence = _summarise(evaluator, evaluation)
    summary = RecommendedPolicy(
        method=policy.method, estimate=estimate, interval=interval, offline=evidence
    )
    warnings = [CONFOUNDING_WARNING] * evidence.confounded
    verdict = learned.result.verdict.with_warnings("confounded", warnings)
    result = learned.result.model_copy(update={"verdict": verdict})
    return (yield from attach_policy(result, fit, policy, summary))


def evaluate_user_policy(
    source: Any, reading: ReadingOptions, inputs: Any, policy: Any, seed: int
) -> PolicyEvaluationResult:
    """Read a log, fit its models, and predict the return of an actor, a function or a table.

    Raises:
        InputError: If the log cannot be read or lacks actions or rewards, or the policy does not
            fit it.
    """
    settings = validate_fields(LearningSettings, {"learner": "search", "seed": seed})
    is_readable = source is not None and not isinstance(source, Transducer)
    log = read_object(source, reading, inputs) if is_readable else None
    if not isinstance(log, RawEpisodes):
        raise InputError("A policy is evaluated on a log of episodes, and this is not one.")
    if not any(token.action for token in log.tokens):
        raise InputError("The log has no actions. Name their column with the option action.")
    if not log.has_rewards:
        raise InputError("The log has no rewards. Name their column with the option reward.")
    check_user_policy(policy, log)
    data, fit = run_stage(fit_log(log, settings))
    evaluator = Evaluator(log, data.symbolised.episodes, fit, _choose_model(fit), seed)
    evaluation = evaluator.evaluate(adapt_user_policy(policy, evaluator.log), is_optimised=False)
    estimate, interval, evidence = _summarise(evaluator, evaluation)
    return PolicyEvaluationResult(
        summary=describe_estimate(estimate, interval, evidence),
        estimate=estimate,
        interval=interval,
        notes=log.remarks.notes,
        warnings=[*log.remarks.warnings, *[CONFOUNDING_WARNING] * evidence.confounded],
        **evidence.model_dump(),
    )


def _choose_model(fit: FitResult) -> Transducer:
    """Return the recommended model if it can be simulated, and otherwise the machine."""
    emissions = fit.model.emissions
    if not (fit.plans_on_machine or (emissions and emissions.layout.inputs)):
        with suppress(InputError):
            expand_backoff(fit.model)
            return fit.model
    return fit.machine


def _summarise(
    evaluator: Evaluator, evaluation: PredictedReturn
) -> tuple[float | None, list[float] | None, OfflineEvidence]:
    """Return the estimate and its interval, if the log supports them, and the other figures."""
    logged = evaluator.log.logged_return
    evidence = OfflineEvidence(
        log_return=round_float_error(logged.mean),
        log_interval=logged.interval and list(map(round_float_error, logged.interval)),
        episode_steps=round_float_error(evaluator.log.spread_time_limits(1_000).mean()),
        support=round(max(0.0, 1 - evaluation.thin - evaluation.delayed), 4),
        obstacle=evaluation.obstacle,
        confounded=evaluator.is_confounded,
        assumption=ASSUMPTION,
    )
    if evaluation.obstacle:
        return None, None, evidence
    mean, *interval = map(round_float_error, evaluation[:3])
    return mean, interval, evidence
