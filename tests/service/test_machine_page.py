"""Browser tests of a machine's graph and of the panels that are linked to it."""

import html
import json
import re
from types import SimpleNamespace

import polars as pl
import pytest
from playwright.sync_api import expect

from finished_runs import insert_finished_run
from live import KEEP_WARM_ENV, QUICK_SPEC, Service, wait_until
from pages import (
    XSS_PAYLOAD,
    check_page,
    download_bytes,
    get_card,
    get_plot_traces,
    graph_options,
    open_panel,
)
from samples import build_true_machine, collect_csv, make_machine, make_random_machine
from unifilar import Learned
from unifilar._envs.discrete.key_door import KeyDoor
from unifilar_store.settings import Settings
from unifilar_store.store import Store

pytestmark = pytest.mark.slow

GYM_SETTINGS = {"environment": {"kind": "gymnasium", "id": "Some-v0"}}
GAMBLE = make_machine(
    (0, XSS_PAYLOAD, XSS_PAYLOAD, 10, None, 0.1),
    (0, XSS_PAYLOAD, "lost", -10, None, 0.9),
    (0, "walk", XSS_PAYLOAD, 0, 1, 1),
    (1, "walk", "home", 1, None, 1),
)


def make_process():
    """Return a process of 12 stages. Each is mostly followed by the next, and has two detours."""
    rows = [(12, None, None, 0, None, 1)]
    for n in range(12):
        rows += [(n, None, f"Stage {n}", 0, n + 1, 0.8), (n, None, "Ask again", 0, n, 0.05)]
        rows += [(n, None, "Hold", 0, n + 13, 0.15), (n + 13, None, "Resume", 0, n + 1, 1)]
    machine = make_machine(*rows)
    counted = [
        t.model_copy(update={"count": round(t.probability * (150 if t.source > 12 else 1_000))})
        for t in machine.transitions
    ]
    return machine.model_copy(update={"transitions": tuple(counted), "complete_episodes": True})


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    store = Store(Settings(home=home))
    points_with_gaps = [
        ("dqn_return", step, value) for step, value in enumerate([1, float("nan"), 2, 1e999])
    ]
    runs = SimpleNamespace(
        gamble=insert_finished_run(
            store, GAMBLE, name=XSS_PAYLOAD, points=points_with_gaps, **GYM_SETTINGS
        ),
        large=insert_finished_run(
            store, make_random_machine(0, 210, 2, 2), result={"discount": 0.5}, **GYM_SETTINGS
        ),
        process=insert_finished_run(store, make_process(), **GYM_SETTINGS),
        longer=insert_finished_run(
            store, build_true_machine(KeyDoor(map="KS..D")), name="Longer", seed=3
        ),
    )
    with Service(home, **KEEP_WARM_ENV) as service:
        runs.maze = service.wait_for_run(service.submit(QUICK_SPEC | {"name": "Maze"}))["id"]
        service.runs = runs
        yield service


@pytest.fixture
def visit(page, service):
    """Return a function that opens one of the prepared runs, and waits for its graph."""

    def open_run(run, query=""):
        run_id = getattr(service.runs, run)
        page.goto(f"{service.address}/runs/{run_id}?token={service.token}&{query}")
        expect(page.locator(".workbench .graph .state").first).to_be_visible()

    return open_run


def get_state_node(page, description):
    return get_card(page, "ε-machine").get_by_role("option", name=description)


def get_panel(page):
    """Return the card of whichever panel is open beside the graph."""
    return page.locator(".panels > .card").first


def get_selected_title(page):
    return page.locator(".state[aria-selected=true] title")


def reload_at(page, query):
    """Wait until the URL contains `query`, and then reload the page."""
    expect(page).to_have_url(re.compile(re.escape(query)))
    page.reload()


def test_page_opens_on_the_verdict_the_graph_and_an_aliased_state(page, visit):
    visit("maze")
    for part in (
        page.locator(".verdict"),
        page.locator(".workbench .graph"),
        get_card(page, "State"),
    ):
        expect(part).to_be_in_viewport()
    expect(page.get_by_role("button", name="step through the plan")).to_be_in_viewport()
    expect(page.locator(".maze")).to_be_in_viewport()
    predictions = get_card(page, "State").locator(".scroll").first
    assert predictions.evaluate("area => area.scrollWidth <= area.clientWidth")
    visits = get_card(page, "State").get_by_text("Visits")
    visits.focus()
    assert "training steps" in visits.evaluate("term => getComputedStyle(term, '::after').content")
    expect(get_selected_title(page)).to_contain_text("(0, 1)")
    page.get_by_role("button", name="Why it differs").click()
    expect(page.locator(".workbench .graph .compared title")).to_contain_text("(0, 1)")
    get_card(page, "Bisimulation distances").scroll_into_view_if_needed()
    expect(page.locator(".workbench .graph")).to_be_in_viewport(ratio=0.9)


