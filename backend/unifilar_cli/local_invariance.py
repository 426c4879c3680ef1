"""Invariant prediction in this process."""

from pathlib import Path

from unifilar._environments.registered import enabled_ids
from unifilar._invariance.transitions import Transitions
from unifilar._specs.file_names import FAMILY_FILE, REPRESENTATION_FILE, RESULT_FILE
from unifilar._specs.invariance import Search
from unifilar._specs.invariance_result import InvarianceResult
from unifilar._specs.misa import MisaResult, MisaSpec
from unifilar._usage.features import search_in
from unifilar._usage.learned import files_of, save_files
from unifilar._usage.progress import progress_bar
from unifilar_cli.local import prepare
from unifilar_cli.terminal import say, summarise_features, summarise_misa
from unifilar_store.settings import Settings


def run_search(settings: Search, data: Transitions | None, out: Path | None) -> None:
    prepare(out, "invariance")
    found = search_in(settings, data)
    if out is not None:
        found.save(out)
    summarise_features(InvarianceResult.model_validate(found.result))
    say("Add --out FOLDER to keep the evidence." if out is None else f"Saved in {out}")


def run_misa(spec: MisaSpec, out: Path | None, device: str) -> None:
    from unifilar._misa.source import source_of
    from unifilar._pipelines.misa_run import run

    prepare(out, "misa")
    if spec.environment.kind == "gymnasium":
        enabled_ids(Settings().enabled_packages)
    with progress_bar() as show:
        files = files_of(run(source_of(spec), spec, device), spec, show)
    if out is not None:
        save_files(files, out, stale=[FAMILY_FILE] if (out / REPRESENTATION_FILE).exists() else [])
    summarise_misa(MisaResult.model_validate_json(files[RESULT_FILE]))
    say("Add --out FOLDER to keep the encoder." if out is None else f"Saved in {out}")
