"""Filtering and the E step for a POMDP whose transitions and beliefs are both sparse.

The dense forward-backward algorithm costs the square of the number of states per step. Here a step
costs only the transitions that leave the states with some belief, so hundreds of states are cheap.
"""

from typing import NamedTuple

import numpy as np

from unifilar._core import Bools, Floats, Ints, jit_fastmath

# A state with less belief than this is dropped.
_MIN_BELIEF = 2e-4
# The fractional parts of the multiples of this number are evenly spread, and replace random draws.
_GOLDEN_RATIO = 0.6180339887


class PomdpTables(NamedTuple):
    """The probabilities of a POMDP.

    An *event* is a token without its observation. With the *escape* probability, a state ignores
    its own transitions, and emits and moves as the average state does. That gives every token some
    probability, and lets EM discover a transition that is not yet listed.

    Attributes:
        events: The event of each token, with shape (alphabet,).
        actions: The action of each token, with shape (alphabet,).
        is_start: Whether each token starts an episode. Such a token is read from state 0.
        offsets: Row ``event * states + source`` has the transitions from its offset to the next.
        targets: The target of each transition.
        probabilities: P(event, target | source, action) for each transition.
        emissions: P(token | event, target), with shape (alphabet, states).
        escapes: The escape probabilities, with shape (actions, states).
        background: P(token, target | action) after an escape, with shape (alphabet, states).
    """

    events: Ints
    actions: Ints
    is_start: Bools
    offsets: Ints
    targets: Ints
    probabilities: Floats
    emissions: Floats
    escapes: Floats
    background: Floats


class SparseBeliefs(NamedTuple):
    """A sequence of beliefs: belief i has the entries from ``offsets[i]`` to ``offsets[i + 1]``."""

    offsets: Ints
    states: Ints
    weights: Floats


def allocate_beliefs(steps: int, num_states: int) -> SparseBeliefs:
    """Return room for the beliefs of this many steps, after a first belief that is state 0."""
    size = (steps + 1) * num_states
    offsets = np.zeros(steps + 2, np.int32)
    beliefs = SparseBeliefs(offsets, np.empty(size, np.int32), np.empty(size, np.float32))
    beliefs.offsets[1], beliefs.states[0], beliefs.weights[0] = 1, 0, 1
    return beliefs


@jit_fastmath
def filter_tokens(tables: PomdpTables, tokens: Ints, beliefs: SparseBeliefs) -> Floats:
    """Write the belief after each token, behind the first one, and return their probabilities."""
    offsets, states, weights = beliefs
    size = tables.emissions.shape[1]
    joint, probabilities = np.zeros(size, np.float32), np.empty(len(tokens), np.float32)
    for step, token in enumerate(tokens):
        first, last, escape = offsets[step], offsets[step + 1], np.float32(0)
        is_start, event, action = (
            tables.is_start[token],
            tables.events[token],
            tables.actions[token],
        )
        for entry in range(first, first + 1 if is_start else last):
            source = 0 if is_start else states[entry]
            weight, row = np.float32(1) if is_start else weights[entry], event * size + source
            escape += weight * tables.escapes[action, source]
            for edge in range(tables.offsets[row], tables.offsets[row + 1]):
                joint[np.uint32(tables.targets[edge])] += weight * tables.probabilities[edge]
        total, emissions, background = (
            np.float32(0),
            tables.emissions[token],
            tables.background[token],
        )
        for target in range(size):
            joint[target] = joint[target] * emissions[target] + escape * background[target]
            total += joint[target]
        probabilities[step] = total
        threshold, scale = np.float32(_MIN_BELIEF) * total, np.float32(1) / total
        for target in range(size):
            if joint[target] > threshold:
                states[last], weights[last] = target, joint[target] * scale
                last += 1
            joint[target] = 0
        offsets[step + 2] = last
    return probabilities


@jit_fastmath
def smooth_tokens(
    tables: PomdpTables,
    tokens: Ints,
    beliefs: SparseBeliefs,
    probabilities: Floats,
    edge_counts: Floats,
    emission_counts: Floats,
) -> tuple[Floats, Floats, Ints]:
    """Run the backward pass after ``filter_tokens``, and add to the expected counts in place.

    Returns:
        The beta of each entry of the beliefs, each step's posterior probability of an escape, and
        a source and a target that are drawn for that escape, with shape (time, 2).
    """
    offsets, states, weights = beliefs
    size, steps = tables.emissions.shape[1], len(tokens)
    betas, future = np.ones(offsets[steps + 1], np.float32), np.zeros(size, np.float32)
    escaped, jumps = np.zeros(steps, np.float32), np.zeros((steps, 2), np.int32)
    for step in range(steps - 1, -1, -1):
        token, scale = tokens[step], np.float32(1) / probabilities[step]
        first, middle, last = offsets[step], offsets[step + 1], offsets[step + 2]
        is_start, event, action = (
            tables.is_start[token],
            tables.events[token],
            tables.actions[token],
        )
        arrival, escape = np.float32(0), np.float32(0)
        for entry in range(middle, last):
            target, beta = states[entry], betas[entry]
            emission_counts[token, target] += weights[entry] * beta
            future[target] = beta * scale * tables.emissions[token, target]
            arrival += beta * scale * tables.background[token, target]
        for entry in range(first, first + 1 if is_start else middle):
            source = 0 if is_start else states[entry]
            weight, row = np.float32(1) if is_start else weights[entry], event * size + source
            beta = tables.escapes[action, source] * arrival
            escape += weight * beta
            for edge in range(tables.offsets[row], tables.offsets[row + 1]):
                term = tables.probabilities[edge] * future[np.uint32(tables.targets[edge])]
                edge_counts[edge] += weight * term
                beta += term
            betas[entry] = 1 if is_start else beta
        for entry in range(middle, last):
            future[states[entry]] = 0
        escaped[step] = escape
        if escape > 0.01:
            draw = (step * _GOLDEN_RATIO) % 1 * escape
            for entry in range(first, first if is_start else middle):
                if draw >= 0:
                    jumps[step, 0] = states[entry]
                draw -= weights[entry] * tables.escapes[action, states[entry]] * arrival
            draw = (step * _GOLDEN_RATIO**2 * 7) % 1 * arrival
            for entry in range(middle, last):
                if draw >= 0:
                    jumps[step, 1] = states[entry]
                draw -= betas[entry] * scale * tables.background[token, states[entry]]
    return betas, escaped, jumps


def keep_last_belief(beliefs: SparseBeliefs, steps: int) -> None:
    """Move the belief after ``steps`` tokens to the front, so that filtering can continue."""
    first, last = beliefs.offsets[steps : steps + 2]
    beliefs.offsets[1] = last - first
    beliefs.states[: last - first] = beliefs.states[first:last]
    beliefs.weights[: last - first] = beliefs.weights[first:last]