def test_a_process_opens_on_its_usual_path_and_shows_an_impossible_step(page, visit, service):
    page.set_viewport_size({"width": 1280, "height": 800})
    visit("process")
    graph, path = get_card(page, "ε-machine"), page.get_by_role("table", name="Usual path")
    stages = [f"Stage {n}" for n in range(12)]
    expect(path.locator("tbody tr")).to_contain_text([*stages, "The episode ends"])
    expect(graph.locator(".on-path text")).to_contain_text(stages)
    for part in (path, graph.locator(".graph"), graph.get_by_text("orange line is the usual path")):
        expect(part).to_be_in_viewport(ratio=1)
    find_unreadable = """labels => {
        const boxes = labels.map((label) => label.getBoundingClientRect());
        const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right
            && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
        const isBad = (a) => a.height < 9 || boxes.some((b) => meet(a, b));
        return labels.filter((_, index) => isBad(boxes[index])).map((label) => label.textContent);
    }"""
    assert graph.locator(".graph text").evaluate_all(find_unreadable) == []
    graph.get_by_label("Share of the data").select_option("0.5")
    expect(graph.locator(".state")).to_have_count(13)
    expect(graph.locator("g.on-path")).to_have_count(13)

    events = ["Hold", "Resume", *stages[1:4], *stages[5:]]
    text = "case,activity\n" + "".join(f"odd,{event}\n" for event in events)
    dataset = service.api.post("/datasets", files={"file": ("cases.csv", text)}).json()["id"]
    visit("process", f"share=0.5&log={dataset}&row=5")
    steps = page.get_by_role("table", name="Steps of the episode").locator("tbody tr")
    expect(steps).to_contain_text(["Start", *events, "End"])
    expect(steps.nth(6)).to_contain_text("Stage 5 ruled outExpected: Stage 4 (80%), or Hold (15%)")
    expect(graph.locator(".impossible.current text")).to_have_text("✕ Stage 5")
    expect(graph.locator("g.on-path")).to_have_count(len(events))
    service.api.delete(f"/datasets/{dataset}").raise_for_status()


def test_page_report_csv_and_python_show_the_same_figures(page, visit, service):
    path, home = f"/runs/{service.runs.maze}", service.log.parent / "saved"
    run = service.get_run(service.runs.maze)
    home.mkdir()
    for name, content in {
        "result.json": json.dumps(run["result"]),
        "spec.json": json.dumps(run["spec"]),
        "machine.json": service.api.get(f"{path}/machine").text,
        "metrics.csv": service.api.get(f"{path}/metrics.csv").text,
    }.items():
        (home / name).write_text(content)
    figures = Learned.load(home).figures
    assert figures.filter(name="Dijkstra's return").select("value", "text").row(0) == (
        1.3,
        "1.300 ± 0.000",
    )
    assert "truncated at 30 steps" in figures.filter(group="returns")["settings"][0]
    csv_figures = pl.read_csv(service.api.get(f"{path}/figures.csv").content)
    assert csv_figures.with_columns(pl.col("text").str.strip_prefix("'")).equals(figures)
    report = html.unescape(service.api.get(f"{path}/report.html").text)
    visit("maze")
    page_text = page.locator("main").text_content()
    for _, name, _, text, settings in figures.iter_rows():
        assert (name + text in page_text, settings in page_text) == (True, True), name
        assert (f"<td>{name}</td><td>{text}</td>" in report, settings in report) == (True, True)


