"""Plans, actors, distances and exports of generators that emit measurements."""

import networkx as nx
import numpy as np
import polars as pl
import pytest
from gymnasium.wrappers import TimeLimit
from scipy.stats import lognorm, norm, t

import unifilar
from measured_models import MeasuredEnv, build_measured, build_measured_tiger
from unifilar._api.actors import EnvironmentFilter, PolicyActor
from unifilar._envs.discrete.key_door import KeyDoorEnv
from unifilar._machines import (
    PolicyPlayer,
    discretise_emissions,
    plan_generator_policy,
    plan_hidden_route,
)
from unifilar_cli.export import export

TIGER = build_measured_tiger()
STAY = [(0, None, 0.0, 0, 1.0), (1, None, 0.0, 1, 1.0)]


def play(actor, env, seed, convert=lambda action: action):
    """Return the actions and the return of one episode."""
    actions, total = [convert(actor.begin(env.reset(seed=seed)[0]))], 0
    while True:
        observation, reward, terminated, truncated, _ = env.step(actions[-1])
        total += reward
        if terminated or truncated:
            return actions, total
        actions.append(convert(actor.step(observation, reward)))


def test_the_policy_gathers_evidence_and_earns_about_its_value():
    policy, env = plan_generator_policy(TIGER, 0.999), TimeLimit(MeasuredEnv(TIGER), 100)
    actor = PolicyActor(PolicyPlayer(policy, TIGER, np.random.default_rng(0)), env)
    returns = [play(actor, env, seed)[1] for seed in range(300)]
    # A blind policy loses 45 by opening a door, and 100 by listening until the time limit.
    assert 0 < policy.value < 10
    assert np.mean(returns) == pytest.approx(policy.value, abs=3 * np.std(returns) / 300**0.5)
    plain = PolicyActor(PolicyPlayer(policy, TIGER, np.random.default_rng(0)), None)
    assert all(play(plain, env, seed, int) == play(actor, env, seed) for seed in range(10))


def test_an_environments_filter_is_bayes_rule_on_the_raw_readings():
    tracker, readings = EnvironmentFilter(TIGER, MeasuredEnv(TIGER)), [0.3, 1.2, -0.4]
    tracker.begin(np.float32(readings[:1]))
    for reading in readings[1:]:
        tracker.step("0", np.float32([reading]), -1.0, False)
    assert tracker.belief[1] == pytest.approx(1 / (1 + np.exp(-sum(readings))), abs=1e-4)
    assert not tracker.surprised
    tracker.step("0", np.float32([0]), 7.0, False)
    assert tracker.surprised


def test_an_environment_with_other_measurements_is_refused():
    wide = build_measured([[0, 0]], 1, [(0, action, 0.0, 0, 1.0) for action in "012"], {0: 1})
    with pytest.raises(unifilar.InputError, match="hold 1 measurements each, but these hold 2"):
        EnvironmentFilter(TIGER, MeasuredEnv(wide)).begin(np.zeros(2, np.float32))


def test_a_plan_listens_unless_it_starts_in_a_known_state():
    plan = plan_hidden_route(TIGER, None, 0.99)
    assert set(plan.actions[:-1]) == {"0"}
    assert (plan.actions[-1], plan.probability) == ("2", 1)
    assert plan.steps[0].observation == "x = -0.5 ± 1.0"
    assert plan.hidden_states == [0] * len(plan.actions)
    assert plan_hidden_route(TIGER, 1, 0.99).actions == ["1"]


def with_components(model, **changes):
    """Return a copy whose two components have these fields. Each value is a pair."""
    content = model.model_dump()
    for name, values in changes.items():
        for component, value in zip(content["emissions"]["components"], values, strict=True):
            component[name] = value
    return unifilar.Generator(**content)


def build_pair(means=(0, 0), **emissions):
    return build_measured([[mean] for mean in means], 1, STAY, {0: 0.5, 1: 0.5}, **emissions)


def build_categorical_pair(layout):
    column = build_pair().emissions.layout.columns[0].model_dump() | layout.pop("column", {})
    logits = np.log([[[0.9], [0.1]], [[0.3], [0.7]]]).tolist()
    return build_pair(layout={"columns": [column]} | layout, logits=[logits])


# Gaussians with the scales 1 and 2 have equal densities at this distance from their mean.
CROSSING = (8 * np.log(2) / 3) ** 0.5
AUTOREGRESSIONS = [[[0, 0.9, 0, 0, 0, 0, 0]], [[1, 0.9, 0, 0, 0, 0, 0]]]


@pytest.mark.parametrize(
    ("model", "total_variation"),
    [
        (build_pair(), 0),
        (build_pair((0, 1)), 2 * norm.cdf(0.5) - 1),
        (build_pair((0, 2), degrees_of_freedom=3), 2 * t.cdf(1, 3) - 1),
        (
            with_components(build_pair(), scales=([1], [2]), level_scales=([1], [2])),
            2 * (norm.cdf(CROSSING) - norm.cdf(CROSSING / 2)),
        ),
        (with_components(build_pair((0, 10)), coefficients=AUTOREGRESSIONS), 2 * norm.cdf(0.5) - 1),
        (build_categorical_pair({"parts": [{"name": "door", "symbols": ["a", "b"]}]}), 0.6),
        (build_categorical_pair({"column": {"atoms": [5]}}), 0.6),
    ],
    ids=["equal", "means", "heavy tails", "scales", "autoregression", "symbols", "atoms"],
)
def test_the_predictive_distance_is_near_the_total_variation(model, total_variation):
    distance = unifilar.bisimulation_distances(model, 0, metric="predictive")[0, 1]
    assert distance == pytest.approx(total_variation, rel=0.08)


