"""Every format that a machine or a generator can be written in."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from unifilar._core import InputError
from unifilar._data import Transducer, model_of
from unifilar._machines.exports import graphs
from unifilar._machines.exports.excerpt import Excerpt, excerpt_of, names_of
from unifilar._machines.exports.page import Page, page_of
from unifilar._machines.exports.pictures import picture
from unifilar._machines.exports.pomdp import pomdp
from unifilar._machines.exports.prism import prism
from unifilar._machines.exports.tikz import tikz

ExportName = Literal[
    "json", "dot", "graphml", "mermaid", "prism", "pomdp", "svg", "pdf", "png", "tikz"
]


class ExportOptions(NamedTuple):
    discount: float
    share: float | None
    names: bool | None


class Export(NamedTuple):
    suffixes: tuple[str, ...]
    write: Callable[[Transducer, ExportOptions], str | bytes]
    # Only a drawing may leave some of the machine out.
    draws: bool = False
    media_type: str = "text/plain"


def _excerpt(machine: Transducer, how: ExportOptions) -> Excerpt:
    return excerpt_of(machine, how.share, names_of(machine) if how.names else None)


def _mermaid(machine: Transducer, how: ExportOptions) -> str:
    return graphs.mermaid(machine, how.share, names_of(machine) if how.names else None)


def _page(machine: Transducer, how: ExportOptions) -> Page:
    return page_of(machine, how.share, named=how.names is not False)


EXPORTS: dict[str, Export] = {
    "json": Export((".json",), lambda machine, _: machine.model_dump_json(indent=1) + "\n"),
    "dot": Export((".dot", ".gv"), lambda *given: graphs.dot(_excerpt(*given)), True),
    "graphml": Export((".graphml",), lambda machine, _: graphs.graphml(machine)),
    "mermaid": Export((".mmd", ".mermaid"), _mermaid, True),
    "prism": Export((".prism", ".pm", ".nm"), lambda machine, _: prism(machine)),
    "pomdp": Export((".pomdp",), lambda machine, how: pomdp(model_of(machine), how.discount)),
    "svg": Export(
        (".svg",), lambda *given: picture(_page(*given), "svg").decode(), True, "image/svg+xml"
    ),
    "pdf": Export((".pdf",), lambda *given: picture(_page(*given), "pdf"), True, "application/pdf"),
    "png": Export((".png",), lambda *given: picture(_page(*given), "png"), True, "image/png"),
    "tikz": Export((".tikz", ".tex"), lambda *given: tikz(_page(*given)), True),
}


def export(machine: Transducer, name: str, how: ExportOptions) -> str | bytes:
    if name.lower() not in EXPORTS:
        raise InputError(f"there is no format {name!r}; the formats are {', '.join(EXPORTS)}")
    if not 0 <= how.discount <= 1:
        raise InputError(f"the discount must be from 0 to 1, not {how.discount}")
    if how.share is not None and not 0 < how.share <= 1:
        raise InputError(f"the share must be above 0 and at most 1, not {how.share}")
    if not EXPORTS[name.lower()].draws and (how.share is not None or how.names):
        raise InputError(f"a share and names are for drawings, and {name} holds the whole model")
    return EXPORTS[name.lower()].write(machine, how)


def format_of(path: Path) -> str:
    for name, one in EXPORTS.items():
        if path.suffix.lower() in one.suffixes:
            return name
    endings = ", ".join(one.suffixes[0] for one in EXPORTS.values())
    raise InputError(f"{path.name} must end in one of {endings}")
