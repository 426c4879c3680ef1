"""Cross-validation of a hidden Markov model's number of states, emission tying and smoothing."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from unifilar._core import Bools, Floats, InputError, Ints, limits, make_rng
from unifilar._data import Episodes
from unifilar._learning.diagnostics.losses import cross_validate_machine, standard_error
from unifilar._learning.hmm.baum_welch import BaumWelch, HmmCounts, HmmStructure
from unifilar._learning.hmm.export import hmm_to_generator
from unifilar._learning.hmm.sparse_selection import is_clearly_better, select_pomdp
from unifilar._learning.pomdp.growth import ScoredPomdp
from unifilar._learning.split import DataSplit
from unifilar._machines import Generator

_BURN_IN_STEPS = 200
# These are the numbers of stepwise EM updates from each kind of initialisation.
_UPDATES_FROM_RANDOM, _UPDATES_FROM_MACHINE, _UPDATES_AFTER_MERGE = 150, 10, 25
_SMOOTHINGS = (1.0, 0.1, 10.0, 100.0, 1_000.0)
# A gain below this many bits per step does not justify a larger model.
_NEGLIGIBLE_BITS = 0.001
# A model that trails the context models by more than this many bits per step is abandoned.
_MAX_DEFICIT_BITS = 0.3
_FIRST_SIZE, _MAX_CHEAP_SIZE, _MIN_STEPS_PER_STATE = 8, 32, 20
_SMALL_SIZES = (2, 3)
# Each round merges this fraction of the states. Their costs are estimated on this many steps.
_MERGE_FRACTION, _MERGE_COST_STEPS = 0.15, 20_000
# Growing and merging may each do this much work: about ten seconds, or less on a short log.
_MAX_WORK, _MAX_WORK_PER_STEP = 120e9, 10e6


class SelectedHmm(NamedTuple):
    """The hidden Markov model that cross-validation chose.

    Attributes:
        model: Its fit to the training part of one fold, which initialises later fits.
        structure: The parameter sharing for the alphabet.
        validation_losses: The bits of each validation step of each fold, concatenated.
    """

    model: HmmCounts
    structure: HmmStructure
    validation_losses: Floats

    @property
    def suggests_machine(self) -> bool:
        """Whether its most likely states are worth trying as the states of a machine."""
        return self.model.tied

    def refit(self, episodes: Episodes) -> Self:
        """Refit the model to episodes that have the same alphabet."""
        return self._replace(model=BaumWelch(episodes, self.structure).run_batch_em(self.model, 3))

    def compute_losses(self, episodes: Episodes) -> Floats:
        """Return each token's log-loss in bits, with shape (time,)."""
        return BaumWelch(episodes, self.structure).compute_losses(self.model)

    def iterate_beliefs(self, episodes: Episodes) -> Iterator[Floats]:
        """Yield beliefs over the generator's states, in chunks of shape (time, states)."""
        order = np.argsort(-self.model.occupancy, kind="stable")
        chunks = BaumWelch(episodes, self.structure).iterate_beliefs(self.model)
        return (chunk[:, order] for chunk in chunks)

    def to_generator(self, episodes: Episodes) -> Generator:
        """Return the generator that is saved, for a model that was fitted to these episodes."""
        return hmm_to_generator(self.model, episodes)


HiddenModel = SelectedHmm | ScoredPomdp


class _HmmTrial(NamedTuple):
    """One configuration: its fit for each fold, and the bits of each validation step."""

    models: list[HmmCounts]
    losses: Floats

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    @property
    def size(self) -> int:
        return self.models[0].num_states


