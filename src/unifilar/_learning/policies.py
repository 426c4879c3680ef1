"""The policies that a run can recommend, and what the result says of the chosen one."""

from contextlib import suppress

from unifilar._core import Artifact, InputError, Stage, file_names
from unifilar._learning.fitting import Fit
from unifilar._learning.result import RecommendedPolicy, Result
from unifilar._machines import (
    Policy,
    dijkstra_plan,
    generator_policy,
    likeliest_plan,
    machine_policies,
    why_no_plan,
)


def planned_policies(fit: Fit, discount: float) -> list[Policy]:
    """Return each planner's policy. The one to prefer, before any has been played, comes first."""
    if why_no_plan(fit.machine):
        return []
    policies = machine_policies(fit.machine, discount)
    # A generator that is too large to plan on leaves the machine's policies.
    if fit.generator is not None and not fit.budget.spent:
        with suppress(InputError):
            policies.insert(0, generator_policy(fit.generator, discount, fit.budget.deadline))
    return policies


def with_policy(
    result: Result, fit: Fit, policy: Policy, summary: RecommendedPolicy | None = None
) -> Stage[Result]:
    """Save the recommended policy, and add it and its plan to the result."""
    yield Artifact(file_names.POLICY, policy.model_dump_json().encode())
    plan, omitted = None, dict(result.omitted)
    try:
        if policy.method == "dijkstra":
            plan = dijkstra_plan(fit.machine)
        else:
            plan = likeliest_plan(policy, fit.machine, fit.generator)
    except InputError as error:
        omitted["plan"] = str(error)
    summary = summary or RecommendedPolicy(method=policy.method)
    return result.model_copy(update={"policy": summary, "plan": plan, "omitted": omitted})
