"""The recommended model, the recommended policy, and the verdict's outcome."""

import json
import warnings

import gymnasium
import numpy as np
import polars as pl
import pytest

import unifilar
import worlds
from samples import build_true_machine, get_warning_codes, learn_by_search, make_machine
from unifilar._core import limits
from unifilar._data import RARE_SYMBOL, RawEpisodes
from unifilar._envs.discrete.key_door import KeyDoor
from unifilar._envs.discrete.processes import Even, GoldenMean
from unifilar._learning import Result
from unifilar._machines import plan_machine_policies, plan_route

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def to_raw_episodes(episodes):
    return RawEpisodes(list(episodes), starts_midway=episodes.starts_midway)


def get_held_out_losses(learned):
    held_out = learned.result["verdict"]["held_out"]
    baselines = {baseline["name"]: baseline["loss"] for baseline in held_out["rivals"]}
    return baselines | {"machine": held_out["machine"]}


def run_search(environment, **fields):
    return unifilar.run({"environment": environment, "learner": "search", **fields}).product


class Tiger(gymnasium.Env):
    """An episode ends when a door is opened. Listening is wrong three times in ten."""

    observation_space, action_space = gymnasium.spaces.Discrete(3), gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = int(self.np_random.integers(2))
        return 2, {}

    def step(self, action):
        if action == 2:
            return self.side ^ int(self.np_random.random() < 0.3), -0.1, False, False, {}
        return 2, -20.0 if action == self.side else 5.0, True, False, {}


class Lottery(gymnasium.Env):
    """Every action gives a reward of 1 with probability 0.5, so no policy beats any other."""

    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, float(self.np_random.random() < 0.5), False, False, {}


@pytest.fixture(scope="module")
def tiger():
    return unifilar.learn(Tiger(), learner="search", steps=30_000, max_steps=30)


@pytest.fixture(scope="module")
def many_events():
    return learn_by_search(worlds.sparse_chain(300, seed=1).sample(8_000, 20))


@pytest.mark.parametrize("spec", [Even(), GoldenMean()])
@pytest.mark.parametrize("seed", range(3))
def test_finite_process_gets_its_machine_and_a_reliable_verdict(spec, seed):
    learned = learn_by_search(
        worlds.world_from_machine(build_true_machine(spec)).sample(3_000, seed=seed)
    )
    assert learned.model is learned.machine
    assert learned.outcome == learned.result["verdict"]["outcome"] == "reliable"


def test_large_alphabet_gets_a_generator_that_matches_the_baselines(many_events):
    losses, advice = get_held_out_losses(many_events), many_events.result["verdict"]["advice"]
    assert many_events.model is many_events.generator
    assert losses["generator"] <= min(losses["markov_chain"], losses["context_tree"]) + 0.005
    assert advice["gain"] == pytest.approx(losses["machine"] - losses["generator"])
    assert advice["steps"] == many_events.result["verdict"]["held_out"]["steps"]
    assert advice["hidden_states"] == len(many_events.model.states)
    fresh = to_raw_episodes(worlds.sparse_chain(300, seed=1).sample(2_000, 20, seed=9))
    assert many_events.model.score(fresh).explained_loss < 2.35
    assert many_events.outcome == "approximation"


def test_backoff_generator_samples_predicts_and_keeps_its_false_alarm_rate(many_events):
    model, world = many_events.model, worlds.sparse_chain(300, seed=1)
    assert any(state.backoff for state in model.states)
    prediction = model.predict(["e0"])
    assert prediction["probability"].sum() == pytest.approx(1)
    assert set(prediction["observation"][:4]) == {
        observed for _, observed, _, _ in world.rows[0, None]
    }
    sample = model.sample(3_000).drop("state")
    assert 1.9 < model.score(sample).loss < 2.6
    verdicts = model.label(
        to_raw_episodes(world.sample(8_000, 20, seed=5)), by="episode", false_alarms=0.02
    )
    assert verdicts["anomalous"].mean() < 0.05
    assert model.label([["e0", "e0", "e0", "e0"]], by="episode", false_alarms=0.2)["anomalous"][0]


