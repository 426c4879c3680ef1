"""Invariant prediction in this process."""

from pathlib import Path

from unifilar._api.features import search_in
from unifilar._api.learned import files_of, save_files
from unifilar._causal.icp.result import InvarianceResult
from unifilar._causal.icp.spec import IcpSettings
from unifilar._causal.misa.spec import MisaResult, MisaSpec
from unifilar._core import file_names
from unifilar._data.transitions import Transitions
from unifilar._envs.registered import enabled_ids
from unifilar._runs.progress import progress_bar
from unifilar_cli.local import prepare
from unifilar_cli.terminal import say, summarise_features, summarise_misa
from unifilar_store.settings import Settings


def run_search(settings: IcpSettings, data: Transitions | None, out: Path | None) -> None:
    prepare(out, "invariance")
    found = search_in(settings, data)
    if out is not None:
        found.save(out)
    summarise_features(InvarianceResult.model_validate(found.result))
    say("Add --out FOLDER to keep the evidence." if out is None else f"Saved in {out}")


def run_misa(spec: MisaSpec, out: Path | None, device: str) -> None:
    from unifilar._causal.misa.run import run
    from unifilar._causal.misa.source import source_of

    prepare(out, "misa")
    if spec.environment.kind == "gymnasium":
        enabled_ids(Settings().enabled_packages)
    with progress_bar() as show:
        files = files_of(run(source_of(spec), spec, device), spec, show)
    if out is not None:
        save_files(
            files,
            out,
            stale=[file_names.FAMILY] if (out / file_names.REPRESENTATION).exists() else [],
        )
    summarise_misa(MisaResult.model_validate_json(files[file_names.RESULT]))
    say("Add --out FOLDER to keep the encoder." if out is None else f"Saved in {out}")
