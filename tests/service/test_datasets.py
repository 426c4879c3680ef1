"""Uploaded datasets and Gymnasium environments, through the REST API."""

import csv
import io
import json

import pytest
from sqlalchemy import update

from live import KEEP_WARM_ENV, Service
from samples import build_true_machine, collect_csv
from unifilar import Machine
from unifilar._envs.discrete.key_door import KeyDoor
from unifilar._machines.exports.formats import EXPORT_FORMATS
from unifilar._machines.metrics.equivalence import is_isomorphic
from unifilar_store.tables import Upload
from unifilar_store.uploads import LIFETIME_SECONDS

MAZE = KeyDoor(map="KS.D")
LOG = collect_csv(MAZE, 200, 30)
QUICK_SETTINGS = {"encoder": {"updates": 40}, "analysis": {"dqn_steps": 0}}


def upload(api, content, name="log.csv", inputs=None, **reading):
    files = {"file": (name, content)} | ({"inputs": ("in.txt", inputs)} if inputs else {})
    return api.post("/datasets", files=files, data={"reading": json.dumps(reading)})


def test_upload_shows_how_it_was_read(client):
    dataset = upload(client, "Notes\nEP;Obs;act;colour\n1;a;;red\n1;b;x;red\n2;a;x;blue\n").json()
    preview = dataset["preview"]
    assert (preview["format"], preview["episodes"], preview["steps"]) == ("table", 2, 2)
    assert [column["role"] for column in preview["columns"]] == [
        "episode",
        "observation",
        "action",
        None,
    ]
    assert client.get(f"/datasets/{dataset['id']}").json() == dataset


def test_file_is_imported_in_steps(client, settings):
    table, reading = LOG.replace("observation", "place"), {"observation": "place"}
    path = "/uploads/" + client.post("/uploads", files={"file": ("log.csv", table)}).json()["id"]
    assert client.get(path).json()["size"] == len(table)
    unread = client.post(f"{path}/overview", json={}).json()
    assert ("place" in unread["error"], len(unread["columns"][0]["cells"])) == (True, 8)
    assert client.post(f"{path}/readings", json={}).status_code == 422
    overview = client.post(f"{path}/overview", json=reading).json()
    dataset = client.post(f"{path}/readings", json=reading).json()
    assert (dataset, dataset["preview"]) == (
        upload(client, table, **reading).json(),
        overview["preview"],
    )
    assert [client.delete(path).status_code for _ in range(2)] == [204, 404]
    assert client.post(f"/datasets/{dataset['id']}/overview", json=reading).json() == overview
    assert not list(settings.home_path("artifacts").glob("uploads/*"))


def test_second_upload_gives_the_inputs_and_old_uploads_expire(client, store, settings):
    outputs, inputs = (
        client.post("/uploads", files={"file": ("a.txt", x)}).json()["id"] for x in ("0110", "abab")
    )
    dataset = client.post(f"/uploads/{outputs}/readings?inputs={inputs}", json={}).json()
    assert dataset["preview"]["actions"]["commonest"] == ["a", "b"]
    long_ago = store.database.now - LIFETIME_SECONDS - 1
    store.database.execute(update(Upload).filter_by(id=inputs).values(created_at=long_ago))
    store.uploads.remove_expired()
    assert [client.get(f"/uploads/{x}").status_code for x in (outputs, inputs)] == [200, 404]
    assert [path.name for path in settings.home_path("artifacts").glob("uploads/*")] == [outputs]


def test_identical_file_is_stored_once(client, settings):
    first, again, renamed = (upload(client, LOG, x).json() for x in ("a.csv", "a.csv", "b.csv"))
    other = upload(client, LOG, reward="none").json()
    assert (first, renamed["name"]) == (again, "b.csv")
    assert len({first["id"], renamed["id"], other["id"]}) == client.get("/datasets").json()["total"]
    client.delete(f"/datasets/{first['id']}")
    assert upload(client, LOG, "b.csv").json() == renamed
    stored = [path for path in settings.home_path("artifacts").rglob("*") if path.is_file()]
    assert [path.read_bytes() for path in stored] == [LOG.encode()]


