"""Local search: merge states, redirect edges and split states while the evidence rises."""

import math

import numpy as np

from unifilar._compiled import compiled
from unifilar._extraction.draft import Draft
from unifilar._extraction.stream import ROOT, Stream
from unifilar._limits import MAX_LEARNED_STATES
from unifilar._types import Floats, Ints

# Two machines whose evidence differs by less than this, in nats, are both plausible.
TIE = 4.0
_MAX_PASSES = 20
_COARSENING = 30
_FEW_USES = 5
# A gain below this, in nats, is rounding or too slight to be worth another pass.
_MIN_GAIN = 0.01
# Rivals are sieved on a few short futures, then on more and longer ones: (futures, steps, kept).
_SIEVES = ((16, 8, 16), (128, 30, 3))


def revise(draft: Draft, *, split: bool = True) -> Draft:
    """Improve the draft until no single change helps."""
    for _ in range(_MAX_PASSES):
        draft = _refreshed(draft)
        gain = _merge_states(draft) + redirect_edges(draft)
        # Splitting a draft that is still changing fast makes states that must be merged again.
        if split and gain < draft.prior.state_cost + 0.001 * abs(draft.score):
            draft = _refreshed(draft, spare=_room(draft))
            gain += _split_states(draft)
        if gain < 1 + 1e-5 * abs(draft.score):
            break
    return _refreshed(draft)


def coarsened(draft: Draft) -> Draft:
    """The draft with only its most useful states, to be extended afresh.

    One wrong edge can need a tangle of states to make up for it, which no single change undoes.
    """
    cost = draft.prior.state_cost
    strict = Draft(draft.stream, draft.table, draft.prior._replace(state_cost=_COARSENING * cost))
    smaller = revise(strict, split=False)
    return Draft(draft.stream, smaller.table, smaller.prior._replace(state_cost=cost))


def likely_twins(draft: Draft) -> list[tuple[int, int]]:
    """Pairs of states whose futures look alike."""
    fit = _fit(draft)
    return [(s, twin) for s in draft.states for twin in _rivals(draft, fit, draft.at_state(s))]


def _refreshed(draft: Draft, spare: int = 0) -> Draft:
    prior = draft.prior._replace(concentration=draft.concentration())
    sides = draft.sides[np.append(ROOT, draft.states)]
    return Draft(draft.stream, draft.compact_table(), prior, spare=spare, sides=sides)


def _room(draft: Draft) -> int:
    states = len(draft.states)
    return max(0, min(states + 4, MAX_LEARNED_STATES - states))


def _merge_states(draft: Draft) -> float:
    """Try to do without each state, rarest first, by sending its incoming edges to a rival."""
    fit, visits, table = _fit(draft), draft.tally.visits, draft.table
    first_score = draft.score
    for state in sorted(draft.states, key=visits.__getitem__):
        if not visits[state]:
            continue
        positions = draft.at_state(state)
        for rival in _rivals(draft, fit, positions):
            before = table.copy()
            unused = draft.tally.counts[rival] == 0
            table[rival, unused] = table[state, unused]
            table[table == state] = rival
            if draft.rerun(positions) > _MIN_GAIN:
                break
            table[:] = before
            draft.rerun(positions)
    return draft.score - first_score


def redirect_edges(draft: Draft) -> float:
    """Send each edge to a rival of its target, where that is better; return the gain."""
    fit, first_score = _fit(draft), draft.score
    # The best of many targets gains this much by luck alone.
    luck = _MIN_GAIN + draft.prior.noise * math.log(len(draft.states))
    for state, letter in _telling_edges(draft):
        positions = draft.after_edge(state, letter)
        for rival in _rivals(draft, fit, positions):
            if try_edge(draft, state, letter, rival, positions, luck):
                break
    return draft.score - first_score


def doubtful_edges(draft: Draft) -> set[tuple[int, int]]:
    """The (state, letter) pairs that could lead elsewhere and fit the data almost as well."""
    fit, doubtful = _fit(draft), set()
    telling = _telling_edges(draft)
    for state, letter in telling:
        positions, target = draft.after_edge(state, letter), draft.table[state, letter]
        for rival in _rivals(draft, fit, positions):
            if try_edge(draft, state, letter, rival, positions, -TIE):
                try_edge(draft, state, letter, target, positions, -np.inf)
                doubtful.add((state, letter))
                break
    if len(draft.states) > 1:
        taken = {(state, letter) for state, letter in np.argwhere(draft.tally.counts).tolist()}
        doubtful |= taken.difference(telling)
    return doubtful


def _split_states(draft: Draft) -> float:
    """Try giving each edge a copy of its target, to itself."""
    first_score = draft.score
    for state, letter in _telling_edges(draft):
        unused = np.flatnonzero(draft.tally.visits == 0)[1:]
        if not len(unused):
            break
        positions = draft.after_edge(state, letter)
        target, copy = draft.table[state, letter], int(unused[-1])
        if 1 < len(positions) < draft.tally.visits[target] and not (draft.table == copy).any():
            draft.table[copy] = draft.table[target]
            try_edge(draft, state, letter, copy, positions, _MIN_GAIN)
    return draft.score - first_score


def _telling_edges(draft: Draft) -> list[tuple[int, int]]:
    """In noise, an edge used a few times cannot show where it leads."""
    return draft.edges(least_uses=1 + int(_FEW_USES * draft.prior.noise))


def try_edge(
    draft: Draft, state: int, letter: int, target: int, positions: Ints, needed: float
) -> bool:
    """Point an edge at ``target`` if that gains more than ``needed``."""
    before = draft.table[state, letter]
    draft.table[state, letter] = target
    if draft.rerun(positions) > needed:
        return True
    draft.table[state, letter] = before
    draft.rerun(positions)
    return False


def _fit(draft: Draft) -> Floats:
    """Log-probabilities of letters: [0] for a visitor to a state, [1] for one of its own steps.

    Its own step is left out of the counts, or a state would always predict itself best.
    """
    smoothing = max(1.0, draft.prior.concentration)
    return np.log([draft.chances(smoothing), draft.chances(smoothing, left_out=1)])


def _rivals(draft: Draft, fit: Floats, positions: Ints) -> list[int]:
    """The few other states that best predict what follows these positions."""
    if not len(positions):
        return []
    rivals, current = draft.states, draft.tally.labels[positions[0]]
    rivals = rivals[(rivals != current) & (draft.sides[rivals] == draft.sides[current])]
    for futures, steps, kept in _SIEVES:
        sample = positions[:: -(-len(positions) // futures)].copy()
        gains = _gains(draft.stream, draft.table, draft.tally.labels, fit, sample, rivals, steps)
        best = np.argsort(-gains, kind="stable")[:kept]
        rivals, gains = rivals[best], gains[best]
    hopeless = -(3 * draft.prior.state_cost + 0.25 * len(sample))
    return [int(rival) for rival in rivals[gains > hopeless]]


@compiled
def _gains(
    stream: Stream, table: Ints, labels: Ints, fit: Floats, sample: Ints, rivals: Ints, steps: int
) -> Floats:
    """How much better each rival predicts the futures, if no probability were refitted."""
    gains = np.zeros(len(rivals))
    for index, rival in enumerate(rivals):
        for first in sample:
            state = rival
            for position in range(first, min(first + steps, len(labels))):
                if stream.opens[position] or state == labels[position]:
                    break
                letter = stream.letters[position]
                gains[index] += fit[0, state, letter] - fit[1, labels[position], letter]
                state = table[state, letter]
    return gains
