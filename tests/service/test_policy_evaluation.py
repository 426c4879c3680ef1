"""Evaluating a user's own policy on a log, through the command and over REST."""

import json

import polars as pl
import pytest

import forked
import unifilar

TABLE = {"on": "work", "*": "rest"}
# The light alternates. Working earns 1 while it is on, and costs 1 while it is off.
LOG = pl.DataFrame(
    [
        (episode, light, action, (action == "work") * (1 if light == "on" else -1), following)
        for episode in range(64)
        for time, (light, following) in enumerate([("on", "off"), ("off", "on")] * 3)
        for action in [("rest", "work")[episode >> time & 1]]
    ],
    ["episode", "observation", "action", "reward", "next_observation"],
    orient="row",
)


def test_route_evaluates_a_table_as_python_does(client):
    dataset = client.post("/datasets", files={"file": ("log.csv", LOG.write_csv())}).json()["id"]
    path = f"/datasets/{dataset}/policy-evaluation"
    result = client.post(path, json={"policy": TABLE}).json()
    assert (result["estimate"], result["log_return"], result["support"]) == (pytest.approx(3), 0, 1)
    assert result["summary"] == unifilar.evaluate_policy(LOG, TABLE).result["summary"]
    refused = client.post(path, json={"policy": {"*": "sleep"}})
    assert (refused.status_code, "never shows" in refused.text) == (422, True)
    assert client.post("/datasets/0/policy-evaluation", json={"policy": TABLE}).status_code == 404


def test_command_evaluates_a_table(tmp_path):
    LOG.write_csv(tmp_path / "log.csv")
    (tmp_path / "policy.json").write_text(json.dumps(TABLE))
    done = forked.run_command("evaluate", "log.csv", "policy.json", "--out", "x.json", cwd=tmp_path)
    assert done.stdout.startswith("The policy's predicted return is 3.")
    assert json.loads((tmp_path / "x.json").read_text())["interval"] == pytest.approx([3, 3])
    refused = forked.run_command("evaluate", "log.csv", "log.csv", cwd=tmp_path)
    assert (refused.returncode != 0, "not valid JSON" in refused.stderr) == (True, True)
