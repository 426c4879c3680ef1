"""Information measures of the process that a machine generates."""

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from pydantic import Field
from scipy import sparse
from scipy.special import entr

from unifilar._core import Floats, Record
from unifilar._data import actions_of, symbol_of
from unifilar._machines.chain import long_run_distribution, random_policy_steps
from unifilar._machines.machine import Machine

_CERTAIN = 1 - 1e-9
_NEGLIGIBLE = 1e-7
_MAX_HISTORY = 5_000
# Beliefs are followed exactly until they hold more numbers than this; then a sample of them is.
_MAX_BELIEF_CELLS = 100_000
_MAX_WORK = 100_000_000


class Measures(Record):
    entropy_rate: float = Field(description="Bits a step that no history or action predicts.")
    statistical_complexity: float = Field(description="Bits of memory: the entropy of the state.")
    excess_entropy: float = Field(description="Bits that the past shares with the future.")
    synchronisation_length: float | None = Field(
        description="Mean steps until an observer who joins midway knows the state. "
        "Null where some observers still do not after thousands of steps."
    )
    sampled: bool = Field(description="Whether the last two are estimates from sampled histories.")
    policy: str = Field(description="What the figures assume about actions and endings.")


class _Synchronising(NamedTuple):
    excess_entropy: float
    length: float | None
    sampled: bool


def measures_of(machine: Machine) -> Measures:
    shares = long_run_distribution(machine)
    emits, moves = _letters(machine)
    surprise = _bits(emits).sum(axis=1)
    # Choosing the action is the policy's randomness, not the process's.
    tried = defaultdict(set)
    for transition, _ in random_policy_steps(machine):
        tried[transition.source].add(transition.action)
    choice = np.log2([max(1, len(tried[state])) for state in range(len(shares))])
    synchronising = _synchronise(shares, emits, moves)
    return Measures(
        entropy_rate=max(0.0, float(shares @ (surprise - choice))),
        statistical_complexity=max(0.0, float(_bits(shares).sum())),
        excess_entropy=max(0.0, synchronising.excess_entropy),
        synchronisation_length=synchronising.length,
        sampled=synchronising.sampled,
        policy=_policy(machine),
    )


def _policy(machine: Machine) -> str:
    acts = actions_of(machine) != [None]
    policy = "Actions are uniformly random among those tried" if acts else "There are no actions"
    if any(t.target is None for t in machine.transitions):
        policy += "; an ending is seen, a new episode follows it, and none is cut off"
    return policy + "."


def _bits(chances: Floats) -> Floats:
    bits: Floats = entr(chances) / np.log(2)
    return bits


def _letters(machine: Machine) -> tuple[Floats, sparse.csr_array]:
    """Each state's chance of each letter, and a matrix from (letter, state) to the next state."""
    size = len(machine.states)
    entries: dict[Hashable, list[tuple[float, int, int]]] = defaultdict(list)

    def restart(letter: Hashable, source: int, chance: float) -> None:
        for start in machine.start:
            entry = chance * start.probability, source, start.state
            entries[letter, start.observation].append(entry)

    steps = random_policy_steps(machine)
    for transition, chance in steps:
        letter = transition.action, symbol_of(transition)
        if transition.target is None:
            restart(letter, transition.source, chance)
        else:
            entries[letter].append((chance, transition.source, transition.target))
    for state in sorted(set(range(size)) - {transition.source for transition, _ in steps}):
        restart("never left", state, 1.0)

    moves = []
    for cells in entries.values():
        chances, sources, targets = zip(*cells, strict=True)
        moves.append(sparse.csr_array((chances, (sources, targets)), shape=(size, size)))
    return np.column_stack([move.sum(axis=1) for move in moves]), sparse.vstack(moves, "csr")


def _synchronise(shares: Floats, emits: Floats, moves: sparse.csr_array) -> _Synchronising:
    """Follow the beliefs of an observer who joins midway, until they are certain.

    The excess entropy is the extra surprise that the observer suffers on the way.
    """
    rng = np.random.default_rng(0)
    most_beliefs = max(100, _MAX_BELIEF_CELLS // len(shares))
    known_surprise = _bits(emits).sum(axis=1)
    beliefs = shares[None]
    weights: Floats = np.ones(1)
    excess = length = 0.0
    sampled, work = False, 0
    for _ in range(_MAX_HISTORY):
        unsure = beliefs.max(axis=1, initial=0) < _CERTAIN
        beliefs, weights = beliefs[unsure], weights[unsure]
        if weights.sum() < _NEGLIGIBLE:
            return _Synchronising(excess, length, sampled)
        work += beliefs.size * 10 + len(beliefs) * emits.shape[1]
        if work > _MAX_WORK:
            break
        predicted = beliefs @ emits
        excess += float(weights @ (_bits(predicted).sum(axis=1) - beliefs @ known_surprise))
        length += float(weights.sum())

        branches = predicted * weights[:, None]
        if np.count_nonzero(branches) > 4 * most_beliefs:
            branches, sampled = _thinned(branches, 2 * most_beliefs, rng), True
        beliefs, weights = _advance(beliefs, branches, moves)
    return _Synchronising(excess, None, sampled)


def _thinned(branches: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Systematic resampling: about ``count`` branches, with the same weights on average."""
    unit = branches.sum() / count
    marks = np.floor(np.cumsum(branches) / unit + rng.random())
    return (np.diff(marks, prepend=0) * unit).reshape(branches.shape)  # type: ignore[no-any-return]


def _advance(beliefs: Floats, branches: Floats, moves: sparse.csr_array) -> tuple[Floats, Floats]:
    """The beliefs after one more letter, equal ones joined, and their weights."""
    parents, letters = np.nonzero(branches)
    before = sparse.coo_array(beliefs[parents])
    columns = letters[before.row] * beliefs.shape[1] + before.col
    chosen = sparse.csr_array((before.data, (before.row, columns)), (len(parents), moves.shape[0]))
    after = (chosen @ moves).toarray()
    after /= after.sum(axis=1, keepdims=True)
    numbers: dict[bytes, int] = {}
    group = [numbers.setdefault(row.tobytes(), len(numbers)) for row in after.round(12)]
    weights = np.bincount(group, branches[parents, letters]).astype(float)
    return after[np.unique(group, return_index=True)[1]], weights
