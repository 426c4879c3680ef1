"""Errors, limits, random streams, files and run events, which every other package builds on.

This package imports no large library, so that an idle worker stays small.
"""

from unifilar._core import file_names, limits
from unifilar._core.arrays import unique_with_inverse
from unifilar._core.compilation import jit, jit_fastmath, jit_inline
from unifilar._core.errors import (
    AmbiguousLogError,
    InputError,
    format_exception_message,
    format_validation_error,
    validate_fields,
)
from unifilar._core.events import (
    Artifact,
    CheckpointSaved,
    CurvePoint,
    Event,
    Events,
    Progress,
    RunFinished,
    Stage,
    run_stage,
)
from unifilar._core.figures import (
    FigureRow,
    FormattedResult,
    format_to_precision,
    format_verdict_sentence,
    format_with_error,
)
from unifilar._core.graphviz import compute_layouts, parse_dot, render_svg
from unifilar._core.hdf5 import convert_hdf5_to_npz
from unifilar._core.input_files import InputFile, check_file_size, decode_text
from unifilar._core.lazy_import import LazyImport, import_packages, is_in_packages
from unifilar._core.names import (
    ColumnName,
    ColumnNames,
    find_name_indices,
    format_count,
    format_names,
)
from unifilar._core.output_files import archive_replaced_files, create_numbered_folder, save_file
from unifilar._core.processes import RemoteError, Subprocess, SubprocessDiedError, signal_group
from unifilar._core.randomness import derive_seed, make_rng, validate_seed
from unifilar._core.redaction import REDACTED, redact, redact_message, split_identifier
from unifilar._core.settings import (
    DAY,
    DEFAULT_CHECKPOINT_SECONDS,
    DEFAULT_DISCOUNT,
    DEVICE_PATTERN,
    HOUR,
    MAX_DISCOUNT,
    MAX_SEED,
    MINUTE,
    CheckpointSeconds,
    Name,
    Preset,
    RunSettings,
    resolve_discount,
)
from unifilar._core.statistics import (
    bootstrap_interval,
    interquartile_mean,
    mean_and_standard_error,
    mean_interval,
    round_float_error,
)
from unifilar._core.types import Bools, Floats, Ints, Pixels, Record, Spec
from unifilar._core.version import compute_source_digest
from unifilar._core.weight_files import extract_arrays, insert_arrays, pack_weights, unpack_weights
