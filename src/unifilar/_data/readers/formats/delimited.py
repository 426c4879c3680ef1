"""Delimited text, such as CSV and TSV, from a file or a stream.

Polars parses the cells. It accepts only RFC 4180, so text that people have typed or padded is
first rewritten in that form.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from unifilar._core import InputError
from unifilar._data.readers.options import ReadingOptions, ReadRequest
from unifilar._data.readers.tables.columns import score_header
from unifilar._data.readers.text_table import TextTable, check_table_size

# A header must be among this many lines at the top of a table.
HEADER_SEARCH_LINES = 50
_MAX_HEADER_LENGTH = 100_000
_DELIMITERS = ",;\t| "
# This many columns beyond the header are read, to find rows that have too many cells.
_OVERFLOW_COLUMNS = 3
# R's write.table writes a header as quoted names with spaces between them.
_QUOTED_NAMES = re.compile(r'"[^"]*"( "[^"]*")+\s*')


class Header(NamedTuple):
    """A line that may be the header of a table, split at one of the delimiters.

    Attributes:
        line_number: The number of the line, counted from 1.
        delimiter: The character that separates the cells.
        names: The column names, without padding.
        may_be_title: Whether the names are unquoted words between spaces, as in a title.
    """

    line_number: int
    delimiter: str
    names: list[str]
    may_be_title: bool


def read_delimited(request: ReadRequest) -> TextTable:
    """Read a file of delimited text, which may have titles above its header."""
    text = request.text()
    header = find_header(text, request.reading)
    if header is None:
        candidates = [one for one in _list_candidates(text) if not one.may_be_title]
        header = max(candidates, key=lambda candidate: sum(map(bool, candidate.names)))
        if not score_header(header.names, request.reading, allow_single=True):
            # The caller lists these names when it reports that a column is missing.
            return TextTable(_guess_header(candidates).names, [], np.arange(0))
    lines = text.split("\n", header.line_number)
    if len(lines[header.line_number - 1]) > _MAX_HEADER_LENGTH:
        raise InputError(f"The header is over the limit of {_MAX_HEADER_LENGTH:,} characters.")
    body = "".join(lines[header.line_number :])
    check_table_size(body.count("\n"), len(header.names))
    if _has_row_names(body, header):
        header = header._replace(names=["", *header.names])
    return parse_delimited(body, header, header.line_number + 1)


def find_header(text: str, options: ReadingOptions) -> Header | None:
    """Return the line near the top that names the most known columns, or None if none does."""
    return choose_header([(candidate, options) for candidate in _list_candidates(text)])


def choose_header(
    candidates: list[tuple[Header, ReadingOptions]], *, allow_single: bool = False
) -> Header | None:
    """Return the candidate with the most known names, or None if none can be a header.

    Args:
        candidates: The possible headers, each with the options that would apply to its table.
        allow_single: Whether one common word, such as "event", is enough to make a header.
    """
    best, best_rank = None, (0, False, 0)
    for header, options in candidates:
        is_title = header.may_be_title
        score = score_header(
            header.names, options, use_fallbacks=not is_title, allow_single=allow_single
        )
        # A word in a title may be a known name by accident, so such a line needs two of them.
        rank = (score, not is_title, len(header.names))
        if score >= (2 if is_title else 1) and rank > best_rank:
            best, best_rank = header, rank
    return best


def _guess_header(candidates: list[Header]) -> Header:
    """Return the likeliest header among lines that have no known name.

    It names at least two columns, leaves at most one without a name, such as a pandas index, and
    has the most lines below it that fit under it.
    """

    def count_cells(line: Header) -> int:
        return max((i + 1 for i, name in enumerate(line.names) if name), default=0)

    widths = [(line, count_cells(line)) for line in candidates]

    def rank(header: Header) -> tuple[bool, int, int]:
        width, num_names = count_cells(header), sum(map(bool, header.names))
        num_rows = sum(
            1 < cells <= width
            for line, cells in widths
            if line.delimiter == header.delimiter and line.line_number > header.line_number
        )
        return num_names >= max(2, width - 1), num_rows, num_names

    return max(candidates, key=rank)


def split_header(line: str, line_number: int) -> Iterator[Header]:
    """Yield the header that a line would be under each delimiter."""
    is_quoted = _QUOTED_NAMES.fullmatch(line)
    line = line[:_MAX_HEADER_LENGTH].rstrip("\n") + "\n"
    for delimiter in " " if is_quoted else _DELIMITERS:
        cells = re.findall(_cell_pattern(delimiter), line)
        names = [(quoted.replace('""', '"') + rest).strip() for quoted, rest, _ in cells]
        yield Header(line_number, delimiter, names, delimiter == " " and not is_quoted)


def _list_candidates(text: str) -> Iterator[Header]:
    for line_number, line in enumerate(_first_lines(text), 1):
        yield from split_header(line, line_number)


def _first_lines(text: str) -> Iterator[str]:
    return islice(io.StringIO(text[: 10 * _MAX_HEADER_LENGTH]), HEADER_SEARCH_LINES)


def _has_row_names(body: str, header: Header) -> bool:
    """Return whether each row begins with a name that has no header, as R's write.table writes."""
    lines = [line for line in _first_lines(body) if line.strip()][:-1]
    rows = [re.findall(_cell_pattern(header.delimiter), line) for line in lines]
    if {len(row) for row in rows} != {len(header.names) + 1}:
        return False
    columns = [[quoted + rest for quoted, rest, _ in cells] for cells in zip(*rows, strict=True)]
    row_names = columns[0]
    if len(set(row_names)) < len(row_names) or not "".join(columns[-1]).strip():
        return False
    if all(line.startswith('"') for line in lines):
        return True
    # Two adjacent columns of integers may instead be one number with a decimal comma.
    is_integer = [all(cell.lstrip("-").isdecimal() for cell in column) for column in columns]
    counts_from_one = row_names == [str(number + 1) for number in range(len(rows))]
    may_be_decimal = any(map(all, pairwise(is_integer[1:] if counts_from_one else is_integer)))
    return is_integer[0] and not (may_be_decimal and header.delimiter == ",")


