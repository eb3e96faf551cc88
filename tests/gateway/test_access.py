import re
import stat
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import pytest

from grouptalk_api.admin_key import kept_admin_key
from tests.support.server import running_server
from tests.support.wire import RawRequest, bearer

OPEN = {"GET /healthz", "GET /readyz"}
FOR_API_KEYS = {
    "POST /caption",
    "POST /caption/batch",
    "POST /rank",
    "POST /preview",
    "POST /huggingface",
    "POST /v1/chat/completions",
    "POST /v1/responses",
    "GET /v1/models",
    "GET /v1/models/1",
    "GET /metrics",
    "GET /models",
    "GET /models/1",
}


@pytest.fixture(scope="module")
def routes(server) -> set[str]:
    """Every route in the spec, with 1 for each parameter."""
    paths = server.client.get("/openapi.json").json()["paths"]
    return {f"{method.upper()} {re.sub('{.*?}', '1', path)}" for path in paths for method in paths[path]}


@pytest.fixture(scope="module")
def admin_routes(routes) -> set[str]:
    assert routes > OPEN | FOR_API_KEYS | {"POST /jobs", "POST /datasets"}
    return routes - OPEN - FOR_API_KEYS


def refusal_before_the_body(server, route, headers=None) -> tuple[int, str]:
    """The body is announced and never sent, so a route that reads before it checks cannot answer."""
    with RawRequest(server, route, 1000, {"Content-Type": "application/json", **(headers or {})}) as request:
        return request.refusal()


@pytest.mark.parametrize(
    "headers",
    [{}, bearer("wrong"), bearer("first-ke"), bearer(""), bearer("clé"), {"Authorization": "first-key"}],
)
def test_every_route_but_health_refuses_without_a_right_key(locked_server, routes, headers):
    for route in routes - OPEN:
        assert refusal_before_the_body(locked_server, route, headers) == (401, "unauthorized"), route


def test_an_api_key_opens_no_admin_route(locked_server, admin_routes):
    for route in admin_routes:
        assert refusal_before_the_body(locked_server, route, bearer("first-key")) == (403, "forbidden"), route


def test_keys_open_their_routes(locked_server, routes):
    # Two API keys take turns, since one would pass its rate.
    for keys, opened in ((["second-key", "third-key"], FOR_API_KEYS), (["the-admin-key"], routes)):
        for key, route in zip(cycle(keys), opened):
            response = locked_server.client.request(*route.split(), headers=bearer(key))
            assert response.status_code in (200, 400, 404, 415, 422), route


@pytest.mark.parametrize("path", ["/", "/docs", "/openapi.json", "/healthz", "/readyz"])
def test_health_docs_and_the_page_need_no_key(locked_server, path):
    assert locked_server.client.get(path, headers=bearer("wrong")).status_code == 200


def test_keys_never_reach_the_log(locked_server):
    for key in ("first-key", "the-admin-key", "a-wrong-key"):
        locked_server.client.get("/v1/models", headers=bearer(key), params={"key": key})
        locked_server.client.get("/healthz")
        assert key not in locked_server.log()
    assert "/v1/models" in locked_server.log()


@pytest.mark.parametrize(
    "headers",
    [
        {},  # as a plain TCP forwarder delivers it
        {"Origin": "http://localhost", "Sec-Fetch-Site": "same-origin"},
        {"Origin": "https://other.example"},
        {"X-Forwarded-For": "127.0.0.1"},
    ],
)
def test_even_a_local_request_needs_the_key_that_the_server_keeps(server, admin_routes, headers):
    for route in admin_routes:
        assert refusal_before_the_body(server, route, headers) == (401, "unauthorized"), route
    key = (server.home / "admin-key").read_text().strip()
    assert server.client.get("/jobs", headers=headers | bearer(key)).status_code == 200
    assert f"cat {server.home / 'admin-key'}" in server.log()
    assert key not in server.log()


def test_a_server_that_listens_further_answers_to_any_name():
    from fastapi.testclient import TestClient

    from grouptalk_api.app import create_app

    client = TestClient(create_app(loopback=False), base_url="http://localhost")
    assert client.get("/healthz", headers={"Host": "any.example"}).status_code == 200


def test_replicas_that_start_together_share_one_private_key(tmp_path):
    (tmp_path / "admin-key").touch()  # as a full disk leaves it
    with ThreadPoolExecutor(8) as replicas:
        [key] = set(replicas.map(kept_admin_key, [tmp_path] * 8))
    assert len(key) >= 40
    assert stat.S_IMODE((tmp_path / "admin-key").stat().st_mode) == 0o600


def test_a_data_folder_that_cannot_be_written_still_serves_captions(tmp_path, photo):
    (tmp_path / "file").touch()
    with running_server(tmp_path / "file" / "home", default_model="fast") as server:
        assert server.client.post("/caption", content=photo).status_code == 200
        for key in ("", "None"):
            assert refusal_before_the_body(server, "GET /jobs", bearer(key)) == (401, "unauthorized")


def test_captions_need_no_key_until_api_keys_are_set(server, photo):
    with RawRequest(server, "POST /caption", len(photo)) as request:
        assert request.send(photo).answer()[0] == 200


def test_an_api_key_alone_leaves_no_admin_route_open(admin_routes):
    with running_server(ready=False, default_model="fast", api_keys="first-key") as server:
        for route in admin_routes:
            assert refusal_before_the_body(server, route) == (401, "unauthorized"), route
        assert stat.S_IMODE(server.home.stat().st_mode) == 0o700


@pytest.mark.parametrize("host", ["rebound.example:8000", "localhost.rebound.example", "127.0.0.1.example"])
def test_a_rebound_host_name_reaches_nothing(server, routes, host):
    headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    for route in routes:
        assert refusal_before_the_body(server, route, headers) == (403, "host_not_allowed"), route


@pytest.mark.parametrize(
    ("host", "status"),
    [("Captions.Example:443", 200), ("a.corp.example", 200), ("[::1]:80", 200), ("corp.example.net", 403)],
)
def test_allowed_hosts_are_answered(locked_server, host, status):
    assert locked_server.client.get("/healthz", headers={"Host": host}).status_code == status


def test_cors_is_off_until_an_origin_is_listed(server, locked_server):
    def allowed(server, origin):
        asks = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        preflight = server.client.options("/caption", headers={"Origin": origin, **asks})
        error = server.client.post("/caption", headers={"Origin": origin})
        return {response.headers.get("access-control-allow-origin") for response in (preflight, error)}

    assert allowed(server, "https://app.example") == {None}
    assert allowed(locked_server, "https://app.example") == {"https://app.example"}
    assert allowed(locked_server, "https://other.example") == {None}
