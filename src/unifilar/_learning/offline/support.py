"""How closely a log's steps resemble a policy's, judged by the behaviour that the log shows."""

from typing import NamedTuple

import numpy as np

from unifilar._core import Floats, Ints
from unifilar._learning.offline.cloning import trace_leaves
from unifilar._learning.offline.filtering import RowFilter
from unifilar._learning.offline.logged_rows import LoggedRows
from unifilar._machines import BeliefRows, LoggedBehaviour

# An action's hazard limit is exceeded by this share of the logged steps, and at least this many.
_TAIL_SHARE, _MIN_TAIL_STEPS, _MIN_HAZARD_LIMIT = 0.01, 50, 2.0
# The state is observed if the observation gives it this often, and the reverse nearly as often.
_STATE_ACCURACY, _OBSERVATION_ACCURACY = 0.98, 0.9


class Situations(NamedTuple):
    """What the logged behaviour makes of each of some steps.

    Attributes:
        habits: The number of the pair of the behaviour's leaf and the step's action.
        delays: The cumulative hazard of each action that the step passes over, as a multiple of
            its limit, with shape (steps, actions).
    """

    habits: Ints
    delays: Floats


class SupportGauge:
    """Describes steps by how the logged behaviour would have acted on the way to them.

    A policy that keeps passing over an action can drive the system into hidden states that the log
    hardly visits, and that the model therefore lacks. The behaviour's probability of going so long
    without that action reveals this, whatever the model says.

    Attributes:
        hazard_limits: For each action, the cumulative hazard that few logged steps exceed. There
            are none if the observations give the state.
        logged: The situations of the log's own steps.
    """

    def __init__(
        self, log: LoggedRows, row_filter: RowFilter, behaviour: LoggedBehaviour, *, is_exact: bool
    ) -> None:
        self._log, self._filter, self._behaviour = log, row_filter, behaviour
        rows, beliefs = np.arange(len(log.episodes)), row_filter.logged_beliefs
        self.hazard_limits: tuple[float, ...] = ()
        if not (is_exact or _is_state_observed(log, row_filter)):
            _, hazards = self._trace(rows, beliefs)
            tail = min(1.0, max(_TAIL_SHARE, _MIN_TAIL_STEPS / len(hazards)))
            limits = np.quantile(hazards, 1 - tail, axis=0).clip(min=_MIN_HAZARD_LIMIT)
            self.hazard_limits = tuple(limits.round(3).tolist())
        self.logged = self.describe(rows, beliefs)

    def describe(self, rows: Ints, beliefs: BeliefRows) -> Situations:
        """Describe the steps among the rows of concatenated episodes, given the model's beliefs."""
        habits, hazards = self._trace(rows, beliefs)
        return Situations(habits, hazards / (self.hazard_limits or np.inf))

    def _trace(self, rows: Ints, beliefs: BeliefRows) -> tuple[Ints, Floats]:
        """Return each step's habit, and the hazards of the actions that it passes over."""
        leaves = trace_leaves(self._behaviour, self._log, self._filter, rows, beliefs)
        taken, size = self._log.actions[rows], len(self._log.action_names)
        steps, memory = np.flatnonzero(taken >= 0), np.zeros((1, size))
        hazards = self._behaviour.accumulate_hazards(memory, np.zeros_like(rows), taken, leaves)
        hazards = hazards[steps - 1] * (np.arange(size) != taken[steps, None])
        return leaves[steps - 1] * size + taken[steps], hazards


def _is_state_observed(log: LoggedRows, row_filter: RowFilter) -> bool:
    """Return whether the model's states and the observations nearly correspond one to one."""
    if log.observations is not None or row_filter.num_states == 1:
        return False
    rows = log.steps - 1
    symbols = log.episodes.observation_ids[log.episodes.tokens[rows]]
    states = row_filter.logged_beliefs.likeliest[rows]
    return (
        _measure_accuracy(symbols, states) >= _STATE_ACCURACY
        and _measure_accuracy(states, symbols) >= _OBSERVATION_ACCURACY
    )


def _measure_accuracy(given: Ints, predicted: Ints) -> float:
    """Return how often the commonest `predicted` value for each `given` one is right."""
    width = predicted.max() + 1
    cells, counts = np.unique(given * width + predicted, return_counts=True)
    best = np.zeros(given.max() + 1, int)
    np.maximum.at(best, cells // width, counts)
    return float(best.sum() / len(given))
