import pytest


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
