"""``result.json``, and the other documents that a run leaves."""

from typing import Annotated, Literal

from pydantic import Field

from unifilar._core.types import Record
from unifilar._learning.diagnostics.bounds import Bounds
from unifilar._learning.diagnostics.truth import TruthScore
from unifilar._learning.diagnostics.verdict import Verdict
from unifilar._machines.bisimulation import Metric
from unifilar._machines.measures import Measures
from unifilar._machines.planning import Plan


class Heatmap(Record):
    version: Literal[1] = 1
    metric: Metric
    discount: float
    error: float = Field(description="No distance is further than this from the exact one.")
    states: list[int] = Field(description="Ids in display order, with similar states together.")
    distances: list[list[float]] = Field(description="Rows and columns in the order of `states`.")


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


_Cell = Annotated[list[int], Field(min_length=2, max_length=2)]


class MazeView(Record):
    """For drawing only: the learner never sees it."""

    rows: list[str]
    cells: list[_Cell | None] = Field(
        description="For each state, the row and column where the agent most often was."
    )
    end: _Cell | None = Field(description="Where episodes most often ended.")


class Result(Record):
    version: Literal[1] = 1
    states: int
    states_before_minimising: int
    data: DataSummary
    verdict: Verdict
    measures: Measures
    bounds: Bounds | None = Field(description="Null without rewards.")
    truth: TruthScore | None = Field(default=None, description="Null where it is not known.")
    discount: float = Field(description="Of the heatmaps, the bounds and the agents.")
    plan: Plan | None
    returns: Returns = Field(default=Returns(), description="Undiscounted.")
    return_errors: Returns = Field(default=Returns(), description="Standard errors of the returns.")
    discounted_returns: Returns = Returns()
    discounted_return_errors: Returns = Returns()
    omitted: dict[str, str] = Field(description="Why the plan or a heatmap is missing.")
    maze: MazeView | None = None
    device: str
