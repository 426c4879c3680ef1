"""What routes are handed."""

from typing import Annotated

from fastapi import Depends, Path, Query, Request

from unifilar import Machine
from unifilar._machines.machine import parse_machine
from unifilar._specs.file_names import MACHINE_FILE
from unifilar_store.broker import Doorbell
from unifilar_store.datasets import Datasets
from unifilar_store.experiments import Experiments
from unifilar_store.runs import Runs
from unifilar_store.tables import Experiment, Run
from unifilar_store.workers import Workers


def _runs(request: Request) -> Runs:
    runs: Runs = request.app.state.runs
    return runs


def _doorbell(request: Request) -> Doorbell:
    doorbell: Doorbell = request.app.state.doorbell
    return doorbell


def _datasets(request: Request) -> Datasets:
    datasets: Datasets = request.app.state.datasets
    return datasets


def _experiments(request: Request) -> Experiments:
    experiments: Experiments = request.app.state.experiments
    return experiments


def _workers(request: Request) -> Workers:
    workers: Workers = request.app.state.workers
    return workers


def _environments(request: Request) -> list[str]:
    environments: list[str] = request.app.state.environments
    return environments


AllDatasets = Annotated[Datasets, Depends(_datasets)]
EnabledEnvironments = Annotated[list[str], Depends(_environments)]
AllExperiments = Annotated[Experiments, Depends(_experiments)]
AllRuns = Annotated[Runs, Depends(_runs)]
AllWorkers = Annotated[Workers, Depends(_workers)]
Bell = Annotated[Doorbell, Depends(_doorbell)]
Offset = Annotated[int, Query(ge=0, le=10**9)]
Limit = Annotated[int, Query(ge=1, le=200)]


def _run(runs: AllRuns, run_id: Annotated[str, Path(alias="id")]) -> Run:
    return runs.get(run_id)


OneRun = Annotated[Run, Depends(_run)]


def _experiment(
    experiments: AllExperiments, experiment_id: Annotated[str, Path(alias="id")]
) -> Experiment:
    return experiments.get(experiment_id)


OneExperiment = Annotated[Experiment, Depends(_experiment)]


def _machine(run: OneRun, runs: AllRuns) -> Machine:
    return parse_machine(runs.read(run.id, MACHINE_FILE))


OneMachine = Annotated[Machine, Depends(_machine)]
