"""Searching, annotating, monitoring and deleting runs, through the REST API."""

from datetime import UTC, datetime

import pytest

from finished_runs import insert_finished_run
from live import QUICK_AGENT, QUICK_EXPERIMENT, QUICK_SPEC
from samples import build_true_machine
from unifilar._envs.discrete.processes import Coin, Even, Lag
from unifilar._runs.registry import PRESETS
from unifilar_store.leases import MAX_LOG_LINES, LeaseLostError
from unifilar_workers.progress import ProgressReporter, TimeEstimator


def list_names(client, **query):
    return [run["spec"]["name"] for run in client.get("/runs", params=query).json()["runs"]]


def list_stored_files(settings):
    return [path for path in settings.home_path("artifacts").rglob("*") if path.is_file()]


def test_runs_are_searched_by_name_tag_notes_and_id(client):
    ids = {
        name: client.post("/runs", json=QUICK_SPEC | {"name": name}).json()["id"]
        for name in ("Ärger 100%", "under_score", "plain")
    }
    client.patch(f"/runs/{ids['plain']}", json={"tags": [" Paper ", "Paper", "b"], "notes": "Keep"})
    changed = client.patch(f"/runs/{ids['plain']}", json={"notes": "Keep\nfor Tuesday"}).json()
    assert (changed["tags"], changed["notes"]) == (["Paper", "b"], "Keep\nfor Tuesday")
    assert client.get("/runs/tags").json() == {"Paper": 1, "b": 1}
    for search, expected in {
        "äRGER": ["Ärger 100%"],
        "%": ["Ärger 100%"],
        "_": ["under_score"],
        "tuesday  paper": ["plain"],
        "tuesday score": [],
        "' OR 1=1 --": [],
        ids["plain"]: ["plain"],
        ids["plain"][:6]: ["plain"],
        ids["plain"][:5]: [],
    }.items():
        assert list_names(client, search=search) == expected
    assert (list_names(client, tag="Paper"), list_names(client, tag="Pape")) == (["plain"], [])
    client.post(f"/runs/{ids['under_score']}/cancel")
    assert list_names(client, status="cancelled") == ["under_score"]


def test_too_few_steps_are_rejected_at_submission(client):
    response = client.post("/runs", json=QUICK_SPEC | {"collection": {"steps": 19}})
    assert response.status_code == 422
    assert "collection" in response.text
    assert "at least 20" in response.text
    assert list_names(client) == []


def test_runs_without_the_sort_key_come_last(client, store):
    insert_finished_run(
        store,
        build_true_machine(Lag(k=4)),
        name="b",
        result={"policy": {"method": "dijkstra", "return": -2}},
    )
    insert_finished_run(
        store,
        build_true_machine(Even()),
        name="C",
        result={"policy": {"method": "dijkstra", "return": 0.5}},
    )
    client.post("/runs", json=QUICK_SPEC | {"name": "a", "seed": 10})
    assert list_names(client, sort="seed")[0] == list_names(client, sort="status")[-1] == "a"
    assert list_names(client, sort="name", descending=False) == ["a", "b", "C"]
    assert (
        list_names(client, sort="states")
        == list_names(client, sort="return", descending=False)
        == ["b", "C", "a"]
    )
    assert list_names(client, sort="return", offset=1, limit=1) == ["b"]


@pytest.mark.parametrize(
    "change",
    [{"tags": [" "]}, {"tags": ["x" * 41]}, {"tags": ["x"] * 21}, {"notes": "\0"}, {"tag": []}],
)
def test_invalid_update_changes_nothing(client, run_id, change):
    assert client.patch(f"/runs/{run_id}", json={"notes": "new"} | change).status_code == 422
    assert client.get(f"/runs/{run_id}").json()["notes"] == ""


def test_deleting_a_run_removes_its_files_and_stops_its_worker(client, store, settings):
    other_run = insert_finished_run(store, build_true_machine(Coin()))
    run_id = client.post("/runs", json=QUICK_SPEC).json()["id"]
    lease = store.leases.claim()
    store.leases.add_artifact(lease, "big", b"x")
    client.patch(f"/runs/{run_id}", json={"tags": ["gone"]})
    assert client.delete(f"/runs/{run_id}").status_code == 204
    with pytest.raises(LeaseLostError):
        store.leases.add_artifact(lease, "late", b"x")
    assert client.get(f"/runs/{run_id}").status_code == 404
    assert client.get("/runs/tags").json() == {}
    assert [path.parts[-3] for path in list_stored_files(settings)] == [other_run]


