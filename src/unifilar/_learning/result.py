"""The contents of ``result.json``, for a run that learns a machine."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, model_validator

from unifilar._core import Record
from unifilar._data import ReadingReport
from unifilar._envs import EnvironmentRecord
from unifilar._inspection import HiddenStates
from unifilar._learning.diagnostics.bootstrap import Uncertainty
from unifilar._learning.diagnostics.bounds import Bounds
from unifilar._learning.diagnostics.verdict import Verdict
from unifilar._learning.ground_truth import TruthScore
from unifilar._learning.offline.result import OfflineEvidence
from unifilar._machines import InformationMeasures, Plan, PolicyMethod, TrueStateAgreement
from unifilar._migrations import upgrade_machine_result


def _omit_if_none(description: str) -> Any:
    """Declare an optional field that is left out of the JSON while it has no value."""
    return Field(default=None, exclude_if=lambda value: value is None, description=description)


class DataSummary(Record):
    """The size of the data that was learned from."""

    episodes: int
    steps: int
    recording: bool = Field(description="It was read as a process that was already running.")
    actions: int
    observations: int


class Returns(Record):
    """One figure for each method, over real episodes. It is null if the method was not played."""

    dijkstra: float | None = None
    value_iteration: float | None = None
    dqn: float | None = None
    point_based: float | None = Field(default=None, description="It plans on the generator.")
    random: float | None = Field(default=None, description="It is the baseline policy.")


class RecommendedPolicy(Record):
    """The run's best policy. Its real returns are null for a log, where it cannot be played."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    method: PolicyMethod = Field(description="This method computed the policy.")
    mean_return: float | None = Field(
        default=None,
        validation_alias="return",
        serialization_alias="return",
        description="This is its mean return over real episodes that were not used to select it.",
    )
    discounted_return: float | None = None
    estimate: float | None = Field(
        default=None, description="Expect this return over an episode of the data's length."
    )
    interval: list[float] | None = Field(default=None, description="This is the 95% interval.")
    offline: OfflineEvidence | None = _omit_if_none("It is present if the run learned from a log.")
    model: Literal["machine", "generator"] | None = _omit_if_none("The policy acts on this model.")
    hides_rewards: bool = Field(
        default=False,
        exclude_if=lambda hidden: not hidden,
        description="If this is true, the policy acts without seeing the rewards.",
    )
    lower_bound: float | None = _omit_if_none(
        "In its model, with no step limit, the policy's discounted return is at least this."
    )
    upper_bound: float | None = _omit_if_none("No policy earns more than this in that model.")


_Cell = Annotated[list[int], Field(min_length=2, max_length=2)]


class MazeView(Record):
    """Where the states lie in the maze. It is only for drawing, and no learner sees it."""

    rows: list[str]
    cells: list[_Cell | None] = Field(
        description="In each state, the agent was most often at this row and column."
    )
    end: _Cell | None = Field(description="Episodes most often terminated in this cell.")


class Result(Record):
    """The verdict and the figures of a run that learned a machine."""

    version: Literal[1] = 1
    states: int = Field(description="The machine has this many, even if it is not recommended.")
    hidden_states: HiddenStates | None = _omit_if_none(
        "It describes the recommended model, if that is a generator of measurements."
    )
    states_before_minimising: int
    data: DataSummary
    verdict: Verdict
    measures: InformationMeasures
    uncertainty: Uncertainty | None = Field(
        default=None, description="It covers the measures and the number of states."
    )
    bounds: Bounds | None = Field(description="It is null if there are no rewards.")
    truth: TruthScore | None = Field(default=None, description="It is null if that is unknown.")
    discount: float = Field(description="The heatmaps, bounds and policies use this discount.")
    policy: RecommendedPolicy | None = Field(
        default=None, description="It is null unless there are actions and rewards."
    )
    plan: Plan | None = Field(description="This is the recommended policy's most likely path.")
    returns: Returns = Field(default=Returns(), description="These are undiscounted means.")
    return_errors: Returns = Field(default=Returns(), description="These are standard errors.")
    discounted_returns: Returns = Returns()
    discounted_return_errors: Returns = Returns()
    played_steps: int | None = _omit_if_none("Test episodes were truncated at this length.")
    omitted: dict[str, str] = Field(description="It gives the reason for each skipped analysis.")
    maze: MazeView | None = None
    reading: ReadingReport | None = _omit_if_none("It says how a log was read.")
    true_states: TrueStateAgreement | None = _omit_if_none("It needs a true-state column.")
    environment: EnvironmentRecord | None = _omit_if_none("It records a user's environment.")
    device: str

    @property
    def headline_states(self) -> int:
        """The number of hidden states if they are described, and otherwise the machine's."""
        return len(self.hidden_states.states) if self.hidden_states else self.states

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, fields: Any) -> Any:
        return upgrade_machine_result(fields)
