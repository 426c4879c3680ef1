"""Stage 3 of learning: fit a machine, a Markov chain, a context tree and a hidden Markov model."""

from typing import NamedTuple

import numpy as np

from unifilar._core import Progress, Stage
from unifilar._learning.contexts.model import ContextModel, tune_context_models
from unifilar._learning.hmm.selection import HiddenModel, fit_hmm_of_size, select_hmm
from unifilar._learning.learners.common import LearnedMachine, LearningTask
from unifilar._learning.learners.custom import fit_custom
from unifilar._learning.registry import LEARNERS, MachineLearner
from unifilar._learning.spec import LearningSettings
from unifilar._learning.split import DataSplit
from unifilar._machines import StateFilter, run_filter


class CandidateModels(NamedTuple):
    """The models that compete to be recommended. ``hmm`` is None if no HMM was competitive."""

    learned: LearnedMachine
    chain: ContextModel
    tree: ContextModel
    hmm: HiddenModel | None


def fit_candidates(
    split: DataSplit,
    settings: LearningSettings,
    device: str,
    saved_encoder: bytes | None = None,
    custom_learner: MachineLearner | None = None,
) -> Stage[CandidateModels]:
    """Fit every candidate to the training steps, choosing hyperparameters on the folds."""
    # The context models come first, so that even the shortest budget has a fair model to offer.
    yield Progress("Fitting the baselines")
    max_transitions = split.budget.max_context_transitions
    chain, tree = tune_context_models(
        split.episodes, ~split.held_out, split.folds, max_transitions, split.deadline
    )
    context_losses = min(chain.validation_losses, tree.validation_losses, key=np.mean)
    task = LearningTask(split, settings, device, saved_encoder, context_losses)
    learner = LEARNERS[settings.learner].code.load() if custom_learner is None else custom_learner
    stage = fit_custom(learner, task) if isinstance(learner, MachineLearner) else learner(task)
    learned: LearnedMachine = yield from stage
    size = settings.states if split.measurements is None else None
    if learned.has_tried_hmm and size is None:
        return CandidateModels(learned, chain, tree, learned.hmm)
    yield Progress("Fitting a hidden Markov model")
    states = run_filter(StateFilter(learned.training_machine), split.training).states.clip(min=0)
    if size is not None:
        return CandidateModels(
            learned, chain, tree, fit_hmm_of_size(split, states, size, settings.seed)
        )
    is_insufficient = bool(learned.checks.insufficient_states)
    hmm = select_hmm(split, states, context_losses, settings.seed, is_insufficient)
    return CandidateModels(learned, chain, tree, hmm)
