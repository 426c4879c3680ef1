"""A verdict for each episode, at a chosen rate of false alarms."""

import math
import random
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from unifilar._core import InputError
from unifilar._data import (
    Calibration,
    Episodes,
    Letter,
    RawEpisodes,
    Transducer,
    is_unifilar,
    opening,
)
from unifilar._machines.caching import per_model
from unifilar._machines.generating import sample
from unifilar._machines.judging import Judged, Judgement, judge_of
from unifilar._machines.new_logs import endings_are_assumed, letters_for
from unifilar._machines.traits import traits_of

USUAL_FALSE_ALARMS = 0.005
_KEPT_RANKS = 80
_DRAWN_STEPS, _DRAWN_LENGTH = 200_000, 100
VERDICT_COLUMNS = {
    "episode": pl.String,
    "steps": pl.Int64,
    "surprise": pl.Float64,
    "oddness": pl.Float64,
    "threshold": pl.Float64,
    "anomalous": pl.Boolean,
    "unfinished": pl.Boolean,
}


class Oddness(NamedTuple):
    """An episode's anomaly score, and the highest that it could have if it were joined midway."""

    whole: float
    midway: float


class EpisodeTally:
    """The anomaly score of an episode so far: the maximum over t of (surprise_t - log₂ t).

    The second term corrects for the episode's length. Once a log has joined the episode midway,
    or after a gap, the true t may be higher, so the correction is at least an allowance.
    """

    __slots__ = ("_joined_peaks", "_oddness", "ended", "joined", "peak", "steps", "surprise")

    def __init__(self, *, midway: bool = False) -> None:
        self.steps, self.surprise, self.ended, self.joined = 0, 0.0, False, midway
        self._oddness = self.peak = 0.0
        # The bits and the correction of each step since joining that set a record for bits.
        self._joined_peaks: tuple[tuple[float, float], ...] = ()

    def add(self, letter: Letter, verdict: Judged) -> None:
        if verdict.unfinished and letter.observation is None:
            return
        if letter.opens:
            self.joined = self.joined or letter.resumes
        else:
            self.steps += 1
        self.surprise += verdict.bits
        self.ended = letter.ends and not verdict.unfinished
        # A later step has a larger correction, so it matters only if it has more bits.
        if (bits := verdict.alarm_bits) > self.peak:
            self.peak, correction = bits, math.log2(self.steps or 1)
            if self.joined:
                self._joined_peaks += ((bits, correction),)
            else:
                self._oddness = max(self._oddness, bits - correction)

    def oddness(self, allowance: float = 0.0) -> float:
        if not self._joined_peaks:
            return self._oddness
        return max(self._oddness, *(bits - max(x, allowance) for bits, x in self._joined_peaks))


class Alarm:
    """A conformal threshold. A model with no calibration gets one from episodes of ``length``."""

    def __init__(
        self, machine: Transducer, false_alarms: float, length: int = _DRAWN_LENGTH
    ) -> None:
        if not 0 < false_alarms < 1:
            raise InputError(
                f"the rate of false alarms must be above 0 and below 1, not {false_alarms}"
            )
        self._machine, self._false_alarms, self._length = machine, false_alarms, length
        self._calibration = calibration = machine.calibration or _drawn_calibration(machine, length)
        self.threshold = self._quantile(calibration.oddest, calibration.episodes)
        self.warnings = []
        if machine.calibration is None:
            self.warnings.append(
                "This file holds no held-out episodes, so the threshold is set on episodes drawn "
                f"from it, of up to {length:,} steps. Real ones may raise more false alarms."
            )
        if false_alarms * (calibration.episodes + 1) < 1:
            self.warnings.append(
                f"With {calibration.episodes:,} episodes to set it by, the threshold can hold "
                f"false alarms only to {1 / (calibration.episodes + 1):.2%}, and not to "
                f"{false_alarms:.2%}."
            )

    def oddness(self, tally: EpisodeTally) -> float:
        # The allowance may take seconds to find, and can only lower a score.
        oddness = tally.oddness()
        return (
            tally.oddness(self._allowance) if tally.joined and oddness > self.threshold else oddness
        )

    def is_raised(self, tally: EpisodeTally) -> bool:
        return self.oddness(tally) > self.threshold

    def most_bits(self, tally: EpisodeTally) -> float:
        """The surprise that the episode's next step may have without raising the alarm."""
        allowance = self._allowance if tally.joined else 0.0
        return self.threshold + max(allowance, math.log2(tally.steps + 1))

    def verdict(self, tally: EpisodeTally) -> tuple[int, float, float, float, bool, bool]:
        """The values of ``VERDICT_COLUMNS``, after the episode's name."""
        unfinished = not tally.ended and traits_of(self._machine).has_endings
        oddness, threshold = self.oddness(tally), self.threshold
        return tally.steps, tally.surprise, oddness, threshold, oddness > threshold, unfinished

    @cached_property
    def _allowance(self) -> float:
        """How far the surprise of a normal episode's worst step may exceed the threshold."""
        machine, held_out, limits = self._machine, self._calibration, [self.threshold]
        if held_out.oddest_midway is not None:
            limits.append(self._quantile(held_out.oddest_midway, held_out.episodes))
        # A generator pays for finding its state, which the held-out episodes do not show.
        if held_out.oddest_midway is None or not is_unifilar(machine):
            drawn = _drawn_midway_calibration(machine, self._length)
            limits.append(self._quantile(drawn.oddest, drawn.episodes))
        return max(limits) - self.threshold

    def _quantile(self, oddest: dict[int, float], episodes: int) -> float:
        rank = max(1, math.floor(self._false_alarms * (episodes + 1)))
        return oddest[max(kept for kept in oddest if kept <= rank)]


