"""Runs in this process."""

import os
from pathlib import Path

from unifilar import InputError
from unifilar._environments.base import Environment
from unifilar._environments.model import Model
from unifilar._environments.registered import Registered, enabled_ids
from unifilar._episodes.recorded import Recorded
from unifilar._pipelines.events import Events
from unifilar._pipelines.narrowing import narrowed
from unifilar._specs.file_names import ENCODER_FILE
from unifilar._specs.run import Learning, RunSpec
from unifilar._usage.learned import Learned, check_folder, files_of, result_of
from unifilar._usage.progress import progress_bar
from unifilar_cli.terminal import list_transitions, say, summarise
from unifilar_store.settings import Settings


def run_spec(spec: RunSpec, out: Path | None, device: str, encoder: Path | None) -> None:
    from unifilar._pipelines import machine_run

    if spec.encoder.from_run and encoder is None:
        raise InputError("encoder.from_run names a run of a service; here, use --encoder FOLDER")
    if isinstance(spec.environment, Registered):
        enabled_ids(Settings().enabled_packages)
    saved = _saved_encoder(encoder)

    def learn(ready: RunSpec) -> Events:
        return machine_run.run(ready.environment.build(ready.seed), ready, device, saved)

    _run(narrowed(spec, learn), spec, out)


def run_source(
    source: Recorded | Model | Environment,
    settings: Learning,
    out: Path | None,
    device: str,
    encoder: Path | None,
) -> None:
    from unifilar._pipelines import machine_run

    _run(machine_run.run(source, settings, device, _saved_encoder(encoder)), settings, out)


def _run(events: Events, settings: Learning, out: Path | None) -> None:
    """Files are written only at the end, so a run that fails leaves an earlier one whole."""
    prepare(out, "machine")
    with progress_bar() as show:
        learned = Learned(files_of(events, settings, show))
    if out is not None:
        learned.save(out)
    summarise(result_of(learned))
    list_transitions(learned.machine)
    say("Add --out FOLDER to keep the machine." if out is None else f"Saved in {out}")


def prepare(out: Path | None, kind: str) -> None:
    """Before the work, so that none of it is lost to a folder that cannot be written."""
    if out is not None:
        check_folder(out, kind)
        out.mkdir(parents=True, exist_ok=True)
        if not os.access(out, os.W_OK):
            raise InputError(f"cannot write to {out}")


def _saved_encoder(folder: Path | None) -> bytes | None:
    if folder is None:
        return None
    if not (folder / ENCODER_FILE).is_file():
        raise InputError(f"{folder} holds no {ENCODER_FILE}")
    return (folder / ENCODER_FILE).read_bytes()
