import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from grouptalk.bundles import shipped_path
from grouptalk.settings import Settings
from grouptalk_store import Store
from grouptalk_store.catalog import ModelCatalog
from tests.support.server import running_server, wait_for
from tests.support.shipped import FAST_VERSION
from tests.support.wire import metric, refusal


@pytest.fixture(scope="module")
def server():
    with running_server(default_model="fast", loaded_models=2) as server:
        yield server


@pytest.fixture(scope="module")
def models(server):
    """The store as another replica or a worker sees it: nothing tells this server of a change."""
    return Store(Settings(home=server.home)).models


@pytest.fixture
def ask(server, photo):
    return lambda model: server.client.post("/caption", content=photo, params={"model": model})


def version_in(response) -> int:
    return response.raise_for_status().json()["model"]["version"]


def test_a_promotion_and_a_rollback_show_without_a_failed_request(models, ask):
    for _ in range(2):
        models.publish("birds", shipped_path("fast"))
    seen, done = set(), threading.Event()

    def keep_asking():
        while not done.is_set():
            seen.add(version_in(ask("birds")))

    with ThreadPoolExecutor(1) as pool:
        traffic = pool.submit(keep_asking)
        try:
            for version in (1, 2, 1):
                seen.clear()
                models.promote("birds", version)
                assert version_in(ask("birds")) == version
                wait_for(lambda wanted=version: wanted in seen or traffic.done(), "the other client")
        finally:
            done.set()
        traffic.result()

    assert version_in(ask("birds:2")) == 2
    models.delete("birds", 2)
    assert refusal(ask("birds:2")) == (404, "model_not_found")


def test_the_old_version_goes_on_when_the_new_one_will_not_load(server, models, ask):
    models.publish("fish", shipped_path("fast"))
    assert version_in(ask("fish")) == 1
    models.publish("fish", shipped_path("fast"), promote=True)
    weights = ModelCatalog(Settings(home=server.home)).resolve("fish").path / "weights.safetensors"
    damaged = weights.read_bytes()[:-1000] + bytes(1000)
    weights.unlink()  # it may be a hard link to the shipped file
    weights.write_bytes(damaged)

    response = ask("fish")
    assert version_in(response) == 1
    assert "previous_version" in [warning["code"] for warning in response.json()["warnings"]]
    assert refusal(ask("fish:2")) == (503, "model_unavailable")
    assert "fish:2 does not load" in server.log()
    models.delete("fish", 1)
    assert refusal(ask("fish")) == (503, "model_unavailable")


def test_the_least_used_model_makes_room_and_the_default_stays(server, models, ask):
    for name in ("one", "two", "three"):
        models.publish(name, shipped_path("fast"))
    for name in ("one", "two", "one", "three", "one", "two"):
        assert version_in(ask(name)) == 1
    assert version_in(ask("fast")) == FAST_VERSION
    versions = {"fast": FAST_VERSION, "one": 1, "two": 1}
    loads = {name: server.log().count(f"Model {name}:{number} is ready") for name, number in versions.items()}
    assert loads == {"fast": 1, "one": 1, "two": 2}
    assert metric(server, "grouptalk_loaded_models") == 3
