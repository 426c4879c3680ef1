"""The search: each proposal gives first tables, local search improves them, and the best wins."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from unifilar._core import Ints
from unifilar._learning.search.hypothesis import majority_table
from unifilar._learning.search.local_search import local_search
from unifilar._learning.search.memory import best_with_memory
from unifilar._learning.search.one_bit import keep_bit
from unifilar._learning.search.problem import Found, SearchProblem, cluster
from unifilar._learning.search.red_blue import red_blue
from unifilar._learning.search.ties import settle_ties

# It may look at what the earlier ones have led to, in ``problem.found``.
Proposal = Callable[[SearchProblem], Iterable[Ints]]


def _merged(problem: SearchProblem) -> list[Ints]:
    return problem.merged_tables


def _rnn_clusters(problem: SearchProblem) -> Iterator[Ints]:
    if problem.hidden is None or problem.rnn_loss is None:
        return
    config = problem.flat.config
    for count in config.clusters:
        lag = problem.best.hypothesis.loss - problem.rnn_loss if problem.found else np.inf
        if lag > (config.clear_lag if count == config.clusters[-1] else -config.clear_lead):
            yield majority_table(problem.flat, cluster(problem.hidden, count, problem))


def _last_observation(problem: SearchProblem) -> list[Ints]:
    """Where merging gave up and there is no RNN, local search still needs a start."""
    return [] if problem.found else [problem.last_observation_table]


def _merged_again(problem: SearchProblem) -> Iterator[Ints]:
    """The tree's first steps can miss rare noise, which the machines so far have seen."""
    if not problem.episodes.recording:
        table = red_blue(problem.flat, problem.best.hypothesis.prior.concentration)
        if table is not None:
            yield table


PROPOSALS: list[Proposal] = [
    _merged,
    _rnn_clusters,
    _last_observation,
    _merged_again,
]


def search(problem: SearchProblem) -> Found:
    for propose in PROPOSALS:
        for table in propose(problem):
            problem.found.append(Found(local_search(problem.hypothesis(table)), len(table) - 1))
    hypothesis, before = problem.best
    hypothesis = keep_bit(best_with_memory(hypothesis, problem.episodes), problem.episodes)
    if problem.hidden is not None:
        settle_ties(hypothesis, problem.hidden)
    return Found(hypothesis, max(before, len(hypothesis.states)))
