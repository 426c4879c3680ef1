"""Running one claimed run in a child process, and recording what it reports."""

import logging
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from unifilar._specs.result import ENCODER_FILE
from unifilar_store.leases import Lease, LeaseLostError
from unifilar_store.runs import NotFoundError
from unifilar_store.store import Store
from unifilar_workers.protocol import (
    MESSAGES,
    SAVED_ENCODER,
    Failed,
    Job,
    Measured,
    Message,
    Progressed,
    Succeeded,
    Wrote,
)

_HEARTBEAT_SECONDS = 0.5

_log = logging.getLogger(__name__)


def supervise(store: Store, lease: Lease, device: str, stopping: Callable[[], bool]) -> None:
    """Return once the run has ended, or is no longer this worker's."""
    with suppress(LeaseLostError):
        try:
            with tempfile.TemporaryDirectory(prefix="unifilar-") as folder:
                if source := lease.spec.get("encoder", {}).get("from_run"):
                    Path(folder, SAVED_ENCODER).write_bytes(store.runs.read(source, ENCODER_FILE))
                with _child(Job(spec=lease.spec, device=device), Path(folder)) as child:
                    _follow(store, lease, child, Path(folder), stopping)
        except NotFoundError as error:
            store.leases.fail(lease, f"the encoder cannot be reused: {error}")
        except OSError as error:
            _log.exception("Run %s could not use its files", lease.run_id)
            store.leases.fail(lease, f"the run's files could not be written: {error.strerror}")


@contextmanager
def _child(job: Job, folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-m", "unifilar_workers.child"]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, bufsize=0, cwd=folder, start_new_session=True
    ) as child:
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
    while not stopping():
        try:
            message = inbox.get(timeout=_HEARTBEAT_SECONDS)
        except queue.Empty:
            leases.renew(lease)
            continue
        match message:
            case Progressed():
                leases.report_progress(lease, message.stage, message.fraction)
            case Measured():
                leases.add_point(lease, message.name, message.step, message.value)
            case Wrote():
                leases.add_artifact(lease, message.name, (folder / message.name).read_bytes())
            case Succeeded():
                return leases.succeed(lease, message.result)
            case Failed():
                return leases.fail(lease, message.error)
            case None:
                return leases.report_crash(lease, _cause(child.wait()))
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
