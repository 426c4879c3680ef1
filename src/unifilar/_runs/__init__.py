"""The kinds of run, and the execution of a spec, either as events or into an output folder."""

from unifilar._runs.durations import estimate_duration
from unifilar._runs.execution import execute, preload
from unifilar._runs.folders import check_folder_kind, save_files, slugify
from unifilar._runs.kind import Resources
from unifilar._runs.local import RunListener, run_in_process
from unifilar._runs.monitoring import MetricsCallback, Monitoring
from unifilar._runs.progress import ProgressCallback, progress_bar
from unifilar._runs.registry import (
    KINDS,
    PRESETS,
    AnyResult,
    AnyRunSpec,
    AnySpec,
    PresetKind,
    format_result,
    load_preset,
    parse_run_spec,
    summary_lines,
)
from unifilar._runs.requests import RunRequest, custom_learner_name, load_request
