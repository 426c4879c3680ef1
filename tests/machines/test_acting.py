"""Playing saved policies: recovery from unexplained steps, and rewards that are hidden."""

import json

import numpy as np
import pytest

import unifilar
from measured_models import build_measured, build_measured_tiger
from samples import make_machine
from unifilar._api.actors import PolicyActor
from unifilar._machines import (
    ModelPolicy,
    PolicyPlayer,
    bound_return,
    most_likely_plan,
    plan_generator_policy,
    plan_policies,
)

# A cue is followed by a corridor of any length, and then by a junction where the cue is needed.
CUED = make_machine(
    *((0, "go", cue, 0, state, 0.5) for state, cue in ((1, "red"), (2, "green"))),
    *((state, "go", "corridor", 0, state, 0.5) for state in (1, 2)),
    *((state, "go", "junction", 0, state + 2, 0.5) for state in (1, 2)),
    *((state, turn, "corridor", 0, state, 1) for state in (1, 2) for turn in ("left", "right")),
    *((3, "left", "end", 1, None, 1), (3, "right", "end", -1, None, 1)),
    *((4, "left", "end", -1, None, 1), (4, "right", "end", 1, None, 1)),
)
# One of two arms pays, and only the reward of a pull shows which. Asking shows it too, at a cost.
BANDIT = make_machine(
    *(
        (0, arm, "pulled", float(arm == best), s, 0.5)
        for arm in "ab"
        for s, best in enumerate("ab", 1)
    ),
    *((0, "ask", best, -1, state, 0.5) for state, best in enumerate("ab", 1)),
    *(
        (s, arm, "pulled", float(arm == best), s, 1)
        for arm in "ab"
        for s, best in enumerate("ab", 1)
    ),
    *((state, "ask", best, -1, state, 1) for state, best in enumerate("ab", 1)),
)


def make_actor(model, policy=None):
    policy = policy or plan_policies(model, None, 0.9)[0]
    saved = ModelPolicy.model_validate_json(policy.model_dump_json())
    return PolicyActor(PolicyPlayer(saved, model, np.random.default_rng(0)), None)


@pytest.mark.parametrize(("cue", "turn"), [("red", "left"), ("green", "right")])
@pytest.mark.parametrize(
    ("observation", "reward", "flag"),
    [
        ("smoke", 0, "unseen observation"),
        (None, 0, "unseen observation"),
        ("corridor", 0.25, "unseen reward"),
        ("corridor", float("nan"), "unseen reward"),
        ("end", 0, "ruled out"),
    ],
)
def test_an_unexplained_step_is_flagged_and_erases_no_memory(cue, turn, observation, reward, flag):
    actor = make_actor(CUED)
    actor.begin()
    actor.step(cue, 0)
    assert actor.flags == ()
    actor.step(observation, reward)
    assert actor.flags == (flag,)
    while actor.step("corridor", 0) != "go":
        pass
    assert actor.step("junction", 0) == turn
    assert actor.flag_counts[flag] == 1


def test_the_recent_steps_replace_a_belief_that_was_wrong():
    actor = make_actor(BANDIT)
    first = actor.begin()
    assert actor.step("pulled", 1) == first
    # The arms are swapped, which the model rules out.
    assert actor.step("pulled", 0) not in (first, "ask")
    assert actor.flags == ("ruled out",)
    actor.step("pulled", 1)
    assert (actor.flags, list(actor.belief.values())) == ((), [1])


def test_a_policy_whose_step_keeps_failing_tries_other_actions():
    door = make_machine((0, "push", "open", 1, None, 1), (0, "pull", "shut", 0, 0, 1))
    actor = make_actor(door)
    actions = [actor.begin(), *(actor.step("shut", 0) for _ in range(20))]
    assert actions[:3] == ["push"] * 3
    assert "pull" in actions
    assert actor.flag_counts["random action"] > 0


def test_a_state_without_an_action_gets_a_random_one_and_is_left_again():
    trap = make_machine(
        (0, "a", "home", 1, 0, 0.9), (0, "a", "away", 0, 1, 0.1), (0, "b", "home", 0, 0, 1)
    )
    actor = make_actor(trap)
    actor.begin()
    assert actor.step("away", 0) in ("a", "b")
    assert actor.flags == ("random action",)
    assert (actor.step("home", 0), actor.belief) == ("a", {0: 1})


