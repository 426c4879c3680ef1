"""Browser tests of probing an agent's memory, and the hidden vectors of a sequence model."""

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from live import KEEP_WARM_ENV, QUICK_AGENT, Service
from pages import check_figures, check_page, get_card

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("home"), "--workers", "1", **KEEP_WARM_ENV) as service:
        yield service


def test_agent_page_starts_a_probe_and_shows_its_results(page, service):
    spec = {"kind": "agent", "environment": {"kind": "t-maze", "length": 1}, "max_steps": 8}
    spec |= {"episodes": 100, "updates": 1, "evaluation": {"every": 1_000}}
    agent = service.wait_for_run(service.submit(spec))["id"]
    page.goto(f"{service.address}/runs/{agent}?token={service.token}")
    expect(page.get_by_text("Random policy", exact=True)).to_be_visible()
    check_figures(page, service)
    page.get_by_role("link", name="Probe its memory").click()
    page.get_by_label("Steps", exact=True).fill("3000")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(get_card(page, "States that the memory distinguishes")).to_contain_text(
        "An untrained GRU"
    )
    expect(get_card(page, "Policy automaton")).to_contain_text("cue up")
    expect(page.locator(".graph .state").first).to_be_visible()
    expect(get_card(page, "Mistakes not explained by memory")).to_contain_text("is best")
    check_page(page)
    check_figures(page, service)
    result = service.get_run(page.url.split("/runs/")[1][:12])["result"]
    assert (result["states"], result["lost"] > 1) == (4, True)

    page.get_by_role("link", name="Its agent").click()
    expect(get_card(page, "Probes of this agent")).to_contain_text("Probe of Untitled agent")

    probe_spec = {"kind": "probe", "environment": {"kind": "agent-run", "id": agent}}
    inconclusive_run = service.wait_for_run(
        service.submit(probe_spec | {"steps": 1_000, "max_steps": 1})
    )["id"]
    page.goto(f"{service.address}/runs/{inconclusive_run}")
    expect(page.locator(".banner.warning").first).to_contain_text("cannot judge this policy")
    expect(page.locator(".tiles")).to_contain_text("Cannot judge")
    check_figures(page, service)

    table = service.wait_for_run(service.submit(QUICK_AGENT))["id"]
    response = service.api.post(
        "/runs", json={"kind": "probe", "environment": {"kind": "agent-run", "id": table}}
    )
    assert "no recurrent memory" in response.text


def test_a_log_without_actions_is_probed_against_its_beliefs(page, service):
    # No two zeros occur in a row, so the belief is the last symbol, which the vectors hold.
    words = np.random.default_rng(0).choice(["1", "01"], 700)
    bits = np.array(list("".join(words))) == "1"
    log = pl.DataFrame({"observation": bits.astype(int), "hidden_0": bits * 0.5})
    dataset = service.api.post("/datasets", files={"file": ("log.csv", log.write_csv())}).json()
    spec = {"kind": "probe", "environment": {"kind": "dataset", "id": dataset["id"]}}
    run = service.wait_for_run(service.submit(spec))
    assert (run["result"]["r2"] > 0.999, run["result"]["outcome"]) == (True, "matches_baselines")
    page.goto(f"{service.address}/runs/{run['id']}?token={service.token}")
    expect(page.locator(".tiles")).to_contain_text("R² of the activations")
    image = get_card(page, "Beliefs on the simplex").get_by_role("img")
    expect(image).not_to_have_js_property("naturalWidth", 0)
    check_page(page)
