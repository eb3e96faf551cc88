import io

import pytest
from PIL import Image
from skimage import data

from tests.support.server import running_server


@pytest.fixture(scope="package")
def photos() -> list[bytes]:
    files = []
    for pixels in (data.chelsea(), data.astronaut(), data.coffee(), data.rocket()):
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "JPEG", quality=85)
        files.append(file.getvalue())
    return files


@pytest.fixture(scope="package")
def photo(photos) -> bytes:
    return photos[0]


@pytest.fixture(scope="package")
def server():
    """As a user first starts it, but with the quicker model."""
    with running_server(default_model="fast") as server:
        yield server


@pytest.fixture(scope="package")
def plain_answer(server, photo) -> dict:
    return server.client.post("/caption", files={"image": photo}).raise_for_status().json()


@pytest.fixture(scope="package")
def locked_server():
    """With keys and with limits that are easy to reach."""
    with running_server(
        default_model="fast",
        api_keys="first-key, second-key,third-key,spent-key",
        admin_key="the-admin-key",
        cors_origins="https://app.example",
        allowed_hosts="captions.example,*.corp.example",
        trusted_proxies="127.0.0.1",
        log_level="debug",
        max_body_bytes=200_000,
        max_batch_bytes=300_000,
        max_fields_bytes=5000,
        max_batch_images=3,
        max_rank_texts=4,
        max_text_chars=50,
        max_json_depth=8,
        max_queue_photos=2,
        max_queue_bytes=250_000,
        max_requests_per_minute=10,
    ) as server:
        yield server
