"""The solver's main loop, which alternates trials with certification in rounds of growing work."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from unifilar._core import Bools, Floats, Ints
from unifilar._machines.planners.solver import lower_bound
from unifilar._machines.planners.solver.bounds import ValueBounds
from unifilar._machines.planners.solver.budget import COPY_WORK, WorkBudget
from unifilar._machines.planners.solver.certification import Certificate, NodeSet, certify
from unifilar._machines.planners.solver.fixed_points import (
    compute_informed_bound,
    evaluate_controller,
)
from unifilar._machines.planners.solver.sparse_pomdp import SparsePomdp, predict_start

# The default precision is relative to the value. Exact solutions are relative to the rewards.
_RELATIVE_PRECISION, _EXACT_TOLERANCE = 2e-5, 1e-9
# Value iteration on known states may always do this much work, since it has no cheap substitute.
_MIN_EXACT_WORK, _PENALTY_WORK = 3e9, 3e8
_FIRST_ROUND_WORK, _ROUND_GROWTH = 1e6, 1.6
# Certification gets this share of a round, and more if its controller had too few nodes.
_CERTIFICATION_SHARE, _WIDER_CERTIFICATION_SHARE = 0.3, 0.6
# The lower bound makes progress if it rises by this share of the gap. The upper bound does so if
# it halves a gap that is still wider than this share of the value.
_MIN_RISE, _NARROW_GAP = 2e-3, 1e-3
# A larger controller is preferred only if each further node gains this share of the gap.
_MIN_NODES, _MAX_NODES, _NODE_PRICE = 48, 1_500, 1e-5
# The policy also gets up to this many nodes for beliefs that it would not reach by itself.
_MAX_COVERING_NODES = 300


class Solution(NamedTuple):
    """Alpha vectors as columns, their actions, and the bounds at the start."""

    values: Floats
    actions: Ints
    lower: float
    upper: float


def solve_pomdp(
    pomdp: SparsePomdp, tried: Bools, budget: WorkBudget, precision: float | None
) -> Solution:
    """Solve a POMDP until the gap is within the precision, or the budget is spent.

    The mask `tried` has shape (actions, states). Without a precision, a relative one is used, and
    the search also stops once it has long made little progress.
    """
    scale = float(np.abs(pomdp.rewards).max()) or 1.0
    is_observable = pomdp.has_observable_state
    if is_observable:
        budget = WorkBudget(pomdp.work, max(budget.limit, _MIN_EXACT_WORK), math.inf)
    pomdp = _penalise_untried(pomdp, tried, scale)
    if not is_observable:
        return _Search(pomdp, scale, budget, precision).run()
    # Learning the state one step late is then no help, so the fast informed bound is exact.
    values, width = compute_informed_bound(pomdp, _EXACT_TOLERANCE * scale, budget)
    first = pomdp.observation_starts[pomdp.action_starts[predict_start(pomdp)]]
    value = math.fsum(pomdp.joint[first:] * values.max(axis=1)[pomdp.targets[first:]])
    return Solution(values, np.arange(len(pomdp.rewards)), value, value + width)


def _penalise_untried(pomdp: SparsePomdp, tried: Bools, scale: float) -> SparsePomdp:
    """Give an untried action a reward below 0, and below the worst return from its state.

    A state in which nothing was tried keeps the value 0, as it does in value iteration.
    """
    untried = ~tried & tried.any(axis=0)
    if not untried.any():
        return pomdp
    # With an observation for each arrival, this is the problem of losing most with a known state.
    separate = np.arange(len(pomdp.targets))
    reversed_pomdp = pomdp._replace(rewards=-pomdp.rewards, observations=separate)
    tolerance = 0.1 * (1 - pomdp.discount) * scale
    # The budget is fixed, so that the problem to be solved does not depend on the caller's effort.
    budget = WorkBudget(pomdp.work, _PENALTY_WORK, math.inf)
    losses = compute_informed_bound(reversed_pomdp, tolerance, budget).upper.max(axis=1)
    return pomdp._replace(rewards=np.where(untried, -np.maximum(losses, 0) - scale, pomdp.rewards))


class _Search:
    """The bounds of a POMDP, and the best certified policy so far."""

    def __init__(
        self, pomdp: SparsePomdp, scale: float, budget: WorkBudget, precision: float | None
    ) -> None:
        self._pomdp, self._scale, self._budget, self._precision = pomdp, scale, budget, precision
        tolerance = _EXACT_TOLERANCE * scale
        informed = compute_informed_bound(pomdp, 1e-5 * scale, budget.share(0.1)).upper
        # The first vectors are the values of repeating one action for ever.
        actions, work = np.arange(len(pomdp.rewards)), self._work
        links = np.tile(actions, (np.diff(pomdp.action_starts).max(), 1))
        blind = evaluate_controller(
            pomdp, actions, links, pomdp.rewards.T, tolerance, budget.share(0.1)
        ).lower
        # The nodes of a larger controller cost much less each, because they share a sweep.
        self._work_per_node = (self._work - work) / len(actions) / 10
        self._bounds = ValueBounds(pomdp, blind, actions, informed)
        self._blind = NodeSet(blind, actions, np.zeros_like(pomdp.rewards))
        self._best = Certificate(self._blind, self._bounds.lower, actions)
        self._lacks_nodes = False

    def run(self) -> Solution:
        """Improve the bounds for as long as that is worthwhile, and return the policy."""
        budget, has_risen = self._budget.share(0.92), True
        round_work = max(_FIRST_ROUND_WORK, self._work / 4)
        progress_work, progress_value, progress_gap = self._work, self._best.value, self._gap
        while self._gap > self._tolerance and budget.remaining:
            share = _WIDER_CERTIFICATION_SHARE if self._lacks_nodes else _CERTIFICATION_SHARE
            is_last, trials = budget.remaining < 2 * round_work, budget.share(1 - share)
            trials = trials if is_last else trials.at_most((1 - share) * round_work)
            self._bounds.improve(trials, self._tolerance / 2, favour_upper=not has_risen)
            self._improve_certificate(budget.remaining if is_last else share * round_work, budget)
            gap, value = self._gap, self._best.value
            has_risen = value > progress_value + max(self._tolerance, _MIN_RISE * gap)
            if has_risen or _NARROW_GAP * self._magnitude < gap < progress_gap / 2:
                progress_work, progress_value, progress_gap = self._work, value, gap
            if is_last or self._has_stalled(progress_work):
                break
            round_work *= _ROUND_GROWTH
        return self._finish()

    @property
    def _work(self) -> float:
        return float(self._pomdp.work[0])

    @property
    def _gap(self) -> float:
        return max(0.0, self._bounds.upper - self._best.value)

    @property
    def _magnitude(self) -> float:
        return max(abs(self._bounds.upper), abs(self._best.value), 1e-3 * self._scale)

    @property
    def _tolerance(self) -> float:
        relative = _RELATIVE_PRECISION * self._magnitude
        return max(self._precision or relative, _EXACT_TOLERANCE * self._scale)

    def _has_stalled(self, progress_work: float) -> bool:
        """Return whether to give up. The wider the gap, the longer a better policy is sought."""
        patience = min(self._gap / self._magnitude, 0.5) * self._budget.limit
        is_idle = self._work - progress_work > max(2 * progress_work, patience)
        return is_idle and self._precision is None

    def _list_candidates(self) -> NodeSet:
        """Return the vectors of the search, with no occupancy."""
        values, actions = self._bounds.list_vectors()
        return NodeSet(values, actions, np.zeros(values.shape[::-1]))

    def _limit_nodes(self, work: float) -> int:
        """Return the size of a controller that can be certified with this much work."""
        affordable = min(work / self._work_per_node, _MAX_NODES, self._bounds.max_vectors)
        return max(_MIN_NODES, int(affordable))

    def _certify(
        self, candidates: NodeSet, max_nodes: int, budget: WorkBudget, **options: Any
    ) -> Certificate:
        work, cutoff = self._work + COPY_WORK * candidates.values.size, self._bounds.cutoff
        tolerance = max(self._tolerance / 4, 5e-4 * self._gap)
        result = certify(self._pomdp, candidates, max_nodes, cutoff, tolerance, budget, **options)
        self._work_per_node = (self._work - work) / max(len(result.sources), _MIN_NODES)
        return result

    def _try_controllers(self, max_nodes: int, budget: WorkBudget) -> Iterator[Certificate]:
        """Yield controllers for the search's vectors, for as long as they improve."""
        candidates = self._list_candidates()
        yield (best := self._certify(candidates, max_nodes, budget))
        size = len(best.sources)
        if best.value < self._bounds.lower - self._tolerance and 2 * size < max_nodes:
            copies = min(max_nodes - 3 * size // 2, 10 * size)
            yield (result := self._certify(candidates, max_nodes, budget, copies=copies))
            best = result if result.value > best.value else best
        # Linking a controller's own values again is a step of policy iteration.
        while True:
            yield (result := self._certify(best.nodes, max_nodes, budget))
            if result.value <= best.value + self._tolerance:
                return
            best = result

    def _improve_certificate(self, work: float, budget: WorkBudget) -> None:
        """Certify the search's vectors, and give the best controller's values to the search."""
        if self._bounds.lower <= self._best.value + self._tolerance / 4:
            return
        end, results = budget.at_most(work), []
        max_nodes = self._limit_nodes(work * (0.8 if self._lacks_nodes else 0.5))
        for result in self._try_controllers(max_nodes, budget):
            results.append(result)
            if not end.remaining or self._bounds.upper - result.value < self._tolerance:
                break
        nodes, value, _ = max(results, key=lambda x: x.value)
        self._lacks_nodes = len(results[0].sources) == max_nodes and value < self._bounds.lower
        self._bounds.add_vectors(nodes.values, nodes.actions)
        price = _NODE_PRICE * self._gap
        self._best = max(self._best, *results, key=lambda x: x.value - price * len(x.sources))

    def _cover_other_beliefs(self) -> NodeSet:
        """Return a controller that can also start at beliefs that random actions lead to."""
        work = min(self._budget.remaining / 2, self._work / 4)
        max_nodes, candidates = (
            min(self._limit_nodes(work), _MAX_COVERING_NODES),
            self._list_candidates(),
        )
        entries: dict[int, None] = {}
        for vector, belief in self._bounds.sample_beliefs(max_nodes):
            if vector in entries or len(entries) < max_nodes // 3:
                candidates.occupancy[vector] += belief / max_nodes
                entries[vector] = None
        indices = np.array([*entries], np.int64)
        return self._certify(candidates, max_nodes, self._budget, entries=indices).nodes

    def _finish(self) -> Solution:
        """Return the union of the certified sets, which is itself certified."""
        covering = [self._cover_other_beliefs()] if self._budget.remaining else []
        sets = self._best.nodes, *covering, self._blind
        values = np.hstack([nodes.values for nodes in sets])
        actions = np.concatenate([nodes.actions for nodes in sets])
        kept = lower_bound.find_undominated(values.T.copy(), np.ones(len(actions), bool))
        vectors = lower_bound.make_vectors(self._pomdp, values[:, kept], actions[kept], 0)
        lower = lower_bound.value_at_start(self._pomdp, vectors)
        return Solution(vectors.values, vectors.actions, lower, max(lower, self._bounds.upper))
