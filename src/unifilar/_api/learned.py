"""What ``unifilar.learn`` returns."""

import json
from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import polars as pl

from unifilar._api.running import notes_of, warnings_of
from unifilar._core import InputError, file_names
from unifilar._data import figures_frame
from unifilar._learning import Result, report, stated, summary_html
from unifilar._machines import Generator, Machine, drawing, parse_generator, parse_machine
from unifilar._runs import KINDS, check_folder, save_files

_NEEDED = (
    file_names.MACHINE,
    file_names.RESULT,
    file_names.SPEC,
    file_names.METRICS,
)


class Learned:
    """A finished run. Get one from ``unifilar.learn`` or ``Learned.load``."""

    def __init__(self, _files: Mapping[str, bytes], /) -> None:
        self._files = dict(_files)

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Open a folder that ``save`` or ``--out`` wrote."""
        check_folder(Path(folder), "machine")
        paths = [Path(folder, name) for name in (*_NEEDED, *KINDS["machine"].optional_files)]
        files = {path.name: path.read_bytes() for path in paths if path.is_file()}
        if missing := [name for name in _NEEDED if name not in files]:
            raise InputError(f"{folder} holds no {missing[0]}")
        return cls(files)

    @cached_property
    def machine(self) -> Machine:
        return parse_machine(self._files[file_names.MACHINE])

    @cached_property
    def generator(self) -> Generator | None:
        """The hidden model, where the verdict recommends it over the machine."""
        content = self._files.get(file_names.GENERATOR)
        return None if content is None else parse_generator(content)

    @property
    def result(self) -> dict[str, Any]:
        """As in ``result.json``."""
        result: dict[str, Any] = json.loads(self._files[file_names.RESULT])
        return result

    @property
    def figures(self) -> pl.DataFrame:
        """As the page and the report state them: each with its qualifier and its settings."""
        return figures_frame(stated(Result.model_validate(self.result)))

    @property
    def warnings(self) -> list[str]:
        """The verdict's reasons for doubt. Read them before trusting the machine."""
        return warnings_of(self.result)

    @property
    def notes(self) -> list[str]:
        """What was assumed in reading the log."""
        return notes_of(self.result)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the machine, the result and the rest into a folder."""
        save_files(self._files, Path(folder), "machine")

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML file."""
        Path(path).write_text(report(self._files), "utf-8")

    def __repr__(self) -> str:
        return f"<Learned: {len(self.machine.states)} states, {len(self.warnings)} warnings>"

    def _repr_html_(self) -> str:
        return summary_html(Result.model_validate(self.result)) + drawing(self.machine)


def file_of(learned: Learned, name: str) -> bytes:
    if name not in learned._files:
        raise InputError(f"this run has no {name}")
    return learned._files[name]
