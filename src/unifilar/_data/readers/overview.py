"""An overview of a file, for a user who is still choosing how to read it.

Unlike a preview, an overview exists for any file and any options. It shows as much as the readers
could make of the file, together with the error at which they stopped.
"""

import io
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from unifilar._core import InputError, InputFile, Record
from unifilar._data.readers.archives import decompress_gzip
from unifilar._data.readers.files import ParsedFile, detect_format, parse_file
from unifilar._data.readers.options import ReadingOptions, ReadRequest
from unifilar._data.readers.preview import Preview, preview_upload
from unifilar._data.readers.registry import Format
from unifilar._data.readers.report import ColumnRole
from unifilar._data.readers.tables import values
from unifilar._data.readers.tables.columns import find_roles, match_roles
from unifilar._data.readers.text_table import TextTable

_MAX_ROWS, _MAX_COLUMNS, _MAX_CELL_LENGTH, _MAX_LINE_LENGTH = 8, 200, 100, 200
_HEAD_BYTES = 1_000_000
_ARRAY_FORMATS = ("arrays", "npy", "hdf5")
_BINARY_FORMATS = ("parquet", "excel", *_ARRAY_FORMATS)
_SAMPLE_FORMATS = ("pautomac", "abbadingo", "stamina", "aalpy")
_NO_LOG_FORMATS = (None, "dot", "machine", "pomdp", "transitions")


class SourceColumn(ColumnRole):
    """A column of a file, with its first cells."""

    cells: list[str | None]
    """These are its first cells as text. An empty cell is null."""
    has_usual_name: bool
    """This is true if its name alone would give it a role."""


class FileOverview(Record):
    """The start of a file, and what results from reading it with some options."""

    format: Format | None
    """This is null if the file has no supported format."""
    columns: list[SourceColumn]
    """These are the first 200 columns or arrays, if they could be found."""
    lines: list[str]
    """These are the first lines of a text file that has no cells to show."""
    sheets: list[str]
    """These are the sheets of a workbook."""
    options: list[str]
    """These reading options apply to the file. Those that name columns are not listed."""
    preview: Preview | None
    """This is null if the file cannot be read with these options."""
    error: str | None
    """This says why there is no preview."""


def build_overview(
    file: InputFile, options: ReadingOptions, inputs: InputFile | None
) -> FileOverview:
    """Read a file as far as it can be read. A fault in it is reported, and is not raised."""
    file_format, parsed, preview, error, unpacked = (
        None,
        None,
        None,
        None,
        InputFile(file.name, b""),
    )
    try:
        unpacked = decompress_gzip(file)
        file_format = detect_format(ReadRequest(unpacked, options, inputs))
        parsed = parse_file(unpacked, options, inputs)
        preview = preview_upload(file, options, inputs, parsed)
    except InputError as fault:
        error = str(fault).removeprefix(f"{file.name}: ")

    table, sheets = _find_table(unpacked, options, file_format, parsed), []
    if file_format == "excel":
        # Importing openpyxl is slow, so it waits for a workbook.
        from unifilar._data.readers.formats.excel import list_sheets

        with suppress(InputError):
            sheets = list_sheets(unpacked.content)
    columns = _describe_columns(table, options, preview)
    is_text = file_format not in _BINARY_FORMATS
    has_cells = any(column.cells for column in columns)
    applicable = {"format": True, "sheet": len(sheets) > 1}
    applicable["encoding"] = is_text and file_format != "xes" and not _is_plain(unpacked.content)
    if (preview.format if preview else file_format) not in _NO_LOG_FORMATS:
        applicable |= _select_log_options(str(file_format), table, columns, inputs is not None)
    return FileOverview(
        format=preview.format if preview else file_format,
        columns=columns,
        lines=_read_first_lines(unpacked, options) if is_text and not has_cells else [],
        sheets=sheets,
        options=[name for name in ReadingOptions.model_fields if applicable.get(name)],
        preview=preview,
        error=error,
    )


def _find_table(
    file: InputFile, options: ReadingOptions, file_format: Format | None, parsed: ParsedFile | None
) -> TextTable | None:
    """Return the cells of a table, even if none of its columns has a role yet."""
    if file_format == "arrays":
        with suppress(InputError):
            return _tabulate_arrays(file.content)
    if parsed is None or not isinstance(table := parsed[1], TextTable):
        return None
    if table.columns or not any(table.names):
        return table
    # Delimited text is parsed only below a header that names the observation.
    naming = {"format": "table", "observation": max(table.names, key=len)}
    with suppress(InputError):
        if isinstance(whole := parse_file(file, options.model_copy(update=naming))[1], TextTable):
            return whole
    return table


