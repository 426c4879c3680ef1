"""A Celery worker with one slot. Each wake-up makes it take runs until none is waiting."""

import os
import secrets
import signal
import sys
import time

from celery.worker import state

from unifilar_store.broker import GPU_QUEUE, QUEUE, WAKE_TASK, Doorbell, celery_app
from unifilar_store.settings import Settings
from unifilar_store.store import Store
from unifilar_workers.launcher import Launcher
from unifilar_workers.orphans import when_parent_ends
from unifilar_workers.presence import announced, has_gpu
from unifilar_workers.supervisor import supervise

# A run that follows this soon finds the libraries loaded. Any longer would hold their memory idle.
_LINGER_SECONDS, _POLL_SECONDS = 5, 0.25


def work(settings: Settings, device: str) -> None:
    store, worker_id = Store(settings), secrets.token_hex(6)
    app, gpu = celery_app(settings.broker), has_gpu(device)

    def stopping() -> bool:
        # Celery keeps an exit code here, which may be 0.
        return any(flag is not None and flag is not False for flag in _stop_flags())

    def wake() -> None:
        with Launcher() as launcher:
            patience = 0.0
            while not stopping():
                if lease := store.leases.claim(gpu=gpu, worker_id=worker_id):
                    supervise(store, lease, launcher, device, settings.enabled_packages, stopping)
                    patience = time.monotonic() + _LINGER_SECONDS
                elif time.monotonic() < patience:
                    time.sleep(_POLL_SECONDS)
                else:
                    return

    app.task(name=WAKE_TASK)(wake)
    Doorbell(settings.broker).ring(unless_ringing=True, gpu=gpu)
    worker = app.Worker(
        hostname=f"unifilar-{os.getpid()}",
        queues=[QUEUE, GPU_QUEUE] if gpu else [QUEUE],
        pool="solo",
        loglevel="WARNING",
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    with announced(store.workers, worker_id, device, gpu=gpu):
        worker.start()


def _stop_flags() -> tuple[object, object]:
    return state.should_stop, state.should_terminate


if __name__ == "__main__":
    # Started by `unifilar serve`, and not to outlive it.
    when_parent_ends(lambda: os.kill(os.getpid(), signal.SIGTERM))
    work(Settings(), device=sys.argv[1])
