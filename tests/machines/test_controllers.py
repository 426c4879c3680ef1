"""The reduction of a policy to a finite-state controller, and its value, play and export."""

import json
from collections import Counter
from itertools import islice

import networkx as nx
import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit

import unifilar
from measured_models import MeasuredEnv, build_measured_tiger
from samples import build_true_machine, make_machine, make_random_machine
from unifilar._api.actors import PolicyActor
from unifilar._envs import GymEnv, KeyDoor, Tiger, play_policy
from unifilar._machines import (
    ModelPolicy,
    build_policy_graph,
    export_controller,
    list_drawn_edges,
    make_controller_player,
    plan_generator_policy,
    plan_policies,
)
from unifilar._machines.planners.controllers import evaluation
from unifilar_cli.export import write_controller
from worlds import World

SIDES = "left", "right"
TIGER = unifilar.Generator(
    **World(
        2,
        ["listen", *SIDES],
        {(s, "listen"): [(0.85, SIDES[s], -1, s), (0.15, SIDES[1 - s], -1, s)] for s in (0, 1)}
        | {
            (s, door): [(0.5, "reset", -100 if door == SIDES[s] else 10, to) for to in (0, 1)]
            for s in (0, 1)
            for door in SIDES
        },
        [(0.5, None, 0), (0.5, None, 1)],
    ).to_json()
)


@pytest.fixture(scope="module")
def tiger():
    return build_policy_graph(plan_generator_policy(TIGER, 0.95), TIGER, 0.95, 30)


def solve_densely(graph, model):
    """Return a controller's value from its edges, by a method that shares no code with ours."""
    size = len(model.states)
    targets = {(x.source, x.observation, x.reward): x.target for x in graph.edges}
    system, rewards = np.eye(len(graph.nodes) * size), np.zeros(len(graph.nodes) * size)
    for index, node in enumerate(graph.nodes):
        for t in (t for t in model.transitions if t.action == node.action):
            rewards[index * size + t.source] += t.probability * t.reward
            if t.target is not None:
                following = targets[index, t.observation, None if graph.hides_rewards else t.reward]
                system[index * size + t.source, following * size + t.target] -= (
                    graph.discount * t.probability
                )
    values = np.linalg.solve(system, rewards).reshape(-1, size)
    return sum(
        x.probability * values[targets[None, x.observation, None], x.state] for x in model.start
    )


def test_the_tiger_has_its_known_controller(tiger):
    assert Counter(node.action for node in tiger.nodes) == {"listen": 3, "left": 1, "right": 1}
    assert tiger.value == pytest.approx(19.371, abs=1e-3)
    assert tiger.value == pytest.approx(solve_densely(tiger, TIGER))
    labels = Counter(label for edge in list_drawn_edges(tiger) for label in edge.labels)
    assert labels == {"left": 3, "right": 3, "reset": 2, "": 1}


def test_a_controller_plays_on_through_steps_that_it_has_no_edge_for(tiger):
    actor = PolicyActor(make_controller_player(tiger, TIGER, np.random.default_rng(0)), None)
    assert [actor.begin(), actor.step("left", -1), actor.step("left", -2)] == [
        "listen",
        "listen",
        "right",
    ]
    assert actor.flags == ("unseen reward",)
    assert (actor.step("roar", 10), actor.belief) == ("listen", {0: 1})
    assert actor.flags == ("unseen observation",)


@pytest.mark.parametrize("is_factorised", [True, False])
@pytest.mark.parametrize("max_nodes", [1, 4, 30])
def test_the_value_is_exact_at_any_size(max_nodes, is_factorised, monkeypatch):
    monkeypatch.setattr(evaluation, "_MAX_FACTORISED_SIZE", 500 * is_factorised)
    machine = make_random_machine(0, 12, 3, 3, ending=0.05)
    policy = plan_policies(machine, None, 0.95)[0]
    graph = build_policy_graph(policy, machine, 0.95, max_nodes)
    assert len(graph.nodes) <= max_nodes
    assert graph.value == pytest.approx(solve_densely(graph, machine), rel=1e-5)
    assert graph.unreduced_value == pytest.approx(policy.value, rel=1e-5)
    assert max_nodes < 30 or graph.value >= 0.995 * policy.value


def test_a_route_through_a_maze_needs_only_a_node_for_each_direction():
    spec = KeyDoor(layout=2)
    machine, rng = build_true_machine(spec), np.random.default_rng(0)
    graph = build_policy_graph(plan_policies(machine, None, 0.99)[0], machine, 0.99, 30)
    assert len(graph.nodes) <= 6 < graph.unreduced_nodes
    player = make_controller_player(graph, machine, rng)
    rewards = next(play_policy(spec.build(0), player, rng, 0, "test", 100)).rewards
    assert rewards @ 0.99 ** np.arange(len(rewards)) == pytest.approx(graph.value)
    assert graph.value == pytest.approx(graph.unreduced_value)


