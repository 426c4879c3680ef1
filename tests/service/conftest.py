"""Fixtures for the store, the API, a real service and a browser."""

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from live import CHROMIUM, QUICK_SPEC, Service, launch_browser
from servers import DATABASES, Postgres, Redis
from unifilar._learning.spec import RunSpec
from unifilar_server.app import create_app
from unifilar_server.process_pool import ProcessPool
from unifilar_store.settings import Settings
from unifilar_store.store import Store


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def broker():
    with Redis() as server:
        yield server


@pytest.fixture(params=DATABASES)
def settings(request, tmp_path):
    if request.param == "sqlite":
        yield Settings(home=tmp_path, token="secret")
        return
    postgres, broker = map(request.getfixturevalue, ("postgres", "broker"))
    broker.flush()
    database = postgres.create_database()
    yield Settings(home=tmp_path, token="secret", database_url=database, broker_url=broker.url)
    postgres.drop(database)


@pytest.fixture
def store(settings):
    return Store(settings)


@pytest.fixture
def run_id(store):
    return store.runs.submit(RunSpec.model_validate(QUICK_SPEC)).id


@pytest.fixture(scope="session")
def process_pool():
    """One pool for all tests, because each of its processes takes a second to start."""
    pool = ProcessPool(Settings.model_construct())
    yield pool
    pool.close()


@pytest.fixture
def client(settings, process_pool):
    """A client of the API, which has no worker behind it."""
    app, headers = create_app(settings, names=["testserver"]), {"Authorization": "Bearer secret"}
    app.state.process_pool = process_pool
    return TestClient(app, base_url="http://testserver/api/v1", headers=headers)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """A real service with no worker. A file whose tests need a worker overrides this fixture."""
    home = tmp_path_factory.mktemp("home")
    with Service(home, "--workers", "0") as service:
        service.store = Store(Settings(home=home))
        yield service


@pytest.fixture(scope="module")
def chromium():
    if not CHROMIUM:
        pytest.skip("install Chromium: apt-get install chromium-headless-shell")
    expect.set_options(timeout=120_000)
    with launch_browser() as chromium:
        yield chromium


@pytest.fixture
def page(chromium, service):
    """A browser page that fails its test on any console error or any request to another host."""
    page, errors = chromium.new_page(), []
    page.own = [service.address, f"blob:{service.address}", "file:"]
    # The browser logs each error response from the API, which the page is meant to handle.
    page.allowed = ["status of 401", "status of 404", "status of 422"]

    def on_console(message):
        if message.type == "error" and not any(text in message.text for text in page.allowed):
            errors.append(message.text)

    page.on("console", on_console)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda r: r.url.startswith(tuple(page.own)) or errors.append(r.url))
    yield page
    page.close()
    assert not errors
