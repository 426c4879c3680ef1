"""What every public function shares."""

import json
import warnings
from pathlib import Path
from typing import Any

from unifilar._core import DEVICE, InputError, file_names
from unifilar._data import show_remarks
from unifilar._runs import Listener, RunRequest, ShowProgress, progress_bar, run_here


def given(source: Any) -> Any:
    if source is None:
        raise InputError("there is nothing to learn from: the source is None")
    return source


def run_warning(request: RunRequest, out: Path | None = None) -> dict[str, bytes]:
    """Its files. Reasons for doubt are also issued as warnings, to the public function's caller."""
    if not DEVICE.fullmatch(device := request.resources.device):
        raise InputError(f"the device must be auto, cpu, cuda or cuda:N, not {device!r}")
    with progress_bar() as show:
        listener = _Collecting(show)
        files = run_here(request, out, listener)
    result = json.loads(files[file_names.RESULT])
    show_remarks(notes_of(result))
    for message in (*listener.messages, *warnings_of(result)):
        warnings.warn(message, stacklevel=3)
    return files


def notes_of(result: dict[str, Any]) -> list[str]:
    return list(result.get("reading", {}).get("notes", []))


def warnings_of(result: dict[str, Any]) -> list[str]:
    found = result.get("verdict", result).get("warnings", [])
    return [one if isinstance(one, str) else one["message"] for one in found]


class _Collecting(Listener):
    def __init__(self, show: ShowProgress) -> None:
        super().__init__(show)
        self.messages: list[str] = []

    def failed(self, run: str, cause: str, trace: str) -> None:
        self.messages.append(f"{run} failed, and is left out of the table: {cause}")

    def assumed(self, message: str) -> None:
        self.messages.append(message)
