"""The solver's main loop, which alternates trials with certification in rounds of growing work."""

import math
from typing import NamedTuple

import numpy as np

from unifilar._core import Bools, Floats, Ints
from unifilar._machines.planners.solver import lower_bound, trials, upper_bound
from unifilar._machines.planners.solver.budget import CALL_WORK, Budget
from unifilar._machines.planners.solver.certification import Certificate, NodeSet, certify
from unifilar._machines.planners.solver.fixed_points import (
    compute_informed_bound,
    evaluate_controller,
)
from unifilar._machines.planners.solver.sparse_pomdp import SparsePomdp, predict_start

# The default precision is relative to the value. Exact solutions are relative to the rewards.
_RELATIVE_PRECISION, _EXACT_TOLERANCE = 2e-5, 1e-9
# Value iteration on known states may always do this much work, since it has no cheap substitute.
_MIN_EXACT_WORK = 3e9
# Once the gap is this small a share of the value, narrowing it no longer counts as progress.
_NARROW_GAP = 1e-3
_FIRST_ROUND_WORK, _ROUND_GROWTH = 1e6, 1.6
# These are the kinds of trial, and their shares of the work while the lower bound rises and after.
_GAP, _GREEDY, _GUIDED, _CORNERS = range(4)
_RISING_SHARES, _STALLED_SHARES = (0.35, 0.42, 0.15, 0.08), (0.6, 0.17, 0.08, 0.15)
_EPSILONS = 0.0, 0.05, 0.2
# These bound the memory: each table of states by vectors, by depth or by points.
_MAX_CELLS, _MAX_DEPTH = 8_000_000, 2_000
_MIN_NODES, _MAX_NODES = 48, 1_500
# The final policy also covers this many beliefs that it would not reach by itself.
_COVERED_BELIEFS = 200


class Solution(NamedTuple):
    """Alpha vectors as columns, their actions, and the bounds at the start."""

    values: Floats
    actions: Ints
    lower: float
    upper: float


def solve_pomdp(
    pomdp: SparsePomdp, tried: Bools, budget: Budget, precision: float | None
) -> Solution:
    """Solve a POMDP until the gap is within the precision, or the budget is spent.

    The mask `tried` has shape (actions, states). Without a precision, a relative one is used, and
    the search also stops once it has long made little progress.
    """
    scale = float(np.abs(pomdp.rewards).max()) or 1.0
    is_observable = pomdp.has_observable_state
    if is_observable:
        budget = Budget(pomdp.work, max(budget.limit, _MIN_EXACT_WORK), math.inf)
    pomdp = _penalise_untried(pomdp, tried, scale, budget.share(0.1))
    if is_observable:
        # Knowing the state one step late is then no help, so the fast informed bound is exact.
        values, width = compute_informed_bound(pomdp, _EXACT_TOLERANCE * scale, budget)
        actions = np.arange(len(pomdp.rewards))
        predict_start(pomdp)
        first = pomdp.observation_starts[pomdp.action_starts[-2]]
        value = math.fsum(pomdp.joint[first:] * values.max(axis=1)[pomdp.targets[first:]])
        return Solution(values, actions, value, value + width)
    return _Search(pomdp, scale, budget, precision).run()


def _penalise_untried(
    pomdp: SparsePomdp, tried: Bools, scale: float, budget: Budget
) -> SparsePomdp:
    """Give an untried action a reward below the worst return that its state's tried ones allow.

    A state in which nothing was tried keeps the value 0, as it does in value iteration.
    """
    untried = ~tried & tried.any(axis=0)
    if not untried.any():
        return pomdp
    # With an observation for each arrival, this is the problem of losing most with a known state.
    separate = np.arange(len(pomdp.targets), dtype=np.uint32)
    reversed_pomdp = pomdp._replace(rewards=-pomdp.rewards, observations=separate)
    tolerance = 0.1 * (1 - pomdp.discount) * scale
    losses = compute_informed_bound(reversed_pomdp, tolerance, budget).upper.max(axis=1)
    return pomdp._replace(rewards=np.where(untried, -np.maximum(losses, 0) - scale, pomdp.rewards))


