"""A table's cells as text, from CSV, Parquet or a data frame."""

import csv
import io
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from unifilar._core import InputError, Ints, limits
from unifilar._data.episodes import check_steps
from unifilar._data.readers.columns import known_names
from unifilar._data.readers.options import Reading

_DELIMITERS = ",;\t| "
_HEADER_WITHIN = 50
_LONGEST_HEADER = 100_000
_CELLS_A_CHUNK = 100_000


class Cells(NamedTuple):
    names: list[str]
    # Text without padding; null where a cell is empty.
    columns: list[pl.Series]
    # As a spreadsheet numbers them.
    rows: Ints
    # Whether a comma in a number can only be a decimal mark.
    decimal_comma: bool = False


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def find_header(text: str, reading: Reading) -> Header | None:
    """The line that names the most columns, an observation among them. Titles may be above it."""
    return best_header(text, lambda names: known_names(names, reading))


def best_header(text: str, usable_names: Callable[[list[str]], int]) -> Header | None:
    # Words of a title may be usual names, so spaces part columns only where there are two such.
    usable = [
        (known, header)
        for header in _first_lines(text)
        if (known := usable_names(header.names)) > (header.delimiter == " ")
    ]
    return max(
        usable,
        key=lambda one: (one[0], one[1].delimiter != " ", len(one[1].names)),
        default=(0, None),
    )[1]


def likely_header(text: str) -> list[str]:
    """For a message, where no line names an observation."""
    lines = (header for header in _first_lines(text) if header.delimiter != " ")
    return max((header.names for header in lines), key=lambda names: sum(map(bool, names)))


def _first_lines(text: str) -> Iterator[Header]:
    for number, line in enumerate(
        islice(io.StringIO(text[: 10 * _LONGEST_HEADER]), _HEADER_WITHIN)
    ):
        for delimiter in _DELIMITERS:
            cells = next(_reader([line[:_LONGEST_HEADER]], delimiter), [])
            yield Header(number, delimiter, [cell.strip() for cell in cells])


def _reader(lines: Any, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def cells_of_text(text: str, header: Header) -> Cells:
    width, first = len(header.names), header.line + 2
    _check_size(text.count("\n") - header.line - 1, width)
    reader = _reader(islice(io.StringIO(text), header.line + 1, None), header.delimiter)
    chunks, count = [], 0
    while True:
        rows: list[list[str]] = []
        try:
            rows.extend(islice(reader, max(1, _CELLS_A_CHUNK // width)))
        except csv.Error:
            raise InputError(f"row {first + count + len(rows)}: a quote is never closed") from None
        if not rows:
            break
        chunks.append(_chunk(rows, width, first + count))
        count += len(rows)
    if not chunks:
        raise InputError("the table has no rows below its header")
    frame = pl.concat(chunks).select(pl.all().str.strip_chars().replace("", None))
    numbers = first + np.arange(count)
    for column in frame:
        swallowed = column.str.count_matches(header.delimiter, literal=True) >= width - 1
        if len(found := (swallowed & column.str.contains("\n", literal=True)).arg_true()):
            raise InputError(f"row {numbers[found[0]]}: a quote is never closed")
    heading = (pl.nth(i).fill_null("") == name for i, name in enumerate(header.names))
    empty = pl.all_horizontal(pl.all().is_null())
    # Files that were joined end to end repeat their header. In one column, that may be a symbol.
    skipped = empty | pl.all_horizontal(heading) if width > 1 else empty
    kept = frame.select(~skipped).to_series()
    columns = frame.filter(kept).get_columns()
    return Cells(header.names, columns, numbers[kept.to_numpy()], header.delimiter == ";")


def _chunk(rows: list[list[str]], width: int, first: int) -> pl.DataFrame:
    if max(map(len, rows)) > width:
        for number, row in enumerate(rows, first):
            if any(cell.strip() for cell in row[width:]):
                raise InputError(f"row {number} has {len(row)} cells, and the header has {width}")
    columns = islice(zip_longest([""] * width, *rows, fillvalue=""), width)
    return pl.DataFrame({str(i): pl.Series(c[1:], dtype=pl.String) for i, c in enumerate(columns)})


def cells_of_parquet(content: bytes, rows: int | None = None) -> Cells:
    try:
        scan = pl.scan_parquet(io.BytesIO(content), n_rows=rows)
        _check_size(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        return cells_of_frame(scan.collect())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"this is not a whole Parquet file ({error})") from None


def cells_of_frame(frame: Any) -> Cells:
    """From Polars or pandas. A column of lists or records becomes one column for each part."""
    _check_size(*frame.shape)
    given = frame if isinstance(frame, pl.DataFrame) else (_series(*c) for c in frame.items())
    columns = [part for column in given for part in _parts(column)]
    _check_size(len(frame), len(columns))
    names = [column.name.strip() for column in columns]
    return Cells(names, [_text(column) for column in columns], 1 + np.arange(len(frame)))


def _series(name: object, column: Any) -> pl.Series:
    values = column.to_numpy()
    if values.dtype.kind in "biuf":
        return pl.Series(str(name), values)
    cells = [None if gone else value for value, gone in zip(values, column.isna(), strict=True)]
    if any(isinstance(cell, list | np.ndarray) for cell in cells[:2]):
        lists = [None if cell is None else np.ravel(cell).tolist() for cell in cells]
        return pl.Series(str(name), lists, strict=False)
    return pl.Series(str(name), [None if cell is None else str(cell) for cell in cells], pl.String)


def _parts(column: pl.Series) -> list[pl.Series]:
    if isinstance(column.dtype, pl.Struct):
        parts = column.struct.unnest().get_columns()
    elif isinstance(column.dtype, pl.List | pl.Array):
        lists = column.arr.to_list() if isinstance(column.dtype, pl.Array) else column
        width = max(lists.list.len().fill_null(0), default=0)
        _check_size(len(column), width)
        parts = [lists.list.get(i, null_on_oob=True).alias(str(i)) for i in range(width)]
    else:
        return [column]
    return [leaf for part in parts for leaf in _parts(part.alias(f"{column.name}_{part.name}"))]


def _text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        column = column.fill_nan(None)
        # pandas stores whole numbers as floats once a cell is empty.
        if ((column == column.round()) & (column.abs() < 2**53)).all():
            column = column.cast(pl.Int64)
    if column.dtype in (pl.Binary, pl.Duration, pl.Object):
        column = pl.Series(
            [None if cell is None else str(cell) for cell in column], dtype=pl.String
        )
    return column.cast(pl.String).str.strip_chars().replace("", None)


def _check_size(rows: int, width: int) -> None:
    check_steps(rows, "rows")
    if rows * width > limits.MAX_CELLS:
        raise InputError(f"the table has {rows * width:,} cells; the limit is {limits.MAX_CELLS:,}")
