"""From episodes to a machine and its verdict, by any learner."""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from unifilar._core import (
    Artifact,
    Bools,
    InputError,
    Ints,
    Progress,
    Stage,
    counted,
    file_names,
    generator,
    limits,
)
from unifilar._data import Calibration, LogReading, SymbolisedEpisodes
from unifilar._learning.diagnostics.bounds import Bounds, estimate_bounds
from unifilar._learning.diagnostics.calibration import (
    cross_calibration,
    held_out_calibration,
)
from unifilar._learning.diagnostics.prediction import (
    machine_losses,
    standard_error,
)
from unifilar._learning.diagnostics.resampling import Relearn
from unifilar._learning.diagnostics.rivals import context_losses, estimation_cost, rival_of
from unifilar._learning.diagnostics.sufficiency import drift
from unifilar._learning.diagnostics.verdict import HeldOut, Verdict, judge
from unifilar._learning.learners.common import Fitted, Split
from unifilar._learning.learners.own import fit_own
from unifilar._learning.recommending import Recommendation, recommend
from unifilar._learning.registry import LEARNERS, MachineLearner
from unifilar._learning.spec import LearningSettings
from unifilar._machines import Filtered, Generator, Machine, StateFilter, run_filter

_HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class Fit:
    machine: Machine
    # Only where the verdict recommends it.
    generator: Generator | None
    states_before_minimising: int
    # The held-out steps.
    scored: Bools
    # The machine's state after each letter.
    states: Ints
    verdict: Verdict
    bounds: Bounds | None
    relearn: Relearn | None
    deadline: float


def fit_machine(
    symbolised: SymbolisedEpisodes,
    settings: LearningSettings,
    discount: float,
    device: str,
    saved_encoder: bytes | None = None,
    own: MachineLearner | None = None,
    *,
    complete: bool = False,
    reading: LogReading | None = None,
    may_drift: bool = False,
) -> Stage[Fit]:
    """Learn on nine tenths of the episodes, score on the rest, then take the rest in too."""
    split = _split(symbolised, settings, device, saved_encoder)
    episodes = split.episodes
    learner: Any = LEARNERS[settings.learner].code.load() if own is None else own
    plain = isinstance(learner, MachineLearner)
    fitted: Fitted = yield from (fit_own(learner, split) if plain else learner(split))

    yield Progress("Scoring the rivals")
    filtered = split.filtered(fitted.tested)
    known = {"perception": symbolised.perception, "complete_episodes": complete, "reading": reading}
    machine = fitted.machine.model_copy(update=known | {"calibration": _calibration(split, fitted)})
    yield Artifact(file_names.MACHINE, machine.model_dump_json(indent=1).encode())
    states, chances, _ = run_filter(StateFilter(machine), episodes, ~episodes.opens)
    checks = fitted.checks._replace(
        drift=drift(episodes, states) if may_drift else None,
        ruled_out=int(np.count_nonzero(chances == 0)),
    )
    hidden = recommend(split, fitted._replace(machine=machine, checks=checks), filtered, states)
    if hidden.kept:
        yield Artifact(file_names.GENERATOR, hidden.kept[0].model_dump_json(indent=1).encode())
        yield Artifact(file_names.BELIEFS, hidden.kept[1].model_dump_json().encode())
    checks = checks._replace(spent_seconds=settings.seconds if hidden.late else None)
    scores = _held_out(split, fitted, filtered, hidden)
    return Fit(
        machine,
        hidden.kept[0] if hidden.kept else None,
        fitted.states_before_minimising,
        split.scored,
        states,
        judge(machine, scores, checks, episodes, symbolised.doubtful, hidden.advice),
        estimate_bounds(fitted.tested, episodes, filtered.states, split.scored, discount),
        fitted.relearn,
        split.deadline,
    )


def _split(
    symbolised: SymbolisedEpisodes, settings: LearningSettings, device: str, encoder: bytes | None
) -> Split:
    episodes = symbolised.episodes
    check_enough(episodes.steps)
    held_out = episodes.hold_out(_HELD_OUT_SHARE, generator(settings.seed, "held out"))
    deadline = time.monotonic() + (settings.seconds or math.inf)
    split = Split(episodes, held_out, settings, device, encoder, deadline)
    if not split.scored.any() or not split.fitted.any():
        raise InputError("too few episodes have any steps to hold some out")
    return split


def _held_out(split: Split, fitted: Fitted, filtered: Filtered, hidden: Recommendation) -> HeldOut:
    ours = machine_losses(fitted.tested, filtered, split.memoryless)
    order, chain, tree = context_losses(split.episodes, split.held_out)
    size = counted(hidden.tested_states, "hidden state")
    # Flat counts win where all outcomes are about as likely, which says nothing of the states.
    excused = estimation_cost(fitted.tested)
    rivals = [
        rival_of("markov_chain", f"a Markov chain of order {order}", chain, ours, excused),
        rival_of("context_tree", "context-tree weighting", tree, ours, excused),
        rival_of("generator", f"a generator of {size}", hidden.losses, ours),
    ]
    rnn = None if fitted.rnn_losses is None else fitted.rnn_losses.astype(float) / math.log(2)
    if rnn is not None:
        rivals.append(rival_of("rnn", "the RNN", rnn, ours))
    return HeldOut(
        steps=len(ours),
        states=len(fitted.tested.states),
        machine=float(ours.mean()) + 0.0,
        rnn=None if rnn is None else rivals[-1].loss,
        memoryless=float(-np.log2(split.memoryless).mean()) + 0.0,
        gap_error=None if rnn is None else standard_error(ours - rnn),
        unexplained=float(np.mean(filtered.chances == 0)),
        rivals=rivals,
    )


def _calibration(split: Split, fitted: Fitted) -> Calibration | None:
    episodes, whole_episodes = split.episodes, split.held_out[split.episodes.bounds[:-1]].any()
    if whole_episodes and fitted.relearn and time.monotonic() < split.deadline:
        return cross_calibration(
            fitted.machine, episodes, fitted.relearn, generator(split.settings.seed, "folds")
        )
    return held_out_calibration(fitted.tested, fitted.machine, episodes, split.held_out)


def check_enough(steps: int) -> None:
    if steps < limits.MIN_STEPS:
        raise InputError(
            f"there are only {steps} steps; learning needs at least {limits.MIN_STEPS}"
        )
