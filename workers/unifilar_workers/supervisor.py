"""Running one claimed run in a child process, and recording what it reports."""

import logging
import os
import queue
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from unifilar._specs.file_names import AGENT_FILE, ENCODER_FILE, MACHINE_FILE
from unifilar_store.errors import NotFoundError
from unifilar_store.leases import Lease, LeaseLostError
from unifilar_store.store import Store
from unifilar_workers.protocol import (
    DATASET,
    DATASET_INPUTS,
    MESSAGES,
    PRINTED,
    SAVED_AGENT,
    SAVED_ENCODER,
    SAVED_MACHINE,
    Failed,
    Job,
    Measured,
    Message,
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
    store: Store, lease: Lease, device: str, gym_packages: list[str], stopping: Callable[[], bool]
) -> None:
    """Return once the run has ended, or is no longer this worker's."""
    with suppress(LeaseLostError):
        try:
            with tempfile.TemporaryDirectory(prefix="unifilar-") as folder:
                upload = _fetch_files(store, lease, Path(folder))
                job = Job(spec=lease.spec, device=device, gym_packages=gym_packages, upload=upload)
                with _child(job, Path(folder)) as child:
                    _follow(store, lease, child, Path(folder), stopping)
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


@contextmanager
def _child(job: Job, folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-m", "unifilar_workers.child"]
    pipe = subprocess.PIPE
    with (
        (folder / PRINTED).open("ab") as printed,
        subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            stderr=printed,
            bufsize=0,
            cwd=folder,
            start_new_session=True,
        ) as child,
    ):
        try:
            assert child.stdin is not None
            with suppress(BrokenPipeError):
                child.stdin.write(job.model_dump_json().encode() + b"\n")
            yield child
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)


def _follow(
    store: Store,
    lease: Lease,
    child: subprocess.Popen[bytes],
    folder: Path,
    stopping: Callable[[], bool],
) -> None:
    leases, inbox = store.leases, _inbox(child)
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
            case None:
                cause = _cause(child.wait())
                leases.log(lease, [f"Crashed: {cause}"])
                return leases.report_crash(lease, cause)
    leases.log(lease, ["Put back in the queue, since its worker is stopping"])
    return leases.release(lease)


def _inbox(child: subprocess.Popen[bytes]) -> queue.SimpleQueue[Message | None]:
    """The child's messages, then None when it has no more."""
    inbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
    assert child.stdout is not None
    descriptor = os.dup(child.stdout.fileno())

    def forward() -> None:
        with os.fdopen(descriptor, "rb") as lines:
            for line in lines:
                # A child killed in mid-sentence leaves half a line.
                if line.endswith(b"\n"):
                    inbox.put(MESSAGES.validate_json(line))
        inbox.put(None)

    threading.Thread(target=forward, daemon=True).start()
    return inbox


def _cause(exit_code: int) -> str:
    if exit_code == -signal.SIGKILL:
        return "its process was killed, perhaps for want of memory"
    if exit_code < 0:
        return f"its process died of signal {-exit_code}"
    return f"its process exited with code {exit_code}"
