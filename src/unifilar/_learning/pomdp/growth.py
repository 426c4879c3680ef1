"""The search for a sparse POMDP's states, by splitting and merging (Petrov et al., 2006).

Each cycle splits every state in two, runs EM, and merges the siblings that did not come to differ.
Splitting all states at once lets EM find a hidden bit that persists while the visible state
changes, such as whether a rock is good. Splitting one state at a time never finds that, because the
bit would be forgotten at the next step.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from unifilar._core import Bools, Floats, limits
from unifilar._data import Episodes
from unifilar._learning.diagnostics.losses import standard_error
from unifilar._learning.pomdp.em import SparseEm
from unifilar._learning.pomdp.export import counts_to_generator
from unifilar._learning.pomdp.model import (
    DEFAULT_ESCAPE_COUNT,
    PomdpCounts,
    Split,
    count_transitions,
)
from unifilar._machines import Generator

_SPLITS = (
    Split(0.98, 0.1, 0.6, uses_adam=False),
    Split(0.9, 0.5, 0, uses_adam=True),
    Split(0.5, 0.7, 0, uses_adam=False),
    Split(0.97, 0.7, 0.2, uses_adam=True),
)
# A kind of split is repeated for as long as it removes this fraction of the loss.
_REPEATED_GAIN = 0.02
_EM_UPDATES, _ADAM_UPDATES, _BATCH_SIZE, _BATCH_STEPS_PER_STATE = 24, 150, 6_000, 100
# Siblings stay apart if they gain this many nats for each transition that the average state has.
_MIN_GAIN_PER_TRANSITION, _MERGE_COST_STEPS = 2.5, 60_000
_MIN_VISITS, _MIN_STEPS_PER_STATE, _MAX_SMALL_SIZE = 2, 100, 64
# The search uses a sample of longer data. At first, a state emits other observations this often.
_MAX_TRAINING_LENGTH, _INITIAL_NOISE = 700_000, 0.25
_NEGLIGIBLE_BITS = 0.0003
_ESCAPE_COUNTS = (0.01, 0.05, 0.3, 1.0)
# A model that is on average this sure of its state is close to a machine.
_MIN_CERTAINTY = 0.9


class ScoredPomdp(NamedTuple):
    """A model that was fitted without the validation steps.

    Attributes:
        model: The model.
        validation_losses: Its bits on each validation step.
        certainty: The mean probability of its likeliest state on those steps, once it has grown.
    """

    model: PomdpCounts
    validation_losses: Floats
    certainty: float = 1.0

    @property
    def loss(self) -> float:
        return float(self.validation_losses.mean())

    @property
    def is_large(self) -> bool:
        """Whether it has more states than the search for a dense model can afford."""
        return self.model.num_states > _MAX_SMALL_SIZE

    @property
    def is_certain(self) -> bool:
        """Whether the history nearly determines its state, as in a machine."""
        return self.certainty >= _MIN_CERTAINTY

    @property
    def suggests_machine(self) -> bool:
        """Whether its most likely states are worth trying as the states of a machine."""
        return not self.outgrows_machines

    @property
    def outgrows_machines(self) -> bool:
        """Whether it is unsure among so many states that no machine could list its beliefs."""
        return self.is_large and not self.is_certain

    def beats(self, other: "ScoredPomdp") -> bool:
        """Return whether it predicts better by more than noise, or as well with fewer states."""
        gains = other.validation_losses - self.validation_losses
        if self.model.num_states < other.model.num_states:
            return bool(gains.mean() > -_NEGLIGIBLE_BITS / 3)
        return bool(gains.mean() > max(_NEGLIGIBLE_BITS, standard_error(gains)))

    def refit(self, episodes: Episodes) -> Self:
        """Refit the model to episodes with the same alphabet, and sort its states by visits."""
        model = SparseEm(episodes).run_batch(self.model, 3)
        return self._replace(model=model.merge(np.argsort(np.argsort(-model.visits))))

    def compute_losses(self, episodes: Episodes) -> Floats:
        """Return each token's log-loss in bits, with shape (time,)."""
        return SparseEm(episodes).compute_losses(self.model)

    def iterate_beliefs(self, episodes: Episodes) -> Iterator[Floats]:
        """Yield the filtered belief after each token, in chunks of shape (time, states)."""
        return SparseEm(episodes).iterate_beliefs(self.model)

    def to_generator(self, episodes: Episodes) -> Generator:
        """Return the generator that is saved."""
        return counts_to_generator(self.model)


