"""The real service: server, Celery worker, child process and database."""

import signal
import subprocess

import pytest

from forked import command
from live import COMMAND, ENDLESS_SPEC, QUICK_FEATURES, QUICK_SPEC, Service, alive, eventually


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("home"), UNIFILAR_LEASE_SECONDS="4") as service:
        yield service


@pytest.fixture(scope="module")
def finished(service):
    return service.finished(service.submit(QUICK_SPEC))


def test_a_run_leaves_a_machine_a_heatmap_a_plan_and_curves(service, finished):
    def get(part, **query):
        return service.api.get(f"/runs/{finished['id']}/{part}", params=query)

    assert (finished["status"], finished["result"]["returns"]["dijkstra"]) == ("succeeded", 1.3)
    assert len(get("machine").json()["states"]) == 5
    for metric in ("reward", "predictive"):
        heatmap = get("bisimulation", metric=metric).json()
        assert (heatmap["metric"], sorted(heatmap["states"])) == (metric, [0, 1, 2, 3, 4])
    plan = get("plan").json()
    assert plan["actions"] == ["left", "right", "right", "right"]
    assert get("plan", goal=plan["states"][2]).json()["actions"] == ["left", "right"]
    unreachable = get("plan", start=plan["states"][1], goal=0)
    assert unreachable.status_code == 422
    assert unreachable.json()["detail"] == "state 0 cannot be reached from state 1"
    losses = get("metrics").json()["held_out_loss"]["values"]
    assert losses[-1] < losses[0]
    sizes = {file["name"]: file["size"] for file in get("artifacts").json()}
    assert len(get("artifacts/encoder.safetensors").content) == sizes["encoder.safetensors"]


def test_another_discretiser_reuses_the_encoder(service, finished):
    spec = QUICK_SPEC | {"discretiser": "k-means", "encoder": {"from_run": finished["id"]}}
    assert service.api.post("/runs", json=spec | {"seed": 1}).status_code == 422
    run = service.finished(service.submit(spec))
    assert (
        run["result"]["verdict"]["held_out"]["rnn"]
        == finished["result"]["verdict"]["held_out"]["rnn"]
    )
    assert service.api.get(f"/runs/{run['id']}/metrics").json() == {}


def test_a_failure_says_why_and_the_service_goes_on(service, tmp_path):
    def submit(spec):
        (tmp_path / "spec.json").write_text(spec)
        return command(
            "submit", tmp_path / "spec.json", "--wait", "--seed", 5, env=service.environment
        )

    failed = submit(
        '{"environment": {"kind": "coin"}, "collection": {"episodes": 1, "max_steps": 3}}'
    )
    assert (failed.returncode, failed.stderr) == (
        1,
        "Error: the run failed: there are only 3 steps; learning needs at least 20\n",
    )
    done = submit(
        '{"environment": {"kind": "coin"}, "collection": {"episodes": 20}, '
        '"encoder": {"updates": 5}}'
    )
    assert done.returncode == 0
    assert "States: 1" in done.stdout
    assert service.run(done.stdout.split()[0])["spec"]["seed"] == 5


def test_cancelling_ends_the_runs_process(service):
    run_id = service.submit(ENDLESS_SPEC)
    child = [service.child_doing(run_id)]
    assert service.api.post(f"/runs/{run_id}/cancel").json()["status"] == "cancelled"
    eventually(lambda: not alive(child))
    assert service.run(run_id)["status"] == "cancelled"


@pytest.mark.parametrize("victim", ["child", "nursery", "worker"])
def test_a_killed_process_costs_only_time(service, finished, victim):
    run_id = service.submit(QUICK_SPEC)
    child = service.child_doing(run_id)
    {"child": child, "nursery": child.parent(), "worker": child.parent().parent()}[victim].kill()
    eventually(lambda: not alive([child]))
    assert service.finished(run_id)["result"] == finished["result"]
    log = [line["text"] for line in service.api.get(f"/runs/{run_id}/logs").json()]
    assert any(line.startswith("Attempt 2") for line in log)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_and_starting_loses_nothing(tmp_path, how):
    with Service(tmp_path) as first:
        interrupted, waiting = first.submit(ENDLESS_SPEC), first.submit(QUICK_FEATURES)
        eventually(lambda: first.processes("nursery"))
        family = first.processes()
        assert first.stop(how) == (-how if how == signal.SIGKILL else 0)
    eventually(lambda: not alive(family))

    with Service(tmp_path, "--workers", "0") as idle:
        assert idle.token == first.token
        assert [idle.run(run_id)["status"] for run_id in (interrupted, waiting)] == ["queued"] * 2
        idle.api.post(f"/runs/{interrupted}/cancel")
        with subprocess.Popen(
            [COMMAND, "worker", "--device", "cpu"], env=idle.environment
        ) as worker:
            try:
                assert idle.finished(waiting)["result"]["causal_features"] == ["x0", "x1"]
            finally:
                worker.terminate()
