"""Any file that we can read, as a log or a model."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from unifilar._core import limits
from unifilar._core.errors import InputError
from unifilar._core.files import File, text_of
from unifilar._data.model import Model, model_of
from unifilar._data.raw import RawEpisodes
from unifilar._data.readers import cells
from unifilar._data.readers.arrays import read_arrays, unpack
from unifilar._data.readers.columns import assign, no_observation
from unifilar._data.readers.dot import read_dot
from unifilar._data.readers.options import Format, Reading
from unifilar._data.readers.pomdp import read_pomdp
from unifilar._data.readers.sequences import is_pautomac, read_pautomac, read_sequences
from unifilar._data.readers.table import read_table
from unifilar._machines.machine import parse_machine

_BY_SUFFIX: dict[str, Format] = {
    ".csv": "table",
    ".tsv": "table",
    ".parquet": "parquet",
    ".npz": "arrays",
    ".pomdp": "pomdp",
    ".dot": "dot",
    ".gv": "dot",
    ".json": "machine",
}
_BY_BEGINNING: dict[Format, bytes] = {
    "parquet": rb"\APAR1",
    "arrays": rb"\APK\x03\x04",
    "dot": rb"(?m)^\W{0,9}digraph\b",
    "machine": rb'\A[^{\w]*\{\s*"',
    "pomdp": rb"(?m)^[ \t]*(discount|states)[ \t]*:",
}
_MODELS = {"pomdp": read_pomdp, "dot": read_dot}


class Read(NamedTuple):
    format: Format
    source: RawEpisodes | Model


def read_file(
    file: File,
    reading: Reading,
    inputs: File | None = None,
    measured: Collection[str] | None = None,
) -> Read:
    """``inputs`` holds the actions of a sequence. For ``measured``, see ``read_table``."""
    try:
        kind = _format(file, reading)
        if inputs is not None and kind != "sequence":
            raise InputError("only a symbol sequence takes a file of inputs")
        return Read(kind, _source(kind, file, reading, inputs, measured))
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None


def _format(file: File, reading: Reading) -> Format:
    if reading.format != "auto":
        return reading.format
    if kind := _BY_SUFFIX.get(Path(file.name).suffix.lower()):
        return kind
    for kind, beginning in _BY_BEGINNING.items():
        if re.search(beginning, file.content[:10_000]):
            return kind
    text = text_of(file)
    if reading.observation or (reading.split == "auto" and cells.find_header(text, reading)):
        return "table"
    return "pautomac" if reading.split == "auto" and is_pautomac(text) else "sequence"


def _source(
    kind: Format,
    file: File,
    reading: Reading,
    inputs: File | None,
    measured: Collection[str] | None,
) -> RawEpisodes | Model:
    match kind:
        case "transitions":
            raise InputError("it is a transition table, for finding causal features")
        case "arrays":
            return read_arrays(unpack(file.content), reading)
        case "parquet":
            return read_table(cells.cells_of_parquet(file.content), reading, measured)
        case "table":
            return read_table(_cells(text_of(file), reading), reading, measured)
        case "sequence":
            return read_sequences(
                text_of(file), inputs and text_of(inputs, "the file of inputs"), reading
            )
        case "pautomac":
            return read_pautomac(text_of(file))
        case "machine":
            return model_of(parse_machine(text_of(file)))
    if len(file.content) > limits.MAX_MODEL_BYTES:
        raise InputError(
            f"it is larger than the limit on a model, {limits.MAX_MODEL_BYTES:,} bytes"
        )
    return _MODELS[kind](text_of(file))


def _cells(text: str, reading: Reading) -> cells.Cells:
    header = cells.find_header(text, reading)
    if header is None:
        names = cells.likely_header(text)
        # This names a column that was asked for and is not there.
        assign(names, reading)
        raise InputError(no_observation(names))
    return cells.cells_of_text(text, header)
