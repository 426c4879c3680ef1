"""From a job to its pipeline."""

from contextlib import suppress
from importlib import import_module
from pathlib import Path

from unifilar._agents.pixels.spec import PixelSpec
from unifilar._agents.spec import AgentSpec
from unifilar._causal.narrowing import narrowed
from unifilar._core.events import Events, Progress
from unifilar._core.files import File
from unifilar._data.model import Model
from unifilar._data.raw import RawEpisodes
from unifilar._data.readers.options import Reading
from unifilar._envs.catalogue import PixelRun
from unifilar._envs.registered import Registered, check_enabled, enabled_ids
from unifilar._envs.simulator import ModelEnv
from unifilar._learning.spec import RunSpec
from unifilar._machines.machine import parse_machine
from unifilar._runs.registry import parse_run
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
    "machine": ("unifilar._learning.run", _OPTIMISERS),
    "agent": ("unifilar._agents.run",),
    "pixel-agent": ("unifilar._agents.pixels.run", _OPTIMISERS),
    "invariance": ("unifilar._causal.icp.run",),
    "misa": ("unifilar._causal.misa.run", _OPTIMISERS),
    "analysis": ("unifilar._runs.kinds.analysis",),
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
        import unifilar._runs.kinds.analysis as analysis_run

        machine = parse_machine(Path(SAVED_MACHINE).read_bytes())
        return analysis_run.run(machine, job.spec["metric"], job.spec["discount"])
    spec = parse_run(job.spec)
    if isinstance(spec, PixelSpec):
        import unifilar._agents.pixels.run as pixel_run

        return pixel_run.run(spec, job.device, checkpoints=Path())
    if isinstance(spec.environment, Registered):
        check_enabled(spec.environment.id, enabled_ids(job.gym_packages))
    if spec.kind == "invariance":
        import unifilar._causal.icp.run as invariance_run
        from unifilar._data.readers.transitions import read_transitions

        table = None if job.upload is None else read_transitions(*_uploaded(job.upload))
        return invariance_run.run(spec, table)
    if spec.kind == "misa":
        import unifilar._causal.misa.run as misa_run
        from unifilar._causal.misa.source import source_of

        return misa_run.run(source_of(spec), spec, job.device)
    uploaded = None if job.upload is None else _read(job.upload)
    if isinstance(spec, AgentSpec):
        return narrowed(spec, lambda ready: _train(ready, uploaded, job.device))
    return narrowed(spec, lambda ready: _learn(ready, uploaded, job.device))


def _train(spec: AgentSpec, source: RawEpisodes | Model | None, device: str) -> Events:
    import unifilar._agents.run as agent_run

    if isinstance(source, Model):
        return agent_run.run(lambda: ModelEnv(source), spec, device)
    return agent_run.run(lambda: spec.environment.build(spec.seed), spec, device)


def _learn(spec: RunSpec, source: RawEpisodes | Model | None, device: str) -> Events:
    import unifilar._learning.run as machine_run

    if isinstance(spec.environment, PixelRun):
        from unifilar._agents.pixels.clustering import clustered_play

        yield Progress("Collecting the agent's states")
        source = clustered_play(Path(SAVED_AGENT).read_bytes(), spec, spec.environment.clusters)
    saved = Path(SAVED_ENCODER).read_bytes() if spec.encoder.from_run else None
    yield from machine_run.run(source or spec.environment.build(spec.seed), spec, device, saved)


def _read(upload: Upload) -> RawEpisodes | Model:
    from unifilar._data.readers.files import read_file

    inputs = File.at(DATASET_INPUTS) if Path(DATASET_INPUTS).exists() else None
    return read_file(*_uploaded(upload), inputs).source


def _uploaded(upload: Upload) -> tuple[File, Reading]:
    return File(upload.name, Path(DATASET).read_bytes()), Reading.model_validate(upload.reading)
