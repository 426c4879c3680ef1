"""Policies from a log alone, and the returns that a log predicts for them."""

import json
import warnings
from functools import cache

import numpy as np
import pytest

import unifilar
from samples import collect_csv, get_warning_codes
from unifilar import InputError
from unifilar._core import run_stage
from unifilar._data import parse_reading_options, read_object
from unifilar._envs import KeyDoor
from unifilar._learning import LearningSettings
from unifilar._learning.input_data import read_data
from unifilar._learning.offline.cloning import revise_behaviour
from unifilar._learning.offline.evaluation import Evaluator
from unifilar._learning.offline.recommendation import make_clone
from unifilar._learning.offline.simulation import SavedPolicyPlayer
from unifilar._learning.offline.user_policies import adapt_user_policy
from unifilar._learning.pipeline import fit_log
from unifilar._machines import LoggedBehaviour, ModelPolicy, PolicyPlayer, plan_policies

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

WAIT, WORK = 0, 1


def make_log(choose, episodes, lengths=(20,), seed=0, *, measured=False, end=0.0):
    """Log a hidden state that flips at 10% of the steps, and is read correctly 80% of the time.

    Working earns 1 in state 1 and -1 in state 0, and waiting earns nothing. `choose` gets the
    readings and the actions so far, the state, and a random generator.
    """
    rng, rows = np.random.default_rng(seed), []

    def read(state):
        return float(state + 0.6 * rng.normal()) if measured else state ^ (rng.random() < 0.2)

    for episode in range(episodes):
        state, actions = int(rng.integers(2)), []
        seen = [read(state)]
        for _ in range(lengths[episode % len(lengths)]):
            actions.append(int(choose(seen, actions, state, rng)))
            reward, ends = actions[-1] * (2 * state - 1), rng.random() < end
            state ^= rng.random() < 0.1
            seen.append(read(state))
            rows.append((episode, seen[-2], actions[-1], reward, seen[-1], ends))
            if ends:
                break
    names = "episode", "observation", "action", "reward", "next_observation", "terminated"
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


def at_random(seen, actions, state, rng):
    return rng.integers(2)


def follow_reading(seen, actions, state, rng):
    return seen[-1] > 0.5


def drive(actor):
    """Return a rule that asks an actor. Working reveals the state through its reward."""
    rewards = []

    def choose(seen, actions, state, rng):
        action = int(actor.step(seen[-1], rewards[-1]) if actions else actor.begin(seen[-1]))
        rewards.append(action * (2 * state - 1))
        return action

    return choose


def learn(log, **options):
    with warnings.catch_warnings(action="ignore"):
        return unifilar.learn(log, learner="search", **options)


def make_evaluator(columns):
    log = read_object(columns, parse_reading_options({}), None)
    data, fit = run_stage(fit_log(log, LearningSettings(learner="search")))
    return Evaluator(log, data.symbolised.episodes, fit, fit.model, 0), fit


def evaluate(evaluator, policy):
    return evaluator.evaluate(adapt_user_policy(policy, evaluator.log), is_optimised=False)


@cache
def get_random_evaluator():
    return make_evaluator(make_log(at_random, 120))


def test_plan_from_random_play_beats_the_log_as_predicted():
    learned = learn(make_log(at_random, 120))
    policy, real = learned.result["policy"], make_log(drive(learned.actor()), 200, seed=1)
    low, high = policy["interval"]
    assert policy["offline"]["log_interval"][1] < low < real["reward"].sum() / 200 < high < 12
    assert policy["return"] is None
    assert not policy["offline"]["confounded"]
    texts = dict(learned.figures.select("name", "text").iter_rows())
    assert "95% interval" in texts["Predicted return"]
    assert "95% interval" in texts["The log's own return"]
    assert "saw no more than the log holds" in learned._repr_html_()


def test_exact_plan_in_a_maze_is_kept(tmp_path):
    (tmp_path / "log.csv").write_text(collect_csv(KeyDoor(map="KS.D"), 200, 30))
    learned = learn(tmp_path / "log.csv")
    policy, reward = learned.result["policy"], learned.result["plan"]["reward"]
    assert (policy["method"], policy["offline"]["support"]) == ("dijkstra", 1)
    assert [policy["estimate"], *policy["interval"]] == pytest.approx([reward] * 3)
    assert json.loads(learned._files["policy.json"])["version"] == 1


def count_readings(seen, actions, state, rng):
    since = max((t + 1 for t, action in enumerate(actions) if action), default=0)
    return sum(seen[since:]) >= 3


