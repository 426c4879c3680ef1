from fastapi import APIRouter, Response

from unifilar import Machine
from unifilar._machines.bisimulation import Metric
from unifilar._machines.planning import Plan, dijkstra_plan
from unifilar._specs.file_names import MACHINE_FILE, heatmap_file
from unifilar._specs.result import Heatmap
from unifilar_server.dependencies import AllRuns, OneMachine, OneRun
from unifilar_store.runs import NotFoundError

router = APIRouter(prefix="/runs/{id}", tags=["machines"])


@router.get("/machine", response_model=Machine)
def get_machine(run: OneRun, runs: AllRuns) -> Response:
    return Response(runs.read(run.id, MACHINE_FILE), media_type="application/json")


@router.get("/bisimulation", response_model=Heatmap)
def get_bisimulation(run: OneRun, runs: AllRuns, metric: Metric = "reward") -> Response:
    """Distances between states, at the run's discount."""
    if run.result and (reason := run.result.get("omitted", {}).get(f"bisimulation_{metric}")):
        raise NotFoundError(reason)
    return Response(runs.read(run.id, heatmap_file(metric)), media_type="application/json")


@router.get("/plan")
def get_plan(machine: OneMachine, start: int | None = None, goal: int | None = None) -> Plan:
    """The Dijkstra plan between two states; by default, from the start to the highest reward."""
    return dijkstra_plan(machine, start, goal)
