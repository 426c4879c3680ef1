"""Red-blue state merging (Lang, Pearlmutter and Price, 1998), on the prefix tree of all episodes.

Red nodes are the states so far, and blue ones are their other children. The busiest blue node is
settled first. Its futures are run from each red one; it merges with the best that no row
contradicts, or else turns red. Rows are tested one by one, by a Dirichlet Bayes factor, so a
single rare contradiction keeps two states apart.
"""

import math
from typing import NamedTuple

import numpy as np

from unifilar._core import Floats, Ints, compiled, limits
from unifilar._data import Episodes, Letter
from unifilar._learning.search.flat import ROOT, FlatEpisodes
from unifilar._learning.search.hypothesis import UNKNOWN, completed
from unifilar._learning.search.likelihood import fit_concentration

_NONE = -1


class _PrefixTree(NamedTuple):
    """Edges as linked lists. Edge ``i`` leads to node ``i`` until a merge redirects it."""

    first_edge: Ints
    next_edge: Ints
    source: Ints
    letter: Ints
    uses: Ints
    target: Ints


class _Test(NamedTuple):
    """What a merge is judged by."""

    action_of: Ints
    # The Dirichlet prior of each letter, and their sum for an action.
    weights: Floats
    concentration: float
    contradiction: float


def tree_concentration(flat: FlatEpisodes) -> float:
    """Whole histories are never mixtures of states, so they show how certain rows really are."""
    tree = _prefix_tree(flat)
    steps = (tree.uses > 0) & (tree.source != ROOT)
    return fit_concentration(flat, tree.source[steps], tree.letter[steps], tree.uses[steps])


def first_merges(episodes: Episodes, flat: FlatEpisodes) -> list[Ints]:
    """The merged table, and one merged with the rewards hidden if that is far smaller.

    A reward that turns on a distant cue contradicts merges that are right about all else.
    Without it the rest can be found, and the cue is added later as a memory.
    """
    plain = red_blue(flat, tree_concentration(flat))
    tables = [] if plain is None else [plain]
    first: dict[Letter, int] = {}
    alike = [first.setdefault(x._replace(reward=0), i) for i, x in enumerate(episodes.alphabet)]
    if len(first) < len(alike):
        unpaid = flat._replace(
            letters=np.array(alike, np.int32)[flat.letters],
            base=np.bincount(alike, flat.base).astype(float)[alike],
        )
        table = red_blue(unpaid, tree_concentration(unpaid))
        if table is not None and (
            plain is None or flat.config.far_smaller * len(table) < len(plain)
        ):
            tables.append(table[:, alike])
    return tables


def red_blue(flat: FlatEpisodes, concentration: float) -> Ints | None:
    """The table of the merged machine; None if it passes the limit on states or on work."""
    tree = _prefix_tree(flat)
    work = max(flat.config.least_work, flat.config.work_a_step * len(flat.letters))
    test = _Test(
        flat.action_of, concentration * flat.base, concentration, flat.config.contradiction
    )
    nodes = _red_blue(tree, test, work)
    if len(nodes) < 2:
        return None
    state_of = np.full(len(tree.target), UNKNOWN)
    state_of[nodes] = np.arange(len(nodes))
    edges = np.flatnonzero((tree.uses > 0) & (state_of[tree.source] != UNKNOWN))
    cells = state_of[tree.source[edges]], tree.letter[edges]
    table = np.full((len(nodes), len(flat.base)), UNKNOWN)
    uses = np.zeros_like(table)
    table[cells], uses[cells] = state_of[tree.target[edges]], tree.uses[edges]
    return completed(table, uses)


@compiled
def _prefix_tree(flat: FlatEpisodes) -> _PrefixTree:
    size = len(flat.letters) + 1
    first_edge, next_edge = np.full((2, size), _NONE)
    source, letter, uses = np.zeros((3, size), np.int64)
    tree = _PrefixTree(first_edge, next_edge, source, letter, uses, np.arange(size))
    node, used = ROOT, 1
    for position in range(len(flat.letters)):
        if flat.opens[position]:
            node = ROOT
        edge = _find(tree, node, flat.letters[position])
        if edge == _NONE:
            edge, used = used, used + 1
            letter[edge] = flat.letters[position]
            _attach(tree, edge, node)
        uses[edge] += 1
        node = edge
    return tree


@compiled
def _find(tree: _PrefixTree, node: int, letter: int) -> int:
    edge = tree.first_edge[node]
    while edge != _NONE and tree.letter[edge] != letter:
        edge = tree.next_edge[edge]
    return int(edge)


@compiled
def _attach(tree: _PrefixTree, edge: int, node: int) -> None:
    tree.source[edge], tree.next_edge[edge] = node, tree.first_edge[node]
    tree.first_edge[node] = edge


