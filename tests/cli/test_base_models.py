"""Where training starts when the default model cannot be retrained."""

import pytest

from grouptalk.bundles import SHIPPED_VERSIONS
from grouptalk.settings import Settings
from grouptalk_store import Store
from tests.support.retraining import sidecar_files, upload
from tests.support.server import running_server
from tests.support.stored import publish_vlm


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    publish_vlm(Store(Settings(home=home)), "large")
    with running_server(home, ready=False, default_model="large") as server:
        yield server


@pytest.fixture(params=["here", "on a server"])
def train(request, grouptalk, server, monkeypatch):
    monkeypatch.setenv("GROUPTALK_HOME", str(server.home))
    monkeypatch.setenv("GROUPTALK_DEFAULT_MODEL", "large")
    if request.param == "on a server":
        monkeypatch.setenv("GROUPTALK_SERVER", server.url)
    return lambda *options: grouptalk("train", "no-such-folder", "--name", "birds", *options)


def test_a_job_starts_from_general_and_refuses_the_other_by_name(server):
    job = {"dataset": upload(server.client, sidecar_files())["id"], "name": "birds"}
    accepted = server.client.post("/jobs", json=job).json()
    assert accepted["base_model"] == f"general:{SHIPPED_VERSIONS['general']}"

    refused = server.client.post("/jobs", json=job | {"base_model": "large"})
    assert (refused.status_code, refused.json()["error"]["param"]) == (422, "base_model")
    assert "cannot be retrained" in refused.json()["error"]["message"]


@pytest.mark.parametrize("base", ["large", "large:1"])
def test_the_command_refuses_such_a_base_before_it_reads_the_dataset(train, base):
    outcome = train("--base-model", base)
    assert outcome.status == 2
    assert "cannot be retrained" in outcome.err


def test_the_command_checks_its_options_against_general(train):
    assert "The base model uses the encoder siglip2" in train("--encoder", "resnet50").err
