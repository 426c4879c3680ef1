import pytest
from fastapi.testclient import TestClient

from live import QUICK_SPEC
from unifilar._specs.run import RunSpec
from unifilar_server.app import create_app
from unifilar_store.settings import Settings
from unifilar_store.store import Store


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path, token="secret")


@pytest.fixture
def store(settings):
    return Store(settings)


@pytest.fixture
def run_id(store):
    return store.runs.submit(RunSpec.model_validate(QUICK_SPEC)).id


@pytest.fixture
def client(settings):
    """The API with no worker behind it."""
    headers = {"Authorization": "Bearer secret"}
    return TestClient(create_app(settings), base_url="http://testserver/api/v1", headers=headers)
