"""The learner "rnn", which is the default. It trains the recurrent encoder of Zhang et al. (2019).

With the discretiser "evidence", the search finds the machine and the RNN checks it. With one of the
paper's discretisers, the machine is built from the RNN's hidden states. If the data has
measurements, the RNN reads those, and it also checks their generator and proposes states for it.
"""

import hashlib
import math
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from unifilar._core import (
    Artifact,
    Bools,
    CurvePoint,
    Progress,
    Stage,
    derive_seed,
    file_names,
    make_rng,
)
from unifilar._learning.diagnostics.losses import compute_machine_losses
from unifilar._learning.learners.common import LearnedMachine, LearningTask
from unifilar._learning.learners.refit import build_machine, refit_to_all_data
from unifilar._learning.learners.search import search_with_hmm
from unifilar._learning.neural.code_machines import EncodedHistories
from unifilar._learning.neural.discretisers import discretise
from unifilar._learning.neural.encoder import Encoder
from unifilar._learning.neural.measured_rows import MeasuredRows, infer_format, standardise_log
from unifilar._learning.neural.training import (
    RnnStates,
    StoppingRule,
    encode_episodes,
    has_density_plateaued,
    should_stop,
    train_encoder,
)
from unifilar._learning.pomdp.growth import ScoredPomdp
from unifilar._learning.rnn_rival import RnnRival
from unifilar._learning.search.problem import SearchProblem, cluster_hidden_states
from unifilar._learning.search.proposals import propose_rnn_clusters, search
from unifilar._learning.split import DataSplit
from unifilar._machines import StateFilter, run_filter
from unifilar._migrations import format_tokens_for_digest
from unifilar._networks import seed_torch

# The generator of measurements is fitted after the RNN. So that time is left for it, each second of
# the budget allows only this many updates, which take about a third of it.
_DENSITY_UPDATES_PER_SECOND = 20


class _TrainedRnn(NamedTuple):
    """An encoder with the run's data. ``rows`` is None unless it reads measurements."""

    encoder: Encoder
    split: DataSplit
    rows: MeasuredRows | None

    def encode(self, mask: Bools | None = None) -> RnnStates:
        """Run the encoder over all of the data, or over the segments that ``mask`` touches."""
        return encode_episodes(self.encoder, self.split.episodes, mask, self.rows)

    def encode_training(self) -> RnnStates:
        """Run the encoder over the positions that are not held out."""
        rows = None if self.rows is None else self.rows.select(~self.split.held_out)
        return encode_episodes(self.encoder, self.split.training, None, rows)

    def attach(
        self, learned: LearnedMachine, encoded: RnnStates, problem: SearchProblem
    ) -> LearnedMachine:
        """Add the RNN's test losses to a learner's output, and its proposals for a generator."""
        bits = encoded.losses[self.split.test_steps].astype(float) / math.log(2)
        if self.rows is None:
            return learned._replace(rnn_losses=bits)
        density_bits = encoded.density_losses.astype(float) / math.log(2)
        get_states = cache(lambda: self.encode_training().states)
        rival = RnnRival(
            density_bits, lambda size: cluster_hidden_states(get_states(), size, problem)
        )
        return learned._replace(rnn_losses=bits, rnn_rival=rival)


def fit_rnn(task: LearningTask) -> Stage[LearnedMachine]:
    """Search for a machine, train the RNN, and search from its states if it predicts better."""
    if task.settings.discretiser != "evidence":
        return (yield from _fit_with_discretiser(task))
    split = task.split
    problem, hmm = yield from search_with_hmm(task)
    machine = build_machine(problem.best.hypothesis, split.training)
    filtered = run_filter(StateFilter(machine), split.episodes, split.test_steps)
    machine_bits = float(compute_machine_losses(machine, filtered, split.memoryless).mean())
    rnn = yield from _load_or_train_encoder(task, target_loss=machine_bits)
    yield Progress("Checking the machine")
    encoded = rnn.encode(split.held_out)
    losses = encoded.losses[split.test_steps]
    advantage = machine_bits * math.log(2) - float(losses.mean())
    is_futile = problem.flat.out_of_time or (isinstance(hmm, ScoredPomdp) and hmm.outgrows_machines)
    if advantage > problem.flat.config.min_rnn_advantages[0] and not is_futile:
        problem.update_noise(float(losses.mean()))
        states = rnn.encode_training().states
        search(problem, [partial(propose_rnn_clusters, states, advantage)])
    learned = refit_to_all_data(split, problem.best, can_grow=True)
    return rnn.attach(learned._replace(has_tried_hmm=True, hmm=hmm), encoded, problem)


