"""Experiments, which run several variants on the same seeds, and their tables and curves."""

from unifilar._experiments.exports import (
    TableFormat,
    build_experiment_files,
    format_aligned_table,
    format_cells,
    format_results_table,
    format_seeds_csv,
    format_table_notes,
)
from unifilar._experiments.presets import EXPERIMENT_PRESETS
from unifilar._experiments.spec import (
    MIXED_VERSIONS_WARNING,
    Arm,
    ExperimentSpec,
    Seeds,
    flatten_settings,
    redact_settings,
)
from unifilar._experiments.summary import (
    CurveBand,
    ExperimentResult,
    SeedOutcome,
    VariantSummary,
    aggregate_curves,
    differing_settings,
    parse_arm_result,
    summarise_variants,
)
