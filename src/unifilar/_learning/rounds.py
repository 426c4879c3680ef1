"""Learning in rounds: each fits a draft model, plans on it optimistically, and collects with that.

Random play seldom goes where a good policy goes, so a model that is fitted to it is least accurate
just where a plan relies on it. Following the plan collects the steps that correct those errors.
"""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unifilar._core import make_rng
from unifilar._data import Episodes, Perception, SymbolisedEpisodes
from unifilar._envs import TokenPolicy
from unifilar._learning.exploration import (
    CountBasedExplorer,
    RepeatedActionPolicy,
    fit_draft_machine,
)
from unifilar._learning.optimism import PlanFollower, plan_draft
from unifilar._learning.pomdp.growth import PomdpSearch, ScoredPomdp
from unifilar._machines import Machine, StateFilter, run_filter

NUM_ROUNDS = 5
# The plan takes the first share of a round's steps while a machine explains the data, since such a
# machine needs coverage to be exact. It takes the second once hidden states predict better.
_PLAN_SHARES = (0.1, 0.8)
# Hidden states must gain this many bits per step over the draft machine.
_MIN_HIDDEN_GAIN_BITS = 0.01
_VALIDATION_PERIOD, _MIN_EPISODES, _MIN_STATES = 10, 20, 2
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
        self._has_hidden_states = False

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
        return RoundPolicies(explorer, followers, _PLAN_SHARES[self._has_hidden_states])

    def _plan(self, episodes: Episodes, machine: Machine | None) -> list[PlanFollower]:
        """Return the policies that follow a plan, or none if there is nothing to plan yet."""
        rewards = {(x.reward, x.terminated) for x in episodes.alphabet if not x.is_start}
        has_goal = len(rewards) > 1 and any(reward for reward, _ in rewards)
        if not has_goal or episodes.num_episodes < _MIN_EPISODES or episodes.starts_midway:
            return []
        validation = episodes.episode_ids % _VALIDATION_PERIOD == 0
        search, start = PomdpSearch(episodes, validation, self._rng), time.monotonic()
        if search.max_states < _MIN_STATES or not (validation & ~episodes.is_start).any():
            return []
        draft = self._fit(search, episodes, machine, start + self._seconds / 2)
        model, actions = draft.model, self._actions
        best, optimistic = plan_draft(model, actions, self._discount, self._seconds / 2)
        plans = [(best, 0.0), *((optimistic, epsilon) for epsilon in _EPSILONS)]
        return [PlanFollower(model, plan, actions, epsilon, self._rng) for plan, epsilon in plans]

    def _fit(
        self, search: PomdpSearch, episodes: Episodes, machine: Machine | None, deadline: float
    ) -> ScoredPomdp:
        """Return the draft machine as a POMDP, unless a model with hidden states is better."""
        simple, self._has_hidden_states = None, False
        if machine is not None and len(machine.states) <= search.max_states:
            simple = search.start_from_states(run_filter(StateFilter(machine), episodes).states)
            if simple.loss < _MIN_HIDDEN_GAIN_BITS:
                return simple
        if self._draft is None:
            best = search.start_from_observations()
        else:
            best = search.refine(self._draft.model.with_alphabet(episodes.alphabet))
        best = search.grow(best, min(_MAX_WORK, _MAX_WORK_PER_STEP * len(episodes)), deadline)
        self._draft = best
        if simple is not None and simple.loss < best.loss + _MIN_HIDDEN_GAIN_BITS:
            return simple
        self._has_hidden_states = best.loss > _MIN_HIDDEN_GAIN_BITS
        return best
