"""Episodes and models, the readers of users' files, and symbols from measurements."""

from unifilar._data.backoff import (
    BackoffTable,
    backs_off,
    expanded,
    expanded_size,
    with_whole_probabilities,
)
from unifilar._data.calibration import Calibration
from unifilar._data.episodes import (
    POOLED,
    Episodes,
    Letter,
    are_recordings,
    check_observed,
    check_steps,
    gap,
    opening,
    transition_of,
)
from unifilar._data.log_reading import SAMPLE_COLUMNS, LogReading
from unifilar._data.model import Model, Opening, Successor, model_of
from unifilar._data.perception import unpack_centres
from unifilar._data.pictures import MOST_THUMBNAILS, Sheet, drawn, sheet_of, thumbnail
from unifilar._data.raw import NO_ROW, RawEpisodes, Source, source_of_letters
from unifilar._data.readers.account import (
    Account,
    account_of,
    notes_on,
    remembered_reading,
    show_remarks,
)
from unifilar._data.readers.assembly.timing import UNDECIDED_TIMING
from unifilar._data.readers.objects import read_object, reading_of
from unifilar._data.readers.options import Reading
from unifilar._data.readers.pomdp_tokens import KEYWORDS
from unifilar._data.readers.preview import Preview, preview_file, preview_upload
from unifilar._data.readers.remembered import (
    NOTHING_REMEMBERED,
    read_as_remembered,
    timing_for,
    with_defaults,
)
from unifilar._data.readers.stream_episodes import (
    OpenEpisode,
    StreamEpisodes,
    StreamLayout,
    StreamUpdate,
)
from unifilar._data.readers.streams import StreamRow, StreamTable, Vocabulary, stream_rows
from unifilar._data.readers.transitions import transitions_of
from unifilar._data.recordings import RecordedEpisode, RecordedStep, Recordings, recorded_step
from unifilar._data.spreadsheets import figures_frame, metrics_sheet, sheet
from unifilar._data.symboliser import Symboliser
from unifilar._data.symbols import SymbolisedEpisodes, symbolise
from unifilar._data.transducer import (
    Backoff,
    Start,
    State,
    Symbol,
    Transducer,
    Transition,
    actions_of,
    dead_ends_of,
    has_known_state,
    is_unifilar,
    numbered_states,
    observations_of,
    rows_of,
    symbol_of,
    symbols_of,
)
from unifilar._data.transitions import FEWEST_ROWS, Mechanism, Transitions

__all__ = [
    "FEWEST_ROWS",
    "KEYWORDS",
    "MOST_THUMBNAILS",
    "NOTHING_REMEMBERED",
    "NO_ROW",
    "POOLED",
    "SAMPLE_COLUMNS",
    "UNDECIDED_TIMING",
    "Account",
    "Backoff",
    "BackoffTable",
    "Calibration",
    "Episodes",
    "Letter",
    "LogReading",
    "Mechanism",
    "Model",
    "OpenEpisode",
    "Opening",
    "Preview",
    "RawEpisodes",
    "Reading",
    "RecordedEpisode",
    "RecordedStep",
    "Recordings",
    "Sheet",
    "Source",
    "Start",
    "State",
    "StreamEpisodes",
    "StreamLayout",
    "StreamRow",
    "StreamTable",
    "StreamUpdate",
    "Successor",
    "Symbol",
    "SymbolisedEpisodes",
    "Symboliser",
    "Transducer",
    "Transition",
    "Transitions",
    "Vocabulary",
    "account_of",
    "actions_of",
    "are_recordings",
    "backs_off",
    "check_observed",
    "check_steps",
    "dead_ends_of",
    "drawn",
    "expanded",
    "expanded_size",
    "figures_frame",
    "gap",
    "has_known_state",
    "is_unifilar",
    "metrics_sheet",
    "model_of",
    "notes_on",
    "numbered_states",
    "observations_of",
    "opening",
    "preview_file",
    "preview_upload",
    "read_as_remembered",
    "read_object",
    "reading_of",
    "recorded_step",
    "remembered_reading",
    "rows_of",
    "sheet",
    "sheet_of",
    "show_remarks",
    "source_of_letters",
    "stream_rows",
    "symbol_of",
    "symbolise",
    "symbols_of",
    "thumbnail",
    "timing_for",
    "transition_of",
    "transitions_of",
    "unpack_centres",
    "with_defaults",
    "with_whole_probabilities",
]