def parse_delimited(body: str, header: Header, first_row: int, unit: str = "row") -> TextTable:
    """Parse the rows below a header. Files and streams both use this function.

    Args:
        body: Whole rows of text. Rows with too few cells are padded with empty ones.
        header: The header above those rows.
        first_row: The number of the first row, for messages.
        unit: What messages call a row.

    Raises:
        InputError: If a quote is never closed, or a row has more cells than the header.
    """
    width, delimiter = len(header.names), header.delimiter
    if body and not body.endswith("\n"):
        body += "\n"
    names = [str(position) for position in range(width + _OVERFLOW_COLUMNS)]
    source = delimiter.join(names) + "\n" + _standardize(body, delimiter, first_row, unit)
    frame = pl.read_csv(
        source.encode(), separator=delimiter, infer_schema=False, truncate_ragged_lines=True
    )
    if frame.height < body.count("\n"):
        # A cell that spans lines and holds a whole row's delimiters began with a stray quote,
        # unless escaped quotes inside it show that a program wrote it so.
        cell = pl.all().str.strip_chars()
        holds_row = cell.str.count_matches(delimiter, literal=True) >= width - 1
        is_runaway = pl.any_horizontal(holds_row & cell.str.contains(r'^[^"]*\n[^"]*$'))
        if len(rows := frame.select(is_runaway).to_series().arg_true()):
            raise InputError(f"In {unit} {first_row + rows[0]}, a quote is never closed.")
    overflows = pl.any_horizontal(pl.col(names[width:]).str.strip_chars() != "")
    if len(rows := frame.select(overflows).to_series().arg_true()):
        raise InputError(
            f"In {unit} {first_row + rows[0]}, there are more cells than the {width} of the "
            "header. Put quotes around any cell that contains the delimiter."
        )
    table = build_table(header.names, frame[:, :width], first_row)
    return replace(table, unit=unit, decimal_comma=delimiter == ";")


def _cell_pattern(delimiter: str) -> str:
    """Return a regular expression for one cell, which also accepts padding and stray quotes.

    Its groups are the text inside the cell's quotes, any other text, and the character that ends
    the cell.
    """
    return rf' *+(?:"([^"]*+(?:""[^"]*+)*+)")?+([^{delimiter}\n]*+)([{delimiter}\n])'


def split_rows(text: str, delimiter: str) -> list[str]:
    """Split text into rows, leaving out a last row whose line or whose quote is not yet closed."""
    rows, row_start = [], 0
    for cell in re.finditer(_cell_pattern(delimiter), text[: text.rfind("\n") + 1]):
        if cell[2].startswith('"'):
            break
        if cell[3] == "\n":
            rows.append(text[row_start : cell.end()])
            row_start = cell.end()
    return rows


def _standardize(body: str, delimiter: str, first_row: int, unit: str) -> str:
    """Rewrite text as RFC 4180, if it has padded quotes, stray quotes or runs of spaces."""
    strict_text = rf'^(?:(?:"(?:[^"]|"")*"|[^"{delimiter}\n]*)[{delimiter}\n])*$'
    if delimiter != " " and ('"' not in body or pl.Series([body]).str.contains(strict_text)[0]):
        return body

    def quote(cell: re.Match[str]) -> str:
        quoted, rest, end = cell.groups("")
        if rest.startswith('"'):
            row = first_row + body.count("\n", 0, cell.start())
            raise InputError(f"In {unit} {row}, a quote is never closed.")
        return '"' + quoted + rest.replace('"', '""') + '"' + end

    return re.sub(_cell_pattern(delimiter), quote, body)


def build_table(names: list[str], frame: pl.DataFrame, first_row: int) -> TextTable:
    """Make a table from the raw cells below a header, without padding or repeats of the header."""
    frame = frame.select(pl.all().str.strip_chars().replace("", None))
    row_numbers = first_row + np.arange(frame.height)
    table = TextTable(names, frame.get_columns(), row_numbers, has_blank_rows=True)
    if len(names) == 1:
        # In a single column, a repeat of the header may be a symbol.
        return table
    # Files that were concatenated repeat their header.
    is_header = pl.all_horizontal(pl.nth(i).fill_null("") == name for i, name in enumerate(names))
    return table.select_rows(~frame.select(is_header).to_series().to_numpy())
