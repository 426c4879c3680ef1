"""Conversion of a fitted hidden Markov model to a ``Generator``, and a 2-D map of its beliefs."""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from unifilar._core import Floats, Ints, Record, limits
from unifilar._data import Episodes, Start, make_states, make_transition
from unifilar._learning.hmm.baum_welch import HmmCounts, HmmStructure
from unifilar._machines import Generator

# A transition is dropped if it has less than this fraction of its token's probability from that
# state, or less than this probability in all.
_MIN_FRACTION, _MIN_PROBABILITY = 1e-3, 1e-5
_MAX_PLOTTED_BELIEFS, _MAX_FILTERED_STEPS, _MAX_PLOTTED_STATES = 3_000, 100_000, 60


def hmm_to_generator(
    model: HmmCounts, episodes: Episodes, min_fraction: float = _MIN_FRACTION
) -> Generator:
    """Convert a model that was fitted to ``episodes`` to the generator that is saved.

    States are numbered from the most visited down. Negligible transitions are dropped, but every
    token keeps its total probability from each state, and so at least one target.
    """
    alphabet, order = episodes.alphabet, np.argsort(-model.occupancy, kind="stable")
    by_target = HmmStructure(alphabet).predictive_probabilities(model).astype(float)[..., order]
    probabilities, counts = by_target[:, order], model.counts[:, order][..., order]
    is_start, terminated = np.array([(token.is_start, token.terminated) for token in alphabet]).T
    probabilities[is_start] = 0
    # A terminating token has no target, so its columns are summed into the first.
    for array in (probabilities, counts):
        array[terminated, :, 0], array[terminated, :, 1:] = array[terminated].sum(axis=2), 0
    probabilities = _prune_targets(probabilities, min_fraction)
    for action in np.unique(episodes.action_ids[~is_start]):
        rows = episodes.action_ids == action
        probabilities[rows] /= probabilities[rows].sum(axis=(0, 2))[:, None]
    transitions = []
    for source, token, target in np.argwhere(probabilities.transpose(1, 0, 2)).tolist():
        cell = token, source, target
        probability, count = probabilities[cell], round(float(counts[cell]))
        transitions.append(make_transition(source, alphabet[token], target, probability, count))

    start_tokens = [i for i, token in enumerate(alphabet) if token.begins_episode]
    names = [alphabet[token].observation for token in start_tokens]
    initial = _prune_targets(by_target[start_tokens, :1], min_fraction)[:, 0]
    if episodes.starts_midway:
        names, initial = [None], model.occupancy[None, order].astype(float)
    start = tuple(
        Start(observation=names[row], state=state, probability=initial[row, state] / initial.sum())
        for row, state in np.argwhere(initial).tolist()
    )
    states = make_states(model.num_states)
    return Generator(states=states, start=start, transitions=tuple(transitions))


def _prune_targets(probabilities: Floats, min_fraction: float) -> Floats:
    """Zero the improbable targets in an array of shape (tokens, sources, targets).

    The most likely target of each token and source always stays, and the remaining targets are
    rescaled to the original total. The threshold rises if the generator would be too large.
    """
    totals, limit = probabilities.sum(axis=2, keepdims=True), limits.MAX_GENERATOR_TRANSITIONS
    size_cutoff = np.sort(probabilities, axis=None)[-limit:][0] * (probabilities.size > limit)
    threshold = np.maximum(min_fraction * totals, max(_MIN_PROBABILITY, size_cutoff))
    sparse = probabilities * (probabilities > threshold)
    best = probabilities.argmax(axis=2)[..., None]
    np.put_along_axis(sparse, best, probabilities.max(axis=2, keepdims=True), axis=2)
    rescaled: Floats = sparse * totals / sparse.sum(axis=2, keepdims=True).clip(min=1e-300)
    return rescaled


class PlacedState(Record):
    """A state's position on the belief map."""

    id: int
    x: float
    y: float


class BeliefMap(Record):
    """A 2-D projection of the generator's beliefs after a sample of the data's steps.

    The distinct beliefs are the generator's causal states.
    """

    version: Literal[1] = 1
    projection: Literal["simplex", "principal components"]
    variance_shown: float = Field(description="The projection keeps this fraction of the variance.")
    x: list[float]
    y: list[float]
    machine_state: list[int] = Field(description="The machine was in this state at each belief.")
    machine_states: list[PlacedState] = Field(
        description="The machine's most visited states are placed at their mean beliefs."
    )
    hidden_states: list[PlacedState] = Field(
        description="Each hidden state is placed at the belief that is certain of it."
    )


def build_belief_map(
    iterate_beliefs: Callable[[Episodes], Iterator[Floats]],
    episodes: Episodes,
    machine_states: Ints,
) -> BeliefMap:
    """Project a sample of the model's beliefs onto a plane.

    Up to three hidden states are drawn as a simplex, and more by principal component analysis.
    ``machine_states`` holds the machine's state after each token, which is negative at termination.
    """
    mask = np.arange(len(episodes)) < _MAX_FILTERED_STEPS
    non_terminal = np.flatnonzero(machine_states[mask] >= 0)
    sample = np.sort(np.random.default_rng(0).permutation(non_terminal)[:_MAX_PLOTTED_BELIEFS])
    states, chunks, offset = machine_states[sample], [], 0
    for chunk in iterate_beliefs(episodes.select(mask)):
        chunks.append(chunk[sample[(offset <= sample) & (sample < offset + len(chunk))] - offset])
        offset += len(chunk)
    beliefs = np.concatenate(chunks).astype(float)
    num_states = beliefs.shape[1]
    corners, explained = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])[:num_states], 1.0
    if num_states > len(corners):
        variances, axes = np.linalg.eigh(np.cov(beliefs, rowvar=False))
        corners, explained = axes[:, :-3:-1], variances[-2:].sum() / max(variances.sum(), 1e-300)
    points = (beliefs @ corners).round(4)
    by_visits = np.argsort(-np.bincount(states), kind="stable")[: len(set(states))]
    plotted = sorted(by_visits[:_MAX_PLOTTED_STATES].tolist())
    means = {state: points[states == state].mean(axis=0) for state in plotted}
    return BeliefMap(
        projection="simplex" if num_states <= 3 else "principal components",
        variance_shown=explained,
        x=points[:, 0].tolist(),
        y=points[:, 1].tolist(),
        machine_state=states.tolist(),
        machine_states=[PlacedState(id=state, x=x, y=y) for state, (x, y) in means.items()],
        hidden_states=[PlacedState(id=state, x=x, y=y) for state, (x, y) in enumerate(corners)],
    )
