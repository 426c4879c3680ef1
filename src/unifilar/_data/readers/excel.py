"""Excel workbooks. A formula counts as its last value."""

import io
import warnings
from collections.abc import Iterator
from datetime import timedelta
from itertools import chain, islice
from typing import Any

import openpyxl

from unifilar._core import InputError, listed
from unifilar._data.readers.archives import opened_archive
from unifilar._data.readers.cells import Cells
from unifilar._data.readers.columns import header_score
from unifilar._data.readers.delimited import HEADER_WITHIN, cells_below, framed
from unifilar._data.readers.options import Reading, ReadRequest


def read_excel(request: ReadRequest) -> Cells:
    content, reading = request.file.content, request.reading
    with opened_archive(content, "Excel workbook"), warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        sheet = _sheet(book.worksheets, reading)
        _, line, names = _header(sheet, reading)
        # Notes may stand to the right of a table.
        rows = (row[: len(names)] for row in islice(_rows(sheet), line + 1, None))
        cells = cells_below(names, framed(rows, len(names), line + 2), line + 2)
    said = [f"Of the workbook's sheets, {sheet.title!r} is read."] * (len(book.worksheets) > 1)
    return Cells(cells.names, cells.columns, cells.rows, spaced=True, notes=said)


def _sheet(sheets: list[Any], reading: Reading) -> Any:
    titles = listed([sheet.title for sheet in sheets])
    if reading.sheet is not None:
        found = [one for one in sheets if one.title.casefold() == reading.sheet.casefold()]
        if not found:
            raise InputError(f"no sheet is called {reading.sheet[:40]!r}; the sheets are {titles}")
        return found[0]
    found = [one for one in sheets if _header(one, reading)[0]]
    if len(found) > 1:
        raise InputError(f"several sheets hold a log: {titles}. Name one with the option sheet")
    return (found or sheets)[0]


def _header(sheet: Any, reading: Reading) -> tuple[int, int, list[str]]:
    """Its score, its line and its names. Titles may be above it."""
    lines = enumerate(chain(islice(_rows(sheet), HEADER_WITHIN), [[""]]))
    scored = [(header_score(names, reading), line, names or [""]) for line, names in lines]
    return max(scored, key=lambda one: (one[0], sum(map(bool, one[2]))))


def _rows(sheet: Any) -> Iterator[list[str]]:
    # Some programs record a sheet's size wrongly.
    sheet.reset_dimensions()
    return (list(map(_text, row)) for row in sheet.iter_rows(values_only=True))


def _text(value: object) -> str:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return (
        ""
        if value is None
        else str(value).lower()
        if isinstance(value, bool)
        else str(value).strip()
    )