@pytest.mark.parametrize(
    ("rule", "options", "learning"),
    [
        (count_readings, {}, {}),
        (lambda seen, *_: len(seen) % 7 == 0 or seen[-3:] == [1, 0, 1], {}, {"hide_rewards": True}),
        (lambda seen, *_: sum(seen[-2:]) > 1.2, {"measured": True}, {}),
    ],
)
def test_deterministic_rule_is_cloned_and_saved(tmp_path, rule, options, learning):
    learn(make_log(rule, 60, **options), **learning).save(tmp_path)
    learned = unifilar.Learned.load(tmp_path)
    expected = make_log(rule, 10, seed=1, **options)
    played = make_log(drive(learned.actor()), 10, seed=1, **options)
    assert (played["action"] == expected["action"]).mean() > 0.98
    policy = learned.result["policy"]
    assert policy["method"] == learned.result["plan"]["method"] == "behaviour_cloning"
    assert policy["interval"][0] < policy["offline"]["log_return"] < policy["interval"][1]
    if options:
        with pytest.raises(InputError, match="no controller"):
            learned.controller()
    elif rule is count_readings:
        controller = learned.controller()
        imitated = make_log(drive(controller.actor()), 10, seed=1)
        assert (imitated["action"] == expected["action"]).mean() > 0.98
        assert "only imitates" in controller.summary
    learned.report(tmp_path / "report.html")
    assert "Predicted return" in (tmp_path / "report.html").read_text("utf-8")


def test_saved_policy_plays_as_it_was_simulated():
    evaluator, fit = get_random_evaluator()
    plan, log = plan_policies(fit.machine, fit.generator, 0.9)[0], evaluator.log
    counts = evaluator.simulator.state_counts.tolist()
    guard = revise_behaviour(evaluator.behaviour, state_counts=counts, hazard_limits=[2.5, 2.5])
    saved = plan.model_copy(update={"method": "supported_plan", "behaviour": guard})
    policy, rng = ModelPolicy.model_validate_json(saved.model_dump_json()), np.random.default_rng(0)
    simulated = SavedPolicyPlayer(policy, log, evaluator.simulator.filter)
    rollouts = evaluator.simulator.play(simulated, np.full(5, 30), rng)
    player, chosen = PolicyPlayer(policy, fit.model, rng), []
    for row in rollouts.rows:
        token = log.episodes.alphabet[log.episodes.tokens[row]]
        chosen += [] if token.is_start else [player.act()]
        assert token.is_start or token.action == chosen[-1]
        player.observe(token)
    # Random play passes over an action with a hazard of log 2, so a fourth time exceeds the limit.
    text = "".join("".join(chosen[first : first + 30]) + " " for first in range(0, 150, 30))
    assert ("000" in text, "0000" in text, "1111" in text) == (True, False, False)


def test_unsupported_action_is_replaced_by_the_behaviours():
    evaluator, fit = make_evaluator(make_log(follow_reading, 40))
    behaviour = revise_behaviour(
        evaluator.behaviour, state_counts=evaluator.simulator.state_counts.tolist(), min_count=5
    )
    size = len(fit.model.states)
    always = ModelPolicy(method="supported_plan", actions=["1"] * size, behaviour=behaviour)
    for policy in always, make_clone(always, behaviour):
        player = PolicyPlayer(policy, fit.model, np.random.default_rng(0))
        player.read(None, 0, 0.0)
        assert player.probabilities() == {"0": 1}
    unknown, own = (evaluate(evaluator, table) for table in ({"*": WORK}, {0: WAIT, 1: WORK}))
    assert "never shows" in unknown.obstacle
    assert (own.obstacle, unknown.thin > 0.2) == (None, True)
    with pytest.raises(ValueError, match="later splits"):
        LoggedBehaviour.model_validate(behaviour.model_dump() | {"leaf_counts": [[1, 1]]})


class RestAfterWork:
    """An actor that works on a good reading, unless it has just worked and so had a reward."""

    def begin(self, observation):
        return observation

    def step(self, observation, reward):
        return np.int64(0 if reward else observation)


def test_tables_functions_and_actors_are_evaluated():
    evaluator, _ = get_random_evaluator()
    # A good reading comes in half of the steps, and working on it earns 0.6.
    for policy in {"0": WAIT, 1.0: "1"}, lambda reading: reading:
        result = evaluate(evaluator, policy)
        assert 2 < result.low < 6 < result.high < 12
    result = evaluate(evaluator, {0: WAIT, "*": {WAIT: 0.5, WORK: 0.5}})
    assert 0 < result.low < 3 < result.high < 8
    real = make_log(drive(RestAfterWork()), 400, seed=1)["reward"].sum() / 400
    result = evaluate(evaluator, RestAfterWork())
    assert 0 < result.low < real < result.high < 8