def select_hmm(
    split: DataSplit, states: Ints, context_losses: Floats, seed: int, is_insufficient: bool
) -> HiddenModel | None:
    """Choose a hidden Markov model by cross-validation.

    A few cheap models are tried first: two that start from a learned machine's states, and some
    small random ones. The full range of sizes is tried only if there is a sign that the machine
    can be beaten, and so is a sparse model, which is chosen if it is clearly the best. Otherwise,
    of the models with nearly the lowest loss, the smallest is chosen.

    Args:
        split: The data, of which only the training steps and their folds are used.
        states: A learned machine's state after each training token, with shape (time,).
        context_losses: The better context model's bits on each validation step of each fold.
        seed: The run's seed, for random initialisations and batches.
        is_insufficient: Whether the machine failed the test of sufficiency.

    Returns:
        The chosen model, or None if no model within the limits comes near the context models.
    """
    episodes, memory_bits = split.training, split.memoryless_training_loss - context_losses.mean()
    # A model of n states remembers at most log2(n) bits, so one below this size cannot compete.
    min_size = 2 ** (memory_bits - _MAX_DEFICIT_BITS)
    max_size = _find_max_size(episodes)
    # Where the symbols are only cuts of measurements, an HMM of those takes this one's place.
    is_replaced = split.measurements is not None and not split.measurements.has_clear_symbols
    if is_replaced or max_size < min_size or time.monotonic() > split.deadline:
        return None
    search, size = _HmmSearch(split, context_losses, seed), int(states.max()) + 1
    sparse = None
    machine_losses = cross_validate_machine(episodes, states, split.folds)
    trials = [search.try_states(states, tied) for tied in (False, True) if size <= max_size]
    if machine_losses.mean() > _NEGLIGIBLE_BITS:
        trials.append(search.try_random(min(_FIRST_SIZE, max_size), tied=False))
        # A small machine may only approximate the beliefs of an HMM that has even fewer states.
        smaller = (n for n in _SMALL_SIZES if min_size <= n < min(size, max_size))
        trials += [search.try_random(n, tied=True) for n in smaller if size <= _FIRST_SIZE]
        gains = machine_losses - min(context_losses, _best(trials).losses, key=np.mean)
        is_beaten = gains.mean() > max(_NEGLIGIBLE_BITS, standard_error(gains))
        if is_insufficient or size > max_size or is_beaten:
            sparse = select_pomdp(
                split, min(context_losses, _best(trials).losses, key=np.mean), seed
            )
            # A dense model of that size would take far longer to fit, and be worse.
            if sparse and sparse.is_large:
                return sparse
            trials += search.try_doubling_sizes(_best(trials), min_size, max_size)
            if search.is_competitive(_best(trials).losses):
                start = min(trials, key=lambda x: x.loss - _NEGLIGIBLE_BITS * x.models[0].tied)
                trials.append(search.merge_states(start))
    if sparse and is_clearly_better(sparse.validation_losses, _best(trials).losses):
        return sparse
    if not trials or not search.is_competitive(_best(trials).losses):
        return None
    max_loss = _best(trials).loss + _NEGLIGIBLE_BITS
    return search.select(
        min((x for x in trials if x.loss <= max_loss), key=lambda x: (x.size, x.loss))
    )


def fit_hmm_of_size(split: DataSplit, states: Ints, size: int, seed: int) -> SelectedHmm:
    """Choose among hidden Markov models of exactly ``size`` states, by cross-validation.

    They start at random, and from larger models whose states are merged. One of those comes from
    ``states``, which holds a learned machine's state after each training token.

    Raises:
        InputError: The data is too short, or has too many symbols, for that many states.
    """
    episodes, max_size = split.training, _find_max_size(split.training)
    if size > max_size:
        raise InputError(f"This data supports at most {max_size} hidden states, not {size}.")
    # No model is abandoned for trailing the context models.
    unbeatable = np.full(sum(np.count_nonzero(x & ~episodes.is_start) for x in split.folds), np.inf)
    search, trials = _HmmSearch(split, unbeatable, seed), []
    for tied in (True, False):
        starts = [search.try_random(n, tied=tied) for n in (size, size, min(2 * size, max_size))]
        starts += [search.try_states(states, tied)] if size <= states.max() + 1 <= max_size else []
        trials += [search.merge_to_size(trial, size) for trial in starts]
    return search.select(min(trials, key=lambda x: x.loss - _NEGLIGIBLE_BITS * x.models[0].tied))


