"""Choosing the hidden model's size and form, by its loss on steps that it was not fitted to."""

import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from unifilar._core import Bools, Floats, Ints
from unifilar._data import Episodes
from unifilar._learning.diagnostics.prediction import recounted_losses, standard_error
from unifilar._learning.hidden.em import BaumWelch, HiddenModel, LetterParts, most_hidden_states
from unifilar._learning.hidden.suffix_model import suffix_model

# A short log is cut into folds, and each is left out in turn. Of a long one, some blocks are.
_FOLDS, _SHORT_LOG = 5, 40_000
_BLOCKS, _LEFT_OUT_SHARE, _MOST_LEFT_OUT = 10, 0.15, 40_000
_WARM_UP = 200
# Batches from a random start, from a machine's states, and after a merge.
_UPDATES, _FEW_UPDATES, _MENDING_UPDATES = 150, 10, 25
_SMOOTHINGS = (1.0, 0.1, 10.0, 100.0, 1_000.0)
# In bits a step, what is not worth a larger model.
_SLIGHT = 0.001
_FIRST_SIZE, _ALWAYS_TRIED, _STEPS_A_STATE = 8, 32, 20
_MERGED_SHARE, _MERGING_STEPS = 0.15, 20_000
# For growing, and again for merging: about ten seconds, or less on a short log.
_WORK, _WORK_A_STEP = 120e9, 10e6


class HiddenFit(NamedTuple):
    # The chosen model, fitted to a log with the same alphabet.
    fitted_to: Callable[[Episodes], HiddenModel]
    # Which positions were left out together, and each step's loss in bits while it was.
    folds: list[Bools]
    losses: Floats


class _Candidate(NamedTuple):
    # One for each fold.
    models: list[HiddenModel]
    losses: Floats

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    @property
    def size(self) -> int:
        return self.models[0].size


def choose_hidden_model(
    episodes: Episodes, path: Ints, rng: np.random.Generator, deadline: float, *, in_doubt: bool
) -> HiddenFit:
    """``path`` holds a machine's state after each letter.

    A few models are tried. The whole range is, if one gains on the machine or it is ``in_doubt``.
    """
    trials = _Trials(episodes, rng, deadline)
    size, machine = int(path.max()) + 1, recounted_losses(episodes, path, trials.folds)
    plain = trials.of_suffixes()
    tried = [trials.along(path, tied) for tied in (False, True) if size <= trials.most]
    if machine.mean() > _SLIGHT:
        tried.append(trials.afresh(min(_FIRST_SIZE, trials.most), tied=False))
        gains = machine - _best([plain, *tried]).losses
        if in_doubt or size > trials.most or gains.mean() > max(_SLIGHT, standard_error(gains)):
            tried += trials.ever_larger(_best(tried))
            tried.append(
                trials.merged_down(min(tried, key=lambda x: x.loss - _SLIGHT * x.models[0].tied))
            )
    tried = tried or [plain]
    least = _best(tried).loss
    best = min((x for x in tried if x.loss <= least + _SLIGHT), key=lambda x: (x.size, x.loss))
    # On a short log the best of many wins partly by luck, so it must win clearly.
    gains = plain.losses - best.losses
    needed = (
        -_SLIGHT
        if len(trials.folds) == 1 and best.size <= plain.size
        else 3 * standard_error(gains)
    )
    if best is plain or gains.mean() < needed:
        return HiddenFit(suffix_model, trials.folds, plain.losses)
    whole = BaumWelch(episodes, trials.parts)
    model = min(best.models, key=lambda one: whole.losses(one).sum() if best.models[1:] else 0)
    return HiddenFit(
        lambda log: BaumWelch(log, trials.parts).rounds(model, 3), trials.folds, best.losses
    )


def _best(candidates: list[_Candidate]) -> _Candidate:
    return min(candidates, key=lambda one: one.loss)