def test_discretising_keeps_the_hidden_chain():
    steps = [(0, "0", 1.0, 0, 1 - 1e-6), (0, "0", -1e7, 1, 1e-6), (1, "0", 0.0, 1, 1.0)]
    discrete = discretise_emissions(build_measured([[0], [1]], 1, steps, {0: 1}))
    rows = unifilar.Generator.model_validate_json(discrete.model_dump_json()).transitions
    assert sum(x.probability * x.reward for x in rows if x.source == 0) == pytest.approx(-9)


def test_drawings_name_states_by_readings_and_keep_rare_switches():
    steps = [(0, 0, 0.99899), (0, 1, 0.001), (0, 2, 0.00001), (1, 1, 0.5), (1, 2, 0.5), (2, 0, 1)]
    steps = [(source, None, 0.0, target, p) for source, target, p in steps]
    model = build_measured([[20], [35], [50]], 2.5, steps, {0: 1}, names=('<b>"°C"\x01',))
    dot = model.export("dot")
    assert r'label="1\n<b>\"°C\"\\x01 = 35.0 ± 2.5"' in dot
    assert '0 -> 1 [label="0.001"]' in dot
    assert "0 -> 2" not in dot
    assert "leaves out 1 transition of" in dot
    assert "0 -> 2" in model.export("dot", share=1)
    assert "±" not in model.export("dot", names=False)
    graph = nx.parse_graphml(model.export("graphml"))
    assert graph.nodes["2"]["readings"] == r'<b>"°C"\x01 = 50.0 ± 2.5'
    assert len(graph.edges) == len(model.to_networkx().edges) == 5
    for text in (model.export("svg"), model.export("mermaid"), model._repr_html_()):
        assert "35.0" in text
        assert "<b>" not in text
    assert r"35.0 $\pm$ 2.5" in model.export("tikz")
    assert unifilar.state_histories(model)["name"][1].endswith("35.0 ± 2.5")


def test_a_transformed_measurement_is_named_in_its_own_units():
    column = build_pair().emissions.layout.columns[0].model_dump() | {"centre": 10, "power": 0}
    model = build_measured([[0], [10]], 5, STAY, {0: 1}, layout={"columns": [column]})
    # The logarithm of the measurement has the standard deviation 0.5.
    expected = lognorm(0.5, scale=10)
    assert f"x = {expected.mean():.1f} ± {expected.std():.1f}" in model.export("dot")


def test_solver_formats_carry_readings_and_say_that_they_approximate(tmp_path):
    for name in ("pomdp", "prism"):
        first, *rest = TIGER.export(name).splitlines()
        assert "This is an approximation." in first
        assert sum("reading " in line for line in rest) > 10
    TIGER.export(path := tmp_path / "tiger.pomdp")
    assert unifilar._data.read_object(path, unifilar._data.ReadingOptions(), None).num_states < 10


def test_the_command_writes_the_distances_between_hidden_states(tmp_path):
    build_pair((0, 1)).save(source := tmp_path / "generator.json")
    export(source, tmp_path / "out.csv", 0, None, None, "predictive")
    table = pl.read_csv(tmp_path / "out.csv")
    assert table.columns[0] == "state (approximate)"
    assert table["1"].max() == pytest.approx(0.38, abs=0.03)


def test_a_generator_of_measurements_is_refused_as_a_source(tmp_path):
    TIGER.save(path := tmp_path / "generator.json")
    for source in (TIGER, path):
        with pytest.raises(unifilar.InputError, match="cannot serve as an environment"):
            unifilar.learn(source, learner="search")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_run_plans_on_noisy_coordinates_and_scores_the_hidden_states():
    maze = {"map": "KS.D", "view": "coordinates", "noise": 0.4}
    collection, env = {"steps": 3_000, "max_steps": 20}, KeyDoorEnv(**maze)
    spec = {"learner": "search", "collection": collection, "analysis": {"evaluation_episodes": 20}}
    learned = unifilar.run(spec | {"environment": maze | {"kind": "key-door"}}).product
    result = learned.result
    assert learned.model.emissions is not None
    assert result["policy"]["method"] == "point_based"
    assert result["plan"]["actions"] == ["left", "right", "right", "right"]
    assert len(set(result["plan"]["hidden_states"])) == 4
    assert max(result["plan"]["states"]) < len(learned.machine.states)
    assert result["truth"]["generator_agreement"] > 0.98
    assert play(learned.actor(env), env, 0)[1] == pytest.approx(result["plan"]["reward"])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_log_keeps_the_machines_policy_if_the_reward_depends_on_a_drifting_level():
    rng, level, rows = np.random.default_rng(0), 0.0, []
    for action in rng.choice(["buy", "sell"], 3_000).tolist():
        reward = float((level > 0) == (action == "sell"))
        level = 0.95 * level + rng.normal()
        rows.append((action, level, reward))
    log = pl.DataFrame(rows, ["action", "price", "reward"], orient="row")
    learned = unifilar.learn(log, observation="price", timing="after", learner="search", states=1)
    assert learned.model.emissions is not None
    assert learned.result["policy"]["method"] == "value_iteration"
    actor, level, rewards = learned.actor(), 0.0, []
    action = actor.begin()
    for _ in range(300):
        rewards.append(float((level > 0) == (action == "sell")))
        action = actor.step([level := 0.95 * level + rng.normal()], rewards[-1])
    assert np.mean(rewards) > 0.8
