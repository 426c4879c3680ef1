"""Following a system as it runs, one step at a time."""

import math
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from unifilar._core import InputError
from unifilar._data import Letter, Symboliser, Transducer, actions_of, show_remarks, symbols_of
from unifilar._machines.alarms import Alarm, EpisodeTally, alarm_for
from unifilar._machines.judging import Judge, Judged
from unifilar._machines.new_logs import speller

_SPELLINGS = 100_000


class Label(NamedTuple):
    """As in the columns of ``Machine.label``."""

    state: int | None
    certainty: float | None
    probability: float | None
    surprise: float | None
    flag: str | None


class Watch:
    """All that the filters of one machine share, however many episodes run at once."""

    def __init__(self, machine: Transducer, false_alarms: float, *, midway: bool) -> None:
        self.machine, self.judge = machine, Judge(machine, midway=midway)
        self._false_alarms = false_alarms
        self._symboliser, self._spelled = Symboliser(machine.perception), speller(machine)
        self._measures = symbols_of(machine) is not None
        self.named = lru_cache(_SPELLINGS)(self._named)
        self.acts = None not in actions_of(machine)
        self.shows_first = any(start.observation is not None for start in machine.start)
        self.ends_silently = any(
            t.target is None and t.action is None and t.observation is None
            for t in machine.transitions
        )

    @cached_property
    def alarm(self) -> Alarm:
        return alarm_for(self.machine, self._false_alarms)

    def letter(self, action: Any, seen: Any, reward: float, ends: bool, opens: bool) -> Letter:
        if not self._measures or seen is None:
            return self.named(_text(action), _text(seen), float(reward), bool(ends), opens)
        self._symboliser.check_fits(np.size(seen))
        return self._of(Letter(_text(action), "", float(reward), bool(ends), opens), seen)

    def _named(self, *parts: Any) -> Letter:
        return self._of(Letter(*parts), None)

    def _of(self, raw: Letter, vector: Any) -> Letter:
        if not raw.opens and (raw.action is None) == self.acts:
            raise InputError(f"this machine's steps have {'an' if self.acts else 'no'} action")
        return self._spelled(self._symboliser.letter(raw, vector))


class Filter:
    """One episode, followed step by step. Get one from ``Machine.filter``."""

    __slots__ = ("_begun", "_standpoint", "_tally", "_watch")

    def __init__(self, _watch: Watch, /) -> None:
        self._watch, self._standpoint = _watch, _watch.judge.nowhere
        self._tally, self._begun = EpisodeTally(), False

    def start(self, observation: Any = None) -> Label:
        """Begin a new episode, with its first observation if it has one."""
        self._tally, self._begun = EpisodeTally(), True
        return self._read(self._watch.letter(None, observation, 0.0, False, True))

    def step(
        self, observation: Any, *, action: Any = None, reward: float = 0.0, terminated: bool = False
    ) -> Label:
        """Take in what followed an action. After an ending, the next step begins a new episode."""
        letter = self._watch.letter(action, observation, reward, terminated, False)
        if not self._begun:
            self.start()
        self._begun = not terminated
        return self._read(letter)

    def end(self) -> Label:
        """Take in that a case is complete. For event logs, whose endings are events."""
        return self.step(None, terminated=True)

    @property
    def belief(self) -> dict[int, float]:
        """The chance of each state that it may be in."""
        if not self._begun and not self._tally.steps:
            self.start()
        return dict(self._standpoint.belief)

    @property
    def surprise(self) -> float:
        """Of the episode so far, in smoothed bits."""
        return self._tally.surprise

    @property
    def anomalous(self) -> bool:
        """Whether the episode has raised the alarm."""
        doubts = self._watch.alarm.warnings
        show_remarks([], doubts)
        doubts.clear()
        return self._tally.oddness > self._watch.alarm.threshold

    def _read(self, letter: Letter) -> Label:
        self._standpoint, verdict = self._watch.judge.step(self._standpoint, letter)
        self._tally.add(letter, verdict.bits)
        return label_of(verdict)


def label_of(verdict: Judged) -> Label:
    chance, flag, _ = verdict.judgement
    surprise = None if chance is None else abs(math.log2(chance)) if chance else math.inf
    return Label(verdict.state, verdict.certainty, chance, surprise, flag)


def _text(value: Any) -> str | None:
    return None if value is None else str(value)
