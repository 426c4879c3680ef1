"""End-to-end tests of the dashboard, in headless Chromium against a real service with workers."""

import re

import pytest
from playwright.sync_api import expect

import logs
from live import (
    ENDLESS_SPEC,
    KEEP_WARM_ENV,
    QUICK_AGENT,
    QUICK_PIXELS,
    QUICK_SPEC,
    Service,
    wait_until,
)
from pages import (
    XSS_PAYLOAD,
    check_page,
    download_bytes,
    get_card,
    get_plot_traces,
    open_panel,
    unfold_settings,
)
from samples import collect_csv
from unifilar._envs.discrete.key_door import KeyDoor


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("home"), **KEEP_WARM_ENV) as service:
        yield service


def test_preset_run_shows_its_graph_heatmap_and_plan(page, service):
    page.goto(service.link)
    assert "token" not in page.url
    page.get_by_role("button", name="Run Key-door, layout 1").click()

    assert get_plot_traces(get_card(page, "Encoder loss"))[0]["y"]
    expect(page.get_by_role("log")).to_contain_text("Training the encoder")
    expect(page.locator(".progress")).to_contain_text("left in this stage")
    expect(page.locator(".status")).to_have_text("succeeded")
    run_id = page.url.rsplit("/", 1)[1]

    graph = get_card(page, "ε-machine")
    expect(graph.locator(".state")).to_have_count(13)
    expect(graph.locator("g.on-path")).to_have_count(12)
    expect(graph.locator(".captions text")).to_have_count(13)
    expect(page.locator(".verdict")).to_contain_text("the true one. No check found a reason")
    open_panel(page, "Plan")
    plan = get_card(page, "Plan")
    steps = plan.get_by_role("listitem").all_inner_texts()
    assert [step.split()[0] for step in steps] == ["left"] * 5 + ["right"] * 7
    expect(plan.locator(".maze line")).to_have_count(12)
    api_distances = service.api.get(f"/runs/{run_id}/bisimulation").json()["distances"]
    open_panel(page, "Differences")
    plotted_distances = get_plot_traces(get_card(page, "Bisimulation distances"))[0]["z"]
    assert plotted_distances == api_distances
    assert get_plot_traces(get_card(page, "DQN learning curve"))[0]["y"][-1] == 0.5

    page.get_by_role("link", name="Try another discretiser").click()
    expect(page.get_by_label("Encoder to reuse")).to_have_value(run_id)


@pytest.mark.slow
def test_invalid_map_shows_an_error_at_its_field(page, service):
    page.goto(f"{service.address}/new?token={service.token}")
    page.get_by_label("Map", exact=True).fill("KS#D")
    page.get_by_role("button", name="Run").click()
    expect(page.get_by_role("alert")).to_have_text(["The map has no way to the door."] * 2)
    expect(page.get_by_label("Map", exact=True)).to_have_attribute("aria-invalid", "true")


@pytest.mark.slow
def test_failed_run_shows_its_error_and_escapes_its_name(page, service):
    service.submit(
        QUICK_SPEC | {"name": XSS_PAYLOAD, "collection": {"episodes": 1, "max_steps": 2}}
    )
    page.goto(service.link)
    page.get_by_role("link", name=XSS_PAYLOAD).click()
    expect(page.get_by_role("alert")).to_contain_text("There are only 2 steps")
    expect(page.get_by_role("heading", level=1)).to_have_text(XSS_PAYLOAD)
    expect(page.get_by_role("log")).to_contain_text("Failed: There are only 2 steps")
    check_page(page)


@pytest.mark.slow
def test_a_process_shows_its_warnings_and_no_plan(page, service):
    spec = {
        "environment": {"kind": "golden-mean"},
        "collection": {"episodes": 5},
        "encoder": {"updates": 30},
    }
    page.goto(f"{service.address}/runs/{service.submit(spec)}?token={service.token}")
    expect(page.locator(".verdict")).to_contain_text(
        "The data is too thin to be sure of the machine: there are only 500 steps"
    )
    expect(get_card(page, "ε-machine").locator(".state")).to_have_count(2)
    expect(page.get_by_role("button", name="Plan")).to_have_count(0)
    open_panel(page, "Play")
    expect(get_card(page, "Play").locator(".current-step")).to_contain_text(
        "Step 0 → possibly state"
    )
    get_card(page, "Play").get_by_role("button", name="Step").click()
    expect(get_card(page, "Play").locator(".current-step")).to_contain_text("Step 1")
    expect(get_card(page, "Play").locator(".current-step")).not_to_contain_text("possibly")
    open_panel(page, "Differences")
    page.get_by_label("Metric").select_option("reward")
    expect(page.get_by_text("Every distance is 0")).to_be_visible()


