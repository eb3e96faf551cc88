import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from grouptalk.errors import GroupTalkError
from grouptalk_cli.captioning.engines import batch_size_at
from grouptalk_cli.client import Client

LOADING = (503, {"error": {"code": "model_loading", "message": "It is still loading."}})
FULL = (503, {"error": {"code": "queue_full", "message": "It is busy."}})


@pytest.mark.parametrize(
    ("server_timing", "photos"),
    [
        ("read;dur=0.1, encode;dur=60.5, describe;dur=20.0", 8),
        ("queue;dur=9000.0, encode;dur=400.0, describe;dur=500.5", 2),
        ("encode;dur=9000.0, describe;dur=9000.0", 1),
        ("", 8),
    ],
)
def test_a_slow_model_is_sent_smaller_batches(server_timing, photos):
    assert batch_size_at(server_timing) == photos


@contextmanager
def impatient_client(monkeypatch, answers):
    class Starting(BaseHTTPRequestHandler):
        def do_POST(self):
            status, body = answers.pop(0)
            self.send_response(status)
            self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    monkeypatch.setattr("grouptalk_cli.client.PATIENCE", 0)
    with HTTPServer(("127.0.0.1", 0), Starting) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield Client(f"127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()


def test_a_loading_model_and_a_full_queue_are_waited_out(monkeypatch):
    with impatient_client(monkeypatch, [LOADING, LOADING, FULL, FULL, (200, {"captions": []})]) as client:
        assert client.call("POST", "caption", repeatable=True) == {"captions": []}


def test_a_full_queue_of_jobs_is_not_waited_out(monkeypatch):
    with (
        impatient_client(monkeypatch, [FULL, (202, {})]) as client,
        pytest.raises(GroupTalkError, match="busy"),
    ):
        client.call("POST", "jobs", repeatable=True)