def _fit_with_discretiser(task: LearningTask) -> Stage[LearnedMachine]:
    """Train the RNN, and discretise its hidden states as the paper does."""
    rnn = yield from _load_or_train_encoder(task, target_loss=None)
    yield Progress("Finding the states")
    split, problem = task.split, task.make_search_problem()
    states, losses, _ = encoded = rnn.encode()
    problem.update_noise(float(losses[split.test_steps].mean()))
    seed_torch(derive_seed(task.settings.seed, "discretiser"), task.device)
    histories = EncodedHistories(problem, rnn.encoder, states[~split.held_out])
    training_loss = float(losses[split.train_steps].mean())
    result = discretise(task.settings.discretiser, histories, training_loss)
    yield Progress("Checking the machine")
    learned = refit_to_all_data(split, result, can_grow=False)
    return rnn.attach(learned, encoded, problem)


def _load_or_train_encoder(task: LearningTask, target_loss: float | None) -> Stage[_TrainedRnn]:
    """Load the task's saved encoder or train a new one, and save it with the run.

    ``target_loss`` is the held-out loss of the search's machine in bits per step, if there is one.
    """
    split, settings, data = task.split, task.settings, task.split.measurements
    digests = _hash_split(split)
    if task.saved_encoder is not None:
        encoder = Encoder.from_bytes(task.saved_encoder, *digests).to(task.device)
    else:
        yield Progress("Training the encoder", 0)
        seed_torch(derive_seed(settings.seed, "encoder"), task.device)
        form = None if data is None else infer_format(data, ~split.held_out)
        encoder = Encoder(split.episodes.alphabet, settings.encoder.hidden, form).to(task.device)
    rows = standardise_log(encoder.form, data) if encoder.form and data else None
    if task.saved_encoder is None:
        updates, stop = _plan_training(task, target_loss)
        rng = make_rng(settings.seed, "batches")
        for point in train_encoder(encoder, split, rows, updates, rng, stop):
            yield CurvePoint("training_loss", point.update, point.training_loss)
            yield CurvePoint("held_out_loss", point.update, point.held_out_loss)
            yield Progress("Training the encoder", point.update / updates)
    yield Artifact(file_names.ENCODER, encoder.to_bytes(digests[rows is not None]))
    return _TrainedRnn(encoder, split, rows)


def _plan_training(
    task: LearningTask, target_loss: float | None
) -> tuple[int, StoppingRule | None]:
    """Return the number of updates, and the rule for stopping before them if there is one."""
    if updates := task.settings.encoder.updates:
        return updates, None
    # By default, training makes about 13 passes over the data, within bounds.
    updates = min(max(task.split.episodes.num_steps // 120, 700), 2500)
    if task.split.measurements is None:
        return updates, None if target_loss is None else partial(should_stop, target=target_loss)
    allowed = _DENSITY_UPDATES_PER_SECOND * task.split.budget.seconds
    return math.ceil(min(updates, allowed)), None if target_loss is None else has_density_plateaued


def _hash_split(split: DataSplit) -> list[str]:
    """Return digests of the data and of which part is held out, to store with an encoder.

    The first covers the tokens. If there are measurements, a second covers those as well.
    """
    alphabet = format_tokens_for_digest(split.episodes.alphabet)
    content = f"({alphabet})".encode() + split.episodes.tokens.tobytes() + split.held_out.tobytes()
    digest = hashlib.sha256(content)
    digests = [digest.hexdigest()]
    if (data := split.measurements) is not None:
        digest.update(repr((data.observations.alphabet, data.events.alphabet)).encode())
        for array in data.observations[1:]:
            digest.update(np.asarray(array).tobytes())
        digests.append(digest.hexdigest())
    return digests