def test_a_generator_of_measurements_keeps_its_evidence_after_an_unseen_reward():
    tiger = build_measured_tiger()
    policy = ModelPolicy(method="point_based", actions=["0"], vectors=[[0, 0]])
    actor = make_actor(tiger, policy)
    actor.begin([1.0])
    actor.step([0.5], 7)
    assert actor.flags == ("unseen reward",)
    for reading in (None, [1e6]):
        actor.step(reading, -1)
        assert actor.flags == ("unseen observation",)
    assert actor.belief[1] == pytest.approx(1 / (1 + np.exp(-1.5)), abs=1e-3)


def test_a_policy_that_cannot_see_rewards_pays_for_the_information():
    seeing, (blind,) = (
        plan_policies(BANDIT, None, 0.9),
        plan_policies(BANDIT, None, 0.9, hide_rewards=True),
    )
    assert bound_return(seeing[0], BANDIT, 0.9) == pytest.approx((9.5, 9.5))
    lower, upper = bound_return(blind, BANDIT, 0.9)
    assert lower == pytest.approx(8, abs=0.02)
    assert upper >= 8 - 1e-6
    assert most_likely_plan(blind, BANDIT).actions[0] == "ask"
    actor = make_actor(BANDIT, blind)
    assert [actor.begin(), actor.step("b"), actor.step("pulled", 0)] == ["ask", "b", "b"]
    assert not actor.flag_counts
    actor = make_actor(BANDIT)
    actor.begin()
    with pytest.raises(unifilar.InputError, match="needs the reward"):
        actor.step("pulled")
    versions = [json.loads(x.model_dump_json())["version"] for x in (seeing[0], blind)]
    assert versions == [1, 2]


def test_policies_on_states_remain_if_the_state_does_not_depend_on_rewards():
    policies = plan_policies(CUED, None, 0.9, hide_rewards=True)
    assert {policy.method for policy in policies} == {"value_iteration", "dijkstra"}
    actor = make_actor(CUED, policies[0])
    assert [actor.begin(), actor.step("green"), actor.step("junction")] == ["go", "go", "right"]


def test_a_filter_marginalises_over_hidden_rewards():
    tracker = BANDIT.filter(hide_rewards=True)
    assert tracker.step("pulled", action="a", reward=1).probability == pytest.approx(1)
    assert tracker.belief == {1: 0.5, 2: 0.5}
    assert tracker.step("b", action="ask").probability == pytest.approx(0.5)
    assert (tracker.belief, tracker.anomalous) == ({2: 1}, False)


def test_hidden_rewards_do_not_move_the_belief_of_a_generator_of_measurements():
    steps = [(s, str(arm), float(arm == s), s, 1.0) for s, arm in np.ndindex(2, 2)]
    model = build_measured([[-0.5], [0.5]], 1.0, steps, {0: 0.5, 1: 0.5})
    policy = plan_generator_policy(model, 0.5, hide_rewards=True)
    actor, tracker = make_actor(model, policy), model.filter(hide_rewards=True)
    tracker.start([0.2])
    tracker.step([-0.6], action=actor.begin([0.2]), reward=1)
    assert actor.step([-0.6], 1) == "0"
    expected = pytest.approx(1 / (1 + np.exp(0.4)), abs=1e-3)
    assert (actor.belief[1], tracker.belief[1]) == (expected, expected)


@pytest.fixture(scope="module")
def blind_run(tmp_path_factory):
    folder, options = tmp_path_factory.mktemp("run"), {"episodes": 200, "max_steps": 20}
    learned = unifilar.learn(BANDIT, learner="search", discount=0.9, hide_rewards=True, **options)
    learned.save(folder)
    return folder


def test_a_run_with_hidden_rewards_evaluates_and_saves_a_policy_that_ignores_them(blind_run):
    learned = unifilar.Learned.load(blind_run)
    result, actor = learned.result, learned.actor()
    # A policy that saw the rewards would earn 19.5.
    assert (result["policy"]["return"], result["policy"]["hides_rewards"]) == (18, True)
    assert result["policy"]["lower_bound"] == pytest.approx(8, abs=0.1)
    assert result["returns"]["value_iteration"] is None
    assert "rewards are hidden" in result["omitted"]["value_iteration"]
    assert [actor.begin(), actor.step("a"), actor.step("pulled")] == ["ask", "a", "a"]
    assert "Planning on the machine's beliefs" in learned.figures["text"]
