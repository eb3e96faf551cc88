import pytest

from tests.support.retraining import Gate, sidecar_files, upload
from tests.support.server import running_server
from tests.support.services import Postgres


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def import_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("import")


@pytest.fixture(scope="session")
def gateway(import_dir):
    """On SQLite, and with no worker, so that its jobs stay queued."""
    with running_server(default_model="fast", import_dir=import_dir) as server:
        yield server


@pytest.fixture
def client(gateway):
    return gateway.client


@pytest.fixture(scope="session")
def dataset(gateway):
    return upload(gateway.client, sidecar_files())["id"]


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path / "gate")


@pytest.fixture(scope="module", autouse=True)
def _one_thread_each():
    """These tests run several gateways and workers at once, on as few as two cores."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GROUPTALK_THREADS", "1")
        yield
