"""Choosing the policy to recommend from a log: a plan where the log shows its worth, or a clone."""

import numpy as np

from unifilar._learning.offline.cloning import clone_behaviour, revise_behaviour
from unifilar._learning.offline.evaluation import Evaluator, PredictedReturn
from unifilar._learning.offline.filtering import RowFilter
from unifilar._learning.offline.simulation import SavedPolicyPlayer
from unifilar._machines import LoggedBehaviour, ModelPolicy

# A plan needs no fallback for thin data, or for overdue actions, below these shares of its steps.
_NEGLIGIBLE_THIN, _NEGLIGIBLE_DELAYED = 0.001, 0.01
# A restricted plan takes an overdue action at this fraction of the limit, where data is plentiful.
_HAZARD_FRACTION = 0.7


def recommend_policy(
    evaluator: Evaluator, plan: ModelPolicy
) -> tuple[ModelPolicy, PredictedReturn]:
    """Return the policy to recommend, and its evaluation.

    The candidates are the plan, the plan restricted to supported actions, and clones of the logged
    behaviour with and without its rare actions. A plan qualifies only if its whole interval is no
    worse than the log's own return. The highest lower end of an interval wins.
    """
    log, row_filter, behaviour = evaluator.log, evaluator.simulator.filter, evaluator.behaviour
    if plan.hides_rewards:
        midway = log.episodes.starts_midway
        row_filter = RowFilter(row_filter.model, row_filter.rows, midway=midway, hides_rewards=True)
        behaviour = clone_behaviour(log, row_filter, hides_rewards=True)

    def evaluate(policy: ModelPolicy) -> tuple[ModelPolicy, PredictedReturn]:
        player = SavedPolicyPlayer(policy, log, row_filter)
        return policy, evaluator.evaluate(player, is_optimised=bool(policy.actions))

    clone = make_clone(plan, behaviour)
    if evaluator.is_confounded:
        return evaluate(clone)
    tolerance = log.logged_return.error + 1e-6 * abs(log.logged_return.mean) + 1e-9

    def qualifies(result: PredictedReturn) -> bool:
        return not result.obstacle and result.low >= log.logged_return.mean - tolerance

    usual = revise_behaviour(behaviour, drops_rare_actions=True)
    counts = evaluator.simulator.state_counts.round(2).tolist()
    guard = revise_behaviour(usual, state_counts=counts, min_count=evaluator.min_count)
    options = [evaluate(plan)]
    if options[0][1].thin > _NEGLIGIBLE_THIN:
        options.append(evaluate(_replace(plan, method="supported_plan", behaviour=guard)))
    if options[-1][1].delayed > _NEGLIGIBLE_DELAYED:
        limits = [round(_HAZARD_FRACTION * x, 3) for x in evaluator.gauge.hazard_limits]
        guard = revise_behaviour(guard, hazard_limits=limits)
        options.append(evaluate(_replace(plan, method="supported_plan", behaviour=guard)))
    options = [option for option in options if qualifies(option[1])]
    if not np.array_equal(usual.probabilities, behaviour.probabilities):
        options.append(evaluate(make_clone(plan, usual)))
    if not any(qualifies(result) for _, result in options):
        options.append(evaluate(clone))
    options = [x for x in options if not x[1].obstacle] or options[-1:]
    scores = [result.low for _, result in options]
    # Of nearly equal candidates, the first is the simplest.
    return next(
        x for x, score in zip(options, scores, strict=True) if score >= max(scores) - tolerance / 2
    )


def make_clone(plan: ModelPolicy, behaviour: LoggedBehaviour) -> ModelPolicy:
    """Return the policy that only follows a behaviour, on the same model as a plan."""
    changes = {"actions": [], "vectors": plan.vectors and [], "behaviour": behaviour}
    return _replace(plan, method="behaviour_cloning", **changes)


def _replace(policy: ModelPolicy, **changes: object) -> ModelPolicy:
    """Return a changed policy, without the values and the cached arrays of the old one."""
    fields = {name: getattr(policy, name) for name in ModelPolicy.model_fields}
    return ModelPolicy.model_validate(fields | {"value": None, "upper_bound": None} | changes)
