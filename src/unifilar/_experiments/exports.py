"""An experiment's table of results as plain text, CSV, Markdown or LaTeX."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Literal, get_args

import polars as pl

from unifilar._core import file_names
from unifilar._data import format_safe_csv
from unifilar._experiments import summary
from unifilar._experiments.spec import Arm, ExperimentSpec
from unifilar._experiments.summary import SeedOutcome, VariantSummary

TableFormat = Literal["csv", "md", "tex"]

_DIFFERENCE_NOTES = (
    "Differences are paired by seed, and taken from the first variant with the same task.",
    "Their Student's t intervals are not corrected for multiple comparisons.",
)
_LOSS_SUBJECTS = {"held-out loss": "symbols", "held-out density": "measurements", "mean return": ""}
_LATEX_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}
_LATEX_ESCAPES |= {char: f"\\{char}" for char in "&%$#_{}"}
# After the \\ that ends a line, these would be read as its options.
_LATEX_ESCAPES |= {char: f"{{{char}}}" for char in "[]*"}


def build_experiment_files(
    spec: ExperimentSpec, arms: Sequence[Arm], runs: Sequence[SeedOutcome]
) -> dict[str, bytes]:
    """Return the contents of an experiment's spec, result and tables, by file name."""
    table = summary.summarise_variants(arms, runs)
    result = summary.ExperimentResult(table=table, curves=summary.aggregate_curves(arms, runs))
    texts = {f"table.{x}": format_results_table(table, x) for x in get_args(TableFormat)}
    texts["seeds.csv"] = format_seeds_csv(table)
    texts[file_names.RESULT] = result.model_dump_json(indent=1)
    texts[file_names.SPEC] = spec.model_dump_json(indent=1)
    return {name: text.encode() for name, text in texts.items()}


def format_results_table(rows: Sequence[VariantSummary], format: TableFormat) -> str:
    """Return the contents of a table file. CSV has every digit, and the others are rounded."""
    return {"csv": _to_csv, "md": _to_markdown, "tex": _to_latex}[format](rows)


def format_seeds_csv(rows: Sequence[VariantSummary]) -> str:
    """Return a line for each run, with its seed, its score and its variant's settings."""
    records = [
        {"variant": row.variant, "environment": row.environment}
        | run.model_dump(include={"seed", "run", "status"})
        | {"measure": row.measure}
        | {"value": run.held_out_loss if run.mean_return is None else run.mean_return}
        | {"error": run.error}
        | settings
        for row, settings in zip(rows, _tabulate_settings(rows), strict=True)
        for run in row.runs
    ]
    return format_safe_csv(pl.DataFrame(records, infer_schema_length=None))


def format_cells(rows: Sequence[VariantSummary]) -> list[list[str]]:
    """Return the rounded table as lines of cells, headings first. Empty columns are left out."""

    def format_iqm(row: VariantSummary) -> str:
        return _format_number(row.interquartile_mean) + _format_interval(row.interval)

    has_differences = _has_differences(rows)
    references = {row.difference.reference for row in rows if row.difference and has_differences}

    def format_difference(row: VariantSummary) -> str:
        if row.variant in references:
            return "reference"
        return _format_difference(row) if has_differences else ""

    measure = "Mean" if rows[0].measure == "mean return" else "Held-out bits per step"
    has_densities = any(row.measure == "held-out density" for row in rows)
    formatters: dict[str, Callable[[VariantSummary], str]] = {
        "Variant": lambda row: " ".join(row.variant.split()),
        f"{measure} ± s.e.": lambda row: _format_mean(row.mean, row.standard_error),
        "Loss on": lambda row: _LOSS_SUBJECTS[row.measure] if has_densities else "",
        "Difference [95% interval]": format_difference,
        "IQM [95% interval]": format_iqm,
        "Seeds": _format_seeds,
        "Random policy": lambda row: "" if row.random is None else _format_number(row.random),
        "States": lambda row: "" if row.states is None else f"{row.states:.4g}",
        "Exact": lambda row: "" if row.exact is None else f"{row.exact} of {row.seeds}",
        "Paper": lambda row: _format_mean(row.paper.mean, row.paper.error) if row.paper else "",
    }
    columns = [[heading, *map(formatter, rows)] for heading, formatter in formatters.items()]
    return list(map(list, zip(*(column for column in columns if any(column[1:])), strict=True)))


def format_table_notes(rows: Sequence[VariantSummary]) -> list[str]:
    """Return the sentences that belong under the rounded table."""
    return list(_DIFFERENCE_NOTES) if _has_differences(rows) else []


def format_aligned_table(rows: Sequence[VariantSummary]) -> list[str]:
    """Return the lines of the table for a terminal, with the columns padded to equal widths."""
    lines = format_cells(rows)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligned = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return aligned + format_table_notes(rows)


