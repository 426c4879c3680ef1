"""The search: each proposal gives first tables, local search improves them, and the best wins."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from unifilar._core import Floats, Ints
from unifilar._data import Episodes
from unifilar._learning.search.hypothesis import Hypothesis, majority_table
from unifilar._learning.search.kin import polished, stray_cost
from unifilar._learning.search.memory import best_with_memory
from unifilar._learning.search.prefix_tree import tree_concentration
from unifilar._learning.search.problem import Found, SearchProblem, cluster
from unifilar._learning.search.red_blue import red_blue
from unifilar._learning.search.suffix_tree import suffix_table

# It may look at what the earlier ones have led to, in ``problem.found``.
Proposal = Callable[[SearchProblem], Iterable[Ints]]


def _merged(problem: SearchProblem) -> Iterator[Ints]:
    if not problem.episodes.recording:
        table = red_blue(problem.flat, tree_concentration(problem.flat))
        if table is not None:
            yield table


def _suffixes(problem: SearchProblem) -> Iterator[Ints]:
    if not problem.found or problem.best.hypothesis.loss > 0:
        yield suffix_table(problem.flat)


def _merged_from_a_state(problem: SearchProblem) -> Iterator[Ints]:
    """Cut at its returns to one state, a recording is episodes with a common start."""
    flat, hypothesis = problem.flat, problem.best.hypothesis
    if not problem.episodes.recording or len(hypothesis.states) == 1:
        return
    for anchor in _surest_states(hypothesis)[: flat.config.anchors]:
        cuts = np.flatnonzero((hypothesis.counts.labels == anchor) & flat.counted)
        # What lies between an opening and the first return has no known start.
        known = np.maximum.accumulate(np.where(flat.opens, np.arange(len(flat.opens)), 0))
        returns = np.zeros(len(known), int)
        returns[cuts] = cuts
        kept = np.insert(np.maximum.accumulate(returns) > known, cuts, True)
        pieces = flat._replace(
            letters=np.insert(flat.letters, cuts, flat.letters[0])[kept],
            opens=np.insert(flat.opens, cuts, True)[kept],
        )
        most = flat.config.most_grown * len(hypothesis.states)
        table = red_blue(pieces, tree_concentration(pieces), most)
        if table is not None:
            yield table
            if problem.best.hypothesis.loss == 0:
                return


def _surest_states(hypothesis: Hypothesis) -> Ints:
    """Of the busier half, those that predict best first: they are the least likely to be mixed."""
    counts, states = hypothesis.counts, hypothesis.states
    losses = -(counts.letters * hypothesis.log_probabilities(1.0)).sum(axis=1)
    busy = states[counts.visits[states] >= np.median(counts.visits[states])]
    return busy[np.argsort(losses[busy] / counts.visits[busy], kind="stable")]


def rnn_clusters(hidden: Floats, lead: float, problem: SearchProblem) -> Iterator[Ints]:
    """``lead`` is the RNN's over the best machine so far, in nats a step."""
    config, first_loss = problem.flat.config, problem.best.hypothesis.loss
    for count, needed in zip(config.clusters, config.leads, strict=True):
        if lead - (first_loss - problem.best.hypothesis.loss) > needed:
            yield majority_table(problem.flat, cluster(hidden, count, problem))


PROPOSALS: list[Proposal] = [
    _merged,
    _suffixes,
    _merged_from_a_state,
]


def search(problem: SearchProblem, proposals: Iterable[Proposal] = PROPOSALS) -> Found:
    """Called again with other proposals, it keeps its answer unless one leads to a better."""
    earlier, episodes = len(problem.found), problem.episodes
    for propose in proposals:
        if problem.found and problem.flat.out_of_time:
            break
        for table in propose(problem):
            problem.add(table)
            if problem.flat.out_of_time:
                break
    answers, fresh = problem.found[:earlier], problem.found[earlier:]
    least = max((one.hypothesis.score for one in answers), default=-math.inf)
    fresh = [
        x for x in fresh if x.hypothesis.score >= least - problem.flat.config.near * abs(least)
    ]
    if fresh:
        hypothesis, before = max(fresh, key=lambda one: one.hypothesis.score)
        hypothesis = polished(best_with_memory(hypothesis, episodes), episodes)
        answers.append(Found(hypothesis, max(before, len(hypothesis.states))))
    problem.found = [max(answers, key=lambda one: _tidy_score(one.hypothesis, episodes))]
    return problem.best


def _tidy_score(hypothesis: Hypothesis, episodes: Episodes) -> float:
    return hypothesis.score - stray_cost(hypothesis, episodes)
