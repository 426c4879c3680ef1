"""Variants and seeds, and the table and curves that sum them up."""

from unifilar._experiments.exports import TableFormat, aligned_table, cells_of, table_text
from unifilar._experiments.presets import EXPERIMENT_PRESETS
from unifilar._experiments.spec import MIXED_VERSIONS, Arm, ExperimentSpec, Seeds, flattened
from unifilar._experiments.summary import (
    Band,
    ExperimentResult,
    Row,
    SeedOutcome,
    bands_of,
    differing,
    result_of,
    table_of,
)

__all__ = [
    "EXPERIMENT_PRESETS",
    "MIXED_VERSIONS",
    "Arm",
    "Band",
    "ExperimentResult",
    "ExperimentSpec",
    "Row",
    "SeedOutcome",
    "Seeds",
    "TableFormat",
    "aligned_table",
    "bands_of",
    "cells_of",
    "differing",
    "flattened",
    "result_of",
    "table_of",
    "table_text",
]
