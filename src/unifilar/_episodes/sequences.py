"""Symbol sequences: each line is an episode."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import repeat

from unifilar._episodes.log import Letter, Log, check_steps, opening
from unifilar._errors import InputError

# Lines that recur this often on average may as well be words as episodes.
_RECURRING = 25
_SEPARATOR = re.compile(r"[\s,;]+")


def read_sequences(lines: list[str], input_lines: list[str] | None) -> Log:
    """Output ``t`` follows input ``t``."""
    outputs = _symbols(lines)
    check_steps(sum(map(len, outputs)))
    inputs = None if input_lines is None else _symbols(input_lines)
    if inputs is not None:
        _check_pair(inputs, outputs)
    letter = cache(Letter)
    entries = []
    for index, symbols in enumerate(outputs):
        entries.append(opening(None))
        entries += map(letter, repeat(None) if inputs is None else inputs[index], symbols)
    return Log.of(entries)


def _symbols(lines: list[str]) -> list[Sequence[str]]:
    """Tokens if any line has separators, and characters if none has."""
    lines = [line.strip() for line in lines if line.strip()]
    if not any(_SEPARATOR.search(line) for line in lines):
        if len(lines) > 1 and all(len(line) == 1 for line in lines):
            return [lines]
        _check_characters(lines)
        return list(lines)
    tokens: list[Sequence[str]] = [[t for t in _SEPARATOR.split(line) if t] for line in lines]
    _check_tokens(tokens)
    return tokens


def _check_characters(lines: list[str]) -> None:
    if len(lines) == 1:
        return
    first, rest = set(lines[0]), set().union(*lines[1:])
    if len(first - rest) > 2 and len(lines[0]) < len(lines[1]) / 4:
        raise InputError(f"the first line, {lines[0][:40]!r}, looks like a title; remove it")
    if len(set(lines)) * _RECURRING <= len(lines):
        raise InputError(
            f"a line such as {lines[0][:40]!r} may be one symbol or one episode. For symbols, put "
            "the heading 'observation' above them; for episodes, put spaces between their symbols"
        )


def _check_tokens(lines: list[Sequence[str]]) -> None:
    if any(len(token) > 100 for tokens in lines for token in tokens):
        raise InputError(
            "some lines separate their symbols and others do not; "
            "remove any title or comment, and write every line the same way"
        )
    if len(lines) > 2 and all(tokens[:1] == [str(len(tokens) - 1)] for tokens in lines[1:]):
        raise InputError(
            "each line begins with its length, as in the PAutomaC format, which is not supported; "
            "remove the first line and the lengths"
        )


def _check_pair(inputs: list[Sequence[str]], outputs: list[Sequence[str]]) -> None:
    if len(inputs) != len(outputs):
        raise InputError(
            f"there are {len(inputs)} sequences of inputs and {len(outputs)} of outputs"
        )
    for number, (given, seen) in enumerate(zip(inputs, outputs, strict=True), 1):
        if len(given) != len(seen):
            raise InputError(
                f"sequence {number} has {len(given):,} inputs and {len(seen):,} outputs"
            )
