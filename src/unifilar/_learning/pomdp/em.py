"""Expectation-maximisation for a sparse POMDP."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from unifilar._core import Floats, Ints
from unifilar._data import Episodes
from unifilar._learning.pomdp.inference import (
    SparseBeliefs,
    allocate_beliefs,
    filter_tokens,
    keep_last_belief,
    smooth_tokens,
)
from unifilar._learning.pomdp.model import PomdpCounts

_WINDOW_LENGTH = 4_096
# An escape with this much posterior probability becomes a transition.
_MIN_ESCAPE = 0.05
_MIN_COUNT = 0.05
# These are the weights of each batch's counts, in stepwise EM and alongside Adam.
_STEP_SIZE, _ADAM_STEP_SIZE = 0.7, 0.25
_LEARNING_RATE, _ADAM_DECAYS = 0.25, (0.9, 0.98)


class _Window(NamedTuple):
    tokens: Ints
    beliefs: SparseBeliefs
    probabilities: Floats


class SparseEm:
    """Fits and evaluates sparse POMDPs on one set of episodes.

    Attributes:
        deadline: The ``time.monotonic`` time after which no more batches are drawn.
        work: A rough count of the operations so far, by which fitting limits its effort.
    """

    def __init__(self, episodes: Episodes, deadline: float = math.inf) -> None:
        self._episodes, self.deadline, self.work = episodes, deadline, 0.0

    def run_batch(self, model: PomdpCounts, iterations: int = 1) -> PomdpCounts:
        """Improve a model by ordinary EM over all of the episodes."""
        for _ in range(iterations):
            counts = self._expect(model, self._episodes.tokens)
            model = model.with_counts(*counts, _MIN_COUNT).fit_concentrations()
        return model

    def run_stepwise(
        self, model: PomdpCounts, updates: int, batch_size: int, rng: np.random.Generator
    ) -> PomdpCounts:
        """Improve a model by stepwise EM (Liang and Klein, 2009) on random batches."""
        for tokens in self._draw_batches(updates, batch_size, rng):
            edges, counts, emissions = self._expect(model, tokens)
            scale = len(self._episodes) / len(tokens)
            step = 1 if scale == 1 else _STEP_SIZE
            counts *= step * scale
            counts[: len(model.counts)] += (1 - step) * model.counts
            emissions = step * scale * emissions + (1 - step) * model.emissions
            model = model.with_counts(edges, counts, emissions, _MIN_COUNT)
        return model

    def run_adam(
        self, model: PomdpCounts, updates: int, batch_size: int, rng: np.random.Generator
    ) -> PomdpCounts:
        """Improve the transitions' logits with Adam (Kingma and Ba, 2015), and the rest with EM.

        Where observations are noisy, the evidence for a new state is faint, and EM takes hundreds
        of passes to act on it. Adam moves as fast along a faint gradient as along a strong one.
        """
        rows, (first_decay, second_decay) = model.edge_rows, _ADAM_DECAYS
        mean, square = np.zeros((2, len(rows)))
        for update, tokens in enumerate(self._draw_batches(updates, batch_size, rng), 1):
            _, counts, emissions = self._expect(model, tokens)
            counts, trials = counts[: len(rows)], model.trials.ravel()[rows]
            totals, probabilities = np.bincount(rows, counts)[rows], model.counts / trials
            gradient = counts - totals * probabilities
            mean += (1 - first_decay) * (gradient - mean)
            square += (1 - second_decay) * (gradient**2 - square)
            deviation = np.sqrt(square / (1 - second_decay**update)) + 1e-3
            # The learning rate falls linearly over the last third of the updates.
            rate = _LEARNING_RATE * min(1, 3 - 3 * update / (updates + 1))
            probabilities *= np.exp(rate * mean / (1 - first_decay**update) / deviation)
            probabilities /= np.bincount(rows, probabilities)[rows]
            scale = len(self._episodes) / len(tokens)
            trials += _ADAM_STEP_SIZE * (scale * totals - trials)
            emissions = model.emissions + _ADAM_STEP_SIZE * (scale * emissions - model.emissions)
            model = replace(model, counts=probabilities * trials + 1e-6, emissions=emissions)
        return model

    def compute_losses(self, model: PomdpCounts) -> Floats:
        """Return each token's log-loss in bits, with shape (time,)."""
        windows = self._filter(model, self._episodes.tokens)
        losses: Floats = -np.log2(np.concatenate([x.probabilities for x in windows]), dtype=float)
        return losses

    def iterate_beliefs(self, model: PomdpCounts) -> Iterator[Floats]:
        """Yield the filtered belief after each token, in chunks of shape (time, states)."""
        for tokens, (offsets, states, weights), _ in self._filter(model, self._episodes.tokens):
            rows = offsets[: len(tokens) + 2]
            entries = weights[: rows[-1]], states[: rows[-1]], rows
            yield sparse.csr_array(entries, (len(tokens) + 1, model.num_states)).toarray()[1:]

    def compute_merge_costs(
        self, model: PomdpCounts, batch_size: int, rng: np.random.Generator
    ) -> Floats:
        """Estimate the nats that merging each pair of siblings would lose (Petrov et al., 2006)."""
        flipped = model.edges ^ [[0], [0], [1]]
        leaky = model.with_counts(
            np.hstack([model.edges, flipped]),
            np.append(0.99 * model.counts, 0.01 * model.counts),
            model.emissions,
        )
        visits = model.visits.reshape(-1, 2) + 1e-9
        shares = (visits / visits.sum(axis=1, keepdims=True)).ravel()
        tokens, costs = self._sample(batch_size, rng), np.zeros(len(visits))
        for window in self._filter(leaky, tokens):
            unused = np.zeros(len(leaky.counts), np.float32), np.zeros_like(leaky.tables.emissions)
            betas = smooth_tokens(leaky.tables, *window, *unused)[0]
            states, weights = (x[: len(betas)] for x in window.beliefs[1:])
            is_first = np.append(True, states[1:] != states[:-1] + 1) | (states % 2 == 0)
            is_first[window.beliefs.offsets[: len(window.tokens) + 1]] = True
            firsts = np.flatnonzero(is_first)
            weight, beta, posterior = (
                np.add.reduceat(x, firsts)
                for x in (weights, shares[states] * betas, weights * betas)
            )
            changes = np.log((1 + weight * beta - posterior).clip(min=1e-6))
            costs -= np.bincount(states[firsts] // 2, changes, len(costs))
        return costs * len(self._episodes) / len(tokens)

    def _draw_batches(self, count: int, size: int, rng: np.random.Generator) -> Iterator[Ints]:
        for _ in range(count):
            if time.monotonic() > self.deadline:
                return
            yield self._sample(size, rng)

    def _sample(self, size: int, rng: np.random.Generator) -> Ints:
        """Return about ``size`` tokens of random episodes, or all of them if there are few more."""
        tokens, boundaries = self._episodes.tokens, self._episodes.boundaries
        if 1.5 * size > len(tokens):
            return tokens
        order = rng.permutation(len(boundaries) - 1)
        order = order[: np.searchsorted(np.cumsum(np.diff(boundaries)[order]), size) + 1]
        return np.concatenate([tokens[boundaries[i] : boundaries[i + 1]][:size] for i in order])

    def _expect(self, model: PomdpCounts, tokens: Ints) -> tuple[Ints, Floats, Floats]:
        """Do the E step. The model's transitions come first, and then those of the escapes."""
        tables = model.tables
        edges, counts = [model.edges], [np.zeros(len(model.counts), np.float32)]
        emissions = np.zeros_like(tables.emissions)
        for window in self._filter(model, tokens):
            _, escaped, jumps = smooth_tokens(tables, *window, counts[0], emissions)
            steps = np.flatnonzero(escaped > _MIN_ESCAPE)
            edges.append(np.vstack([tables.events[window.tokens[steps]], jumps[steps].T]))
            counts.append(escaped[steps])
        return np.hstack(edges), np.concatenate(counts).astype(float), emissions.astype(float)

    def _filter(self, model: PomdpCounts, tokens: Ints) -> Iterator[_Window]:
        """Filter consecutive windows of the tokens. Each one overwrites the previous beliefs."""
        beliefs = allocate_beliefs(_WINDOW_LENGTH, model.num_states)
        degree = len(model.counts) / model.trials.size
        self.work += 1e6 + 100 * model.emissions.size + 300 * len(model.counts)
        for first in range(0, len(tokens), _WINDOW_LENGTH):
            part = tokens[first : first + _WINDOW_LENGTH]
            yield _Window(part, beliefs, filter_tokens(model.tables, part, beliefs))
            entries = int(beliefs.offsets[len(part) + 1])
            self.work += len(part) * (100 + model.num_states) + entries * (15 + 4 * degree)
            keep_last_belief(beliefs, len(part))
