"""A classification tree (Breiman et al., 1984), pruned by minimum description length."""

import heapq
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from unifilar._core import Bools, Floats, Ints
from unifilar._machines import BehaviourSplit

_NUM_BINS, _MAX_LEAVES = 64, 256
# Categories are ranked by their share of each of this many of the most common classes.
_MAX_RANKINGS = 4
# A node is split for this fraction of the split's cost, as its children may gain the rest.
_GROWTH_FRACTION = 0.6
# Growth stops after this many cells of data and histograms have been visited.
_MAX_WORK = 60e6


class FittedTree(NamedTuple):
    """A tree's splits, the class counts of its leaves, and its description length in nats."""

    splits: list[BehaviourSplit]
    leaf_counts: list[tuple[int, ...]]
    length: float


class _Test(NamedTuple):
    """A way to split a node, with its gain in log-likelihood and the cost of describing it."""

    gain: float
    cost: float
    feature: int
    threshold: float = 0.0
    values: tuple[int, ...] = ()


@dataclass
class _Node:
    counts: Ints
    test: _Test | None = None
    children: "tuple[_Node, _Node] | None" = None

    def prune(self) -> float:
        """Remove the splits that do not pay for themselves, and return the description length."""
        length = float(compute_log_loss(self.counts))
        if self.test and self.children:
            if (split := self.test.cost + sum(x.prune() for x in self.children)) < length:
                return split
            self.children = None
        return length


def compute_log_loss(counts: Ints | Floats) -> Floats:
    """Return the nats that classes with these counts take, at best. Classes are the last axis."""
    totals = counts.sum(axis=-1)
    return np.asarray(xlogy(totals, totals) - xlogy(counts, counts).sum(axis=-1))


def fit_tree(values: Floats, is_categorical: Bools, classes: Ints, num_classes: int) -> FittedTree:
    """Grow a tree, the most useful split first, and prune it.

    Args:
        values: The features, with shape (rows, features). Categories are numbered from 0.
        is_categorical: Whether each feature's values are categories, and so have no order.
        classes: Each row's class.
        num_classes: The number of classes.
    """
    splitter = _Splitter(values, is_categorical, classes, num_classes)
    queue, nodes = list[tuple[float, int, Ints]](), list[_Node]()

    def add_node(rows: Ints) -> _Node:
        node = _Node(np.bincount(classes[rows], minlength=num_classes))
        if node.counts.max() < len(rows):
            node.test = splitter.find_test(rows, node.counts)
        if node.test and node.test.gain > _GROWTH_FRACTION * node.test.cost:
            heapq.heappush(queue, (-node.test.gain, len(nodes), rows))
        nodes.append(node)
        return node

    root = add_node(np.arange(len(classes)))
    while queue and len(nodes) < 2 * _MAX_LEAVES and splitter.work < _MAX_WORK:
        _, index, rows = heapq.heappop(queue)
        test = nodes[index].test
        assert test is not None
        column = values[rows, test.feature]
        passes = np.isin(column, test.values) if test.values else column <= test.threshold
        nodes[index].children = add_node(rows[passes]), add_node(rows[~passes])
    tree = FittedTree([], [], root.prune())
    _flatten(root, tree)
    return tree


def _flatten(node: _Node, tree: FittedTree) -> int:
    """Append a subtree to the lists of a tree, and return the number that refers to it."""
    if node.children is None or node.test is None:
        tree.leaf_counts.append(tuple(node.counts.tolist()))
        return -len(tree.leaf_counts)
    index, (_, _, feature, threshold, values) = len(tree.splits), node.test
    split = BehaviourSplit(feature=feature, threshold=threshold, values=values, passed=0, failed=0)
    tree.splits.append(split)
    passed, failed = (_flatten(child, tree) for child in node.children)
    tree.splits[index] = split.model_copy(update={"passed": passed, "failed": failed})
    return index


