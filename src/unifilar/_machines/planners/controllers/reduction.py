"""Making a controller small, by removing and merging nodes while its exact value stays high.

The cost of a change is first estimated from the current values and visits, as if the changed link
were followed only once. That estimate ranks the changes. It overlooks any loop that a change
creates, so each batch of changes is evaluated exactly, and is undone if it loses too much.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from unifilar._core import Floats, Ints
from unifilar._machines.planners.controllers.evaluation import (
    CALL_WORK,
    ControllerEvaluator,
    EvaluatedLinks,
    NodeLinks,
)

# A controller may lose this share of its value, or of its gain over the best constant action.
TOLERANCE = 0.005
# The search stops after this many single changes in a row have lost too much.
_MAX_FAILURES = 12
_MAX_IMPROVEMENTS, _PARTNERS = 6, 3
_BACKED_UP_LINKS, _MIN_NEW_NODES, _MAX_STALLS = 100, 5, 3
# Differences in value below this share of the largest value are rounding errors.
_ROUNDING = 1e-9


class _Change(NamedTuple):
    """The removal of a node. If it has a partner, the two are merged."""

    cost: float
    node: int
    partner: int | None


class ControllerReducer:
    """Reduces controllers in one model.

    Args:
        evaluator: The model.
        max_work: The evaluator's count of work at which to stop searching.
        is_faithful: Whether the controller must imitate its policy, and not only earn as much in
            the model. A link then never changes its next action unless the size requires that, and
            a gain in value counts as a loss.
    """

    def __init__(self, evaluator: ControllerEvaluator, max_work: float, is_faithful: bool) -> None:
        self._evaluator, self._max_work, self._is_faithful = evaluator, max_work, is_faithful

    def improve(
        self, current: EvaluatedLinks, rounds: int, *, is_needed: bool = False
    ) -> EvaluatedLinks:
        """Point each link to its best node, while that helps and, unless needed, work is left."""
        share = 1.0
        for _ in range(0 if self._is_faithful else rounds):
            if self._evaluator.work > self._max_work and not is_needed:
                break
            regrets = self._compute_regrets(current)
            gains = -regrets.min(axis=2)
            is_better = gains > _ROUNDING * np.abs(current.values).max()
            if not is_better.any():
                break
            # Changes that are each good may be bad together, so fewer are tried after a failure.
            is_better &= gains >= np.quantile(gains[is_better], 1 - share)
            links = np.where(is_better, regrets.argmin(axis=2), current.graph.links)
            trial = self._evaluator.evaluate(current.graph._replace(links=links), current.values)
            current, share = (trial, share) if trial.value > current.value else (current, share / 4)
        return current

    def grow(self, current: EvaluatedLinks, goal: float, capacity: int) -> EvaluatedLinks:
        """Add nodes and improve links until the value is near the goal, or stops rising.

        If there are more than `capacity` nodes, the least useful are removed again.
        """
        best = current = self.improve(current, _MAX_IMPROVEMENTS)
        stalls = 0
        while (
            self._evaluator.work < self._max_work and stalls < _MAX_STALLS and not self._is_faithful
        ):
            step = TOLERANCE * abs(goal) / 10
            if current.value >= goal - step or (larger := self._add_nodes(current)) is None:
                break
            current = self.improve(larger, 2)
            if len(current.graph.actions) > capacity:
                current, _ = self._shrink(
                    current, current.value, (current.value - best.value) / 4, 1
                )
            stalls = stalls + 1 if current.value < best.value + step / 10 else 0
            best = max(best, current, key=lambda x: x.value)
        return best

    def _add_nodes(self, current: EvaluatedLinks) -> EvaluatedLinks | None:
        """Give the busiest links new nodes of their own, where a Bellman backup shows a gain."""
        evaluator, (actions, links) = self._evaluator, current.graph
        groups = evaluator.group_rows(current.graph)
        joint = sparse.vstack([evaluator.predict(*x, current.visits) for x in groups], "csr")
        places = np.array(
            [(row, x) for t, rows in groups for row in rows for x in range(len(t.signals))]
        )
        busiest = np.argsort(-joint.sum(axis=1), kind="stable")[:_BACKED_UP_LINKS]
        beliefs, (rows, signals) = joint[busiest].toarray(), places[busiest].T
        values, nodes = evaluator.back_up(beliefs, current.values)
        gains = values - (beliefs * current.values[links[rows, signals]]).sum(axis=1)
        chosen = np.argsort(-gains, kind="stable")[: max(_MIN_NEW_NODES, len(actions) // 2)]
        chosen = chosen[gains[chosen] > _ROUNDING * np.abs(current.values).max()]
        if not len(chosen):
            return None
        links = links.copy()
        links[rows[chosen], signals[chosen]] = len(actions) + np.arange(len(chosen))
        links = np.vstack([links[:-1], nodes.links[chosen], links[-1:]])
        guess = np.vstack(
            [current.values, current.values[current.graph.links[rows[chosen], signals[chosen]]]]
        )
        return evaluator.evaluate(
            NodeLinks(np.append(actions, nodes.actions[chosen]), links), guess
        )

    def reduce(self, current: EvaluatedLinks, max_nodes: int) -> EvaluatedLinks:
        """Return the smallest controller found within the tolerance, or within `max_nodes`."""
        constant, goal = self._find_best_constant_action(), current.value
        tolerance = TOLERANCE * min(abs(goal), abs(goal - constant.value))
        tolerance += _ROUNDING * np.abs(current.values).max()
        current, closest = self._shrink(current, goal, tolerance, 1)
        while len(current.graph.actions) > max_nodes:
            if closest is None or self._evaluator.work > self._max_work:
                excess = len(current.graph.actions) - max_nodes
                count = (excess + 1) // 2 if self._evaluator.work > self._max_work else 1
                regrets = self._compute_regrets(current, is_free=True)
                # The estimates overlook loops, so the least visited nodes are tried as well.
                rarest = np.argsort(current.visits.sum(axis=1), kind="stable")[:count].tolist()
                options = (
                    _select_removals(current, regrets, count),
                    [_Change(0, x, None) for x in rarest],
                )
                trials = [self._apply(current, regrets, changes) for changes in options]
                closest = min(trials, key=lambda x: self._measure_loss(x, goal))
            current = self.improve(closest, 2, is_needed=True)
            # The limit has already cost this much, so a few times as much is tried next.
            tolerance = max(tolerance, 2 * self._measure_loss(current, goal))
            current, closest = self._shrink(current, goal, tolerance, max_nodes)
        current = self.improve(current, 2)
        is_better = constant.value > current.value and not self._is_faithful
        return constant if is_better else current

    def _shrink(
        self, current: EvaluatedLinks, goal: float, tolerance: float, size: int
    ) -> tuple[EvaluatedLinks, EvaluatedLinks | None]:
        """Make changes until `size` nodes are left, or until none stays within the tolerance.

        Returns:
            The controller, and the best one with a node less that was rejected, if there is one.
        """
        batch, names = len(current.graph.actions), np.arange(len(current.graph.actions))
        rejected: set[tuple[int, int]] = set()
        failures: list[EvaluatedLinks] = []
        ranked = None
        while len(names) > size and len(failures) < _MAX_FAILURES:
            if self._evaluator.work > self._max_work:
                break
            regrets, candidates = ranked = ranked or self._rank_changes(current)
            keys = {
                x: (names[x.node], -1 if x.partner is None else names[x.partner])
                for x in candidates
            }
            candidates = [x for x in candidates if keys[x] not in rejected]
            slack = tolerance - self._measure_loss(current, goal)
            changes = _select_changes(candidates, min(batch, len(names) - size), slack)
            if not changes:
                break
            trial = self._apply(current, regrets, changes)
            if self._measure_loss(trial, goal) <= tolerance:
                names = np.delete(names, [change.node for change in changes])
                current, batch, failures, ranked = trial, 2 * len(changes), [], None
            elif len(changes) > 1:
                batch = len(changes) // 2
            else:
                rejected.add(keys[changes[0]])
                failures.append(trial)
        closest = min(failures, key=lambda x: self._measure_loss(x, goal), default=None)
        return current, closest

    def _measure_loss(self, current: EvaluatedLinks, goal: float) -> float:
        return abs(goal - current.value) if self._is_faithful else goal - current.value

    def _compute_regrets(self, current: EvaluatedLinks, *, is_free: bool = False) -> Floats:
        """Return what each link would lose by leading to each node instead.

        The result has shape (nodes + 1, most signals, nodes). Unless `is_free` is set, a faithful
        controller has an infinite regret wherever a link in use would change its next action.
        """
        evaluator, (actions, links) = self._evaluator, current.graph
        values, flows = np.zeros((*links.shape, len(actions))), np.zeros(links.shape)
        for table, rows in evaluator.group_rows(current.graph):
            joint, count = evaluator.predict(table, rows, current.visits), len(table.signals)
            values[rows, :count] = (joint @ current.values.T).reshape(
                len(rows), count, len(actions)
            )
            flows[rows, :count] = joint.sum(axis=1).reshape(len(rows), count)
            evaluator.work += joint.nnz * len(actions)
        evaluator.work += 25 * values.size
        regrets = np.take_along_axis(values, links[..., None], axis=2) - values
        if self._is_faithful:
            changes_action = (actions[links][..., None] != actions) & (flows[..., None] > _ROUNDING)
            penalty = flows[..., None] * np.ptp(current.values) if is_free else np.inf
            regrets = np.abs(regrets) + np.where(changes_action, penalty, 0)
        return regrets

    def _rank_changes(self, current: EvaluatedLinks) -> tuple[Floats, list[_Change]]:
        """Return the regrets, and each node's removal and best merges, the cheapest first."""
        regrets, (actions, links) = self._compute_regrets(current), current.graph
        removals = _estimate_removals(links, regrets).tolist()
        changes = [_Change(cost, node, None) for node, cost in enumerate(removals)]
        for action in np.unique(actions):
            rows = np.flatnonzero(actions == action)
            # This is what each node loses by taking each other node's link, for each signal.
            losses = regrets[rows[:, None, None], np.arange(links.shape[1]), links[rows][None]]
            costs = np.minimum(losses, losses.transpose(1, 0, 2)).sum(axis=2)
            costs[np.triu_indices(len(rows))] = np.inf
            for node, row in zip(rows.tolist(), costs, strict=True):
                best = np.argsort(row, kind="stable")[:_PARTNERS]
                changes += [_Change(float(row[x]), node, int(rows[x])) for x in best]
        self._evaluator.work += CALL_WORK * len(actions) + 15 * regrets.size
        return regrets, sorted((x for x in changes if x.cost < np.inf), key=lambda x: x.cost)

    def _apply(
        self, current: EvaluatedLinks, regrets: Floats, changes: list[_Change]
    ) -> EvaluatedLinks:
        """Make changes that have no node in common, and evaluate the result."""
        actions, links = current.graph.actions, current.graph.links.copy()
        heirs, signals = np.arange(len(actions)), np.arange(links.shape[1])
        for _, node, partner in changes:
            heirs[node] = -1 if partner is None else partner
        kept = np.flatnonzero(heirs == np.arange(len(actions)))
        # A link that is never followed keeps its next action if it can, and so stays sensible.
        differs = actions[links][..., None] != actions[kept]
        rounding = _ROUNDING * np.abs(current.values).max() * 1e-3
        fallbacks = kept[(regrets[..., kept] + rounding * differs).argmin(axis=2)]
        for _, node, partner in changes:
            if partner is not None:
                adopts = (
                    regrets[partner, signals, links[node]] < regrets[node, signals, links[partner]]
                )
                links[partner, adopts] = links[node, adopts]
                fallbacks[partner, adopts] = fallbacks[node, adopts]
        links = np.where(heirs[links] < 0, fallbacks, heirs[links])[np.append(kept, -1)]
        graph = NodeLinks(actions[kept], np.searchsorted(kept, links))
        return self._evaluator.evaluate(graph, current.values[kept])

    def _find_best_constant_action(self) -> EvaluatedLinks:
        """Return the best controller with one node."""
        evaluator = self._evaluator
        links = np.zeros((2, evaluator.max_signals), int)
        graphs = (NodeLinks(np.array([x]), links) for x in range(len(evaluator.actions)))
        return max(map(evaluator.evaluate, graphs), key=lambda x: x.value)


