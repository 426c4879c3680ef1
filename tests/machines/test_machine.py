"""Tests of loading, saving, minimising and filtering a machine."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import unifilar
from samples import build_true_machine, make_machine, make_random_machine
from unifilar import InputError, Machine
from unifilar._envs.discrete.processes import Even, GoldenMean
from unifilar._machines.inference.filters import StateFilter
from unifilar._machines.metrics.equivalence import is_isomorphic, minimise


def make_documented_json():
    return {
        "format": "unifilar.machine",
        "version": 1,
        "states": [{"id": 0}, {"id": 1}],
        "start": [{"observation": "hall", "state": 0, "probability": 1.0}],
        "transitions": [
            {
                "source": 0,
                "action": "left",
                "observation": "key",
                "reward": 0.5,
                "target": 1,
                "probability": 1.0,
                "count": 412,
            },
            {
                "source": 1,
                "action": "right",
                "observation": "door",
                "reward": 1.0,
                "target": None,
                "probability": 1.0,
                "count": 97,
            },
        ],
    }


def test_a_file_with_only_the_documented_fields_loads(tmp_path):
    (tmp_path / "m.json").write_text(json.dumps(make_documented_json()), "utf-8-sig")
    machine = Machine.load(tmp_path / "m.json")
    assert [t.target for t in machine.transitions] == [1, None]
    assert unifilar.bisimulation_distances(machine, discount=0.9)[0, 1] == pytest.approx(0.14)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (
            lambda m: m["transitions"][0].update(probability=0.9),
            "state 0, action 'left' sum to 0.9",
        ),
        (lambda m: m["transitions"][0].update(target=7), "state 7 is used but not listed"),
        (lambda m: m["transitions"][0].update(reward=float("nan")), "transitions.0.reward"),
        (lambda m: m["states"][1].update(id=5), "ids must run from 0 to 1"),
        (lambda m: m["start"].clear(), "start probabilities sum to 0"),
        (lambda m: m.update(version=2), "version"),
        (lambda m: m.update(format="other"), "format"),
        (
            lambda m: m["transitions"].append(
                {**m["transitions"][0], "target": 0, "probability": 0}
            ),
            "two transitions for one observation",
        ),
    ],
)
def test_an_invalid_file_is_rejected_with_the_cause(tmp_path, spoil, cause):
    document = make_documented_json()
    spoil(document)
    (tmp_path / "m.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=cause):
        Machine.load(tmp_path / "m.json")


@given(seed=st.integers(0, 999))
def test_saving_and_loading_changes_nothing(tmp_path_factory, seed):
    machine, path = make_random_machine(seed, 4, 2, 2, 0.2), tmp_path_factory.mktemp("m") / "m.json"
    machine.save(path)
    assert Machine.load(path) == machine


def test_minimising_folds_an_unrolled_cycle():
    unrolled = make_machine(*((s, None, "ab"[s % 2], 0, (s + 1) % 6, 1) for s in range(6)))
    assert len(minimise(unrolled).states) == 2


def test_graphs_are_compared_up_to_isomorphism():
    permuted = make_machine(
        (1, None, "0", 0, 1, 0.4), (1, None, "1", 0, 0, 0.6), (0, None, "1", 0, 1, 1)
    )
    assert is_isomorphic(permuted, build_true_machine(Even()), from_start=False)
    assert not is_isomorphic(permuted, build_true_machine(GoldenMean()), from_start=False)


def test_the_filter_recovers_after_an_impossible_step():
    state_filter = StateFilter(build_true_machine(Even()))
    zero, one = ("0", 0.0, False), ("1", 0.0, False)
    belief = state_filter.update(state_filter.update(state_filter.prior, None, zero), None, one)
    assert belief == {1: 1}
    assert state_filter.probability(belief, None, zero) == 0
    assert state_filter.update(belief, None, zero) == {0: 1}
    assert state_filter.update(belief, None, ("unheard of", 0.0, False)) == state_filter.prior


def test_the_public_api_is_small_and_needs_no_torch():
    code = "import sys; from unifilar import *; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
    public = [name for name in dir(unifilar) if not name.startswith("_")]
    classes = "Agent BlockMDP CausalFeatures CausalStates Generator InputError Learned"
    classes += " LogComparison Machine PolicyEvaluation Probe Representation Run"
    assert public == sorted([*unifilar.__all__, "rl"])
    functions = "bisimulation_distances compare distinguishing_experiment evaluate_policy"
    functions += " invariance learn misa probe rl run state_histories train"
    assert " ".join(public) == f"{classes} {functions}"