class _Splitter:
    """Finds the best split of some rows, from histograms of their features."""

    def __init__(
        self, values: Floats, is_categorical: Bools, classes: Ints, num_classes: int
    ) -> None:
        self._values, self._classes, self._num_classes, self.work = values, classes, num_classes, 0
        counts = np.arange(len(classes) + 1)
        self._xlogx: Floats = xlogy(counts, counts)
        self._ordered, self._categorical = (
            np.flatnonzero(~is_categorical),
            np.flatnonzero(is_categorical),
        )
        bins = np.array([_cut_into_bins(values[:, f]) for f in self._ordered]).T
        categories = values[:, self._categorical].astype(np.int64)
        self._num_categories = max(2, int(categories.max()) + 1)
        self._bin_cells = self._number_cells(bins, _NUM_BINS)
        self._category_cells = self._number_cells(categories, self._num_categories)

    def find_test(self, rows: Ints, counts: Ints) -> _Test:
        """Return the split whose gain exceeds its cost the most. It may gain nothing."""
        loss, num_present = float(compute_log_loss(counts)), np.count_nonzero(counts)
        cost = math.log(self._values.shape[1]) + (num_present - 1) * math.log(len(rows)) / 4
        histograms = self._count(self._bin_cells, rows, _NUM_BINS)
        costs = cost + np.log(histograms.any(axis=2).sum(axis=1))
        best = int((self._score_prefixes(histograms, counts).min(axis=1) + costs).argmin())
        threshold, split_loss = self._find_threshold(rows, counts, int(self._ordered[best]))
        tests = [_Test(loss - split_loss, float(costs[best]), int(self._ordered[best]), threshold)]
        histograms = self._count(self._category_cells, rows, self._num_categories)
        totals = histograms.sum(axis=2)
        costs = cost + math.log(2) * (np.count_nonzero(totals, axis=1) - 1)
        for ranked_class in np.argsort(-counts, kind="stable")[: min(_MAX_RANKINGS, num_present)]:
            shares = np.where(totals > 0, histograms[..., ranked_class] / totals.clip(min=1), 2)
            order = np.argsort(shares, axis=1, kind="stable")
            losses = self._score_prefixes(
                np.take_along_axis(histograms, order[..., None], 1), counts
            )
            best = int((losses.min(axis=1) + costs).argmin())
            size, gain = int(losses[best].argmin()) + 1, loss - float(losses[best].min())
            first, rest = order[best, :size], order[best, size : np.count_nonzero(totals[best])]
            # A value that the node never saw fails the test, and so joins the larger side.
            chosen = first if 2 * totals[best, first].sum() <= len(rows) else rest
            feature, listed = int(self._categorical[best]), tuple(sorted(chosen.tolist()))
            tests += [_Test(gain, float(costs[best]), feature, values=listed)] if listed else []
        return max(tests, key=lambda test: test.gain - test.cost)

    def _number_cells(self, bins: Ints, width: int) -> Ints:
        """Return each value's cell in histograms of shape (features, width, classes)."""
        cells = (bins + np.arange(bins.shape[1]) * width) * self._num_classes
        return np.ascontiguousarray(cells + self._classes[:, None])

    def _count(self, cells: Ints, rows: Ints, width: int) -> Ints:
        shape = cells.shape[1], width, self._num_classes
        self.work += len(rows) * shape[0]
        return np.bincount(cells[rows].ravel(), minlength=math.prod(shape)).reshape(shape)

    def _score_prefixes(self, histograms: Ints, counts: Ints) -> Floats:
        """Return the loss of a cut after each bin. The histograms end in (bins, classes)."""
        self.work += 5 * histograms.size
        left, total, xlogx = histograms.cumsum(axis=-2), counts.sum(), self._xlogx
        ones = np.ones(len(counts))
        sizes = (left @ ones).astype(np.int64)
        return np.asarray(
            xlogx[sizes] + xlogx[total - sizes] - (xlogx[left] + xlogx[counts - left]) @ ones
        )

    def _find_threshold(self, rows: Ints, counts: Ints, feature: int) -> tuple[float, float]:
        """Return the best threshold among a feature's exact values, and the loss that it leaves."""
        distinct, ranks = np.unique(self._values[rows, feature], return_inverse=True)
        cells = ranks * len(counts) + self._classes[rows]
        histogram = np.bincount(cells, minlength=len(distinct) * len(counts))
        losses = self._score_prefixes(histogram.reshape(-1, len(counts)), counts)
        best = int(losses.argmin())
        return float(distinct[best : best + 2].mean()), float(losses[best])


def _cut_into_bins(values: Floats) -> Ints:
    """Return each value's bin. Each distinct value has its own, if there are few enough."""
    ordered = np.sort(values)
    edges = ordered[1:][ordered[1:] > ordered[:-1]]
    if len(edges) >= _NUM_BINS:
        edges = ordered[np.arange(1, _NUM_BINS) * len(ordered) // _NUM_BINS]
    return np.searchsorted(edges, values, "right")
