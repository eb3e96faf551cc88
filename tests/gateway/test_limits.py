"""Each limit just below and just above. `locked_server` sets the numbers."""

import json
import sys
import urllib.error
import urllib.request
from contextlib import ExitStack

import psutil
import pytest

from grouptalk_api.bodies import MAX_JSON_VALUES
from grouptalk_api.connections import MAX_HEADER_BYTES
from tests.support.server import wait_for
from tests.support.wire import RawRequest, bearer, data_url, metric, refusal

TOO_LARGE = (413, "too_large")
ADMIN = bearer("the-admin-key")


def assert_past(response, setting: str) -> None:
    assert refusal(response) == TOO_LARGE
    assert f"GROUPTALK_{setting}" in response.json()["error"]["message"]


@pytest.mark.parametrize("in_chunks", [False, True])
@pytest.mark.parametrize(
    ("route", "limit", "setting"),
    [
        ("/caption", 200_000, "MAX_BODY_BYTES"),
        ("/huggingface", 200_000, "MAX_BODY_BYTES"),
        ("/caption/batch", 300_000, "MAX_BATCH_BYTES"),
    ],
)
def test_body_size(locked_server, photo, route, limit, setting, in_chunks):
    def post(size):
        body = photo.ljust(size, b"\0")
        return locked_server.client.post(route, content=iter([body]) if in_chunks else body)

    assert post(limit).status_code == 200
    assert_past(post(limit + 1), setting)


@pytest.mark.parametrize("route", ["/caption", "/caption/batch", "/rank", "/v1/chat/completions", "/jobs"])
def test_an_announced_size_is_refused_before_the_body(locked_server, route):
    with RawRequest(locked_server, f"POST {route}", 10**9, ADMIN) as request:
        assert request.refusal() == TOO_LARGE


def test_a_client_that_sends_everything_first_still_reads_its_refusal(locked_server):
    request = urllib.request.Request(f"{locked_server.url}/caption", bytes(30_000_000), ADMIN)
    with pytest.raises(urllib.error.HTTPError) as caught:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    assert json.load(caught.value)["error"]["code"] == "too_large"


def test_batch_size(locked_server, photo):
    def post(count):
        return locked_server.client.post("/caption/batch", files=[("images", photo)] * count)

    assert len(post(3).json()["results"]) == 3
    assert_past(post(4), "MAX_BATCH_IMAGES")


def test_number_and_length_of_texts(locked_server, photo):
    def post(texts):
        return locked_server.client.post("/rank", files={"image": photo}, data={"texts": texts})

    assert len(post(["é" * 50] * 4).json()["scores"]) == 4
    assert_past(post(["é" * 51]), "MAX_TEXT_CHARS")
    assert_past(post(["a"] * 5), "MAX_RANK_TEXTS")


def test_size_of_the_fields_beside_the_image(locked_server, photo):
    def post(size):
        options = {"exclude": "," * (size - len("exclude"))}
        return locked_server.client.post("/caption", files={"image": photo}, data=options)

    assert post(5000).status_code == 200
    assert_past(post(5001), "MAX_FIELDS_BYTES")


@pytest.mark.parametrize(
    ("name", "within", "past"),
    [
        ("beam_size", 16, 17),
        ("max_words", 60, 61),
        ("exclude", "a," * 500, "a," * 501),
        ("exclude", "ab" * 2500, "ab" * 2500 + "c"),
        ("prefix", "a" * 200, "a" * 201),
    ],
    ids=lambda value: str(value)[:9],
)
def test_search_options(server, photo, name, within, past):
    assert server.client.post("/caption", content=photo, params={name: within}).status_code == 200
    assert refusal(server.client.post("/caption", content=photo, params={name: past})) == (
        422,
        "invalid_options",
    )


def test_json_depth(locked_server, photo):
    def post(depth):
        nested = json.loads("[" * (depth - 1) + r'"[[[[{{\"[[[[[[[["' + "]" * (depth - 1))
        return locked_server.client.post(
            "/huggingface", json={"inputs": data_url(photo), "parameters": nested}
        )

    assert post(8).status_code == 200
    assert_past(post(9), "MAX_JSON_DEPTH")


def test_json_values(server, photo):
    def post(count):
        return server.client.post(
            "/huggingface", json={"inputs": data_url(photo), "options": [0] * (count - 2)}
        )

    assert post(MAX_JSON_VALUES).status_code == 200
    assert refusal(post(MAX_JSON_VALUES + 1)) == TOO_LARGE


def test_header_size(server):
    assert (
        server.client.get("/healthz", headers={"Cookie": "a" * (MAX_HEADER_BYTES - 500)}).status_code == 200
    )
    with RawRequest(server, "GET /healthz", 0) as request:
        request.answer()
        request.send(b"GET /healthz HTTP/1.1\r\nCookie: ".ljust(MAX_HEADER_BYTES + 1, b"a"))
        assert request.refusal() == (400, "invalid_request")


def test_each_key_has_its_own_rate(locked_server):
    def ask(key):
        return locked_server.client.post("/caption", headers=bearer(key))

    assert [ask("spent-key").status_code for _ in range(10)] == [400] * 10
    refused = ask("spent-key")
    assert refusal(refused) == (429, "rate_limited")
    assert 1 <= int(refused.headers["Retry-After"]) <= 6
    assert ask("first-key").status_code == 400


def test_uploads_in_memory(locked_server, photo):
    with RawRequest(locked_server, "POST /caption", 200_000, ADMIN) as unfinished:
        unfinished.send(bytes(150_000))
        wait_for(lambda: metric(locked_server, "grouptalk_queue_bytes") == 150_000, "the upload")
        assert locked_server.client.post("/caption", content=photo.ljust(100_000, b"\0")).status_code == 200
        refused = locked_server.client.post("/caption", content=photo.ljust(100_001, b"\0"))
        assert refusal(refused) == (503, "queue_full")
    wait_for(lambda: metric(locked_server, "grouptalk_queue_bytes") == 0, "the bytes to be freed")


@pytest.mark.skipif(sys.platform != "linux", reason="caps another process's memory")
def test_refusals_hold_under_a_cap_on_memory_and_processor_time(server, photo):
    process, megabyte = psutil.Process(server.process.pid), bytes(2**20)
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    part = b'--b\r\nContent-Disposition: form-data; name="%b"\r\n\r\n\r\n'
    requests = [
        ("/caption", {"content": (megabyte for _ in range(400))}),
        ("/caption", {"content": b'{"a":' + b"[" * 30_000_000}),
        ("/caption", {"content": b'{"a":[' + b"[]," * 10_000_000}),
        ("/caption", {"content": b"{" + b'""' * 15_000_000 + b"[]" * 40}),
        ("/caption", {"json": {"image": data_url(photo), "exclude": "ab," * 10_000_000}}),
        ("/caption", {"content": part % b"exclude" * 500_000, "headers": form}),
        ("/caption/batch", {"content": part % b"images" * 500_000, "headers": form}),
        ("/jobs", {"content": b"[" * 100_000}),
    ]
    with ExitStack() as stack:
        uncapped = process.rlimit(psutil.RLIMIT_DATA)
        stack.callback(process.rlimit, psutil.RLIMIT_DATA, uncapped)
        process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + 200 * 2**20, uncapped[1]))
        for route, request in requests:
            before = process.cpu_times().user
            assert refusal(server.client.post(route, **request)) == TOO_LARGE
            assert process.cpu_times().user - before < 5
        assert server.client.post("/caption", content=photo).status_code == 200
