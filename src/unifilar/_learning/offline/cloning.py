"""Behaviour cloning: fitting a model of whoever acted in a log."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from unifilar._core import Floats, Ints
from unifilar._learning.offline.features import find_counters, find_periods, list_basic_features
from unifilar._learning.offline.filtering import RowFilter
from unifilar._learning.offline.logged_rows import LoggedRows, rank_values
from unifilar._learning.offline.tree import FittedTree, fit_tree
from unifilar._machines import (
    CATEGORICAL_SIGNALS,
    BeliefRows,
    HistoryFeature,
    HistoryScanner,
    LoggedBehaviour,
    Vocabulary,
)

# The tree is fitted to this many rows at most, and counters are sought on the second number.
_MAX_TREE_ROWS, _MAX_SEARCH_ROWS = 40_000, 8_000
# Counters are sought unless the tree has one leaf, or is no longer than this many nats a step.
_NEGLIGIBLE_LENGTH = 0.005


def clone_behaviour(
    log: LoggedRows, row_filter: RowFilter, *, hides_rewards: bool
) -> LoggedBehaviour:
    """Fit the behaviour, as a function of what a policy on this filter's model sees."""
    rows, beliefs = row_filter.rows, row_filter.logged_beliefs
    rewards = rank_values(rows, lambda x: None if x.is_start or hides_rewards else x.reward)
    observations = rank_values(rows, lambda token: token.observation)
    vocabulary = Vocabulary(actions=log.action_names, observations=observations, rewards=rewards)

    def read(features: Sequence[HistoryFeature], steps: Ints) -> Floats:
        scanned = np.arange(steps[-1])
        earlier = beliefs.select(slice(len(scanned)))
        return _scan(features, vocabulary, log, row_filter, scanned, earlier)[steps - 1]

    fitted, searched = log.steps[:_MAX_TREE_ROWS], log.steps[:_MAX_SEARCH_ROWS]

    def fit(features: list[HistoryFeature]) -> tuple[FittedTree, list[HistoryFeature]]:
        is_categorical = np.array([x.signal in CATEGORICAL_SIGNALS for x in features])
        values, size = read(features, fitted), len(log.action_names)
        return fit_tree(values, is_categorical, log.actions[fitted], size), features

    sizes, has_clock = (log.vectors.shape[1], row_filter.num_states), not log.episodes.starts_midway
    reader, actions = partial(read, steps=searched), log.actions[searched]
    features = list_basic_features(vocabulary, *sizes, has_clock=has_clock)
    tree, features = fit(features + find_periods(reader, actions))
    if tree.splits and tree.length > _NEGLIGIBLE_LENGTH * len(fitted):
        counters = find_counters(reader, vocabulary, log.vectors, actions)
        richer = fit(list(dict.fromkeys(features + counters)))
        tree, features = min((tree, features), richer, key=lambda pair: pair[0].length)
    used = list(dict.fromkeys(split.feature for split in tree.splits))
    behaviour = LoggedBehaviour(
        vocabulary=vocabulary,
        features=tuple(features[index] for index in used),
        splits=tuple(x.model_copy(update={"feature": used.index(x.feature)}) for x in tree.splits),
        leaf_counts=tuple(tree.leaf_counts),
    )
    # The leaves count every step, including those that the tree was not fitted to.
    leaves = trace_leaves(behaviour, log, row_filter, np.arange(len(rows.tokens)), beliefs)
    counts = np.zeros(np.shape(tree.leaf_counts), int)
    np.add.at(counts, (leaves[log.steps - 1], log.actions[log.steps]), 1)
    return revise_behaviour(behaviour, leaf_counts=counts.tolist())


def revise_behaviour(behaviour: LoggedBehaviour, **changes: object) -> LoggedBehaviour:
    """Return a copy with some fields changed, and without the tables cached from the old ones."""
    fields = {name: getattr(behaviour, name) for name in LoggedBehaviour.model_fields}
    return LoggedBehaviour.model_validate(fields | changes)


def trace_leaves(
    behaviour: LoggedBehaviour,
    log: LoggedRows,
    row_filter: RowFilter,
    rows: Ints,
    beliefs: BeliefRows,
) -> Ints:
    """Return the behaviour's leaf after each row of concatenated episodes, given their beliefs."""
    values = _scan(behaviour.features, behaviour.vocabulary, log, row_filter, rows, beliefs)
    return behaviour.find_leaves(values)


def _scan(
    features: Sequence[HistoryFeature],
    vocabulary: Vocabulary,
    log: LoggedRows,
    row_filter: RowFilter,
    rows: Ints,
    beliefs: BeliefRows,
) -> Floats:
    scanner = HistoryScanner(features, vocabulary, row_filter.rows.alphabet)
    tokens, vectors = row_filter.rows.tokens[rows], log.vectors.take(rows, axis=0)
    return scanner.scan(scanner.make_memory(1), np.zeros_like(rows), tokens, vectors, beliefs)
