"""Runs in this process."""

import os
from pathlib import Path

from unifilar import InputError, Machine
from unifilar._episodes.log import Log
from unifilar._pipelines.events import Artifact, Events, Finished, Point, Progress
from unifilar._specs.result import ENCODER_FILE, MACHINE_FILE, RESULT_FILE, heatmap_file
from unifilar._specs.run import Learning, RunSpec
from unifilar_cli.terminal import list_transitions, progress_bar, say, summarise


def run_spec(spec: RunSpec, out: Path | None, device: str, encoder: Path | None) -> None:
    if spec.encoder.from_run and encoder is None:
        raise InputError("encoder.from_run names a run of a service; here, use --encoder FOLDER")
    saved = _saved_encoder(encoder)
    from unifilar._pipelines.machine_run import run_in_environment

    _follow(run_in_environment(spec, device, saved), spec, out)


def run_log(
    log: Log, settings: Learning, out: Path | None, device: str, encoder: Path | None
) -> None:
    saved = _saved_encoder(encoder)
    from unifilar._pipelines.machine_run import run_on_log

    _follow(run_on_log(log, settings, device, saved), settings, out)


def _saved_encoder(folder: Path | None) -> bytes | None:
    if folder is None:
        return None
    if not (folder / ENCODER_FILE).is_file():
        raise InputError(f"{folder} holds no {ENCODER_FILE}")
    return (folder / ENCODER_FILE).read_bytes()


def _follow(events: Events, settings: Learning, out: Path | None) -> None:
    """Files are written only at the end, so a run that fails leaves an earlier one whole."""
    if out is not None:
        out.mkdir(parents=True, exist_ok=True)
        if not os.access(out, os.W_OK):
            raise InputError(f"cannot write to {out}")
    files = {"spec.json": settings.model_dump_json(indent=1).encode()}
    curves = "name,step,value\n"
    with progress_bar() as show:
        for event in events:
            match event:
                case Progress(stage, fraction):
                    show(stage, fraction)
                case Point(name, step, value):
                    curves += f"{name},{step},{value}\n"
                case Artifact(name, content):
                    files[name] = content
                case Finished():
                    result = event.result
    files |= {
        "metrics.csv": curves.encode(),
        RESULT_FILE: result.model_dump_json(indent=1).encode(),
    }
    if out is not None:
        # An earlier run's heatmap must not pass for one that this run omitted.
        for name in (heatmap_file("reward"), heatmap_file("predictive")):
            (out / name).unlink(missing_ok=True)
        for name, content in files.items():
            (out / name).write_bytes(content)
    summarise(result)
    list_transitions(Machine.model_validate_json(files[MACHINE_FILE]))
    say("Add --out FOLDER to keep the machine." if out is None else f"Saved in {out}")
