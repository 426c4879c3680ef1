"""Repairs what crashes and lost messages leave behind."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.exc import SQLAlchemyError

from unifilar_store.broker import Doorbell
from unifilar_store.store import Store

_PERIOD_SECONDS = 2

_log = logging.getLogger(__name__)


@contextmanager
def reconciling(store: Store, doorbell: Doorbell) -> Iterator[None]:
    stopping = threading.Event()

    def loop() -> None:
        while not stopping.wait(_PERIOD_SECONDS):
            try:
                store.leases.recover_expired()
                for gpu in (False, True):
                    if store.runs.any_waiting(gpu=gpu):
                        doorbell.ring(unless_ringing=True, gpu=gpu)
            except SQLAlchemyError as error:
                _log.warning("Could not check on the runs: %s", error)

    threading.Thread(target=loop, daemon=True).start()
    try:
        yield
    finally:
        stopping.set()
