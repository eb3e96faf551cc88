"""Behind real nginx, with the configuration that the manual gives."""

import json
import re
import subprocess
from pathlib import Path
from urllib.parse import urljoin

import httpx
import pytest
from fastapi.testclient import TestClient

from grouptalk_api.app import create_app
from tests.support.server import free_port, running_server, wait_for
from tests.support.services import find_program
from tests.support.wire import bearer, queue_a_job, refusal

MANUAL = Path(__file__).parents[2] / "docs" / "operations.md"
CONFIGURATION = """
user root;  # some builds default to a group that Debian lacks; for other users nginx ignores this
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server {{
        listen 127.0.0.1:{port};
        {location}
        location /unmarked/ {{ proxy_pass {gateway}/; proxy_http_version 1.1; }}
        location /plain/ {{ proxy_pass {plain_gateway}/; proxy_http_version 1.0; }}
    }}
}}
"""


@pytest.fixture(scope="module")
def gateway():
    settings = {"root_path": "/captions", "allowed_hosts": "captions.example", "trusted_proxies": "127.0.0.1"}
    with running_server(default_model="fast", **settings) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def proxy(gateway, server, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    location = re.search("```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    (folder / "nginx.conf").write_text(
        CONFIGURATION.format(
            port=port,
            location=location.replace("http://127.0.0.1:8000", gateway.url),
            gateway=gateway.url,
            plain_gateway=server.url,
        )
    )
    command = [find_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    client = httpx.Client(
        base_url=f"http://127.0.0.1:{port}",
        headers={"Host": "captions.example"},
        timeout=120,
        trust_env=False,
    )
    with subprocess.Popen(command) as nginx, client:
        try:
            wait_for(lambda: (folder / "nginx.pid").exists() or nginx.poll() is not None, "nginx")
            yield client
        finally:
            nginx.terminate()


@pytest.fixture(scope="module")
def admin(gateway):
    return bearer((gateway.home / "admin-key").read_text().strip())


def test_captions_work(proxy, photo, plain_answer):
    assert proxy.post("/captions/caption", files={"image": photo}).json() == plain_answer


def test_a_refusal_reaches_the_client_in_the_usual_shape(proxy):
    assert refusal(proxy.post("/captions/jobs", content=bytes(20_000_000))) == (401, "unauthorized")


@pytest.mark.parametrize("page", ["/captions/docs", "/captions/"])
def test_pages_find_all_their_files_under_the_sub_path(proxy, page):
    links = re.findall(r"""(?:src="|<link[^>]* href="|url: ')([^"']+)""", proxy.get(page).text)
    assert len(links) >= 3
    for link in links:
        assert urljoin(page, link).startswith("/captions/")
        assert proxy.get(urljoin(page, link)).status_code == 200


def test_the_spec_names_the_sub_path(proxy):
    assert proxy.get("/captions/openapi.json").json()["servers"] == [{"url": "/captions"}]


@pytest.mark.parametrize("prefix", ["/captions", "/unmarked", "/plain"])
def test_retraining_needs_the_admin_key_even_when_nginx_adds_no_header(proxy, prefix):
    assert refusal(proxy.get(f"{prefix}/jobs", headers={"Host": "localhost"})) == (401, "unauthorized")


def test_job_events_arrive_as_they_happen(proxy, admin):
    job = queue_a_job(proxy, "/captions", admin)
    with proxy.stream("GET", f"/captions/jobs/{job}/events", headers=admin) as stream:
        statuses = (
            json.loads(line[5:])["status"] for line in stream.iter_lines() if line.startswith("data:")
        )
        assert next(statuses) == "queued"  # with no worker, the stream is still open
        proxy.post(f"/captions/jobs/{job}/cancel", headers=admin).raise_for_status()
        assert list(statuses)[-1] == "cancelled"


def test_a_proxy_may_also_pass_the_prefix_on(gateway, photo, plain_answer):
    assert gateway.client.post("/captions/caption", content=photo).json() == plain_answer


def test_a_prefix_may_be_the_name_of_a_route(monkeypatch):
    monkeypatch.setenv("GROUPTALK_ROOT_PATH", "caption/")
    response = TestClient(create_app()).post("/caption/batch", json={})
    assert refusal(response) == (422, "missing_image")
