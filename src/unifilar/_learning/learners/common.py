"""What a learner is given and gives, and the work that the learners share."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from unifilar._core import Bools, Floats, generator
from unifilar._data import Episodes, dead_ends_of, symbol_of
from unifilar._learning.diagnostics.sufficiency import mixed_states
from unifilar._learning.diagnostics.verdict import GraphChecks
from unifilar._learning.search.finishing import finish
from unifilar._learning.search.flat import flatten
from unifilar._learning.search.gaps import synchronised
from unifilar._learning.search.hypothesis import Hypothesis
from unifilar._learning.search.local_search import doubtful_edges, local_search
from unifilar._learning.search.memory import clearly_better, with_memory
from unifilar._learning.search.one_bit import keep_bit
from unifilar._learning.search.problem import Found, SearchProblem
from unifilar._learning.search.ties import settle_ties
from unifilar._learning.spec import LearningSettings
from unifilar._machines import Machine


@dataclass(frozen=True)
class Split:
    """All that a learner sees."""

    episodes: Episodes
    held_out: Bools
    settings: LearningSettings
    device: str
    saved_encoder: bytes | None

    @cached_property
    def training(self) -> Episodes:
        return self.episodes.select(~self.held_out)

    @cached_property
    def quarter(self) -> Episodes:
        """A finite machine keeps its states on less data, where an approximation loses some."""
        return self.episodes.select(~self.episodes.hold_out(0.75, generator(0, "quarter")))

    @property
    def scored(self) -> Bools:
        return self.held_out & ~self.episodes.opens

    @property
    def fitted(self) -> Bools:
        return ~self.held_out & ~self.episodes.opens

    def problem(self, hidden: Floats | None = None, rnn_loss: float | None = None) -> SearchProblem:
        rng = generator(self.settings.seed, "discretiser")
        return SearchProblem(self.training, flatten(self.training), rng, hidden, rnn_loss)


class Fitted(NamedTuple):
    # From the training steps alone, to be scored; and from all of them.
    tested: Machine
    machine: Machine
    states_before_minimising: int
    checks: GraphChecks
    # Of each held-out step, in nats.
    rnn_losses: Floats | None = None


def refitted(split: Split, found: Found, hidden: Floats | None, *, adds_states: bool) -> Fitted:
    """Takes the held-out steps in too. Unless it ``adds_states``, missing ones are reported."""
    episodes, (hypothesis, states_before) = split.episodes, found
    tested, _ = finish(synchronised(hypothesis, split.training), split.training)
    hypothesis = _carried_to(episodes, hypothesis)
    rival = with_memory(local_search(hypothesis), episodes)
    missed = not adds_states and clearly_better(rival, hypothesis)
    if adds_states:
        hypothesis = keep_bit(rival, episodes)
        if hidden is not None:
            settle_ties(hypothesis, hidden)
    fewer = 1
    if split.quarter.steps:
        fewer = len(synchronised(_carried_to(split.quarter, hypothesis), split.quarter).states)
    steps, hypothesis = hypothesis.flat.counted.sum(), synchronised(hypothesis, episodes)
    machine, ids = finish(hypothesis, episodes)
    fewer += len(dead_ends_of(machine))
    checks = graph_checks(hypothesis, episodes, machine, ids, fewer)
    checks = checks._replace(
        better_states=len(rival.states) if missed else None,
        unsure_steps=int(steps - hypothesis.flat.counted.sum()),
    )
    return Fitted(tested, machine, max(states_before, len(machine.states)), checks)


def graph_checks(
    hypothesis: Hypothesis, episodes: Episodes, machine: Machine, ids: dict[int, int], fewer: int
) -> GraphChecks:
    """``ids`` are the machine's for the hypothesis's states. A quarter of it all gave ``fewer``."""
    mixed = sorted(ids[state] for state in mixed_states(hypothesis) if state in ids)
    doubtful = {
        (ids[state], episodes.alphabet[letter].action, episodes.alphabet[letter].symbol)
        for state, letter in doubtful_edges(hypothesis)
        if state in ids
    }
    settled = {None, *dead_ends_of(machine)}
    onward = [t for t in machine.transitions if t.target not in settled]
    unsure = [t for t in onward if (t.source, t.action, symbol_of(t)) in doubtful]
    return GraphChecks(mixed, fewer, unsure)


def _carried_to(episodes: Episodes, hypothesis: Hypothesis) -> Hypothesis:
    flat = flatten(episodes, hypothesis.config)
    return local_search(Hypothesis(flat, hypothesis.compact_table(), hypothesis.prior), split=False)
