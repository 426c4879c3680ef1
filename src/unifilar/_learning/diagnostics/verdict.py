"""The verdict on a run: its outcome, its ranked warnings, and the figures behind them."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, Self, get_args

from pydantic import Field, computed_field, field_validator

from unifilar._core import Record
from unifilar._data import Transition
from unifilar._learning.diagnostics.baselines import BaselineScore

MIN_STATE_VISITS = 30

GeneratorForm = Literal["hidden_markov", "markov_chain", "context_tree", "measurements"]
VerdictOutcome = Literal["reliable", "uncertain", "approximation", "failed"]
# The warning codes are grouped by their effect on the outcome, from the most severe down.
_Failure = Literal["ignores_observations", "no_better_than_random"]
_BadInput = Literal["confounded", "reading", "environment", "out_of_time"]
_Misfit = Literal[
    "overestimated_return",
    "approximate",
    "unclear_symbols",
    "drift",
    "not_stationary",
    "worse_than_rnn",
    "missing_states",
    "worse_than_rival",
    "mixed_states",
    "no_finite_machine",
    "ruled_out_steps",
    "pooled_symbols",
    "rounded_rewards",
]
_LittleEvidence = Literal[
    "uncertain_size",
    "many_gaps",
    "unexplained_steps",
    "thin_data",
    "doubtful_transitions",
    "dead_end",
]
WarningCode = Literal[_Failure, _BadInput, _Misfit, _LittleEvidence]


class HeldOutLosses(Record):
    """Log-losses in bits per step, on steps that none of the scored models was fitted to."""

    steps: int
    states: int = Field(description="The machine had this many states before it saw these steps.")
    machine: float
    rnn: float | None = Field(description="It is null if the learner trains no RNN.")
    memoryless: float = Field(description="This model sees the action, but none of the history.")
    gap_error: float | None = Field(description="It is the standard error of `machine` - `rnn`.")
    unexplained: float = Field(description="The machine gives this share of steps probability 0.")
    rivals: list[BaselineScore] = Field(default=[], description="These are the baseline models.")


class DensityLosses(Record):
    """Minus log2 of the density of held-out steps in the data's own units, in bits per step."""

    steps: int
    states: int = Field(description="The generator of measurements has this many states.")
    generator: float
    rivals: list[BaselineScore] = Field(description="Each is compared with that generator.")

    @property
    def symbols(self) -> float | None:
        """The loss of the best model of the symbols, if it could be given a density."""
        return next((rival.loss for rival in self.rivals if rival.name == "symbols"), None)


class ModelRecommendation(Record):
    """Which model is recommended for prediction, and why."""

    use: Literal["machine", "generator"]
    message: str
    form: GeneratorForm = Field(
        default="hidden_markov", description="The best generator is this kind of model."
    )
    hidden_states: int = Field(description="The best generator, saved or not, has so many states.")
    steps: int = Field(description="The two models were compared on this many steps.")
    gain: float = Field(description="The generator's loss is lower by this many bits per step.")
    gain_error: float = Field(description="This is the standard error of `gain`.")


class VerdictWarning(Record):
    """One reason to doubt a result."""

    code: WarningCode
    message: str = Field(description="It says what was found, what that means, and what to do.")


class UntriedAction(Record):
    """An action that the data never shows in this state."""

    state: int
    action: str | None


class Verdict(Record):
    """How far a run can be trusted. A list has at most 50 entries, and warnings give the totals."""

    warnings: list[VerdictWarning] = Field(description="The most severe warning comes first.")
    held_out: HeldOutLosses
    advice: ModelRecommendation | None = Field(
        default=None, description="It is null in a stored result that scored no generator."
    )
    densities: DensityLosses | None = Field(
        default=None,
        exclude_if=lambda value: value is None,
        description="It is present if a generator of measurements was fitted.",
    )
    machine_warnings: list[VerdictWarning] = Field(
        default=[],
        exclude_if=lambda value: not value,
        description="If that generator is recommended, these apply only to the machine.",
    )
    states_from_a_quarter: int = Field(description="A quarter of the data supports so many states.")
    rare_states: list[int] = Field(description=f"These had fewer than {MIN_STATE_VISITS} visits.")
    untried_actions: list[UntriedAction]
    doubtful_transitions: list[Transition] = Field(
        description="Another target state would fit the data almost as well."
    )
    widest_intervals: list[Transition] = Field(
        description="These ten probabilities are the least certain. machine.json has all intervals."
    )

    @computed_field(description="This word says how far the run can be trusted.")  # type: ignore[prop-decorator]
    @property
    def outcome(self) -> VerdictOutcome:
        codes = {warning.code for warning in self.warnings}
        if codes.intersection(get_args(_Failure)):
            return "failed"
        is_superseded = self.recommends_generator and not self.recommends_densities
        if codes.intersection(get_args(_Misfit)) or is_superseded:
            return "approximation"
        return "uncertain" if codes else "reliable"

    @property
    def recommends_generator(self) -> bool:
        return self.advice is not None and self.advice.use == "generator"

    @property
    def recommends_densities(self) -> bool:
        """Whether the recommended model is a generator of measurements, which the verdict is on."""
        return self.advice is not None and self.advice.form == "measurements"

    @field_validator("warnings")
    @classmethod
    def _sort_warnings(cls, warnings: list[VerdictWarning]) -> list[VerdictWarning]:
        return sorted(warnings, key=lambda warning: get_args(WarningCode).index(warning.code))

    def with_warnings(self, code: WarningCode, messages: Iterable[str]) -> Self:
        """Return a copy that also has a warning with this code for each message."""
        added = [VerdictWarning(code=code, message=message) for message in messages]
        return self.model_copy(update={"warnings": self._sort_warnings(self.warnings + added)})


class GraphChecks(NamedTuple):
    """The findings about a machine's graph, from which the verdict is built.

    Attributes:
        insufficient_states: The states in which the next outcome still depends on earlier steps.
        states_from_a_quarter: The number of states that a quarter of the data supports.
        ambiguous_transitions: The transitions for which another target fits almost as well.
        better_num_states: The size of a machine that the data clearly prefers, if one was found.
        unsynchronised_steps: The number of steps after gaps, before the state was known again.
        drift: The mean surprise in each fifth of the log, if the log drifts.
        impossible_steps: The number of steps of its own data to which it gives probability 0.
        exhausted_budget: The time budget in seconds, if it ran out.
    """

    insufficient_states: list[int]
    states_from_a_quarter: int
    ambiguous_transitions: list[Transition]
    better_num_states: int | None = None
    unsynchronised_steps: int = 0
    drift: list[float] | None = None
    impossible_steps: int = 0
    exhausted_budget: float | None = None
