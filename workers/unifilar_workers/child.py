"""The process that runs one pipeline. It leads its own process group, in a folder of its own."""

import os
import signal
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

from unifilar_workers.orphans import when_parent_ends
from unifilar_workers.protocol import (
    Failed,
    Job,
    Measured,
    Message,
    Progressed,
    Saved,
    Succeeded,
    Wrote,
)


def _messages(job: Job) -> Iterator[Message]:
    # Imported here so that the watch on the parent starts before the seconds that torch takes.
    from unifilar._pipelines.events import Artifact, Checkpointed, Finished, Point, Progress
    from unifilar_workers.jobs import events_of

    for event in events_of(job):
        match event:
            case Progress(stage, fraction):
                yield Progressed(stage=stage, fraction=fraction)
            case Point(name, step, value):
                yield Measured(name=name, step=step, value=value)
            case Artifact(name, content):
                Path(name).write_bytes(content)
                yield Wrote(name=name)
            case Checkpointed(files):
                yield Saved(files=files)
            case Finished(result):
                yield Succeeded(result=result.model_dump(mode="json"))
    # An analysis leaves only files.
    if job.is_analysis:
        yield Succeeded(result={})


def _explained(error: Exception) -> str:
    from unifilar import InputError

    if isinstance(error, InputError):
        return str(error)
    traceback.print_exception(error)
    return f"{type(error).__name__}: {error}"


def main() -> None:
    # Messages get a stream of their own, so that a library which prints cannot garble them.
    messages = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8")
    os.dup2(2, 1)
    job = Job.model_validate_json(sys.stdin.buffer.readline())
    when_parent_ends(lambda: os.killpg(os.getpid(), signal.SIGKILL))
    try:
        for message in _messages(job):
            print(message.model_dump_json(), file=messages)
    except Exception as error:
        print(Failed(error=_explained(error)).model_dump_json(), file=messages)


if __name__ == "__main__":
    main()
