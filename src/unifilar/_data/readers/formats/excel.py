"""Excel workbooks. A formula counts as the value that was last computed for it."""

import io
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from itertools import chain, islice
from typing import Any
from zipfile import ZipFile

import numpy as np
import openpyxl
import polars as pl
from openpyxl.utils import range_boundaries

from unifilar._core import InputError, format_names, limits
from unifilar._data.readers.archives import open_zip_archive
from unifilar._data.readers.formats.delimited import HEADER_SEARCH_LINES, build_table
from unifilar._data.readers.options import ReadingOptions, ReadRequest
from unifilar._data.readers.tables.columns import score_header
from unifilar._data.readers.text_table import TextTable, check_table_size, check_text_size

# Only openpyxl's read-only mode scales to large sheets, and it does not report merged cells.
_MERGED_RANGE = re.compile(rb'<(?:\w+:)?mergeCell\s+ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s/>]")
_CELLS_PER_CHUNK = 100_000


def read_excel(request: ReadRequest) -> TextTable:
    """Read the sheet of a workbook that holds the table."""
    content, options = request.file.content, request.reading
    with (
        open_zip_archive(content, "Excel workbook") as archive,
        warnings.catch_warnings(action="ignore"),
    ):
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        sheet = _choose_sheet(book.worksheets, options)
        _, header_row, names = _find_header(sheet, options)
        frame, first_row = _read_cells(sheet, header_row, len(names)), header_row + 1
        xml = archive.read(sheet._worksheet_path)
        frame = _fill_merged_cells(frame, _MERGED_RANGE.findall(xml), first_row)
        table = build_table(names, frame, first_row)
        if _FORMULA.search(xml):
            uncomputed = _find_uncomputed_formulas(content, archive, sheet, first_row)
            table = replace(table, uncomputed_formulas=uncomputed)
    if len(book.worksheets) > 1:
        return replace(table, notes=[f"The workbook's sheet {sheet.title!r} was read."])
    return table


def list_sheets(content: bytes) -> list[str]:
    """Return the titles of a workbook's sheets."""
    with open_zip_archive(content, "Excel workbook"), warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True)
        return [sheet.title for sheet in book.worksheets]


def _read_cells(sheet: Any, header_row: int, width: int) -> pl.DataFrame:
    """Read the cells below the header in chunks, so that an oversized sheet is refused early."""
    # Cells to the right of the header are dropped, because people write notes there.
    rows = ((row + [""] * width)[:width] for row in islice(_iterate_rows(sheet), header_row, None))
    frame = pl.DataFrame(schema={str(position): pl.String for position in range(width)})
    num_bytes = 0
    while chunk := list(islice(rows, 1 + _CELLS_PER_CHUNK // width)):
        cells = pl.DataFrame(chunk, frame.schema, orient="row")
        frame, num_bytes = frame.vstack(cells), check_text_size(cells, num_bytes)
        check_table_size(frame.height, width)
    return frame


def _fill_merged_cells(frame: pl.DataFrame, ranges: list[bytes], first_row: int) -> pl.DataFrame:
    """Repeat a merged cell's value in each of its rows. pandas merges the repeats of an index."""
    source_rows: dict[int, np.ndarray] = defaultdict(lambda: np.arange(frame.height))
    for merged in ranges:
        left, top, _, bottom = range_boundaries(merged.decode())
        if left and top and bottom and top >= first_row and left <= frame.width:
            source_rows[left - 1][top - first_row : bottom - first_row + 1] = top - first_row
    return frame.with_columns(frame.to_series(i).gather(rows) for i, rows in source_rows.items())


def _find_uncomputed_formulas(
    content: bytes, archive: ZipFile, sheet: Any, first_row: int
) -> dict[int, int]:
    """Map the position of a column to its first row whose formula has no stored value."""
    # XlsxWriter stores 0 for every formula, and asks Excel to calculate them all on opening.
    zero_is_dummy = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    formulas = openpyxl.load_workbook(io.BytesIO(content), read_only=True)[sheet.title]
    formulas.reset_dimensions()
    uncomputed: dict[int, int] = {}
    computed = set()
    formula_rows, value_rows = (view.iter_rows(min_row=first_row) for view in (formulas, sheet))
    for row_number, cells in enumerate(zip(formula_rows, value_rows, strict=True), first_row):
        for position, (formula, result) in enumerate(zip(*cells, strict=True)):
            # A formula that gave empty text has no value either, but its type is text.
            if formula.data_type != "f" or result.data_type != "n":
                continue
            if result.value is None or (zero_is_dummy and result.value == 0):
                uncomputed.setdefault(position, row_number)
            else:
                computed.add(position)
    return {i: row for i, row in uncomputed.items() if not (zero_is_dummy and i in computed)}


def _choose_sheet(sheets: list[Any], options: ReadingOptions) -> Any:
    """Return the sheet that the options name, or else the only one that can hold a log."""
    titles = format_names([sheet.title for sheet in sheets])
    if options.sheet is not None:
        for sheet in sheets:
            if sheet.title.casefold() == options.sheet.casefold():
                return sheet
        raise InputError(f"No sheet is called {options.sheet[:40]!r}. The sheets are {titles}.")
    # A cover sheet may describe the columns by name, but it is too short to be a log.
    with_header = [sheet for sheet in sheets if _find_header(sheet, options)[0]]
    long_enough = [sheet for sheet in sheets if _is_long_enough(sheet)]
    with_both = [sheet for sheet in with_header if sheet in long_enough]
    candidates = with_both or with_header or long_enough or sheets
    if len(candidates) > 1:
        raise InputError(f"Several sheets may hold the log: {titles}. Set the option sheet.")
    return candidates[0]


def _is_long_enough(sheet: Any) -> bool:
    """Return whether a sheet has enough rows to hold a log, without reading all of it."""
    first_rows = islice(_iterate_rows(sheet), HEADER_SEARCH_LINES + 2 * limits.MIN_STEPS)
    return sum(map(any, first_rows)) > limits.MIN_STEPS


def _find_header(sheet: Any, options: ReadingOptions) -> tuple[int, int, list[str]]:
    """Return the score, the row number and the names of the most likely header of a sheet."""
    rows = enumerate(chain(islice(_iterate_rows(sheet), HEADER_SEARCH_LINES), [[""]]), 1)
    scored = [(score_header(names, options), number, names or [""]) for number, names in rows]
    # The first cell hardly counts, because a pandas index has no name.
    return max(scored, key=lambda x: (x[0], sum(map(bool, x[2][1:])), any(x[2])))


def _iterate_rows(sheet: Any) -> Iterator[list[str]]:
    # Some programs record the size of a sheet wrongly.
    sheet.reset_dimensions()
    return (list(map(_format_cell, row)) for row in sheet.iter_rows(values_only=True))


def _format_cell(value: object) -> str:
    """Return a cell's value as the text that a CSV file would hold."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value).strip()
