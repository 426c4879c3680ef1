"""From a log to a machine and its verdict. The log is all that this sees."""

import hashlib
import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from unifilar._discretisers.base import Histories
from unifilar._discretisers.registry import DISCRETISERS
from unifilar._episodes.log import Log
from unifilar._episodes.symbols import Perceived
from unifilar._episodes.walking import Walk, walk
from unifilar._errors import InputError
from unifilar._extraction.draft import Draft
from unifilar._extraction.finishing import finish
from unifilar._extraction.latch import keep_latch
from unifilar._extraction.memory import clearly_better, extend
from unifilar._extraction.revision import doubtful_edges, revise
from unifilar._extraction.stream import stream_of
from unifilar._extraction.ties import settle_ties
from unifilar._limits import MIN_STEPS
from unifilar._machines.machine import Machine, Transition, symbol_of
from unifilar._machines.tracking import Tracker
from unifilar._models.encoder import Encoder
from unifilar._models.training import default_updates, read, train
from unifilar._pipelines.events import Artifact, Point, Progress, Stage
from unifilar._pipelines.randomness import generator, subseed
from unifilar._specs.file_names import ENCODER_FILE, MACHINE_FILE
from unifilar._specs.run import Learning
from unifilar._types import Bools, Floats, Ints
from unifilar._verdict.bounds import Bounds, estimate_bounds
from unifilar._verdict.prediction import machine_losses, memoryless_chances, standard_error
from unifilar._verdict.sufficiency import mixed_states
from unifilar._verdict.verdict import Checks, HeldOut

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


def learn_perceived(
    perceived: Perceived,
    settings: Learning,
    discount: float,
    device: torch.device,
    saved_encoder: bytes | None,
) -> Stage[Fit]:
    """The machine also keeps how its symbols arise, and is written out."""
    fit = yield from learn(perceived.log, settings, discount, device, saved_encoder)
    fit = replace(
        fit,
        machine=fit.machine.model_copy(update={"perception": perceived.perception}),
        checks=fit.checks.model_copy(update={"doubtful_observations": perceived.doubtful}),
    )
    yield Artifact(MACHINE_FILE, fit.machine.model_dump_json(indent=1).encode())
    return fit


def learn(
    log: Log, settings: Learning, discount: float, device: torch.device, saved_encoder: bytes | None
) -> Stage[Fit]:
    """Learn on nine tenths of the log, score on the rest, then take the rest in too."""
    if log.steps < MIN_STEPS:
        raise InputError(f"there are only {log.steps} steps; learning needs at least {MIN_STEPS}")
    held_out = log.hold_out(_HELD_OUT_SHARE, generator(settings.seed, "held out"))
    scored, fitted = held_out & ~log.opens, ~held_out & ~log.opens
    if not scored.any() or not fitted.any():
        raise InputError("too few episodes have any steps to hold some out")
    encoder = yield from _encoder(log, held_out, settings, device, saved_encoder)

    yield Progress("Finding the states")
    hidden, losses = read(encoder, log)
    training = log.select(~held_out)
    discretiser = DISCRETISERS[settings.discretiser]
    torch.manual_seed(subseed(settings.seed, "discretiser"))
    draft, states_before = discretiser.discretise(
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
    tested, _ = finish(draft, training)
    walked = walk(Tracker(tested), log, scored)
    scores = _held_out(tested, walked, losses[scored], memoryless_chances(log, fitted, scored))
    bounds = estimate_bounds(tested, log, walked.states, scored, discount)

    draft = revise(Draft(stream_of(log), draft.compact_table(), draft.prior), split=False)
    rival = extend(revise(draft), log)
    missed = not discretiser.adds_states and clearly_better(rival, draft)
    if discretiser.adds_states:
        draft = keep_latch(rival, log)
        settle_ties(draft, hidden)
    machine, ids = finish(draft, log)
    checks = Checks(
        held_out=scores,
        steps=log.steps,
        better_states=len(rival.states) if missed else None,
        mixed_states=sorted(ids[state] for state in mixed_states(draft) if state in ids),
        states_from_a_quarter=_states_from_a_quarter(draft, log),
        doubtful_transitions=_doubtful(draft, log, machine, ids),
    )
    states = walk(Tracker(machine), log).states
    return Fit(machine, max(states_before, len(machine.states)), scored, states, checks, bounds)


def _encoder(
    log: Log, held_out: Bools, settings: Learning, device: torch.device, saved: bytes | None
) -> Stage[Encoder]:
    data = repr(log.alphabet).encode() + log.letters.tobytes() + held_out.tobytes()
    digest = hashlib.sha256(data).hexdigest()
    if saved is not None:
        encoder = Encoder.from_bytes(saved, digest).to(device)
    else:
        yield Progress("Training the encoder", 0)
        torch.manual_seed(subseed(settings.seed, "encoder"))
        encoder = Encoder(log.alphabet, settings.encoder.hidden).to(device)
        updates = settings.encoder.updates or default_updates(log.steps)
        for check in train(encoder, log, held_out, updates, generator(settings.seed, "batches")):
            yield Point("training_loss", check.update, check.training)
            yield Point("held_out_loss", check.update, check.held_out)
            yield Progress("Training the encoder", check.update / updates)
    yield Artifact(ENCODER_FILE, encoder.to_bytes(digest))
    return encoder


def _held_out(machine: Machine, walked: Walk, rnn_nats: Floats, memoryless: Floats) -> HeldOut:
    ours, rnn = machine_losses(machine, walked, memoryless), rnn_nats.astype(float) / math.log(2)
    return HeldOut(
        steps=len(ours),
        states=len(machine.states),
        machine=float(ours.mean()) + 0.0,
        rnn=float(rnn.mean()) + 0.0,
        memoryless=float(-np.log2(memoryless).mean()) + 0.0,
        gap_error=standard_error(ours - rnn),
        unexplained=float(np.mean(walked.chances == 0)),
    )


def _states_from_a_quarter(draft: Draft, log: Log) -> int:
    """A finite machine keeps its states on less data, where an approximation loses some."""
    quarter = log.select(~log.hold_out(0.75, generator(0, "quarter")))
    if not quarter.steps:
        return 1
    smaller = Draft(stream_of(quarter), draft.compact_table(), draft.prior)
    return len(revise(smaller, split=False).states)


def _doubtful(draft: Draft, log: Log, machine: Machine, ids: dict[int, int]) -> list[Transition]:
    doubtful = {
        (ids[state], log.alphabet[letter].action, log.alphabet[letter].symbol)
        for state, letter in doubtful_edges(draft)
        if state in ids
    }
    return [
        t
        for t in machine.transitions
        if t.target is not None and (t.source, t.action, symbol_of(t)) in doubtful
    ]
