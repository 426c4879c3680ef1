"""Users' files as logs."""

from pathlib import Path

from unifilar._episodes.log import Log
from unifilar._episodes.sequences import read_sequences
from unifilar._episodes.table import find_header, read_table
from unifilar._errors import InputError
from unifilar._limits import MAX_FILE_BYTES

_TABLE_SUFFIXES = {".csv", ".tsv"}


def read_log(path: Path, inputs: Path | None = None) -> Log:
    """Read an episode table or a symbol sequence. ``inputs`` holds the actions of a sequence."""
    lines = _lines(path)
    header = find_header(lines)
    try:
        if header is not None and inputs is None:
            return read_table(lines, header)
        if inputs is not None and header is not None:
            raise InputError("a table holds its own actions, so it takes no file of inputs")
        if path.suffix.lower() in _TABLE_SUFFIXES:
            raise InputError("no row of the table names an 'observation' column")
        return read_sequences(lines, None if inputs is None else _lines(inputs))
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None


def _lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path.name} is larger than the limit of {MAX_FILE_BYTES:,} bytes")
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text; save it as UTF-8") from None
    if "\0" in text:
        raise InputError(f"{path.name} is not UTF-8 text; save it as UTF-8")
    if not text.strip():
        raise InputError(f"{path.name} is empty")
    return text.split("\n")
