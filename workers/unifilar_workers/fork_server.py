"""The fork server, which imports the slow libraries once and forks a fresh process for each run.

The server never computes, so a run inherits no thread pool, GPU context or state of an earlier run.
It also has no threads, which would make forking unsafe. Importing Polars starts some, so Polars and
the parts of Unifilar that use it are imported only after the fork.
"""

import gc
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module

from unifilar._core import InputError, Subprocess, SubprocessDiedError, format_exception_message
from unifilar_workers.protocol import (
    OUTPUT_FILE,
    Crashed,
    Failed,
    FinalMessage,
    Job,
    Message,
    Started,
)
from unifilar_workers.provenance import get_package_versions, get_provenance

_COMMON_LIBRARIES = ("numba", "scipy.cluster.hierarchy", "scipy.ndimage", "scipy.sparse.csgraph")
# The first optimiser of a process imports the second of these, which takes about a second.
_TORCH_LIBRARIES = ("torch", "torch._dynamo")


def run_job(job: Job) -> Iterator[Message]:
    """Run a job in a forked process, and yield its messages. This runs in the fork server.

    The final message is yielded only after all of the run's processes have been killed.
    """
    # Imported objects are never freed, so searching them for garbage would only slow the imports.
    gc.disable()
    get_package_versions()
    child = _fork_with(*_COMMON_LIBRARIES)
    try:
        if "torch" not in sys.modules:
            child.submit(_uses_torch, job)
            if child.receive():
                child.close()
                child = _fork_with(*_TORCH_LIBRARIES)
        child.submit(_execute, job)
        while not isinstance(message := child.receive(), FinalMessage):
            yield message
    except SubprocessDiedError as error:
        message = Crashed(str(error))
    finally:
        child.close()
    yield message


def _fork_with(*libraries: str) -> Subprocess:
    """Import libraries into the fork server, and then fork it."""
    for library in libraries:
        import_module(library)
    return Subprocess("run", fork=True)


def _uses_torch(job: Job) -> bool:
    """Return whether a job needs torch. This runs in a forked process."""
    # If this fails, `_execute` meets the same error and reports it.
    with suppress(Exception):
        from unifilar_workers import jobs

        return jobs.uses_torch(job)
    return False


def _execute(job: Job) -> Iterator[Message]:
    """Execute a job in its folder, with its output sent to a file. This runs after the fork."""
    try:
        os.chdir(job.folder)
        output = os.open(OUTPUT_FILE, os.O_WRONLY | os.O_APPEND)
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output, stream.fileno())
        # Standard error is line-buffered, so printed lines reach the run's log at once.
        sys.stdout = sys.stderr
        from unifilar_workers import jobs

        jobs.preload_job(job)
        gc.freeze()
        gc.enable()
        yield Started(os.getpid(), get_provenance())
        yield from map(jobs.convert_event, jobs.execute_job(job))
    except Exception as error:
        if not isinstance(error, InputError):
            traceback.print_exception(error)
        yield Failed(format_exception_message(error))
