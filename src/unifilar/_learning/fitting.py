"""From a log to a machine and its verdict. The log is all that this sees."""

import hashlib
import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from unifilar._core import file_names, limits
from unifilar._core.errors import InputError
from unifilar._core.events import Artifact, Point, Progress, Stage
from unifilar._core.randomness import generator, subseed
from unifilar._core.types import Bools, Floats, Ints
from unifilar._data.episodes import Episodes
from unifilar._data.symbols import SymbolisedEpisodes
from unifilar._learning.diagnostics.bounds import Bounds, estimate_bounds
from unifilar._learning.diagnostics.prediction import (
    machine_losses,
    memoryless_chances,
    standard_error,
)
from unifilar._learning.diagnostics.sufficiency import mixed_states
from unifilar._learning.diagnostics.verdict import Checks, HeldOut
from unifilar._learning.neural.discretisers import DISCRETISERS
from unifilar._learning.neural.discretising import Histories
from unifilar._learning.neural.encoder import Encoder
from unifilar._learning.neural.training import default_updates, read, train
from unifilar._learning.search.finishing import finish
from unifilar._learning.search.flat import flatten
from unifilar._learning.search.hypothesis import Hypothesis
from unifilar._learning.search.local_search import doubtful_edges, local_search
from unifilar._learning.search.memory import clearly_better, with_memory
from unifilar._learning.search.one_bit import keep_bit
from unifilar._learning.search.ties import settle_ties
from unifilar._learning.spec import LearningSettings
from unifilar._machines.filtering import Filtered, StateFilter, run_filter
from unifilar._machines.machine import Machine, Transition, symbol_of

_HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class Fit:
    machine: Machine
    states_before_minimising: int
    # The held-out steps.
    scored: Bools
    # The machine's state after each letter.
    states: Ints
    checks: Checks
    bounds: Bounds | None


def learn_symbolised(
    symbolised: SymbolisedEpisodes,
    settings: LearningSettings,
    discount: float,
    device: torch.device,
    saved_encoder: bytes | None,
) -> Stage[Fit]:
    """The machine also keeps how its symbols arise, and is written out."""
    fit = yield from learn(symbolised.episodes, settings, discount, device, saved_encoder)
    fit = replace(
        fit,
        machine=fit.machine.model_copy(update={"perception": symbolised.perception}),
        checks=fit.checks.model_copy(update={"doubtful_observations": symbolised.doubtful}),
    )
    yield Artifact(file_names.MACHINE, fit.machine.model_dump_json(indent=1).encode())
    return fit


def learn(
    episodes: Episodes,
    settings: LearningSettings,
    discount: float,
    device: torch.device,
    saved_encoder: bytes | None,
) -> Stage[Fit]:
    """Learn on nine tenths of the log, score on the rest, then take the rest in too."""
    if episodes.steps < limits.MIN_STEPS:
        raise InputError(
            f"there are only {episodes.steps} steps; learning needs at least {limits.MIN_STEPS}"
        )
    held_out = episodes.hold_out(_HELD_OUT_SHARE, generator(settings.seed, "held out"))
    scored, fitted = held_out & ~episodes.opens, ~held_out & ~episodes.opens
    if not scored.any() or not fitted.any():
        raise InputError("too few episodes have any steps to hold some out")
    encoder = yield from _encoder(episodes, held_out, settings, device, saved_encoder)

    yield Progress("Finding the states")
    hidden, losses = read(encoder, episodes)
    training = episodes.select(~held_out)
    discretiser = DISCRETISERS[settings.discretiser]
    torch.manual_seed(subseed(settings.seed, "discretiser"))
    hypothesis, states_before = discretiser.discretise(
        Histories(
            training,
            encoder,
            hidden[~held_out],
            held_out_loss=float(losses[scored].mean()),
            training_loss=float(losses[fitted].mean()),
        ),
        generator(settings.seed, "discretiser"),
    )

    yield Progress("Checking the machine")
    tested, _ = finish(hypothesis, training)
    filtered = run_filter(StateFilter(tested), episodes, scored)
    scores = _held_out(
        tested, filtered, losses[scored], memoryless_chances(episodes, fitted, scored)
    )
    bounds = estimate_bounds(tested, episodes, filtered.states, scored, discount)

    hypothesis = local_search(
        Hypothesis(flatten(episodes), hypothesis.compact_table(), hypothesis.prior), split=False
    )
    rival = with_memory(local_search(hypothesis), episodes)
    missed = not discretiser.adds_states and clearly_better(rival, hypothesis)
    if discretiser.adds_states:
        hypothesis = keep_bit(rival, episodes)
        settle_ties(hypothesis, hidden)
    machine, ids = finish(hypothesis, episodes)
    checks = Checks(
        held_out=scores,
        steps=episodes.steps,
        better_states=len(rival.states) if missed else None,
        mixed_states=sorted(ids[state] for state in mixed_states(hypothesis) if state in ids),
        states_from_a_quarter=_states_from_a_quarter(hypothesis, episodes),
        doubtful_transitions=_doubtful(hypothesis, episodes, machine, ids),
    )
    states = run_filter(StateFilter(machine), episodes).states
    return Fit(machine, max(states_before, len(machine.states)), scored, states, checks, bounds)