@pytest.mark.slow
def test_uploaded_log_is_learned_scored_and_exported_as_a_report(page, service, tmp_path):
    table = collect_csv(KeyDoor(map="KS.D"), 200, 30).replace("left", XSS_PAYLOAD)
    (tmp_path / "log.csv").write_text(table.replace("observation", "place"))
    page.goto(f"{service.address}/datasets?token={service.token}")
    page.get_by_label("File", exact=True).set_input_files(tmp_path / "log.csv")
    page.get_by_label("Role of place").select_option("observation")
    page.get_by_role("button", name="Save as a dataset").click()
    expect(get_card(page, "How it was read")).to_contain_text(XSS_PAYLOAD)
    check_page(page)

    page.get_by_role("link", name="Change the settings first").click()
    unfold_settings(page)
    page.get_by_label("Updates").fill("40")
    page.get_by_role("button", name="Run").click()
    expect(get_card(page, "ε-machine").locator(".state")).to_have_count(5)
    open_panel(page, "Score a log")
    page.get_by_label("Log to score").select_option(index=1)
    expect(get_card(page, "Score a log")).to_contain_text("Steps with probability zero0")

    page.get_by_text("Export", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Report").click()
    download.value.save_as(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".js-plotly-plot .hm image")).to_have_count(2)
    expect(page.locator("body")).to_contain_text(XSS_PAYLOAD)
    expect(page.locator("img[src=x]")).to_have_count(0)


@pytest.mark.slow
def test_user_signs_in_with_a_token_and_cancels_a_run(page, service):
    run_id = service.submit(ENDLESS_SPEC)
    page.goto(f"{service.address}/runs/{run_id}")
    for token in ("wrong", service.token):
        page.get_by_label("Token").fill(token)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_text("not this service's token")).to_have_count(int(token == "wrong"))
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".status")).to_have_text("cancelled")
    assert service.get_run(run_id)["status"] == "cancelled"


@pytest.mark.slow
def test_experiment_page_and_exports_show_paired_differences(page, service):
    variants = [{"name": "Full"}, {"name": "Same"}, {"name": "Short", "settings": {"episodes": 8}}]
    # The slips make the returns vary between seeds.
    spec = {"base": QUICK_AGENT | {"environment.slip": 0.3}, "variants": variants, "seeds": 3}
    path = "/experiments/" + service.api.post("/experiments", json=spec).json()["id"]
    wait_until(lambda: service.api.get(path).json()["status"] == "succeeded")
    full, _, short = service.api.get(path).json()["table"]
    mean, (low, high) = short["difference"]["mean"], short["difference"]["interval"]
    assert mean == pytest.approx(short["mean"] - full["mean"])

    page.goto(f"{service.address}{path}?token={service.token}")
    results, markdown = get_card(page, "Results"), service.api.get(f"{path}/table.md").text
    cells = ["reference", "0.000 (identical in 3 pairs)", f"{mean:+.3f} [{low:.3f}, {high:.3f}]"]
    for variant, cell in zip(variants, cells, strict=True):
        row = results.get_by_role("row", name=variant["name"])
        expect(row.get_by_role("cell").nth(2)).to_have_text(cell)
        assert f"| {cell} |" in markdown
    expect(results).to_contain_text("not corrected for multiple comparisons")
    check_page(page)


