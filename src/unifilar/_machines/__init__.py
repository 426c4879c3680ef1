"""The ε-machine, and all that is computed from it alone."""

from unifilar._machines.bisimulation import Metric, bisimulation_distances, solve_bisimulation
from unifilar._machines.chain import long_run_distribution, start_distribution
from unifilar._machines.equivalence import minimise, same_graph, unfold
from unifilar._machines.exports.formats import EXPORTS, ExportName, format_of
from unifilar._machines.exports.graphs import drawing
from unifilar._machines.filtering import ENDED, Filtered, StateFilter, likeliest, run_filter
from unifilar._machines.labelling import Score, label_log, score_log
from unifilar._machines.machine import Machine, parse_machine
from unifilar._machines.measures import Measures, measures_of
from unifilar._machines.new_logs import read_for
from unifilar._machines.planning import (
    Plan,
    Process,
    best_values,
    checked_start,
    dijkstra_plan,
    dijkstra_routes,
    plan_of,
    process_of,
    value_iteration,
    why_no_plan,
)
from unifilar._machines.true_states import TrueStates, true_states_told

__all__ = [
    "ENDED",
    "EXPORTS",
    "ExportName",
    "Filtered",
    "Machine",
    "Measures",
    "Metric",
    "Plan",
    "Process",
    "Score",
    "StateFilter",
    "TrueStates",
    "best_values",
    "bisimulation_distances",
    "checked_start",
    "dijkstra_plan",
    "dijkstra_routes",
    "drawing",
    "format_of",
    "label_log",
    "likeliest",
    "long_run_distribution",
    "measures_of",
    "minimise",
    "parse_machine",
    "plan_of",
    "process_of",
    "read_for",
    "run_filter",
    "same_graph",
    "score_log",
    "solve_bisimulation",
    "start_distribution",
    "true_states_told",
    "unfold",
    "value_iteration",
    "why_no_plan",
]
