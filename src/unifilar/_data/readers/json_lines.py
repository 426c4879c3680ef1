"""JSON Lines, or one JSON list. Either holds what a Python list could."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from unifilar._core import InputError
from unifilar._data.episodes import check_steps
from unifilar._data.raw import RawEpisodes
from unifilar._data.readers.cells import Cells
from unifilar._data.readers.counting import check_json, check_lines
from unifilar._data.readers.lists import read_value
from unifilar._data.readers.options import ReadRequest


def read_json(request: ReadRequest) -> RawEpisodes | Cells:
    check_json(request.file, request.reading.encoding)
    check_lines(text := request.text())
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    check_steps(len(lines), "rows")
    first = next(iter(lines.values())).strip()
    if len(lines) == 1 or first.endswith(("[", "{", ",")):
        return read_value(_parsed(text, 1), request.reading, request.measured)
    items = [_parsed(line, number) for number, line in lines.items()]
    read = read_value(items, request.reading, request.measured)
    if isinstance(read, Cells) and len(read.rows) == len(lines):
        return replace(read, rows=np.array(list(lines)), unit="line")
    return read


def _parsed(text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"line {first_line + error.lineno - 1} is not JSON: {error.msg}") from None
    except (ValueError, RecursionError):
        raise InputError(f"line {first_line} holds JSON that is too long or too deep") from None