def test_most_anomalous_episode_links_to_its_rows_and_its_path(page, visit, service):
    lines = collect_csv(KeyDoor(map="KS.D"), 20, 30).splitlines()
    lines += [
        'last,,"(0, 1)",0,False',
        'last,left,"(0, 0)",0.5,False',
        f"last,up,{XSS_PAYLOAD},0,False",
    ]
    service.api.post("/datasets", files={"file": ("today.csv", "\n".join(lines))})
    visit("maze", "mode=log")
    log = get_card(page, "Score a log")
    log.get_by_label("Log to score").select_option(index=1)
    assert max(get_plot_traces(log)[1]["y"]) == 20
    worst_episode = (
        log.get_by_role("table", name="Most anomalous episodes").get_by_role("row").nth(1)
    )
    expect(worst_episode).to_contain_text("last anomalous")
    worst_episode.get_by_role("button", name=f"Row {len(lines)}").click()
    rows = log.get_by_role("table", name="Steps of the episode")
    expect(rows.locator("tr.selected")).to_contain_text(f"up / {XSS_PAYLOAD} unseen observation")
    log.get_by_role("button", name="Back").click()
    expect(get_selected_title(page)).to_contain_text("(0, 0)")
    expect(page.locator(".workbench .graph .current")).to_contain_text("reward 0.5")
    check_page(page)
    log.get_by_role("button", name="List more").click()
    expect(log).to_contain_text("This lists 21 of 21 episodes")
    log.get_by_label("Episode name").fill("LAS")
    page.keyboard.press("Enter")
    expect(log).to_contain_text("This lists 1 of 1 matching episode")


def test_a_state_is_inspected_and_renamed(page, visit):
    visit("maze")
    get_state_node(page, "(0, 2), after reward 0.5").click()
    page.locator(".workbench .graph").click(position={"x": 2, "y": 2})
    inspector = get_card(page, "State")
    expect(inspector).to_contain_text("Best actionright")
    expect(inspector).to_contain_text("Value at γ = 0.991.000")
    expect(inspector).to_contain_text("In the maze(0, 2)")
    expect(inspector.get_by_role("table").locator("tbody")).to_have_count(4)
    history = inspector.get_by_role("list").first.get_by_role("listitem")
    expect(history).to_contain_text(["(0, 1)", "left / (0, 0) +0.5", "right", "right / (0, 2)"])
    inspector.get_by_text("3 examples from the data").click()
    expect(inspector.get_by_role("list").last.get_by_role("listitem").last).to_contain_text(
        "(0, 2)"
    )

    inspector.get_by_role("button", name="Rename").click()
    page.keyboard.press("Escape")
    inspector.get_by_role("button", name="Rename").click()
    page.keyboard.type("Almost out")
    page.keyboard.press("Enter")
    expect(inspector).to_contain_text("Almost out")
    reload_at(page, "state=")
    expect(page.locator(".state[aria-selected=true] text")).to_contain_text("Almost out")
    tikz = download_bytes(page, "Download ε-machine as TikZ").decode()
    assert (tikz.count("Almost out"), tikz.count("[state, ")) == (
        1,
        page.locator(".workbench .graph rect").count(),
    )
    inspector.get_by_role("button", name="Rename").click()
    inspector.get_by_label("Name").fill("")
    inspector.get_by_role("button", name="Save").click()
    expect(get_selected_title(page)).to_contain_text("(0, 2), after reward 0.5")


def test_the_graph_is_searched_filtered_focused_zoomed_and_read_as_a_table(page, visit):
    visit("maze")
    graph = get_card(page, "ε-machine")
    graph.get_by_label("Find a state").fill("(0, 1)")
    expect(graph.locator(".state:not(.dimmed)")).to_have_count(2)
    graph.get_by_label("Find a state").fill("(0, 0)")
    page.keyboard.press("Enter")
    expect(get_selected_title(page)).to_contain_text("(0, 0)")
    with graph_options(page):
        graph.get_by_label("Focus").select_option("1")
        expect(graph.locator(".state")).to_have_count(3)
        graph.get_by_label("Focus").select_option("0")
        graph.get_by_label("Filter by action").select_option(label="up")
    expect(graph.locator(".graph g > path")).to_have_count(5)
    assert b"This shows 5 of 5 states" in download_bytes(page, "Download ε-machine as SVG")

    before = get_state_node(page, "(0, 0)").bounding_box()["width"]
    graph.get_by_role("button", name="Zoom in").click()
    assert get_state_node(page, "(0, 0)").bounding_box()["width"] == pytest.approx(
        1.5 * before, rel=0.05
    )
    get_state_node(page, "State 0").click()
    graph.get_by_role("listbox").press("ArrowRight")
    expect(get_selected_title(page)).to_contain_text("State 1")

    graph.get_by_label("Find a state").fill("")
    graph.get_by_role("button", name="Table").click()
    graph.get_by_role("button", name="Value at").click()
    reload_at(page, "sort=value")
    expect(graph.get_by_role("row").nth(1)).to_contain_text("1.273leftup / (0, 1)")
    expect(graph.get_by_role("row").last).to_contain_text("0.781right")
    expect(graph.get_by_role("row")).to_have_count(6)
    expect(graph.get_by_role("table")).not_to_contain_text("down /")
    check_page(page)


