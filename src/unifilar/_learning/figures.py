"""A learning run's verdict and figures as text, for the dashboard, the report and the commands."""

from collections.abc import Iterable, Iterator
from typing import Any

from unifilar._core import (
    FigureRow,
    FormattedResult,
    format_count,
    format_verdict_sentence,
    format_with_error,
)
from unifilar._learning.density_figures import (
    format_density_losses,
    format_rejected_densities,
    format_state_rows,
    summarise_states,
)
from unifilar._learning.offline.result import format_return, format_support
from unifilar._learning.result import RecommendedPolicy, Result

POLICY_NAMES = {
    "dijkstra": "Dijkstra",
    "value_iteration": "Value iteration",
    "dqn": "DQN",
    "point_based": "Planning on the generator",
    "supported_plan": "A plan within the log's support",
    "behaviour_cloning": "A copy of the logged behaviour",
}
_RETURN_NAMES = {
    "dijkstra": "Dijkstra's return",
    "value_iteration": "Value iteration's return",
    "dqn": "DQN's return",
    "point_based": "Return, planned on the generator",
    "random": "Random policy",
}
GROUP_TITLES = {
    "summary": "Summary",
    "states": "Hidden states",
    "returns": "Returns",
    "loss": "Held-out loss",
    "densities": "Held-out density",
    "machine": "The machine of symbols",
    "coverage": "Coverage",
    "measures": "Measures",
    "bounds": "Bounds",
}
_OFFLINE_ASSUMPTION = "The policy assumes that whoever acted saw no more than the log holds."
_OFFLINE_NOTES = {
    "supported_plan": " Where the log does not support the plan, it follows the logged behaviour.",
    "behaviour_cloning": " The log cannot show that a plan would do better.",
}
_SECONDARY_NOTE = "These describe the machine of symbols, which is not the recommended model."
_OUTCOMES = {"reliable": "Reliable", "uncertain": "Uncertain", "approximation": "An approximation"}
_FAILURES = {
    "ignores_observations": "the model ignores the observations",
    "no_better_than_random": "the best policy is little or no better than a random policy",
}


def describe_machine_result(result: Result) -> FormattedResult:
    """Return the verdict in a few sentences, and every figure of the run with its explanation."""
    return FormattedResult.from_groups(_format_verdict(result), _group_figures(result))


def name_policy(result: Result, method: str) -> str:
    """Return the name of one of the run's methods of computing a policy."""
    return _adapt_name(result, POLICY_NAMES[method])


def _adapt_name(result: Result, name: str) -> str:
    """Correct a policy's name if the run planned on the machine's beliefs."""
    policy = result.policy
    is_on_machine = policy and (policy.method, policy.model) == ("point_based", "machine")
    return name.replace("the generator", "the machine's beliefs") if is_on_machine else name


def summarise_machine(result: Result) -> Iterator[str]:
    """Yield the lines that a command prints: the verdict, the main figures, and the warnings."""
    yield _format_verdict(result)
    if result.verdict.advice:
        yield result.verdict.advice.message
    if result.hidden_states:
        yield from summarise_states(result.hidden_states)
    else:
        yield f"States: {result.states}"
        if truth := result.truth:
            exact = "recovered exactly" if truth.exact else "not recovered exactly"
            yield f"True machine: {truth.states} states, {exact}"
    for name, _, text, note in _format_policy_and_data(result):
        yield f"{name}: {text}. {note}"
    if plan := result.plan:
        probability = f" (probability {plan.probability:.3g})" if plan.probability < 1 else ""
        yield f"Plan: {', '.join(plan.actions)}{probability}"
    groups = _group_figures(result)
    for key in ("loss", "densities", "measures", "returns"):
        if rows := list(groups.get(key, ())):
            yield f"{GROUP_TITLES[key]}. {rows[0][3]}"
            yield from (f"  {name}: {text}" for name, _, text, _ in rows)
    if result.hidden_states:
        count = len(result.verdict.machine_warnings)
        doubts = f" result.json lists its {format_count(count, 'warning')} under machine_warnings."
        yield (
            f"The machine of symbols has {format_count(result.states, 'state')}, and is not the "
            f"recommended model.{doubts if count else ''}"
        )
    yield from (f"Note: {note}" for note in (result.reading.notes if result.reading else ()))
    yield from (f"Warning: {warning.message}" for warning in result.verdict.warnings)


