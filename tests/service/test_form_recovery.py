"""Forms survive drafts, double clicks, two tabs and a lost sign-in. The service has no worker."""

import re

import pytest
from playwright.sync_api import expect

from live import QUICK_EXPERIMENT, QUICK_SPEC, wait_until
from pages import XSS_PAYLOAD, check_page, get_card
from samples import collect_csv
from unifilar._envs.discrete.key_door import KeyDoor

pytestmark = pytest.mark.slow


def test_draft_maze_survives_navigation_until_it_is_discarded(page, service):
    page.goto(f"{service.address}/new?token={service.token}")
    map_field = page.get_by_label("Map", exact=True)
    map_field.fill("KS..D")
    for kind in ("tiger", "key-door"):
        page.get_by_label("Kind of environment").select_option(kind)
    page.get_by_role("link", name="Workers").click()
    page.go_back()
    expect(map_field).to_have_value("KS..D")
    page.get_by_role("button", name="Discard them").click()
    page.reload()
    expect(map_field).to_have_value("")


def test_submission_with_a_lost_response_counts_once(page, service):
    def drop_response(route):
        route.fetch()
        route.abort()

    page.allowed.append("ERR_FAILED")
    page.goto(f"{service.address}/new?token={service.token}")
    page.get_by_label("Name", exact=True).fill("Only once")
    page.route("**/api/v1/runs", drop_response, times=1)
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.get_by_role("alert")).to_be_in_viewport()
    page.get_by_role("button", name="Run", exact=True).dblclick()
    expect(page.locator(".status")).to_have_text("queued")
    assert service.api.get("/runs", params={"search": "only once"}).json()["total"] == 1


def test_seeds_are_added_once_and_removed_and_the_experiment_is_cloned(page, service):
    for run in service.api.get("/runs").json()["runs"]:
        service.api.delete(f"/runs/{run['id']}")
    path = "/experiments/" + service.api.post("/experiments", json=QUICK_EXPERIMENT).json()["id"]
    service.store.leases.fail(service.store.leases.claim(), "it went wrong")
    page.goto(f"{service.address}{path}?token={service.token}")
    page.get_by_label("Seeds to add").fill("0")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Seeds should be greater than or equal to 1.")).to_be_visible()
    with page.expect_popup() as popup:
        page.evaluate("void open(location.href)")
    popup.value.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    page.get_by_label("Seeds to add").fill("3")
    page.get_by_role("button", name="Add seeds").dblclick(delay=150)
    expect(popup.value.locator(".lead").first).to_contain_text("6 queued")
    popup.value.close()
    page.get_by_role("button", name="Remove 4 unfinished seeds").click()
    expect(page.locator(".lead").first).to_contain_text(re.compile(r"(1 (failed|cancelled),? ){2}"))
    assert service.api.get(path).json()["spec"]["seeds"] == [0]

    page.get_by_role("link", name="Clone").click()
    name = get_card(page, "Clone an experiment").get_by_label("Name", exact=True)
    name.fill("Second")
    page.get_by_label("Values of input").fill("observation, telepathy")
    page.get_by_role("button", name="Run the clone").click()
    expect(page.get_by_label("Values of input")).to_have_attribute("aria-invalid", "true")
    check_page(page)
    page.get_by_label("Values of input").fill("observation")
    page.get_by_role("button", name="Run the clone").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Second")
    clone = service.api.get("/experiments").json()["experiments"][0]["id"]
    changes = {"name": "Second", "seeds": 1, "grid": {"input": ["observation"]}}
    original = service.api.get(path).json()["spec"]
    assert service.api.get(f"/experiments/{clone}").json()["spec"] == original | changes

    page.go_back()
    expect(name).to_have_value(original["name"])
    page.get_by_role("button", name=re.compile("^Run Table 2")).first.dblclick(delay=150)
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(r"200 runs.* \d+ days"))
    page.get_by_role("button", name="Do not start").click()
    expect(get_card(page, "Your experiments").locator("tbody tr")).to_have_count(2)
    page.get_by_label("Select all on this page").check()
    page.get_by_role("button", name="Delete…").click()
    page.get_by_role("button", name="Delete 2 experiments").click()
    expect(get_card(page, "Your experiments")).to_contain_text("no experiments yet")


def test_edit_in_one_tab_keeps_the_edits_of_another(page, service):
    run_id = service.submit(QUICK_SPEC)
    page.goto(f"{service.address}/runs/{run_id}?token={service.token}")
    page.get_by_role("button", name="Edit details").click()
    service.api.patch(f"/runs/{run_id}", json={"notes": "From the other tab", "tags": ["theirs"]})
    page.get_by_label("Tags, separated by commas").fill("ours")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".lead .tag")).to_have_text(["ours", "theirs"])
    assert service.get_run(run_id)["notes"] == "From the other tab"

    page.allowed.append("status of 409")
    page.get_by_role("button", name="Edit details").click()
    page.get_by_role("textbox", name="Notes").fill("Ours")
    service.api.patch(f"/runs/{run_id}", json={"notes": "Theirs"})
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("now hold both texts")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert service.get_run(run_id)["notes"] == "Theirs\n\nOurs"


