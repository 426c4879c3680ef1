"""Episodes and models as plain data, the readers of users' files, and the learning of symbols.

The module `episodes` defines the terms token, outcome and symbol.
"""

from unifilar._data.backoff import (
    BackoffTable,
    count_expanded_transitions,
    expand_backoff,
    fold_in_backoff,
    has_backoff,
)
from unifilar._data.calibration import Calibration
from unifilar._data.csv_export import figures_to_frame, format_metrics_csv, format_safe_csv
from unifilar._data.emissions import (
    AVERAGE_SPANS,
    NUM_HISTORY_REGRESSORS,
    NUM_LAGS,
    Component,
    Emissions,
    InputColumn,
    MeasuredColumn,
    ObservationLayout,
    SymbolPart,
    box_cox,
)
from unifilar._data.episodes import (
    RARE_SYMBOL,
    Episodes,
    Token,
    are_long_recordings,
    check_observation_size,
    check_step_limit,
    index_tokens,
    make_gap_token,
    make_start_token,
    make_transition,
)
from unifilar._data.images import (
    MAX_THUMBNAILS,
    SpriteSheet,
    frame_to_rgb,
    make_sprite_sheet,
    make_thumbnail,
)
from unifilar._data.perception import Perception, unpack_centres
from unifilar._data.pomdp import (
    StartOutcome,
    Successor,
    TabularPomdp,
    machine_to_pomdp,
    pomdp_to_generator,
)
from unifilar._data.raw_episodes import (
    INPUT_ACTION,
    NO_ROW,
    RawEpisodes,
    SourceMap,
    source_map_from_tokens,
)
from unifilar._data.readers.assembly.timing import UNDECIDED_TIMING
from unifilar._data.readers.models.pomdp_lexer import POMDP_KEYWORDS
from unifilar._data.readers.options import ReadingOptions
from unifilar._data.readers.overview import FileOverview, build_overview
from unifilar._data.readers.preview import Preview, preview_file, preview_upload
from unifilar._data.readers.python_objects import parse_reading_options, read_object
from unifilar._data.readers.report import (
    ReadingReport,
    build_reading_report,
    build_saved_reading,
    collect_notes,
    log_remarks,
)
from unifilar._data.readers.saved_options import (
    EMPTY_SAVED_READING,
    fill_unset_options,
    find_source_columns,
    get_saved_timing,
    read_with_saved_options,
)
from unifilar._data.readers.streams.episodes import (
    OpenEpisode,
    StreamAssembler,
    StreamLayout,
    StreamUpdate,
)
from unifilar._data.readers.streams.rows import ModelVocabulary, StreamRow, StreamTable, read_stream
from unifilar._data.readers.tables.columns import extract_part_name
from unifilar._data.readers.times import get_token_times, infer_wait_unit, parse_time
from unifilar._data.readers.transition_table import read_transitions_from
from unifilar._data.recorded_episodes import (
    RecordedEpisode,
    RecordedEpisodes,
    RecordedStep,
    make_recorded_step,
)
from unifilar._data.saved_reading import SAMPLE_COLUMNS
from unifilar._data.symbol_parts import WHOLE_SYMBOL, join_symbol, split_symbol
from unifilar._data.symbolisation.input_binning import find_input_bins
from unifilar._data.symbolisation.symbol_learning import (
    MAX_AMBIGUOUS_FRACTION,
    SymbolisedEpisodes,
    symbolise,
)
from unifilar._data.symbolisation.symboliser import Symboliser
from unifilar._data.transducer import (
    Backoff,
    Outcome,
    Start,
    State,
    Transducer,
    Transition,
    find_dead_ends,
    get_codebook,
    get_outcome,
    group_transitions,
    has_observable_state,
    is_unifilar,
    list_actions,
    list_input_names,
    list_observations,
    make_states,
)
from unifilar._data.transition_dataset import MIN_ENVIRONMENT_ROWS, Mechanism, TransitionDataset
from unifilar._data.waits import WAIT_TAILS, Wait, Waits, WaitUnit, format_wait
