"""Symbol sequences: each line is an episode."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import repeat

from unifilar._core import InputError, text_of
from unifilar._data.episodes import Letter, check_steps, opening
from unifilar._data.raw import RawEpisodes
from unifilar._data.readers.options import Reading, ReadRequest

# Lines that recur this often on average may as well be words as episodes.
_RECURRING = 25
_SEPARATOR = re.compile(r"[\s,;]+")
_PAUTOMAC_HEADER = re.compile(r"\s*(\d{1,9})[ \t]+(\d{1,9})[ \t]*\n")
_PAUTOMAC_SAMPLE = 20


def read_sequences(request: ReadRequest) -> RawEpisodes:
    """Output ``t`` follows input ``t``."""
    text, reading = text_of(request.file), request.reading
    inputs = None if request.inputs is None else text_of(request.inputs, "the file of inputs")
    outputs = _symbols(text, reading)
    return recorded_of(outputs, None if inputs is None else _symbols(inputs, reading), reading)


def recorded_of(
    outputs: Sequence[Sequence[str]], inputs: Sequence[Sequence[str]] | None, reading: Reading
) -> RawEpisodes:
    check_steps(sum(map(len, outputs)))
    if inputs is not None:
        _check_pair(inputs, outputs)
    letter, first = cache(Letter), opening(None)
    entries = []
    for index, symbols in enumerate(outputs):
        entries.append(first)
        entries += map(letter, repeat(None) if inputs is None else inputs[index], symbols)
    return RawEpisodes(entries, recording=reading.recording, has_rewards=False)


def is_pautomac(text: str) -> bool:
    """Two numbers, and then lines that mostly begin with their own length."""
    header = _PAUTOMAC_HEADER.match(text)
    if header is None:
        return False
    sample = text[header.end() :].split("\n", _PAUTOMAC_SAMPLE)[:_PAUTOMAC_SAMPLE]
    lines = [tokens for line in sample if (tokens := line.split())]
    fitting = sum(tokens[0] == str(len(tokens) - 1) for tokens in lines)
    return len(lines) > 1 and fitting >= 0.9 * len(lines)


def read_pautomac(request: ReadRequest) -> RawEpisodes:
    """Each string's end is an event to predict."""
    text = text_of(request.file)
    header = _PAUTOMAC_HEADER.match(text)
    if header is None:
        raise InputError("line 1 must hold the number of strings and the size of the alphabet")
    letter, first, last = cache(Letter), opening(None), Letter(None, None, ends=True)
    entries: list[Letter] = []
    strings = 0
    for number, line in enumerate(text[header.end() :].split("\n"), 1 + header[0].count("\n")):
        if tokens := line.split():
            if tokens[0] != str(len(tokens) - 1):
                raise InputError(
                    f"line {number} gives the length {tokens[0][:20]!r}, "
                    f"but has {len(tokens) - 1} symbols"
                )
            entries += [first, *map(letter, repeat(None), tokens[1:]), last]
            strings += 1
            check_steps(len(entries) - strings)
    if strings != int(header[1]):
        raise InputError(f"the first line promises {header[1]} strings, but there are {strings}")
    return RawEpisodes(entries, recording=False, has_rewards=False)


def _symbols(text: str, reading: Reading) -> list[Sequence[str]]:
    """Unless told: tokens if any line has separators, and characters if none has."""
    lines = unicodedata.normalize("NFC", text).split("\n")
    if reading.split == "characters":
        return [line for line in lines if line]
    lines = [line.strip() for line in lines if line.strip()]
    if reading.split == "auto" and not any(_SEPARATOR.search(line) for line in lines):
        if len(lines) > 1 and all(len(line) == 1 for line in lines):
            return [lines]
        _check_characters(lines)
        return list(lines)
    tokens: list[Sequence[str]] = [[t for t in _SEPARATOR.split(line) if t] for line in lines]
    if reading.split == "auto":
        _check_tokens(tokens)
    if all(len(line) == 1 for line in tokens):
        return [[line[0] for line in tokens]]
    return tokens


def _check_characters(lines: list[str]) -> None:
    if len(lines) == 1:
        return
    _check_title(lines)
    if len(set(lines)) * _RECURRING <= len(lines):
        raise InputError(
            f"a line such as {lines[0][:40]!r} may be one symbol or one episode. Set the option "
            "split to 'tokens' for a symbol, or to 'characters' for an episode"
        )


def _check_title(lines: Sequence[Sequence[str]]) -> None:
    first, rest = set(lines[0]), set().union(*lines[1:])
    alien = len(first - rest) > 2 or not first & rest
    if alien and len(lines[0]) * 4 < sum(map(len, lines[1:])) and len(rest) < 100:
        raise InputError("the first line looks like a title or a header; remove it")


def _check_tokens(lines: list[Sequence[str]]) -> None:
    if any(len(token) > 100 for tokens in lines for token in tokens):
        raise InputError(
            "some lines separate their symbols and others do not; "
            "remove any title or comment, and write every line the same way"
        )
    if len(lines) > 1:
        _check_title(lines)
    lengths = [tokens[:1] == [str(len(tokens) - 1)] for tokens in lines]
    if len(lines) > _PAUTOMAC_SAMPLE and sum(lengths) > 0.9 * len(lines):
        raise InputError(
            "lines begin with their length, as in the PAutomaC format, but the first line does not "
            "hold the number of strings and the size of the alphabet"
        )


def _check_pair(inputs: Sequence[Sequence[str]], outputs: Sequence[Sequence[str]]) -> None:
    if len(inputs) != len(outputs):
        raise InputError(
            f"there are {len(inputs)} sequences of inputs and {len(outputs)} of outputs"
        )
    for number, (given, seen) in enumerate(zip(inputs, outputs, strict=True), 1):
        if len(given) != len(seen):
            raise InputError(
                f"sequence {number} has {len(given):,} inputs and {len(seen):,} outputs"
            )