def _group_figures(result: Result) -> dict[Any, Iterable[FigureRow]]:
    """Return the rows of each group of figures, beginning with those of the recommended model."""
    densities = result.verdict.densities
    if result.hidden_states and densities:
        return {
            "summary": _format_generator_summary(result),
            "states": format_state_rows(result.hidden_states),
            "returns": _format_returns(result),
            "loss": format_density_losses(densities),
            "machine": _format_secondary_machine(result),
        }
    return {
        "summary": _format_summary(result),
        "returns": _format_returns(result),
        "loss": _format_losses(result),
        "densities": format_rejected_densities(densities) if densities else (),
        "coverage": _format_coverage(result),
        "measures": _format_measures(result),
        "bounds": _format_bounds(result),
    }


def _format_verdict(result: Result) -> str:
    """Return the verdict on the model, and the assumption behind a policy from a log."""
    if result.policy is None or result.policy.offline is None:
        return _format_model_verdict(result)
    return f"{_format_model_verdict(result)} {_OFFLINE_ASSUMPTION}"


def _format_model_verdict(result: Result) -> str:
    """Return the outcome, what was found, and whether there are warnings to read."""
    verdict, noun = result.verdict, "hidden state" if result.hidden_states else "causal state"
    states, steps = format_count(result.headline_states, noun), f"{result.data.steps:,} steps"
    if verdict.outcome == "failed":
        failure = _FAILURES[verdict.warnings[0].code]
        return f"Failed: {failure}. Do not rely on the {states} that the run found."
    if result.hidden_states:
        # The user may have fixed their number, so the run did not always find it.
        finding = f"{_OUTCOMES[verdict.outcome]}. The run fitted {states} to {steps}"
        return format_verdict_sentence(finding, verdict.warnings)
    finding = f"{_OUTCOMES[verdict.outcome]}. The run found {states} in {steps}"
    if truth := result.truth:
        finding += f", and the machine is {'' if truth.exact else 'not '}exactly the true one"
    if verdict.recommends_generator and not verdict.warnings:
        return f"{finding}. The generator is the better model, so use that for prediction."
    return format_verdict_sentence(finding, verdict.warnings)


def _format_generator_summary(result: Result) -> Iterator[FigureRow]:
    size = result.headline_states
    yield "Hidden states", size, f"{size:,}", "They are those of the recommended model."
    yield "Recommended model", None, "The generator", "It reads the data as it was recorded."
    if (truth := result.truth) and (share := truth.generator_agreement) is not None:
        note = f"The likeliest hidden state gives the right one of {truth.states:,} this often."
        yield "Agreement with the true state", share, f"{share:.2%}", note
    yield from _format_policy_and_data(result)


def _format_secondary_machine(result: Result) -> Iterator[FigureRow]:
    """Yield the machine's size and measures. Its losses on symbols would only confuse."""
    note = f"{_SECONDARY_NOTE} {next(_format_measures(result))[3]}"
    yield "Machine: states", result.states, f"{result.states:,}", note
    if truth := result.truth:
        yield "Machine: exactly the true one", None, "Yes" if truth.exact else "No", note
        yield "Machine: states of the true one", truth.states, f"{truth.states:,}", note
    for name, value, text, _ in _format_measures(result):
        yield f"Machine: {name.lower()}", value, text, note


