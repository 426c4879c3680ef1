"""Authentication, authorisation, and the limits on what a request may contain."""

import re

import pytest
from fastapi.testclient import TestClient
from starlette.routing import Mount

from forked import run_command
from live import QUICK_SPEC
from unifilar import InputError
from unifilar_server.app import create_app
from unifilar_server.security import PAGES
from unifilar_store.settings import Settings
from unifilar_workers.jobs import execute_job
from unifilar_workers.protocol import Job

NO_TOKEN = {"Authorization": ""}
# These paths reveal no user data, so they need no token.
PUBLIC_PATHS = {"/api/v1/health", "/openapi.json", "/docs", *PAGES}


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path, token="secret")


def list_routes(client):
    """Return the method, the path pattern and a sample URL of every route."""
    documented = client.app.openapi()["paths"]
    operations = [
        (method.upper(), path) for path, methods in documented.items() for method in methods
    ]
    plain_routes = [
        route
        for route in client.app.routes
        if hasattr(route, "path") and not isinstance(route, Mount)
    ]
    operations += [("GET", route.path) for route in plain_routes if route.path not in documented]
    assert len(operations) > 50
    assert ("GET", "/docs") in operations
    return [
        (method, path, "http://testserver" + re.sub(r"{\w+}", "x", path))
        for method, path in operations
    ]


def test_every_route_except_the_public_ones_needs_the_token(client):
    for method, path, url in [
        *list_routes(client),
        ("GET", "/unknown", "http://testserver/unknown"),
    ]:
        for header in ("", "Bearer", "Bearer wrong", "Basic secret", "Bearer é".encode()):
            response = client.request(method, url, headers={"Authorization": header}, content="{")
            assert response.status_code == (200 if path in PUBLIC_PATHS else 401), path
            assert "default-src 'self'" in response.headers["content-security-policy"]


def test_read_only_token_reads_every_route_and_changes_nothing(client, settings):
    reader = {"Authorization": f"Bearer {client.get('/access').json()['read_token']}"}
    for method, path, url in list_routes(client):
        refused = client.request(method, url, headers=reader, json={}).status_code in (401, 403)
        assert refused == (method != "GET" and not path.endswith(("/play", "/picture/{format}"))), (
            path
        )
    rights = client.get("/access", headers=reader).json()
    assert (rights["read_only"], "secret" in str(rights)) == (True, False)
    assert Settings(token="another").get_read_token() != settings.get_read_token()
    with pytest.raises(InputError, match="must differ"):
        create_app(settings.model_copy(update={"read_token": "secret"}))


def test_sign_in_link_sets_a_cookie_and_removes_the_token_from_the_url(client):
    response = client.get(
        "http://testserver/runs/abc?token=secret&page=2", headers=NO_TOKEN, follow_redirects=False
    )
    assert response.headers["location"] == "./abc?page=2"
    assert {"HttpOnly", "SameSite=strict"} <= set(response.headers["set-cookie"].split("; "))
    client.get(
        f"http://testserver/?token={client.get('/access').json()['read_token']}", headers=NO_TOKEN
    )
    assert client.get("/access", headers=NO_TOKEN).json()["read_only"] is False
    for origin, status in {
        "http://testserver": 201,
        "http://testserver:81": 403,
        "null": 403,
    }.items():
        headers = NO_TOKEN | {"Origin": origin}
        assert client.post("/runs", json=QUICK_SPEC, headers=headers).status_code == status
        assert client.get("/runs", headers=headers).is_success == (status == 201)
    assert client.post("/runs", json=QUICK_SPEC, headers=NO_TOKEN).status_code == 403


def test_wrong_sign_in_link_sets_no_cookie(client):
    response = client.get("http://testserver/?token=wrong", follow_redirects=False)
    assert response.headers["location"] == "./?denied=1"
    assert client.get("/runs", headers=NO_TOKEN).status_code == 401


