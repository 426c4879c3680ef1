"""From episodes to a machine and its verdict, by any learner."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from unifilar._core import (
    Artifact,
    Bools,
    Floats,
    InputError,
    Ints,
    Stage,
    file_names,
    generator,
    limits,
)
from unifilar._data import SymbolisedEpisodes
from unifilar._learning.diagnostics.bounds import Bounds, estimate_bounds
from unifilar._learning.diagnostics.prediction import (
    machine_losses,
    memoryless_chances,
    standard_error,
)
from unifilar._learning.diagnostics.verdict import HeldOut, Verdict, judge
from unifilar._learning.learners.common import Fitted, Split
from unifilar._learning.learners.own import fit_own
from unifilar._learning.registry import LEARNERS, MachineLearner
from unifilar._learning.spec import LearningSettings
from unifilar._machines import Filtered, Machine, StateFilter, run_filter

_HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class Fit:
    machine: Machine
    states_before_minimising: int
    # The held-out steps.
    scored: Bools
    # The machine's state after each letter.
    states: Ints
    verdict: Verdict
    bounds: Bounds | None


def fit_machine(
    symbolised: SymbolisedEpisodes,
    settings: LearningSettings,
    discount: float,
    device: str,
    saved_encoder: bytes | None = None,
    own: MachineLearner | None = None,
    *,
    complete: bool = False,
) -> Stage[Fit]:
    """Learn on nine tenths of the episodes, score on the rest, then take the rest in too."""
    episodes = symbolised.episodes
    if episodes.steps < limits.MIN_STEPS:
        raise InputError(
            f"there are only {episodes.steps} steps; learning needs at least {limits.MIN_STEPS}"
        )
    held_out = episodes.hold_out(_HELD_OUT_SHARE, generator(settings.seed, "held out"))
    split = Split(episodes, held_out, settings, device, saved_encoder)
    if not split.scored.any() or not split.fitted.any():
        raise InputError("too few episodes have any steps to hold some out")
    learner: Any = LEARNERS[settings.learner].code.load() if own is None else own
    plain = isinstance(learner, MachineLearner)
    fitted: Fitted = yield from (fit_own(learner, split) if plain else learner(split))

    filtered = run_filter(StateFilter(fitted.tested), episodes, split.scored)
    machine = fitted.machine.model_copy(
        update={"perception": symbolised.perception, "complete_episodes": complete}
    )
    yield Artifact(file_names.MACHINE, machine.model_dump_json(indent=1).encode())
    scores = _held_out(fitted, filtered, memoryless_chances(episodes, split.fitted, split.scored))
    return Fit(
        machine,
        fitted.states_before_minimising,
        split.scored,
        run_filter(StateFilter(machine), episodes).states,
        judge(machine, scores, fitted.checks, episodes, symbolised.doubtful),
        estimate_bounds(fitted.tested, episodes, filtered.states, split.scored, discount),
    )


def _held_out(fitted: Fitted, filtered: Filtered, memoryless: Floats) -> HeldOut:
    ours = machine_losses(fitted.tested, filtered, memoryless)
    rnn = None if fitted.rnn_losses is None else fitted.rnn_losses.astype(float) / math.log(2)
    return HeldOut(
        steps=len(ours),
        states=len(fitted.tested.states),
        machine=float(ours.mean()) + 0.0,
        rnn=None if rnn is None else float(rnn.mean()) + 0.0,
        memoryless=float(-np.log2(memoryless).mean()) + 0.0,
        gap_error=None if rnn is None else standard_error(ours - rnn),
        unexplained=float(np.mean(filtered.chances == 0)),
    )
