"""The learner "search": a Bayesian search over machines, with no neural network."""

import numpy as np

from unifilar._core import Artifact, Progress, Stage, file_names
from unifilar._learning.diagnostics.losses import cross_validate_machine
from unifilar._learning.diagnostics.sufficiency import find_insufficient_states
from unifilar._learning.hmm.selection import HiddenModel, select_hmm
from unifilar._learning.learners.common import LearnedMachine, LearningTask
from unifilar._learning.learners.refit import build_machine, refit_to_all_data
from unifilar._learning.search.hypothesis import majority_table
from unifilar._learning.search.problem import SearchProblem
from unifilar._learning.search.proposals import search


def fit_search(task: LearningTask) -> Stage[LearnedMachine]:
    """Search on the training steps, and then refit the result to all of the data."""
    problem, hmm = yield from search_with_hmm(task)
    yield Progress("Checking the machine")
    learned = refit_to_all_data(task.split, problem.best, can_grow=True)
    return learned._replace(has_tried_hmm=True, hmm=hmm)


def search_with_hmm(task: LearningTask) -> Stage[tuple[SearchProblem, HiddenModel | None]]:
    """Search for a machine, fit an HMM from its states, and let the HMM propose a better machine.

    Where observations are noisy, the HMM's most likely states can recover structure that the
    first search missed. They are tried if the HMM predicts better, or the search saw such noise.
    """
    yield Progress("Finding the states")
    problem, episodes = task.make_search_problem(), task.split.training
    first = search(problem).hypothesis
    preview = build_machine(first, episodes)
    yield Artifact(file_names.FIRST_MACHINE, preview.model_dump_json().encode())

    yield Progress("Fitting a hidden Markov model")
    states, is_insufficient = first.state_path, bool(find_insufficient_states(first))
    hmm = select_hmm(task.split, states, task.context_losses, task.settings.seed, is_insufficient)
    if hmm is None or problem.flat.out_of_time:
        return problem, hmm
    machine_losses = cross_validate_machine(episodes, states, task.split.folds)
    gain = machine_losses.mean() - hmm.validation_losses.mean()
    hmm_leads = gain > problem.flat.config.min_rnn_advantages[0]
    if (hmm_leads or first.prior.untied_cost > 0) and hmm.suggests_machine:
        beliefs = hmm.refit(episodes).iterate_beliefs(episodes)
        most_likely = np.concatenate([chunk.argmax(axis=1) for chunk in beliefs])
        search(problem, [lambda _: [majority_table(problem.flat, most_likely)]])
    return problem, hmm