def _has_differences(rows: Sequence[VariantSummary]) -> bool:
    return any(row.difference and row.difference.pairs for row in rows)


def _tabulate_settings(rows: Sequence[VariantSummary]) -> list[dict[str, str | None]]:
    """Return each row's cells for the settings that differ. Text can hold mixed types."""
    paths = dict.fromkeys(path for row in rows for path in row.settings)

    def to_text(value: object) -> str | None:
        return value if value is None or isinstance(value, str) else json.dumps(value)

    return [{f"settings.{x}": to_text(row.settings.get(x)) for x in paths} for row in rows]


def _to_csv(rows: Sequence[VariantSummary]) -> str:
    """Return one line for each row, with the nested fields flattened and only relevant measures."""
    learner_fields, records = {"measure", "states", "exact"}, []
    excluded = {"interval", "paper", "settings", "runs", "random", "difference", *learner_fields}
    for row, settings in zip(rows, _tabulate_settings(rows), strict=True):
        record = row.model_dump(exclude=excluded)
        record["interval_low"], record["interval_high"] = row.interval or (None, None)
        record["paper_mean"] = row.paper and row.paper.mean
        record["paper_error"] = row.paper and row.paper.error
        last_fields = {"random"} if row.measure == "mean return" else learner_fields
        record |= row.model_dump(include=last_fields)
        difference = row.difference
        record["reference"] = difference and difference.reference
        record["pairs"] = difference and difference.pairs
        record["difference"] = difference and difference.mean
        interval = difference.interval if difference else None
        record["difference_low"], record["difference_high"] = interval or (None, None)
        records.append(record | settings)
    return format_safe_csv(pl.DataFrame(records))


def _to_markdown(rows: Sequence[VariantSummary]) -> str:
    """Return a pipe table, in which the markup characters of the variants' names are escaped."""
    head, *body = format_cells(rows)
    escaped = [[re.sub(r"([\\`*_\[\]<>|&$~@:])", r"\\\1", name), *rest] for name, *rest in body]
    lines = [f"| {' | '.join(line)} |" for line in [head, ["---"] * len(head), *escaped]]
    if notes := format_table_notes(rows):
        lines += ["", *notes]
    return "\n".join(lines) + "\n"


def _to_latex(rows: Sequence[VariantSummary]) -> str:
    """Return a `tabular` environment, which needs the booktabs package."""

    def format_line(cells: list[str]) -> str:
        name, *numbers = (cell.translate(str.maketrans(_LATEX_ESCAPES)) for cell in cells)
        return " & ".join([name, *(number.replace("-", "$-$") for number in numbers)]) + r" \\"

    table = format_cells(rows)
    head, *body = map(format_line, table)
    begin = r"\begin{tabular}{l" + "r" * (len(table[0]) - 1) + "}"
    lines = [begin, r"\toprule", head, r"\midrule", *body, r"\bottomrule"]
    span = rf"\multicolumn{{{len(table[0])}}}{{l}}"
    lines += [rf"{span}{{\footnotesize {note}}} \\" for note in format_table_notes(rows)]
    return "\n".join([*lines, r"\end{tabular}"]) + "\n"


def _format_number(value: float | None) -> str:
    """Format a number with three decimals, or with two significant digits if it is tiny."""
    if value is None:
        return "n/a"
    # A small return must not be shown as 0. Adding 0.0 turns a negative zero into a positive one.
    return f"{value:.2g}" if 0 < abs(value) < 0.001 else f"{value + 0.0:.3f}"


def _format_mean(mean: float | None, error: float | None) -> str:
    return _format_number(mean) + ("" if error is None else f" ± {_format_number(error)}")


def _format_interval(interval: list[float] | None) -> str:
    return f" [{', '.join(map(_format_number, interval))}]" if interval else ""


def _format_difference(row: VariantSummary) -> str:
    """Return a signed difference with its interval, or with the reason why it has none.

    The number of pairs is added to an interval only if some seeds of either variant are missing.
    """
    if (difference := row.difference) is None:
        return ""
    if difference.mean is None:
        return "n/a"
    text, pairs = "+" * (difference.mean > 0) + _format_number(difference.mean), difference.pairs
    if difference.interval is None:
        return text + (" (1 pair)" if pairs == 1 else f" (identical in {pairs} pairs)")
    count = "" if pairs == len(row.runs) else f" ({pairs} pairs)"
    return text + _format_interval(difference.interval) + count


def _format_seeds(row: VariantSummary) -> str:
    """Return the number of seeds that succeeded, and in brackets what became of the others."""
    counts = row.failed, row.cancelled, row.unfinished, row.warned
    labels = "failed", "cancelled", "unfinished", "with warnings"
    details = ", ".join(f"{n} {label}" for n, label in zip(counts, labels, strict=True) if n)
    return f"{row.seeds} ({details})" if details else str(row.seeds)