@pytest.mark.slow
def test_experiment_page_shows_results_and_links_to_recorded_episodes(page, service):
    variants = [
        {"name": XSS_PAYLOAD, "paper": {"mean": 0.43, "error": 0}},
        {"name": "No actions", "settings": {"environment": {"kind": "coin"}}},
    ]
    spec = {"base": QUICK_AGENT, "variants": variants, "seeds": 1}
    experiment = service.api.post("/experiments", json=spec).json()["id"]
    page.goto(f"{service.address}/experiments/{experiment}?token={service.token}")
    expect(page.get_by_role("alert")).to_contain_text("offers no choice of actions")
    page.get_by_label("Seeds to add").fill("1")
    page.get_by_role("button", name="Add seeds").click()
    results = get_card(page, "Results")
    expect(results).to_contain_text("0 (2 failed)")
    expect(results.get_by_role("row", name=XSS_PAYLOAD)).to_contain_text(
        "1.200 ± 0.0000.430 ± 0.000"
    )
    expect(get_card(page, "Settings that differ")).to_contain_text("environment.kind")

    curves = page.get_by_role("region", name="Curves: Key-door")
    expect(curves.locator(".legendtext")).to_have_text(XSS_PAYLOAD)
    assert get_plot_traces(curves)[-1]["y"][-1] == 1.2
    curves.get_by_label("Show individual seeds").check()
    wait_until(lambda: get_plot_traces(curves)[1].get("name", "").endswith("seed 1"))
    check_page(page)
    results.get_by_text("Export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Table as LaTeX").click()
    assert r"1.200 $\pm$ 0.000" in download.value.path().read_text()

    page.get_by_role("button", name="Retry failed runs").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    results.get_by_role("link", name="Seed 0: return 1.2").click()
    episodes = get_card(page, "Recorded episodes")
    expect(episodes).to_contain_text("terminated after 5 steps")
    expect(episodes.locator(".maze line")).to_have_count(5)
    episodes.get_by_role("slider").fill("2")
    expect(episodes.locator(".maze line")).to_have_count(2)
    expect(episodes.locator("tr.selected td").first).to_have_text("2")
    assert get_plot_traces(get_card(page, "Learning curve"))[0]["y"][-1] == 1.2
    check_page(page)


@pytest.mark.slow
def test_experiments_start_from_a_preset_and_from_the_grid_form(page, service):
    def cancel_experiment():
        page.get_by_role("button", name="Cancel").click()
        expect(page.get_by_role("button", name="Resume")).to_be_visible()
        return service.api.get(f"/experiments/{page.url.rsplit('/', 1)[1]}").json()

    page.goto(f"{service.address}/experiments?token={service.token}")
    page.locator(".row", has_text="Table 1").get_by_label("Use GPUs").check()
    page.get_by_role("button", name="Run Table 1").click()
    page.get_by_role("button", name="Queue 220 runs").click()
    expect(page.locator(".banner.warning")).to_contain_text("need a worker with a GPU")
    assert sum(cancel_experiment()["counts"].values()) == 220

    page.get_by_role("link", name="Experiments").click()
    page.get_by_text("Design your own").click()
    unfold_settings(page)
    check_page(page)
    page.get_by_label("Q gradient").select_option("yes")
    page.get_by_label("Values of method").fill("dqn, sarsa")
    page.get_by_role("button", name="Run the grid").click()
    expect(page.get_by_role("alert").first).to_contain_text(re.compile("^The method must be"))
    expect(page.get_by_label("Values of method")).to_be_focused()
    page.get_by_label("Setting", exact=True).select_option("memory.hidden")
    expect(page.get_by_label("Values of memory.hidden")).to_have_value("")
    page.get_by_label("Values of memory.hidden").fill("8, 16")
    page.get_by_role("button", name="Vary another setting").click()
    page.get_by_label("Setting", exact=True).last.select_option("losses.reward")
    page.get_by_label("Values of losses.reward").fill("0, 0.5")
    page.get_by_role("button", name="Run the grid").click()
    spec, url = cancel_experiment()["spec"], page.url
    assert spec["grid"] == {"memory.hidden": [8, 16], "losses.reward": [0, 0.5]}
    assert spec["base"]["encoder"]["q_gradient"] is True
    expect(get_card(page, "Settings that differ").get_by_role("columnheader")).to_have_text(
        ["Variant", "losses.reward", "memory.hidden"]
    )
    page.get_by_role("button", name="Delete…").click()
    page.get_by_role("button", name="Delete the experiment").click()
    expect(get_card(page, "Your experiments")).to_contain_text("Table 1")
    assert service.api.get(f"/experiments/{url.rsplit('/', 1)[1]}").status_code == 404


