"""A learned machine's figures in words."""

from collections.abc import Iterator

from unifilar._core import FigureRow, StatedResult, counted, doubted
from unifilar._learning.result import Result, lead_of, played_for, states_found

_METHODS = {
    "dijkstra": "Dijkstra's return",
    "value_iteration": "Value iteration's return",
    "dqn": "DQN's return",
    "point_based": "Return, planned on the generator",
    "random": "Random play",
}


def stated(result: Result) -> StatedResult:
    return StatedResult.of(
        _verdict(result),
        {
            "summary": _summary(result),
            "returns": _returns(result),
            "loss": _losses(result),
            "coverage": _coverage(result),
            "measures": _measures(result),
            "bounds": _bounds(result),
        },
    )


def _verdict(result: Result) -> str:
    found = f"{counted(result.states, 'causal state')}, from {result.data.steps:,} steps"
    if truth := result.truth:
        found += ": the true machine" if truth.exact else ": not exactly the true machine"
    return doubted(found, result.verdict.warnings)


def _fixed(value: float, decimals: int) -> str:
    return f"{round(value, decimals) + 0.0:.{decimals}f}"


def _summary(result: Result) -> Iterator[FigureRow]:
    states, data = result.states, result.data
    before = f"{result.states_before_minimising:,} before minimising"
    yield "Causal states", states, f"{states:,}", before
    if advice := result.verdict.advice:
        why = {
            "machine": "a generator is not clearly better",
            "generator": f"it has {counted(advice.hidden_states, 'hidden state')}",
        }
        yield "To predict, use", None, f"The {advice.use}", why[advice.use]
    if truth := result.truth:
        exact = "Exact" if truth.exact else "Not exact"
        yield "True machine", None, exact, f"it has {counted(truth.states, 'state')}"
    if told := result.true_states:
        rival = f"of held-out steps; {told.last_observation:.1%} by the last observation"
        yield "True state told", told.agreement, f"{told.agreement:.1%}", rival
    source = counted(data.episodes, "recording" if data.recording else "episode")
    yield "Steps learned from", data.steps, f"{data.steps:,}", f"in {source}"


def _returns(result: Result) -> Iterator[FigureRow]:
    settings = f"Means ± standard errors, {played_for(result)}."
    for how, means, errors in (
        ("", result.returns, result.return_errors),
        (
            f", at γ = {result.discount:g}",
            result.discounted_returns,
            result.discounted_return_errors,
        ),
    ):
        for method, name in _METHODS.items():
            if (mean := getattr(means, method)) is not None:
                error = getattr(errors, method)
                spread = "" if error is None else f" ± {_fixed(error, 3)}"
                yield name + how, mean, _fixed(mean, 3) + spread, settings


def _losses(result: Result) -> Iterator[FigureRow]:
    held = result.verdict.held_out
    settings = f"In bits a step, on {counted(held.steps, 'held-out step')}."
    if held.rivals:
        settings += " Each rival is compared with the machine step by step, with a 95% interval."

    def row(name: str, loss: float, lead: str = "") -> FigureRow:
        return name[0].upper() + name[1:], loss, _fixed(loss, 4) + lead, settings

    yield row(f"the machine ({counted(held.states, 'state')}, before it saw them)", held.machine)
    yield from (row(x.description, x.loss, f" ({lead_of(x)})") for x in held.rivals)
    if held.rnn is not None and not held.rivals:
        yield row("the RNN", held.rnn)
    yield row("a model with no memory", held.memoryless)
    if result.truth:
        yield row("the true machine", result.truth.loss)


def _coverage(result: Result) -> Iterator[FigureRow]:
    verdict = result.verdict
    settings = "Differences too slight or too rare for this much data cannot be ruled out."
    ruled_out, quarter = verdict.held_out.unexplained, verdict.states_from_a_quarter
    untried = (f"{one.action} in {one.state}" for one in verdict.untried_actions)
    yield "Held-out steps that it rules out", ruled_out, f"{ruled_out:.2%}", settings
    yield "States from a quarter of the data", quarter, f"{quarter:,}", settings
    yield "Rarely seen states", None, ", ".join(map(str, verdict.rare_states)) or "None", settings
    yield "Untried actions", None, ", ".join(untried) or "None", settings
    if truth := result.truth:
        yield "Steps whose true state it tells", truth.agreement, f"{truth.agreement:.2%}", settings
        same = "Yes" if truth.same_graph else "No"
        yield "The same edges as the true machine", None, same, settings


def _measures(result: Result) -> Iterator[FigureRow]:
    measures, spread = result.measures, result.uncertainty
    settings, length = measures.policy, measures.synchronisation_length
    if spread:
        settings += (
            " In brackets are 95% intervals, from resamples on which the graph was searched for "
            "again."
        )

    def row(field: str, unit: str, qualifier: str = "", decimals: int = 3) -> FigureRow:
        value, interval = getattr(measures, field), getattr(spread, field, None)
        span = f" ({' to '.join(_fixed(end, 3) for end in interval)})" if interval else ""
        text = f"{qualifier}{_fixed(value, decimals)} {unit}{span}"
        return field.replace("_", " ").capitalize(), value, text, settings

    about, bound = "about " * measures.sampled, "at least " * (length is None)
    yield row("entropy_rate", "bits a step")
    yield row("statistical_complexity", "bits")
    yield row("excess_entropy", "bits", bound + about, 1 if measures.sampled else 3)
    if length is None:
        yield "Synchronisation length", None, "Not reached", settings
    else:
        yield row("synchronisation_length", "steps", about, 1)
    if spread:
        yield f"States in {spread.resamples} resamples", None, states_found(spread), settings


def _bounds(result: Result) -> Iterator[FigureRow]:
    if (bounds := result.bounds) is None:
        return
    settings = (
        f"Estimates at γ = {result.discount:g}, not guarantees: they rest on the worst held-out "
        f"errors, {bounds.reward_error:.3g} in reward and {bounds.transition_error:.3g} in the "
        "next state."
    )
    for name, bound in {
        "Distance within a state (Theorem 3)": bounds.bisimulation,
        "Value gap within a state (Theorem 4)": bounds.value,
        "Value lost by planning on it (Theorem 5)": bounds.policy,
    }.items():
        rounded = f"{bound.value:,.0f}" if bound.value >= 999 else f"{bound.value:.3g}"
        yield name, bound.value, f"≤ {rounded}" + " (vacuous)" * bound.vacuous, settings