def _tallies(
    machine: Transducer, letters: Iterable[Letter], *, midway: bool, assuming: Alarm | None = None
) -> list[EpisodeTally]:
    """With ``assuming``, an ending that would raise that alarm leaves its episode unfinished."""
    episodes, judge = list[EpisodeTally](), judge_of(machine, midway)
    standpoint = judge.nowhere
    for letter in letters:
        if letter.opens and not (letter.resumes and episodes):
            episodes.append(EpisodeTally(midway=midway))
        if letter.ends and assuming:
            verdict = judge.last_step(standpoint, letter, assuming.most_bits(episodes[-1]))
        else:
            standpoint, verdict = standpoint.onward.get(letter) or judge.step(standpoint, letter)
        episodes[-1].add(letter, verdict)
    return episodes


def oddness_of(machine: Transducer, episodes: Episodes) -> list[Oddness]:
    """Recordings have been joined midway already, so their two scores are the same."""
    return [
        Oddness(one.oddness(), one.oddness() if episodes.recording else one.peak)
        for one in _tallies(machine, episodes, midway=episodes.recording)
    ]


def oddness_from_bits(letters: Iterable[Letter], bits: Iterable[float]) -> list[Oddness]:
    """Score whole episodes whose surprise at each letter is already known."""
    episodes = list[EpisodeTally]()
    for letter, surprise in zip(letters, bits, strict=True):
        if letter.opens and not (letter.resumes and episodes):
            episodes.append(EpisodeTally())
        episodes[-1].add(letter, Judged(None, None, Judgement(), surprise, surprise, None))
    return [Oddness(one.oddness(), one.peak) for one in episodes]


def calibration_of(scores: Sequence[Oddness]) -> Calibration:
    whole, midway = zip(*scores, strict=True)
    return Calibration(episodes=len(scores), oddest=_ranked(whole), oddest_midway=_ranked(midway))


def _ranked(scores: Sequence[float]) -> dict[int, float]:
    """Scores are rounded up, so that an episode like one of these never alarms by rounding."""
    falling = sorted(scores, reverse=True)
    ranks = np.unique(np.geomspace(1, len(falling), _KEPT_RANKS).round().astype(int)).tolist()
    return {rank: math.floor(falling[rank - 1] * 1_000 + 1) / 1_000 for rank in ranks}


def label_episodes(machine: Transducer, log: RawEpisodes, false_alarms: float) -> pl.DataFrame:
    """Any doubt about the threshold joins the log's warnings."""
    letters = letters_for(machine, log)
    count = sum(letter.opens and not letter.resumes for letter in letters)
    length = math.ceil(sum(not letter.opens for letter in letters) / max(1, count))
    alarm = Alarm(machine, false_alarms, max(_DRAWN_LENGTH, length))
    log.remarks.warnings.extend(alarm.warnings)
    assuming = alarm if endings_are_assumed(log) else None
    found = _tallies(machine, letters, midway=bool(log.recording), assuming=assuming)
    names = range(len(found)) if log.episodes is None else log.episodes
    rows = [(name, *alarm.verdict(one)) for name, one in zip(names, found, strict=True)]
    schema = VERDICT_COLUMNS | ({"episode": pl.Int64} if log.episodes is None else {})
    return pl.DataFrame(rows, schema, orient="row")


@per_model
def _drawn_calibration(machine: Transducer, length: int) -> Calibration:
    episodes = _drawn_episodes(machine, length)
    scores = [one.oddness() for one in _tallies(machine, chain(*episodes), midway=False)]
    return Calibration(episodes=len(scores), oddest=_ranked(scores))


@per_model
def _drawn_midway_calibration(machine: Transducer, length: int) -> Calibration:
    """Each episode is joined at its start and at a random step, and keeps its highest surprise."""
    rng, shows_first, scores = random.Random(0), traits_of(machine).shows_first, []
    for whole in _drawn_episodes(machine, length):
        cut = rng.randrange(max(1, len(whole) - 1))
        rest = [opening(whole[cut].observation if shows_first else None), *whole[cut + 1 :]]
        scores.append(max(one.peak for one in _tallies(machine, whole + rest, midway=True)))
    return Calibration(episodes=len(scores), oddest=_ranked(scores))


def _drawn_episodes(machine: Transducer, length: int) -> Iterable[list[Letter]]:
    steps = _DRAWN_STEPS if is_unifilar(machine) else _DRAWN_STEPS // 10
    episodes: dict[int, list[Letter]] = {}
    for episode, action, seen, reward, ends, _ in sample(machine, steps, 0, length).iter_rows():
        if reward is None:
            episodes[episode] = [opening(seen)]
        else:
            episodes.setdefault(episode, [opening(None)]).append(Letter(action, seen, reward, ends))
    return episodes.values()