@pytest.mark.parametrize(
    ("log", "steps"),
    [
        (lambda: make_log(at_random, 120, lengths=(5, 35)), 20),
        (lambda: make_log(at_random, 240, lengths=(12,), end=0.1), (1 - 0.9**12) / 0.1),
        (lambda: make_log(at_random, 1, lengths=(2_500,)), 2_500),
    ],
)
def test_estimate_is_over_an_episode_of_the_datas_length(log, steps):
    result = unifilar.evaluate_policy(log(), {0: WAIT, 1: WORK})
    low, high = result.interval
    assert result.log_interval[1] < low < 0.3 * steps < high < 0.7 * steps
    assert result.support > 0.8


@pytest.mark.parametrize(
    "log",
    [
        lambda: make_log(lambda *_: WORK, 10),
        lambda: make_log(at_random, 1, lengths=(60,)),
        lambda: make_log(at_random, 100, lengths=(1,)),
        lambda: make_log(at_random, 4, lengths=(15,), measured=True),
    ],
)
def test_scant_log_gives_no_narrow_estimate(log):
    policy = learn(log()).result["policy"]
    if policy["estimate"] is None:
        assert policy["offline"]["obstacle"]
    else:
        assert policy["interval"][1] - policy["interval"][0] > 0.2


def peek(seen, actions, state, rng):
    return state if rng.random() < 0.9 else rng.integers(2)


def test_confounded_log_gives_a_warning_and_no_estimate():
    learned = learn(make_log(peek, 100))
    policy = learned.result["policy"]
    assert "confounded" in get_warning_codes(learned)
    assert (policy["estimate"], policy["interval"], policy["offline"]["confounded"]) == (
        None,
        None,
        True,
    )
    assert dict(learned.figures.select("name", "text").iter_rows())["Predicted return"] == "Unknown"


@pytest.mark.parametrize(
    "rule",
    [
        lambda seen, actions, state, rng: seen[-1] if rng.random() < 0.7 else rng.integers(2),
        lambda seen, actions, state, rng: rng.random() < 0.1 + 0.25 * sum(seen[-3:]),
        lambda seen, actions, state, rng: rng.random() < 0.15 + 0.6 * sum(actions[-1:]),
    ],
)
def test_noisy_rule_on_the_history_is_not_called_confounded(rule):
    _, fit = get_random_evaluator()
    log = read_object(make_log(rule, 100), parse_reading_options({}), None)
    episodes = run_stage(read_data(log, LearningSettings())).symbolised.episodes
    assert not Evaluator(log, episodes, fit, fit.model, 0).is_confounded


def test_log_without_first_observations_is_not_called_confounded():
    def rule(seen, actions, state, rng):
        return seen[-1] if rng.random() < 0.97 else rng.integers(2)

    log = make_log(rule, 150)
    kept = {name: log[name] for name in ("episode", "action", "reward")}
    learned = learn(kept | {"observation": log["next_observation"]}, timing="after")
    assert not learned.result["policy"]["offline"]["confounded"]


def test_bad_policies_and_logs_are_refused():
    log, (evaluator, _) = make_log(at_random, 10), get_random_evaluator()
    for policy, message in (
        (3, "must be an actor"),
        ({"*": "jump"}, "'jump', which the log never shows"),
        ({"*": {WAIT: 0.5}}, "sum to 0.5"),
        ({"*": {WAIT: "half"}}, "from 0 to 1"),
    ):
        with pytest.raises(InputError, match=message):
            unifilar.evaluate_policy(log, policy)
    with pytest.raises(InputError, match="no action for 1"):
        evaluate(evaluator, {0: WAIT})
    with pytest.raises(InputError, match="'None', which the log never shows"):
        evaluate(evaluator, lambda reading: None)
    with pytest.raises(InputError, match="no actions"):
        unifilar.evaluate_policy(list("ab" * 100), {"*": WAIT})
    with pytest.raises(InputError, match="no rewards"):
        unifilar.evaluate_policy(log, {"*": WAIT}, reward="none")
    with pytest.raises(InputError, match="not one"):
        unifilar.evaluate_policy(None, {"*": WAIT})
