"""Learning in this process, and what it leaves."""

import json
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

from unifilar._core import file_names
from unifilar._core.errors import InputError
from unifilar._core.events import Artifact, Events, Finished, Point, Progress
from unifilar._core.types import Spec
from unifilar._learning.result import Result
from unifilar._machines.machine import Machine, parse_machine

ShowProgress = Callable[[str, float | None], None]

_NEEDED = (
    file_names.MACHINE,
    file_names.RESULT,
    file_names.SPEC,
    file_names.METRICS,
)
_HEATMAPS = (file_names.heatmap("reward"), file_names.heatmap("predictive"))
_EXAMPLES = (file_names.EXAMPLES, file_names.EPISODES, file_names.FRAMES)
_OPTIONAL = (*_HEATMAPS, *_EXAMPLES, file_names.FEATURES)
_HOLDINGS = {
    "machine": "a learned machine",
    "agent": "an agent",
    "experiment": "an experiment",
    "invariance": "causal features",
    "misa": "a representation",
}


class Learned:
    """A finished run. Get one from ``unifilar.learn`` or ``Learned.load``."""

    def __init__(self, _files: Mapping[str, bytes], /) -> None:
        self._files = dict(_files)

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Open a folder that ``save`` or ``--out`` wrote."""
        check_folder(Path(folder), "machine")
        paths = [Path(folder, name) for name in (*_NEEDED, *_OPTIONAL, file_names.ENCODER)]
        files = {path.name: path.read_bytes() for path in paths if path.is_file()}
        if missing := [name for name in _NEEDED if name not in files]:
            raise InputError(f"{folder} holds no {missing[0]}")
        return cls(files)

    @cached_property
    def machine(self) -> Machine:
        return parse_machine(self._files[file_names.MACHINE])

    @property
    def result(self) -> dict[str, Any]:
        """As in ``result.json``."""
        result: dict[str, Any] = json.loads(self._files[file_names.RESULT])
        return result

    @property
    def warnings(self) -> list[str]:
        """The verdict's reasons for doubt. Read them before trusting the machine."""
        return [warning["message"] for warning in self.result["verdict"]["warnings"]]

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the machine, the result and the rest into a folder."""
        check_folder(Path(folder), "machine")
        # An earlier run's heatmap must not pass for one that this run omitted.
        save_files(self._files, Path(folder), stale=_OPTIONAL)

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML file."""
        from unifilar._learning.report import report

        Path(path).write_text(report(self._files), "utf-8")

    def __repr__(self) -> str:
        return f"<Learned: {len(self.machine.states)} states, {len(self.warnings)} warnings>"

    def _repr_html_(self) -> str:
        from unifilar._learning.report import drawing, summary

        return summary(result_of(self)) + drawing(self.machine)


def file_of(learned: Learned, name: str) -> bytes:
    if name not in learned._files:
        raise InputError(f"this run has no {name}")
    return learned._files[name]


def result_of(learned: Learned) -> Result:
    return Result.model_validate(learned.result)


def save_files(files: Mapping[str, bytes], folder: Path, stale: Iterable[str] = ()) -> None:
    """The result goes last, so that a folder which has one is whole."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in (file_names.RESULT, *stale):
        (folder / name).unlink(missing_ok=True)
    for name in sorted(files, key=lambda name: name == file_names.RESULT):
        (folder / name).write_bytes(files[name])


def check_folder(folder: Path, kind: str) -> None:
    """The files of one kind of run must not be read as another's, or be mixed with them."""
    try:
        found = json.loads((folder / file_names.RESULT).read_bytes())
    except (OSError, ValueError):
        return
    if not isinstance(found, dict):
        return
    held = "machine" if "verdict" in found else str(found.get("kind"))
    if held in _HOLDINGS and held != kind:
        raise InputError(f"{folder} holds {_HOLDINGS[held]}, not {_HOLDINGS[kind]}")


def files_of(events: Events, settings: Spec, show: ShowProgress) -> dict[str, bytes]:
    from unifilar._data.spreadsheets import metrics_sheet

    files, points = {file_names.SPEC: settings.model_dump_json(indent=1).encode()}, []
    for event in events:
        match event:
            case Progress(stage, fraction):
                show(stage, fraction)
            case Point():
                points.append(event)
            case Artifact(name, content):
                files[name] = content
            case Finished(result):
                files[file_names.RESULT] = result.model_dump_json(indent=1).encode()
    return files | {file_names.METRICS: metrics_sheet(points).encode()}
