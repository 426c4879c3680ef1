"""Tests of causal features and representations in the service, the commands and the browser."""

import json

import polars as pl
import pytest
from playwright.sync_api import expect

import unifilar
from forked import run_command
from live import KEEP_WARM_ENV, QUICK_MISA, Service
from pages import check_figures, check_page, wait_for_page
from tables import make_chain_table

HTML_NAME = "<b>e1</b>"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("home"), "--device", "cpu", **KEEP_WARM_ENV) as service:
        yield service


@pytest.fixture
def table(tmp_path):
    make_chain_table().with_columns(pl.col("environment").replace("e1", HTML_NAME)).write_csv(
        tmp_path / "rig.csv"
    )
    return tmp_path / "rig.csv"


@pytest.mark.slow
def test_an_uploaded_table_gives_the_same_answer_as_the_command(page, service, table):
    page.goto(f"{service.address}/datasets?token={service.token}")
    page.get_by_label("File", exact=True).set_input_files(table)
    page.get_by_role("button", name="Find its causal features").click()
    process = run_command("invariance", table, "--out", table.parent / "out")
    assert "next_b <- a (p = " in process.stdout
    expect(page.get_by_text("The causal features are a, b.")).to_be_visible()
    arrows = page.get_by_role("region", name="Causal graph").locator("line")
    expect(arrows).to_have_text(["b → reward", "a → next_b", "a → next_a"])
    expect(page.get_by_role("region", name="Residuals by environment")).to_contain_text(HTML_NAME)
    expect(page.get_by_role("region", name="Error under interventions")).to_contain_text(
        "hypothetical"
    )
    check_page(page)
    check_figures(page, service)
    page.get_by_label("Evidence for").select_option(label="next_b")
    expect(page.get_by_role("region", name="Parents")).to_contain_text("a< 1e-12yes")

    run = service.get_run(page.url.split("/")[-1])
    assert run["result"] == json.loads((table.parent / "out/result.json").read_bytes())
    assert run["result"]["causal_features"] == ["a", "b"]
    response = service.api.post("/runs", json={"environment": run["spec"]["environment"]})
    assert "is a transition table" in response.json()["detail"][0]["msg"]


def test_the_command_names_the_cause_of_bad_input(table):
    pl.read_csv(table).head(300).write_csv(table)
    process = run_command("invariance", table)
    assert (process.returncode, process.stdout) == (2, "")
    assert process.stderr.startswith("Error: rig.csv: There is only one environment")


@pytest.mark.slow
def test_a_representation_is_trained_shown_and_downloaded(page, service, tmp_path):
    run_id = service.submit(QUICK_MISA)
    (tmp_path / "spec.json").write_text(json.dumps(QUICK_MISA))
    assert (
        "One environment, unseen: "
        in run_command("run", tmp_path / "spec.json", "--out", tmp_path).stdout
    )
    page.goto(f"{service.address}/runs/{run_id}?token={service.token}")
    expect(
        page.get_by_role("region", name="In an unseen environment").locator(".bars .point")
    ).to_have_count(8)
    expect(page.get_by_role("region", name="Losses: MISA")).to_contain_text("reconstruction")
    expect(page.get_by_role("region", name="Model-error bound").locator("tbody tr")).to_have_count(
        4
    )
    expect(page.get_by_alt_text("The environments")).to_have_js_property("naturalWidth", 3 * 24)
    check_page(page)
    # The window is wide again, so the legend needs fewer rows and must stay above the plot.
    losses = page.get_by_role("region", name="Losses: MISA")
    page.wait_for_function(
        "box => box.querySelector('.nsewdrag').getBoundingClientRect().width > 390",
        arg=losses.element_handle(),
    )
    wait_for_page(page)
    legend, plot = (losses.locator(x).bounding_box() for x in (".legend .bg", ".nsewdrag"))
    assert legend["y"] + legend["height"] <= plot["y"] + 1
    check_figures(page, service)
    saved = service.api.get(f"/runs/{run_id}/artifacts/representation.safetensors").content
    assert saved == (tmp_path / "representation.safetensors").read_bytes()
    assert unifilar.Representation.load(tmp_path).result == service.get_run(run_id)["result"]


@pytest.mark.slow
def test_a_distracted_maze_gives_the_minimal_machine_once_its_features_are_found(page, service):
    spec = service.api.get("/presets/distracted-key-door").json()
    spec["environment"]["layout"] = 1
    run = service.wait_for_run(
        service.submit(spec | {"encoder": {"updates": 100}, "analysis": {"dqn_steps": 0}})
    )
    assert (run["result"]["states"], run["result"]["returns"]["dijkstra"]) == (13, 0.5)
    page.goto(f"{service.address}/runs/{run['id']}?token={service.token}")
    expect(page.get_by_text("The causal features are column.")).to_contain_text("clock, lamp, echo")
