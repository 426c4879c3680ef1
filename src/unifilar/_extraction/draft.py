"""A unifilar machine under revision, with every position of the data kept in its state."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from unifilar._compiled import compiled
from unifilar._extraction.evidence import Prior, fit_concentration, row_evidence
from unifilar._extraction.stream import ROOT, Stream
from unifilar._types import Floats, Ints

UNKNOWN = -1


class Tally(NamedTuple):
    """What follows from running a table over the stream."""

    # The state in which each letter is read.
    labels: Ints
    counts: Ints
    visits: Ints
    row_scores: Floats


class Draft:
    """``table[state, letter]`` is the next state. It has no gaps, so any history can be run."""

    def __init__(
        self,
        stream: Stream,
        table: Ints,
        prior: Prior,
        *,
        spare: int = 0,
        sides: Ints | None = None,
    ) -> None:
        """``spare`` unused states are added, for splits. No merge or redirect crosses ``sides``."""
        self.stream, self.prior = stream, prior
        self.table = np.concatenate([table, table[[ROOT] * spare]]).astype(np.int32)
        self.sides = np.pad(np.zeros(len(table), int) if sides is None else sides, (0, spare))
        self.tally = _run(stream, self.table, prior)

    @property
    def states(self) -> Ints:
        """Those in use."""
        return np.flatnonzero(self.tally.visits)

    @property
    def score(self) -> float:
        return float(self.tally.row_scores.sum() - self.prior.state_cost * len(self.states))

    @property
    def loss(self) -> float:
        """The log-loss on its own data, in nats a step."""
        counts = self.tally.counts
        seen = counts > 0
        return float(-(counts[seen] * np.log(self.chances(0.0)[seen])).sum() / counts.sum())

    def chances(self, smoothing: float, left_out: int = 0) -> Floats:
        """Each letter's probability given its action, drawn towards the memoryless model."""
        counts, stream = self.tally.counts, self.stream
        totals = np.add.reduceat(counts, stream.action_bounds[:-1], axis=1)[:, stream.action_of]
        counts, totals = (counts - left_out).clip(min=0), (totals - left_out).clip(min=0)
        chances: Floats = (counts + smoothing * stream.base) / np.maximum(totals + smoothing, 1e-9)
        return chances

    def concentration(self) -> float:
        sources, letters = np.nonzero(self.tally.counts)
        return fit_concentration(self.stream, sources, letters, self.tally.counts[sources, letters])

    def edges(self, least_uses: int = 1) -> list[tuple[int, int]]:
        """The (state, letter) pairs that a step of the data follows, busiest first."""
        followed = np.flatnonzero(~self.stream.opens[1:])
        cells = self.tally.labels[followed].astype(np.int64) * self.table.shape[1]
        uses = np.bincount(cells + self.stream.letters[followed])
        busiest = np.argsort(-uses, kind="stable")[: np.count_nonzero(uses >= least_uses)]
        return [divmod(cell, self.table.shape[1]) for cell in busiest.tolist()]

    def after_edge(self, state: int, letter: int) -> Ints:
        """The positions that follow a use of this edge."""
        return _in_state(self._after_letter[letter], self.tally.labels, state)

    def at_state(self, state: int) -> Ints:
        return np.flatnonzero(self.tally.labels == state)

    def rerun(self, positions: Ints) -> float:
        """Catch up with a change of the table that first bites at ``positions``; return the gain.

        To undo a change, put the table back and rerun from the same positions.
        """
        return _rerun(self.stream, self.table, self.prior, self.tally, positions)

    def compact_table(self) -> Ints:
        """The table without unused states."""
        kept = np.append(ROOT, self.states)
        renamed = np.full(len(self.table), UNKNOWN)
        renamed[kept[1:]] = np.arange(1, len(kept))
        uses = np.zeros(self.table.shape, np.int64)
        np.add.at(uses, (self.tally.labels, self.stream.letters), 1)
        return completed(renamed[self.table[kept]], uses[kept])

    @cached_property
    def _after_letter(self) -> list[Ints]:
        followed = np.flatnonzero(~self.stream.opens[1:])
        letters = self.stream.letters[followed]
        ends = np.cumsum(np.bincount(letters, minlength=self.table.shape[1]))
        return np.split(followed[np.argsort(letters, kind="stable")] + 1, ends[:-1])


