"""The agents' forms and pages, and the algorithms of the packages that an operator enables."""

import os
import re
import sys
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from live import KEEP_WARM_ENV, QUICK_AGENT, QUICK_PIXELS, Service, wait_until
from pages import check_figures, check_page, get_card, unfold_settings, wait_for_page
from unifilar import InputError
from unifilar._experiments import ExperimentSpec
from unifilar_server.app import create_app
from unifilar_store.settings import Settings
from unifilar_workers.jobs import execute_job
from unifilar_workers.protocol import Job

SPARSE = {"kind": "agent", "method": "plugin:SparseDQN", "environment": {"kind": "tiger"}}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    packages = {"UNIFILAR_RL_PACKAGES": "plugin", "UNIFILAR_GYM_PACKAGES": "gymnasium"}
    path = os.pathsep.join([str(Path(__file__).parents[1]), os.getenv("PYTHONPATH", "")])
    home = tmp_path_factory.mktemp("home")
    with Service(home, PYTHONPATH=path, **packages, **KEEP_WARM_ENV) as service:
        yield service


def make_client(home, packages):
    app = create_app(Settings(home=home, token="t", rl_packages=packages))
    return TestClient(app, "http://localhost/api/v1", headers={"Authorization": "Bearer t"})


def test_only_the_algorithms_of_enabled_packages_are_admitted(tmp_path, monkeypatch):
    for module in ("other", "plugin_two", "empty/__init__", "empty/hidden"):
        (tmp_path / module).parent.mkdir(exist_ok=True)
        (tmp_path / f"{module}.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    client = make_client(tmp_path, "plugin, empty")
    methods = client.get("/methods").json()
    assert (methods["agent"][0], methods["agent"][-1]) == ("dqn", "plugin:SparseDQN")
    assert methods["pixel-agent"][-1] == "plugin:FirstAction"
    assert client.post("/runs", json=SPARSE).status_code == 201
    assert "must exceed burn_in" in client.post("/runs", json=SPARSE | {"burn_in": 200}).text

    for method in (
        "other:A",
        "plugin_two:A",
        "plugin:Missing",
        "empty.hidden:A",
        "unifilar.rl:DQN",
    ):
        spec = SPARSE | {"method": method}
        for route, body in (("/runs", spec), ("/experiments", {"base": spec})):
            (problem,) = client.post(route, json=body).json()["detail"]
            assert problem["loc"] == ["body", "method"]
            assert "UNIFILAR_RL_PACKAGES" in problem["msg"]
        with pytest.raises(InputError, match="UNIFILAR_RL_PACKAGES"):
            execute_job(Job(spec, tmp_path, "cpu", [], [], rl_packages=["plugin", "empty"]))
    assert not {"other", "plugin_two", "empty.hidden"} & sys.modules.keys()
    assert (
        "not an algorithm of an enabled"
        in make_client(tmp_path, "").post("/runs", json=SPARSE).text
    )
    with pytest.raises(InputError, match="cannot import the package 'absent'"):
        make_client(tmp_path, "absent")


def test_experiment_still_opens_after_its_package_is_disabled(tmp_path):
    client = make_client(tmp_path, "")
    spec = ExperimentSpec(base=SPARSE, grid={"method": ["dqn", "gone:Mine"]}, seeds=1)
    path = f"/experiments/{client.app.state.store.experiments.submit(spec, None)}"
    table = client.get(path).json()["table"]
    assert [row["settings"]["method"] for row in table] == ["dqn", "gone:Mine"]
    assert client.get(f"/runs/{table[1]['runs'][0]['run']}").json()["status"] == "queued"


def test_table_fills_in_the_default_of_a_setting_that_another_variant_changes(client):
    base = {"environment": {"kind": "curtain"}, "memory": {"hidden": 12}}
    variants = [{"name": "A"}, {"settings": {"memory.kind": "history", "losses.reward": 0}}]
    table = client.post("/experiments", json={"base": base, "variants": variants}).json()["table"]
    usual, changed = (row["settings"] for row in table)
    assert changed == {"memory.kind": "history", "losses.reward": 0}
    assert (usual["memory.kind"], usual["losses.reward"] > 0) == ("gru", True)


def get_field(page, group, label):
    return page.get_by_role("group", name=group).get_by_label(label, exact=True)


@pytest.mark.slow
def test_form_trains_an_own_algorithm_with_continuous_actions(page, service):
    page.goto(f"{service.address}/new?kind=gymnasium&id=Pendulum-v1&agent&token={service.token}")
    rate = page.get_by_label("Learning rate", exact=True).first
    expect(rate).to_have_attribute("placeholder", re.compile(r"^default: 0\.\d+$"))
    page.get_by_label("Method").select_option("plugin:SparseDQN")
    unfold_settings(page)
    page.get_by_label("Steps", exact=True).fill("400")
    page.get_by_label("Episode step limit").fill("10")
    get_field(page, "evaluation", "Episodes").fill("3")
    get_field(page, "evaluation", "Evaluation interval in steps").fill("200")
    get_field(page, "memory", "Hidden units").fill("8")
    get_field(page, "training", "Target update interval").fill("1")
    get_field(page, "head", "Huber loss").select_option("yes")
    get_field(page, "head", "Cut traces").select_option("no")
    get_field(page, "head", "Cut traces").select_option("default")
    losses = get_field(page, "training", "Loss weights")
    losses.fill('{"reward": -1}')
    page.get_by_text("More settings").click()  # An error unfolds them again.
    page.get_by_role("button", name="Run", exact=True).click()
    expect(losses).to_be_focused()
    expect(losses).to_have_accessible_description(re.compile("greater than or equal to 0"))
    check_page(page)
    losses.fill('{"reward": 0, "state_sparsity": 0.1}')
    page.get_by_role("button", name="Run", exact=True).click()

    episodes = get_card(page, "Recorded episodes")
    expect(episodes).to_contain_text("truncated after 10 steps")
    run = service.get_run(page.url.split("/runs/")[1][:12])
    assert (run["spec"]["head"]["huber"], run["spec"]["head"]["cut_traces"]) == (True, None)
    assert run["result"]["hyperparameters"]["memory"]["hidden"] == 8
    torque = episodes.get_by_role("row").nth(2).get_by_role("cell").nth(1).inner_text()
    assert 0 < abs(float(torque)) <= 2
    for title in ("State sparsity loss", "Policy loss", "Observation prediction loss"):
        expect(get_card(page, title)).to_contain_text("Training steps")
    expect(get_card(page, "Reward prediction loss")).to_have_count(0)
    expect(page.get_by_role("link", name="Probe its memory")).to_have_count(0)
    check_figures(page, service)
    check_page(page)
    probe = {"kind": "probe", "environment": {"kind": "agent-run", "id": run["id"]}}
    assert "are continuous" in service.api.post("/runs", json=probe).text


@pytest.mark.slow
def test_pixel_form_and_page_work_for_an_algorithm_without_a_network(page, service):
    source = service.submit(QUICK_PIXELS)
    page.goto(f"{service.address}/new?clone={source}&token={service.token}")
    unfold_settings(page)
    expect(get_field(page, "training", "Batch size")).to_have_value("2")
    page.get_by_label("Method").select_option("plugin:FirstAction")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(get_card(page, "Preprocessing")).to_be_visible()
    wait_for_page(page)
    expect(page.locator(".banner.error")).to_have_count(0)


@pytest.mark.slow
def test_grid_of_pixel_agents_varies_a_loss_and_asks_for_gpus(page, service):
    page.goto(f"{service.address}/experiments?token={service.token}")
    page.get_by_text("Design your own").click()
    page.get_by_label("Compare").select_option("pixel-agent")
    page.get_by_label("Needs a GPU").select_option("yes")
    page.get_by_label("Seeds", exact=True).fill("1")
    page.get_by_role("button", name="Run the grid").click()
    expect(get_card(page, "Settings that differ")).to_contain_text("losses.observation")
    experiment = service.api.post(f"/experiments/{page.url.rsplit('/', 1)[1]}/cancel").json()
    specs = [service.get_run(row["runs"][0]["run"])["spec"] for row in experiment["table"]]
    assert [(x["gpu"], x["losses"]["observation"]) for x in specs] == [(True, 0), (True, 0.1)]


@pytest.mark.slow
def test_own_algorithm_is_compared_and_probed(service):
    base = QUICK_AGENT | {"input": None, "episodes": 10, "updates": 2, "evaluation": {"every": 200}}
    spec = {"base": base, "grid": {"method": ["dqn", "plugin:SparseDQN"]}, "seeds": 1}
    path = "/experiments/" + service.api.post("/experiments", json=spec).json()["id"]
    wait_until(lambda: service.api.get(path).json()["status"] not in ("queued", "running"))
    own = service.api.get(path).json()["table"][1]
    assert own["difference"]["pairs"] == 1
    probe = {"kind": "probe", "environment": {"kind": "agent-run", "id": own["runs"][0]["run"]}}
    assert service.wait_for_run(service.submit(probe | {"steps": 1_000}))["status"] == "succeeded"
