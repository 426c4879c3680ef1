"""From a job to its pipeline."""

from contextlib import suppress
from importlib import import_module
from pathlib import Path

from unifilar._environments.catalogue import PixelRun
from unifilar._environments.model import Model
from unifilar._environments.registered import Registered, check_enabled, enabled_ids
from unifilar._environments.simulator import ModelEnv
from unifilar._episodes.recorded import Recorded
from unifilar._machines.machine import parse_machine
from unifilar._pipelines.events import Events, Progress
from unifilar._pipelines.narrowing import narrowed
from unifilar._readers.options import Reading
from unifilar._readers.raw import File
from unifilar._specs.agent import AgentSpec
from unifilar._specs.kinds import parse_run
from unifilar._specs.pixels import PixelSpec
from unifilar._specs.run import RunSpec
from unifilar_workers.protocol import (
    DATASET,
    DATASET_INPUTS,
    SAVED_AGENT,
    SAVED_ENCODER,
    SAVED_MACHINE,
    Job,
    Upload,
)

# Torch loads this, in seconds, when it first makes an optimiser.
_OPTIMISERS = "torch._dynamo"
_MODULES = {
    "machine": ("unifilar._pipelines.machine_run", _OPTIMISERS),
    "agent": ("unifilar._pipelines.agent_run",),
    "pixel-agent": ("unifilar._pipelines.pixel_run", _OPTIMISERS),
    "invariance": ("unifilar._pipelines.invariance_run",),
    "misa": ("unifilar._pipelines.misa_run", _OPTIMISERS),
    "analysis": ("unifilar._pipelines.analysis_run",),
}


def preload(job: Job) -> None:
    """Imports what the job's pipeline will, for the runs after it too."""
    modules = _MODULES.get(job.spec.get("kind", "machine"), ())
    for module in (*modules, *[_OPTIMISERS] * (job.spec.get("method") in ("dqn", "drqn"))):
        # The child meets any fault again, and can report it.
        with suppress(Exception):
            import_module(module)


def events_of(job: Job) -> Events:
    """Each pipeline is imported only when it runs, since loading takes seconds."""
    if job.is_analysis:
        from unifilar._pipelines import analysis_run

        machine = parse_machine(Path(SAVED_MACHINE).read_bytes())
        return analysis_run.run(machine, job.spec["metric"], job.spec["discount"])
    spec = parse_run(job.spec)
    if isinstance(spec, PixelSpec):
        from unifilar._pipelines import pixel_run

        return pixel_run.run(spec, job.device, checkpoints=Path())
    if isinstance(spec.environment, Registered):
        check_enabled(spec.environment.id, enabled_ids(job.gym_packages))
    if spec.kind == "invariance":
        from unifilar._pipelines import invariance_run
        from unifilar._readers.transitions import read_transitions

        table = None if job.upload is None else read_transitions(*_uploaded(job.upload))
        return invariance_run.run(spec, table)
    if spec.kind == "misa":
        from unifilar._misa.source import source_of
        from unifilar._pipelines import misa_run

        return misa_run.run(source_of(spec), spec, job.device)
    uploaded = None if job.upload is None else _read(job.upload)
    if isinstance(spec, AgentSpec):
        return narrowed(spec, lambda ready: _train(ready, uploaded, job.device))
    return narrowed(spec, lambda ready: _learn(ready, uploaded, job.device))


def _train(spec: AgentSpec, source: Recorded | Model | None, device: str) -> Events:
    from unifilar._pipelines import agent_run

    if isinstance(source, Model):
        return agent_run.run(lambda: ModelEnv(source), spec, device)
    return agent_run.run(lambda: spec.environment.build(spec.seed), spec, device)


def _learn(spec: RunSpec, source: Recorded | Model | None, device: str) -> Events:
    from unifilar._pipelines import machine_run

    if isinstance(spec.environment, PixelRun):
        from unifilar._pipelines.clustering import clustered_play

        yield Progress("Collecting the agent's states")
        source = clustered_play(Path(SAVED_AGENT).read_bytes(), spec, spec.environment.clusters)
    saved = Path(SAVED_ENCODER).read_bytes() if spec.encoder.from_run else None
    yield from machine_run.run(source or spec.environment.build(spec.seed), spec, device, saved)


def _read(upload: Upload) -> Recorded | Model:
    from unifilar._readers.files import read_file

    inputs = File.at(DATASET_INPUTS) if Path(DATASET_INPUTS).exists() else None
    return read_file(*_uploaded(upload), inputs).source


def _uploaded(upload: Upload) -> tuple[File, Reading]:
    return File(upload.name, Path(DATASET).read_bytes()), Reading.model_validate(upload.reading)
