"""After a gap the state is not known, so the first steps that follow prove nothing about it."""

import numpy as np

from unifilar._core import Bools, Ints, compiled
from unifilar._data import Episodes
from unifilar._learning.search.flat import ROOT, FlatEpisodes
from unifilar._learning.search.hypothesis import Hypothesis
from unifilar._learning.search.local_search import local_search

# Some machines never show their state for certain. Then the search's best guess has to do.
_LEAST_SHARE = 0.1


def synchronised(hypothesis: Hypothesis, episodes: Episodes) -> Hypothesis:
    """Without the steps after each gap, up to where all the states that the data allows agree.

    From there on, a piece opens with a letter that stands for that state. The states that only
    held the doubt are then left without a use.
    """
    if not episodes.gaps.any():
        return hypothesis
    flat, table, (labels, counts, *_) = hypothesis.flat, hypothesis.table, hypothesis.counts
    sure = _sure(flat, table, counts > 0, labels, episodes.gaps, _entries(hypothesis, episodes))
    if (flat.counted & sure).sum() < _LEAST_SHARE * flat.counted.sum():
        return hypothesis
    resumes = ~sure & np.append(sure & ~flat.opens, False)[1:]
    letters = np.where(resumes, table.shape[1] + np.roll(labels, -1), flat.letters)
    kept, states = sure | resumes, np.arange(len(table))
    pieces = flat._replace(
        letters=letters[kept].astype(np.int32),
        opens=(flat.opens | resumes)[kept],
        weights=(flat.weights * sure)[kept],
        action_of=np.pad(flat.action_of, (0, len(states)), constant_values=-1),
        base=np.pad(flat.base, (0, len(states)), constant_values=1 / len(states)),
    )
    wider = np.hstack([table, np.tile(states.clip(min=1), (len(states), 1))])
    return local_search(Hypothesis(pieces, wider, hypothesis.prior), split=False)


def _entries(hypothesis: Hypothesis, episodes: Episodes) -> Bools:
    """For each letter, the states in which its observation can leave the system."""
    names = episodes.observation_numbers
    used = hypothesis.counts.letters[:, : len(names)] > 0
    used[ROOT] = [x.opens and not x.resumes for x in episodes.alphabet]
    sources, letters = np.nonzero(used)
    reached = np.zeros((names.max() + 1, len(used)), bool)
    reached[names[letters], hypothesis.table[sources, letters]] = True
    entries: Bools = reached[names]
    entries[[x.observation is None for x in episodes.alphabet]] = hypothesis.counts.visits > 0
    return entries


@compiled
def _sure(
    flat: FlatEpisodes, table: Ints, allowed: Bools, labels: Ints, gaps: Bools, entries: Bools
) -> Bools:
    sure = ~gaps
    for gap in np.flatnonzero(gaps):
        states, position = np.flatnonzero(entries[flat.letters[gap]]), gap + 1
        while position < len(labels) and not flat.opens[position]:
            if len(states) == 1 and states[0] == labels[position]:
                break
            sure[position], letter = False, flat.letters[position]
            states = np.unique(table[:, letter][states[allowed[:, letter][states]]]).astype(
                np.int64
            )
            position += 1
    return sure