def _format_summary(result: Result) -> Iterator[FigureRow]:
    note = f"There were {result.states_before_minimising:,} before minimisation."
    yield "Causal states", result.states, f"{result.states:,}", note
    if advice := result.verdict.advice:
        noun = "hidden state" if advice.form == "hidden_markov" else "context"
        note = f"It has {format_count(advice.hidden_states, noun)}."
        note = note if advice.use == "generator" else "No generator is clearly better."
        yield "Recommended model", None, f"The {advice.use}", note
    if truth := result.truth:
        note = f"It has {format_count(truth.states, 'state')}."
        yield "True machine", None, "Exact" if truth.exact else "Not exact", note
    yield from _format_policy_and_data(result)


def _format_policy_and_data(result: Result) -> Iterator[FigureRow]:
    """Yield the rows for the recommended policy, the true-state accuracy, and the data's size."""
    if policy := result.policy:
        note = "It comes from the log alone, and has never been played."
        note += _OFFLINE_NOTES.get(policy.method, "")
        if policy.mean_return is not None:
            note = f"Its mean return is {format_with_error(policy.mean_return)}."
            if result.returns.random is not None:
                note += f" A random policy gets {format_with_error(result.returns.random)}."
        note += " It does not see the rewards." * policy.hides_rewards
        yield "Recommended policy", policy.mean_return, name_policy(result, policy.method), note
        yield from _format_offline_policy(policy)
    if score := result.true_states:
        last = "symbol" if result.hidden_states else "observation"
        note = (
            f"On held-out steps, the {score.model} gives the right one of {score.states:,} states "
            f"this often. The last {last} alone scores {score.last_observation:.1%}."
        )
        if score.majority is not None:
            note += f" The most common state scores {score.majority:.1%}."
        yield "True-state accuracy", score.agreement, f"{score.agreement:.1%}", note
    data = result.data
    source = format_count(data.episodes, "recording" if data.recording else "episode")
    yield "Steps learned from", data.steps, f"{data.steps:,}", f"They come from {source}."


def _format_offline_policy(policy: RecommendedPolicy) -> Iterator[FigureRow]:
    """Yield the return that a log predicts for the policy, the log's own, and the support."""
    if (evidence := policy.offline) is None:
        return
    if policy.estimate is None:
        note = f"The log cannot support an estimate. {evidence.obstacle}"
        yield "Predicted return", None, "Unknown", note
    else:
        steps = format_count(round(evidence.episode_steps), "step")
        note = f"It is undiscounted, over an episode of up to {steps}. {evidence.assumption}"
        text = format_return(policy.estimate, policy.interval)
        yield "Predicted return", policy.estimate, text, note
    text = format_return(evidence.log_return, evidence.log_interval)
    yield "The log's own return", evidence.log_return, text, "This is the mean of its episodes."
    note = "The log has enough steps that resemble this share of the policy's."
    yield "Support in the log", evidence.support, format_support(evidence.support), note


def _format_returns(result: Result) -> Iterator[FigureRow]:
    steps = result.played_steps
    limit = "the run's step limit" if steps is None else format_count(steps, "step")
    note = f"Each is a mean ± its standard error, over real episodes that are truncated at {limit}."
    discounted = f", at γ = {result.discount:g}"
    for suffix, means, errors in (
        ("", result.returns, result.return_errors),
        (discounted, result.discounted_returns, result.discounted_return_errors),
    ):
        for method, name in _RETURN_NAMES.items():
            if (mean := getattr(means, method)) is not None:
                error = getattr(errors, method)
                spread = "" if error is None else f" ± {error:z.3f}"
                yield _adapt_name(result, name) + suffix, mean, f"{mean:z.3f}{spread}", note


