"""Downloads from a mirror on loopback, which misbehaves on request."""

import hashlib
import json
import os
import re
import ssl
import subprocess
import sys
import threading
from dataclasses import replace
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
import trustme
from safetensors.numpy import load_file, save

from grouptalk.encoders import ENCODERS, encoder_weights
from grouptalk.encoders.specs import HubFile, TextHalf
from grouptalk.encoders.weights import text_weights
from grouptalk.errors import EncoderUnavailable
from grouptalk.settings import Settings

TEXT, VISION = np.random.default_rng(0).random((2, 50_000), np.float32)
PUBLISHED = save({"text.weight": TEXT, "vision.weight": VISION})
HEADER = {"vision.weight": {"data_offsets": [0, VISION.nbytes], "dtype": "F32", "shape": [len(VISION)]}}
KEPT = (80).to_bytes(8, "little") + json.dumps(HEADER, separators=(",", ":")).ljust(80).encode() + VISION.data
FILE = HubFile(
    "maker/model", "abc", hashlib.sha256(PUBLISHED).hexdigest(), "vision.", hashlib.sha256(KEPT).hexdigest()
)


class Mirror(ThreadingHTTPServer):
    content, status, honours_ranges = PUBLISHED, None, True
    most_bytes = len(PUBLISHED)  # of one answer, after which the line goes dead
    sent = 0
    last_path = ""
    busy = ()  # a status and headers for each of the next requests


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror, body = self.server, self.server.content
        if mirror.busy:
            (status, headers), *mirror.busy = mirror.busy
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            return
        if mirror.honours_ranges:
            start, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            body = body[start : last + 1]
        mirror.last_path = self.path
        mirror.sent += len(body[: mirror.most_bytes])
        self.send_response(mirror.status or (206 if mirror.honours_ranges else 200))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: mirror.most_bytes])

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch):
    with Mirror(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.url = f"http://127.0.0.1:{server.server_port}"
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setitem(ENCODERS, "siglip2", replace(ENCODERS["siglip2"], hub_file=FILE))
        yield server
        server.shutdown()


@pytest.fixture
def fetch(tmp_path):
    return lambda: encoder_weights("siglip2", Settings(cache=tmp_path, encoder_dir=None))


@pytest.fixture
def partial(tmp_path):
    (tmp_path / "encoders").mkdir()
    return tmp_path / "encoders" / "siglip2.safetensors.partial"


def test_only_the_wanted_tensors_are_fetched_once_with_a_progress_bar(mirror, fetch, capsys):
    tensors = load_file(fetch())
    assert list(tensors) == ["vision.weight"]
    np.testing.assert_array_equal(tensors["vision.weight"], VISION)
    assert mirror.last_path == "/maker/model/resolve/abc/model.safetensors"
    assert "Downloading siglip2.safetensors: 100%" in capsys.readouterr().err
    fetch()
    assert mirror.sent == len(PUBLISHED) - TEXT.nbytes


def test_a_mirror_that_ignores_ranges_gives_the_same_file(mirror, fetch):
    mirror.honours_ranges = False
    assert fetch().read_bytes() == KEPT


def test_a_line_that_keeps_dropping_is_picked_up_where_it_broke(mirror, fetch):
    mirror.most_bytes = VISION.nbytes // 6
    assert fetch().read_bytes() == KEPT
    assert mirror.sent < 1.1 * VISION.nbytes


def test_a_killed_download_goes_on_in_the_next_run(mirror, fetch, partial):
    partial.write_bytes(KEPT[:-1000])
    assert fetch().read_bytes() == KEPT
    assert mirror.sent < 2000
    assert not partial.exists()


@pytest.mark.parametrize("left", [b"", KEPT[:20], bytes(5000), KEPT + b"more"], ids=len)
def test_whatever_else_an_earlier_run_left_does_no_harm(left, mirror, fetch, partial):
    partial.write_bytes(left)
    assert fetch().read_bytes() == KEPT


def test_a_file_damaged_on_disk_is_fetched_again(mirror, fetch):
    fetch().write_bytes(KEPT[:-1] + b"x")
    assert fetch().read_bytes() == KEPT


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"content": PUBLISHED[:-4] + b"evil"}, "wrong hash"),
        ({"content": b"<html>Please log in</html>", "honours_ranges": False}, "not the expected file"),
        ({"status": 404}, "404"),
        ({"status": 503}, "503"),
        ({"most_bytes": 0}, "closed connection"),
    ],
    ids=["corrupt", "captive portal", "missing", "down", "dead line"],
)
def test_a_failure_names_its_cause_and_how_to_supply_the_file(fault, cause, mirror, fetch, tmp_path):
    vars(mirror).update(fault)
    with pytest.raises(EncoderUnavailable, match=rf"{cause}.*siglip2\.safetensors.*GROUPTALK_ENCODER_DIR"):
        fetch()
    assert not (tmp_path / "encoders" / "siglip2.safetensors").exists()


