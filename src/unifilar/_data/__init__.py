"""Episodes and models, the readers of users' files, and symbols from measurements."""

from unifilar._data.episodes import Episodes, Letter, check_observed, check_steps, opening
from unifilar._data.model import Model, Opening, Successor, model_of
from unifilar._data.perception import unpack_centres
from unifilar._data.pictures import MOST_THUMBNAILS, Sheet, drawn, sheet_of, thumbnail
from unifilar._data.raw import NO_ROW, RawEpisodes
from unifilar._data.readers.objects import read_object, reading_of
from unifilar._data.readers.options import Reading
from unifilar._data.readers.pomdp_tokens import KEYWORDS
from unifilar._data.readers.preview import Preview, preview_file
from unifilar._data.readers.transitions import transitions_of
from unifilar._data.recordings import RecordedEpisode, RecordedStep, Recordings, recorded_step
from unifilar._data.spreadsheets import metrics_sheet, sheet
from unifilar._data.symboliser import Symboliser
from unifilar._data.symbols import SymbolisedEpisodes, symbolise
from unifilar._data.transducer import (
    Start,
    State,
    Symbol,
    Transducer,
    Transition,
    actions_of,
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
    "NO_ROW",
    "Episodes",
    "Letter",
    "Mechanism",
    "Model",
    "Opening",
    "Preview",
    "RawEpisodes",
    "Reading",
    "RecordedEpisode",
    "RecordedStep",
    "Recordings",
    "Sheet",
    "Start",
    "State",
    "Successor",
    "Symbol",
    "SymbolisedEpisodes",
    "Symboliser",
    "Transducer",
    "Transition",
    "Transitions",
    "actions_of",
    "check_observed",
    "check_steps",
    "drawn",
    "metrics_sheet",
    "model_of",
    "numbered_states",
    "observations_of",
    "opening",
    "preview_file",
    "read_object",
    "reading_of",
    "recorded_step",
    "rows_of",
    "sheet",
    "sheet_of",
    "symbol_of",
    "symbolise",
    "symbols_of",
    "thumbnail",
    "transitions_of",
    "unpack_centres",
]
