"""A column of text as names, numbers or flags."""

from collections.abc import Callable

import numpy as np
import polars as pl

from unifilar._core import Bools, Floats, InputError
from unifilar._data.readers.steps import MISSING, Coded

Place = Callable[[int], str]

_TRUE = ["true", "t", "yes", "y", "1", "1.0", "1,0", "1.00", "1,00"]
_FALSE = ["false", "f", "no", "n", "0", "0.0", "0,0", "0.00", "0,00"]
# How R, pandas and spreadsheets write an empty cell. Among symbols, these are symbols.
_NO_VALUE = ["na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-"]
_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"


def coded(column: pl.Series) -> Coded:
    """Names are numbered as they first appear. An accent has one spelling."""
    column = column.str.normalize("NFC")
    names = column.drop_nulls().unique(maintain_order=True)
    codes = column.cast(pl.Enum(names)).to_physical().cast(pl.Int64).fill_null(MISSING)
    return Coded(codes.to_numpy(), names.to_list())


def without_blanks(column: pl.Series) -> pl.Series:
    return column.set(column.str.to_lowercase().is_in(_NO_VALUE).fill_null(False), None)


def parsed(column: pl.Series) -> pl.Series:
    """Null where a cell is not a finite number."""
    spelled = column.str.replace(",", ".", literal=True).str.replace("−", "-", literal=True)
    values = spelled.cast(pl.Float64, strict=False)
    return values.set(~values.is_finite().fill_null(True), None)


def numbers(column: pl.Series, what: str, place: Place, *, decimal_comma: bool) -> Floats:
    """NaN where a cell is empty."""
    column = without_blanks(column)
    values = parsed(column)
    _refuse(column, column.is_not_null() & values.is_null(), place, what, "is not a number")
    unclear = column.str.contains(_MAYBE_THOUSANDS)
    commas = column.str.contains(",", literal=True)
    if not decimal_comma and not (commas & ~unclear).any():
        cause = "has a comma that may mark decimals or thousands; write decimals with a point"
        _refuse(column, unclear, place, what, cause)
    if commas.any():
        cause = "has a point, where other cells have a comma; mark decimals in one way only"
        _refuse(column, column.str.contains(".", literal=True), place, what, cause)
    return values.to_numpy()


def flags(column: pl.Series, what: str, place: Place) -> Bools:
    words = without_blanks(column).str.to_lowercase()
    _refuse(column, ~words.is_in(_TRUE + _FALSE), place, what, "is neither true nor false")
    return np.asarray(words.is_in(_TRUE).fill_null(False).to_numpy(), bool)


def _refuse(column: pl.Series, wrong: pl.Series, place: Place, what: str, cause: str) -> None:
    if len(rows := wrong.arg_true()):
        raise InputError(f"{place(rows[0])}: {what} {column[rows[0]][:40]!r} {cause}")
