"""The two bounds of a POMDP, and the mixture of trials that narrows them."""

import math
from collections.abc import Iterator

import numpy as np

from unifilar._core import Floats, Ints
from unifilar._machines.planners.solver import lower_bound, trials, upper_bound
from unifilar._machines.planners.solver.budget import CALL_WORK, WorkBudget
from unifilar._machines.planners.solver.sparse_pomdp import SparsePomdp, predict_start

# These are the kinds of trial, and their shares of the work when each bound is favoured.
_GAP, _GREEDY, _GUIDED, _CORNERS = range(4)
_LOWER_SHARES, _UPPER_SHARES = (0.35, 0.42, 0.15, 0.08), (0.6, 0.17, 0.08, 0.15)
_EPSILONS = 0.0, 0.05, 0.2
# This bounds each table of states by vectors, by depth or by points.
_MAX_CELLS = 8_000_000
_MIN_DEPTH, _MAX_DEPTH, _SAMPLING_DEPTH = 20, 2_000, 50


class ValueBounds:
    """Alpha vectors below the optimal value function, and a sawtooth function above it.

    Args:
        pomdp: The model.
        values: The first vectors, with shape (states, vectors).
        actions: Their actions.
        informed: The fast informed bound, with shape (states, actions).

    Attributes:
        lower: The lower bound at the start. The greedy policy may earn less, because of pruning.
        upper: The upper bound at the start.
        max_vectors: The number of vectors that fit in memory.
    """

    def __init__(self, pomdp: SparsePomdp, values: Floats, actions: Ints, informed: Floats) -> None:
        self._pomdp, self._rng = pomdp, np.random.default_rng(0)
        self._vectors = lower_bound.make_vectors(pomdp, values, actions, 0)
        self._sawtooth = upper_bound.make_sawtooth(pomdp, informed)
        self._value_range = abs(float(informed.max() - values.min())) or 1.0
        self._horizon = math.ceil(1 / (1 - pomdp.discount))
        self.max_vectors = max(_MIN_DEPTH, _MAX_CELLS // len(values))
        self._path = np.zeros((min(8 * self._horizon, _MAX_DEPTH, self.max_vectors), len(values)))
        self._next_corner, self._work_per_step = 0, math.inf
        self.lower, self.upper = -math.inf, math.inf
        self._update()

    @property
    def cutoff(self) -> float:
        """The probability of a state or an observation that hardly matters at the current gap."""
        return 1e-3 * max(0.0, self.upper - self.lower) / self._value_range

    def list_vectors(self) -> tuple[Floats, Ints]:
        """Return the vectors as columns, and their actions."""
        count = self._vectors.length[0]
        return self._vectors.values[:, :count], self._vectors.actions[:count]

    def add_vectors(self, values: Floats, actions: Ints) -> None:
        """Add the values of some policies, with shape (states, vectors)."""
        old, (old_values, old_actions) = self._vectors, self.list_vectors()
        values, actions = np.hstack([old_values, values]), np.append(old_actions, actions)
        count = len(old_actions)
        self._vectors = new = lower_bound.make_vectors(
            self._pomdp, values, actions, len(old.actions) - count
        )
        new.used[:count], new.used[count : len(actions)] = old.used[:count], True
        new.recent[:] = old.recent
        self._update()

    def improve(self, budget: WorkBudget, tolerance: float, *, favour_upper: bool) -> None:
        """Run each kind of trial for its share of the budget, or until the gap is this narrow."""
        shares, work = _UPPER_SHARES if favour_upper else _LOWER_SHARES, self._pomdp.work
        spent, trial_work = [0.0] * len(shares), budget.remaining / 10
        while budget.remaining and self.upper - self.lower > tolerance:
            kind, before = min(range(len(shares)), key=lambda i: spent[i] / shares[i]), work[0]
            if kind == _CORNERS:
                self._lower_corners(trial_work / 3)
            else:
                self._run_trial(kind, trial_work, tolerance)
            self._update()
            spent[kind] += work[0] - before

    def sample_beliefs(self, count: int) -> Iterator[tuple[int, Floats]]:
        """Yield some beliefs that partly random actions lead to, each after its best vector."""
        beliefs: list[Floats] = []
        for epsilon in np.linspace(0.1, 1, 10):
            beliefs += list(self._path[: self._simulate(_SAMPLING_DEPTH, epsilon, 0.0)].copy())
        for index in self._rng.permutation(len(beliefs))[:count]:
            yield (
                lower_bound.find_best(self._pomdp, self._vectors, beliefs[index])[0],
                beliefs[index],
            )

    def _update(self) -> None:
        pomdp = self._pomdp
        upper = upper_bound.look_ahead(pomdp, self._sawtooth, predict_start(pomdp), 0.0)
        self.lower, self.upper = (
            lower_bound.value_at_start(pomdp, self._vectors),
            min(self.upper, upper),
        )
        pomdp.work[0] += 2 * CALL_WORK

    def _run_trial(self, kind: int, work: float, tolerance: float) -> None:
        """Walk about as far as this much work allows, and then back up the lower bound."""
        pomdp, rng, cutoff, gap = self._pomdp, self._rng, self.cutoff, self.upper - self.lower
        # Skipping backups that gain less than this cannot keep the gap from closing.
        min_gain = 0.01 * (1 - pomdp.discount) * min(gap, 200 * tolerance)
        max_depth = _MIN_DEPTH + int(work / self._work_per_step)
        if kind == _GAP:
            if upper_bound.is_full(self._sawtooth):
                self._rebuild_sawtooth()
            uniforms = rng.random(min(max_depth, len(self._path)))
            limits = gap / 2, cutoff, min_gain, pomdp.work[0] + 2 * work
            depth = trials.walk_by_gap(
                pomdp, self._vectors, self._sawtooth, self._path, uniforms, *limits
            )
        else:
            epsilon = _EPSILONS[rng.integers(len(_EPSILONS)) if kind == _GREEDY else 1]
            guidance = rng.random() if kind == _GUIDED else 0.0
            depth = self._simulate(min(max_depth, 2 * self._horizon), epsilon, guidance)
        if self._vectors.length[0] + depth > len(self._vectors.actions):
            self._vectors = lower_bound.prune(
                pomdp, self._vectors, 2 * depth + 100, self.max_vectors
            )
        before, informed = float(pomdp.work[0]), self._sawtooth.informed
        trials.back_up_path(pomdp, self._vectors, informed, self._path[:depth], cutoff, min_gain)
        if depth:
            self._work_per_step = (pomdp.work[0] - before) / depth

    def _simulate(self, max_depth: int, epsilon: float, guidance: float) -> int:
        """Put the beliefs of one episode in the path, and return their number."""
        uniforms = self._rng.random((min(max_depth, len(self._path)), 3))
        informed = self._sawtooth.informed
        return trials.walk_by_policy(
            self._pomdp, self._vectors, informed, self._path, uniforms, epsilon, guidance
        )

    def _lower_corners(self, work: float) -> None:
        self._next_corner = upper_bound.back_up_corners(
            self._pomdp, self._sawtooth, self._next_corner, self.cutoff, self._pomdp.work[0] + work
        )
        self._rebuild_sawtooth()

    def _rebuild_sawtooth(self) -> None:
        self._sawtooth = upper_bound.rebuild(self._pomdp, self._sawtooth, _MAX_CELLS // 2)
