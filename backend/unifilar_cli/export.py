"""The command `unifilar export`, and the loading and writing of files that other commands share."""

from pathlib import Path
from typing import Any

from unifilar import Generator, InputError, Learned, Machine
from unifilar._core import file_names
from unifilar._data import format_safe_csv
from unifilar._inspection import Heatmap, compute_heatmap, heatmap_to_csv
from unifilar._machines import DEFAULT_CONTROLLER_NODES, infer_export_format, load_model
from unifilar_cli.terminal import echo

_RUN_INPUTS = (
    file_names.POLICY,
    file_names.MACHINE,
    file_names.GENERATOR,
    file_names.RESULT,
    file_names.SPEC,
)


def export(
    source: Path,
    out: Path,
    discount: float | None,
    share: float | None,
    names: bool | None,
    metric: Any = None,
) -> None:
    """Write a model, report, table of figures or heatmap, in the format of `out`'s extension."""
    suffix = out.suffix.lower()
    if metric is not None:
        if suffix != ".csv":
            raise InputError("The option --metric needs a file whose name ends in .csv.")
        model = load_recommended_model(source)
        heatmap = compute_heatmap(model, model.discount if discount is None else discount, metric)
        inputs = source, source / file_names.METRICS if source.is_dir() else None
        write_file(out, heatmap_to_csv(heatmap), inputs)
    elif suffix == ".html":
        Learned.load(source).report(out)
    elif suffix == ".csv" and source.is_dir():
        write_file(
            out,
            format_safe_csv(Learned.load(source).figures),
            inputs=(source / file_names.METRICS,),
        )
    elif suffix == ".csv":
        write_file(out, heatmap_to_csv(_load_heatmap(source)), inputs=(source,))
    else:
        if discount is None and source.is_dir():
            discount = Learned.load(source).result["discount"]
        write_file(
            out,
            load_recommended_model(source).export(
                infer_export_format(out), discount=discount, share=share, names=names
            ),
            inputs=(source,),
        )
    echo(f"Saved in {out}")


def write_controller(source: Path, out: Path, max_nodes: int | None) -> None:
    """Write a run's policy as a finite-state controller, and say what the reduction costs."""
    if not source.is_dir():
        raise InputError("A controller is made from a run's policy, so give the run's folder.")
    format_name, learned = infer_export_format(out), Learned.load(source)
    controller = learned.controller(DEFAULT_CONTROLLER_NODES if max_nodes is None else max_nodes)
    inputs = tuple(source / name for name in _RUN_INPUTS)
    write_file(out, controller.export(format_name), inputs)
    echo(controller.summary)
    echo(f"Saved in {out}")


def load_recommended_model(source: Path) -> Machine | Generator:
    """Load a model's file, or the recommended model of a run's folder."""
    if source.is_dir():
        recommended = source / file_names.GENERATOR
        source = recommended if recommended.is_file() else source / file_names.MACHINE
    return load_model(source)


def _load_heatmap(source: Path) -> Heatmap:
    try:
        return Heatmap.model_validate_json(source.read_bytes())
    except ValueError:
        raise InputError(
            "A CSV export needs a run's folder, or a heatmap such as bisimulation-reward.json. "
            "For the distances between a model's states, add --metric."
        ) from None


def write_file(out: Path, content: str | bytes, inputs: tuple[Path | None, ...]) -> None:
    """Write an output file, unless that would overwrite one of the command's inputs."""
    check_not_an_input(out, inputs)
    out.write_bytes(content.encode() if isinstance(content, str) else content)


def check_not_an_input(out: Path, inputs: tuple[Path | None, ...]) -> None:
    """Raise `InputError` if the output path is the same file as one of the inputs."""
    if out.exists() and any(path and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is an input. Write to another file.")
