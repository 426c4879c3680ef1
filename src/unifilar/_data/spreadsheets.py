"""CSV for spreadsheets."""

from collections.abc import Iterable

import polars as pl

from unifilar._core import Point, StatedResult

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def sheet(frame: pl.DataFrame, *, header: bool = True) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = pl.col(pl.String)
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    guarded = frame.with_columns(pl.when(risky).then("'" + text).otherwise(text).name.keep())
    return guarded.write_csv(include_header=header)


def metrics_sheet(points: Iterable[Point]) -> str:
    schema = {"name": pl.String, "step": pl.Int64, "value": pl.Float64}
    return sheet(pl.DataFrame([(p.name, p.step, p.value) for p in points], schema, orient="row"))


def figures_frame(stated: StatedResult) -> pl.DataFrame:
    rows = [one.model_dump() for one in stated.figures]
    return pl.DataFrame(rows, schema_overrides={"value": pl.Float64})