def _find_max_size(episodes: Episodes) -> int:
    """Return the most states that the memory and the amount of data allow."""
    memory_limit = math.isqrt(limits.MAX_HIDDEN_CELLS // len(episodes.alphabet))
    data_limit = max(2, episodes.num_steps // _MIN_STEPS_PER_STATE)
    return min(limits.MAX_HIDDEN_STATES, memory_limit, data_limit)


def _best(trials: list[_HmmTrial]) -> _HmmTrial:
    return min(trials, key=lambda trial: trial.loss)


class _HmmSearch:
    """Fits hidden Markov models on every fold, and scores them on the folds' validation steps."""

    def __init__(self, split: DataSplit, context_losses: Floats, seed: int) -> None:
        episodes, folds = split.training, split.folds
        self.structure, self._split = HmmStructure(episodes.alphabet), split
        self._context_losses, self._rng = context_losses, make_rng(seed, "hidden model")
        self._max_work = min(_MAX_WORK, _MAX_WORK_PER_STEP * len(episodes))
        self._trainers = [BaumWelch(episodes.select(~fold), self.structure) for fold in folds]
        # For each fold: the positions that are filtered, and which of those are scored.
        self._validators = []
        for fold in folds:
            mask = _add_burn_in(fold, episodes)
            em = BaumWelch(episodes.select(mask), self.structure)
            self._validators.append((em, (fold & ~episodes.is_start)[mask]))

    def is_competitive(self, losses: Floats) -> bool:
        """Return whether losses on all folds, or the first few, are near the context model's."""
        return bool(losses.mean() < self._context_losses[: len(losses)].mean() + _MAX_DEFICIT_BITS)

    def try_states(self, states: Ints, tied: bool) -> _HmmTrial:
        """Fit a model that is initialised from a machine's state after each token."""
        models = [
            em.initialise_from_states(states[~fold].clip(min=0), int(states.max()) + 1, tied)
            for em, fold in zip(self._trainers, self._split.folds, strict=True)
        ]
        return self._train(models, _UPDATES_FROM_MACHINE)

    def try_random(self, size: int, *, tied: bool) -> _HmmTrial:
        """Fit a model of ``size`` states from a random initialisation."""
        models = [em.initialise_randomly(size, tied, self._rng) for em in self._trainers]
        return self._train(models, _UPDATES_FROM_RANDOM)

    def try_doubling_sizes(self, best: _HmmTrial, low: float, high: int) -> Iterator[_HmmTrial]:
        """Yield tied and untied models of 2, 4, 8, ... states, until the work limit is reached.

        Sizes stay between ``low`` and ``high``. A large model is tried only if it has the tying of
        the best one so far and at most twice its size, or if it is the first size from ``low``.
        """
        self.structure.work = 0
        for size in sorted({min(2**power, high) for power in range(1, 9)}):
            for tied in (True, False):
                extends_best = size <= 2 * best.size and tied == best.models[0].tied
                is_promising = extends_best or size <= _MAX_CHEAP_SIZE or size < 2 * low
                if is_promising and size >= low and not self._is_exhausted:
                    yield (trial := self.try_random(size, tied=tied))
                    if trial.loss < best.loss + _NEGLIGIBLE_BITS * (1 if size < best.size else -1):
                        best = trial

    def merge_states(self, trial: _HmmTrial) -> _HmmTrial:
        """Merge states for as long as the validation loss barely rises.

        Surplus states help EM to escape local optima, so models are fitted large and then shrunk.
        """
        best_loss, fraction, self.structure.work = trial.loss, _MERGE_FRACTION, 0
        while trial.size > 1 and not self._is_exhausted:
            num_pairs = max(1, round(fraction * trial.size))
            smaller = self._merge(trial, num_pairs)
            if smaller.loss <= best_loss + _NEGLIGIBLE_BITS:
                trial, best_loss = smaller, min(best_loss, smaller.loss)
            elif num_pairs == 1:
                break
            else:
                fraction /= 2
        return trial

    def merge_to_size(self, trial: _HmmTrial, size: int) -> _HmmTrial:
        """Merge states until exactly ``size`` of them remain."""
        while trial.size > size:
            trial = self._merge(trial, min(trial.size - size, max(1, trial.size // 4)))
        return trial

    def select(self, trial: _HmmTrial) -> SelectedHmm:
        """Of the folds' fits, keep the one that best predicts all of the training steps."""
        em = BaumWelch(self._split.training, self.structure)
        model = min(
            trial.models, key=lambda x: em.compute_losses(x).sum() if trial.models[1:] else 0
        )
        return SelectedHmm(model, self.structure, trial.losses)

    def _merge(self, trial: _HmmTrial, num_pairs: int) -> _HmmTrial:
        """Merge the cheapest pairs of states in each fold's model, and fit it again."""
        merged = [
            _merge_pairs(model, em.compute_merge_costs(model, _MERGE_COST_STEPS), num_pairs)
            for em, model in zip(self._trainers, trial.models, strict=True)
        ]
        return self._train(merged, _UPDATES_AFTER_MERGE)

    @property
    def _is_exhausted(self) -> bool:
        return self.structure.work > self._max_work or time.monotonic() > self._split.deadline

    def _train(self, initial_models: list[HmmCounts], updates: int) -> _HmmTrial:
        """Run EM on each fold from its initial model, and choose the best smoothing."""
        models: list[HmmCounts] = []
        for em, initial in zip(self._trainers, initial_models, strict=True):
            model = em.run_stepwise_em(initial, updates, self._rng, self._split.deadline)
            models.append(em.run_batch_em(model, 2))
            if len(models) == 1 < len(initial_models):
                first, others = self._validate(models, 1.0).losses, self._context_losses
                # A model that is far behind on the first fold is assumed to trail as far on all.
                if not self.is_competitive(first):
                    return _HmmTrial(models, others + first.mean() - others[: len(first)].mean())
        return _best([self._validate(models, smoothing) for smoothing in _SMOOTHINGS])

    def _validate(self, models: list[HmmCounts], smoothing: float) -> _HmmTrial:
        """Score each model, with this smoothing, on the validation steps of its fold."""
        models = [model._replace(smoothing=smoothing) for model in models]
        pairs = zip(self._validators, models, strict=False)
        losses = [em.compute_losses(model)[is_scored] for (em, is_scored), model in pairs]
        return _HmmTrial(models, np.concatenate(losses))


def _add_burn_in(fold: Bools, episodes: Episodes) -> Bools:
    """Extend a mask backwards wherever it begins mid-episode, so that the belief can settle."""
    mask = fold.copy()
    for first in np.flatnonzero(fold[1:] & ~fold[:-1] & ~episodes.is_start[1:]) + 1:
        mask[max(0, first - _BURN_IN_STEPS) : first] = True
    return mask


def _merge_pairs(model: HmmCounts, costs: Floats, num_pairs: int) -> HmmCounts:
    """Merge the cheapest disjoint pairs of states, by adding their counts."""
    group, merged = np.arange(model.num_states), set[int]()
    pairs = np.column_stack(np.triu_indices(model.num_states, 1))
    for first, second in pairs[np.argsort(costs[*pairs.T], kind="stable")].tolist():
        if len(merged) < 2 * num_pairs and not merged & {first, second}:
            group[second] = first
            merged |= {first, second}
    membership = (group[:, None] == np.unique(group)).astype(np.float32)
    return model._replace(counts=membership.T @ model.counts @ membership)
