"""Running one claimed run in a child process, and recording what it reports."""

import logging
import queue
import signal
import socket
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from unifilar._specs.file_names import AGENT_FILE, ENCODER_FILE, MACHINE_FILE
from unifilar_store.errors import NotFoundError
from unifilar_store.leases import Lease, LeaseLostError
from unifilar_store.store import Store
from unifilar_workers.launcher import Inbox, Launcher
from unifilar_workers.protocol import (
    DATASET,
    DATASET_INPUTS,
    PRINTED,
    SAVED_AGENT,
    SAVED_ENCODER,
    SAVED_MACHINE,
    Exited,
    Failed,
    Job,
    Measured,
    Progressed,
    Saved,
    Succeeded,
    Upload,
    Wrote,
)
from unifilar_workers.reporting import Reporter

_HEARTBEAT_SECONDS = 0.5

_log = logging.getLogger(__name__)


def supervise(
    store: Store,
    lease: Lease,
    launcher: Launcher,
    device: str,
    gym_packages: list[str],
    stopping: Callable[[], bool],
) -> None:
    """Return once the run has ended, or is no longer this worker's."""
    with suppress(LeaseLostError):
        try:
            with tempfile.TemporaryDirectory(prefix="unifilar-") as folder:
                upload = _fetch_files(store, lease, Path(folder))
                Path(folder, PRINTED).touch()
                job = Job(
                    spec=lease.spec,
                    folder=folder,
                    device=device,
                    gym_packages=gym_packages,
                    upload=upload,
                )
                with launcher.running(job) as inbox:
                    _follow(store, lease, inbox, Path(folder), stopping)
        except NotFoundError as error:
            store.leases.fail(lease, f"a file that this run needs is gone: {error}")
        except OSError as error:
            _log.exception("Run %s could not use its files", lease.run_id)
            store.leases.fail(lease, f"the run's files could not be written: {error.strerror}")


def _fetch_files(store: Store, lease: Lease, folder: Path) -> Upload | None:
    """The child has no way to the store, so what it needs is put in its folder."""
    if lease.spec.get("kind") == "analysis":
        (folder / SAVED_MACHINE).write_bytes(store.runs.read(lease.spec["run"], MACHINE_FILE))
        return None
    if source := lease.spec.get("encoder", {}).get("from_run"):
        (folder / SAVED_ENCODER).write_bytes(store.runs.read(source, ENCODER_FILE))
    for part in store.leases.checkpoint(lease):
        (folder / part.name).write_bytes(store.runs.read(lease.run_id, part.name))
        store.leases.renew(lease)
    environment = lease.spec["environment"]
    if environment["kind"] == "pixel-run":
        (folder / SAVED_AGENT).write_bytes(store.runs.read(environment["id"], AGENT_FILE))
    if environment["kind"] != "dataset":
        return None
    dataset = store.datasets.get(environment["id"])
    file, inputs = store.datasets.files(dataset)
    (folder / DATASET).write_bytes(file.content)
    if inputs is not None:
        (folder / DATASET_INPUTS).write_bytes(inputs.content)
    return Upload(name=dataset.name, reading=dataset.reading)


def _follow(
    store: Store,
    lease: Lease,
    inbox: Inbox,
    folder: Path,
    stopping: Callable[[], bool],
) -> None:
    leases = store.leases
    reporter = Reporter(leases, lease, folder / PRINTED)
    leases.log(lease, [f"Attempt {lease.attempt}, on {socket.gethostname()}"])
    while not stopping():
        try:
            message = inbox.get(timeout=_HEARTBEAT_SECONDS)
        except queue.Empty:
            leases.renew(lease)
            continue
        finally:
            reporter.forward_printed()
        match message:
            case Progressed():
                reporter.progressed(message.stage, message.fraction)
            case Measured():
                leases.add_point(lease, message.name, message.step, message.value)
            case Wrote():
                leases.add_artifact(lease, message.name, (folder / message.name).read_bytes())
            case Saved():
                # If a file is gone, the child has a newer checkpoint, whose message follows.
                with suppress(FileNotFoundError):
                    leases.replace_checkpoint(lease, [folder / name for name in message.files])
            case Succeeded():
                leases.log(lease, ["Succeeded"])
                return leases.succeed(lease, message.result)
            case Failed():
                leases.log(lease, [f"Failed: {message.error}"])
                return leases.fail(lease, message.error)
            case Exited():
                cause = _cause(message.code)
                leases.log(lease, [f"Crashed: {cause}"])
                return leases.report_crash(lease, cause)
    leases.log(lease, ["Put back in the queue, since its worker is stopping"])
    return leases.release(lease)


def _cause(exit_code: int) -> str:
    if exit_code == -signal.SIGKILL:
        return "its process was killed, perhaps for want of memory"
    if exit_code < 0:
        return f"its process died of signal {-exit_code}"
    return f"its process exited with code {exit_code}"