def _estimate_removals(links: Ints, regrets: Floats) -> Floats:
    """Return what is lost if the links into each node lead to their next best nodes instead."""
    count = len(links) - 1
    losses = np.where(links[..., None] == np.arange(count), np.inf, regrets).min(axis=2)
    losses[links == np.arange(count + 1)[:, None]] = 0
    return np.bincount(links.ravel(), losses.ravel(), count).astype(float)


def _select_removals(current: EvaluatedLinks, regrets: Floats, count: int) -> list[_Change]:
    """Return the cheapest removals, one after another, so that two alike nodes do not both go."""
    regrets, links, removed = regrets.copy(), current.graph.links, list[int]()
    for _ in range(count):
        costs = _estimate_removals(links, regrets)
        costs[removed] = np.inf
        removed.append(node := int(costs.argmin()))
        regrets[..., node] = np.inf
        links = np.where(links == node, regrets.argmin(axis=2), links)
        regrets -= np.take_along_axis(regrets, links[..., None], axis=2)
    return [_Change(0, node, None) for node in removed]


def _select_changes(candidates: list[_Change], count: int, slack: float) -> list[_Change]:
    """Return the first few changes that have no node in common, and cost at most `slack` in all."""
    changes: list[_Change] = []
    used: set[int | None] = set()
    for change in candidates:
        nodes = {change.node, change.partner} - {None}
        if len(changes) == count or change.cost > slack:
            break
        if used.isdisjoint(nodes):
            changes.append(change)
            used, slack = used | nodes, slack - max(change.cost, 0)
    return changes
