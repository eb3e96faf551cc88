import os

import pytest

# Read when torch loads. Its idle threads would otherwise spin on cores that other tests need.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

_SLOWEST_FOLDERS = ("jobs", "training", "packaging", "families", "browser", "releases")


def pytest_collection_modifyitems(items):
    """The slowest start first, so that a parallel run does not end with one of them alone."""
    items.sort(key=lambda item: item.path.parent.name not in _SLOWEST_FOLDERS)


@pytest.fixture(scope="session", autouse=True)
def _private_home(tmp_path_factory):
    """No test touches the developer's own data folder. The encoder cache is shared, to download once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GROUPTALK_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _quick_default_model():
    """The product's own default takes seconds for each picture."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GROUPTALK_DEFAULT_MODEL", "general")
        yield


@pytest.fixture(scope="session", autouse=True)
def _same_on_every_machine():
    """A slow machine refuses no request for its wait, and a large one starts no further processes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GROUPTALK_MAX_WAIT_SECONDS", "600")
        patch.setenv("GROUPTALK_PROCESSES", "1")
        yield
