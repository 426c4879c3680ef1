"""Reading a new log as a machine's own data was read."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from unifilar._core import InputError
from unifilar._data import (
    NO_ROW,
    Letter,
    Model,
    RawEpisodes,
    Reading,
    Symboliser,
    Transducer,
    actions_of,
    are_recordings,
    gap,
    notes_on,
    observations_of,
    opening,
    read_object,
    reading_of,
    show_remarks,
    symbols_of,
)
from unifilar._machines.filtering import IMPOSSIBLE_BITS, capped_bits, filter_of, run_filter

_POINT_NOUGHT = re.compile(r"(?<![\w.])(\d+)\.0+(?![\w.])")
_COMPARED_LETTERS = 2_000
_MANY_FAULTS = 1.5
# So much decides between two readings.
_CLEAR_BITS = 10


def read_for(
    machine: Transducer, data: Any, options: Mapping[str, Any], inputs: Any = None
) -> RawEpisodes:
    """By the rules of learning. What a short log cannot show, the machine does."""
    given, symbols = reading_of(options), symbols_of(machine)
    known = {"treat_as": "numbers" if symbols else "symbols"}
    if machine.complete_episodes or not any(t.target is None for t in machine.transitions):
        known["ends"] = "complete" if machine.complete_episodes else "open"
    reading = given.model_copy(
        update={k: v for k, v in known.items() if getattr(given, k) == "auto"}
    )

    def read(how: Reading) -> RawEpisodes:
        log = read_object(data, how, inputs, symbols.parts if symbols and symbols.parts else None)
        if isinstance(log, Model):
            raise InputError("this is a model, not a log of episodes")
        return log if None in actions_of(machine) else _bare_starts_opened(log)

    log = read(reading)
    if reading.timing == "auto" and "timing" in log.remarks.settled:
        readings = [log]
        for timing in ("after", "before"):
            with suppress(InputError):
                readings.append(read(reading.model_copy(update={"timing": timing})))
        log = _by_timing(machine, *readings) if len(readings) == 3 else log
    if reading.ends != given.ends and log.remarks.settled.get("ends") == "complete":
        log.remarks.notes.append(
            "As when the machine was learned, each episode is taken to be complete. If some were "
            "cut off, set ends to 'open'."
        )
    return _joined_where_better(machine, log) if log.recording is None else log


def _by_timing(
    machine: Transducer, log: RawEpisodes, after: RawEpisodes, before: RawEpisodes
) -> RawEpisodes:
    lead = _bits(machine, after) - _bits(machine, before)
    # One real fault may vanish under the other timing, and must not be explained away.
    if abs(lead) < _MANY_FAULTS * IMPOSSIBLE_BITS:
        return log
    better, timing = (before, "before") if lead > 0 else (after, "after")
    better.remarks.notes.append(
        f"Each observation is taken to come {timing} its row's action, since the machine then "
        "explains the log far better. If it does not, set the option timing."
    )
    return better


def _joined_where_better(machine: Transducer, log: RawEpisodes) -> RawEpisodes:
    """A short episode begins at the start, even alone: an odd beginning is what one looks for."""
    midway = replace(log, recording=True)
    if (
        not are_recordings(log.letters)
        or _bits(machine, midway) > _bits(machine, log) - _CLEAR_BITS
    ):
        return log
    log.remarks.notes.append(
        "It is read as a recording that joins the system midway. If not, set starts to 'fresh'."
    )
    return midway


def _bits(machine: Transducer, log: RawEpisodes) -> float:
    letters = letters_for(machine, replace(log, letters=log.letters[:_COMPARED_LETTERS]))
    if log.recording:
        letters = [gap(x.observation) if x.opens else x for x in letters]
    scored = np.array([not x.opens for x in letters])
    chances = run_filter(filter_of(machine), letters, scored).chances
    firsts = {None, *(start.observation for start in machine.start)}
    odd = sum(x.opens and not x.resumes and x.observation not in firsts for x in letters)
    return float(capped_bits(chances).sum() + odd * IMPOSSIBLE_BITS)


def _bare_starts_opened(log: RawEpisodes) -> RawEpisodes:
    """A log of first observations alone shows no action, so it was read as steps without any."""
    openings, steps = log.letters[::2], log.letters[1::2]
    bare = all(step == Letter(None, step.observation) for step in steps)
    if not bare or openings != [opening(None)] * len(steps):
        return log
    no_rows = np.full(len(steps), NO_ROW)
    return replace(
        log,
        letters=[opening(step.observation) for step in steps],
        vectors=None if log.vectors is None else log.vectors[1::2],
        source=log.source and log.source._replace(acted=no_rows, seen=log.source.seen[1::2]),
    )


def letters_for(machine: Transducer, log: RawEpisodes) -> list[Letter]:
    """In the machine's own symbols and spelling."""
    steps = {letter for letter in log.letters if not letter.opens}
    if steps and (None in actions_of(machine)) != any(step.action is None for step in steps):
        having, lacking = ("log", "machine") if None in actions_of(machine) else ("machine", "log")
        raise InputError(f"the {having} has actions, but the {lacking} has none")
    if steps and not log.has_rewards and any(t.reward for t in machine.transitions):
        raise InputError("rewards are part of this machine's symbols, but the log has none")
    symboliser = Symboliser(machine.perception)
    if any(letter.observation is not None for letter in log.letters):
        symboliser.check_fits(0 if log.vectors is None else log.vectors[0].size)
    vectors = None if log.vectors is None else log.vectors[: len(log.letters)]
    return list(map(speller(machine), symboliser.letters(log.letters, vectors)))


def speller(machine: Transducer) -> Callable[[Letter], Letter]:
    """A log's 1.0 is the machine's 1, and a float32's reward is the one that was meant."""
    own = actions_of(machine), observations_of(machine), [t.reward for t in machine.transitions]
    exact = [set(values) for values in own]
    alike = [{_plain(value): value for value in values} for values in own]

    @cache
    def spelled(letter: Letter) -> Letter:
        parts: Any = zip(letter[:3], exact, alike, strict=True)
        meant = (x if x in known else like.get(_plain(x), x) for x, known, like in parts)
        return Letter._make([*meant, *letter[3:]])

    return spelled


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return (
            value.lower() if value.lower() in ("true", "false") else _POINT_NOUGHT.sub(r"\1", value)
        )
    with np.errstate(over="ignore"):
        return value and float(np.float32(value))


def tell(log: RawEpisodes) -> RawEpisodes:
    """For Python, whose frames have no place for remarks."""
    show_remarks(notes_on(log), log.remarks.warnings)
    return log
