"""Browser tests of finding, annotating, sharing and deleting runs, in a service with no worker."""

import json
import os
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from finished_runs import insert_finished_run
from live import QUICK_EXPERIMENT, QUICK_SPEC
from pages import XSS_PAYLOAD, check_page, get_card, open_panel, prefix_proxy, wait_for_page
from samples import build_true_machine
from unifilar._envs.discrete.key_door import KeyDoor

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _no_runs(service):
    for run in service.api.get("/runs").json()["runs"]:
        service.api.delete(f"/runs/{run['id']}")


def test_home_page_starts_a_preset_that_waits_in_the_queue(page, service):
    page.goto(service.link)
    expect(get_card(page, "Runs")).to_contain_text("There are no runs yet")
    expect(page.get_by_role("listitem").first).to_contain_text(re.compile(r"About \d+ seconds"))
    check_page(page)
    page.get_by_role("button", name="Causal features").click()
    page.get_by_role("button", name="Run Three variables").click()
    page.get_by_role("link", name="See the queue").click()
    expect(get_card(page, "Connected")).to_contain_text("No worker is connected")
    expect(get_card(page, "Queue")).to_contain_text("Three variables")
    service.store.workers.register("one", gpu=True, host=XSS_PAYLOAD, device="cuda:1")
    lease = service.store.leases.claim(worker_id="one")
    expect(get_card(page, "Connected").get_by_role("row").last).to_contain_text(
        "cuda:1Three variables"
    )
    expect(get_card(page, "Connected").get_by_role("cell").last).to_contain_text(
        re.compile(r"\d:\d")
    )
    check_page(page)
    service.store.workers.unregister("one")

    service.store.leases.report_progress(lease, "Searching", 0.25, 600)
    service.store.leases.log(lease, [XSS_PAYLOAD])
    page.goto(f"{service.address}/runs/{lease.run_id}")
    expect(page.locator(".progress")).to_contain_text("About 10 minutes left in this stage")
    expect(page.get_by_role("log")).to_contain_text(XSS_PAYLOAD)
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("The run was cancelled at “Searching”")).to_be_visible()
    resume = page.get_by_role("button", name="Resume from the beginning")
    commands = []
    page.on("request", lambda request: request.method == "POST" and commands.append(request.url))
    resume.dispatch_event("click", {"detail": 2})
    resume.click()
    expect(page.locator(".status")).to_have_text("queued")
    assert len(commands) == 1, "The second half of a double click on Cancel must not resume."


def test_runs_are_tagged_searched_sorted_paged_and_deleted(page, service):
    ids = [service.submit(QUICK_SPEC | {"name": f"Run {n:02}", "seed": n}) for n in range(27)]
    page.goto(f"{service.address}/runs/{ids[3]}?token={service.token}")
    page.get_by_role("button", name="Edit details").click()
    page.get_by_label("Tags, separated by commas").fill(f"paper, {XSS_PAYLOAD},")
    page.get_by_role("textbox", name="Notes").fill("Best so far")
    check_page(page)
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name=XSS_PAYLOAD).click()
    names = get_card(page, "Runs").locator("td a")
    expect(names).to_have_text(["Run 03"])

    page.get_by_label("Tag", exact=True).select_option("")
    page.get_by_role("button", name="Name").click()
    page.get_by_role("button", name="Next").click()
    expect(page).to_have_url(re.compile("page=1"))
    page.reload()
    expect(names).to_have_text(["Run 25", "Run 26"])
    page.get_by_label("Search runs").fill("nothing like it")
    expect(get_card(page, "Runs")).to_contain_text("No run matches.")
    page.get_by_label("Search runs").fill("BEST")
    expect(names).to_have_text(["Run 03"])
    check_page(page)

    page.get_by_label("Select Run 03").check()
    names.click()
    page.get_by_role("button", name="Delete…").click()
    page.keyboard.press("Escape")
    assert service.get_run(ids[3])["notes"] == "Best so far"
    page.get_by_role("button", name="Delete…").click()
    page.get_by_role("button", name="Delete the run").click()
    expect(page.get_by_label("Search runs")).to_have_value("BEST")
    expect(page).not_to_have_url(re.compile(ids[3]))
    page.goto(f"{service.address}/?page=5")
    expect(get_card(page, "Runs")).to_contain_text("Page 2 of 2")
    expect(get_card(page, "Runs")).to_contain_text("26 runs")
    page.goto(f"{service.address}/runs/{ids[3]}")
    expect(page.get_by_role("heading", name="Not found")).to_be_visible()

    # The oldest run is on the second page, and stays selected while the first is shown.
    page.goto(f"{service.address}/?ticked={ids[0]}")
    for name in ("Run 25", "Run 26"):
        page.get_by_label(f"Select {name}").check()
    expect(page.get_by_role("group", name="Selection")).to_contain_text("3 selected")
    page.get_by_role("button", name="Add tags").click()
    page.get_by_label("Tags, separated by commas").fill("old")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert service.api.get("/runs/tags").json() == {"old": 3}
    page.get_by_role("button", name="Delete…").click()
    expect(page.get_by_role("dialog").get_by_role("listitem")).to_contain_text(
        ["Run 00", "Run 25", "Run 26"]
    )
    page.get_by_role("button", name="Delete 3 runs").click()
    expect(get_card(page, "Runs")).to_contain_text("23 runs")
    expect(page.get_by_role("group", name="Selection")).to_have_count(0)