class _Trials:
    def __init__(self, episodes: Episodes, rng: np.random.Generator, deadline: float) -> None:
        self.parts = LetterParts(episodes.alphabet)
        self.most = min(most_hidden_states(episodes), max(2, episodes.steps // _STEPS_A_STATE))
        self._rng, self._deadline, self.folds = rng, deadline, _left_out(episodes)
        self._work = min(_WORK, _WORK_A_STEP * len(episodes))
        self._logs = [episodes.select(~block) for block in self.folds]
        self._fitting = [BaumWelch(log, self.parts) for log in self._logs]
        read = [_with_warm_up(block) for block in self.folds]
        self._reading = [BaumWelch(episodes.select(x), self.parts) for x in read]
        self._scored = [
            (fold & ~episodes.opens)[x] for fold, x in zip(self.folds, read, strict=True)
        ]

    def of_suffixes(self) -> _Candidate:
        models = [suffix_model(log) for log in self._logs]
        return self._validated(models, models[0].smoothing)

    def along(self, path: Ints, tied: bool) -> _Candidate:
        starts = [
            em.along(path[~block].clip(min=0), int(path.max()) + 1, tied)
            for em, block in zip(self._fitting, self.folds, strict=True)
        ]
        return self._trained(starts, _FEW_UPDATES)

    def afresh(self, size: int, *, tied: bool) -> _Candidate:
        return self._trained(
            [em.random_start(size, tied, self._rng) for em in self._fitting], _UPDATES
        )

    def ever_larger(self, best: _Candidate) -> Iterator[_Candidate]:
        """Of each form, up to twice the size of the best so far."""
        self.parts.work = 0
        for size in sorted({min(2**power, self.most) for power in range(1, 9)}):
            for tied in (True, False):
                wanted = size <= _ALWAYS_TRIED or (
                    size <= 2 * best.size and tied == best.models[0].tied
                )
                if wanted and not self._spent:
                    yield (candidate := self.afresh(size, tied=tied))
                    if candidate.loss < best.loss + _SLIGHT * (1 if size < best.size else -1):
                        best = candidate

    def merged_down(self, candidate: _Candidate) -> _Candidate:
        """Spare states help EM to find the rest. They are merged away while little is lost."""
        least, share, self.parts.work = candidate.loss, _MERGED_SHARE, 0
        while candidate.size > 1 and not self._spent:
            count = max(1, round(share * candidate.size))
            merged = [
                _merged(model, em.merge_losses(model, _MERGING_STEPS), count)
                for em, model in zip(self._fitting, candidate.models, strict=True)
            ]
            smaller = self._trained(merged, _MENDING_UPDATES)
            if smaller.loss <= least + _SLIGHT:
                candidate, least = smaller, min(least, smaller.loss)
            elif count == 1:
                break
            else:
                share /= 2
        return candidate

    @property
    def _spent(self) -> bool:
        return self.parts.work > self._work or time.monotonic() > self._deadline

    def _trained(self, starts: list[HiddenModel], updates: int) -> _Candidate:
        models = [
            em.rounds(em.stepwise(start, updates, self._rng), 2)
            for em, start in zip(self._fitting, starts, strict=True)
        ]
        return _best([self._validated(models, smoothing) for smoothing in _SMOOTHINGS])

    def _validated(self, models: list[HiddenModel], smoothing: float) -> _Candidate:
        models = [model._replace(smoothing=smoothing) for model in models]
        each = zip(self._reading, models, self._scored, strict=True)
        return _Candidate(models, np.concatenate([em.losses(x)[scored] for em, x, scored in each]))


def _left_out(episodes: Episodes) -> list[Bools]:
    """Blocks begin with an episode, where there are enough of those."""
    total = len(episodes)
    if total <= _SHORT_LOG:
        edges = np.linspace(0, total, _FOLDS + 1).astype(int)
        folds = [[pair] for pair in pairwise(edges)]
    else:
        width = int(min(_LEFT_OUT_SHARE * total, _MOST_LEFT_OUT)) // _BLOCKS
        folds = [[(end - width, end) for end in np.linspace(0, total, _BLOCKS + 1).astype(int)[1:]]]
    masks = [np.zeros(total, bool) for _ in folds]
    short = np.diff(episodes.bounds).max() * 2 < folds[0][0][1] - folds[0][0][0]
    for mask, blocks in zip(masks, folds, strict=True):
        for block in blocks:
            mask[
                slice(*episodes.bounds[np.searchsorted(episodes.bounds, block)] if short else block)
            ] = True
    return masks


def _with_warm_up(block: Bools) -> Bools:
    read = block.copy()
    for first in np.flatnonzero(block[1:] & ~block[:-1]) + 1:
        read[max(0, first - _WARM_UP) : first] = True
    return read


def _merged(model: HiddenModel, losses: Floats, count: int) -> HiddenModel:
    """The ``count`` cheapest pairs that share no state."""
    group, taken = np.arange(model.size), set[int]()
    pairs = np.column_stack(np.triu_indices(model.size, 1))
    for first, second in pairs[np.argsort(losses[*pairs.T], kind="stable")].tolist():
        if len(taken) < 2 * count and not taken & {first, second}:
            group[second] = first
            taken |= {first, second}
    members = (group[:, None] == np.unique(group)).astype(np.float32)
    return model._replace(counts=members.T @ model.counts @ members)
