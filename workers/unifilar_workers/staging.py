"""A child has no way to the store, so what it needs is put in its folder."""

from pathlib import Path

from unifilar._core import file_names
from unifilar_store.errors import NotFoundError
from unifilar_store.leases import Lease
from unifilar_store.store import Store
from unifilar_workers.protocol import (
    DATASET,
    DATASET_INPUTS,
    SAVED_AGENT,
    SAVED_ENCODER,
    SAVED_MACHINE,
    Upload,
)


def stage_inputs(store: Store, lease: Lease, folder: Path) -> Upload | None:
    if lease.spec.get("kind") == "analysis":
        (folder / SAVED_MACHINE).write_bytes(store.runs.read(lease.spec["run"], file_names.MACHINE))
        return None
    if source := lease.spec.get("encoder", {}).get("from_run"):
        (folder / SAVED_ENCODER).write_bytes(store.runs.read(source, file_names.ENCODER))
    try:
        for part in store.leases.checkpoint(lease):
            (folder / part.name).write_bytes(store.runs.read(lease.run_id, part.name))
    except NotFoundError as error:
        raise NotFoundError(f"{error}. Clone the run to start afresh") from None
    environment = lease.spec["environment"]
    if environment["kind"] == "pixel-run":
        (folder / SAVED_AGENT).write_bytes(store.runs.read(environment["id"], file_names.AGENT))
    if environment["kind"] != "dataset":
        return None
    dataset = store.datasets.get(environment["id"])
    file, inputs = store.datasets.files(dataset)
    (folder / DATASET).write_bytes(file.content)
    if inputs is not None:
        (folder / DATASET_INPUTS).write_bytes(inputs.content)
    return Upload(name=dataset.name, reading=dataset.reading)
