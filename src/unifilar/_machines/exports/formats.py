"""The registry of export formats, and the function that writes a model in any of them."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple

from unifilar._core import InputError
from unifilar._data import Transducer, fold_in_backoff, list_actions, list_observations
from unifilar._machines.exports.fonts import Fonts, select_fonts
from unifilar._machines.exports.graphs import format_dot, format_graphml, format_mermaid
from unifilar._machines.exports.images import render_image
from unifilar._machines.exports.layout import lay_out_figure
from unifilar._machines.exports.pomdp import export_pomdp
from unifilar._machines.exports.prism import format_prism
from unifilar._machines.exports.subgraph import StateNames, make_subgraph
from unifilar._machines.exports.tikz import format_tikz

ExportName = Literal[
    "json", "dot", "graphml", "mermaid", "prism", "pomdp", "svg", "pdf", "png", "tikz"
]


class ExportOptions(NamedTuple):
    """The options of `Machine.export`."""

    discount: float
    share: float | None
    names: StateNames


class ExportFormat(NamedTuple):
    """How to write one format. The first of its file extensions is the usual one."""

    suffixes: tuple[str, ...]
    write: Callable[[Transducer, ExportOptions], str | bytes]
    # Only a drawing may leave out part of the model, or name its states.
    is_drawing: bool = False
    media_type: str = "text/plain"


def _write_dot(model: Transducer, options: ExportOptions) -> str:
    return format_dot(make_subgraph(model, options.names, options.share).cover(options.share or 1))


def _write_mermaid(model: Transducer, options: ExportOptions) -> str:
    return format_mermaid(make_subgraph(model, options.names, options.share), options.share)


def _write_figure(format: str, model: Transducer, options: ExportOptions) -> str | bytes:
    """Lay the model out on a page, and return it as "svg", "pdf", "png" or "tikz"."""
    graph = make_subgraph(model, options.names, options.share, is_figure=True)
    has_own_names = model.emissions or isinstance(options.names, dict)
    readings = [line for lines in graph.names.values() for line in lines if has_own_names]
    texts = filter(None, [*list_actions(model), *list_observations(model), *readings])
    fonts = Fonts() if format == "tikz" else select_fonts(texts, format)
    layout = lay_out_figure(graph, options.share, fonts)
    if format == "tikz":
        return format_tikz(layout)
    image = render_image(layout, format, fonts)
    return image.decode() if format == "svg" else image


EXPORT_FORMATS: dict[str, ExportFormat] = {
    "json": ExportFormat((".json",), lambda model, _: model.model_dump_json(indent=1) + "\n"),
    "dot": ExportFormat((".dot", ".gv"), _write_dot, True),
    "graphml": ExportFormat((".graphml",), lambda model, _: format_graphml(model)),
    "mermaid": ExportFormat((".mmd", ".mermaid"), _write_mermaid, True),
    "prism": ExportFormat((".prism", ".pm", ".nm"), lambda model, _: format_prism(model)),
    "pomdp": ExportFormat(
        (".pomdp",), lambda model, options: export_pomdp(model, options.discount)
    ),
    "svg": ExportFormat((".svg",), partial(_write_figure, "svg"), True, "image/svg+xml"),
    "pdf": ExportFormat((".pdf",), partial(_write_figure, "pdf"), True, "application/pdf"),
    "png": ExportFormat((".png",), partial(_write_figure, "png"), True, "image/png"),
    "tikz": ExportFormat((".tikz", ".tex"), partial(_write_figure, "tikz"), True),
}


def export_model(
    model: Transducer, target: str | PathLike[str], options: ExportOptions
) -> str | bytes | None:
    """Return the model in a named format, or write it to a file. See `Machine.export`."""
    path = Path(target)
    is_file = bool(path.suffix) or not isinstance(target, str)
    name = infer_export_format(path) if is_file else str(target)
    if (format := EXPORT_FORMATS.get(name.lower())) is None:
        raise InputError(f"The format {name!r} is not one of {', '.join(EXPORT_FORMATS)}.")
    if not 0 <= options.discount <= 1:
        raise InputError(f"The discount must be from 0 to 1, not {options.discount}.")
    if options.share is not None and not 0 < options.share <= 1:
        raise InputError(f"The share must be above 0 and at most 1, not {options.share}.")
    if not format.is_drawing and (options.share is not None or options.names):
        raise InputError(f"The options share and names are for drawings, and {name} is not one.")
    content = format.write(fold_in_backoff(model) if format.is_drawing else model, options)
    if not is_file:
        return content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return None


def infer_export_format(path: Path) -> str:
    """Return the name of the format that the file's extension stands for."""
    for name, format in EXPORT_FORMATS.items():
        if path.suffix.lower() in format.suffixes:
            return name
    suffixes = ", ".join(format.suffixes[0] for format in EXPORT_FORMATS.values())
    raise InputError(f"The file name {path.name} must end in one of {suffixes}.")