def test_datasets_are_renamed_tagged_searched_sorted_and_reread(client):
    def list_names(**query):
        return [
            dataset["name"] for dataset in client.get("/datasets", params=query).json()["datasets"]
        ]

    first = upload(client, "01 10 01 10", "out.txt", inputs="aa bb aa bb").json()["id"]
    upload(client, LOG, "Maze.csv")
    client.patch(f"/datasets/{first}", json={"name": "Überfall.csv", "add_tags": ["a", "b%"]})
    changed = client.patch(f"/datasets/{first}", json={"remove_tags": ["a"]}).json()
    assert (changed["file_name"], changed["tags"]) == ("out.txt", ["b%"])
    client.patch(f"/datasets/{first}", json={"notes": "From Tuesday"})
    assert (list_names(search="tuesday"), list_names(search=first[:5])) == (["Überfall.csv"], [])
    for query in ({"search": "über"}, {"search": "OUT b%"}, {"tag": "b%"}, {"search": first[:6]}):
        assert list_names(**query) == ["Überfall.csv"]
    assert list_names(sort="size") == list_names(sort="name", descending=False) == list_names()

    again = client.post(f"/datasets/{first}/readings", json={"split": "characters"}).json()
    assert (again["name"], again["tags"], again["notes"]) == (
        "Überfall.csv",
        ["b%"],
        "From Tuesday",
    )
    assert (again["preview"]["steps"], again["preview"]["actions"]["count"]) == (11, 3)
    assert client.get(f"/datasets/{first}").json()["preview"]["steps"] == 4
    assert client.patch(f"/datasets/{first}", json={"name": ""}).json()["name"] == "out.txt"


def test_run_with_a_deleted_dataset_resumes_only_after_it_is_uploaded_again(client):
    dataset = upload(client, LOG).json()["id"]
    run = client.post("/runs", json={"environment": {"kind": "dataset", "id": dataset}}).json()
    client.post(f"/runs/{run['id']}/cancel")
    client.delete(f"/datasets/{dataset}")
    assert "its dataset was deleted" in client.post(f"/runs/{run['id']}/resume").text
    upload(client, LOG)
    assert client.post(f"/runs/{run['id']}/resume").json()["status"] == "queued"


def test_experiment_with_a_deleted_dataset_is_not_requeued(client):
    dataset = upload(client, LOG).json()["id"]
    base = {"kind": "machine", "environment": {"kind": "dataset", "id": dataset}}
    address = "/experiments/" + client.post("/experiments", json={"base": base}).json()["id"]
    client.post(f"{address}/cancel")
    client.delete(f"/datasets/{dataset}")
    assert "its dataset was deleted" in client.post(f"{address}/retry?cancelled=true").text
    assert client.get(address).json()["status"] == "cancelled"


def test_column_name_may_contain_a_comma(client):
    response = upload(client, '"temp, C",x\nhot,1\ncold,2\n', observation="temp, C").json()
    assert response["preview"]["symbols"]["commonest"] == ["cold", "hot"]


def test_too_short_log_is_rejected_before_it_is_queued(client):
    environment = {"kind": "dataset", "id": upload(client, "obs\na\nb\na\n").json()["id"]}
    assert "only 3 steps" in client.post("/runs", json={"environment": environment}).text


def test_pair_of_sequences_is_one_dataset(client):
    preview = upload(client, "0110", "out.txt", inputs="abab").json()["preview"]
    assert (preview["steps"], preview["actions"]["commonest"]) == (4, ["a", "b"])


@pytest.mark.parametrize(
    ("content", "name", "reading", "cause"),
    [
        ("obs,reward\na,1\nb,much\n", "log.csv", {}, "In row 3, the reward 'much' is not a number"),
        ("", "log.csv", {}, "empty"),
        (b"PK\x03\x04", "log.npz", {}, ".npz"),
        (LOG, "log.csv", {"observation": "place"}, "'place'"),
        (LOG, "log.csv", {"timing": "soon"}, "timing"),
        ("site,x,next_x,reward\n" + "a,1,2,0\n" * 9, "sites.csv", {}, "the option environment"),
        ("id,cmd,shown\n" + "1,a,b\n" * 30, "table.log", {}, "If this is a table, name its"),
    ],
    ids=["cell", "nothing", "archive", "column", "option", "transitions", "a table as text"],
)
def test_invalid_upload_gets_422_and_stores_nothing(client, content, name, reading, cause):
    response = upload(client, content, name, **reading)
    assert response.status_code == 422
    assert cause in response.text
    assert client.get("/datasets").json()["total"] == 0


def test_oversized_upload_is_rejected_before_it_is_read(client):
    headers = {"Content-Length": "300000000", "Content-Type": "multipart/form-data; boundary=x"}
    for route in ("/datasets", "/uploads"):
        response = client.post(route, content=b"", headers=headers)
        assert (response.status_code, "201,000,000" in response.text) == (413, True)