def test_the_maze_the_heatmap_the_graph_and_the_plan_share_one_selection(page, visit, service):
    visit("maze", "mode=plan")
    for description in ("(0, 1), before reward 0.5", "(0, 1), after reward 0.5"):
        page.locator("[data-cell='0,1']").click()
        expect(get_selected_title(page)).to_contain_text(description)
    expect(get_card(page, "Plan").locator(".current-step")).to_contain_text(
        "Step 2: right / (0, 1)"
    )

    heatmap, path = get_card(page, "Bisimulation distances"), f"/runs/{service.runs.maze}"
    open_panel(page, "Differences")
    with graph_options(page) as graph:
        graph.get_by_label("Discount").fill("0.5")
        page.keyboard.press("Enter")
    response = service.api.get(f"{path}/bisimulation", params={"discount": 0.5}).json()
    expect(get_card(page, "Why two states differ")).to_contain_text("γ = 0.5")
    wait_until(lambda: get_plot_traces(heatmap)[0]["z"] == response["distances"], 20)
    ids = {x["description"]: x["id"] for x in service.api.get(f"{path}/states").json()["states"]}
    aliased_states = [ids[f"(0, 1), {when} reward 0.5"] for when in ("before", "after")]
    cells = heatmap.locator(".nsewdrag")
    row, column = ((response["states"].index(state) + 0.5) / 5 for state in aliased_states)
    box = cells.bounding_box()
    cells.click(position={"x": column * box["width"], "y": row * box["height"]})

    pair = get_card(page, "Why two states differ")
    expect(pair).to_contain_text("Take left, and observe")
    expect(pair.get_by_role("row", name="reward 0.5")).to_have_text("(0, 0), reward 0.510")
    expect(pair).to_contain_text("|0.550 − 0.400| = 0.150")
    bound = response["distances"][int(5 * row)][int(5 * column)] / 0.5
    expect(pair).to_contain_text(f"(1 − γ) = {bound:.3f}")
    expect(get_selected_title(page)).to_contain_text("(0, 1), before")
    expect(page.locator(".workbench .graph .compared title")).to_contain_text("(0, 1), after")
    expect(heatmap.locator(".shapelayer path")).to_have_count(2)
    # The click changed the URL, so the colour bar must refer to its gradient by a fragment alone.
    expect(heatmap.locator(".cbfill")).to_have_css("fill", re.compile(r'^url\("#'))
    expect(page.locator(".workbench .graph .on-path path[marker-end]")).to_have_count(2)
    check_page(page)

    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Distances (reward, γ = 0.5)").click()
    assert download.value.suggested_filename.endswith("reward-discount-0.5.csv")
    assert str(response["distances"][0][1]) in download.value.path().read_text()

    page.keyboard.press("Escape")
    pair.get_by_role("button", name=f"Try it from {aliased_states[1]}").click()
    panel = get_panel(page)
    expect(panel.get_by_role("list", name="Suggested actions")).to_have_text("The experiment:left")
    panel.get_by_role("button", name="left").click()
    expect(panel.locator(".current-step")).to_contain_text("left / (0, 0), reward -0.1")
    expect(panel).to_contain_text("Watch whether the last step gives “(0, 0), reward")
    open_panel(page, "Differences")
    for label, state in zip(("First state", "Second state"), aliased_states, strict=True):
        expect(pair.get_by_label(label)).to_have_value(str(state))


def test_the_slider_merges_states_and_shows_the_cost(page, visit):
    visit("maze", "discount=0.9&mode=merge")
    merge_card = get_card(page, "Merge similar states")
    expect(merge_card).to_contain_text("Added log-loss0.000")
    merge_card.get_by_role("slider").press("End")
    reload_at(page, "merge=")
    expect(page.locator(".workbench .graph .state text")).to_have_text(["0 +4"])
    expect(merge_card).to_contain_text("States1 of 5")
    expect(merge_card.get_by_role("list", name="Merged into 0").locator("li")).to_have_count(5)
    expect(merge_card).to_contain_text(f"from {0.5 - 0.09 - 0.081 + 0.729:.3f}")
    expect(merge_card).not_to_contain_text("Added log-loss0.000")
    page.get_by_role("button", name="Table").click()
    expect(get_card(page, "ε-machine").locator("tbody tr")).to_have_text([re.compile(r"^0 \+4")])


