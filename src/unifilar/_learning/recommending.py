"""Weighing the generator against the machine, and keeping it if it is the one to use."""

import time
from typing import NamedTuple

import numpy as np

from unifilar._core import Floats, Ints
from unifilar._learning.diagnostics.advice import Advice, advise
from unifilar._learning.diagnostics.calibration import held_out_calibration
from unifilar._learning.diagnostics.prediction import recounted_losses
from unifilar._learning.hidden.em import BaumWelch, LetterParts
from unifilar._learning.hidden.finishing import BeliefMap, belief_map, generator_of
from unifilar._learning.learners.common import Fitted, Split
from unifilar._learning.learners.search import searched_losses
from unifilar._machines import Filtered, Generator, capped_bits

# A generator's filter is slow, so it is calibrated on no more steps than this.
_CALIBRATION_STEPS = 20_000
# In bits a step. One that trails by more is not worth fitting again.
_HOPELESS = 0.05


class Recommendation(NamedTuple):
    advice: Advice
    # Of the generator that was fitted to the training steps: its size, and each held-out loss.
    tested_states: int
    losses: Floats
    # Whether time ran out before it was chosen.
    late: bool
    kept: tuple[Generator, BeliefMap] | None


def recommend(split: Split, fitted: Fitted, filtered: Filtered, states: Ints) -> Recommendation:
    """The tested machine gave ``filtered``, and the final one passes through ``states``."""
    episodes, mixed = split.episodes, bool(fitted.checks.mixed_states)
    path = filtered.states[~split.held_out].clip(min=0)
    hidden = fitted.hidden or split.hidden_fit(path, in_doubt=mixed)
    late, model = time.monotonic() > split.deadline, hidden.fitted_to(split.training)
    losses = BaumWelch(episodes, LetterParts(episodes.alphabet)).losses(model)[split.scored]
    # A graph that was searched for on a short log is flattered by the steps that chose it.
    if mixed and fitted.hidden and len(hidden.folds) > 1 and not late:
        ours = searched_losses(split, hidden.folds)
    else:
        ours = recounted_losses(split.training, path, hidden.folds)
    gains = np.append(ours - hidden.losses, capped_bits(filtered.chances) - losses)
    whole = hidden.fitted_to(episodes) if gains.mean() > -_HOPELESS else model
    advice = advise(
        fitted.machine, whole.size, gains, ruled_out=fitted.checks.ruled_out, mixed=mixed
    )
    if advice.use == "machine":
        return Recommendation(advice, model.size, losses, late, None)
    tested, final = generator_of(model, episodes), generator_of(whole, episodes)
    known = {
        "perception": fitted.machine.perception,
        "complete_episodes": fitted.machine.complete_episodes,
        "reading": fitted.machine.reading,
        "calibration": held_out_calibration(
            tested, final, episodes, split.held_out, _CALIBRATION_STEPS
        ),
    }
    generator = final.model_copy(update=known)
    return Recommendation(
        advice, model.size, losses, late, (generator, belief_map(whole, episodes, states))
    )