def test_clone_curl_and_python_snippets_submit_the_same_spec(page, service):
    original = service.get_run(service.submit(QUICK_SPEC | {"name": "'$(exit 1)\" \\ `x` é {y}"}))
    page.goto(f"{service.address}/runs/{original['id']}?token={service.token}")
    page.get_by_role("link", name="Clone").click()
    page.get_by_label("Seed").fill("many")
    page.get_by_role("button", name="Run").click()
    expect(page.get_by_label("Seed")).to_be_focused()
    expect(page.get_by_role("alert").last).to_have_text("Seed should be a whole number.")
    expect(page.get_by_label("Gradient updates")).to_be_hidden()
    expect(page.get_by_text("More settings")).to_contain_text("Gradient updates")
    check_page(page)
    page.get_by_label("Seed").fill("5")
    outputs = {}
    for language, command in {"curl": ["sh", "-c"], "Python": [sys.executable, "-c"]}.items():
        page.get_by_role("button", name=f"Copy as {language}").click()
        code = page.get_by_label("Code", exact=True).input_value()
        page.keyboard.press("Escape")
        assert service.token not in code
        settings = os.environ | {"UNIFILAR_TOKEN": service.token}
        outputs[language] = subprocess.check_output([*command, code], env=settings, text=True)
    page.get_by_role("button", name="Run").click()
    expect(page.locator(".status")).to_have_text("queued")
    ids = json.loads(outputs["curl"])["id"], outputs["Python"].strip(), page.url.rsplit("/", 1)[1]
    assert [service.get_run(run_id)["spec"] for run_id in ids] == [
        original["spec"] | {"seed": 5}
    ] * 3
    page.go_back()
    expect(page.get_by_label("Seed")).to_have_value("0")


def test_theme_persists_across_a_reload(page, service):
    page.goto(service.link)
    page.get_by_label("Theme").select_option("dark")
    page.reload()
    expect(page.locator("html")).to_have_css("background-color", "rgb(17, 22, 30)")


def test_dashboard_works_under_a_path_prefix_and_recovers_from_an_outage(page, service):
    run_id = insert_finished_run(
        service.store, build_true_machine(KeyDoor(map="KS.D")), name="Behind a proxy"
    )
    with prefix_proxy(service.address, "/lab/unifilar") as proxy:
        page.own[:] = [f"{proxy.address}/", "blob:"]
        page.goto(f"{proxy.address}/runs/{run_id}?state=1&token={service.token}")
        expect(page).to_have_url(f"{proxy.address}/runs/{run_id}?state=1")
        expect(page.locator(".state[aria-selected=true] title")).to_contain_text("State 1")
        open_panel(page, "Differences")
        expect(page.locator(".hm image")).to_be_attached()
        page.get_by_role("button", name="Export").click()
        with page.expect_download():
            page.get_by_role("link", name="Machine as DOT").click()
        page.get_by_role("link", name="New run").click()
        expect(page.get_by_label("Seed")).to_be_visible()

        page.allowed.append("status of 502")
        proxy.down = True
        page.get_by_role("link", name="Your systems").click()
        expect(page.get_by_text("Disconnected.")).to_be_visible()
        proxy.down = False
        expect(page.get_by_text("Nothing has been uploaded yet")).to_be_visible()
        expect(page.get_by_text("Disconnected.")).to_have_count(0)
        page.get_by_role("link", name="Runs").click()
        page.get_by_role("link", name="Behind a proxy").click()
        expect(page).to_have_url(f"{proxy.address}/runs/{run_id}")
        page.goto("about:blank")


