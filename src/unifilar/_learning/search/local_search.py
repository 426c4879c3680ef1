"""Local search: merge states, redirect edges and split states while the score rises."""

import math

import numpy as np

from unifilar._core import Floats, Ints, compiled, limits
from unifilar._learning.search.flat import ROOT, FlatEpisodes
from unifilar._learning.search.hypothesis import Hypothesis


def local_search(hypothesis: Hypothesis, *, split: bool = True) -> Hypothesis:
    """Improve the hypothesis until no single change helps."""
    config = hypothesis.config
    for _ in range(config.most_passes):
        hypothesis = _refreshed(hypothesis)
        gain = _merge_states(hypothesis) + redirect_edges(hypothesis)
        if split and gain < hypothesis.prior.state_cost + config.settled_share * abs(
            hypothesis.score
        ):
            hypothesis = _refreshed(hypothesis, spare=_room(hypothesis))
            gain += _split_states(hypothesis)
        if gain < 1 + config.least_share * abs(hypothesis.score):
            break
    return _refreshed(hypothesis)


def coarsened(hypothesis: Hypothesis) -> Hypothesis:
    """The hypothesis with only its most useful states, to be extended afresh.

    One wrong edge can need a tangle of states to make up for it, which no single change undoes.
    """
    cost = hypothesis.prior.state_cost
    strict = Hypothesis(
        hypothesis.flat,
        hypothesis.table,
        hypothesis.prior._replace(state_cost=hypothesis.config.coarsening * cost),
    )
    smaller = local_search(strict, split=False)
    return Hypothesis(hypothesis.flat, smaller.table, smaller.prior._replace(state_cost=cost))


def likely_twins(hypothesis: Hypothesis) -> list[tuple[int, int]]:
    """Pairs of states whose futures look alike."""
    fit = _fit(hypothesis)
    return [
        (s, twin)
        for s in hypothesis.states
        for twin in _rivals(hypothesis, fit, hypothesis.at_state(s))
    ]


def _refreshed(hypothesis: Hypothesis, spare: int = 0) -> Hypothesis:
    prior = hypothesis.prior._replace(concentration=hypothesis.concentration())
    sides = hypothesis.sides[np.append(ROOT, hypothesis.states)]
    return Hypothesis(hypothesis.flat, hypothesis.compact_table(), prior, spare=spare, sides=sides)


def _room(hypothesis: Hypothesis) -> int:
    states = len(hypothesis.states)
    return max(0, min(states + hypothesis.config.spare_states, limits.MAX_LEARNED_STATES - states))


def _merge_states(hypothesis: Hypothesis) -> float:
    """Try to do without each state, rarest first, by sending its incoming edges to a rival."""
    fit, visits, table = _fit(hypothesis), hypothesis.counts.visits, hypothesis.table
    first_score = hypothesis.score
    for state in sorted(hypothesis.states, key=visits.__getitem__):
        if not visits[state]:
            continue
        positions = hypothesis.at_state(state)
        for rival in _rivals(hypothesis, fit, positions):
            before = table.copy()
            unused = hypothesis.counts.letters[rival] == 0
            table[rival, unused] = table[state, unused]
            table[table == state] = rival
            if hypothesis.rerun(positions) > hypothesis.config.least_gain:
                break
            table[:] = before
            hypothesis.rerun(positions)
    return hypothesis.score - first_score


def redirect_edges(hypothesis: Hypothesis) -> float:
    """Send each edge to a rival of its target, where that is better; return the gain."""
    fit, first_score = _fit(hypothesis), hypothesis.score
    # The best of many targets gains this much by luck alone.
    luck = hypothesis.config.least_gain + hypothesis.prior.noise * math.log(len(hypothesis.states))
    for state, letter in _telling_edges(hypothesis):
        positions = hypothesis.after_edge(state, letter)
        for rival in _rivals(hypothesis, fit, positions):
            if try_edge(hypothesis, state, letter, rival, positions, luck):
                break
    return hypothesis.score - first_score


