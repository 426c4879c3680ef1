"""Every format that a machine can be written in."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from unifilar._core import InputError
from unifilar._data import Transducer, model_of
from unifilar._machines.exports import graphs
from unifilar._machines.exports.pomdp import pomdp
from unifilar._machines.exports.prism import prism

ExportName = Literal["json", "dot", "graphml", "mermaid", "prism", "pomdp"]


class Export(NamedTuple):
    suffixes: tuple[str, ...]
    # From a machine and a discount.
    write: Callable[[Transducer, float], str]


EXPORTS: dict[str, Export] = {
    "json": Export((".json",), lambda machine, _: machine.model_dump_json(indent=1) + "\n"),
    "dot": Export((".dot", ".gv"), lambda machine, _: graphs.dot(machine)),
    "graphml": Export((".graphml",), lambda machine, _: graphs.graphml(machine)),
    "mermaid": Export((".mmd", ".mermaid"), lambda machine, _: graphs.mermaid(machine)),
    "prism": Export((".prism", ".pm", ".nm"), lambda machine, _: prism(machine)),
    "pomdp": Export((".pomdp",), lambda machine, discount: pomdp(model_of(machine), discount)),
}


def export(machine: Transducer, name: str, discount: float) -> str:
    if name.lower() not in EXPORTS:
        raise InputError(f"there is no format {name!r}; the formats are {', '.join(EXPORTS)}")
    if not 0 <= discount <= 1:
        raise InputError(f"the discount must be from 0 to 1, not {discount}")
    return EXPORTS[name.lower()].write(machine, discount)


def format_of(path: Path) -> str:
    for name, (suffixes, _) in EXPORTS.items():
        if path.suffix.lower() in suffixes:
            return name
    endings = ", ".join(suffixes[0] for suffixes, _ in EXPORTS.values())
    raise InputError(f"{path.name} must end in one of {endings}")
