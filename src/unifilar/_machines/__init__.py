"""Machines and generators, and everything that is computed from a model alone.

Each part is built only on those before it:

- `structure` gives views of the transition graph.
- `inference` filters, scores and samples steps.
- `emissions` gives the densities of measurements in hidden states, and filters them.
- `monitoring` applies a model to logs and streams, `planners` computes policies, and
  `exports` writes other formats.
- `models` holds the public classes, whose methods call those parts.
- `metrics` computes bisimulation distances, equivalence and information measures.
"""

from unifilar._machines.emissions.discretisation import discretise_emissions
from unifilar._machines.emissions.distributions import (
    Autoregression,
    Categorical,
    Gaussian,
    StudentT,
)
from unifilar._machines.emissions.filtering import SeriesFilter, get_series_filter, iterate_chunks
from unifilar._machines.emissions.history import make_memory
from unifilar._machines.emissions.mixture import EmissionModel, RowScores
from unifilar._machines.emissions.naming import name_by_readings, show_readings
from unifilar._machines.emissions.sampling import draw_indices
from unifilar._machines.emissions.series import Observations, Series, prepare_series
from unifilar._machines.emissions.tracking import make_tracker
from unifilar._machines.exports.fonts import Fonts, select_fonts
from unifilar._machines.exports.formats import EXPORT_FORMATS, ExportName, infer_export_format
from unifilar._machines.exports.graphs import escape_dot, render_html
from unifilar._machines.exports.screen import ScreenFormat, ScreenPicture, export_picture
from unifilar._machines.grouping import group_by
from unifilar._machines.inference.filters import (
    IMPOSSIBLE_BITS,
    TERMINAL_STATE,
    Belief,
    FilterResult,
    HmmFilter,
    StateFilter,
    capped_surprise,
    get_cached_filter,
    make_filter,
    most_likely_state,
    run_filter,
)
from unifilar._machines.inference.forward_backward import (
    NO_LIKELIHOODS,
    ForwardPass,
    add_merge_costs,
    backward,
    forward,
    predict_beliefs,
)
from unifilar._machines.inference.sampling import sample_tokens
from unifilar._machines.inference.smoothing import GoodTuringSmoother
from unifilar._machines.inference.step_scores import get_step_scorer
from unifilar._machines.inference.waits import (
    UNCORRECTED_LENGTH,
    UNKNOWN_SOURCE,
    WAIT_BITS,
    WaitCurve,
    correct_for_length,
    get_source_finder,
    round_wait,
)
from unifilar._machines.metrics.bisimulation import (
    BisimulationMetric,
    bisimulation_distances,
    bisimulation_lower_bounds,
    estimate_bisimulation_seconds,
    solve_bisimulation,
)
from unifilar._machines.metrics.equivalence import build_minimal_machine, is_isomorphic, minimise
from unifilar._machines.metrics.information import InformationMeasures, compute_measures
from unifilar._machines.metrics.state_agreement import TrueStateAgreement, score_state_agreement
from unifilar._machines.models import Generator, Machine, load_model, parse_generator, parse_machine
from unifilar._machines.monitoring.anomaly import (
    DEFAULT_FALSE_ALARM_RATE,
    AnomalyScore,
    anomaly_scores_from_bits,
    build_calibration,
    calibrate_series,
    compute_anomaly_scores,
    label_episodes,
)
from unifilar._machines.monitoring.encoding import canonical_value, get_encoder
from unifilar._machines.monitoring.labels import (
    IS_UNEXPLAINED,
    Score,
    check_label_options,
    get_source_rows,
    label_and_score,
    label_log,
    label_scored_tokens,
    score_log,
    score_source_tokens,
)
from unifilar._machines.monitoring.log_reader import read_log_for_model
from unifilar._machines.monitoring.series_encoding import SeriesEncoder
from unifilar._machines.monitoring.streams import StreamLabeller
from unifilar._machines.planners.behaviour import (
    CATEGORICAL_SIGNALS,
    MAX_LOOKBACK,
    BehaviourSplit,
    BeliefRows,
    HistoryFeature,
    HistoryScanner,
    LoggedBehaviour,
    Vocabulary,
)
from unifilar._machines.planners.controllers.drawing import (
    ControllerFormat,
    DrawnEdge,
    export_controller,
    list_drawn_edges,
    render_controller_html,
)
from unifilar._machines.planners.controllers.playing import make_controller_player
from unifilar._machines.planners.controllers.policy_graph import (
    DEFAULT_CONTROLLER_NODES,
    MAX_CONTROLLER_NODES,
    ControllerNode,
    PolicyGraph,
    build_policy_graph,
)
from unifilar._machines.planners.dijkstra import (
    Plan,
    PolicyMethod,
    dijkstra_plan,
    dijkstra_routes,
    find_planning_obstacle,
    resolve_start_state,
)
from unifilar._machines.planners.hidden_routes import place_on_machine, plan_hidden_route
from unifilar._machines.planners.mdp import TabularMdp, build_mdp, solve_mdp, value_iteration
from unifilar._machines.planners.player import PolicyPlayer
from unifilar._machines.planners.point_based import BeliefPlan, plan_on_beliefs
from unifilar._machines.planners.policy import (
    ModelPolicy,
    bound_return,
    plan_generator_policy,
    plan_machine_policies,
    plan_policies,
)
from unifilar._machines.planners.routes import most_likely_plan, plan_route
from unifilar._machines.structure.frontier import Frontier
from unifilar._machines.structure.hidden_rewards import is_state_known
from unifilar._machines.structure.histories import (
    History,
    HistoryNode,
    HistoryStep,
    TransitionGraph,
    most_common_histories,
    name_histories,
)
from unifilar._machines.structure.markov_chain import start_distribution, stationary_distribution
from unifilar._machines.structure.sparse_transitions import ActionOutcome, build_sparse_transitions
from unifilar._machines.structure.traits import get_traits
