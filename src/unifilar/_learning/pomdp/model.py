"""A sparse POMDP as expected counts: its M step, and the moves that change its states."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import digamma, gammaln

from unifilar._core import Floats, Ints
from unifilar._data import Episodes, Token
from unifilar._learning.arrays import encode_labels
from unifilar._learning.pomdp.inference import PomdpTables

DEFAULT_ESCAPE_COUNT = 0.3
# These are the strengths with which an event's emissions may be shrunk towards the state's own.
_CONCENTRATIONS = np.array([0.3, 3, 30, 300, 3_000])


class Split(NamedTuple):
    """How the two halves of each split state differ at first.

    Attributes:
        persistence: The probability that a step keeps the new hidden bit.
        noise: The size of the random differences that each state draws for itself.
        shared_noise: The size of the differences in each token's probability that all states share.
        uses_adam: Whether the halves are then fitted by Adam, and not by stepwise EM.
    """

    persistence: float
    noise: float
    shared_noise: float
    uses_adam: bool


class TokenLayout:
    """The event, action and observation of each token, as indices with shape (alphabet,).

    An event is a token without its observation. A terminating token enters no state that could
    emit its observation, so it is an event of its own. Starting an episode counts as an action.
    """

    def __init__(self, alphabet: Sequence[Token]) -> None:
        self.alphabet = tuple(alphabet)
        events = [x if x.terminated else x._replace(observation=None) for x in alphabet]
        self.event_tokens = list(dict.fromkeys(events))
        self.events = encode_labels(events)
        self.actions = encode_labels((x.is_start, x.action) for x in alphabet)
        self.observations = encode_labels((x.terminated, x.observation) for x in alphabet)
        self.is_start = np.array([x.is_start for x in alphabet])
        self.terminated = np.array([x.terminated for x in alphabet])
        # This is the first token of each event.
        self.representatives = np.unique(self.events, return_index=True)[1]


@dataclass(frozen=True, eq=False)
class PomdpCounts:
    """A POMDP with the factors P(event, target | source, action) and P(token | event, target).

    Attributes:
        layout: The alphabet.
        edges: The event, source and target of each transition, sorted, with shape (3, edges).
        counts: The expected count of each transition.
        emissions: How often each token was emitted on entering each state, with shape (alphabet,
            states).
        concentrations: For each event, the pseudo-counts that shrink a state's observations
            towards those that it emits after any event.
        escape_count: The pseudo-count of an escape, for each state and action.
    """

    layout: TokenLayout
    edges: Ints
    counts: Floats
    emissions: Floats
    concentrations: Floats
    escape_count: float = DEFAULT_ESCAPE_COUNT

    @classmethod
    def from_counts(
        cls, layout: TokenLayout, edges: Ints, counts: Floats, emissions: Floats
    ) -> Self:
        """Build a model from transitions in any order, which may repeat."""
        model = cls(layout, edges, counts, emissions, np.ones(len(layout.event_tokens)))
        return model.with_counts(edges, counts, emissions)

    @property
    def num_states(self) -> int:
        return int(self.emissions.shape[1])

    @property
    def visits(self) -> Floats:
        """How often each state was entered."""
        visits: Floats = self.emissions[~self.layout.terminated].sum(axis=0)
        return visits

    @cached_property
    def edge_rows(self) -> Ints:
        """For each transition, ``action * states + source``."""
        actions = self.layout.actions[self.layout.representatives]
        rows: Ints = actions[self.edges[0]] * self.num_states + self.edges[1]
        return rows

    @cached_property
    def trials(self) -> Floats:
        """How often each action was taken in each state, with shape (actions, states)."""
        cells = (self.layout.actions.max() + 1) * self.num_states
        return (
            np.bincount(self.edge_rows, self.counts, cells)
            .astype(float)
            .reshape(-1, self.num_states)
        )

    @cached_property
    def tables(self) -> PomdpTables:
        """The result of the M step.

        It is variational (Beal, 2003), which takes about half a count from each transition. That
        removes the transitions that only fit noise.
        """
        layout, size, rows = self.layout, self.num_states, self.edge_rows
        escapes = self.escape_count / (self.trials + self.escape_count)
        weights = np.exp(digamma(self.counts + 0.3))
        weights *= (1 - escapes.ravel()[rows]) / np.bincount(rows, weights)[rows]
        lengths = np.bincount(
            self.edges[0] * size + self.edges[1], minlength=len(layout.event_tokens) * size
        )
        prior = self.concentrations[layout.events, None] * self._shared_emissions
        emissions = _normalise_groups(self.emissions + prior, layout.events)
        background = self.emissions + 0.01 * emissions / size
        background /= np.bincount(layout.actions, background.sum(axis=1))[layout.actions, None]
        return PomdpTables(
            layout.events,
            layout.actions,
            layout.is_start,
            np.append(0, np.cumsum(lengths)).astype(np.uint32),
            self.edges[2].astype(np.uint32),
            *(x.astype(np.float32) for x in (weights, emissions, escapes, background)),
        )

    @cached_property
    def _shared_emissions(self) -> Floats:
        """P(token | event, target), as estimated from the state's other events."""
        layout = self.layout
        pooled = _sum_groups(self.emissions, layout.observations)[layout.observations]
        frequencies = _normalise_groups(self.emissions.sum(axis=1)[:, None] + 0.5, layout.events)
        others = (pooled - self.emissions).clip(min=0)
        return _normalise_groups(others + frequencies, layout.events)

    def fit_concentrations(self) -> Self:
        """Choose each event's concentration by its Dirichlet-multinomial marginal likelihood."""
        events, (tokens, states) = self.layout.events, np.nonzero(self.emissions > 0.01)
        strengths, totals = _CONCENTRATIONS[:, None], _sum_groups(self.emissions, events)
        prior = strengths * self._shared_emissions[tokens, states]
        terms = gammaln(prior + self.emissions[tokens, states]) - gammaln(prior)
        evidence = np.array([np.bincount(events[tokens], x, len(totals)) for x in terms])
        evidence += (gammaln(strengths[..., None]) - gammaln(strengths[..., None] + totals)).sum(2)
        return replace(self, concentrations=_CONCENTRATIONS[evidence.argmax(axis=0)])

    def with_counts(
        self, edges: Ints, counts: Floats, emissions: Floats, min_count: float = 0.0
    ) -> Self:
        """Return a model of these counts, in which repeated transitions are added together."""
        (events, sources, targets), size = edges, emissions.shape[1]
        first_tokens = self.layout.representatives[events]
        sources = np.where(self.layout.is_start[first_tokens], 0, sources)
        targets = np.where(self.layout.terminated[first_tokens], 0, targets)
        keys, inverse = np.unique((events * size + sources) * size + targets, return_inverse=True)
        counts = np.bincount(inverse, counts).astype(float)
        keys, counts = keys[counts > min_count], counts[counts > min_count]
        edges = np.array([keys // size**2, keys // size % size, keys % size])
        return replace(self, edges=edges, counts=counts, emissions=emissions)

    def with_alphabet(self, alphabet: Sequence[Token]) -> Self:
        """Return the same model for an alphabet that includes its own."""
        old, new = self.layout, TokenLayout(alphabet)
        positions = {token: index for index, token in enumerate(alphabet)}
        tokens = np.array([positions[token] for token in old.alphabet])
        events = new.events[tokens[old.representatives]]
        emissions = np.zeros((len(alphabet), self.num_states))
        concentrations = np.ones(len(new.event_tokens))
        emissions[tokens], concentrations[events] = self.emissions, self.concentrations
        edges = np.array([events[self.edges[0]], *self.edges[1:]])
        model = replace(self, layout=new, concentrations=concentrations)
        return model.with_counts(edges, self.counts, emissions)

    def split(self, split: Split, rng: np.random.Generator) -> Self:
        """Split every state s into the siblings 2s and 2s + 1, which adds one hidden bit."""
        layout = self.layout
        token_shifts = split.shared_noise * rng.uniform(-1, 1, len(layout.alphabet))
        frequencies = _normalise_groups(self.emissions.sum(axis=1) + 1e-9, layout.events)
        edge_shifts = np.bincount(layout.events, frequencies * token_shifts)[self.edges[0]]
        edges, counts = [], []
        for old_bit, new_bit in np.ndindex(2, 2):
            share = split.persistence if old_bit == new_bit else 1 - split.persistence
            noise = rng.lognormal(0, split.noise, len(self.counts))
            edges.append(self.edges * [[1], [2], [2]] + [[0], [old_bit], [new_bit]])
            counts.append(self.counts * share / 2 * noise * (1 + (2 * old_bit - 1) * edge_shifts))
        noise = rng.uniform(-1, 1, (layout.observations.max() + 1, self.num_states))
        shifts = (token_shifts[:, None] + split.noise * noise[layout.observations]).clip(-0.9, 0.9)
        emissions = self.emissions[..., None] * np.stack([1 - shifts, 1 + shifts], axis=2) / 2
        return self.with_counts(
            np.hstack(edges), np.concatenate(counts), emissions.reshape(len(emissions), -1)
        )

    def merge(self, groups: Ints) -> Self:
        """Merge the states that have the same group, and delete those whose group is negative."""
        kept = groups >= 0
        labels = np.full(len(groups), -1)
        labels[kept] = np.unique(groups[kept], return_inverse=True)[1]
        first_tokens = self.layout.representatives[self.edges[0]]
        sources = np.where(self.layout.is_start[first_tokens], 0, labels[self.edges[1]])
        targets = np.where(self.layout.terminated[first_tokens], 0, labels[self.edges[2]])
        edges, remains = (
            np.array([self.edges[0], sources, targets]),
            (sources >= 0) & (targets >= 0),
        )
        emissions = _sum_groups(self.emissions.T[kept], labels[kept]).T
        return self.with_counts(
            edges[:, remains], self.counts[remains], np.ascontiguousarray(emissions)
        )


def count_transitions(episodes: Episodes, states: Ints, targets: list[Ints]) -> PomdpCounts:
    """Count a model from the state after each token. The ``targets`` share each step equally."""
    layout, tokens, size = TokenLayout(episodes.alphabet), episodes.tokens, int(states.max()) + 1
    emissions = np.bincount(tokens * size + states, minlength=len(layout.alphabet) * size)
    edges = np.hstack([[layout.events[tokens], np.roll(states, 1), x] for x in targets])
    counts = np.full(edges.shape[1], 1 / len(targets))
    return PomdpCounts.from_counts(layout, edges, counts, emissions.reshape(-1, size).astype(float))


def _sum_groups(rows: Floats, groups: Ints) -> Floats:
    """Add up the rows that have the same group. Every group from 0 must have a row."""
    order = np.argsort(groups, kind="stable")
    sums: Floats = np.add.reduceat(rows[order], np.unique(groups[order], return_index=True)[1])
    return sums


def _normalise_groups(rows: Floats, groups: Ints) -> Floats:
    """Scale the rows so that those of each group sum to 1 in every column."""
    normalised: Floats = rows / _sum_groups(rows, groups)[groups]
    return normalised
