"""A background thread that repairs what crashed processes and lost messages leave behind."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy.exc import SQLAlchemyError

from unifilar_store.errors import UnreachableError
from unifilar_store.store import Store

_PERIOD_SECONDS = 2

_log = logging.getLogger(__name__)


@contextmanager
def run_reconciler(store: Store) -> Iterator[None]:
    """Run the reconciler inside the context."""
    stopping = threading.Event()
    threading.Thread(target=_reconcile, args=(store, stopping), daemon=True).start()
    try:
        yield
    finally:
        stopping.set()


def _reconcile(store: Store, stopping: threading.Event) -> None:
    """Periodically tidy the disk, wake workers for queued runs, and requeue expired leases."""
    grace_until = 0.0
    while True:
        with suppress(OSError):
            store.files.remove_abandoned_uploads()
            store.reserve.refill()
        if stopping.wait(_PERIOD_SECONDS):
            return
        try:
            for gpu in (False, True):
                if store.runs.any_queued(gpu=gpu):
                    store.notifier.notify_in_background(unless_pending=True, gpu=gpu)
            if time.monotonic() >= grace_until:
                store.leases.recover_expired()
            with suppress(OSError, UnreachableError):
                store.uploads.remove_expired()
        except SQLAlchemyError as error:
            _log.warning("Could not check on the runs", extra={"cause": str(error)})
            # No worker could renew its lease during the outage either, so all get time to do so.
            grace_until = time.monotonic() + _PERIOD_SECONDS + store.leases.seconds
