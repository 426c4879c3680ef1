"""Runs in this process."""

import os
from pathlib import Path

from unifilar import InputError
from unifilar._api.learned import Learned, check_folder, files_of, result_of
from unifilar._causal.narrowing import narrowed
from unifilar._core import file_names
from unifilar._core.events import Events
from unifilar._data.model import Model
from unifilar._data.raw import RawEpisodes
from unifilar._envs.base import Environment
from unifilar._envs.registered import Registered, enabled_ids
from unifilar._learning.spec import LearningSettings, RunSpec
from unifilar._runs.progress import progress_bar
from unifilar_cli.terminal import list_transitions, say, summarise
from unifilar_store.settings import Settings


def run_spec(spec: RunSpec, out: Path | None, device: str, encoder: Path | None) -> None:
    import unifilar._learning.run as machine_run

    if spec.encoder.from_run and encoder is None:
        raise InputError("encoder.from_run names a run of a service; here, use --encoder FOLDER")
    if isinstance(spec.environment, Registered):
        enabled_ids(Settings().enabled_packages)
    saved = _saved_encoder(encoder)

    def learn(ready: RunSpec) -> Events:
        return machine_run.run(ready.environment.build(ready.seed), ready, device, saved)

    _run(narrowed(spec, learn), spec, out)


def run_source(
    source: RawEpisodes | Model | Environment,
    settings: LearningSettings,
    out: Path | None,
    device: str,
    encoder: Path | None,
) -> None:
    import unifilar._learning.run as machine_run

    _run(machine_run.run(source, settings, device, _saved_encoder(encoder)), settings, out)


def _run(events: Events, settings: LearningSettings, out: Path | None) -> None:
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
    if not (folder / file_names.ENCODER).is_file():
        raise InputError(f"{folder} holds no {file_names.ENCODER}")
    return (folder / file_names.ENCODER).read_bytes()
