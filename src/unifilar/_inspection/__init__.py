"""What a machine's states mean, why two differ, and what merging them would cost."""

from unifilar._inspection.comparing import (
    Equivalence,
    equivalence_by_logs,
    equivalence_of,
    incomparable,
)
from unifilar._inspection.differences import DifferenceSearch, between_states
from unifilar._inspection.examples import (
    Evidence,
    Examples,
    Scenery,
    Whereabouts,
    episode_files,
    example_files,
)
from unifilar._inspection.heatmaps import Heatmap, heatmap_of, heatmap_sheet
from unifilar._inspection.merging import Merges, merges_of
from unifilar._inspection.playing import Played, play
from unifilar._inspection.profiles import StateProfile, StateProfiles, StateSummary
from unifilar._inspection.reviewing import LabelledRow, LogReview, review_log, rows_around
from unifilar._inspection.routes import route_of
from unifilar._inspection.thinning import thinned

__all__ = [
    "DifferenceSearch",
    "Equivalence",
    "Evidence",
    "Examples",
    "Heatmap",
    "LabelledRow",
    "LogReview",
    "Merges",
    "Played",
    "Scenery",
    "StateProfile",
    "StateProfiles",
    "StateSummary",
    "Whereabouts",
    "between_states",
    "episode_files",
    "equivalence_by_logs",
    "equivalence_of",
    "example_files",
    "heatmap_of",
    "heatmap_sheet",
    "incomparable",
    "merges_of",
    "play",
    "review_log",
    "route_of",
    "rows_around",
    "thinned",
]
