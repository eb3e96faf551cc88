import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from grouptalk.bundles import SHIPPED_VERSIONS
from tests.support.server import running_server, wait_for
from tests.support.shipped import FAST_VERSION
from tests.support.wire import bearer


@pytest.fixture(params=["here", "on a server"])
def model(request, grouptalk, monkeypatch, tmp_path):
    with ExitStack() as stack:
        if request.param == "on a server":
            server = stack.enter_context(running_server(tmp_path / ".home", ready=False))
            monkeypatch.setenv("GROUPTALK_SERVER", server.url)
        yield lambda *arguments: grouptalk("model", *arguments)


def test_a_model_is_downloaded_imported_promoted_and_deleted(model):
    archive = f"fast-{FAST_VERSION}.zip"
    assert model("download", "fast").out == f"{archive}\n"
    assert "exists already" in model("download", "fast").err
    assert model("import", archive, "--name", "own").out == "own:1 is live.\n"
    assert "model promote own:2" in model("import", archive, "--name", "own").out
    assert (
        model("show", "own:2", "--json").lines[0]["digest"]
        == model("show", "fast", "--json").lines[0]["digest"]
    )

    assert "is live" in model("delete", "own:1").err
    assert model("promote", "own:2").status == 0
    assert model("delete", "own:1").status == 0
    assert [line.split()[:2] for line in model("list").out.splitlines() if "own" in line] == [
        ["own:2", "live"]
    ]
    assert "Describer 0: " in model("show", "own").out

    assert model("delete", "own", "--all").status == 0
    assert [entry["name"] for entry in model("list", "--json").lines] == list(SHIPPED_VERSIONS)
    assert model("download", "own:2").status == 1


def test_a_command_sends_the_kept_key_to_its_own_server_alone(grouptalk, monkeypatch, tmp_path):
    sent_keys = []

    class Stranger(BaseHTTPRequestHandler):
        def do_GET(self):
            sent_keys.append(self.headers["Authorization"])
            self.send_error(404)

    @contextmanager
    def stranger_on(port):
        with HTTPServer(("127.0.0.1", port), Stranger) as stranger:
            threading.Thread(target=stranger.serve_forever, daemon=True).start()
            yield f"http://127.0.0.1:{stranger.server_port}"
            stranger.shutdown()

    with running_server(tmp_path / ".home", ready=False) as server, stranger_on(0) as elsewhere:
        grouptalk("job", "list", "--server", elsewhere)
        with monkeypatch.context() as patch:
            patch.setenv("http_proxy", elsewhere)
            patch.setenv("no_proxy", "")
            assert grouptalk("job", "list", "--server", f"localhost:{server.port}").status == 0
        server.process.kill()
    with stranger_on(server.port) as successor:
        grouptalk("job", "list", "--server", successor)
    assert sent_keys == [None, None]


def test_a_server_that_has_stopped_is_named(grouptalk):
    with running_server(ready=False) as server:
        pass
    outcome = grouptalk("model", "list", "--server", server.url)
    assert outcome.status == 1
    assert f"No answer from {server.url}" in outcome.err


def test_a_command_waits_out_its_keys_rate(grouptalk, monkeypatch):
    monkeypatch.setenv("GROUPTALK_KEY", "slow-key")
    with running_server(ready=False, api_keys="slow-key", max_requests_per_minute=20) as server:
        wait_for(
            lambda: server.client.get("/models", headers=bearer("slow-key")).status_code == 429, "a refusal"
        )
        outcomes = [grouptalk("model", "list", "--server", server.url) for _ in range(2)]
    assert [outcome.status for outcome in outcomes] == [0, 0]
    assert any("Trying again" in outcome.err for outcome in outcomes)
