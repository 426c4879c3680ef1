import json

import pytest

from live import QUICK_SPEC
from unifilar._runs.registry import PRESETS


def test_every_preset_is_ready_to_post(client):
    for name in (name for name in PRESETS if PRESETS[name].spec.kind != "experiment"):
        spec = client.get(f"/presets/{name}").json() | {"seed": 3}
        answer = client.post("/runs", json=spec)
        assert answer.status_code == 201
        run = client.get(f"/runs/{answer.json()['id']}").json()
        assert (run["status"], run["spec"], run["result"]) == ("queued", spec, None)


@pytest.mark.parametrize(
    ("change", "field", "cause"),
    [
        ({"seed": -1}, "seed", "greater than"),
        ({"seed": 2**70}, "seed", "less than"),
        ({"sede": 1}, "sede", "not permitted"),
        ({"version": 2}, "version", "should be 1"),
        ({"name": "\ud800"}, "name", "valid string"),
        ({"analysis": {"discount": float("nan")}}, "discount", "finite"),
        ({"environment": {"kind": "os:system"}}, "environment", "expected tags"),
        ({"environment": {"kind": "key-door", "map": "KS#D"}}, "map", "no way to the door"),
        ({"collection": {"episodes": 10**6}}, "collection", "the limit is 5,000,000"),
        ({"encoder": {"from_run": "0" * 12}}, "from_run", "there is no run"),
    ],
)
def test_an_invalid_spec_gets_422_with_the_field_named(client, change, field, cause):
    body = json.dumps(QUICK_SPEC | change)
    answer = client.post("/runs", content=body, headers={"Content-Type": "application/json"})
    (problem,) = answer.json()["detail"]
    assert (answer.status_code, problem["loc"][-1]) == (422, field)
    assert cause in problem["msg"]
    assert client.get("/runs").json()["total"] == 0


def test_what_is_missing_is_named(client, run_id):
    for path, cause in {
        "/runs/nothing": "there is no run 'nothing'",
        "/presets/nothing": "the presets are key-door-1",
        f"/runs/{run_id}/machine": "its status is queued",
        f"/runs/{run_id}/plan": "its status is queued",
        f"/runs/{run_id}/artifacts/token": "has no token",
    }.items():
        answer = client.get(path)
        assert answer.status_code == 404
        assert cause in answer.json()["detail"]


def test_a_metric_that_is_not_finite_is_null(client, store, run_id):
    lease = store.leases.claim()
    for step, value in enumerate([1.5, float("nan"), float("inf")]):
        store.leases.add_point(lease, "loss", step, value)
    curves = client.get(f"/runs/{run_id}/metrics").json()
    drawn = {"steps": [0, 1, 2], "values": [1.5, None, None]}
    assert curves == {"loss": drawn | {"points": 3, "not_finite": 2}}


def test_runs_are_paged_newest_first(client):
    for seed in range(3):
        client.post("/runs", json=QUICK_SPEC | {"seed": seed})
    page = client.get("/runs", params={"offset": 1, "limit": 5}).json()
    assert ([run["spec"]["seed"] for run in page["runs"]], page["total"]) == ([1, 0], 3)
