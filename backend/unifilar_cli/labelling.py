"""`unifilar label`, on a file or a stream."""

import io
import os
import sys
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from unifilar._core import InputError, file_names
from unifilar._data import notes_on, reading_of, sheet
from unifilar._machines import StreamLabeller, label_and_score, label_episodes, read_for
from unifilar_cli.terminal import say, say_remarks
from unifilar_cli.using import check_apart, model_at, write_file


def label(
    source: Path,
    file: Path,
    inputs: Path | None,
    out: Path | None,
    reading: dict[str, Any],
    false_alarms: float,
    *,
    by_episode: bool,
) -> None:
    machine = model_at(source)
    log = read_for(machine, file, reading, inputs)
    if by_episode:
        labels = label_episodes(machine, log, false_alarms)
        said = [
            f"Episodes: {len(labels):,}, of which {labels['anomalous'].sum():,} are anomalous. "
            f"About {false_alarms * len(labels):.3g} would be, if all were normal"
        ]
    else:
        labels, score = label_and_score(machine, log)
        said = [
            f"Steps: {score.steps:,}, of which the machine cannot explain {score.unexplained:,}"
        ]
        if score.explained_loss is not None:
            said.append(
                f"Loss on the steps that it explains: {score.explained_loss:.4f} bits a step"
            )
        if score.smoothed_loss is not None:
            said.append(f"Smoothed loss on all of them: {score.smoothed_loss:.4f} bits a step")
        if score.unseen:
            said.append(f"Never seen before: {', '.join(score.unseen)}")
    if out is not None:
        write_file(out, sheet(labels), unless=(source, file, inputs))
    for line in said:
        say(line)
    say_remarks([*notes_on(log), *_passed_over(source)], log.remarks.warnings)
    kept = "each episode's verdict" if by_episode else "each step's state"
    say(f"Add --out FILE.csv to keep {kept}." if out is None else f"Saved in {out}")


def label_stream(
    source: Path,
    out: Path | None,
    options: dict[str, Any],
    false_alarms: float,
    *,
    by_episode: bool,
) -> None:
    reading = reading_of(options)
    labeller = StreamLabeller(model_at(source), reading, false_alarms, by_episode=by_episode)
    say_remarks([*labeller.notes, *_passed_over(source)], labeller.warnings, sys.stderr)
    if out is not None:
        check_apart(out, (source, Path("/dev/stdin")))
    with nullcontext(sys.stdout.buffer) if out is None else out.open("wb") as sink:

        def flush(header: bool = False) -> None:
            sink.write(sheet(labeller.take(), header=header).encode())
            sink.flush()

        flush(header=True)
        waiting = io.BufferedReader(_Input(flush), 2**16)
        try:
            labeller.read(io.TextIOWrapper(waiting, reading.encoding or "utf-8-sig", newline=""))
        except UnicodeError:
            raise InputError("the stream is not UTF-8 text; set the option encoding") from None
        finally:
            flush()


class _Input(io.RawIOBase):
    """Standard input. Whatever has been labelled is written before it waits for more."""

    def __init__(self, before_waiting: Callable[[], None]) -> None:
        self._before_waiting, self._unread = before_waiting, b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            self._before_waiting()
            self._unread = os.read(sys.stdin.fileno(), 2**18)
        given, self._unread = self._unread[: len(buffer)], self._unread[len(buffer) :]
        buffer[: len(given)] = given
        return len(given)


def _passed_over(source: Path) -> list[str]:
    if not (source / file_names.GENERATOR).is_file():
        return []
    return [f"This is by the machine. The verdict recommends {source / file_names.GENERATOR}."]