@pytest.mark.slow
def test_hundred_actions_with_fifty_observations_are_learned():
    rng = np.random.default_rng(0)
    actions = rng.integers(100, size=40_000)
    observed = np.where(rng.random(40_000) < 0.5, actions % 50, rng.integers(50, size=40_000))
    log = pl.DataFrame({"action": [f"a{x}" for x in actions], "obs": [f"o{x}" for x in observed]})
    model = unifilar.learn(log[:35_000], learner="search", timing="after").model
    entropy = -0.51 * np.log2(0.51) - 0.49 * np.log2(0.01)
    assert model.score(log[35_000:]).smoothed_loss < entropy + 0.2


def test_rare_observations_are_pooled_in_training_and_in_new_logs(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ALPHABET", 30)
    events = [x for number in range(900) for x in ("open", "read", f"id{number % 60}")]
    learned = unifilar.learn(events, learner="search")
    assert "pooled_symbols" in get_warning_codes(learned)
    assert RARE_SYMBOL in {t.observation for t in learned.model.transitions}
    assert learned.model.score(events[:300]).unexplained == 0
    assert learned.model.score([*events[:299], "new"]).unseen == ["new"]
    with pytest.raises(unifilar.InputError, match="900 observations"):
        unifilar.learn([f"id{number}" for number in range(900)], learner="search")


def test_true_state_accuracy_uses_the_recommended_model():
    rng, state, rows = np.random.default_rng(0), 0, []
    for _ in range(12_000):
        state = int(rng.random() < (0.9 if state else 0.02))
        rows.append(("ab"[state ^ int(rng.random() < 0.2)], f"s{state}"))
    log = pl.DataFrame(rows, ["obs", "regime"], orient="row")
    learned = unifilar.learn(log, learner="search", true_state="regime")
    score = learned.result["true_states"]
    assert score["model"] == "generator"
    assert score["majority"] == pytest.approx((log["regime"][-1_200:] == "s0").mean())
    assert score["agreement"] > score["majority"] + 0.03


def test_recommended_tiger_policy_is_the_best_and_listens_first(tiger):
    result = tiger.result
    policy, returns = result["policy"], result["returns"]
    assert policy["return"] == returns[policy["method"]] > 0 > returns["random"]
    assert returns["dijkstra"] < 0
    assert policy["interval"][0] < policy["estimate"] < policy["interval"][1]
    assert result["plan"]["method"] == policy["method"]
    assert result["plan"]["actions"][:2] == ["2", "2"]
    assert result["plan"]["probability"] == pytest.approx(
        np.prod([step["probability"] for step in result["plan"]["steps"]])
    )
    assert tiger.outcome != "failed"


@pytest.mark.parametrize("with_environment", [True, False])
def test_actor_of_a_saved_run_achieves_the_reported_return(tiger, tmp_path, with_environment):
    tiger.save(tmp_path)
    env, totals = Tiger(), []
    actor = unifilar.Learned.load(tmp_path).actor(env if with_environment else None)
    with pytest.raises(unifilar.InputError, match="call begin"):
        actor.step(0, 0.0)
    for seed in range(400):
        action, total = actor.begin(env.reset(seed=seed)[0]), 0.0
        for _ in range(30):
            observation, reward, terminated, *_ = env.step(int(action))
            total += reward
            if terminated:
                break
            action = actor.step(observation, reward)
        totals.append(total)
    assert np.mean(totals) == pytest.approx(tiger.result["policy"]["return"], abs=1.5)
    assert np.mean(totals) > 1


def test_wrapper_observes_the_belief_of_an_hmm():
    rows = {
        (side, "2"): [(0.7, str(side), -0.1, side), (0.3, str(1 - side), -0.1, side)]
        for side in (0, 1)
    }
    world = worlds.World(2, ["2"], rows, [(0.5, "2", 0), (0.5, "2", 1)])
    env = unifilar.CausalStates(Tiger(), unifilar.Generator.model_validate(world.to_json()))
    assert env.reset(seed=0)[0].tolist() == [0.5, 0.5]
    belief, *_, info = env.step(2)
    assert belief in env.observation_space
    assert belief[info["causal_state"]] == pytest.approx(0.7)


def test_dijkstra_is_the_default_only_if_deterministic_and_optimal():
    maze = build_true_machine(KeyDoor())
    assert plan_route(maze, None, None, None, 0.99).method == "dijkstra"
    assert (
        plan_route(build_true_machine(KeyDoor(slip=0.1)), None, None, None, 0.99).method
        == "value_iteration"
    )
    toll = make_machine(
        (0, "toll", "x", -50, 1, 1), (1, "toll", "y", 10, None, 1), (0, "free", "z", 1, None, 1)
    )
    methods = [policy.method for policy in plan_machine_policies(toll, 0.99)]
    assert methods == ["value_iteration", "dijkstra"]
    assert plan_route(toll, None, None, None, 0.99).actions == ["free"]


@pytest.mark.parametrize("method", ["dijkstra", "value_iteration"])
def test_plan_in_a_slippery_maze_assumes_no_slip(method):
    plan = plan_route(build_true_machine(KeyDoor(slip=0.1)), method, None, None, 0.99)
    assert (
        plan.actions
        == plan_route(build_true_machine(KeyDoor()), "dijkstra", None, None, 0.99).actions
    )
    assert min(step.probability for step in plan.steps) > 0.89


def test_plan_ignores_an_improbable_jackpot():
    machine = make_machine(
        (0, "go", "x", 0, 1, 0.999),
        (0, "go", "jackpot", 5, None, 0.001),
        (1, "go", "y", 1, None, 1),
    )
    plan = plan_route(machine, "value_iteration", None, None, 0.99)
    assert (plan.reward, plan.probability) == (1, 0.999)


def test_policy_from_a_log_has_no_measured_return():
    learned = learn_by_search(worlds.key_door(map="K.S.D").sample(8_000, 40))
    policy = learned.result["policy"]
    assert (policy["method"], policy["model"]) == ("dijkstra", "machine")
    assert (policy["return"], policy["discounted_return"]) == (None, None)
    assert policy["estimate"] == pytest.approx(learned.result["plan"]["reward"])
    assert policy["lower_bound"] == pytest.approx(policy["upper_bound"])
    assert learned.result["plan"]["actions"] == ["left"] * 2 + ["right"] * 4


@pytest.mark.parametrize("seed", range(3))
def test_policy_no_better_than_random_fails_the_verdict(seed):
    learned = unifilar.learn(Lottery(), learner="search", steps=2_000, max_steps=5, seed=seed)
    assert learned.result["verdict"]["warnings"][0]["code"] == "no_better_than_random"
    assert learned.outcome == "failed"


def test_policy_far_below_its_predicted_return_fails_the_verdict():
    maze = {"kind": "key-door", "layout": 2, "view": "walls", "slip": 0.1}
    result = unifilar.run({"environment": maze, "learner": "search"}).result
    # The machine forgets the key, so its policy fetches that for ever and never leaves.
    assert result["policy"]["return"] == pytest.approx(-9.4)
    assert result["verdict"]["outcome"] == "failed"
    assert "The model predicts" in result["verdict"]["warnings"][0]["message"]


def test_model_that_ignores_the_observations_fails_the_verdict(tmp_path):
    # There are too many sensors for a model of the measurements, and they form no clusters.
    readings = np.random.default_rng(0).normal(size=(300, 130))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        learned = unifilar.learn(readings, learner="search")
    assert learned.outcome == "failed"
    assert str(caught[0].message).startswith("The model ignores the observations")
    learned.report(tmp_path / "report.html")
    assert "<p>Failed: the model ignores" in (tmp_path / "report.html").read_text()


def test_stored_result_without_a_policy_gets_its_best_method(tiger):
    old = {name: value for name, value in tiger.result.items() if name != "policy"}
    old["returns"] = {"dijkstra": -4.0, "value_iteration": 2.0, "random": 3.0}
    policy = json.loads(Result.model_validate(old).model_dump_json())["policy"]
    assert (policy["method"], policy["return"]) == ("value_iteration", 2.0)


@pytest.mark.slow
def test_tiger_preset_listens_before_it_opens_a_door():
    result = run_search({"kind": "tiger"}).result
    assert result["policy"]["return"] > 50
    assert result["plan"]["actions"][:2] == ["listen", "listen"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sepsis.xes.gz", "receipt.xes.gz"])
def test_real_event_logs_get_a_generator_that_beats_the_machine(corpus, name):
    learned = unifilar.learn(corpus / "logs" / name, learner="search")
    losses = get_held_out_losses(learned)
    assert learned.model is learned.generator
    assert losses["generator"] <= min(losses.values()) + 0.005
