"""What the dashboard shows of a model: its states, their differences, merges and log reviews."""

from unifilar._inspection.differences import DifferenceSearch, distinguish_states
from unifilar._inspection.downsampling import downsample_indices
from unifilar._inspection.examples import (
    CellOccupancy,
    DisplayData,
    Examples,
    StateExamples,
    build_episode_files,
    build_example_files,
)
from unifilar._inspection.generator_graph import GeneratorGraph, build_generator_graph
from unifilar._inspection.heatmaps import Heatmap, compute_heatmap, heatmap_to_csv
from unifilar._inspection.hidden_states.description import describe_hidden_states
from unifilar._inspection.hidden_states.drawing import draw_state_graph
from unifilar._inspection.hidden_states.records import HiddenStates, SeriesSample
from unifilar._inspection.hidden_states.tables import (
    DWELL_NOTE,
    format_state_table,
    states_to_frame,
)
from unifilar._inspection.hidden_states.view import HiddenStateView, build_state_view
from unifilar._inspection.log_review import LabelledRow, LogReview, get_surrounding_rows, review_log
from unifilar._inspection.log_steps import LogSteps, get_surrounding_steps
from unifilar._inspection.model_equivalence import (
    Equivalence,
    compare_models,
    equivalence_from_log_test,
    report_incomparable,
)
from unifilar._inspection.playback import PlayedEpisode, simulate_actions
from unifilar._inspection.profiles import StateProfile, StateProfiles, StateSummary
from unifilar._inspection.state_merges import Merges, compute_merges