def test_unfamiliar_csv_is_imported_by_pointing_and_the_next_is_read_like_it(page, service):
    def choose_file(name, text):
        page.get_by_label("File", exact=True).set_input_files(
            {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
        )

    rows = collect_csv(KeyDoor(map="KS.D"), 40, 30).splitlines()[1:]
    table = "\n".join(["visit,pressed,shown,gain", *(row.rpartition(",")[0] for row in rows)])
    page.goto(service.link)
    # With the choice of the file and the last button, this makes six clicks.
    choose_file("may.csv", table)
    for name in ("shown", "visit", "pressed", "gain"):
        page.get_by_role("group", name="Next question").get_by_role("button", name=name).click()
    expect(page.locator(".lead")).to_contain_text("in 40 episodes")
    expect(page.get_by_role("table", name="First steps")).to_contain_text("(0, 1)")
    expect(page.get_by_label("Order within a row")).to_be_visible()
    expect(page.get_by_label("Autoreset mode")).to_have_count(0)
    check_page(page)
    page.get_by_role("button", name="Learn its machine").click()
    expect(page.locator(".status")).to_have_text("queued")
    page.get_by_role("link", name="Its dataset").click()
    get_card(page, "Runs on this dataset").get_by_role("link", name="may.csv").wait_for()
    expect(page.get_by_role("link", name="Probe its hidden vectors")).to_have_count(0)

    page.get_by_role("link", name="Your systems").click()
    choose_file("broken.csv", "obs,reward\na,much\n")
    expect(page.get_by_role("alert")).to_contain_text("In row 2")
    page.get_by_label("Role of reward").select_option("true_state")
    page.go_back()
    choose_file("june.csv", table)
    read_alike = page.get_by_role("button", name="Read it like “may.csv”")
    expect(read_alike).to_be_visible()
    expect(page.get_by_role("button", name="Start again")).to_have_count(0)
    read_alike.click()
    page.get_by_role("button", name="Save as a dataset").click()
    page.get_by_role("button", name="Edit details").click()
    june, may = service.api.get("/datasets").json()["datasets"]
    assert (june["reading"], june["name"]) == (may["reading"], "june.csv")
    page.get_by_role("textbox", name="Name", exact=True).fill(XSS_PAYLOAD)
    page.get_by_role("textbox", name="Notes").fill("From the rig")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".run-notes")).to_have_text("From the rig")

    page.get_by_role("link", name="Change how it is read").click()
    page.get_by_label("Role of gain").select_option(label="Not used")
    page.get_by_label("Episode ends").select_option(label="Terminated")
    page.get_by_role("button", name="Save as a dataset").click()
    expect(get_card(page, "How it was read")).to_contain_text("gainnot used")
    page.get_by_role("link", name="Your systems").click()
    page.get_by_label("Search datasets").fill("onerror")
    rows = get_card(page, "Datasets").locator("tbody tr")
    expect(rows).to_contain_text(["Episode ends: Terminated", "Reward: gain"])
    page.get_by_label("Select all on this page").check()
    check_page(page)

    page.get_by_role("link", name="New run").click()
    page.get_by_label("Kind of environment").select_option("dataset")
    page.get_by_label("Dataset", exact=True).select_option(may["id"])
    expect(page.get_by_label("Steps to collect")).to_have_count(0)


def test_signing_out_and_in_again_keeps_the_view(page, service):
    page.goto(f"{service.address}/?search=mine&token={service.token}")
    page.get_by_role("button", name="Sign out").click()
    wait_until(lambda: not page.context.cookies())
    page.get_by_label("Token").fill(service.token)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_label("Search runs")).to_have_value("mine")

    page.context.clear_cookies()
    expect(get_card(page, "Sign in")).to_be_visible()
    page.evaluate("link => void open(link)", service.link)
    expect(page.get_by_label("Search runs")).to_have_value("mine")


@pytest.mark.parametrize("path", ["/no/such/page", "/api/v1/runs/gone/report.html"])
def test_dead_link_shows_a_page_with_a_link_home(page, service, path):
    page.goto(service.link)
    page.goto(service.address + path)
    expect(page.get_by_role("heading")).to_have_text("Not found")
    page.get_by_role("link", name="Back to Unifilar").click()
    expect(get_card(page, "Runs")).to_be_visible()
