"""Stage 4 of learning: score every candidate on the same held-out steps."""

import time
from typing import NamedTuple

import numpy as np

from unifilar._core import Bools, Floats, Ints, Progress, Stage, format_count, limits
from unifilar._data import RawEpisodes
from unifilar._learning.candidates import CandidateModels
from unifilar._learning.contexts.model import ContextModel
from unifilar._learning.diagnostics.losses import compute_machine_losses, cross_validate_machine
from unifilar._learning.diagnostics.sufficiency import detect_drift
from unifilar._learning.diagnostics.verdict import GeneratorForm
from unifilar._learning.hmm.selection import HiddenModel
from unifilar._learning.input_data import InputData
from unifilar._learning.learners.common import LearnedMachine
from unifilar._learning.split import DataSplit
from unifilar._machines import IMPOSSIBLE_BITS, StateFilter, run_filter


class ScoredGenerator(NamedTuple):
    """A candidate that can be saved as a generator, with its loss in bits on each test step."""

    model: ContextModel | HiddenModel
    form: GeneratorForm
    description: str
    num_states: int
    losses: Floats


class CandidateScores(NamedTuple):
    """How each candidate predicts. Every loss is in bits, with one entry for each step.

    Attributes:
        chain: The Markov chain.
        tree: The context tree.
        hmm: The hidden Markov model, if there is one.
        learned: The learner's output, with its checks completed on all of the data.
        machine_losses: The smoothed test losses of the machine that was fitted to the training
            steps.
        is_impossible: Whether that machine gives each test step probability 0 before smoothing.
        machine_validation_losses: Its losses on the folds. They are optimistic, since its graph
            was chosen on those steps.
        training_machine_states: Its state after each token of all the data.
        states: The final machine's state after each token.
    """

    chain: ScoredGenerator
    tree: ScoredGenerator
    hmm: ScoredGenerator | None
    learned: LearnedMachine
    machine_losses: Floats
    is_impossible: Bools
    machine_validation_losses: Floats
    training_machine_states: Ints
    states: Ints


def score_candidates(
    data: InputData, split: DataSplit, candidates: CandidateModels
) -> Stage[CandidateScores]:
    """Compute each candidate's test losses, and check the final machine against all the data."""
    yield Progress("Scoring the models")
    learned, episodes = candidates.learned, split.episodes
    filtered = run_filter(StateFilter(learned.training_machine), episodes, split.test_steps)
    training_states = filtered.states[~split.held_out].clip(min=0)
    validation_losses = cross_validate_machine(split.training, training_states, split.folds)

    final = run_filter(StateFilter(learned.machine), episodes, ~episodes.is_start)
    # A short budget also shrinks the search's tables. The search is taken to have been cut short if
    # the machine fills over a quarter of such a table.
    num_cells = len(learned.machine.states) * len(episodes.alphabet)
    is_cramped = split.budget.search_config.max_cells < min(limits.MAX_LEARNED_CELLS, 4 * num_cells)
    was_cut_short = is_cramped or time.monotonic() > split.deadline
    is_log = isinstance(data.source, RawEpisodes)
    checks = learned.checks._replace(
        drift=detect_drift(episodes, final.states) if is_log else None,
        impossible_steps=int(np.count_nonzero(final.probabilities == 0)),
        exhausted_budget=split.budget.seconds if was_cut_short else None,
    )

    return CandidateScores(
        chain=_score_contexts(candidates.chain, "markov_chain", split),
        tree=_score_contexts(candidates.tree, "context_tree", split),
        hmm=_score_hmm(candidates.hmm, split, candidates.chain) if candidates.hmm else None,
        learned=learned._replace(checks=checks),
        machine_losses=compute_machine_losses(learned.training_machine, filtered, split.memoryless),
        is_impossible=filtered.probabilities == 0,
        machine_validation_losses=validation_losses,
        training_machine_states=filtered.states,
        states=final.states,
    )


def _score_contexts(model: ContextModel, form: GeneratorForm, split: DataSplit) -> ScoredGenerator:
    """Fit a context model to the training steps, and score it on the test steps."""
    fit = model.fit(~split.held_out)
    losses = fit.compute_losses(split.test_steps)
    return ScoredGenerator(model, form, model.description, fit.num_states, losses)


def _score_hmm(hmm: HiddenModel, split: DataSplit, chain: ContextModel) -> ScoredGenerator:
    """Score the HMM as its saved file would predict. ``chain`` supplies each token's outcome."""
    losses = hmm.refit(split.training).compute_losses(split.episodes)
    # A saved HMM gives probability 0 to a known outcome after an action that never produced it.
    # Here the alphabet includes the held-out tokens, which would hide that, so it is charged.
    outcomes = chain.trie.outcome_ids
    counts = np.bincount(split.training.tokens, minlength=len(outcomes))
    is_new_pair = (counts == 0) & (np.bincount(outcomes, counts)[outcomes] > 0)
    losses[is_new_pair[split.episodes.tokens]] = IMPOSSIBLE_BITS
    size = hmm.model.num_states
    description = f"a hidden Markov model of {format_count(size, 'state')}"
    return ScoredGenerator(hmm, "hidden_markov", description, size, losses[split.test_steps])