def test_a_shared_link_shows_the_same_view_and_changes_nothing(page, service):
    run_id = insert_finished_run(service.store, build_true_machine(KeyDoor(map="KS.D")))
    page.goto(f"{service.address}/runs/{run_id}?state=1&token={service.token}")
    page.get_by_role("button", name="Share").click()
    link = page.get_by_label("Read-only link").input_value()
    assert service.token not in link
    page.evaluate("Object.defineProperty(navigator, 'clipboard', {})")
    page.get_by_role("button", name="Copy", exact=True).click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    page.context.clear_cookies()
    page.goto(link)
    expect(page.get_by_text("Read-only")).to_be_visible()
    expect(get_card(page, "State")).to_contain_text("Most common history")
    for name in ("Delete…", "Rename", "Edit details"):
        expect(page.get_by_role("button", name=name)).to_have_count(0)
    expect(page.get_by_role("link", name="Try another discretiser")).to_have_count(0)
    wait_for_page(page)
    expect(page.get_by_role("link", name="Compare")).to_have_count(0)


def test_a_list_of_links_that_was_read_before_sharing_does_not_hide_the_new_link(page, service):
    run_id = insert_finished_run(service.store, build_true_machine(KeyDoor(map="KS.D")))
    page.goto(f"{service.address}/runs/{run_id}?token={service.token}")
    held = []
    page.route("**/api/v1/shares", lambda route: route.continue_() if held else held.append(route))
    page.get_by_role("button", name="Share").click()
    # The first request for the list is unanswered, so the link appears only if another is sent.
    expect(page.get_by_label("Read-only link")).to_be_visible()
    held[0].fulfill(json=[])
    wait_for_page(page)
    expect(page.get_by_label("Read-only link")).to_be_visible()


def test_a_link_to_an_experiment_shows_it_alone_until_it_is_withdrawn(page, service, chromium):
    other = insert_finished_run(service.store, build_true_machine(KeyDoor(map="KS.D")))
    spec = QUICK_EXPERIMENT | {"name": XSS_PAYLOAD}
    experiment = service.api.post("/experiments", json=spec).json()["id"]
    with chromium.new_page() as owner:
        owner.goto(f"{service.address}/experiments/{experiment}?token={service.token}")
        owner.get_by_role("button", name="Share").click()
        page.allowed.append("status of 403")
        page.goto(owner.get_by_label("Read-only link").input_value())
        check_page(owner)
        expect(page.get_by_role("heading", name=XSS_PAYLOAD)).to_be_visible()
        expect(page.get_by_role("navigation")).to_have_count(0)
        page.locator("a.status").first.click()
        page.get_by_role("link", name="Its experiment").click()
        page.goto(f"{service.address}/runs/{other}")
        expect(page.get_by_role("alert")).to_contain_text("shows only its own run or experiment")
        page.get_by_role("link", name="Unifilar").click()
        expect(get_card(page, "Shared with you").get_by_role("link")).to_have_text([XSS_PAYLOAD])
        owner.get_by_role("button", name=f"Withdraw the link to {XSS_PAYLOAD}").click()
        expect(owner.get_by_text("was withdrawn")).to_be_visible()
    expect(get_card(page, "Sign in")).to_be_visible()
    service.api.delete(f"/experiments/{experiment}")


def test_a_run_is_renamed_on_its_page(page, service):
    run_id = insert_finished_run(service.store, build_true_machine(KeyDoor(map="KS.D")))
    page.goto(f"{service.address}/runs/{run_id}?token={service.token}")
    page.get_by_role("button", name="Edit details").click()
    page.get_by_role("textbox", name="Name", exact=True).fill(XSS_PAYLOAD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(XSS_PAYLOAD)
    assert service.get_run(run_id)["spec"]["name"] == XSS_PAYLOAD


def test_the_api_docs_work_with_no_other_host(page, service):
    page.goto(service.link)
    page.get_by_role("link", name="API").click()
    expect(page.locator(".info")).to_contain_text("Authorization: Bearer TOKEN")
    page.get_by_text("List Workers").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"waiting": 0')
    page.get_by_role("link", name="Back to Unifilar").click()
    expect(get_card(page, "Runs")).to_be_visible()