def test_a_plan_is_stepped_through_on_the_graph_and_the_maze(page, visit):
    visit("maze", "mode=plan")
    panel = get_panel(page)
    for cell, description in ((1, "(0, 1), before"), (0, "(0, 0)"), (1, "(0, 1), after")):
        panel.get_by_role("button", name="Forward").click()
        expect(get_selected_title(page)).to_contain_text(description)
        expect(panel.locator(".position")).to_have_attribute("cx", f"{cell}.5")
    expect(page.locator(".workbench .graph .current")).to_contain_text("right")
    panel.get_by_role("slider").press("End")
    expect(panel.locator(".current-step")).to_contain_text("reward 1 → end of episode")
    panel.get_by_label("Start state").select_option("1")
    panel.get_by_label("Goal state").select_option("0")
    expect(panel.get_by_role("alert")).to_have_text("State 0 cannot be reached from state 1.")
    panel.get_by_label("Goal state").select_option("4")
    panel.get_by_label("Planner").select_option("value_iteration")
    expect(panel).to_contain_text(re.compile("always arrives.* not its probability of arriving"))
    panel.get_by_label("Goal state").select_option("")
    open_panel(page, "Play")
    expect(panel.locator(".current-step")).to_contain_text("Step 0 → state 1")
    expect(panel.get_by_role("list", name="Suggested actions")).to_have_text(
        "The plan:rightrightright"
    )


def test_keyboard_play_and_replay_follow_the_state(page, visit, service):
    visit("maze")
    panel = get_panel(page)
    open_panel(page, "Play")
    expect(panel.get_by_role("group", name="Play")).to_be_focused()
    for key in ("ArrowLeft", "ArrowRight", "ArrowUp", "Backspace", "ArrowRight"):
        page.keyboard.press(key)
    expect(panel.locator(".current-step")).to_contain_text("Step 3: right / (0, 2)")
    expect(page).to_have_url(re.compile(r"played=\d,\d,\d(&|$)"))
    page.reload()
    expect(get_selected_title(page)).to_contain_text("(0, 2), after")
    page.keyboard.press("ArrowRight")
    expect(panel).to_contain_text("The return so far is 1.3. The episode has terminated.")
    page.keyboard.press("Backspace")
    expect(get_selected_title(page)).to_contain_text("(0, 2), after")

    open_panel(page, "Recorded")
    panel.get_by_label("Episode").select_option("2")
    steps = service.api.get(f"/runs/{service.runs.maze}/episodes").json()["episodes"][2]["steps"]
    for step in (1, 3):
        panel.get_by_role("slider").fill(str(step))
        expect(get_selected_title(page)).to_contain_text(f"State {steps[step]['state']}:")
        expect(get_selected_title(page)).to_contain_text(steps[step]["observation"])


