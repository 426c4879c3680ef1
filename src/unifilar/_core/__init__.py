"""Errors, limits, random streams and the events of a run. It loads no large library."""

from unifilar._core import file_names, limits
from unifilar._core.arrays import renumbered
from unifilar._core.compiled import compiled, inlined, vectorised
from unifilar._core.deferred import Deferred
from unifilar._core.errors import (
    AmbiguousLogError,
    InputError,
    describe_invalid,
    explained,
    validated,
)
from unifilar._core.events import Artifact, Checkpointed, Events, Finished, Point, Progress, Stage
from unifilar._core.files import File, check_file_size, open_text, text_of
from unifilar._core.graphviz import draw_svg, lay_out, parse_dot
from unifilar._core.hdf5 import arrays_in_hdf5
from unifilar._core.names import Names, OneName, counted, listed, positions_of
from unifilar._core.niceness import give_way
from unifilar._core.packing import pack, unpack_as
from unifilar._core.randomness import generator, subseed, whole_seed
from unifilar._core.redaction import HIDDEN, redacted, redacted_message, words_of
from unifilar._core.saving import new_numbered_folder, save_file, set_aside
from unifilar._core.settings import (
    DAY,
    DEVICE,
    HOUR,
    MAX_DISCOUNT,
    MAX_SEED,
    MINUTE,
    USUAL_CHECKPOINT_SECONDS,
    USUAL_DISCOUNT,
    CheckpointSeconds,
    Name,
    Preset,
    RunSettings,
    discount_for,
)
from unifilar._core.source import source_digest
from unifilar._core.stating import FigureRow, StatedResult, doubted, with_error
from unifilar._core.statistics import bootstrap_interval, interquartile_mean, mean_and_error, tidy
from unifilar._core.types import Bools, Floats, Ints, Pixels, Record, Spec

__all__ = [
    "DAY",
    "DEVICE",
    "HIDDEN",
    "HOUR",
    "MAX_DISCOUNT",
    "MAX_SEED",
    "MINUTE",
    "USUAL_CHECKPOINT_SECONDS",
    "USUAL_DISCOUNT",
    "AmbiguousLogError",
    "Artifact",
    "Bools",
    "CheckpointSeconds",
    "Checkpointed",
    "Deferred",
    "Events",
    "FigureRow",
    "File",
    "Finished",
    "Floats",
    "InputError",
    "Ints",
    "Name",
    "Names",
    "OneName",
    "Pixels",
    "Point",
    "Preset",
    "Progress",
    "Record",
    "RunSettings",
    "Spec",
    "Stage",
    "StatedResult",
    "arrays_in_hdf5",
    "bootstrap_interval",
    "check_file_size",
    "compiled",
    "counted",
    "describe_invalid",
    "discount_for",
    "doubted",
    "draw_svg",
    "explained",
    "file_names",
    "generator",
    "give_way",
    "inlined",
    "interquartile_mean",
    "lay_out",
    "limits",
    "listed",
    "mean_and_error",
    "new_numbered_folder",
    "open_text",
    "pack",
    "parse_dot",
    "positions_of",
    "redacted",
    "redacted_message",
    "renumbered",
    "save_file",
    "set_aside",
    "source_digest",
    "subseed",
    "text_of",
    "tidy",
    "unpack_as",
    "validated",
    "vectorised",
    "whole_seed",
    "with_error",
    "words_of",
]
