import json
import os
import re
import select
import shutil
import socket
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pytest

from grouptalk.bundles import shipped_path
from grouptalk.settings import Settings
from grouptalk_store import Store
from grouptalk_store.catalog import ModelCatalog
from tests.support.server import running_server, wait_for
from tests.support.wire import RawRequest, bearer, metric, refusal

ADMIN = bearer("the-admin-key")


@contextmanager
def model_that_loads_late(home, name):
    """Publishes a model whose manifest is a pipe, so that its requests wait until the block ends."""
    settings = Settings(home=home)
    Store(settings).models.publish(name, shipped_path("fast"))
    manifest = ModelCatalog(settings).resolve(name).path / "manifest.json"
    content = manifest.read_bytes()
    manifest.unlink()
    os.mkfifo(manifest)
    try:
        yield
    finally:
        with open(os.open(manifest, os.O_RDWR), "wb") as pipe:  # noqa: PTH123
            manifest.unlink()
            shutil.copy(shipped_path("fast") / "manifest.json", manifest)
            pipe.write(content)


def log_line(server, request_id: str) -> dict:
    def find():
        lines = [json.loads(line) for line in server.log().splitlines()]
        return next(
            (line for line in lines if line.get("request_id") == request_id and "status" in line), None
        )

    return wait_for(find, "the log")


def test_a_full_queue_answers_503_and_clients_that_leave_free_it(locked_server, photo):
    def wait_for_queue(length):
        wait_for(lambda: metric(locked_server, "grouptalk_queue_photos") == length, f"a queue of {length}")

    with ExitStack() as stack:

        def enqueue():
            request = RawRequest(locked_server, "POST /caption?model=late", len(photo), ADMIN)
            return stack.enter_context(request).send(photo)

        with model_that_loads_late(locked_server.home, "late"):
            staying = enqueue()
            wait_for_queue(1)
            assert locked_server.client.post("/caption", content=photo).status_code == 200
            leaving = enqueue()
            wait_for_queue(2)

            refused = locked_server.client.post("/caption", content=photo)
            assert refusal(refused) == (503, "queue_full")
            assert refused.headers["Retry-After"] == "1"
            with RawRequest(locked_server, "POST /caption", len(photo), ADMIN) as unsent:
                assert unsent.refusal() == (503, "queue_full")
            assert locked_server.answers("/healthz")
            assert locked_server.answers("/readyz")

            leaving.socket.close()
            wait_for_queue(1)
            assert locked_server.client.post("/caption", content=photo).status_code == 200
        assert staying.answer()[1]["model"]["name"] == "late"


def test_a_batch_that_fills_the_queue_keeps_out_other_batches_but_no_single_photo(locked_server, photo):
    client, large = locked_server.client, photo.ljust(90_000, b"\0")
    request = client.build_request("POST", "/caption/batch", files=[("images", large)] * 3)
    headers = ADMIN | {"Content-Type": request.headers["Content-Type"]}
    with (
        model_that_loads_late(locked_server.home, "later"),
        RawRequest(locked_server, "POST /caption/batch?model=later", len(request.read()), headers) as batch,
    ):
        batch.send(request.content)
        wait_for(lambda: metric(locked_server, "grouptalk_queue_photos") == 3, "the batch to join")
        assert client.post("/caption", content=photo).status_code == 200
        assert refusal(client.post("/caption/batch", files=[("images", photo)] * 2)) == (503, "queue_full")
    wait_for(lambda: metric(locked_server, "grouptalk_queue_bytes") == 0, "the batch to leave")


def test_the_rest_of_a_batch_is_dropped_when_its_client_leaves(server, photo):
    request = server.client.build_request("POST", "/caption/batch", files=[("images", photo)] * 128)
    headers = {"Content-Type": request.headers["Content-Type"], "X-Request-ID": "leaves"}
    with RawRequest(server, "POST /caption/batch", len(request.read()), headers) as leaving:
        leaving.send(request.content)
        wait_for(lambda: metric(server, "grouptalk_queue_photos") == 128, "the batch to start")
    assert log_line(server, "leaves")["status"] == 499
    assert metric(server, "grouptalk_queue_photos") == metric(server, "grouptalk_queue_bytes") == 0


def wait_until_closed(connection: socket.socket) -> None:
    """Raises TimeoutError if the server keeps the connection."""
    with suppress(ConnectionResetError):
        while connection.recv(2**20):
            pass