def doubtful_edges(hypothesis: Hypothesis) -> set[tuple[int, int]]:
    """The (state, letter) pairs that could lead elsewhere and fit the data almost as well."""
    fit, doubtful = _fit(hypothesis), set()
    telling = _telling_edges(hypothesis)
    for state, letter in telling:
        positions, target = hypothesis.after_edge(state, letter), hypothesis.table[state, letter]
        for rival in _rivals(hypothesis, fit, positions):
            if try_edge(hypothesis, state, letter, rival, positions, -hypothesis.config.tie):
                try_edge(hypothesis, state, letter, target, positions, -np.inf)
                doubtful.add((state, letter))
                break
    if len(hypothesis.states) > 1:
        taken = {
            (state, letter) for state, letter in np.argwhere(hypothesis.counts.letters).tolist()
        }
        doubtful |= taken.difference(telling)
    return doubtful


def _split_states(hypothesis: Hypothesis) -> float:
    """Try giving each edge a copy of its target, to itself."""
    first_score = hypothesis.score
    for state, letter in _telling_edges(hypothesis):
        unused = np.flatnonzero(hypothesis.counts.visits == 0)[1:]
        if not len(unused):
            break
        positions = hypothesis.after_edge(state, letter)
        target, copy = hypothesis.table[state, letter], int(unused[-1])
        if (
            1 < len(positions) < hypothesis.counts.visits[target]
            and not (hypothesis.table == copy).any()
        ):
            hypothesis.table[copy] = hypothesis.table[target]
            try_edge(hypothesis, state, letter, copy, positions, hypothesis.config.least_gain)
    return hypothesis.score - first_score


def _telling_edges(hypothesis: Hypothesis) -> list[tuple[int, int]]:
    """In noise, an edge used a few times cannot show where it leads."""
    return hypothesis.edges(least_uses=1 + int(hypothesis.config.few_uses * hypothesis.prior.noise))


def try_edge(
    hypothesis: Hypothesis, state: int, letter: int, target: int, positions: Ints, needed: float
) -> bool:
    """Point an edge at ``target`` if that gains more than ``needed``."""
    before = hypothesis.table[state, letter]
    hypothesis.table[state, letter] = target
    if hypothesis.rerun(positions) > needed:
        return True
    hypothesis.table[state, letter] = before
    hypothesis.rerun(positions)
    return False


def _fit(hypothesis: Hypothesis) -> Floats:
    """Log-probabilities of letters: [0] for a visitor to a state, [1] for one of its own steps.

    Its own step is left out of the counts, or a state would always predict itself best.
    """
    smoothing = max(1.0, hypothesis.prior.concentration)
    return np.log([hypothesis.chances(smoothing), hypothesis.chances(smoothing, left_out=1)])


def _rivals(hypothesis: Hypothesis, fit: Floats, positions: Ints) -> list[int]:
    """The few other states that best predict what follows these positions."""
    if not len(positions):
        return []
    rivals, current = hypothesis.states, hypothesis.counts.labels[positions[0]]
    rivals = rivals[(rivals != current) & (hypothesis.sides[rivals] == hypothesis.sides[current])]
    for futures, steps, kept in hypothesis.config.sieves:
        sample = positions[:: -(-len(positions) // futures)].copy()
        gains = _gains(
            hypothesis.flat, hypothesis.table, hypothesis.counts.labels, fit, sample, rivals, steps
        )
        best = np.argsort(-gains, kind="stable")[:kept]
        rivals, gains = rivals[best], gains[best]
    costs, a_future = hypothesis.config.hopeless
    hopeless = -(costs * hypothesis.prior.state_cost + a_future * len(sample))
    return [int(rival) for rival in rivals[gains > hopeless]]


@compiled
def _gains(
    flat: FlatEpisodes,
    table: Ints,
    labels: Ints,
    fit: Floats,
    sample: Ints,
    rivals: Ints,
    steps: int,
) -> Floats:
    """How much better each rival predicts the futures, if no probability were refitted."""
    gains = np.zeros(len(rivals))
    for index, rival in enumerate(rivals):
        for first in sample:
            state = rival
            for position in range(first, min(first + steps, len(labels))):
                if flat.opens[position] or state == labels[position]:
                    break
                letter = flat.letters[position]
                gains[index] += fit[0, state, letter] - fit[1, labels[position], letter]
                state = table[state, letter]
    return gains