def test_a_controller_gains_nothing_from_an_action_that_was_never_tried():
    toll = make_machine(
        (0, "walk", "far", -1, 1, 1), (0, "ride", "far", -2, 1, 1), (1, "ride", "near", -2, 0, 1)
    )
    graph = build_policy_graph(plan_policies(toll, None, 0.9)[0], toll, 0.9, 30)
    assert [node.action for node in graph.nodes] == ["walk", "ride"]


def test_a_policy_that_departs_from_the_models_optimum_is_imitated_and_not_improved():
    machine = make_machine(
        *((state, "safe", f"{1 - state}", 1, 1 - state, 1) for state in (0, 1)),
        *((state, "bold", f"{1 - state}", 2, 1 - state, 1) for state in (0, 1)),
    )
    graph = build_policy_graph(
        ModelPolicy(method="dqn", actions=["safe", "bold"]), machine, 0.9, 30
    )
    assert [node.action for node in graph.nodes] == ["safe", "bold"]


def test_a_controller_on_measurements_earns_its_value():
    model, rng = build_measured_tiger(), np.random.default_rng(0)
    graph = build_policy_graph(plan_generator_policy(model, 0.999), model, 0.999, 10)
    env, player = (
        GymEnv(TimeLimit(MeasuredEnv(model), 100)),
        make_controller_player(graph, model, rng),
    )
    returns = [sum(x.rewards) for x in islice(play_policy(env, player, rng, 0, "test", 100), 200)]
    # A blind policy loses 45 by opening a door, and 100 by listening until the time limit.
    assert graph.value > -2
    assert np.mean(returns) == pytest.approx(graph.value, abs=3 * np.std(returns) / 200**0.5)


def test_exports_name_the_actions_and_the_observations(tiger):
    assert json.loads(export_controller(tiger, "json"))["format"] == "unifilar.controller"
    assert export_controller(tiger, "dot").count(r'\nlisten"') == 3
    assert 's0 -->|"left"|' in export_controller(tiger, "mermaid")
    assert export_controller(tiger, "tikz").count("{listen}") == 3
    graph = nx.parse_graphml(export_controller(tiger, "graphml"))
    assert graph.number_of_edges() == len(tiger.edges) - 1
    with pytest.raises(unifilar.InputError, match="must be one of"):
        export_controller(tiger, "pomdp")


@pytest.fixture(scope="module")
def tiger_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiger")
    spec = {"environment": {"kind": "tiger"}, "learner": "search", "states": 2}
    sizes = {"collection": {"episodes": 300, "max_steps": 20}, "analysis": {"discount": 0.95}}
    unifilar.run(spec | sizes).product.save(folder)
    return folder


def test_a_saved_run_gives_a_controller_and_plays_it_in_its_environment(tiger_run):
    learned = unifilar.Learned.load(tiger_run)
    controller, policy = learned.controller(), learned.result["policy"]
    assert len(controller.nodes) == 5
    assert controller.value == pytest.approx(policy["lower_bound"], rel=0.01)
    assert controller.policy_return == policy["return"]
    assert controller.mean_return == pytest.approx(policy["return"], abs=2)
    assert "Over 100 real episodes" in controller.summary
    env = Tiger().build(0)
    assert env.action_names[controller.actor(env).begin(env.reset(seed=0)[0])] == "listen"
    # With one node it can only listen, in an environment of the caller's own.
    deaf = learned.controller(1, env=Tiger(accuracy=1).build(0))
    assert (deaf.mean_return, deaf.edges["target"].max()) == (-20, 0)
    assert "costs nothing" not in deaf.summary
    for size in (0, 2.5, 1_000):
        with pytest.raises(unifilar.InputError, match="max_nodes must be"):
            learned.controller(size)


def test_the_command_and_the_report_give_the_same_controller(tiger_run, tmp_path, capsys):
    write_controller(tiger_run, tmp_path / "controller.json", None)
    assert len(json.loads((tmp_path / "controller.json").read_text())["nodes"]) == 5
    unifilar.Learned.load(tiger_run).report(tmp_path / "report.html")
    assert capsys.readouterr().out.partition(". In")[0] in (tmp_path / "report.html").read_text(
        "utf-8"
    )
    with pytest.raises(unifilar.InputError, match="is an input"):
        write_controller(tiger_run, tiger_run / "policy.json", None)


def test_a_policy_that_does_not_fit_the_model_is_refused(tiger_run):
    files = {path.name: path.read_bytes() for path in tiger_run.iterdir() if path.is_file()}
    for content in (b"{", b'{"method": "point_based", "actions": ["listen"], "vectors": [[0]]}'):
        with pytest.raises(unifilar.InputError, match=r"policy\.json"):
            unifilar.Learned(files | {"policy.json": content}).actor()