def test_run_that_a_queued_run_needs_is_not_deleted(client, store):
    source = insert_finished_run(store, build_true_machine(Coin()))
    waiting = client.post("/runs", json=QUICK_SPEC | {"encoder": {"from_run": source}}).json()["id"]
    response = client.delete(f"/runs/{source}")
    assert (response.status_code, waiting in response.json()["detail"]) == (409, True)
    client.post(f"/runs/{waiting}/cancel")
    assert client.delete(f"/runs/{source}").status_code == 204


def test_experiment_is_deleted_whole_and_never_one_seed(client, store):
    experiment = client.post("/experiments", json=QUICK_EXPERIMENT).json()
    seed = experiment["table"][0]["runs"][0]["run"]
    assert client.delete(f"/runs/{seed}").status_code == 409
    assert client.delete(f"/experiments/{experiment['id']}").status_code == 204
    assert (client.get(f"/runs/{seed}").status_code, store.leases.claim()) == (404, None)


def test_file_is_deleted_with_the_last_dataset_that_uses_it(client, settings):
    file = {"file": ("log.csv", b"observation,other\n" + b"a,x\nb,y\n" * 30)}
    ids = [
        client.post("/datasets", files=file, data={"reading": reading}).json()["id"]
        for reading in ("{}", '{"observation": "other"}')
    ]
    files_left = []
    for dataset in ids:
        assert client.delete(f"/datasets/{dataset}").status_code == 204
        files_left.append(len(list_stored_files(settings)))
    assert files_left == [1, 0]


def test_workers_show_their_device_and_their_run(client, store, run_id):
    store.workers.register("busy", gpu=True, host="lab", device="cuda:1")
    store.workers.register("idle", gpu=False, host="lab", device="cpu")
    store.leases.claim(worker_id="busy")
    client.post("/experiments", json=QUICK_EXPERIMENT)
    client.post("/runs", json=QUICK_SPEC | {"seed": 9})
    overview = client.get("/workers", params={"limit": 3}).json()
    run_by_device = {
        worker["device"]: worker["job"] and worker["job"]["run"] for worker in overview["workers"]
    }
    assert run_by_device == {"cuda:1": run_id, "cpu": None}
    last_seen = datetime.fromisoformat(overview["workers"][0]["last_seen"])
    assert -1 < (datetime.now(UTC) - last_seen).total_seconds() < 120
    assert ([job["seed"] for job in overview["queue"]], overview["waiting"]) == ([9, 0, 0], 5)


def test_time_left_uses_only_the_current_stage():
    estimator = TimeEstimator()
    reports = [("a", 0.5, 100), ("a", 0.6, 110), ("b", 0, 120), ("b", 0.25, 122), ("c", None, 130)]
    assert [estimator.estimate_seconds_left(*report) for report in reports] == [
        None,
        pytest.approx(40),
        None,
        6,
        None,
    ]


def test_log_keeps_only_the_latest_complete_lines(client, store, run_id, tmp_path):
    output_path = tmp_path / "printed"
    reporter = ProgressReporter(store.leases, store.leases.claim(), output_path)
    for content in (b"one\ntw", b"one\ntwo \xff\0\n"):
        output_path.write_bytes(content)
        reporter.forward_output()
    assert [line["text"] for line in client.get(f"/runs/{run_id}/logs").json()] == ["one", "two �"]
    for flood in range(6):
        with output_path.open("a") as file:
            file.writelines(f"{flood} {line}\n" for line in range(50_000))
        reporter.forward_output()
    lines = client.get(f"/runs/{run_id}/logs").json()
    assert (len(lines), lines[-1]["text"]) == (MAX_LOG_LINES, "5 49999")


def test_downsampled_curve_keeps_its_spike(client, store):
    points = [("loss", step, 9.0 if step == 77 else 1.0) for step in range(200)]
    run_id = insert_finished_run(store, build_true_machine(Coin()), points=points)
    curve = client.get(f"/runs/{run_id}/metrics", params={"points": 20}).json()["loss"]
    assert (curve["points"], dict(zip(curve["steps"], curve["values"], strict=True))[77]) == (
        200,
        9,
    )
    assert len(curve["steps"]) <= 20