class _Search:
    """The two bounds of a POMDP, and the best certified policy so far."""

    def __init__(
        self, pomdp: SparsePomdp, scale: float, budget: Budget, precision: float | None
    ) -> None:
        self._pomdp, self._scale, self._budget, self._precision = pomdp, scale, budget, precision
        self._rng, (num_actions, size) = np.random.default_rng(0), pomdp.rewards.shape
        informed = compute_informed_bound(pomdp, 1e-6 * scale, budget.share(0.1)).upper
        self._bound = upper_bound.make_sawtooth(pomdp, informed)
        # The first vectors are the values of repeating one action for ever.
        actions, work = np.arange(num_actions), self._work
        links = np.tile(actions, (np.diff(pomdp.action_starts).max(), 1))
        blind = evaluate_controller(
            pomdp, actions, links, pomdp.rewards.T, _EXACT_TOLERANCE * scale, budget.share(0.1)
        ).lower
        self._work_per_node = (self._work - work) / num_actions / 10
        self._vectors = lower_bound.make_vectors(pomdp, blind, actions, 0)
        self._blind = NodeSet(blind, actions, np.zeros((num_actions, size)))
        self._best = Certificate(
            self._blind, lower_bound.value_at_start(pomdp, self._vectors), actions
        )
        self._max_vectors = max(_MIN_NODES, _MAX_CELLS // size)
        horizon = math.ceil(1 / (1 - pomdp.discount))
        self._path = np.zeros((min(8 * horizon, _MAX_DEPTH, self._max_vectors), size))
        self._rollout_depth = min(2 * horizon, len(self._path))
        self._value_range = float(np.ptp(informed)) + scale
        self._next_corner, self._upper = 0, math.inf
        self._update_bounds()

    def run(self) -> Solution:
        """Improve the bounds for as long as that is worthwhile, and return the policy."""
        budget, shares = self._budget.share(0.9), _RISING_SHARES
        round_work = max(_FIRST_ROUND_WORK, self._work)
        progress_work, progress_value, progress_gap = self._work, self._best.value, self._gap
        while self._gap > self._tolerance and budget.remaining:
            is_last = budget.remaining < 2.5 * round_work
            trial_budget = budget.share(0.7)
            self._run_trials(trial_budget if is_last else trial_budget.at_most(round_work), shares)
            self._improve_certificate(budget.remaining if is_last else 0.4 * round_work, budget)
            has_risen = self._best.value > progress_value + max(self._tolerance, 0.002 * self._gap)
            shares = _RISING_SHARES if has_risen else _STALLED_SHARES
            if has_risen or _NARROW_GAP * self._magnitude < self._gap < progress_gap / 2:
                progress_work, progress_value, progress_gap = (
                    self._work,
                    self._best.value,
                    self._gap,
                )
            if is_last or self._has_stalled(progress_work):
                break
            round_work *= _ROUND_GROWTH
        return self._finish()

    @property
    def _work(self) -> float:
        return float(self._pomdp.work[0])

    @property
    def _gap(self) -> float:
        return self._upper - self._best.value

    @property
    def _magnitude(self) -> float:
        return max(abs(self._upper), abs(self._best.value), 1e-3 * self._scale)

    @property
    def _tolerance(self) -> float:
        relative = _RELATIVE_PRECISION * self._magnitude
        return max(self._precision or relative, _EXACT_TOLERANCE * self._scale)

    @property
    def _cutoff(self) -> float:
        """The probability of a state that is too unlikely to matter to the current gap."""
        return 1e-3 * max(0.0, self._gap) / self._value_range

    def _has_stalled(self, progress_work: float) -> bool:
        """Return whether to give up. The wider the gap, the longer a better policy is sought."""
        patience = min(self._gap / self._magnitude, 0.5) * self._budget.limit
        is_idle = self._work - progress_work > max(2 * progress_work, patience)
        return is_idle and self._precision is None

    def _update_bounds(self) -> float:
        """Update the upper bound at the start, and return the uncertified lower bound there."""
        upper = upper_bound.look_ahead(self._pomdp, self._bound, predict_start(self._pomdp), 0.0)
        self._upper = min(self._upper, upper)
        return lower_bound.value_at_start(self._pomdp, self._vectors)

    def _run_trials(self, budget: Budget, shares: tuple[float, ...]) -> None:
        """Run each kind of trial for its share of the budget, or until the bounds meet."""
        spent = [0.0] * len(shares)
        while budget.remaining:
            if (gap := -self._update_bounds() + self._upper) <= self._tolerance / 2:
                return
            kind, work = min(range(len(shares)), key=lambda i: spent[i] / shares[i]), self._work
            if kind == _CORNERS:
                self._lower_corners(budget)
            else:
                self._run_trial(kind, gap, budget)
            self._pomdp.work[0] += 2 * CALL_WORK
            spent[kind] += self._work - work

    def _run_trial(self, kind: int, gap: float, budget: Budget) -> None:
        pomdp, rng, cutoff = self._pomdp, self._rng, self._cutoff
        min_gain = 1e-2 * (1 - pomdp.discount) * min(gap, 100 * self._tolerance)
        if kind == _GAP:
            if upper_bound.is_full(self._bound):
                self._bound = upper_bound.rebuild(pomdp, self._bound, _MAX_CELLS // 2)
            uniforms, limit = rng.random((len(self._path), 1)), budget.share(0.2).limit
            depth = trials.walk_by_gap(
                pomdp,
                self._vectors,
                self._bound,
                self._path,
                uniforms,
                gap / 2,
                cutoff,
                min_gain,
                limit,
            )
        elif kind == _GREEDY:
            depth = self._simulate(_EPSILONS[rng.integers(len(_EPSILONS))], 0.0)
        else:
            depth = self._simulate(_EPSILONS[1], rng.random())
        if self._vectors.count[0] + depth > len(self._vectors.actions):
            room = depth + 2 * self._rollout_depth + 50
            self._vectors = lower_bound.prune(pomdp, self._vectors, room, self._max_vectors)
        path, informed = self._path[:depth], self._bound.informed
        limit = self._budget.share(0.5).limit
        trials.back_up_path(pomdp, self._vectors, informed, path, cutoff, min_gain, limit)

    def _simulate(self, epsilon: float, guidance: float) -> int:
        """Put the beliefs of one episode in the path, and return their number."""
        uniforms, informed = self._rng.random((self._rollout_depth, 3)), self._bound.informed
        return trials.walk_by_policy(
            self._pomdp, self._vectors, informed, self._path, uniforms, epsilon, guidance
        )

    def _lower_corners(self, budget: Budget) -> None:
        pomdp, limit = self._pomdp, budget.share(0.05).limit
        self._next_corner = upper_bound.back_up_corners(
            pomdp, self._bound, self._next_corner, self._cutoff, limit
        )
        self._bound = upper_bound.rebuild(pomdp, self._bound, _MAX_CELLS // 2)

    def _list_candidates(self) -> NodeSet:
        """Return the vectors of the search, with no occupancy."""
        count, vectors = self._vectors.count[0], self._vectors
        occupancy = np.zeros((count, len(vectors.values)))
        return NodeSet(vectors.values[:, :count], vectors.actions[:count], occupancy)

    def _limit_nodes(self, work: float) -> int:
        """Return the size of a controller that can be certified with this much work."""
        affordable = min(work / self._work_per_node, _MAX_NODES, self._max_vectors)
        return max(_MIN_NODES, int(affordable))

    def _certify(
        self, candidates: NodeSet, max_nodes: int, budget: Budget, entries: Ints | None = None
    ) -> Certificate:
        work, tolerance = self._work, max(self._tolerance / 4, 5e-4 * self._gap)
        result = certify(
            self._pomdp, candidates, max_nodes, self._cutoff, tolerance, budget, entries
        )
        self._work_per_node = (self._work - work) / len(result.sources)
        return result

    def _improve_certificate(self, work: float, budget: Budget) -> None:
        """Certify the search's vectors, and give the best controller's values to the search."""
        candidates, promised = self._list_candidates(), self._update_bounds()
        if promised <= self._best.value + self._tolerance / 4:
            return
        max_nodes, end, results = self._limit_nodes(work / 3), self._work + work, []
        for attempt in range(8):
            results.append(result := self._certify(candidates, max_nodes, budget))
            best = max(results, key=lambda x: x.value)
            if (
                self._work > end
                or not budget.remaining
                or self._upper - best.value < self._tolerance
            ):
                break
            if attempt % 4 == 0 and best.value < promised:
                # The same vectors are linked again, now that it is known where each is used.
                candidates.occupancy[result.sources] += result.nodes.occupancy
            else:
                candidates = result.nodes
        if best.value > self._best.value:
            self._best = best
        old = self._list_candidates()
        values = np.hstack([old.values, best.nodes.values])
        actions = np.append(old.actions, best.nodes.actions)
        room = len(self._vectors.actions) - len(old.actions)
        used = self._vectors.used[: len(old.actions)]
        self._vectors = lower_bound.make_vectors(self._pomdp, values, actions, room)
        self._vectors.used[: len(actions)] = np.append(used, np.ones(len(best.sources), bool))

    def _cover_other_beliefs(self) -> NodeSet:
        """Return a controller that can also start at beliefs that random actions lead to."""
        budget, candidates = self._budget, self._list_candidates()
        max_nodes = self._limit_nodes(min(budget.remaining / 2, self._work / 4))
        beliefs = []
        for epsilon in np.linspace(0.1, 1, 10):
            beliefs += list(self._path[: min(self._simulate(epsilon, 0.0), 50)].copy())
        entries: dict[int, None] = {}
        for index in self._rng.permutation(len(beliefs))[:_COVERED_BELIEFS]:
            best, _ = lower_bound.find_best(self._pomdp, self._vectors, beliefs[index])
            if best in entries or len(entries) < max_nodes // 3:
                candidates.occupancy[best] += beliefs[index] / _COVERED_BELIEFS
                entries[best] = None
        return self._certify(candidates, max_nodes, budget, np.array([*entries], np.int64)).nodes

    def _finish(self) -> Solution:
        """Return the union of the certified sets, which is itself certified."""
        sets = self._best.nodes, self._cover_other_beliefs(), self._blind
        values = np.hstack([nodes.values for nodes in sets])
        actions = np.concatenate([nodes.actions for nodes in sets])
        kept = lower_bound.find_undominated(values.T.copy(), np.ones(len(actions), bool))
        vectors = lower_bound.make_vectors(self._pomdp, values[:, kept], actions[kept], 0)
        lower = lower_bound.value_at_start(self._pomdp, vectors)
        return Solution(vectors.values, vectors.actions, lower, max(lower, self._upper))
