"""``result.json`` of a run that learns a machine."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from unifilar._core import Record, counted
from unifilar._data import Account
from unifilar._envs import EnvironmentUsed
from unifilar._learning.diagnostics.bounds import Bounds
from unifilar._learning.diagnostics.resampling import Uncertainty
from unifilar._learning.diagnostics.rivals import Rival
from unifilar._learning.diagnostics.truth import TruthScore
from unifilar._learning.diagnostics.verdict import Verdict
from unifilar._machines import Measures, Plan, TrueStates


class DataSummary(Record):
    episodes: int
    steps: int
    recording: bool = Field(description="Whether it was read as a process joined midway.")
    actions: int
    observations: int


class Returns(Record):
    """Means over episodes in the real environment. Null where the method did not apply."""

    dijkstra: float | None = None
    value_iteration: float | None = None
    dqn: float | None = None
    point_based: float | None = Field(default=None, description="Planned on the generator.")
    random: float | None = Field(default=None, description="Of random play, to compare them with.")


_Cell = Annotated[list[int], Field(min_length=2, max_length=2)]


class MazeView(Record):
    """For drawing only: the learner never sees it."""

    rows: list[str]
    cells: list[_Cell | None] = Field(
        description="For each state, the row and column where the agent most often was."
    )
    end: _Cell | None = Field(description="Where episodes most often ended.")


def _is_none(value: object) -> bool:
    return value is None


class Result(Record):
    version: Literal[1] = 1
    states: int
    states_before_minimising: int
    data: DataSummary
    verdict: Verdict
    measures: Measures
    uncertainty: Uncertainty | None = Field(
        default=None, description="Of the measures and the states."
    )
    bounds: Bounds | None = Field(description="Null without rewards.")
    truth: TruthScore | None = Field(default=None, description="Null where it is not known.")
    discount: float = Field(description="Of the heatmaps, the bounds and the agents.")
    plan: Plan | None
    returns: Returns = Field(default=Returns(), description="Undiscounted.")
    return_errors: Returns = Field(default=Returns(), description="Standard errors of the returns.")
    discounted_returns: Returns = Returns()
    discounted_return_errors: Returns = Returns()
    played_steps: int | None = Field(
        default=None, exclude_if=_is_none, description="At which the returns' episodes were cut."
    )
    omitted: dict[str, str] = Field(description="Why some part of the run is missing.")
    maze: MazeView | None = None
    reading: Account | None = Field(default=None, exclude_if=_is_none, description="Of a log.")
    true_states: TrueStates | None = Field(
        default=None, exclude_if=_is_none, description="Where the log has a column of them."
    )
    environment: EnvironmentUsed | None = Field(
        default=None, exclude_if=_is_none, description="Only a user's own."
    )
    device: str


def span_of(interval: list[float]) -> str:
    return f"{interval[0]:.4f} to {interval[1]:.4f}"


def lead_of(rival: Rival) -> str:
    low, high = rival.interval
    return (
        f"{'better' if rival.gap > 0 else 'worse'} by {abs(rival.gap):.4f} ± {(high - low) / 2:.4f}"
    )


def states_found(uncertainty: Uncertainty) -> str:
    return ", ".join(f"{one.states:,} ({one.share:.0%})" for one in uncertainty.states)


def played_for(result: Result) -> str:
    steps = result.played_steps
    limit = "the run's limit on steps" if steps is None else counted(steps, "step")
    return f"over episodes in the environment that are cut off at {limit}"


def summarise_machine(result: Result) -> Iterator[str]:
    held_out, measures = result.verdict.held_out, result.measures
    episodes = result.data.episodes
    kind = ("recording" if result.data.recording else "episode") + "s" * (episodes != 1)
    yield f"Data: {result.data.steps:,} steps in {episodes:,} {kind}"
    yield f"States: {result.states}"
    rnn = "" if held_out.rnn is None else f"RNN {held_out.rnn:.4f}, "
    yield (
        f"Held-out loss, bits a step: machine {held_out.machine:.4f}, {rnn}"
        f"memoryless {held_out.memoryless:.4f}"
    )
    for rival in held_out.rivals:
        yield f"  {rival.description}: {rival.loss:.4f}; {lead_of(rival)}"
    spread = result.uncertainty
    yield (
        f"Entropy rate {measures.entropy_rate:.4f} bits a step, "
        f"statistical complexity {measures.statistical_complexity:.4f} bits"
    )
    if spread:
        rate, memory = map(span_of, (spread.entropy_rate, spread.statistical_complexity))
        yield f"  95% intervals: {rate}, and {memory}"
        yield f"  States in {spread.resamples} resamples: {states_found(spread)}"
    if result.verdict.advice:
        yield result.verdict.advice.message
    if result.truth:
        exact = "recovered exactly" if result.truth.exact else "not recovered exactly"
        yield f"True machine: {result.truth.states} states, {exact}"
    if told := result.true_states:
        yield (
            f"True state, of {told.states:,}: the machine tells it at {told.agreement:.1%} of "
            f"held-out steps, and the last observation alone at {told.last_observation:.1%}"
        )
    if result.plan:
        yield f"Plan: {', '.join(result.plan.actions)}"
    returns = [f"{name} {value:g}" for name, value in result.returns if value is not None]
    if returns:
        yield f"Returns: {', '.join(returns).replace('_', ' ')}"
        yield f"  {played_for(result)}"
    if returns and result.discounted_returns.value_iteration is not None:
        discounted, error = result.discounted_returns, result.discounted_return_errors
        yield (
            f"Value iteration at discount {result.discount:g}: {discounted.value_iteration:.4g} "
            f"± {error.value_iteration or 0:.2g}"
        )
    for note in result.reading.notes if result.reading else ():
        yield f"Note: {note}"
    for warning in result.verdict.warnings:
        yield f"Warning: {warning.message}"
