import hashlib
import io
import json
import re
import threading
import zipfile
from pathlib import Path

import onnx
import pytest

from grouptalk.bundles import SHIPPED_VERSIONS, Bundle, shipped_path
from grouptalk.settings import Settings
from grouptalk_store import Store
from grouptalk_store.records import JobRequest
from grouptalk_workers.supervisor import Supervisor
from tests.support.retraining import caption_with, sidecar_files, zipped
from tests.support.stored import add_part

FAST = Bundle.open(shipped_path("fast"))


@pytest.fixture(scope="module")
def bundle_files(gateway):
    response = gateway.client.get(f"/models/fast/versions/{SHIPPED_VERSIONS['fast']}/download")
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def store(gateway):
    return Store(Settings(home=gateway.home))


def test_a_model_lists_what_each_describer_is_like(client):
    model = client.get("/models/fast").json()
    [version] = model["versions"]
    assert (model["shipped"], model["default"], version["live"]) == (True, True, True)
    assert [entry["description"] for entry in version["describers"]] == [
        entry.description for entry in FAST.manifest.describers
    ]


def test_a_downloaded_bundle_imports_and_captions_alike(client, bundle_files):
    repacked = zipped({f"unpacked/{name}": content for name, content in bundle_files.items()})
    response = client.post("/models/Copy_1/versions", files={"file": ("bundle.zip", repacked)})
    assert response.status_code == 201, response.text
    assert (response.json()["version"], response.json()["digest"]) == (1, FAST.digest)
    assert (
        caption_with(client, "Copy_1").json()["captions"] == caption_with(client, "fast").json()["captions"]
    )


def rehashed(files, name, content):
    manifest = json.loads(files["manifest.json"])
    manifest["files"][name] = hashlib.sha256(content).hexdigest()
    return files | {name: content, "manifest.json": json.dumps(manifest).encode()}


def reading_from_outside(files):
    graph = onnx.load_model_from_string(files["ranker.onnx"])
    tensor = graph.graph.initializer.add(name="outside", data_location=onnx.TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="../../admin-key")
    return rehashed(files, "ranker.onnx", graph.SerializeToString())


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda files: {"photo.jpg": b""}, "Not a model bundle"),
        (lambda files: files | {"weights.safetensors": b"damaged"}, "hash differs"),
        (lambda files: files | {"../outside": b""}, "outside the archive"),
        (reading_from_outside, "reads weights from"),
        (lambda files: rehashed(files, "weights.safetensors", b"whole but useless"), "load"),
    ],
)
def test_a_bad_bundle_is_not_imported(client, bundle_files, spoil, reason):
    response = client.post("/models/spoiled/versions", content=zipped(spoil(bundle_files)))
    assert (response.status_code, response.json()["error"]["code"]) == (422, "invalid_bundle")
    assert reason in response.json()["error"]["message"]
    assert client.get("/models/spoiled").status_code == 404


def test_a_version_is_promoted_rolled_back_and_deleted(client, store):
    store.models.publish("fish", FAST.path)
    store.models.publish("fish", FAST.path)
    for version in (2, 1):
        assert client.post("/models/fish/promote", json={"version": version}).json()["live"] == version
        assert caption_with(client, "fish").json()["model"]["version"] == version
    assert client.delete("/models/fish/versions/1").status_code == 409
    assert client.delete("/models/fish/versions/2").status_code == 204
    assert caption_with(client, "fish:2").status_code == 404
    for version in (2, 10**30):
        assert client.post("/models/fish/promote", json={"version": version}).status_code == 404
    assert client.delete("/models/fish").status_code == 204
    assert caption_with(client, "fish").status_code == 404


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


def change_a_default(file):
    fields = json.loads(file.read_bytes())
    fields["search"]["max_words"] = 12
    file.write_text(json.dumps(fields))


@pytest.mark.parametrize(
    ("name", "damage"),
    [("weights.safetensors", flip_a_bit), ("manifest.json", change_a_default), ("ranker.onnx", Path.unlink)],
)
def test_a_version_damaged_on_disk_can_only_be_deleted(client, store, dataset, name, damage):
    store.models.publish(name, FAST.path)
    store.models.publish(name, FAST.path)
    damage(store.models.bundle(name, 2).path / name)
    for response, status in [
        (client.post(f"/models/{name}/promote", json={"version": 2}), 422),
        (client.get(f"/models/{name}/versions/2/download"), 422),
        (client.post("/jobs", json={"dataset": dataset, "name": "heir", "base_model": f"{name}:2"}), 422),
        (caption_with(client, f"{name}:2"), 503),
    ]:
        assert response.status_code == status
        assert re.search(f"lacks {name}|{name} is damaged", response.json()["error"]["message"])
    assert client.get(f"/models/{name}").json()["live"] == 1
    assert client.delete(f"/models/{name}/versions/2").status_code == 204


def test_a_job_whose_base_is_damaged_while_it_waits_fails_and_makes_no_version(tmp_path):
    store = Store(Settings(home=tmp_path))
    store.models.publish("birds", FAST.path)
    store.jobs.submit(JobRequest(dataset=add_part(store), name="birds", promote=True), "birds:1")
    flip_a_bit(store.models.bundle("birds", 1).path / "weights.safetensors")
    attempt = store.attempts.claim(store.attempts.next_unsent())
    Supervisor(store, attempt, threading.Event()).run()
    assert store.jobs.get(attempt.job).error.code == "invalid_bundle"
    assert len(store.models.get("birds").versions) == 1


def test_a_queued_job_runs_after_an_upgrade_replaces_its_shipped_base(tmp_path, monkeypatch):
    store = Store(Settings(home=tmp_path))
    request = JobRequest(
        dataset=add_part(store, files=sidecar_files(12)), name="birds", epochs=1, describers=2
    )
    store.jobs.submit(request, f"fast:{SHIPPED_VERSIONS['fast']}")
    monkeypatch.setitem(SHIPPED_VERSIONS, "fast", SHIPPED_VERSIONS["fast"] + 1)
    attempt = store.attempts.claim(store.attempts.next_unsent())
    Supervisor(store, attempt, threading.Event()).run()
    assert store.jobs.get(attempt.job).error is None
    assert store.models.bundle("birds", 1).manifest.training.base_digest == FAST.digest


def test_shipped_models_cannot_be_changed(client):
    assert client.post("/models/fast/versions", content=b"PK").json()["error"]["code"] == "reserved_name"
    assert client.delete(f"/models/fast/versions/{SHIPPED_VERSIONS['fast']}").status_code == 409
    assert client.delete("/models/fast").status_code == 409
