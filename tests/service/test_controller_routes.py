"""The routes that reduce a run's policy to a controller."""

import pytest

from finished_runs import insert_finished_run
from samples import build_true_machine
from unifilar._envs import KeyDoor
from unifilar._machines import plan_policies


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_a_controller_is_played_in_a_built_in_environment_and_exported(client, store):
    machine = build_true_machine(KeyDoor(map="K.S.D"))
    files = {"policy.json": plan_policies(machine, None, 0.99)[0].model_dump_json().encode()}
    environment = {"kind": "key-door", "map": "K.S.D"}
    path = f"/runs/{insert_finished_run(store, machine, files=files, environment=environment)}"

    view = client.get(f"{path}/controller").json()
    assert [node["action"] for node in view["nodes"]] == ["left", "right"]
    assert view["trial"]["mean_return"] == view["trial"]["policy_return"] > 0
    assert "costs nothing" in view["summary"]
    stuck = client.get(f"{path}/controller?max_nodes=1").json()
    assert stuck["trial"]["interval"][1] < 0
    assert r'label="1\nright"' in client.get(f"{path}/controller/dot").text
    for bad in ("?max_nodes=0", "/pomdp"):
        assert client.get(f"{path}/controller{bad}").status_code == 422
    assert client.get(f"/runs/{insert_finished_run(store, machine)}/controller").status_code == 404
