"""Any file that we can read, as a log or a model."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from unifilar._core import File, InputError, text_of
from unifilar._data.model import Model
from unifilar._data.raw import RawEpisodes
from unifilar._data.readers import cells
from unifilar._data.readers.options import Reading, ReadRequest
from unifilar._data.readers.registry import READERS, Format
from unifilar._data.readers.sequences import is_pautomac


class Read(NamedTuple):
    format: Format
    source: RawEpisodes | Model


def read_file(
    file: File,
    reading: Reading,
    inputs: File | None = None,
    measured: Collection[str] | None = None,
) -> Read:
    try:
        kind = _format(file, reading)
        if inputs is not None and kind != "sequence":
            raise InputError("only a symbol sequence takes a file of inputs")
        if kind == "transitions":
            raise InputError("it is a transition table, for finding causal features")
        return Read(kind, READERS[kind].read.load()(ReadRequest(file, reading, inputs, measured)))
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None


def _format(file: File, reading: Reading) -> Format:
    if reading.format != "auto":
        return reading.format
    for kind, reader in READERS.items():
        if Path(file.name).suffix.lower() in reader.suffixes:
            return kind
    for kind, reader in READERS.items():
        if reader.signature and re.search(reader.signature, file.content[:10_000]):
            return kind
    text = text_of(file)
    if reading.observation or (reading.split == "auto" and cells.find_header(text, reading)):
        return "table"
    return "pautomac" if reading.split == "auto" and is_pautomac(text) else "sequence"
