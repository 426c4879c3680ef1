"""Starting each run's process. Loading torch takes seconds, so runs in a row share that work."""

import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Self

from pydantic import ValidationError

from unifilar_workers.protocol import MESSAGES, Exited, Job, Message, Started

_EXIT_SECONDS = 2

Inbox = queue.SimpleQueue[Message]


class Launcher:
    """Keeps a fork server: a process that loads the libraries, and forks a child for each job."""

    def __init__(self) -> None:
        self._fork_server: _ForkServer | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._fork_server is not None:
            self._fork_server.end()
        self._fork_server = None

    @contextmanager
    def running(self, job: Job) -> Iterator[Inbox]:
        """The child's messages, ending with ``Exited``. Leaving ends all its processes."""
        if self._fork_server is None or not self._fork_server.is_ready:
            self.__exit__()
            self._fork_server = _ForkServer()
        fork_server = self._fork_server
        try:
            yield fork_server.give(job)
        finally:
            if not fork_server.end_child():
                self.__exit__()


class _ForkServer:
    def __init__(self) -> None:
        # -P keeps the user's folder off the import path.
        command = [sys.executable, "-P", "-m", "unifilar_workers.fork_server"]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
        self._inbox, self._idle = Inbox(), threading.Event()
        self._child: int | None = None
        threading.Thread(target=self._forward, args=[self._process.stdout], daemon=True).start()

    @property
    def is_ready(self) -> bool:
        return self._idle.is_set() and self._process.poll() is None

    def give(self, job: Job) -> Inbox:
        if self._idle.is_set():
            self._inbox = Inbox()
            self._idle.clear()
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(job.model_dump_json().encode() + b"\n")
            self._process.stdin.flush()
        return self._inbox

    def end_child(self) -> bool:
        """Whether the fork server can take another job."""
        if (child := self._child) is not None:
            _kill_group(child)
        return self._idle.wait(0 if child is None else _EXIT_SECONDS)

    def end(self) -> None:
        if self._process.poll() is None:
            _kill_group(self._process.pid)
        self._process.wait()
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.close()

    def _forward(self, lines: IO[bytes]) -> None:
        with lines:
            for line in lines:
                # A child killed in mid-sentence leaves half a line.
                with suppress(ValidationError):
                    self._deliver(MESSAGES.validate_json(line))
        self._deliver(Exited(code=self._process.wait(), fork_server=True))

    def _deliver(self, message: Message) -> None:
        inbox = self._inbox
        if isinstance(message, Started):
            self._child = message.process
        elif isinstance(message, Exited):
            self._child = None
            self._idle.set()
        inbox.put(message)


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