@compiled
def _red_blue(tree: _PrefixTree, test: _Test, work: int) -> Ints:
    """The nodes that became states, the root first; none if it gave up."""
    states = [ROOT]
    is_red = np.zeros(len(tree.target), np.bool_)
    scratch = np.zeros((4, len(tree.target)), np.int64)
    while len(states) <= limits.MAX_LEARNED_STATES + 1 and work > 0:
        busiest = _NONE
        for state in states:
            edge = tree.first_edge[state]
            while edge != _NONE:
                node = tree.target[edge]
                blue = not is_red[node] and tree.first_edge[node] != _NONE
                if blue and (busiest == _NONE or tree.uses[edge] > tree.uses[busiest]):
                    busiest = edge
                edge = tree.next_edge[edge]
        if busiest == _NONE:
            return np.array(states)

        node = tree.target[busiest]
        best, best_support = _NONE, -1e-9
        for state in states[1:]:
            tree.target[busiest] = state
            support, compared = _support(tree, node, state, test, scratch)
            work -= compared
            if support > best_support:
                best, best_support = state, support
        if best == _NONE:
            tree.target[busiest], is_red[node] = node, True
            states.append(node)
        else:
            tree.target[busiest] = best
            _fold(tree, node, best)
    return np.array(states[:0])


@compiled
def _support(
    tree: _PrefixTree,
    node: int,
    state: int,
    test: _Test,
    scratch: Ints,
) -> tuple[float, int]:
    """The log Bayes factor for the subtree at ``node`` being futures of ``state``, and the work."""
    # ``visitors`` pairs subtree nodes with the nodes that they land on, chained by landing place.
    visitors, hosts, earlier, latest = scratch[0], scratch[1], scratch[2], scratch[3]
    visitors[1], hosts[1], done, found = node, state, 1, 2
    landed = [state][:0]
    while done < found:
        visitor, host = visitors[done], hosts[done]
        if latest[host] == 0:
            landed.append(host)
        earlier[done], latest[host] = latest[host], done
        edge = tree.first_edge[visitor]
        while edge != _NONE:
            twin = _find(tree, host, tree.letter[edge])
            if twin != _NONE and tree.first_edge[tree.target[edge]] != _NONE:
                visitors[found], hosts[found] = tree.target[edge], tree.target[twin]
                found += 1
            edge = tree.next_edge[edge]
        done += 1

    support = 0.0
    theirs = np.zeros(len(test.weights))
    rows = np.zeros((test.action_of.max() + 1, 4))
    for host in landed:
        if support > -np.inf:
            support += _host_support(tree, host, test, scratch, theirs, rows)
        latest[host] = 0
    return support, found


@compiled
def _host_support(
    tree: _PrefixTree,
    host: int,
    test: _Test,
    scratch: Ints,
    theirs: Floats,
    rows: Floats,
) -> float:
    action_of, weights, concentration, contradiction = test
    visitors, earlier, latest = scratch[0], scratch[2], scratch[3]
    theirs[:], rows[:] = 0, 0
    # The columns of ``rows``: the visitors' count, the host's, the evidence of their cells, and the
    # visitors' count of letters that the host has seen too.
    visit = latest[host]
    while visit != 0:
        edge = tree.first_edge[visitors[visit]]
        while edge != _NONE:
            theirs[tree.letter[edge]] += tree.uses[edge]
            rows[action_of[tree.letter[edge]], 0] += tree.uses[edge]
            edge = tree.next_edge[edge]
        visit = earlier[visit]
    edge = tree.first_edge[host]
    while edge != _NONE:
        letter = tree.letter[edge]
        rows[action_of[letter], 1] += tree.uses[edge]
        rows[action_of[letter], 2] += _pooling(weights[letter], theirs[letter], tree.uses[edge])
        rows[action_of[letter], 3] += theirs[letter]
        edge = tree.next_edge[edge]

    support = 0.0
    for action in range(len(rows)):
        visiting, own, cells, familiar = rows[action]
        factor = cells - _pooling(concentration, visiting, own)
        # Visitors from many depths can contradict each other, which pooling them would hide.
        if own and familiar < visiting:
            chance_of_novelty = concentration * math.log1p(visiting / (own + concentration))
            if math.log(chance_of_novelty) < -contradiction:
                return -np.inf
        if factor < -contradiction:
            return -np.inf
        support += factor
    return support


@compiled
def _pooling(weight: float, first: float, second: float) -> float:
    """One term of a Dirichlet evidence: the two counts pooled, less the two apart."""
    if first == 0 or second == 0:
        return 0.0
    pooled = math.lgamma(weight + first + second) + math.lgamma(weight)
    return pooled - math.lgamma(weight + first) - math.lgamma(weight + second)


@compiled
def _fold(tree: _PrefixTree, node: int, state: int) -> None:
    waiting = [(node, state)]
    while waiting:
        visitor, host = waiting.pop()
        edge = tree.first_edge[visitor]
        while edge != _NONE:
            following = tree.next_edge[edge]
            twin = _find(tree, host, tree.letter[edge])
            if twin == _NONE:
                _attach(tree, edge, host)
            else:
                tree.uses[twin] += tree.uses[edge]
                waiting.append((tree.target[edge], tree.target[twin]))
            edge = following