@pytest.mark.parametrize(
    ("environment", "cause"),
    [
        ({"kind": "dataset", "id": "0" * 16}, "There is no dataset"),
        ({"kind": "gymnasium", "id": "FrozenLake-v1"}, "UNIFILAR_GYM_PACKAGES"),
        ({"kind": "gymnasium", "id": "json:FrozenLake-v1"}, "should match pattern"),
        ({"kind": "gymnasium", "id": "FrozenLake-v1", "map_name": "8x8"}, "not permitted"),
    ],
)
def test_spec_may_name_only_stored_datasets_and_enabled_environments(client, environment, cause):
    response = client.post("/runs", json={"environment": environment})
    assert response.status_code == 422
    assert cause in response.text


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(
        tmp_path_factory.mktemp("home"), UNIFILAR_GYM_PACKAGES="gymnasium", **KEEP_WARM_ENV
    ) as service:
        yield service


def learn_and_wait(service, kind, name, **settings):
    spec = {"environment": {"kind": kind, "id": name}, **QUICK_SETTINGS, **settings}
    return service.wait_for_run(service.submit(spec))


@pytest.fixture(scope="module")
def get(service):
    run = learn_and_wait(service, "dataset", upload(service.api, LOG).json()["id"])
    return lambda part, **query: service.api.get(f"/runs/{run['id']}/{part}", params=query)


def parse_csv(response):
    return list(csv.reader(io.StringIO(response.raise_for_status().text)))


@pytest.mark.slow
def test_worker_learns_from_an_uploaded_log(get):
    assert is_isomorphic(
        Machine(**get("machine").json()), build_true_machine(MAZE), from_start=True
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPORT_FORMATS)
def test_downloaded_machine_equals_the_python_export(get, name):
    response = get(f"export/{name}")
    exported = Machine(**get("machine").json()).export(name)
    assert (response.text if isinstance(exported, str) else response.content) == exported
    assert response.headers["content-disposition"].startswith("attachment")


@pytest.mark.slow
def test_heatmap_and_curves_download_as_csv(get):
    heatmap = get("bisimulation").json()
    header, *lines = parse_csv(get("bisimulation.csv"))
    assert [int(cell) for cell in header[1:]] == heatmap["states"]
    assert [[float(cell) for cell in line[1:]] for line in lines] == heatmap["distances"]
    losses = [
        float(line[2]) for line in parse_csv(get("metrics.csv")) if line[0] == "held_out_loss"
    ]
    assert losses == get("metrics").json()["held_out_loss"]["values"]


@pytest.mark.slow
def test_new_log_is_scored_and_labelled(service, get):
    lines = [*LOG.splitlines()[:2], "1,left,=1+1,0,False"]
    dataset = upload(service.api, "\n".join(lines)).json()["id"]
    score = get("score", dataset=dataset).json()
    assert (score["loss"], score["unexplained"], score["unseen"]) == (None, 1, ["=1+1"])
    header, first, second = parse_csv(get("labels.csv", dataset=dataset))
    assert first[header.index("state")] == "0"
    assert (second[header.index("observation")], second[-1]) == ("'=1+1", "unseen observation")
    header, first, _ = parse_csv(get("labels.csv", dataset=dataset, smooth=True, beliefs=True))
    assert first[header.index("belief_0")] == "1.0"


@pytest.mark.slow
def test_worker_simulates_an_uploaded_model(service):
    model = upload(
        service.api, build_true_machine(MAZE).export("pomdp", discount=0.9), "maze.POMDP"
    ).json()
    result = learn_and_wait(service, "dataset", model["id"], collection={"steps": 6000})["result"]
    # The format has no termination, so the maze's five states gain an absorbing one.
    assert (result["states"], result["discount"]) == (6, 0.9)
    assert result["returns"]["value_iteration"] == pytest.approx(1.3)


@pytest.mark.slow
def test_worker_runs_an_environment_of_an_enabled_package(service):
    assert "FrozenLake-v1" in service.api.get("/environments").json()
    run = learn_and_wait(
        service, "gymnasium", "FrozenLake-v1", collection={"steps": 40_000}, learner="search"
    )
    assert run["result"]["states"] == 11


@pytest.mark.slow
def test_continuous_actions_are_rejected(service):
    assert "actions are continuous" in learn_and_wait(service, "gymnasium", "Pendulum-v1")["error"]


def test_ambiguous_log_can_be_uploaded_but_not_learned_from(client):
    dataset = upload(client, "episode,obs,action\n" + "1,a,x\n1,b,y\n2,b,x\n2,a,x\n" * 6).json()
    assert "timing" in dataset["preview"]["ambiguity"]
    refused = client.post("/runs", json={"environment": {"kind": "dataset", "id": dataset["id"]}})
    assert refused.status_code == 422
    assert "timing" in refused.text
