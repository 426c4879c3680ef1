"""A unifilar machine under revision, with every position of the data kept in its state."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from unifilar._core import Floats, Ints, compiled
from unifilar._learning.search.config import SearchConfig
from unifilar._learning.search.flat import ROOT, FlatEpisodes
from unifilar._learning.search.likelihood import Prior, fit_concentration, log_marginal_likelihood

UNKNOWN = -1


class Counts(NamedTuple):
    """What follows from running a table over the flat."""

    # The state in which each letter is read.
    labels: Ints
    letters: Ints
    visits: Ints
    row_scores: Floats


class Hypothesis:
    """``table[state, letter]`` is the next state. It has no gaps, so any history can be run."""

    def __init__(
        self,
        flat: FlatEpisodes,
        table: Ints,
        prior: Prior,
        *,
        spare: int = 0,
        sides: Ints | None = None,
    ) -> None:
        """``spare`` unused states are added, for splits. No merge or redirect crosses ``sides``."""
        self.flat, self.prior = flat, prior
        self.table = np.concatenate([table, table[[ROOT] * spare]]).astype(np.int32)
        self.sides = np.pad(np.zeros(len(table), int) if sides is None else sides, (0, spare))
        self.counts = _run(flat, self.table, prior)

    @property
    def config(self) -> SearchConfig:
        return self.flat.config

    @property
    def states(self) -> Ints:
        """Those in use."""
        return np.flatnonzero(self.counts.visits)

    @property
    def score(self) -> float:
        return float(self.counts.row_scores.sum() - self.prior.state_cost * len(self.states))

    @property
    def loss(self) -> float:
        """The log-loss on its own data, in nats a step."""
        counts = self.counts.letters
        seen = counts > 0
        return float(-(counts[seen] * np.log(self.chances(0.0)[seen])).sum() / counts.sum())

    def chances(self, smoothing: float, left_out: int = 0) -> Floats:
        """Each letter's probability given its action, drawn towards the memoryless model."""
        counts, flat = self.counts.letters, self.flat
        totals = np.add.reduceat(counts, flat.action_bounds[:-1], axis=1)[:, flat.action_of]
        counts, totals = (counts - left_out).clip(min=0), (totals - left_out).clip(min=0)
        chances: Floats = (counts + smoothing * flat.base) / np.maximum(totals + smoothing, 1e-9)
        return chances

    def concentration(self) -> float:
        sources, letters = np.nonzero(self.counts.letters)
        return fit_concentration(self.flat, sources, letters, self.counts.letters[sources, letters])

    def edges(self, least_uses: int = 1) -> list[tuple[int, int]]:
        """The (state, letter) pairs that a step of the data follows, busiest first."""
        followed = np.flatnonzero(~self.flat.opens[1:])
        cells = self.counts.labels[followed].astype(np.int64) * self.table.shape[1]
        uses = np.bincount(cells + self.flat.letters[followed])
        busiest = np.argsort(-uses, kind="stable")[: np.count_nonzero(uses >= least_uses)]
        return [divmod(cell, self.table.shape[1]) for cell in busiest.tolist()]

    def after_edge(self, state: int, letter: int) -> Ints:
        """The positions that follow a use of this edge."""
        return _in_state(self._after_letter[letter], self.counts.labels, state)

    def at_state(self, state: int) -> Ints:
        return np.flatnonzero(self.counts.labels == state)

    def rerun(self, positions: Ints) -> float:
        """Catch up with a change of the table that first bites at ``positions``; return the gain.

        To undo a change, put the table back and rerun from the same positions.
        """
        return _rerun(self.flat, self.table, self.prior, self.counts, positions)

    def compact_table(self) -> Ints:
        """The table without unused states."""
        kept = np.append(ROOT, self.states)
        renamed = np.full(len(self.table), UNKNOWN)
        renamed[kept[1:]] = np.arange(1, len(kept))
        uses = np.zeros(self.table.shape, np.int64)
        np.add.at(uses, (self.counts.labels, self.flat.letters), 1)
        return completed(renamed[self.table[kept]], uses[kept])

    @cached_property
    def _after_letter(self) -> list[Ints]:
        followed = np.flatnonzero(~self.flat.opens[1:])
        letters = self.flat.letters[followed]
        ends = np.cumsum(np.bincount(letters, minlength=self.table.shape[1]))
        return np.split(followed[np.argsort(letters, kind="stable")] + 1, ends[:-1])


def completed(table: Ints, uses: Ints) -> Ints:
    """Send each unused or ``UNKNOWN`` edge where its letter most often leads."""
    known = (table != UNKNOWN) & (uses > 0)
    votes = np.zeros((table.shape[1], len(table)))
    np.add.at(votes, (np.nonzero(known)[1], table[known]), uses[known])
    usual = 1 + votes[:, 1:].argmax(axis=1)
    return np.where(known, table, usual)


def majority_table(flat: FlatEpisodes, codes: Ints, distances: Floats | None = None) -> Ints:
    """Make a discretiser's codes unifilar: each edge leads where most of its uses went.

    ``codes[t]``, numbered from 0, is the code of the history that ends with letter ``t``. Given
    the ``distances`` between codes, an unused edge copies that of the nearest code that uses it.
    """
    targets = codes.astype(np.int64) + 1
    sources = np.where(flat.opens, ROOT, np.roll(targets, 1))
    shape = (int(targets.max()) + 1, len(flat.base))
    triples, votes = np.unique(
        np.ravel_multi_index((sources, flat.letters, targets), (*shape, shape[0])),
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
def _run(flat: FlatEpisodes, table: Ints, prior: Prior) -> Counts:
    labels = np.empty(len(flat.letters), np.int32)
    counts, visits = np.zeros(table.shape, np.int64), np.zeros(len(table), np.int64)
    state = ROOT
    for position, letter in enumerate(flat.letters):
        if flat.opens[position]:
            state = ROOT
        labels[position] = state
        counts[state, letter] += flat.counted[position]
        visits[state] += flat.counted[position]
        state = table[state, letter]
    row_scores = np.zeros((len(table), len(flat.action_bounds) - 1))
    for state, action in np.ndindex(row_scores.shape):
        row_scores[state, action] = log_marginal_likelihood(flat, prior, counts[state], action)
    return Counts(labels, counts, visits, row_scores)


@compiled
def _rerun(
    flat: FlatEpisodes, table: Ints, prior: Prior, current: Counts, positions: Ints
) -> float:
    labels, counts, visits, row_scores = current
    letters, opens, counted = flat.letters, flat.opens, flat.counted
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
                touched[old, flat.action_of[letter]] = True
                touched[new, flat.action_of[letter]] = True
            position += 1
    for state, action in np.ndindex(row_scores.shape):
        if touched[state, action]:
            score = log_marginal_likelihood(flat, prior, counts[state], action)
            gain += score - float(row_scores[state, action])
            row_scores[state, action] = score
    return float(gain - prior.state_cost * np.count_nonzero(visits))
