"""Runs in this process."""

import json
import traceback
from dataclasses import replace
from pathlib import Path

from unifilar._core import InputError, file_names
from unifilar._envs import Registered, enabled_ids
from unifilar._machines import parse_machine
from unifilar._runs import Listener, RunRequest, progress_bar, run_here, summary_lines
from unifilar_cli.terminal import complain, list_transitions, say


class _Printing(Listener):
    any_failed = False

    def failed(self, run: str, error: Exception) -> None:
        if not isinstance(error, InputError):
            traceback.print_exception(error)
        complain(f"{run}: {error}")
        self.any_failed = True

    def assumed(self, message: str) -> None:
        say(f"Note: {message}")


def run_locally(
    request: RunRequest, out: Path | None, device: str = "auto", encoder: Path | None = None
) -> bool:
    """False if any run of an experiment failed."""
    kind, files = request.spec.kind, {}
    if encoder is not None:
        if kind != "machine":
            raise InputError("--encoder is for a run that learns a machine")
        if not (encoder / file_names.ENCODER).is_file():
            raise InputError(f"{encoder} holds no {file_names.ENCODER}")
        files[file_names.ENCODER] = (encoder / file_names.ENCODER).read_bytes()
    specs = [arm.spec for arm in request.spec.arms()] if kind == "experiment" else [request.spec]
    if any(isinstance(getattr(spec, "environment", None), Registered) for spec in specs):
        from unifilar_store.settings import Settings

        enabled_ids(Settings().enabled_packages)
    request = replace(request, resources=replace(request.resources, device=device, files=files))
    with progress_bar() as show:
        listener = _Printing(show)
        left = run_here(request, out, listener)
    for line in summary_lines(kind, json.loads(left[file_names.RESULT])):
        say(line)
    if kind == "machine":
        list_transitions(parse_machine(left[file_names.MACHINE]))
    say("Add --out FOLDER to keep the results." if out is None else f"Saved in {out}")
    return not listener.any_failed
