"""One recording, large machines, and budgets."""

import json

import numpy as np
import pytest

import unifilar
import worlds
from samples import Outcome, codes_of, random_machine, searched, truth_of
from unifilar._core import limits
from unifilar._core.events import Artifact, Point
from unifilar._data.raw import RawEpisodes
from unifilar._envs.processes import Even, Lag, RandomRandomXor
from unifilar._inspection.heatmaps import heatmap_of
from unifilar._learning.neural.training import Check, Stopping
from unifilar._learning.spec import LearningSettings
from unifilar._machines.chain import long_run_distribution
from unifilar._machines.equivalence import minimise, same_graph
from unifilar._runs.execution import execute
from unifilar._runs.kind import Resources


def machine_of(world):
    return minimise(unifilar.Machine.model_validate(world.file("machine")))


@pytest.mark.parametrize("spec", [Even(), RandomRandomXor(), Lag(k=5)])
def test_the_search_finds_a_process_in_one_recording(spec):
    learned = searched(worlds.world_of(truth_of(spec)).draw(45_000, seed=31))
    assert same_graph(learned.machine, truth_of(spec), from_start=False)


def test_a_room_is_mapped_from_one_walk():
    room = worlds.room(7, 8, seed=31)
    learned = searched(room.draw(50_000))
    assert same_graph(learned.machine, machine_of(room), from_start=False)


def test_independent_tokens_have_one_state_and_no_warning():
    learned = searched(worlds.tokens(200).draw(45_000))
    assert (len(learned.machine.states), codes_of(learned)) == (1, set())


@pytest.mark.slow
def test_a_machine_of_over_a_thousand_states_is_learned_with_a_part_of_its_heatmap(tmp_path):
    world = worlds.mealy(1_200, seed=31)
    learned = searched(world.draw(700_000, 25))
    # The data hardly reaches a few of the states.
    assert 1_195 < len(learned.machine.states) <= 1_200
    assert learned.machine.score(RawEpisodes(list(world.draw(20_000, 25, seed=1)))).unexplained < 20
    learned.save(tmp_path)
    heatmap = json.loads((tmp_path / "bisimulation-predictive.json").read_text())
    assert (heatmap["partial"], len(heatmap["states"])) == (True, 200)
    assert "transitions and" in learned.machine.export("svg")


def test_the_heatmap_of_a_part_holds_lower_bounds(monkeypatch):
    machine = random_machine(0, 230, 2, 2)
    exact = unifilar.bisimulation_distances(machine, 0.5)
    monkeypatch.setattr(limits, "MAX_HEATMAP_STATES", 220)
    part = heatmap_of(machine, 0.5, "reward")
    gaps = exact[np.ix_(part.states, part.states)] - part.distances
    assert part.partial
    assert -2e-6 < gaps.min() < gaps.max() < part.error
    assert gaps.mean() < 0.3 * exact.mean()


@pytest.mark.parametrize("world", [worlds.mealy(1_500), worlds.room(35, 35)], ids=["fast", "slow"])
def test_large_chains_are_solved_however_they_mix(world):
    machine = unifilar.Machine.model_validate(world.file("machine"))
    shares, after = long_run_distribution(machine), np.zeros(world.states)
    for t in machine.transitions:
        after[t.target] += shares[t.source] / 4
    assert after == pytest.approx(shares, abs=1e-9)
    assert shares.sum() == pytest.approx(1)


@pytest.mark.parametrize("length", [None, 30])
def test_a_budget_returns_the_best_so_far_and_says_so(length):
    log = worlds.room(3, 3).draw(3_000, length)
    hurried, unhurried = (searched(log, seconds=seconds) for seconds in (1e-6, 1e6))
    assert "out_of_time" in codes_of(hurried) - codes_of(unhurried)
    assert hurried.result["omitted"]["uncertainty"] == "the budget of time ran out"
    assert hurried.machine.sample(10).height >= 10
    assert unhurried.machine == searched(log).machine


def test_the_first_answer_comes_before_the_rnn_which_stops_once_it_has_caught_up():
    log = RawEpisodes(list(worlds.world_of(truth_of(Even())).draw(20_000)))
    outcome = Outcome(execute(LearningSettings(), Resources("cpu", log)))
    first = next(e for e in outcome.events if isinstance(e, Artifact | Point))
    assert same_graph(
        unifilar.Machine.model_validate_json(first.content), outcome.machine, from_start=False
    )
    held_out = outcome.result.verdict.held_out
    assert held_out.rnn < held_out.machine + 0.006
    assert max(e.step for e in outcome.events if isinstance(e, Point)) < 350


@pytest.mark.parametrize(
    ("losses", "due"),
    [
        ([0.9, 0.501], True),
        ([0.9, 0.6], False),
        ([0.9, 0.9, 0.9, 0.899], True),
        ([0.9, 0.5, 0.45, 0.4], False),
        ([0.4, 0.4, 0.4, 0.4], True),
    ],
)
def test_an_rnn_that_is_still_gaining_trains_on(losses, due):
    checks = [Check(100 * number, loss, loss) for number, loss in enumerate(losses, 1)]
    assert Stopping(to_catch=0.5).is_due(checks) is due
