"""The kinds of run, and the one way to execute a spec."""

from unifilar._runs.execution import execute, preload
from unifilar._runs.folders import ShowProgress, check_folder, save_files
from unifilar._runs.kind import Resources
from unifilar._runs.local import Listener, run_here, stated_result, summary_lines
from unifilar._runs.progress import progress_bar
from unifilar._runs.registry import (
    KINDS,
    PRESETS,
    AnyResult,
    AnyRunSpec,
    AnySpec,
    PresetKind,
    parse_run,
    preset,
)
from unifilar._runs.requests import RunRequest, learner_name, load_request

__all__ = [
    "KINDS",
    "PRESETS",
    "AnyResult",
    "AnyRunSpec",
    "AnySpec",
    "Listener",
    "PresetKind",
    "Resources",
    "RunRequest",
    "ShowProgress",
    "check_folder",
    "execute",
    "learner_name",
    "load_request",
    "parse_run",
    "preload",
    "preset",
    "progress_bar",
    "run_here",
    "save_files",
    "stated_result",
    "summary_lines",
]
