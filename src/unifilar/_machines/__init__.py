"""The ε-machine, and all that is computed from it alone."""

from unifilar._machines.alarms import (
    USUAL_FALSE_ALARMS,
    Oddness,
    calibration_of,
    label_episodes,
    oddness_from_bits,
    oddness_of,
)
from unifilar._machines.bisimulation import (
    Metric,
    bisimulation_distances,
    bisimulation_seconds,
    bound_bisimulation,
    solve_bisimulation,
)
from unifilar._machines.chain import long_run_distribution, start_distribution
from unifilar._machines.equivalence import minimise, same_graph, unfold
from unifilar._machines.exports.formats import EXPORTS, ExportName, format_of
from unifilar._machines.exports.graphs import drawing
from unifilar._machines.exports.text import Fonts, fonts_for
from unifilar._machines.filtering import (
    ENDED,
    IMPOSSIBLE_BITS,
    Belief,
    BeliefFilter,
    Filtered,
    StateFilter,
    capped_bits,
    filter_of,
    likeliest,
    run_filter,
)
from unifilar._machines.generator import Generator, load_either, parse_generator
from unifilar._machines.histories import (
    History,
    HistoryStep,
    Move,
    Place,
    Places,
    Trail,
    history_name,
    most_common_histories,
)
from unifilar._machines.judging import Judge, judged, shared_filter
from unifilar._machines.labelling import (
    IS_FAULT,
    Score,
    label_and_score,
    label_log,
    score_log,
    source_in,
)
from unifilar._machines.machine import Machine, parse_machine
from unifilar._machines.measures import Measures, measures_of
from unifilar._machines.moves import moves_of
from unifilar._machines.new_logs import plain_value, read_for
from unifilar._machines.planning import (
    Plan,
    PolicyMethod,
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
from unifilar._machines.policy import (
    Policy,
    generator_policy,
    is_deterministic,
    likeliest_plan,
    machine_policies,
)
from unifilar._machines.smoothing import Smoothing
from unifilar._machines.streaming import StreamLabeller
from unifilar._machines.true_states import TrueStates, true_states_told

__all__ = [
    "ENDED",
    "EXPORTS",
    "IMPOSSIBLE_BITS",
    "IS_FAULT",
    "USUAL_FALSE_ALARMS",
    "Belief",
    "BeliefFilter",
    "ExportName",
    "Filtered",
    "Fonts",
    "Generator",
    "History",
    "HistoryStep",
    "Judge",
    "Machine",
    "Measures",
    "Metric",
    "Move",
    "Oddness",
    "Place",
    "Places",
    "Plan",
    "Policy",
    "PolicyMethod",
    "Process",
    "Score",
    "Smoothing",
    "StateFilter",
    "StreamLabeller",
    "Trail",
    "TrueStates",
    "best_values",
    "bisimulation_distances",
    "bisimulation_seconds",
    "bound_bisimulation",
    "calibration_of",
    "capped_bits",
    "checked_start",
    "dijkstra_plan",
    "dijkstra_routes",
    "drawing",
    "filter_of",
    "fonts_for",
    "format_of",
    "generator_policy",
    "history_name",
    "is_deterministic",
    "judged",
    "label_and_score",
    "label_episodes",
    "label_log",
    "likeliest",
    "likeliest_plan",
    "load_either",
    "long_run_distribution",
    "machine_policies",
    "measures_of",
    "minimise",
    "most_common_histories",
    "moves_of",
    "oddness_from_bits",
    "oddness_of",
    "parse_generator",
    "parse_machine",
    "plain_value",
    "plan_of",
    "process_of",
    "read_for",
    "run_filter",
    "same_graph",
    "score_log",
    "shared_filter",
    "solve_bisimulation",
    "source_in",
    "start_distribution",
    "true_states_told",
    "unfold",
    "value_iteration",
    "why_no_plan",
]