@pytest.mark.parametrize(
    ("listening", "configured", "allowed"),
    [
        ("127.0.0.1", None, {"localhost:8000", "[::1]:80", "127.0.0.1", "proxied"}),
        ("0.0.0.0", None, {"localhost:8000", "[::1]:80", "127.0.0.1", "proxied"}),
        ("0.0.0.0", "Lab.example", {"localhost:8000", "[::1]:80", "127.0.0.1", "lab.example:443"}),
        ("Lab.example", "other", {"localhost:8000", "[::1]:80", "127.0.0.1", "lab.example:443"}),
        ("127.0.0.1", "*", None),
    ],
)
def test_only_allowed_host_names_reach_the_service(settings, listening, configured, allowed):
    client = TestClient(
        create_app(settings.model_copy(update={"allowed_hosts": configured}), names=[listening])
    )
    hosts = {
        "localhost:8000",
        "[::1]:80",
        "127.0.0.1",
        "lab.example:443",
        "localhost.example",
        "proxied",
    }
    for host in hosts:
        headers = {"Host": host, "Authorization": "Bearer secret"}
        headers |= {"X-Forwarded-For": "127.0.0.1"} if host == "proxied" else {}
        status = client.get("/api/v1/runs", headers=headers).status_code
        assert status == (200 if host in (allowed or hosts) else 400), host


def test_oversized_request_is_rejected(client):
    assert client.post("/runs", json={"name": "x" * 2_000_000}).status_code == 413
    unannounced = (b" " * 100_000 for _ in range(20))
    assert client.post("/runs", content=unannounced).status_code == 413


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_plain_http_beyond_loopback_needs_a_flag(host, tmp_path):
    result = run_command("serve", "--host", host, "--port", 0, env={"UNIFILAR_HOME": str(tmp_path)})
    assert (result.returncode, "add --plain-http" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("enabled", "arguments", "cause"),
    [
        ("", {}, None),
        ("", {"is_slippery": False}, "does not pass the argument 'is_slippery'"),
        ("is_slippery", {"is_slippery": False}, None),
        ("map_name, FrozenLake-v1:is_slippery", {"is_slippery": False, "map_name": "8x8"}, None),
        ("Taxi-v3:is_slippery", {"is_slippery": False}, "UNIFILAR_GYM_ARGUMENTS"),
        ("is_slippery", {"is_slippery": False, "desc": ["SG"]}, "the argument 'desc'"),
        ("api_key", {"api_key": "s3same"}, "looks like a credential"),
    ],
)
def test_gymnasium_gets_only_the_enabled_arguments(tmp_path, enabled, arguments, cause):
    settings = Settings(home=tmp_path, token="t", gym_packages="gymnasium", gym_arguments=enabled)
    headers = {"Authorization": "Bearer t"}
    client = TestClient(create_app(settings), "http://localhost/api/v1", headers=headers)
    lake = {"kind": "gymnasium", "id": "FrozenLake-v1"}
    grid = {f"environment.arguments.{name}": [value] for name, value in arguments.items()}
    run_spec = {"environment": lake | {"arguments": arguments}}
    for route, spec in (
        *(
            ("/runs", run_spec | {"kind": kind})
            for kind in ("machine", "agent", "pixel-agent", "misa")
        ),
        ("/experiments", {"base": {"environment": lake}, "grid": grid}),
    ):
        response = client.post(route, json=spec)
        assert response.status_code == (422 if cause else 201), response.text
        assert (cause or "") in response.text
        assert "s3same" not in response.text


def test_worker_also_checks_the_gymnasium_arguments(tmp_path):
    lake = {"kind": "gymnasium", "id": "FrozenLake-v1", "arguments": {"is_slippery": False}}
    job = Job(
        spec={"environment": lake},
        folder=tmp_path,
        device="cpu",
        gym_packages=["gymnasium"],
        gym_arguments=["map_name"],
    )
    with pytest.raises(InputError, match="does not pass the argument 'is_slippery'"):
        execute_job(job)