@pytest.fixture
def waits(monkeypatch):
    """The clock stands at 1,000 seconds."""
    waits = []
    clock = SimpleNamespace(sleep=waits.append, time=lambda: 1000)
    monkeypatch.setattr("grouptalk.encoders.download.time", clock)
    return waits


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([(429, {"Retry-After": "40"})] * 4, [40] * 4),
        ([(503, {"Retry-After": formatdate(1090, usegmt=True)})], [90]),
        ([(429, {"RateLimit": '"resolvers";r=0;t=55'})], [55]),
        ([(429, {"Retry-After": "soon"})] * 5, [2, 4, 8, 16, 32]),
    ],
    ids=["seconds", "date", "Hugging Face's header", "no time"],
)
def test_a_busy_server_is_given_the_time_that_it_asks_for(answers, expected, mirror, fetch, waits):
    mirror.busy = answers
    assert fetch().read_bytes() == KEPT
    assert waits == expected


def test_a_wait_of_an_hour_is_named_and_not_sat_out(mirror, fetch, waits):
    mirror.busy = [(429, {"Retry-After": "3600"})]
    with pytest.raises(EncoderUnavailable, match=r"429 Too Many Requests.*HF_TOKEN.*3,600 seconds"):
        fetch()
    assert waits == []


def test_an_endpoint_may_end_in_a_slash(mirror, fetch, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", f"{mirror.url}/hub/")
    fetch()
    assert mirror.last_path == "/hub/maker/model/resolve/abc/model.safetensors"


@pytest.mark.skipif(sys.platform != "linux", reason="stands in for OpenSSL's store of certificates")
def test_a_certificate_counts_once_the_system_trusts_it(mirror, fetch, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    accept = mirror.socket.accept
    mirror.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), ("", 0))
    monkeypatch.setenv("HF_ENDPOINT", mirror.url.replace("http", "https"))
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)

    with pytest.raises(EncoderUnavailable, match=r"certificate verify failed.*add its certificate"):
        fetch()
    store = authority.cert_pem.bytes().decode()
    monkeypatch.setattr(
        ssl.SSLContext, "set_default_verify_paths", lambda self: self.load_verify_locations(cadata=store)
    )
    assert fetch().read_bytes() == KEPT


def test_the_file_as_published_may_be_supplied(mirror, tmp_path):
    file = tmp_path / "siglip2.safetensors"
    file.write_bytes(PUBLISHED)
    assert encoder_weights("siglip2", Settings(cache=tmp_path / "cache", encoder_dir=tmp_path)) == file
    assert mirror.sent == 0


def test_the_file_as_published_also_serves_as_the_text_half(mirror, tmp_path, monkeypatch):
    text = TextHalf(replace(FILE, prefix="text.", kept_sha256=""), None)
    monkeypatch.setitem(ENCODERS, "siglip2", replace(ENCODERS["siglip2"], text=text))
    file = tmp_path / "siglip2.safetensors"
    file.write_bytes(PUBLISHED)
    assert text_weights("siglip2", Settings(cache=tmp_path / "cache", encoder_dir=tmp_path)) == file
    assert mirror.sent == 0


def test_a_proxy_is_used(mirror, fetch, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", mirror.url)
    fetch()
    assert mirror.last_path.startswith("http://")  # only a proxy is sent the whole address


def test_offline_the_command_asks_nobody_and_says_how_to_supply_the_file(mirror, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "GROUPTALK_CACHE": str(tmp_path), "GROUPTALK_ENCODER_DIR": ""}
    command = [sys.executable, "-m", "grouptalk_cli", "download"]
    done = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.search("HF_HUB_OFFLINE.*GROUPTALK_ENCODER_DIR", done.stderr)
    assert mirror.sent == 0
