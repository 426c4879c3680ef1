"""A user's file, before it is read."""

import io
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

from unifilar._core import limits
from unifilar._core.errors import InputError


@dataclass(frozen=True)
class File:
    name: str
    content: bytes

    @classmethod
    def at(cls, path: str | PathLike[str]) -> Self:
        path = Path(path)
        try:
            check_file_size(path.name, path.stat().st_size)
            return cls(path.name, path.read_bytes())
        except OSError as error:
            raise InputError(f"cannot read {str(path)[:200]}: {error.strerror}") from None


def check_file_size(name: str, size: int) -> None:
    if size > limits.MAX_FILE_BYTES:
        raise InputError(f"{name} is larger than the limit of {limits.MAX_FILE_BYTES:,} bytes")


def text_of(file: File, what: str = "the file") -> str:
    not_text = InputError(f"{what} is not UTF-8 text; save it as UTF-8")
    try:
        text = io.TextIOWrapper(io.BytesIO(file.content), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise not_text from None
    if "\0" in text:
        raise not_text
    if not text.strip():
        raise InputError(f"{what} is empty")
    return text
