"""The Markov chain and the context tree of a log, tuned and ready to be scored or saved."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import xlogy

from unifilar._core import Bools, Floats, limits
from unifilar._data import Episodes
from unifilar._learning.contexts.chain import MarkovChain, tuned_chain
from unifilar._learning.contexts.estimates import Estimate, Fold, inherited_by
from unifilar._learning.contexts.tree import ContextTree, tuned_tree
from unifilar._learning.contexts.trie import ContextTrie
from unifilar._learning.diagnostics.prediction import clearly_lower

# Contexts are dropped while they are worth less than this in all, in nats per step.
_NEGLIGIBLE = 0.0003
# With more outcomes than this, the Krichevsky-Trofimov prior is not tried.
_FEW_OUTCOMES = 16


class PrunedModel(NamedTuple):
    """A model's counts, estimates and kept contexts, each for every level that it uses."""

    trie: ContextTrie
    counts: list[Floats]
    estimates: list[Estimate]
    kept: list[Bools]

    @property
    def states(self) -> int:
        return sum(int(kept.sum()) for kept in self.kept[self.trie.root :])

    def losses(self, scored: Bools) -> Floats:
        """Return the bits of each scored step, predicted from its longest kept context."""
        probabilities = [self.estimates[0].probabilities]
        for depth in range(1, len(self.kept)):
            level = self.trie.levels[depth]
            own, inherited = self.estimates[depth].probabilities, probabilities[-1][level.parents]
            kept = self.kept[depth][level.contexts[level.rows]]
            probabilities.append(np.where(kept, own, inherited))
        bits: Floats = np.abs(np.log2(self.trie.at_steps(probabilities, scored)))
        return bits


class ContextModel(NamedTuple):
    name: Literal["markov_chain", "context_tree"]
    description: str
    trie: ContextTrie
    rule: MarkovChain | ContextTree
    # The bits of each step of each fold, while that fold was left out.
    validation_losses: Floats

    def fitted_to(self, counted: Bools) -> PrunedModel:
        return _pruned(self.trie, self.rule, self.trie.counts(counted))


def tuned_context_models(
    episodes: Episodes, training: Bools, folds: Sequence[Bools]
) -> tuple[ContextModel, ContextModel]:
    """Return the Markov chain and the context tree, tuned on folds of the training positions."""
    trie = ContextTrie(episodes)
    counted = [Fold(trie.counts(training & ~fold), trie.counts(fold)) for fold in folds]

    def validated(rule: MarkovChain | ContextTree) -> Floats:
        pairs = zip(counted, folds, strict=True)
        return np.concatenate([_pruned(trie, rule, x.fitted).losses(fold) for x, fold in pairs])

    tree = tuned_tree(trie, counted)
    chain = tuned_chain(trie, counted, _usual_depth(trie, tree, counted[0].fitted) + 1)
    losses = validated(tree)
    if trie.outcomes(trie.levels[0]).max() <= _FEW_OUTCOMES:
        untuned = validated(ContextTree(None))
        if not clearly_lower(losses, untuned, recording=episodes.recording):
            tree, losses = ContextTree(None), untuned
    order = -(-(len(chain.smoothings) - 1 - trie.root) // trie.tokens_per_step)
    return (
        ContextModel(
            "markov_chain", f"a Markov chain of order {order}", trie, chain, validated(chain)
        ),
        ContextModel("context_tree", "context-tree weighting", trie, tree, losses),
    )


def _usual_depth(trie: ContextTrie, tree: ContextTree, counts: list[Floats]) -> int:
    """Return the level at which the tree's leaves hold the most steps."""
    leaves = tree.log_leaves(trie, counts)
    steps = [
        seen @ np.exp(leaf)[level.contexts[level.rows]]
        for level, seen, leaf in zip(trie.levels, counts, leaves, strict=True)
    ]
    return max(trie.root, int(np.argmax(steps)))


def _pruned(
    trie: ContextTrie, rule: MarkovChain | ContextTree, counts: list[Floats]
) -> PrunedModel:
    """Keep the contexts that differ most from their suffixes (Stolcke, 1998), within the limits."""
    estimates = rule.estimates(trie, counts)
    worth, sizes = [], []
    for depth, estimate in enumerate(estimates):
        level, seen = trie.levels[depth], counts[depth] > 0
        ours, theirs = seen * estimate.probabilities, seen * inherited_by(trie, estimates[:depth])
        # The relative entropy, with the outcomes that were not seen taken as one.
        ours_left, theirs_left = ((1 - level.row_sums(x)).clip(min=1e-15) for x in (ours, theirs))
        divergence = level.row_sums(xlogy(ours, ours) - xlogy(ours, theirs))
        divergence += ours_left * np.log(ours_left / theirs_left)
        divergence = level.row_sums(counts[depth]) * divergence.clip(min=0)
        worth.append(np.bincount(level.contexts, divergence))
        outcomes = np.where(estimate.floor > 0, trie.outcomes(level), level.row_sums(seen))
        sizes.append(np.bincount(level.contexts, outcomes))
    rising = np.sort(np.concatenate(worth))
    dropped = int(np.searchsorted(np.cumsum(rising), _NEGLIGIBLE * counts[0].sum(), "right"))
    wanted = min(len(rising) - dropped, limits.MAX_CONTEXT_STATES)
    while True:
        threshold = rising[-wanted - 1] if wanted < len(rising) else 0
        kept = _closed(trie, [one > threshold for one in worth])
        states = sum(int(one.sum()) for one in kept)
        transitions = sum(size[one].sum() for size, one in zip(sizes, kept, strict=True))
        if states <= limits.MAX_CONTEXT_STATES and transitions <= limits.MAX_CONTEXT_TRANSITIONS:
            return PrunedModel(trie, counts[: len(kept)], estimates, kept)
        wanted = int(0.85 * wanted)


def _closed(trie: ContextTrie, kept: list[Bools]) -> list[Bools]:
    """Add each context's suffixes, which it backs off to, and the contexts that lead to it."""
    for depth in range(len(kept) - 1, trie.root, -1):
        level, earlier = trie.levels[depth], depth - trie.tokens_per_step
        kept[depth - 1][level.suffixes[kept[depth]]] = True
        if earlier > trie.root:
            kept[earlier][level.predecessors[kept[depth]]] = True
    for depth in range(trie.root + 1):
        kept[depth][:] = True
    return kept