@pytest.mark.slow
def test_pixel_agent_episodes_play_and_the_run_can_be_discretised(page, service):
    doom = {"environment": {"kind": "doom-t-maze"}, "max_steps": 30, "steps": 60}
    run_id = service.submit(QUICK_PIXELS | doom)
    page.goto(f"{service.address}/runs/{run_id}?token={service.token}")
    player = page.get_by_role("region", name="Episode player")
    expect(player).to_contain_text("The first frame has no prediction")
    episodes = service.api.get(f"/runs/{run_id}/episodes").json()["episodes"]
    first = player.get_by_role("img", name="Real frame").screenshot()
    last = len(episodes[0]["steps"]) - 1
    player.get_by_role("slider").fill(str(last - 2))
    player.get_by_role("button", name="Play").click()
    text = "Step {0} · {action} · reward {reward:.3g} ·".format(last, **episodes[0]["steps"][last])
    expect(player.locator("output")).to_contain_text(text)
    expect(player.get_by_role("img", name="Prediction")).to_be_visible()
    assert player.get_by_role("img", name="Real frame").screenshot() != first
    expect(page.get_by_role("region", name="Paths").locator("polyline")).to_have_count(2)
    states = page.get_by_role("region", name="Hidden states")
    num_actions = sum(len(episode["steps"]) - 1 for episode in episodes)
    expect(states.locator(".scatterlayer .point")).to_have_count(num_actions)
    states.get_by_label("Colour by").select_option("value")
    expect(states.locator(".colorbar")).to_be_visible()
    assert b"data:image/png" in download_bytes(page, "Download Real frame as SVG")
    check_page(page)

    page.get_by_role("link", name="Discretise").click()
    page.get_by_label("Clusters").fill("3")
    page.get_by_label("Steps to collect").fill("300")
    unfold_settings(page)
    page.get_by_label("Updates").fill("20")
    page.get_by_role("button", name="Run").click()
    expect(page.locator(".verdict")).to_contain_text("Its observations are 3 clusters")
    page.get_by_label("Selected state").select_option("0")
    expect(
        page.get_by_role("img", name="Frames of state 0").locator("image").first
    ).to_be_attached()
    open_panel(page, "Differences")
    page.get_by_label("Metric").select_option(label="Predictive metric")
    expect(page.locator(".heatmaplayer image")).to_be_attached()


@pytest.mark.slow
def test_reading_notes_of_an_event_log_appear_on_every_page(page, service, tmp_path):
    events = [
        {"Case ID": number, "Activity": event, "stage": event}
        for number, case in enumerate(logs.make_claim_cases(100))
        for event in case
    ]
    events[2]["Activity"], events[3]["Activity"] = None, "NA"
    (tmp_path / "claims.xlsx").write_bytes(logs.FORMATS["excel"](events).content)
    page.goto(f"{service.address}/datasets?token={service.token}")
    page.get_by_label("File", exact=True).set_input_files(tmp_path / "claims.xlsx")
    page.get_by_label("Role of stage").select_option("true_state")
    page.get_by_role("button", name="Save as a dataset").click()
    expect(get_card(page, "How it was read")).to_contain_text("stagetrue state")
    notices = ["Warning. The value 'NA' is taken as the name", "taken to be complete", "has 1 gap"]
    expect(page.locator(".banner")).to_contain_text(notices)
    check_page(page)

    page.get_by_role("link", name="Change the settings first").click()
    page.get_by_label("Learner").select_option("search")
    page.get_by_role("button", name="Run").click()
    expect(page.locator(".tiles")).to_contain_text("True-state accuracy")
    expect(page.locator(".verdict .banner")).to_contain_text(notices)
    open_panel(page, "Score a log")
    page.get_by_label("Log to score").select_option(index=1)
    expect(get_card(page, "Score a log")).to_contain_text("has 1 gap")
    check_page(page)


@pytest.mark.slow
def test_learners_are_compared_on_uploaded_logs(page, service):
    tables = [collect_csv(KeyDoor(map=map), 200, 30) for map in ("KS.D", "SKD")]
    ids = [
        service.api.post("/datasets", files={"file": ("log.csv", x)}).json()["id"] for x in tables
    ]
    page.goto(f"{service.address}/experiments?token={service.token}")
    page.get_by_text("Design your own").click()
    page.get_by_label("Compare").select_option("machine")
    page.get_by_label("Seeds", exact=True).fill("1")
    unfold_settings(page)
    page.get_by_label("Updates").fill("20")
    page.get_by_label("Kind of environment").select_option("dataset")
    page.get_by_role("button", name="Vary another setting").click()
    page.get_by_label("Setting").last.select_option("environment.id")
    for dataset in ids:
        page.get_by_label("Add a dataset").select_option(dataset)
    page.get_by_role("button", name="Run the grid").click()
    expect(page.locator("h1 + .status")).to_have_text("succeeded")
    results = get_card(page, "Results")
    expect(results).to_contain_text("Held-out bits per step")
    expect(results.locator("td:nth-child(5)")).to_have_text(["5", "5", "3", "3"])
    check_page(page)
    results.get_by_role("link", name="Seed 0: loss").last.click()
    expect(page.locator(".lead").first).to_contain_text("search learner")
    expect(get_card(page, "Verdict")).not_to_contain_text("The RNN")
    expect(page.get_by_role("link", name="Try another discretiser")).to_have_count(0)
    check_page(page)
