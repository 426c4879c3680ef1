"""`unifilar serve`."""

import gc
import signal
import socket
import sys
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import quote

import uvicorn

from unifilar._core import InputError
from unifilar_cli.submitting import ADDRESS_FILE
from unifilar_cli.terminal import say
from unifilar_server.app import create_app
from unifilar_store.logs import start_logging
from unifilar_store.settings import Settings
from unifilar_workers.pool import local_workers
from unifilar_workers.presence import usable_device

_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def serve(host: str, port: int, workers: int, device: str) -> None:
    settings = Settings()
    if workers and device != "auto":
        usable_device(device)
    listener = _listen(host, port)
    start_logging(settings)
    app = create_app(settings, local=ip_address(listener.getsockname()[0]).is_loopback)
    app.state.store.mark_files()
    # Makes the broker's tables, which workers that start together would race to do.
    app.state.doorbell.ring(unless_ringing=True)
    # Or each full collection would stall the requests while it walked all that was imported.
    gc.freeze()

    shown = _LOOPBACK_FOR.get(host, host)
    address = f"http://{f'[{shown}]' if ':' in shown else shown}:{listener.getsockname()[1]}"
    settings.local(ADDRESS_FILE).write_text(address)
    # Not Uvicorn's access log, because a sign-in link holds the token.
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1)
    # Uvicorn raises the signal again once it has stopped; the workers must still be stopped then.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with suppress(KeyboardInterrupt), local_workers(workers, device):
        if settings.token:
            say(f"Unifilar is at {address}/ (sign in with the value of UNIFILAR_TOKEN)")
        else:
            say(f"Unifilar is at {address}/?token={quote(settings.access_token())}")
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    """Listening first means that the printed link works at once, and a busy port fails early."""
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
