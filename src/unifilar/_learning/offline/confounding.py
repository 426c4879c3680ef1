"""A test of whether whoever acted saw the hidden state, and so more than the log holds.

Two accounts of the log are compared by the Bayesian information criterion. In one, the actions
follow from the history, as the clone says, and a hidden Markov model gives their outcomes. In the
other, the hidden state emits the actions too. The test fires if the second account is the better
one, or is nearly as good and explains much of what the first must call random.

No test can find all confounding: some confounded logs are identical to unconfounded logs of
another system.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from unifilar._core import Floats, Ints
from unifilar._data import Episodes, Token
from unifilar._learning.arrays import encode_labels
from unifilar._learning.hmm.baum_welch import BaumWelch, HmmCounts, HmmStructure
from unifilar._learning.offline.second_model import relabel
from unifilar._machines import LoggedBehaviour

# Each account is fitted with these numbers of states, with and without tied emissions.
_SHAPES = (2, False), (3, True), (5, True)
_ITERATIONS, _MAX_ROWS, _MAX_ALPHABET, _MIN_STEPS = 40, 20_000, 500, 500
# The second account's states start as the next action, except for this share of random ones.
_RANDOM_SHARE = 0.4
# A behaviour that the history predicts to within this many bits leaves no room for anything else.
_MIN_ACTION_BITS = 0.05
# Nor does a rule with a constant rate of random actions, if the clone beats it by less than this.
_MIN_GRADED_BITS = 0.005
# In bits per step, the second account is as good from the first lead, and better from the second.
_TIE_BITS, _LEAD_BITS = -0.02, 0.01
# An action must reveal this many bits about a reading. In a tie, the state must explain this share.
_MIN_INFORMATION_BITS, _MIN_EXPLAINED_SHARE = 0.005, 0.12
_INFORMATION_STEPS = 2_000


class Confounding(NamedTuple):
    """The evidence for a model whose hidden state drives the actions.

    Attributes:
        lead: By how many bits per step it describes the log more briefly, with its parameters.
        information: In that model, an action tells this many bits about another reading of the
            state, beyond what the history does. A mere mood of whoever acted would tell nothing.
        explained: The state explains this share of the actions' entropy given the history.
    """

    lead: float = 0.0
    information: float = 0.0
    explained: float = 0.0

    @property
    def is_found(self) -> bool:
        """Whether the evidence is strong enough for a warning."""
        least = _TIE_BITS if self.explained > _MIN_EXPLAINED_SHARE else _LEAD_BITS
        return self.lead > least and self.information > _MIN_INFORMATION_BITS


def measure_confounding(
    episodes: Episodes, behaviour: LoggedBehaviour, habits: Ints, rng: np.random.Generator
) -> Confounding:
    """Test a log's first rows, given its clone and each step's index into its leaf counts."""
    # A log often lacks each episode's first observation, which does not make the rule graded.
    is_blind = np.array([x.is_start and x.observation is None for x in episodes.alphabet])
    is_informed = ~is_blind[episodes.tokens[np.flatnonzero(~episodes.is_start) - 1]]
    counts = np.bincount(habits, is_informed, behaviour.probabilities.size)
    grading = _measure_grading(counts.reshape(behaviour.probabilities.shape))
    episodes = episodes.select(np.arange(len(episodes)) < _MAX_ROWS)
    steps = np.flatnonzero(~episodes.is_start)
    clone_loss = float(-np.log2(behaviour.probabilities.ravel()[habits[: len(steps)]]).mean())
    is_testable = clone_loss > _MIN_ACTION_BITS and grading > _MIN_GRADED_BITS
    if not is_testable or len(steps) < _MIN_STEPS or len(episodes.alphabet) > _MAX_ALPHABET:
        return Confounding(0.0, 0.0)
    # The action moves into the part of a token that the state emits.
    events = encode_labels((x.action, x.reward) for x in episodes.alphabet).tolist()
    tokens = [
        x if x.is_start else Token(None, x.observation, event, x.terminated)
        for x, event in zip(episodes.alphabet, events, strict=True)
    ]
    ids = episodes.action_ids[episodes.tokens[steps]]
    used = np.argsort(-np.bincount(ids), kind="stable")[: len(np.unique(ids))]
    ranks = np.zeros(len(episodes), np.int64)
    ranks[steps - 1] = (ids[:, None] == used).argmax(axis=1)
    joint = _Fitter(relabel(episodes, tokens, episodes.tokens), rng)
    length, model = joint.fit_best([joint.initialise(ranks, *shape) for shape in _SHAPES])

    by_token = joint.structure.predictive_probabilities(model).sum(axis=2).astype(float)
    outcomes = [by_token[episodes.action_ids == x] for x in used]
    beliefs = np.concatenate(list(joint.em.iterate_beliefs(model)))[steps[:_INFORMATION_STEPS] - 1]
    weights = beliefs[:, None] * np.array([table.sum(axis=0) for table in outcomes])
    # Without tied emissions, the outcome of any action serves as a reading of the state.
    readings = [joint.count_emissions(model)] if model.tied else outcomes
    information = max(_measure_information(weights, x) for x in readings)
    if information <= _MIN_INFORMATION_BITS:
        return Confounding()
    causal = _Fitter(episodes, rng)
    starts = [model, *(causal.em.initialise_randomly(*shape, rng) for shape in _SHAPES)]
    rival = causal.fit_best(starts)[0] + clone_loss * len(steps)
    rival += causal.parameter_bits * (np.count_nonzero(behaviour.leaf_counts) - 1)
    explained = _measure_information(weights, np.eye(model.num_states)) / clone_loss
    return Confounding((rival - length) / len(steps), information, explained)


def _measure_grading(counts: Floats | Ints) -> float:
    """Return the bits per step by which the clone beats a fixed rule with some random actions."""
    is_usual = np.arange(counts.shape[1]) == counts.argmax(axis=1)[:, None]
    totals = counts.sum(axis=1, keepdims=True)
    rates = (
        ~is_usual * (counts * ~is_usual).sum(axis=0) / (totals * ~is_usual).sum(axis=0).clip(min=1)
    )
    rates += is_usual * (1 - rates.sum(axis=1, keepdims=True)).clip(min=1e-9)
    return float(rel_entr(counts, rates * totals).sum() / max(1, totals.sum())) / math.log(2)


class _Fitter:
    """Fits hidden Markov models to one log, and compares their description lengths in bits."""

    def __init__(self, episodes: Episodes, rng: np.random.Generator) -> None:
        self.structure, self._rng = HmmStructure(episodes.alphabet), rng
        self.em = BaumWelch(episodes, self.structure)
        self.parameter_bits = math.log2(len(episodes)) / 2

    def initialise(self, labels: Ints, size: int, tied: bool) -> HmmCounts:
        """Return a model whose states roughly follow a label of each row."""
        states, is_random = (
            np.minimum(labels, size - 1),
            self._rng.random(len(labels)) < _RANDOM_SHARE,
        )
        states[is_random] = self._rng.integers(size, size=is_random.sum())
        return self.em.initialise_from_states(states, size, tied)

    def fit_best(self, starts: list[HmmCounts]) -> tuple[float, HmmCounts]:
        """Run EM from each start, and return the shortest description length with its model."""
        models = (self.em.run_stepwise_em(x, _ITERATIONS, self._rng, math.inf) for x in starts)
        fits = [self.em.run_batch_em(model, _ITERATIONS) for model in models]
        return min(zip(map(self._measure_length, fits), fits, strict=True), key=lambda x: x[0])

    def count_emissions(self, model: HmmCounts) -> Floats:
        """Return the expected counts, with shape (observations, states entered)."""
        return np.asarray(self.structure.observations.T @ model.counts.sum(axis=1))

    def _measure_length(self, model: HmmCounts) -> float:
        tables = [model.counts]
        if model.tied:
            events = np.tensordot(self.structure.events, model.counts, (0, 0))
            tables = [events, self.count_emissions(model)]
        # A probability whose expected count is below 1 is not counted as a parameter.
        count = sum(np.count_nonzero(table > 1) for table in tables)
        count -= model.num_states * (self.structure.actions.shape[1] - 1 + model.tied)
        return float(self.em.compute_losses(model).sum()) + self.parameter_bits * int(count)


def _measure_information(joint: Floats, readings: Floats) -> float:
    """Return the mean mutual information of the action and a reading, in bits.

    Args:
        joint: P(action, state), with shape (steps, actions, states).
        readings: Proportional to P(reading | state), with shape (readings, states).
    """
    table = joint @ ((readings + 1e-9) / (readings + 1e-9).sum(axis=0)).T
    independent = table.sum(axis=1, keepdims=True) * table.sum(axis=2, keepdims=True)
    return float(rel_entr(table, independent).sum() / len(table)) / math.log(2)
