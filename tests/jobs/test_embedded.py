"""`grouptalk serve` with its own worker, and neither Redis nor PostgreSQL."""

import os
import re
import shlex
from pathlib import Path
from typing import get_args

import psutil
import pytest

from grouptalk.training import Stage
from tests.support.retraining import (
    Gate,
    before_pythonpath,
    caption_with,
    ended_once,
    events_of,
    is_gone,
    job_when,
    sidecar_files,
    submit,
    upload,
)
from tests.support.server import running_server, wait_for

MARKUP = ' <script>alert("hi")</script>'


def has_loaded_torch(process):
    return "libtorch" in Path(f"/proc/{process.pid}/maps").read_text()


@pytest.fixture(scope="module")
def survivor(tmp_path_factory):
    """A server that was killed in mid-job and started again, with that job and the first run's processes.

    Its first worker is killed before the job, which so shows that another takes its place and trains.
    """
    folder = tmp_path_factory.mktemp("embedded")
    gate = Gate(folder / "gate")
    gate.close("ranker")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in gate.environment.items():
            patch.setenv(name, value)
        with running_server(folder / "home", worker=True, default_model="fast") as first:
            wait_for(lambda: "The worker is ready" in first.log(), "the first worker")
            [worker] = psutil.Process(first.process.pid).children()
            worker.kill()
            dataset = upload(first.client, sidecar_files(folder="<b>", ending=MARKUP))
            job = submit(first.client, dataset["id"], "birds")
            gate.held_in("ranker")
            caption_with(first.client, "fast").raise_for_status()
            family = psutil.Process(first.process.pid).children(recursive=True)
            first.process.kill()
    with running_server(folder / "home", worker=True, default_model="fast") as second:
        ended_once(second.client, job, "succeeded")
        yield second, job, family


def test_a_killed_server_leaves_no_stray_process_and_the_next_finishes_its_job(survivor):
    server, job, family = survivor
    assert [is_gone(process) for process in family] == [True, True]  # the worker and its training process
    finished = server.client.get(f"/jobs/{job}").json()
    assert finished["attempts"] == 2
    assert "zibbet" in finished["metrics"]["new_words"]
    assert caption_with(server.client, "birds").json()["model"] == finished["model"]
    assert server.client.post(f"/jobs/{job}/cancel").status_code == 409


def test_the_events_pass_through_every_stage_and_carry_the_curves(survivor):
    server, job, _ = survivor
    events = events_of(server.client, job)
    assert {event["stage"] for event in events.values()} == {None, *get_args(Stage)}
    assert {"loss", "mbleu_4"} <= {name for event in events.values() for name in event["points"]}
    rest = events_of(server.client, job, **{"Last-Event-ID": "3"})
    assert rest == {number: event for number, event in events.items() if number > 3}


def test_the_report_is_self_contained_and_keeps_text_as_text(survivor):
    server, job, _ = survivor
    server.client.delete(
        f"/datasets/{server.client.get(f'/jobs/{job}').json()['dataset']}"
    ).raise_for_status()
    page = server.client.get(f"/jobs/{job}/report").text
    for part in ("<polyline", "Verdict: ", "mean nothing on so few", "Before", "&lt;script&gt;", "&lt;b&gt;"):
        assert part in page
    assert "<script" not in page and "<b>" not in page
    assert set(re.findall(r'(?:src|href)="([^,"]*)', page)) == {"data:image/jpeg;base64"}


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's /proc")
def test_the_worker_yields_the_cpu_and_neither_it_nor_the_gateway_loads_torch(survivor):
    gateway = psutil.Process(survivor[0].process.pid)
    [worker] = gateway.children()
    assert worker.nice() >= max(10, gateway.nice())
    assert not has_loaded_torch(gateway) and not has_loaded_torch(worker)


HIDES_TORCH = """
import os
from importlib.machinery import PathFinder

def find_spec(name, *rest, find=PathFinder.find_spec):
    return None if name == "torch" and os.path.exists({!r}) else find(name, *rest)

PathFinder.find_spec = find_spec
"""


def test_captions_come_before_torch_and_a_job_waits_for_it_with_the_reason(tmp_path, monkeypatch):
    (missing := tmp_path / "torch-is-missing").touch()
    (tmp_path / "sitecustomize.py").write_text(HIDES_TORCH.format(str(missing)))
    monkeypatch.setenv("PYTHONPATH", before_pythonpath(tmp_path))
    os.mkfifo(download := tmp_path / "download")
    failing_installer = ["--install-torch", shlex.join(["grep", "torch", str(download)])]
    with running_server(worker=True, default_model="fast", arguments=failing_installer) as server:
        job = submit(server.client, upload(server.client, sidecar_files())["id"], "birds")
        assert server.client.get(f"/jobs/{job}").json()["waiting"]["code"] == "installing"
        assert caption_with(server.client, "fast").status_code == 200
        assert server.log().index("is ready") < server.log().index("Installing torch")

        download.write_text("cut short")
        wait_for(lambda: "Jobs will wait" in server.log(), "the worker's complaint")
        assert "Installing torch failed" in server.log()
        waiting = server.client.get(f"/jobs/{job}").json()["waiting"]
        assert waiting["code"] == "missing_extra"
        assert "[train]" in waiting["message"]

        missing.unlink()
        assert job_when(server.client, job, "running")["status"] == "running"
