"""`unifilar preview`, `label` and `export`."""

from pathlib import Path
from typing import Any

from unifilar import InputError, Learned, Machine
from unifilar._core import USUAL_DISCOUNT, File, file_names
from unifilar._data import preview_file, reading_of, sheet
from unifilar._inspection import Heatmap, heatmap_sheet
from unifilar._machines import format_of, label_log, read_for, score_log
from unifilar_cli.terminal import say


def preview(file: Path, inputs: Path | None, reading: dict[str, Any]) -> None:
    found = preview_file(File.at(file), reading_of(reading), File.at(inputs) if inputs else None)
    say(f"Format: {found.format}")
    if found.environments:
        say(f"Environments: {found.environments.count:,}. Transitions: {found.steps:,}")
    elif found.states is None:
        say(f"Episodes: {found.episodes:,}, of which {found.endings:,} end. Steps: {found.steps:,}")
    else:
        say(f"States: {found.states:,}. Discount: {found.discount or 'not given'}")
    for title, names in (("Actions", found.actions), ("Symbols", found.symbols)):
        more = ", ..." * (names.count > len(names.commonest))
        say(
            f"{title}: {names.count:,}"
            + f" ({', '.join(names.commonest)}{more})" * (names.count > 0)
        )
    if found.numbers:
        say(f"Measurements in each observation: {found.numbers:,}")
    if found.columns:
        say("Columns: " + ", ".join(f"{c.name} ({c.role or 'unused'})" for c in found.columns))
    for step in found.first_steps:
        action = "" if step.action is None else f"{step.action} / "
        reward = f" (reward {step.reward:g})" if step.reward else ""
        say(f"  {step.episode}: {action}{step.observation}{reward}{', ends' * step.terminated}")
    _say_remarks(found.notes, found.warnings)


def _say_remarks(notes: list[str], warnings: list[str]) -> None:
    for line in (*(f"Note: {note}" for note in notes), *(f"Warning: {one}" for one in warnings)):
        say(line)


def label(
    source: Path, file: Path, inputs: Path | None, out: Path | None, reading: dict[str, Any]
) -> None:
    machine = _machine(source)
    recorded = read_for(machine, file, reading, inputs)
    if out is not None:
        _write(out, sheet(label_log(machine, recorded)), unless=(source, file, inputs))
    score = score_log(machine, recorded)
    say(f"Steps: {score.steps:,}, of which the machine cannot explain {score.unexplained:,}")
    if score.explained_loss is not None:
        say(f"Loss on the steps that it explains: {score.explained_loss:.4f} bits a step")
    if score.unseen:
        say(f"Never seen before: {', '.join(score.unseen)}")
    _say_remarks(score.notes, score.warnings)
    say("Add --out FILE.csv to keep each step's state." if out is None else f"Saved in {out}")


def export(source: Path, out: Path, discount: float | None) -> None:
    suffix = out.suffix.lower()
    if suffix == ".html":
        Learned.load(source).report(out)
    elif suffix == ".csv":
        _write(out, heatmap_sheet(_heatmap(source)), unless=(source,))
    else:
        if discount is None:
            discount = (
                Learned.load(source).result["discount"] if source.is_dir() else USUAL_DISCOUNT
            )
        _write(out, _machine(source).export(format_of(out), discount=discount), unless=(source,))
    say(f"Saved in {out}")


def _machine(source: Path) -> Machine:
    return Machine.load(source / file_names.MACHINE if source.is_dir() else source)


def _heatmap(source: Path) -> Heatmap:
    try:
        return Heatmap.model_validate_json(source.read_bytes())
    except (ValueError, IsADirectoryError):
        raise InputError("a CSV is made from a heatmap, such as bisimulation-reward.json") from None


def _write(out: Path, text: str, unless: tuple[Path | None, ...]) -> None:
    if out.exists() and any(path and out.samefile(path) for path in unless):
        raise InputError(f"{out} is an input; write to another file")
    out.write_text(text, "utf-8")