def completed(table: Ints, uses: Ints) -> Ints:
    """Send each unused or ``UNKNOWN`` edge where its letter most often leads."""
    known = (table != UNKNOWN) & (uses > 0)
    votes = np.zeros((table.shape[1], len(table)))
    np.add.at(votes, (np.nonzero(known)[1], table[known]), uses[known])
    usual = 1 + votes[:, 1:].argmax(axis=1)
    return np.where(known, table, usual)


def majority_table(stream: Stream, codes: Ints, distances: Floats | None = None) -> Ints:
    """Make a discretiser's codes unifilar: each edge leads where most of its uses went.

    ``codes[t]``, numbered from 0, is the code of the history that ends with letter ``t``. Given
    the ``distances`` between codes, an unused edge copies that of the nearest code that uses it.
    """
    targets = codes.astype(np.int64) + 1
    sources = np.where(stream.opens, ROOT, np.roll(targets, 1))
    shape = (int(targets.max()) + 1, len(stream.base))
    triples, votes = np.unique(
        np.ravel_multi_index((sources, stream.letters, targets), (*shape, shape[0])),
        return_counts=True,
    )
    order = np.argsort(-votes, kind="stable")
    edges, first = np.unique(triples[order] // shape[0], return_index=True)
    table, uses = np.full(shape, UNKNOWN), np.zeros(shape, np.int64)
    table.flat[edges], uses.flat[edges] = triples[order[first]] % shape[0], votes[order[first]]
    if distances is not None:
        for letter in np.flatnonzero(uses[1:].any(axis=0)):
            users = np.flatnonzero(uses[1:, letter])
            nearest = 1 + users[distances[:, users].argmin(axis=1)]
            unused = 1 + np.flatnonzero(uses[1:, letter] == 0)
            table[unused, letter], uses[unused, letter] = table[nearest[unused - 1], letter], 1
    return completed(table, uses)


@compiled
def _in_state(positions: Ints, labels: Ints, state: int) -> Ints:
    found, count = np.empty_like(positions), 0
    for position in positions:
        found[count] = position
        count += labels[position - 1] == state
    return found[:count]


@compiled
def _run(stream: Stream, table: Ints, prior: Prior) -> Tally:
    labels = np.empty(len(stream.letters), np.int32)
    counts, visits = np.zeros(table.shape, np.int64), np.zeros(len(table), np.int64)
    state = ROOT
    for position, letter in enumerate(stream.letters):
        if stream.opens[position]:
            state = ROOT
        labels[position] = state
        counts[state, letter] += stream.counted[position]
        visits[state] += stream.counted[position]
        state = table[state, letter]
    row_scores = np.zeros((len(table), len(stream.action_bounds) - 1))
    for state, action in np.ndindex(row_scores.shape):
        row_scores[state, action] = row_evidence(stream, prior, counts[state], action)
    return Tally(labels, counts, visits, row_scores)


@compiled
def _rerun(stream: Stream, table: Ints, prior: Prior, tally: Tally, positions: Ints) -> float:
    labels, counts, visits, row_scores = tally
    letters, opens, counted = stream.letters, stream.opens, stream.counted
    touched = np.zeros(row_scores.shape, np.bool_)
    gain = prior.state_cost * int(np.count_nonzero(visits))
    for position in positions:
        # Once the new path meets the old one, unifilarity keeps them together.
        while position < len(letters) and not opens[position]:
            old, new = labels[position], table[labels[position - 1], letters[position - 1]]
            if old == new:
                break
            labels[position] = new
            if counted[position]:
                letter = letters[position]
                counts[old, letter] -= 1
                counts[new, letter] += 1
                visits[old] -= 1
                visits[new] += 1
                touched[old, stream.action_of[letter]] = True
                touched[new, stream.action_of[letter]] = True
            position += 1
    for state, action in np.ndindex(row_scores.shape):
        if touched[state, action]:
            score = row_evidence(stream, prior, counts[state], action)
            gain += score - float(row_scores[state, action])
            row_scores[state, action] = score
    return float(gain - prior.state_cost * np.count_nonzero(visits))