def test_slow_clients_hold_no_place_and_are_dropped(photo):
    with (
        running_server(default_model="fast", client_timeout_seconds=3, max_queue_photos=1) as server,
        socket.create_connection(("127.0.0.1", server.port), timeout=60) as silent,
        RawRequest(server, "GET /healthz", 0) as half_headers,
        RawRequest(server, "POST /caption", 10**9) as refused_then_silent,
        RawRequest(server, "POST /caption", 50_000, {"Expect": "100-continue"}) as stalled,
        RawRequest(server, "POST /caption", 50_000, {"Expect": "100-continue"}) as trickling,
        RawRequest(server, "GET /docs/files/swagger-ui-bundle.js", 0) as not_reading,
    ):
        half_headers.answer()
        half_headers.send(b"GET /healthz HTTP/1.1\r\nHo")
        assert refused_then_silent.refusal()[0] == 413
        refused_then_silent.send(b"more")
        for upload in (stalled, trickling):  # one that came while the only place is taken would get 503
            upload.wait_for_continue()
        stalled.send(photo[:1000])
        not_reading.send(b"GET /docs/files/swagger-ui-bundle.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 30)
        assert server.client.post("/caption", content=photo).status_code == 200

        for _ in range(300):
            if select.select([trickling.socket], [], [], 0.2)[0]:
                break
            trickling.send(b"x")
        assert trickling.refusal() == stalled.refusal() == (408, "client_too_slow")
        for connection in (silent, half_headers.socket, refused_then_silent.socket):
            wait_until_closed(connection)
        process = psutil.Process(server.process.pid)
        client_port = not_reading.socket.getsockname()[1]
        wait_for(
            lambda: client_port not in [link.raddr.port for link in process.net_connections() if link.raddr],
            "the client that reads nothing to be dropped",
        )
        assert metric(server, "grouptalk_queue_bytes") == 0


def test_sigterm_finishes_the_requests_in_flight(photo, plain_answer):
    with (
        running_server(default_model="fast") as server,
        RawRequest(server, "POST /caption", len(photo)) as request,
    ):
        request.send(photo[:1000])
        wait_for(lambda: metric(server, "grouptalk_queue_bytes") == 1000, "the request to start")
        server.process.terminate()
        wait_for(lambda: not server.answers("/healthz"), "the server to stop listening")
        assert request.send(photo[1000:]).answer() == (200, plain_answer)
        assert server.process.wait(60) == 0


def test_a_server_is_alive_but_unready_until_its_default_model_answers(tmp_path, photo):
    with running_server(tmp_path, ready=False, default_model="birds") as server:
        unready = server.client.get("/readyz")
        assert refusal(unready) == (503, "model_not_found")
        assert "GROUPTALK_DEFAULT_MODEL" in unready.json()["error"]["message"]
        with model_that_loads_late(tmp_path, "birds"):
            assert refusal(server.client.get("/readyz")) == (503, "model_loading")
        wait_for(lambda: server.answers("/readyz"), "the model")
        assert server.client.post("/caption", content=photo).json()["model"]["name"] == "birds"


def test_a_request_has_one_id_in_its_answer_and_in_the_log(locked_server, photo):
    headers = {"X-Request-ID": "order-17", "X-Forwarded-For": "192.0.2.1"}
    response = locked_server.client.post("/caption?n=0", content=photo, headers=headers)
    assert response.headers["X-Request-ID"] == "order-17"
    expected = {"path": "/caption", "status": 422, "error": "invalid_options", "client": "192.0.2.1"}
    assert expected.items() <= log_line(locked_server, "order-17").items()


def test_a_callers_text_cannot_forge_a_log_line(server):
    headers = {"X-Request-ID": 'a", "status": 200', "X-Forwarded-For": "192.0.2.1"}
    made = server.client.get("/a%0A%1B[31m%22", headers=headers).headers["X-Request-ID"]
    assert re.fullmatch("[0-9a-f]{16}", made)
    line = log_line(server, made)
    assert (line["path"], line["status"], line["client"]) == ("/a%0A%1B%5B31m%22", 404, "127.0.0.1")


@pytest.mark.parametrize("stage", ["read", "queue", "decode", "encode", "describe"])
def test_each_stage_is_timed_in_the_answer_and_in_the_metrics(server, photo, stage):
    before = metric(server, "grouptalk_stage_seconds_count", stage=stage)
    header = server.client.post("/caption", content=photo).headers["Server-Timing"]
    times = {name: float(spent) for name, spent in re.findall(r"(\w+);dur=([\d.]+)", header)}
    assert 0 <= times[stage] < times["total"]
    assert metric(server, "grouptalk_stage_seconds_count", stage=stage) == before + 1


def test_metrics_count_jobs_and_do_not_grow_with_made_up_paths(server):
    server.client.get("/jobs/made-up")
    server.client.request("MADEUP", "/made-up")
    text = server.client.get("/metrics").text
    assert not re.search("made-?up", text, re.IGNORECASE)
    assert 'grouptalk_jobs{status="running"} 0.0' in text
    assert metric(server, "grouptalk_database_up") == 1
