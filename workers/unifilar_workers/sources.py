"""What a job learns from."""

from pathlib import Path

from unifilar._environments.registered import Registered, check_enabled, enabled_ids
from unifilar._pipelines.machine_run import Source
from unifilar._readers.files import read_file
from unifilar._readers.options import Reading
from unifilar._readers.raw import File
from unifilar._specs.run import RunSpec
from unifilar_workers.protocol import DATASET, DATASET_INPUTS, Job


def source_of(spec: RunSpec, job: Job) -> Source:
    if job.upload is not None:
        file = File(job.upload.name, Path(DATASET).read_bytes())
        inputs = File.at(DATASET_INPUTS) if Path(DATASET_INPUTS).exists() else None
        return read_file(file, Reading.model_validate(job.upload.reading), inputs).source
    if isinstance(spec.environment, Registered):
        check_enabled(spec.environment.id, enabled_ids(job.gym_packages))
    return spec.environment.build(spec.seed)