def is_affordable(episodes: Episodes) -> bool:
    """Return whether a model may have more states than there are observations."""
    return bool(_find_max_states(episodes) > episodes.observation_ids.max() + 1)


def _find_max_states(episodes: Episodes) -> int:
    """Return the most states that the size of the saved generator and the amount of data allow."""
    affordable = limits.MAX_SPARSE_CELLS // len(episodes.alphabet)
    return min(limits.MAX_SPARSE_STATES, affordable, episodes.num_steps // _MIN_STEPS_PER_STATE)


class PomdpSearch:
    """Fits sparse POMDPs to some episodes, and scores them on the rest."""

    def __init__(
        self,
        episodes: Episodes,
        validation: Bools,
        rng: np.random.Generator,
        deadline: float = math.inf,
    ) -> None:
        training = episodes.select(~validation)
        stride = math.ceil(len(training) / _MAX_TRAINING_LENGTH)
        self._training = training.select(training.episode_ids % stride == 0)
        self._trainer, self._rng = SparseEm(self._training, deadline), rng
        self._validator = SparseEm(episodes.select(validation))
        self._is_scored = ~episodes.is_start[validation]
        self._max_states = _find_max_states(episodes)

    def start_from_observations(self) -> ScoredPomdp:
        """Fit a model that starts with one state for each observation.

        Half of each step's count is a self-loop, so that EM can find actions that keep the state.
        """
        states = self._training.observation_ids[self._training.tokens]
        model = count_transitions(self._training, states, [states, np.roll(states, 1)])
        pooled = np.outer(model.emissions.sum(axis=1), model.emissions.sum(axis=0)) / len(states)
        model = replace(model, emissions=model.emissions + _INITIAL_NOISE * pooled)
        return self.refine(self._trainer.run_stepwise(model, _EM_UPDATES, _BATCH_SIZE, self._rng))

    def refine(self, model: PomdpCounts) -> ScoredPomdp:
        """Run EM on all of the training steps, drop unused states, and choose the escape count."""
        model = self._trainer.run_batch(model, 2)
        is_used = model.visits >= min(_MIN_VISITS, model.visits.max())
        model = model.merge(np.where(is_used, np.arange(model.num_states), -1))
        trials = (self._score(replace(model, escape_count=count)) for count in _ESCAPE_COUNTS)
        return min(trials, key=lambda trial: trial.loss)

    def grow(self, best: ScoredPomdp, max_work: float) -> ScoredPomdp:
        """Repeat cycles of splitting and merging, until every kind fails or the work is spent."""
        kind, failures, max_work = 0, 0, max_work + self._trainer.work
        while failures < len(_SPLITS) and best.loss > _NEGLIGIBLE_BITS:
            if self._trainer.work > max_work or time.monotonic() > self._trainer.deadline:
                break
            trial = self._split_and_merge(best.model, _SPLITS[kind % len(_SPLITS)])
            gain, is_better = best.loss - trial.loss, trial.beats(best)
            failures = 0 if is_better and gain > _NEGLIGIBLE_BITS else failures + 1
            kind += gain < _REPEATED_GAIN * best.loss
            best = trial if is_better else best
        peaks = [chunk.max(axis=1) for chunk in self._validator.iterate_beliefs(best.model)]
        return best._replace(certainty=float(np.concatenate(peaks).mean()))

    def _split_and_merge(self, model: PomdpCounts, split: Split) -> ScoredPomdp:
        trainer, rng = self._trainer, self._rng
        min_gain = _MIN_GAIN_PER_TRANSITION * len(model.counts) / model.num_states
        model = replace(model.split(split, rng), escape_count=DEFAULT_ESCAPE_COUNT)
        if split.uses_adam:
            model = trainer.run_adam(model, _ADAM_UPDATES, _BATCH_SIZE, rng)
        else:
            batch_size = max(_BATCH_SIZE, _BATCH_STEPS_PER_STATE * model.num_states)
            model = trainer.run_stepwise(model, _EM_UPDATES, batch_size, rng)
        model = trainer.run_batch(model, 1)
        costs = trainer.compute_merge_costs(model, _MERGE_COST_STEPS, rng)
        is_affordable = np.argsort(np.argsort(-costs)) < self._max_states - len(costs)
        groups = np.arange(model.num_states)
        groups[1::2] -= ~is_affordable | (costs < min_gain)
        return self.refine(trainer.run_batch(model.merge(groups), 1))

    def _score(self, model: PomdpCounts) -> ScoredPomdp:
        return ScoredPomdp(model, self._validator.compute_losses(model)[self._is_scored])
