"""What a worker has, and telling the service so."""

import ctypes
import logging
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy.exc import SQLAlchemyError

from unifilar_store.workers import Workers

_ASK_TORCH = "import sys, torch; sys.exit(not torch.cuda.is_available())"

_log = logging.getLogger(__name__)


def has_gpu(device: str) -> bool:
    """A device that is named is taken on trust."""
    if device != "auto":
        return device != "cpu"
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    # Torch takes seconds to ask, and would stay in an idle worker's memory.
    return subprocess.run([sys.executable, "-P", "-c", _ASK_TORCH], check=False).returncode == 0


@contextmanager
def announced(workers: Workers, worker_id: str, device: str, *, gpu: bool) -> Iterator[None]:
    stopping = threading.Event()

    def announce() -> None:
        try:
            workers.announce(worker_id, gpu=gpu, host=socket.gethostname(), device=device)
        except SQLAlchemyError as error:
            _log.warning("Could not announce this worker", extra={"cause": str(error)})

    def keep_announcing() -> None:
        while not stopping.wait(workers.seconds / 3):
            announce()

    announce()
    thread = threading.Thread(target=keep_announcing, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
        with suppress(SQLAlchemyError):
            workers.withdraw(worker_id)
