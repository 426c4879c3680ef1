"""The entry point for files: detect the format, and read a log or a model."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from unifilar._core import InputError, InputFile
from unifilar._data.pomdp import TabularPomdp
from unifilar._data.raw_episodes import RawEpisodes
from unifilar._data.readers.archives import decompress_gzip
from unifilar._data.readers.formats.delimited import find_header
from unifilar._data.readers.options import ReadingOptions, ReadRequest
from unifilar._data.readers.registry import READERS, Format
from unifilar._data.readers.size_limits import check_symbol_count
from unifilar._data.readers.tables.episode_table import read_table
from unifilar._data.readers.text_table import TextTable

# A file's format, and what its reader returned.
ParsedFile = tuple[Format, RawEpisodes | TabularPomdp | TextTable]

# Signatures are searched for in this many bytes at the start of a file.
_SIGNATURE_BYTES = 10_000
# This many characters are enough to find a header, and to refuse most oversized sequences.
_SNIFFED_CHARACTERS = 30_000_000
# Text in these formats would otherwise pass for a symbol sequence.
_MARKUP = re.compile(rb"(?i)\W*(<\?xml|<!doctype|<html|<pnml|<WorkflowLog|%PDF-)")
_MARKUP_SUFFIXES = (".yaml", ".yml", ".arff")


def read_file(
    file: InputFile, options: ReadingOptions, inputs: InputFile | None = None
) -> RawEpisodes | TabularPomdp:
    """Read a file of any supported format.

    Args:
        file: The file, which may be gzipped.
        options: How to read it.
        inputs: A second file that holds the actions of a symbol sequence.

    Raises:
        InputError: If the file cannot be read. The message begins with the file's name.
    """
    with prefix_errors_with_name(file):
        if options.format == "transitions":
            raise InputError("A transition table is for finding causal features, and is not a log.")
        file_format, content = parse_file(file, options, inputs)
        if isinstance(content, TabularPomdp):
            return content
        log = convert_to_log(content, options)
        log.remarks.resolved_options["format"] = file_format
        return log


@contextmanager
def prefix_errors_with_name(file: InputFile) -> Iterator[None]:
    """Put the file's name before the message of any ``InputError``, and keep the error's type."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{file.name}: {error}") from None


def parse_file(
    file: InputFile, options: ReadingOptions, inputs: InputFile | None = None
) -> ParsedFile:
    """Detect a file's format and run its reader. A table is returned as uninterpreted text."""
    inputs = inputs and decompress_gzip(inputs)
    request = ReadRequest(decompress_gzip(file), options, inputs)
    file_format = detect_format(request)
    if inputs is not None and file_format != "sequence":
        raise InputError("Only a symbol sequence takes a file of inputs.")
    return file_format, READERS[file_format].read.load()(request)


def convert_to_log(content: RawEpisodes | TextTable, options: ReadingOptions) -> RawEpisodes:
    """Turn a reader's result into a log, and record the given options beside the inferred ones."""
    if isinstance(content, TextTable):
        content = read_table(content, options)
    if options.true_state is not None and content.true_states is None:
        raise InputError("The option true_state needs a column, which this log does not have.")
    if options.pause is not None and not content.column_roles:
        raise InputError("The option pause needs a column, which this log does not have.")
    for option, value in options.model_dump(exclude_defaults=True).items():
        content.remarks.resolved_options.setdefault(option, value)
    return content


def detect_format(request: ReadRequest) -> Format:
    """Choose a format by the options, then by suffix and signature, and last by the text."""
    options = request.reading
    if options.format in READERS:
        return options.format
    file_format = _match_suffix_and_signature(request.file)
    if file_format in (None, "table"):
        _check_plain_text(request)
    if file_format is not None:
        return file_format
    text = request.text(_SNIFFED_CHARACTERS)
    is_table = options.observation or options.format == "transitions"
    if is_table or (options.split == "auto" and find_header(text, options)):
        return "table"
    check_symbol_count(text, options)
    if options.split == "auto" and request.inputs is None:
        text = request.text()
        for name, reader in READERS.items():
            if reader.looks_like and reader.looks_like.load()(text):
                return name
    return "sequence"


def _match_suffix_and_signature(file: InputFile) -> Format | None:
    """Return the format that a file's suffix or first bytes indicate, if they indicate any.

    Where they disagree, a binary file goes by its signature. A text file goes by its suffix,
    because text can begin like anything.
    """
    suffix, head = Path(file.name).suffix.lower(), file.content[:_SIGNATURE_BYTES]
    by_suffix = [name for name, reader in READERS.items() if suffix in reader.suffixes]
    by_signature = [n for n, r in READERS.items() if r.signature and re.search(r.signature, head)]
    by_both = [name for name in by_suffix if name in by_signature]
    binary_matches = by_signature if b"\0" in head else []
    return next(iter(by_both or binary_matches or by_suffix[-1:] or by_signature), None)


def _check_plain_text(request: ReadRequest) -> None:
    """Refuse a binary file or a markup language that no reader has recognised."""
    head = request.file.content[:_SIGNATURE_BYTES]
    is_binary = b"\0" in head and request.reading.encoding is None
    if is_binary or _MARKUP.match(head) or request.file.name.lower().endswith(_MARKUP_SUFFIXES):
        suffixes = sorted({suffix for reader in READERS.values() for suffix in reader.suffixes})
        raise InputError(
            "The file's format is not supported. Unifilar reads plain text and these formats, "
            f"which may be gzipped: {', '.join(suffixes)}. If the file is text "
            "that is not UTF-8, name its encoding with the option encoding. Text must not contain "
            "NUL characters."
        )