def _encoder(
    episodes: Episodes,
    held_out: Bools,
    settings: LearningSettings,
    device: torch.device,
    saved: bytes | None,
) -> Stage[Encoder]:
    data = repr(episodes.alphabet).encode() + episodes.letters.tobytes() + held_out.tobytes()
    digest = hashlib.sha256(data).hexdigest()
    if saved is not None:
        encoder = Encoder.from_bytes(saved, digest).to(device)
    else:
        yield Progress("Training the encoder", 0)
        torch.manual_seed(subseed(settings.seed, "encoder"))
        encoder = Encoder(episodes.alphabet, settings.encoder.hidden).to(device)
        updates = settings.encoder.updates or default_updates(episodes.steps)
        for check in train(
            encoder, episodes, held_out, updates, generator(settings.seed, "batches")
        ):
            yield Point("training_loss", check.update, check.training)
            yield Point("held_out_loss", check.update, check.held_out)
            yield Progress("Training the encoder", check.update / updates)
    yield Artifact(file_names.ENCODER, encoder.to_bytes(digest))
    return encoder


def _held_out(
    machine: Machine, filtered: Filtered, rnn_nats: Floats, memoryless: Floats
) -> HeldOut:
    ours, rnn = machine_losses(machine, filtered, memoryless), rnn_nats.astype(float) / math.log(2)
    return HeldOut(
        steps=len(ours),
        states=len(machine.states),
        machine=float(ours.mean()) + 0.0,
        rnn=float(rnn.mean()) + 0.0,
        memoryless=float(-np.log2(memoryless).mean()) + 0.0,
        gap_error=standard_error(ours - rnn),
        unexplained=float(np.mean(filtered.chances == 0)),
    )


def _states_from_a_quarter(hypothesis: Hypothesis, episodes: Episodes) -> int:
    """A finite machine keeps its states on less data, where an approximation loses some."""
    quarter = episodes.select(~episodes.hold_out(0.75, generator(0, "quarter")))
    if not quarter.steps:
        return 1
    smaller = Hypothesis(flatten(quarter), hypothesis.compact_table(), hypothesis.prior)
    return len(local_search(smaller, split=False).states)


def _doubtful(
    hypothesis: Hypothesis, episodes: Episodes, machine: Machine, ids: dict[int, int]
) -> list[Transition]:
    doubtful = {
        (ids[state], episodes.alphabet[letter].action, episodes.alphabet[letter].symbol)
        for state, letter in doubtful_edges(hypothesis)
        if state in ids
    }
    return [
        t
        for t in machine.transitions
        if t.target is not None and (t.source, t.action, symbol_of(t)) in doubtful
    ]
