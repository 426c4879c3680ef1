"""What routes are handed."""

from typing import Annotated

from fastapi import Depends, Path, Request

from unifilar_store.broker import Doorbell
from unifilar_store.runs import Runs
from unifilar_store.tables import Run


def _runs(request: Request) -> Runs:
    runs: Runs = request.app.state.runs
    return runs


def _doorbell(request: Request) -> Doorbell:
    doorbell: Doorbell = request.app.state.doorbell
    return doorbell


AllRuns = Annotated[Runs, Depends(_runs)]
Bell = Annotated[Doorbell, Depends(_doorbell)]


def _run(runs: AllRuns, run_id: Annotated[str, Path(alias="id")]) -> Run:
    return runs.get(run_id)


OneRun = Annotated[Run, Depends(_run)]
