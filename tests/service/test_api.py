"""The basics of the REST API: presets, validation errors, curves and paging."""

import json

import pytest

from live import ENDLESS_SPEC, QUICK_SPEC
from unifilar._runs.registry import PRESETS


def test_every_preset_can_be_posted_unchanged(client):
    for name in (name for name in PRESETS if PRESETS[name].spec.kind != "experiment"):
        spec = client.get(f"/presets/{name}").json() | {"seed": 3}
        response = client.post("/runs", json=spec)
        assert response.status_code == 201
        run = client.get(f"/runs/{response.json()['id']}").json()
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
        ({"encoder": {"from_run": "0" * 12}}, "from_run", "There is no run"),
    ],
)
def test_invalid_spec_gets_422_that_names_the_field(client, change, field, cause):
    body = json.dumps(QUICK_SPEC | change)
    response = client.post("/runs", content=body, headers={"Content-Type": "application/json"})
    (problem,) = response.json()["detail"]
    assert (response.status_code, problem["loc"][-1]) == (422, field)
    assert cause in problem["msg"]
    assert client.get("/runs").json()["total"] == 0


def test_estimate_tells_minutes_from_hours(client):
    def estimate(spec):
        return client.post("/estimate", json=spec).json()

    for name in ("key-door-1", "flickering-pong", "table-2", "learners"):
        seconds = estimate(client.get(f"/presets/{name}").json())["seconds"]
        assert seconds == pytest.approx(PRESETS[name].seconds, rel=0.3)
    agent = client.get("/presets/key-door-agent").json()
    grid = {"base": agent | {"steps": 5_000_000}, "grid": {"tau": [0.5, 1]}, "seeds": 10}
    del grid["base"]["seed"]
    assert estimate(agent)["seconds"] < 600 < 3_600 < estimate(grid)["seconds"]
    assert estimate(grid)["runs"] == 20
    assert estimate(ENDLESS_SPEC | {"seconds": 5}) == {"runs": 1, "seconds": 5}


def test_not_found_error_names_what_is_missing(client, run_id):
    for path, cause in {
        "/runs/nothing": "There is no run 'nothing'",
        "/presets/nothing": "The presets are key-door-1",
        f"/runs/{run_id}/machine": "its status is queued",
        f"/runs/{run_id}/plan": "its status is queued",
        f"/runs/{run_id}/artifacts/token": "has no token",
    }.items():
        response = client.get(path)
        assert response.status_code == 404
        assert cause in response.json()["detail"]


def test_non_finite_metric_is_null(client, store, run_id):
    lease = store.leases.claim()
    for step, value in enumerate([1.5, float("nan"), float("inf")]):
        store.leases.add_point(lease, "loss", step, value)
    curves = client.get(f"/runs/{run_id}/metrics").json()
    points = {"steps": [0, 1, 2], "values": [1.5, None, None]}
    assert curves == {"loss": points | {"points": 3, "not_finite": 2}}


def test_runs_are_paged_newest_first(client):
    for seed in range(3):
        client.post("/runs", json=QUICK_SPEC | {"seed": seed})
    page = client.get("/runs", params={"offset": 1, "limit": 5}).json()
    assert ([run["spec"]["seed"] for run in page["runs"]], page["total"]) == ([1, 0], 3)