def _tabulate_arrays(content: bytes) -> TextTable:
    """Return the first entries of each array of an .npz file, as text."""
    from unifilar._data.readers.arrays.reader import load_npz

    arrays, columns = load_npz(content), []
    for array in arrays.values():
        entries: Iterable[Any] = [] if array is None else np.atleast_1d(array)[:_MAX_ROWS]
        texts = [
            np.array2string(x, precision=4, threshold=4) if x.ndim else str(x) for x in entries
        ]
        columns.append(pl.Series(texts, dtype=pl.String))
    return TextTable(list(arrays), columns, 1 + np.arange(_MAX_ROWS))


def _describe_columns(
    table: TextTable | None, options: ReadingOptions, preview: Preview | None
) -> list[SourceColumn]:
    """List the columns with the roles that they were read in, or else with those of their names."""
    roles = {column.name: column.role for column in preview.columns} if preview else {}
    names = table.names if table else list(roles)
    if table and not preview:
        with suppress(InputError):
            matches = match_roles(names, options, table.parts)
            roles = {names[i]: role for role, positions in matches.items() for i in positions}
    columns = []
    for position, name in enumerate(names[:_MAX_COLUMNS]):
        cells: Iterable[str | None] = (
            table.columns[position].head(_MAX_ROWS) if table and table.columns else []
        )
        column = SourceColumn(
            name=name,
            role=roles.get(name),
            cells=[cell and cell[:_MAX_CELL_LENGTH] for cell in cells],
            has_usual_name=bool(find_roles([name])),
        )
        columns.append(column)
    return columns


def _select_log_options(
    file_format: str, table: TextTable | None, columns: Collection[SourceColumn], has_inputs: bool
) -> Mapping[str, bool]:
    """Return whether each option for logs can change how this one is read."""
    if file_format in _SAMPLE_FORMATS:
        return {"starts": True, "ends": True}
    if file_format == "sequence":
        usual = dict.fromkeys(("treat_as", "split", "starts", "ends", "missing"), True)
        return usual | {"treat_actions_as": has_inputs}
    roles = {column.role for column in columns}
    if columns and "observation" not in roles:
        return {}
    is_arrays = table is None or file_format in _ARRAY_FORMATS
    numeric_roles = {column.role for column in columns if is_arrays or _may_be_numbers(column)}
    has_end_flags = bool(roles & {"terminated", "truncated", "done"})
    return {
        "timing": "action" in roles and "next_observation" not in roles,
        "treat_as": "observation" in numeric_roles,
        "treat_actions_as": "action" in numeric_roles,
        "starts": True,
        "ends": not roles & {"terminated", "done"},
        "time_limit": has_end_flags or bool(roles & {"first", "last"}),
        "pause": bool(roles & {"time", "step"}),
        "dates": any(x.role in ("time", "step") and not _may_be_numbers(x) for x in columns),
        "missing": True,
        "autoreset": has_end_flags,
        "axes": is_arrays,
    }


def _may_be_numbers(column: SourceColumn) -> bool:
    """Return whether some of a column's first cells are numbers, or lists of numbers."""
    first_items = pl.Series(column.cells, dtype=pl.String).str.extract(r"^[(\[]*\s*([^,\s\])]+)")
    return not first_items.count() or bool(values.to_floats(first_items).count())


def _is_plain(content: bytes) -> bool:
    """Return whether a file is ASCII text, which the usual encodings all read alike."""
    return content.isascii() and b"\0" not in content


def _read_first_lines(file: InputFile, options: ReadingOptions) -> list[str]:
    """Return the start of a text file, with undecodable bytes replaced. A binary file has none."""
    head = io.BytesIO(file.content[:_HEAD_BYTES])
    with suppress(UnicodeError):
        text = io.TextIOWrapper(head, options.encoding or "utf-8-sig", errors="replace")
        lines = [line.rstrip("\n")[:_MAX_LINE_LENGTH] for line in islice(text, _MAX_ROWS)]
        if not any("\0" in line for line in lines):
            return lines
    return []
