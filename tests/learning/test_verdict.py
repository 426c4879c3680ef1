import numpy as np
import pytest

from samples import log_of, machine_of, recording_of, truth_of
from unifilar._data.episodes import Episodes, Letter, opening
from unifilar._envs.key_door import KeyDoor
from unifilar._envs.processes import Even, Lag
from unifilar._envs.random_machine import RandomMachine
from unifilar._learning.diagnostics.bounds import estimate_bounds
from unifilar._learning.diagnostics.prediction import machine_losses, memoryless_chances
from unifilar._learning.diagnostics.sufficiency import mixed_states
from unifilar._learning.diagnostics.verdict import GraphChecks, HeldOut
from unifilar._learning.diagnostics.warnings import judge
from unifilar._learning.search.flat import flatten
from unifilar._learning.search.hypothesis import Hypothesis, majority_table
from unifilar._learning.search.likelihood import prior_for
from unifilar._machines.filtering import StateFilter, run_filter


def with_counts(machine, count):
    transitions = tuple(t.model_copy(update={"count": count}) for t in machine.transitions)
    return machine.model_copy(update={"transitions": transitions})


COIN = with_counts(machine_of((0, None, "h", 0, 0, 0.5), (0, None, "t", 0, 0, 0.5)), 1000)


@pytest.mark.parametrize(
    ("rnn", "error", "codes"),
    [(0.9, 0.01, ["worse_than_rnn"]), (0.9, 0.05, []), (1.1, 0.01, [])],
)
def test_only_a_clear_lead_of_the_rnn_is_a_warning(rnn, error, codes):
    held_out = HeldOut(
        steps=200, states=1, machine=1, rnn=rnn, memoryless=2, gap_error=error, unexplained=0
    )
    checks = GraphChecks(mixed_states=[], states_from_a_quarter=1, doubtful_transitions=[])
    verdict = judge(COIN, held_out, checks, recording_of("01" * 1_000), None)
    assert [warning.code for warning in verdict.warnings] == codes


def hypothesis_of(log, states):
    flat = flatten(log)
    return Hypothesis(flat, majority_table(flat, states.clip(min=0)), prior_for(log.steps, 1))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("spec", "episodes"), [(Even(), 1), (KeyDoor(slip=0.1), 100), (RandomMachine(states=10), 100)]
)
def test_no_state_of_a_true_machine_is_called_mixed(spec, episodes, seed):
    log = log_of(spec, episodes, 10_000 // episodes, seed)
    assert (
        mixed_states(hypothesis_of(log, run_filter(StateFilter(truth_of(spec, seed)), log).states))
        == []
    )


@pytest.mark.parametrize("lag", [1, 2, 3])
def test_a_state_that_forgets_a_faint_echo_is_called_mixed(lag):
    log = log_of(Lag(k=lag, repeat=0.52), 1, 20_000)
    assert mixed_states(hypothesis_of(log, np.zeros(len(log), int))) == [1]


def test_losses_stay_finite_and_sum_to_one_with_a_symbol_never_seen():
    log = Episodes.of([opening(None), *(Letter(None, symbol) for symbol in "hte")])
    scored = ~log.opens
    filtered = run_filter(StateFilter(COIN), log, scored)
    losses = machine_losses(COIN, filtered, memoryless_chances(log, scored, scored))
    assert filtered.chances.tolist() == [0.5, 0.5, 0]
    assert losses[:2] == pytest.approx(1, abs=0.001)
    assert np.exp2(-losses).sum() == pytest.approx(1)


def test_bounds_on_a_worked_case():
    machine = machine_of((0, "a", "x", 0, 0, 0.5), (0, "a", "y", 1, 1, 0.5), (1, "a", "x", 0, 0, 1))
    x, y = Letter("a", "x"), Letter("a", "y", 1.0)
    # State 0 pays in 2 of its 5 steps, where the machine expects half.
    log = Episodes.of([opening(None), x, x, x, y, x, y, x])
    states = run_filter(StateFilter(machine), log).states
    bounds = estimate_bounds(machine, log, states, ~log.opens, discount=0.5)
    assert (bounds.reward_error, bounds.transition_error) == pytest.approx((0.1, 0.1))
    assert (bounds.reward_lipschitz, bounds.transition_lipschitz) == (0.5, 0.5)
    assert bounds.bisimulation.value == pytest.approx(2 * (0.1 + 0.5 * 0.1 * 0.5 / 0.75))
    assert bounds.value.value == pytest.approx(2 * bounds.bisimulation.value)
    # The values are 0.8 and 0.4.
    assert bounds.policy.value == pytest.approx(2 * (0.1 + 0.5 * 0.4 * 0.1) / 0.5)
    assert not bounds.policy.vacuous
