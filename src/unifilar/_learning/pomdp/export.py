"""Conversion of a sparse POMDP to a ``Generator``."""

import numpy as np
from scipy import sparse

from unifilar._core import Floats, Ints
from unifilar._data import Start, Transition, make_states, make_transition
from unifilar._learning.pomdp.model import PomdpCounts
from unifilar._machines import Generator

# A transition with less probability than this is dropped.
_MIN_PROBABILITY = 2e-4


def list_transitions(
    model: PomdpCounts, min_probability: float = _MIN_PROBABILITY
) -> tuple[Ints, Floats]:
    """Multiply the transitions by the emissions, and keep the products that are large enough.

    Returns:
        The token, source and target of each, with shape (3, transitions), and its probability.
    """
    tables, (events, sources, targets) = model.tables, model.edges
    tokens = np.arange(len(tables.events))
    tokens_by_event = sparse.csr_array((np.ones(len(tokens), bool), (tables.events, tokens)))
    edges, tokens = tokens_by_event[events].nonzero()
    probabilities = tables.probabilities[edges] * tables.emissions[tokens, targets[edges]]
    # There may be so many ways to start that each is improbable.
    kept = probabilities > min_probability * np.where(tables.is_start[tokens], 1e-3, 1)
    cells = np.array([tokens, sources[edges], targets[edges]])
    return cells[:, kept], probabilities[kept].astype(float)


def build_generator(model: PomdpCounts, cells: Ints, probabilities: Floats) -> Generator:
    """Build a generator from the result of ``list_transitions``, and normalise it."""
    layout, (tokens, sources, _) = model.layout, cells
    rows = layout.actions[tokens] * model.num_states + sources
    probabilities = probabilities / np.bincount(rows, probabilities)[rows]
    counts = (probabilities * model.trials.ravel()[rows]).round().astype(int)
    order, start, transitions = (
        np.argsort(sources, kind="stable"),
        list[Start](),
        list[Transition](),
    )
    columns = (x[order].tolist() for x in (*cells, probabilities, counts))
    for index, source, target, probability, count in zip(*columns, strict=True):
        token = layout.alphabet[index]
        if not token.is_start:
            transitions.append(make_transition(source, token, target, probability, count))
        elif token.begins_episode and source == 0:
            start.append(
                Start(observation=token.observation, state=target, probability=probability)
            )
    return Generator(
        states=make_states(model.num_states), start=tuple(start), transitions=tuple(transitions)
    )


def counts_to_generator(model: PomdpCounts) -> Generator:
    """Convert a model to the generator that is saved.

    Every token keeps its total probability from each state. What its listed transitions lack of
    that goes to the likeliest of them, or else to the state that the token most often enters.
    """
    tables, size = model.tables, model.num_states
    (tokens, sources, _), everything = list_transitions(model, 0)
    totals = np.bincount(tokens * size + sources, everything, tables.emissions.size)
    totals += (tables.escapes[tables.actions] * tables.background.sum(axis=1)[:, None]).ravel()
    cells, probabilities = list_transitions(model)
    rows = cells[0] * size + cells[1]
    listed = np.bincount(rows, probabilities, len(totals))
    tokens, sources = np.divmod(missing := np.flatnonzero(listed == 0), size)
    jumps = [tokens, sources, tables.background.argmax(axis=1)[tokens]]
    probabilities = np.append(probabilities * totals[rows] / listed[rows], totals[missing])
    return build_generator(model, np.hstack([cells, jumps]), probabilities)
