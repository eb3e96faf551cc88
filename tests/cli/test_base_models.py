"""Where training starts when it names no base."""

import pytest

from grouptalk.bundles import SHIPPED_VERSIONS, shipped_path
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


@pytest.mark.parametrize(("encoder", "base"), [(None, "large"), ("siglip2", "general"), ("resnet50", "fast")])
def test_a_job_starts_from_the_default_model_or_from_the_one_with_its_encoder(server, encoder, base):
    job = {"dataset": upload(server.client, sidecar_files())["id"], "name": "birds", "encoder": encoder}
    accepted = server.client.post("/jobs", json=job).json()
    assert accepted["base_model"] == f"{base}:{SHIPPED_VERSIONS.get(base, 1)}"


def test_a_job_under_an_existing_name_starts_from_its_live_version(server, train):
    Store(Settings(home=server.home)).models.publish("finches", shipped_path("fast"))
    job = {"dataset": upload(server.client, sidecar_files())["id"], "name": "finches"}
    bases = [
        server.client.post("/jobs", json=job | more).json()["base_model"]
        for more in ({}, {"base_model": "large"})
    ]
    assert bases == ["finches:1", "large:1"]
    assert "uses the encoder resnet50" in train("--name", "finches", "--encoder", "vgg16").err


def test_the_command_checks_its_options_against_the_base_before_it_reads_the_dataset(train):
    assert "The base model uses the encoder smolvlm" in train("--encoder", "vgg16").err
    assert "uses the encoder smolvlm" in train("--encoder", "siglip2", "--base-model", "large").err
    assert "Only resnet50 and vgg16" in train("--finetune-encoder").err
    assert "no-such-folder" in train("--encoder", "resnet50", "--finetune-encoder").err
