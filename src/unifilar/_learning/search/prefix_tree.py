"""The prefix tree of all episodes, and folding one of its nodes into another."""

from typing import NamedTuple

import numpy as np

from unifilar._core import Ints, compiled
from unifilar._learning.search.flat import ROOT, FlatEpisodes
from unifilar._learning.search.likelihood import fit_concentration

NO_EDGE = -1


class PrefixTree(NamedTuple):
    """Edges as linked lists. Edge ``i`` leads to node ``i`` until a merge redirects it."""

    first_edge: Ints
    next_edge: Ints
    source: Ints
    letter: Ints
    uses: Ints
    target: Ints


def tree_concentration(flat: FlatEpisodes) -> float:
    """Whole histories are never mixtures of states, so they show how certain rows really are."""
    tree = prefix_tree(flat)
    steps = (tree.uses > 0) & (tree.source != ROOT)
    return fit_concentration(flat, tree.source[steps], tree.letter[steps], tree.uses[steps])


@compiled
def prefix_tree(flat: FlatEpisodes) -> PrefixTree:
    size = len(flat.letters) + 1
    first_edge, next_edge = np.full((2, size), NO_EDGE, np.int32)
    source, letter, uses = np.zeros((3, size), np.int32)
    tree = PrefixTree(first_edge, next_edge, source, letter, uses, np.arange(size, dtype=np.int32))
    # Numba compiles a callee again for each literal and each width of integer that it is given.
    node, used = ROOT + 0, ROOT + 1
    for position in range(len(flat.letters)):
        if flat.opens[position]:
            node = ROOT
        edge = find_edge(tree, node, flat.letters[position])
        if edge == NO_EDGE:
            edge, used = used, used + 1
            letter[edge] = flat.letters[position]
            _attach(tree, edge, node)
        uses[edge] += 1
        node = edge
    return tree


@compiled
def find_edge(tree: PrefixTree, node: int, letter: int) -> int:
    edge = tree.first_edge[node]
    while edge != NO_EDGE and tree.letter[edge] != letter:
        edge = tree.next_edge[edge]
    return int(edge)


@compiled
def _attach(tree: PrefixTree, edge: int, node: int) -> None:
    tree.source[edge], tree.next_edge[edge] = node, tree.first_edge[node]
    tree.first_edge[node] = edge


@compiled
def fold(tree: PrefixTree, node: int, state: int) -> None:
    # Adding 0 gives every pair the same width of integer.
    waiting = [(node + 0, state + 0)]
    while waiting:
        visitor, host = waiting.pop()
        edge = tree.first_edge[visitor]
        while edge != NO_EDGE:
            following = tree.next_edge[edge]
            twin = find_edge(tree, host, tree.letter[edge])
            if twin == NO_EDGE:
                _attach(tree, edge + 0, host)
            else:
                tree.uses[twin] += tree.uses[edge]
                waiting.append((tree.target[edge] + 0, tree.target[twin] + 0))
            edge = following
