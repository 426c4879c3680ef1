"""The Markov chain of a machine under a uniformly random policy, restarting after each ending."""

from collections import Counter

import numpy as np
from scipy.sparse.csgraph import connected_components

from unifilar._core import Floats
from unifilar._data import Transition, rows_of
from unifilar._machines.machine import Machine


def start_distribution(machine: Machine) -> Floats:
    states = [start.state for start in machine.start]
    weights = np.bincount(states, [s.probability for s in machine.start], len(machine.states))
    return weights / float(weights.sum())


def random_policy_steps(machine: Machine) -> list[tuple[Transition, float]]:
    """Each transition with its probability when every tried action is equally likely."""
    rows = rows_of(machine)
    tried = Counter(source for source, _ in rows)
    steps = []
    for (source, _), row in rows.items():
        total = sum(t.probability for t in row) * tried[source]
        steps += [(t, t.probability / total) for t in row]
    return steps


def long_run_distribution(machine: Machine) -> Floats:
    """The share of time spent in each state, by linear solves, so that periods do no harm."""
    start = start_distribution(machine)
    chain = np.zeros((len(start), len(start)))
    for transition, probability in random_policy_steps(machine):
        if transition.target is None:
            chain[transition.source] += probability * start
        else:
            chain[transition.source, transition.target] += probability
    # A state that the data never left can only be followed by a new episode.
    chain[chain.sum(axis=1) == 0] = start

    _, component = connected_components(chain > 0, connection="strong")
    sources, targets = np.nonzero(chain)
    leaky = component[sources[component[sources] != component[targets]]]
    transient = np.isin(component, leaky)
    stay = np.eye(transient.sum()) - chain[np.ix_(transient, transient)]
    arrivals = start + np.linalg.solve(stay.T, start[transient]) @ chain[transient]

    shares = np.zeros(len(start))
    for closed in np.unique(component[~transient]):
        members = component == closed
        shares[members] = arrivals[members].sum() * _stationary(chain[np.ix_(members, members)])
    return shares / float(shares.sum())


def _stationary(irreducible: Floats) -> Floats:
    size = len(irreducible)
    solution: Floats = np.linalg.solve((np.eye(size) - irreducible + 1).T, np.ones(size))
    return solution.clip(min=0)
