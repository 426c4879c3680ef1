"""Runs and experiments in this process, kept in a folder so that they resume."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, get_args

from unifilar._core import StatedResult, explained, file_names
from unifilar._envs import is_environment
from unifilar._experiments import (
    ExperimentResult,
    ExperimentSpec,
    Row,
    SeedOutcome,
    TableFormat,
    aligned_table,
    bands_of,
    result_of,
    table_of,
    table_text,
)
from unifilar._runs.execution import execute
from unifilar._runs.fingerprints import fingerprint_of
from unifilar._runs.folders import ShowProgress, files_of, prepare_folder, save_files
from unifilar._runs.registry import KINDS
from unifilar._runs.requests import RunRequest

_CHECKPOINTS, _FINGERPRINT = "checkpoint", "environment.hash"


class Listener:
    """Hears what the caller may want to show. The library itself prints nothing."""

    def __init__(self, show: ShowProgress = lambda stage, fraction: None) -> None:
        self.show = show

    def failed(self, run: str, error: Exception) -> None:
        """One run of an experiment. The rest go on."""

    def assumed(self, message: str) -> None:
        pass


def run_here(request: RunRequest, out: Path | None, listener: Listener) -> dict[str, bytes]:
    """Returns its files. They are written at the end, so a failure leaves an earlier run whole."""
    spec, resources = request.spec, request.resources
    if out is not None:
        prepare_folder(out, spec.kind)
        resources = replace(resources, checkpoints=out / _CHECKPOINTS)
        resumes = "checkpoint_seconds" in type(spec).model_fields
        if resumes and resources.source is not None and resources.fingerprint is None:
            resources = replace(resources, fingerprint=fingerprint_of(resources.source))
    if spec.kind == "experiment":
        files = _experiment(request, out, listener)
    else:
        files = files_of(execute(spec, resources), spec, listener.show)
    if out is not None:
        (out / _FINGERPRINT).unlink(missing_ok=True)
        save_files(files, out, spec.kind)
        if resources.fingerprint is not None:
            (out / _FINGERPRINT).write_text(resources.fingerprint)
        _remove_checkpoint(out / _CHECKPOINTS)
    return files


def _experiment(request: RunRequest, out: Path | None, listener: Listener) -> dict[str, bytes]:
    """One run after another, each saved as it ends."""
    spec: ExperimentSpec = request.spec
    arms, outcomes, unsure = spec.arms(), list[SeedOutcome](), set[str]()
    waiting = [(number, seed) for seed in spec.seed_list for number in range(len(arms))]
    fingerprint = cache(lambda name: fingerprint_of(request.own.get(name, name)))
    for number, seed in waiting:
        listener.show("Running the experiment", len(outcomes) / len(waiting))
        arm, folder = arms[number], out and out / "runs" / f"variant-{number}-seed-{seed}"
        run = request.of_arm(arm, seed)
        try:
            if folder and arm.source is not None:
                run = replace(
                    run, resources=replace(run.resources, fingerprint=fingerprint(arm.source))
                )
            result = folder and _finished(run, folder)
            if result and is_environment(run.resources.source):
                unsure.add(str(arm.source))
            content = result or run_here(run, folder, Listener())[file_names.RESULT]
            outcomes.append(
                SeedOutcome(number, seed, "succeeded", result_of(arm, json.loads(content)))
            )
        except Exception as error:  # One seed's failure is a result.
            listener.failed(f"{run.spec.name}, seed {seed}", error)
            outcomes.append(SeedOutcome(number, seed, "failed", None, explained(error)))
    if unsure:
        listener.assumed(
            f"Finished runs in {out} were kept, taking {', '.join(sorted(unsure))} to be "
            "unchanged, as far as random play can tell. If not, choose another folder."
        )
    summary = ExperimentResult(table=table_of(arms, outcomes), curves=bands_of(arms, outcomes))
    texts = {f"table.{end}": table_text(summary.table, end) for end in get_args(TableFormat)}
    texts[file_names.RESULT] = summary.model_dump_json(indent=1)
    texts[file_names.SPEC] = spec.model_dump_json(indent=1)
    return {name: text.encode() for name, text in texts.items()}


def _finished(run: RunRequest, folder: Path) -> bytes | None:
    """The result of an earlier call for this very run. A caller's learner may have changed."""
    with suppress(FileNotFoundError, ValueError):
        same = (
            type(run.spec).model_validate_json((folder / file_names.SPEC).read_bytes()) == run.spec
        )
        if run.resources.fingerprint is not None:
            same &= (folder / _FINGERPRINT).read_text() == run.resources.fingerprint
        if same and run.resources.learner is None:
            result = (folder / file_names.RESULT).read_bytes()
            KINDS[run.spec.kind].result.model_validate_json(result)
            return result
    return None


def _remove_checkpoint(folder: Path) -> None:
    """Any other file there is the user's."""
    for path in folder.glob(f"{file_names.CHECKPOINT_PREFIX}*"):
        path.unlink()
    with suppress(OSError):
        folder.rmdir()


def summary_lines(kind: str, result: Any) -> Iterable[str]:
    """A few lines, from what ``result.json`` holds."""
    if kind == "experiment":
        return aligned_table([Row.model_validate(row) for row in result["table"]])
    return KINDS[kind].summarise(KINDS[kind].result.model_validate(result))


def stated_result(kind: str, result: Any) -> StatedResult | None:
    """From what ``result.json`` holds. An experiment has its table instead."""
    found = KINDS.get(kind)
    return found.state(found.result.model_validate(result)) if found and found.state else None
