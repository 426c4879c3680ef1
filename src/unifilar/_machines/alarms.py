"""A verdict for each episode, at a chosen rate of false alarms."""

import math
from collections.abc import Iterable, Sequence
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
from unifilar._machines.generating import sample
from unifilar._machines.judging import judged
from unifilar._machines.new_logs import letters_for

USUAL_FALSE_ALARMS = 0.005
_KEPT_RANKS = 80
_DRAWN_STEPS = 200_000
VERDICT_COLUMNS = {
    "episode": pl.String,
    "steps": pl.Int64,
    "surprise": pl.Float64,
    "oddness": pl.Float64,
    "threshold": pl.Float64,
    "anomalous": pl.Boolean,
}


class EpisodeTally:
    """An episode so far. Its oddness is its worst step's surprise, less log₂ of that step's number.

    Among more steps, one is bound to be more surprising.
    """

    __slots__ = ("oddness", "steps", "surprise")

    def __init__(self) -> None:
        self.steps, self.surprise, self.oddness = 0, 0.0, 0.0

    def add(self, letter: Letter, bits: float) -> None:
        self.steps += not letter.opens
        self.surprise += bits
        self.oddness = max(self.oddness, bits - math.log2(self.steps or 1))

    def verdict(self, threshold: float) -> tuple[int, float, float, float, bool]:
        return self.steps, self.surprise, self.oddness, threshold, self.oddness > threshold


class Alarm(NamedTuple):
    threshold: float
    warnings: list[str]


def tallies(machine: Transducer, letters: Iterable[Letter], *, midway: bool) -> list[EpisodeTally]:
    episodes, letters = list[EpisodeTally](), list(letters)
    for letter, verdict in zip(letters, judged(machine, letters, midway=midway), strict=True):
        if letter.opens and not (letter.resumes and episodes):
            episodes.append(EpisodeTally())
        episodes[-1].add(letter, verdict.bits)
    return episodes


def oddness_of(machine: Transducer, episodes: Episodes) -> list[float]:
    return [one.oddness for one in tallies(machine, episodes, midway=episodes.recording)]


def calibration_of(scores: Sequence[float]) -> Calibration:
    """Scores are rounded up, so that an episode like one of these never alarms by rounding."""
    falling = sorted(scores, reverse=True)
    ranks = np.unique(np.geomspace(1, len(falling), _KEPT_RANKS).round().astype(int)).tolist()
    oddest = {rank: math.floor(falling[rank - 1] * 1_000 + 1) / 1_000 for rank in ranks}
    return Calibration(episodes=len(falling), oddest=oddest)


def alarm_for(machine: Transducer, false_alarms: float, length: int = 100) -> Alarm:
    """A conformal threshold. A machine with no calibration gets one from episodes of ``length``."""
    if not 0 < false_alarms < 1:
        raise InputError(
            f"the rate of false alarms must be above 0 and below 1, not {false_alarms}"
        )
    calibration, warnings = machine.calibration, []
    if calibration is None:
        calibration = _drawn_calibration(machine, length)
        warnings.append(
            "This file holds no held-out episodes, so the threshold is set on episodes drawn from "
            f"it, of up to {length:,} steps. Real ones may raise more false alarms."
        )
    rank = math.floor(false_alarms * (calibration.episodes + 1))
    if rank < 1:
        warnings.append(
            f"With {calibration.episodes:,} episodes to set it by, the threshold can hold false "
            f"alarms only to {1 / (calibration.episodes + 1):.2%}, and not to {false_alarms:.2%}."
        )
    return Alarm(
        calibration.oddest[max(r for r in calibration.oddest if r <= max(1, rank))], warnings
    )


def label_episodes(machine: Transducer, log: RawEpisodes, false_alarms: float) -> pl.DataFrame:
    """Any doubt about the threshold joins the log's warnings."""
    found = tallies(machine, letters_for(machine, log), midway=bool(log.recording))
    length = max(1, math.ceil(sum(one.steps for one in found) / max(1, len(found))))
    alarm = alarm_for(machine, false_alarms, length)
    log.remarks.warnings.extend(alarm.warnings)
    names = range(len(found)) if log.episodes is None else log.episodes
    rows = [(name, *one.verdict(alarm.threshold)) for name, one in zip(names, found, strict=True)]
    schema = VERDICT_COLUMNS | ({"episode": pl.Int64} if log.episodes is None else {})
    return pl.DataFrame(rows, schema, orient="row")


def _drawn_calibration(machine: Transducer, length: int) -> Calibration:
    steps = _DRAWN_STEPS if is_unifilar(machine) else _DRAWN_STEPS // 10
    letters, latest = list[Letter](), None
    for episode, action, seen, reward, ends, _ in sample(machine, steps, 0, length).iter_rows():
        if episode != latest and reward is not None:
            letters.append(opening(None))
        letters.append(opening(seen) if reward is None else Letter(action, seen, reward, ends))
        latest = episode
    return calibration_of([one.oddness for one in tallies(machine, letters, midway=False)])
