"""Browser tests of the preliminary machine, and of a run that recommends a generator."""

import json
import re

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import worlds
from live import KEEP_WARM_ENV, QUICK_SPEC, Service
from pages import XSS_PAYLOAD, check_figures, check_page, get_card, get_plot_traces, graph_options
from unifilar import Generator

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("home"), **KEEP_WARM_ENV) as service:
        yield service


def test_preliminary_machine_is_shown_while_the_rnn_trains(page, service):
    run = service.submit(QUICK_SPEC | {"encoder": {"updates": 1_000_000}})
    page.goto(f"{service.address}/runs/{run}?token={service.token}")
    expect(get_card(page, "Preliminary machine")).to_contain_text("The search has found 5 states")
    expect(get_card(page, "Preliminary machine").locator(".graph .state").first).to_be_visible()
    assert service.get_run(run)["status"] == "running"
    assert service.api.post(f"/runs/{run}/cancel").is_success
    expect(get_card(page, "Preliminary machine")).to_have_count(0)


def test_a_generator_is_recommended_drawn_and_used(page, service):
    log = worlds.sticky_chain().with_sensor_noise(0.3).sample(50_000, 100)
    text = "".join("\n" if x.is_start else x.observation + " " for x in log).strip()
    dataset = service.api.post("/datasets", files={"file": ("song.txt", text)}).json()["id"]
    spec = {"environment": {"kind": "dataset", "id": dataset}, "learner": "search"}
    run = service.wait_for_run(service.submit(spec))["id"]
    page.goto(f"{service.address}/runs/{run}?token={service.token}&log={dataset}&by=generator")
    expect(get_card(page, "Generator")).to_contain_text("The recommended model is the generator")
    assert len(get_plot_traces(get_card(page, "Beliefs"))[0]["x"]) == 3_000
    page.get_by_role("button", name="the generator").click()
    expect(get_card(page, "Generator").locator(".state")).to_contain_text(["emits"] * 3)
    expect(get_card(page, "Beliefs")).to_contain_text(re.compile(r"\d: via [abc]"))
    expect(get_card(page, "Verdict")).to_contain_text(
        re.compile(r"Context-tree weighting.*by [\d.]+ \[")
    )
    expect(get_card(page, "Measures")).to_contain_text("resamples")
    expect(get_card(page, "Score a log")).to_contain_text(re.compile(r"alarms\d+ of 500"))

    graph = get_card(page, "ε-machine")
    graph.get_by_label("Share of the data").select_option("0.8")
    with graph_options(page):
        graph.get_by_label("Name by history").click()
    expect(graph).to_contain_text(re.compile(r"which cover [89]\d\.\d% of the steps"))
    expect(graph.locator(".graph")).to_contain_text("a a")
    check_page(page)

    generator = Generator.model_validate_json(service.api.get(f"/runs/{run}/generator").content)
    pomdp = service.api.get(f"/runs/{run}/export/pomdp", params={"model": "generator"})
    assert pomdp.text == generator.export("pomdp")
    figure = service.api.get(f"/runs/{run}/export/pdf", params={"share": 0.8})
    assert (figure.headers["content-type"], figure.content[:4]) == ("application/pdf", b"%PDF")
    verdicts = service.api.get(
        f"/runs/{run}/labels.csv", params={"dataset": dataset, "by": "episode"}
    )
    assert len(verdicts.text.splitlines()) == 501


def test_hidden_states_come_first_with_their_series_and_graph(page, service):
    rng = np.random.default_rng(0)
    states = np.cumsum(rng.random(1_000) < 0.05) % 2
    text = pl.DataFrame({XSS_PAYLOAD: rng.normal(3 * states)}).write_csv()
    reading = {"reading": json.dumps({"observation": XSS_PAYLOAD})}
    dataset = service.api.post("/datasets", files={"file": ("a.csv", text)}, data=reading).json()
    spec = {"environment": {"kind": "dataset", "id": dataset["id"]}, "learner": "search"}
    run = service.wait_for_run(service.submit(spec | {"states": 2}))["id"]
    # The plots are drawn at the width that is checked, so the check never waits for a redraw.
    page.set_viewport_size({"width": 390, "height": 900})
    page.goto(f"{service.address}/runs/{run}?token={service.token}&log={dataset['id']}&row=5")
    expect(page.locator(".verdict")).to_contain_text("The run fitted 2 hidden states")
    expect(get_card(page, "Hidden states")).to_contain_text(f"high {XSS_PAYLOAD}")
    expect(get_card(page, "Graph of the hidden states").locator(".state")).to_have_count(2)
    bands, line = get_plot_traces(get_card(page, "Series by state"))
    assert len(line["y"]) == 1_000
    assert abs(np.corrcoef(bands["z"][0], states)[0, 1]) > 0.9
    assert len(get_plot_traces(get_card(page, "Distributions"))) == 2
    expect(get_card(page, "Distributions").locator(".xtitle")).to_have_text(XSS_PAYLOAD)
    page.get_by_role("button", name="Show the heatmap").click()
    assert len(get_plot_traces(get_card(page, "Distances between hidden states"))[0]["z"]) == 2
    # Each part that loads on its own is awaited before the whole page is checked.
    expect(get_card(page, "ε-machine").locator(".graph .state").first).to_be_visible()
    expect(get_card(page, "The generator and its rivals")).to_contain_text("An autoregression")
    expect(get_card(page, "Score a log")).to_contain_text("Steps1,000")
    expect(get_card(page, "Score a log").locator(".main-svg").first).to_be_visible()
    expect(page.get_by_role("table", name="Steps of the episode")).to_contain_text(
        "Tail probability"
    )
    check_figures(page, service)
    check_page(page)

    page.goto(f"{service.address}/new?clone={run}")
    expect(page.get_by_label("Number of hidden states")).to_have_value("2")