def test_every_preset_has_its_own_guide(client):
    guides = client.get("/preset-guides").json()
    assert guides.keys() == PRESETS.keys()
    for name, guide in guides.items():
        atari = (
            getattr(getattr(PRESETS[name].spec, "environment", None), "kind", "")
            == "flickering-atari"
        )
        assert (guide == guides["flickering-pong"]) == (atari and name != "flickering-pong-small")


def test_run_can_be_renamed_unless_it_is_in_an_experiment(client):
    def submit():
        return client.post("/runs", json=QUICK_SPEC, headers={"Idempotency-Key": "once"}).json()

    before = submit()
    path = f"/runs/{before['id']}"
    renamed = client.patch(path, json={"name": " Pump № 2 ", "notes": "kept"}).json()
    assert renamed == before | {"spec": before["spec"] | {"name": "Pump № 2"}, "notes": "kept"}
    assert client.get("/runs", params={"search": "pump №"}).json()["total"] == 1
    assert submit() == renamed
    for name in ("", " ", "x" * 201, "a\0b"):
        assert client.patch(path, json={"name": name}).status_code == 422
    seed = client.post("/experiments", json=QUICK_EXPERIMENT).json()["table"][0]["runs"][0]
    assert client.patch(f"/runs/{seed['run']}", json={"name": "x"}).status_code == 409


@pytest.mark.parametrize("collection", ["runs", "datasets", "experiments"])
def test_edit_of_text_that_changed_meanwhile_is_refused(client, collection):
    bodies = {"runs": QUICK_SPEC, "experiments": QUICK_EXPERIMENT}
    request = (
        {"json": bodies[collection]}
        if collection in bodies
        else {"files": {"file": ("a.txt", "0110")}}
    )
    path = f"/{collection}/" + client.post(f"/{collection}", **request).json()["id"]

    def get_texts():
        item = client.get(path).json()
        return item.get("name") or item["spec"]["name"], item["notes"]

    name, _ = get_texts()
    first = {"name": "First", "previous_name": name, "notes": "1", "previous_notes": ""}
    assert [client.patch(path, json=first).status_code for _ in range(2)] == [200, 200]
    for stale in (first | {"name": "Second"}, first | {"notes": "2"}):
        assert client.patch(path, json=stale).status_code == 409
    assert get_texts() == ("First", "1")
    client.patch(path, json={"notes": "2", "previous_notes": "1"})
    assert get_texts() == ("First", "2")


def test_runs_are_listed_by_what_they_build_on_and_by_kind(client, store):
    dataset = client.post("/datasets", files={"file": ("a.txt", "0110" * 9)}).json()["id"]
    on_dataset = {"kind": "machine", "environment": {"kind": "dataset", "id": dataset}}
    encoder = insert_finished_run(store, build_true_machine(Coin()))
    client.post("/runs", json=on_dataset | {"name": "Alone"})
    client.post("/experiments", json={"name": "Seed", "base": on_dataset, "seeds": 1})
    client.post("/runs", json=QUICK_SPEC | {"name": "Reuse", "encoder": {"from_run": encoder}})
    client.post("/runs", json=QUICK_AGENT | {"name": "Agent"})
    assert list_names(client, source=dataset, sort="name") == ["Seed", "Alone"]
    assert list_names(client, source=encoder) == ["Reuse"]
    assert list_names(client, kind="agent") == ["Agent"]


def test_experiment_is_running_only_while_one_of_its_runs_is(client, store):
    path = "/experiments/" + client.post("/experiments", json=QUICK_EXPERIMENT).json()["id"]
    lease = store.leases.claim()
    assert client.get(path).json()["status"] == "running"
    store.leases.fail(lease, "why")
    assert client.get(path).json()["status"] == "queued"
    header, first, *others = client.get(f"{path}/seeds.csv").text.splitlines()
    assert (header.endswith("error,settings.input"), len(others)) == (True, 3)
    assert first.endswith(",failed,mean return,,why,true-state")


def test_log_and_error_hide_credentials(client, store, run_id):
    lease = store.leases.claim()
    store.leases.log(lease, ["Connecting to amqp://lab:s3same@rig"])
    store.leases.fail(lease, "HTTPError: 401 for https://rig/v1?api_key=s3same")
    assert client.get(f"/runs/{run_id}").json()["error"].endswith("?api_key=<hidden>")
    log = client.get(f"/runs/{run_id}/logs").text
    assert ("amqp://<hidden>@rig" in log, "s3same" in log) == (True, False)
