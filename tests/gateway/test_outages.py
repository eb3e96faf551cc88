from contextlib import ExitStack
from urllib.parse import urlsplit

import openai
import pytest

from grouptalk.bundles import shipped_path
from grouptalk.settings import Settings
from grouptalk_store import Store
from tests.support.server import running_server, wait_for
from tests.support.services import Postgres, Redis, frozen
from tests.support.wire import data_url, metric, refusal


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    with Postgres() as postgres, Redis() as redis:
        settings = {"home": tmp_path_factory.mktemp("home"), "database_url": postgres.new_database()}
        store = Store(Settings(**settings))
        store.models.publish("birds", shipped_path("fast"))
        store.database.close()
        yield postgres, redis, settings | {"broker_url": redis.url, "default_model": "birds"}


def assert_captioning_goes_on(server, photo):
    assert server.answers("/readyz")
    for model in ("birds", "fast"):
        response = server.client.post("/caption", content=photo, params={"model": model})
        assert response.json()["model"]["name"] == model
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0) as client:
        message = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": data_url(photo)}}]}
        assert client.chat.completions.create(model="gpt-4o", messages=[message]).model == "birds"
        with pytest.raises(openai.InternalServerError) as caught:
            client.chat.completions.create(model="fish", messages=[message])
        assert caught.value.code == "database_unavailable"
    assert metric(server, "grouptalk_database_up") == 0


def test_a_gateway_starts_and_captions_while_both_services_are_down_or_frozen(services, photo):
    postgres, redis, settings = services
    with ExitStack() as stack:
        with postgres.stopped(), redis.stopped():
            server = stack.enter_context(running_server(**settings))
            assert_captioning_goes_on(server, photo)
            assert refusal(server.client.get("/jobs")) == (503, "database_unavailable")
            assert server.client.get("/v1/models").json()["data"][-1]["id"] == "birds"
        wait_for(lambda: server.answers("/jobs"), "the database to be used again")

        with frozen(postgres.process.pid), frozen(redis.process.pid):
            assert_captioning_goes_on(server, photo)
            server.process.terminate()
            assert server.process.wait(60) == 0
        assert urlsplit(settings["database_url"]).password not in server.log()
