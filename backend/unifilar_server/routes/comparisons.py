from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import BaseModel, Field, JsonValue

from unifilar._core import file_names
from unifilar._experiments import differing, flattened
from unifilar._inspection import Equivalence, equivalence_of, incomparable
from unifilar._runs import parse_run
from unifilar_server.dependencies import AllRuns, Inspecting, OneRun
from unifilar_server.inspector import Inspector
from unifilar_store.tables import Run

router = APIRouter(prefix="/runs/{id}", tags=["runs"])


class Comparison(BaseModel):
    settings: dict[str, list[JsonValue]] = Field(description="Those that differ, for each run.")
    machines: Equivalence | None = Field(description="Null unless both have finished with one.")


@router.get("/comparison/{other}")
def compare_runs(
    run: OneRun, other: Annotated[str, Path()], runs: AllRuns, inspector: Inspecting
) -> Comparison:
    both = run, runs.get(other)
    specs = [parse_run(one.spec).model_dump(mode="json", exclude={"name"}) for one in both]
    ours, theirs = differing([flattened(spec) for spec in specs])
    learned = all(one.result and file_names.MACHINE in runs.stored(one.id) for one in both)
    return Comparison(
        settings={name: [ours.get(name), theirs.get(name)] for name in ours | theirs},
        machines=_equivalence(inspector, *both) if learned else None,
    )


def _equivalence(inspector: Inspector, first: Run, second: Run) -> Equivalence:
    machines = inspector.machine(first), inspector.machine(second)
    clustered = any(run.spec["environment"]["kind"] == "pixel-run" for run in (first, second))
    if clustered and machines[0] != machines[1]:
        return incomparable(*machines, "A pixel agent's clusters mean nothing in another run.")
    return equivalence_of(*machines, (_episodes(first), _episodes(second)))


def _episodes(run: Run) -> int:
    result = run.result or {}
    return int(result["data"]["episodes"] if "data" in result else result["encoder_episodes"])
