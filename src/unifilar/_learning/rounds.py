"""Learning in rounds: each fits a draft model, plans on it optimistically, and collects with that.

Random play seldom goes where a good policy goes, so a model that is fitted to it is least accurate
just where a plan relies on it. Following the plan collects the steps that correct those errors.
"""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unifilar._core import Bools, limits, make_rng
from unifilar._data import Episodes, Perception, SymbolisedEpisodes
from unifilar._envs import TokenPolicy
from unifilar._learning.diagnostics.losses import cross_validate_machine
from unifilar._learning.exploration import (
    CountBasedExplorer,
    RepeatedActionPolicy,
    fit_draft_machine,
)
from unifilar._learning.optimism import PlanFollower, plan_draft
from unifilar._learning.pomdp.growth import PomdpSearch, ScoredPomdp, is_affordable
from unifilar._learning.pomdp.model import PomdpCounts, count_transitions
from unifilar._machines import Machine, StateFilter, run_filter

NUM_ROUNDS = 5
# The plans take these shares of a round's steps. An exact machine needs coverage, so they take
# little while the draft machine explains the data, and more while the draft's state is known.
_SHARE_IF_MACHINE, _SHARE_IF_CERTAIN, _SHARE_IF_UNCERTAIN = 0.1, 0.4, 0.8
# A draft with this many trials of the average state and action is covered by the broad steps.
_AMPLE_TRIALS = 3_000
# Hidden states must gain this many bits per step over the draft machine.
_MIN_HIDDEN_GAIN_BITS = 0.01
_VALIDATION_PERIOD, _MIN_EPISODES = 10, 20
# Each round may do this much work on the model, which takes a few seconds.
_MAX_WORK, _MAX_WORK_PER_STEP = 4e9, 15e3
# The optimistic plan is played with each of these probabilities of a random action.
_EPSILONS = (0.0, 0.15)


class RoundPolicies(NamedTuple):
    """What a round plays.

    Attributes:
        explorer: A policy that explores broadly.
        followers: The policies that follow a plan, which take turns. The first follows the best
            plan, so that its return can be measured. The others are optimistic.
        plan_share: The share of the steps that the followers take.
    """

    explorer: TokenPolicy
    followers: Sequence[TokenPolicy] = ()
    plan_share: float = 0.0


class RoundPlanner:
    """Chooses the policies of each round, and keeps the draft model from one round to the next."""

    def __init__(
        self,
        actions: tuple[str | None, ...],
        discount: float,
        seconds: float | None,
        seed: int,
        rng: np.random.Generator,
    ) -> None:
        self._actions, self._discount, self._action_rng = actions, discount, rng
        self._rng = make_rng(seed, "rounds")
        # Under a time budget, the rounds together take at most half as long again.
        self._seconds = math.inf if seconds is None else seconds / 2 / NUM_ROUNDS
        self._draft: ScoredPomdp | None = None
        self._perception: Perception | None = None
        self._share = _SHARE_IF_MACHINE

    def choose_policies(self, symbolised: SymbolisedEpisodes, round_: int) -> RoundPolicies:
        """Fit the drafts to the data so far, and return the policies for the next round."""
        explorer: TokenPolicy = RepeatedActionPolicy(len(self._actions), self._action_rng)
        # The first round is undirected, in case the random episodes give a misleading draft.
        if not round_:
            return RoundPolicies(explorer)
        episodes = symbolised.episodes
        machine = fit_draft_machine(episodes)
        if machine is not None:
            explorer = CountBasedExplorer(machine, self._actions, self._action_rng)
        if symbolised.perception != self._perception:
            self._draft, self._perception = None, symbolised.perception
        followers = self._plan(episodes, machine)
        return RoundPolicies(explorer, followers, self._share)

    def _plan(self, episodes: Episodes, machine: Machine | None) -> list[PlanFollower]:
        """Return the policies that follow a plan, or none if there is nothing to plan yet."""
        rewards = {(x.reward, x.terminated) for x in episodes.alphabet if not x.is_start}
        has_goal = len(rewards) > 1 and any(reward for reward, _ in rewards)
        if not has_goal or episodes.num_episodes < _MIN_EPISODES or episodes.starts_midway:
            return []
        if (model := self._fit(episodes, machine)) is None:
            return []
        best, optimistic = plan_draft(model, self._actions, self._discount, self._seconds / 2)
        plans = [(best, 0.0), *((optimistic, epsilon) for epsilon in _EPSILONS)]
        return [
            PlanFollower(model, plan, self._actions, epsilon, self._rng) for plan, epsilon in plans
        ]

    def _fit(self, episodes: Episodes, machine: Machine | None) -> PomdpCounts | None:
        """Return the draft machine as a POMDP, unless a model with hidden states is better."""
        validation, machine_loss = episodes.episode_ids % _VALIDATION_PERIOD == 0, math.inf
        self._share = _SHARE_IF_MACHINE
        if not (validation & ~episodes.is_start).any():
            return None
        if machine is not None:
            states = run_filter(StateFilter(machine), episodes).states.clip(min=0)
            machine_loss = float(cross_validate_machine(episodes, states, [validation]).mean())
        if machine_loss > _MIN_HIDDEN_GAIN_BITS and is_affordable(episodes):
            self._draft = self._grow(episodes, validation)
            if self._draft.loss < machine_loss - _MIN_HIDDEN_GAIN_BITS:
                self._share = self._choose_share(self._draft)
                return self._draft.model
        if (
            machine is None
            or len(machine.states) * len(episodes.alphabet) > limits.MAX_HIDDEN_CELLS
        ):
            return None
        return count_transitions(episodes, states, [states]).fit_concentrations()

    def _choose_share(self, draft: ScoredPomdp) -> float:
        """Return the plans' share of the steps, for a draft that beats the machine."""
        num_pairs = draft.model.num_states * len(self._actions)
        if draft.model.counts.sum() >= _AMPLE_TRIALS * num_pairs:
            return _SHARE_IF_MACHINE
        return _SHARE_IF_CERTAIN if draft.is_certain else _SHARE_IF_UNCERTAIN

    def _grow(self, episodes: Episodes, validation: Bools) -> ScoredPomdp:
        """Continue the search for hidden states from the previous round's model."""
        search = PomdpSearch(episodes, validation, self._rng, time.monotonic() + self._seconds / 2)
        if self._draft is None:
            start = search.start_from_observations()
        else:
            start = search.refine(self._draft.model.with_alphabet(episodes.alphabet))
        return search.grow(start, min(_MAX_WORK, _MAX_WORK_PER_STEP * len(episodes)))