def test_user_text_is_escaped_in_every_view_and_download(page, visit):
    visit("gamble", "mode=plan")
    panel, inspector = get_panel(page), get_card(page, "State")
    expect(panel.get_by_role("listitem")).to_have_text(["walk → 1", "walk → end"])
    panel.get_by_label("Planner").select_option("dijkstra")
    expect(panel.get_by_role("listitem")).to_have_text([f"{XSS_PAYLOAD} → end"])
    open_panel(page, "State")
    inspector.get_by_label("Selected state").select_option("0")
    inspector.get_by_role("button", name="Rename").click()
    page.keyboard.type(XSS_PAYLOAD)
    page.keyboard.press("Enter")
    expect(inspector.locator(".state-name")).to_contain_text(XSS_PAYLOAD)
    open_panel(page, "Differences")
    for place in (get_card(page, "Why two states differ"), get_selected_title(page)):
        expect(place).to_contain_text(XSS_PAYLOAD)
    expect(get_card(page, "DQN learning curve")).to_contain_text("gaps at 2 points")
    check_page(page)

    svg = download_bytes(page, "Download ε-machine as SVG").decode()
    assert ("&lt;img src=x" in svg, "<img" in svg) == (True, False)
    assert download_bytes(page, "Download ε-machine as PNG").startswith(b"\x89PNG")
    assert b"<image" in download_bytes(page, "Download Bisimulation distances as SVG")
    assert download_bytes(page, "Download Bisimulation distances as PNG").startswith(b"\x89PNG")
    with graph_options(page) as graph:
        graph.get_by_label("Filter by probability").select_option("0.5")
    expect(page.locator(".workbench .graph")).not_to_contain_text("reward 10")
    open_panel(page, "Play")
    panel.get_by_role("button", name="walk").click()
    expect(panel.locator(".current-step")).to_contain_text(f"walk / {XSS_PAYLOAD}")
    get_card(page, "ε-machine").get_by_role("button", name="Table").click()
    expect(get_card(page, "ε-machine").get_by_role("table")).to_contain_text(
        f"{XSS_PAYLOAD} / lost"
    )
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_invalid_url_parameters_still_show_the_machine(page, visit):
    visit("maze", "state=99&other=-1&merge=77&discount=7&action=9&focus=9&step=99&episode=99")
    expect(get_card(page, "Merge similar states")).to_contain_text("States1 of 5")
    expect(page.get_by_text("could not be shown")).to_have_count(0)


def test_a_large_machine_is_drawn_and_a_worker_finds_its_distances(page, visit):
    visit("large", "discount=0.25")
    graph = get_card(page, "ε-machine")
    expect(graph).to_contain_text(
        re.compile(r"The orange line is the plan. This shows \d\d of 210")
    )
    graph.get_by_role("button", name="Show more").click()
    expect(graph).to_contain_text(re.compile(r"This shows ([6-9]\d|1\d\d) of 210 states"))
    graph.get_by_role("button", name="Show all").click()
    expect(page.locator(".workbench .graph .state")).to_have_count(210)
    graph.get_by_role("button", name="Back to the summary").click()
    expect(graph).to_contain_text(re.compile(r"This shows [3-5]\d of 210 states"))
    open_panel(page, "Differences")
    heatmap = get_card(page, "Bisimulation distances")
    heatmap.get_by_role("button", name="Analyse on a worker").click()
    assert len(get_plot_traces(heatmap)[0]["z"]) == 210
    open_panel(page, "Merge")
    expect(get_card(page, "Merge similar states")).to_contain_text("States210 of 210")
    open_panel(page, "State")
    get_card(page, "State").get_by_label("Selected state").fill("7")
    with graph_options(page):
        graph.get_by_label("Focus").select_option("1")
    expect(page.locator(".workbench .graph .outgoing text").first).to_contain_text("a")
    get_card(page, "ε-machine").get_by_role("button", name="Table").click()
    get_card(page, "State").get_by_label("Selected state").fill("199")
    expect(page.get_by_role("button", name="Select state 199")).to_be_in_viewport()


def test_two_runs_are_compared(page, service):
    page.goto(service.link)
    for name in ("Maze", "Longer"):
        page.get_by_label(f"Select {name}").check()
    page.get_by_role("link", name="Compare selected runs").click()
    machines = get_card(page, "Machines")
    expect(machines).to_contain_text("Not equivalent.")
    expect(machines.get_by_role("listitem")).to_contain_text(["(0, 1)", "right / (0, 2)"])
    expect(machines).to_contain_text("Then take right, and observe")
    expect(get_card(page, "Settings that differ").get_by_role("row")).to_have_text(
        ["SettingRun ARun B", "seed03"]
    )
    assert [
        line["name"] for line in get_plot_traces(get_card(page, "Encoder's held-out loss"))
    ] == ["Run A"]
    check_page(page)
    get_card(page, "Run B").get_by_role("button", name="Change").click()
    page.get_by_role("button", name="Choose Maze").click()
    expect(machines).to_contain_text("The models give every history the same probability.")


def test_the_policy_card_draws_a_controller_of_the_chosen_size(page, visit):
    visit("maze")
    card = get_card(page, "Policy")
    expect(card).to_contain_text("Upper bound in the model")
    expect(card).to_contain_text("The reduction therefore costs nothing")
    expect(card.locator(".state text")).to_have_text(["0left", "1right"])
    card.get_by_label("Size of the controller").select_option("1")
    expect(card.locator(".state")).to_have_count(1)
    expect(card).not_to_contain_text("costs nothing")
