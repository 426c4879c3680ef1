"""From what the search found on the training steps, to the machine of all the steps."""

from functools import partial

from unifilar._core import Ints
from unifilar._data import Episodes, dead_ends_of
from unifilar._learning.learners.common import Fitted, Split, graph_checks
from unifilar._learning.search.finishing import finish
from unifilar._learning.search.flat import flatten
from unifilar._learning.search.gaps import synchronised
from unifilar._learning.search.hypothesis import Hypothesis
from unifilar._learning.search.kin import polished
from unifilar._learning.search.local_search import local_search
from unifilar._learning.search.memory import clearly_better, with_memory
from unifilar._learning.search.problem import Found
from unifilar._machines import Machine

# Of local search, on resampled data.
_PASSES = 2


def machine_of(hypothesis: Hypothesis, episodes: Episodes) -> Machine:
    return finish(synchronised(hypothesis, episodes), episodes)[0]


def refitted(split: Split, found: Found, *, adds_states: bool) -> Fitted:
    """Takes the held-out steps in too. Unless it ``adds_states``, missing ones are reported."""
    episodes, (hypothesis, states_before) = split.episodes, found
    tested = machine_of(hypothesis, split.training)
    hypothesis = _carried_to(episodes, hypothesis)
    rival = with_memory(local_search(hypothesis), episodes)
    missed = not adds_states and clearly_better(rival, hypothesis)
    if adds_states:
        hypothesis = polished(rival, episodes)
    relearn = partial(_relearned, hypothesis, episodes, adds_states)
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
    return Fitted(tested, machine, max(states_before, len(machine.states)), checks, relearn)


def _carried_to(episodes: Episodes, hypothesis: Hypothesis) -> Hypothesis:
    flat = flatten(episodes, hypothesis.config, hypothesis.flat.deadline)
    return local_search(Hypothesis(flat, hypothesis.compact_table(), hypothesis.prior), split=False)


def _relearned(found: Hypothesis, episodes: Episodes, adds_states: bool, times: Ints) -> Machine:
    flat = found.flat.reweighted(times)._replace(config=found.config._replace(most_passes=_PASSES))
    if not flat.weights.any():
        flat = found.flat
    hypothesis = local_search(Hypothesis(flat, found.table, found.prior), split=adds_states)
    if adds_states:
        restore = len(hypothesis.states) < len(found.states)
        hypothesis = polished(hypothesis, episodes, restore=restore)
    return machine_of(hypothesis, episodes)
