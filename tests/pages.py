"""Helpers for testing the dashboard in a browser, with Playwright."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import polars as pl
from playwright.sync_api import expect

from unifilar import Run

XSS_PAYLOAD = "<img src=x onerror=alert(1)>"
AXE_SCRIPT = Path(__file__).parents[1] / "frontend/node_modules/axe-core/axe.min.js"


def get_card(page, title):
    """Return the card with exactly this title."""
    return page.get_by_role("region", name=title, exact=True)


def open_panel(page, name):
    """Open one of the panels beside a machine's graph, from its tab or from the menu of others."""
    tabs = page.locator(".panel-tabs")
    expect(tabs).to_be_visible()
    if not tabs.get_by_role("button", name=name).count():
        tabs.get_by_role("button", name="More panels").click()
    tabs.get_by_role("button", name=name).click()


@contextmanager
def graph_options(page):
    """Keep the menu of a machine's graph open, and yield the graph's card."""
    card = get_card(page, "ε-machine")
    card.get_by_role("button", name="Options").click()
    yield card
    card.get_by_role("button", name="Options").click()


def unfold_settings(page):
    """Show the settings that a form folds away."""
    page.get_by_text("More settings").click()


def get_plot_traces(region):
    """Wait for the Plotly plot inside `region`, and return its traces."""
    expect(region.locator(".main-svg").first).to_be_visible()
    return region.locator(".js-plotly-plot").evaluate("plot => plot.data")


def wait_for_page(page):
    """Wait until the page has a heading, and nothing on it is still loading."""
    expect(page.locator("h1, h2").first).to_be_visible()
    expect(page.locator(".skeleton, [aria-busy=true], .figure > div:empty")).to_have_count(0)


def check_page(page):
    """Check the page at the width of a phone, in the light theme and in the dark theme.

    The page must have no serious accessibility violation according to axe, no horizontal scrolling,
    no injected markup, and no text such as "NaN" or "undefined".
    """
    size = page.viewport_size
    page.set_viewport_size({"width": 390, "height": 900})
    wait_for_page(page)
    page.evaluate(AXE_SCRIPT.read_text("utf-8"))
    for theme, rules in (("light", {}), ("dark", {"runOnly": ["color-contrast"]})):
        page.emulate_media(color_scheme=theme)
        expect(page.locator("html")).to_have_attribute("data-theme", theme)
        audit = page.evaluate("rules => axe.run({...rules, resultTypes: ['violations']})", rules)
        serious = [x for x in audit["violations"] if x["impact"] in ("serious", "critical")]
        assert [(x["id"], [node["html"] for node in x["nodes"][:3]]) for x in serious] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    expect(page.locator("img[src=x]")).to_have_count(0)
    assert not {"NaN", "undefined", "Infinity"} & set(page.locator("main").inner_text().split())
    page.emulate_media(color_scheme="light")
    page.set_viewport_size(size)


def check_figures(page, service):
    """Check that a run's page, its CSV file and the Python API show the same figures."""
    path = "/runs/" + re.search(r"/runs/(\w+)", page.url)[1]
    run = service.api.get(path).json()
    figures = Run({f"{x}.json": json.dumps(run[x]).encode() for x in ("spec", "result")}).figures
    csv_figures = pl.read_csv(service.api.get(f"{path}/figures.csv").content, schema=figures.schema)
    assert csv_figures.with_columns(pl.col("text").str.strip_prefix("'")).equals(figures)
    wait_for_page(page)
    page_text = page.locator("main").text_content()
    assert len(figures) > 2
    assert [x for x in (*figures["text"], *figures["settings"]) if x not in page_text] == []


def download_bytes(page, button):
    """Click the button with this name, and return the content of the file that it downloads."""
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_bytes()


@contextmanager
def prefix_proxy(address, prefix):
    """Run a reverse proxy that serves `address` under a path prefix, and rejects any other path.

    While the yielded server's `down` attribute is true, the proxy responds with status 502.
    """

    class Proxy(BaseHTTPRequestHandler):
        def forward(self):
            response = httpx.Response(502 if server.down else 418)
            if self.path.startswith(f"{prefix}/") and not server.down:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                headers = dict(self.headers) | {"Accept-Encoding": "identity"}
                url = address + self.path.removeprefix(prefix)
                response = client.send(
                    httpx.Request(self.command, url, headers=headers, content=body)
                )
            self.send_response(response.status_code)
            for header in response.headers.multi_items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(response.content)

        do_GET = do_POST = do_PATCH = do_DELETE = forward

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server, httpx.Client(timeout=60) as client:
        server.down, server.address = False, f"http://127.0.0.1:{server.server_port}{prefix}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
