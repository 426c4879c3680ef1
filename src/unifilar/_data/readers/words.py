"""The files of automata learning: PAutomaC, Abbadingo and Stamina, and AALpy's traces."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import repeat

from unifilar._core import InputError
from unifilar._data.episodes import Letter, check_steps, opening
from unifilar._data.raw import RawEpisodes, Remarks, source_of_letters
from unifilar._data.readers.options import Reading, ReadRequest
from unifilar._data.readers.sequences import recorded_of

_HEADER = re.compile(r"\s*(\d{1,9})[ \t]+(\d{1,9})[ \t]*\n")
_SAMPLE = 20
_VERDICTS = {"1": "accept", "+": "accept", "0": "reject", "-": "reject", "-1": None, "?": None}
_PAIR = r"[^,/\n]+/[^,/\n]+"
_TRACE = re.compile(rf"(?:[^,/\n]+|{_PAIR})(?:,{_PAIR})*,?")


def is_pautomac(text: str) -> bool:
    """Two numbers, and then lines that mostly begin with their own length."""
    lines = _sample_below_header(text)
    return len(lines) > 1 and sum(x[0] == str(len(x) - 1) for x in lines) >= 0.9 * len(lines)


def is_abbadingo(text: str) -> bool:
    """Two numbers, and then lines that mostly begin with a label and their length."""
    lines = _sample_below_header(text)
    fitting = sum(x[0].lstrip("-").isdecimal() and x[1:2] == [str(len(x) - 2)] for x in lines)
    return len(lines) > 1 and fitting >= 0.9 * len(lines)


def is_stamina(text: str) -> bool:
    """Each line begins with a sign, which is found nowhere else."""
    lines = [tokens for _, tokens in _lines(text[:100_000].rpartition("\n")[0])]
    symbols = {symbol for tokens in lines for symbol in tokens[1:]}
    signed = all(tokens[0] in "+-?" and len(tokens[0]) == 1 for tokens in lines)
    return len(lines) > 1 and signed and bool(symbols) and not symbols & set("+-?")


def is_aalpy(text: str) -> bool:
    lines = [line.strip() for line in text.split("\n", _SAMPLE)[:_SAMPLE] if line.strip()]
    paired = any(re.search(f",{_PAIR}", line[:10_000]) for line in lines)
    alike = len({"/" in line.partition(",")[0] for line in lines}) == 1
    return paired and alike and all(_TRACE.fullmatch(line) for line in lines)


def _sample_below_header(text: str) -> list[list[str]]:
    header = _HEADER.match(text)
    sample = text[header.end() :].split("\n", _SAMPLE)[:_SAMPLE] if header else []
    return [tokens for line in sample if (tokens := line.split())]


def _lines(text: str, first: int = 1) -> Iterator[tuple[int, list[str]]]:
    numbered = enumerate(map(str.split, text.split("\n")), first)
    return ((number, tokens) for number, tokens in numbered if tokens)


def _counted_lines(text: str, labels: int) -> list[tuple[int, list[str]]]:
    """Each line's number, and its tokens but for its length, which follows so many labels."""
    header = _HEADER.match(text)
    if header is None:
        raise InputError("line 1 must hold the number of strings and the size of the alphabet")
    lines, steps = [], 0
    for number, tokens in _lines(text[header.end() :], 1 + header[0].count("\n")):
        length = "".join(tokens[labels : labels + 1])
        if length != str(len(tokens) - labels - 1):
            raise InputError(
                f"line {number} gives the length {length[:20]!r}, "
                f"but has {max(0, len(tokens) - labels - 1)} symbols"
            )
        lines.append((number, tokens[:labels] + tokens[labels + 1 :]))
        check_steps(steps := steps + len(tokens))
    if len(lines) != int(header[1]):
        raise InputError(f"the first line promises {header[1]} strings, but there are {len(lines)}")
    return lines


def read_pautomac(request: ReadRequest) -> RawEpisodes:
    """Each string's end is an event to predict, and has a row of its own among the labels."""
    lines = _counted_lines(request.text(), labels=0)
    letter, first = cache(Letter), opening(None)
    end = [] if request.reading.ends == "open" else [Letter(None, None, ends=True)]
    episodes = [[first, *map(letter, repeat(None), symbols), *end] for _, symbols in lines]
    return _of_lines(episodes, [number for number, _ in lines], Remarks())


def read_abbadingo(request: ReadRequest) -> RawEpisodes:
    return _labelled(_counted_lines(request.text(), labels=1), request.reading)


def read_stamina(request: ReadRequest) -> RawEpisodes:
    return _labelled(list(_lines(request.text())), request.reading)


def _labelled(lines: list[tuple[int, list[str]]], reading: Reading) -> RawEpisodes:
    """The words were chosen, so they are actions. What is predicted is each one's label."""
    numbers, labels = [number for number, _ in lines], {tokens[0] for _, tokens in lines}
    check_steps(sum(len(tokens) for _, tokens in lines))
    if len(labels) == 1 and labels <= {"1", "+"}:
        ends = "open" if reading.ends == "open" else "complete"
        words = [tokens[1:] for _, tokens in lines]
        read = recorded_of(words, None, reading.model_copy(update={"ends": ends}), numbers)
        read.remarks.notes.append("All the words are accepted, so their own symbols are predicted.")
        return read
    letter, first, episodes = cache(Letter), opening(None), []
    for _, (label, *symbols) in lines:
        verdict = _VERDICTS.get(label, label) if labels <= set(_VERDICTS) else label
        end = [] if verdict is None else [letter("(end)", verdict, ends=True)]
        episodes.append([first, *map(letter, symbols, repeat("read")), *end])
    note = (
        "A word's symbols are taken as actions, each answered by “read”. Then the action “(end)” "
        "shows its label, so the machine's states are those of the automaton that gave the labels."
    )
    return _of_lines(episodes, numbers, Remarks([note]))


def read_aalpy(request: ReadRequest) -> RawEpisodes:
    """A line is a first output, if there is one, and then pairs of input/output."""
    letter, episodes, numbers = cache(Letter), [], []
    check_steps((text := request.text()).count("/"))
    for number, line in enumerate(text.split("\n"), 1):
        cells = [
            [part.strip() for part in cell.split("/")] for cell in line.strip(" \t,").split(",")
        ]
        if cells == [[""]]:
            continue
        first = cells.pop(0)[0] if len(cells[0]) == 1 else None
        if not all(len(cell) == 2 and all(cell) for cell in cells):
            raise InputError(f"line {number} holds something that is not input/output")
        steps = [letter(*cell) for cell in cells]
        if steps and request.reading.ends == "complete":
            steps[-1] = steps[-1]._replace(ends=True)
        episodes.append([opening(first), *steps])
        numbers.append(number)
    note = (
        "As in AALpy, a/b is the action a and its observation b. If not, set format to 'sequence'."
    )
    return _of_lines(episodes, numbers, Remarks([note]), request.reading.recording)


def _of_lines(
    episodes: list[list[Letter]],
    numbers: list[int],
    remarks: Remarks,
    recording: bool | None = False,
) -> RawEpisodes:
    letters = [letter for episode in episodes for letter in episode]
    source = source_of_letters(letters, numbers)
    return RawEpisodes(
        letters, recording=recording, has_rewards=False, source=source, remarks=remarks
    )
