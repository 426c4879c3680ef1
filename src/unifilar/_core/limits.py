"""The size limits on inputs and models, which docs/limits.md explains."""

MAX_FILE_BYTES = 200_000_000
MAX_UNPACKED_BYTES = 1_000_000_000
# This bounds the cells of a table, and the values in a JSON file.
MAX_CELLS = 50_000_000
MAX_STEPS = 5_000_000
# This bounds the interleaved episodes of a stream that have begun and not yet ended.
MAX_OPEN_EPISODES = 2_000_000
MIN_STEPS = 20
# This bounds the distinct observations that an agent embeds, the alphabet of a policy's machine,
# and the distinct integers that a sequence may hold before they are read as measurements.
MAX_TOKENS = 4_096
# This bounds the distinct tokens of a log. Past it, the rarest observations are pooled.
MAX_ALPHABET = 10_000
MAX_ACTIONS = 1_024
MAX_OBSERVED_NUMBERS = 250_000_000
MAX_LEARNED_STATES = 10_000
# This bounds states × tokens, because the search holds its transition tables as dense arrays.
MAX_LEARNED_CELLS = 10_000_000
MAX_HIDDEN_STATES = 256
# An observation of more numbers than this is modelled only through its symbols.
MAX_MEASUREMENTS = 128
# This bounds tokens × hidden states², which is the size of a hidden Markov model's table.
MAX_HIDDEN_CELLS = 2_000_000
# These bound the states, and the tokens × states, of a hidden Markov model that is sparse.
MAX_SPARSE_STATES, MAX_SPARSE_CELLS = 1_000, 100_000
# A generator whose states are contexts keeps the most useful ones that fit.
MAX_CONTEXT_STATES, MAX_CONTEXT_TRANSITIONS = 20_000, 200_000
# Past this, a hidden Markov model is pruned, and a generator of contexts backs off.
MAX_GENERATOR_TRANSITIONS = 60_000
# Labels list each state's probability for at most this many states, and states × rows.
MAX_BELIEF_COLUMNS, MAX_BELIEF_CELLS = 2_000, 50_000_000
MAX_EXPANDED_TRANSITIONS = 500_000
# The belief planner lists inherited transitions in arrays, which hold more.
MAX_PLANNED_TRANSITIONS = 3_000_000
MAX_BISIMULATION_STATES = 2_000
# Past this, a run's heatmaps show only its most visited states.
MAX_HEATMAP_STATES = 1_000
MAX_BISIMULATION_WORK = 500_000_000
MAX_MAZE_CELLS = 400
# These bound a model that is read from a file. A row is a pair of a state and an action.
MAX_MODEL_BYTES = 50_000_000
MAX_MODEL_STATES = 20_000
MAX_MODEL_ROWS = 500_000
MAX_MODEL_OUTCOMES = 5_000_000
MAX_CURVE_POINTS = 1_000
MAX_RECORDED_STEPS = 300_000
MAX_PIXEL_STEPS = 50_000_000
MAX_REPLAYED_FRAMES = 10_000_000
MAX_VARIANTS = 100
MAX_SEEDS = 100
MAX_EXPERIMENT_RUNS = 2_000
MAX_VARIABLES = 200
# Past these, or past the work below, invariant prediction first screens the variables.
MAX_LINEAR_VARIABLES = 20
MAX_NONLINEAR_VARIABLES = 8
# This bounds subsets of variables × environments × actions.
MAX_LINEAR_WORK = 2**25
MAX_NONLINEAR_ROWS = 100_000
MAX_TABLE_ENVIRONMENTS = 100
MAX_TABLE_ACTIONS = 64
