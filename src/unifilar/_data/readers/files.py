"""Any file that we can read, as a log or a model."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from unifilar._core import File, InputError
from unifilar._data.model import Model
from unifilar._data.raw import RawEpisodes
from unifilar._data.readers.archives import unzipped
from unifilar._data.readers.cells import Cells
from unifilar._data.readers.counting import check_symbols
from unifilar._data.readers.delimited import find_header
from unifilar._data.readers.options import Reading, ReadRequest
from unifilar._data.readers.registry import READERS, Format
from unifilar._data.readers.table import read_table
from unifilar._data.readers.unread import check_readable

_BEGINNING = 10_000
# Characters that are enough to find a header, and most texts of too many steps.
_COUNTED = 30_000_000


class Read(NamedTuple):
    format: Format
    source: RawEpisodes | Model


def read_file(
    file: File,
    reading: Reading,
    inputs: File | None = None,
    measured: Collection[str] | None = None,
) -> Read:
    with naming(file):
        if reading.format == "transitions":
            raise InputError("it is a transition table, for finding causal features")
        kind, content = opened(file, reading, inputs, measured)
        if isinstance(content, Model):
            return Read(kind, content)
        return Read(kind, as_log(content, reading, measured, kind))


@contextmanager
def naming(file: File) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{file.name}: {error}") from None


def opened(
    file: File,
    reading: Reading,
    inputs: File | None = None,
    measured: Collection[str] | None = None,
) -> tuple[Format, RawEpisodes | Model | Cells]:
    request = ReadRequest(unzipped(file), reading, inputs and unzipped(inputs), measured)
    kind = _format(request)
    if inputs is not None and kind != "sequence":
        raise InputError("only a symbol sequence takes a file of inputs")
    return kind, READERS[kind].read.load()(request)


def as_log(
    content: RawEpisodes | Cells,
    reading: Reading,
    measured: Collection[str] | None = None,
    kind: Format | None = None,
) -> RawEpisodes:
    """With the options that were given, beside those that were worked out."""
    log = read_table(content, reading, measured) if isinstance(content, Cells) else content
    for option, done in (("true_state", log.true_states is not None), ("pause", log.columns)):
        if getattr(reading, option) is not None and not done:
            raise InputError(f"the option {option} needs a column, which this log does not have")
    for option, value in reading.model_dump(exclude_defaults=True).items():
        log.remarks.settled.setdefault(option, value)
    log.remarks.settled.update({} if kind is None else {"format": kind})
    return log


def _format(request: ReadRequest) -> Format:
    reading = request.reading
    if reading.format in READERS:
        return reading.format
    kind = _evident_format(request.file)
    check_readable(request.file, zipped=kind in ("arrays", "excel"))
    if kind is not None:
        return kind
    text, unsplit = request.text(_COUNTED), reading.split == "auto"
    if (
        reading.observation
        or reading.format == "transitions"
        or (unsplit and find_header(text, reading))
    ):
        return "table"
    check_symbols(text, reading)
    text = request.text()
    for kind, reader in READERS.items():
        if (
            unsplit
            and request.inputs is None
            and reader.looks_like
            and reader.looks_like.load()(text)
        ):
            return kind
    return "sequence"


def _evident_format(file: File) -> Format | None:
    """By its ending and its signature. Text can begin like anything, so there the ending wins."""
    suffix, beginning = Path(file.name).suffix.lower(), file.content[:_BEGINNING]
    signed = [k for k, r in READERS.items() if r.signature and re.search(r.signature, beginning)]
    ending = [kind for kind, reader in READERS.items() if suffix in reader.suffixes]
    both, binary = [kind for kind in ending if kind in signed], b"\0" in beginning
    return next(iter([*both, *signed * binary, *ending[-1:], *signed]), None)