def _format_losses(result: Result) -> Iterator[FigureRow]:
    held_out = result.verdict.held_out
    note = f"Losses are in bits per step, on {format_count(held_out.steps, 'held-out step')}."
    if held_out.rivals:
        note += " Each baseline is paired with the machine by step. Brackets hold 95% intervals."

    def make_row(name: str, loss: float, comparison: str = "") -> FigureRow:
        return name[0].upper() + name[1:], loss, f"{loss:z.4f}{comparison}", note

    size = format_count(held_out.states, "state")
    yield make_row(f"the machine ({size}, fitted without those steps)", held_out.machine)
    for baseline in held_out.rivals:
        yield make_row(baseline.description, baseline.loss, baseline.format_gap())
    # A stored result may have the RNN's loss without any list of baselines.
    if held_out.rnn is not None and not held_out.rivals:
        yield make_row("the RNN", held_out.rnn)
    yield make_row("a model with no memory", held_out.memoryless)
    if result.truth:
        yield make_row("the true machine", result.truth.loss)


def _format_coverage(result: Result) -> Iterator[FigureRow]:
    verdict = result.verdict
    note = "States that differ too slightly or too rarely for this much data may have been merged."
    unexplained, from_quarter = verdict.held_out.unexplained, verdict.states_from_a_quarter
    untried = (f"{pair.action} in {pair.state}" for pair in verdict.untried_actions)
    yield "Held-out steps with probability 0", unexplained, f"{unexplained:.2%}", note
    yield "States from a quarter of the data", from_quarter, f"{from_quarter:,}", note
    yield "Rarely visited states", None, ", ".join(map(str, verdict.rare_states)) or "None", note
    yield "Untried actions", None, ", ".join(untried) or "None", note
    if truth := result.truth:
        yield "Agreement with the true state", truth.agreement, f"{truth.agreement:.2%}", note
        if (share := truth.generator_agreement) is not None:
            yield "The generator's agreement with the true state", share, f"{share:.2%}", note
        yield "Same graph as the true machine", None, "Yes" if truth.same_graph else "No", note


def _format_measures(result: Result) -> Iterator[FigureRow]:
    measures, uncertainty, note = result.measures, result.uncertainty, result.measures.policy
    if uncertainty:
        note += " Brackets hold 95% bootstrap intervals, with the graph relearned in each resample."

    def make_row(field: str, unit: str, qualifier: str = "", decimals: int = 3) -> FigureRow:
        value, interval = getattr(measures, field), getattr(uncertainty, field, None)
        span = f" ({interval[0]:z.3f} to {interval[1]:z.3f})" if interval else ""
        text = f"{qualifier}{value:z.{decimals}f} {unit}{span}"
        return field.replace("_", " ").capitalize(), value, text, note

    about, decimals = ("about ", 1) if measures.sampled else ("", 3)
    yield make_row("entropy_rate", "bits per step")
    yield make_row("statistical_complexity", "bits")
    if measures.synchronisation_length is None:
        yield make_row("excess_entropy", "bits", f"at least {about}", decimals)
        yield "Synchronisation length", None, "Not reached", note
    else:
        yield make_row("excess_entropy", "bits", about, decimals)
        yield make_row("synchronisation_length", "steps", about, 1)
    if uncertainty:
        sizes = ", ".join(f"{size.states:,} ({size.share:.0%})" for size in uncertainty.states)
        yield f"States in {uncertainty.resamples} resamples", None, sizes, note


def _format_bounds(result: Result) -> Iterator[FigureRow]:
    if (bounds := result.bounds) is None:
        return
    note = (
        f"These are estimates at γ = {result.discount:g}, and not guarantees. They rest on the "
        f"worst held-out errors, which are {bounds.reward_error:.3g} in reward and "
        f"{bounds.transition_error:.3g} in the next state. The theorems are those of Zhang et al. "
        "(2019), “Learning Causal State Representations of Partially Observable Environments”."
    )
    for name, bound in {
        "Distance within a state (Theorem 3)": bounds.bisimulation,
        "Value gap within a state (Theorem 4)": bounds.value,
        "Regret of planning on the machine (Theorem 5)": bounds.policy,
    }.items():
        rounded = f"{bound.value:,.0f}" if bound.value >= 999 else f"{bound.value:.3g}"
        yield name, bound.value, f"≤ {rounded}" + (" (vacuous)" if bound.vacuous else ""), note
