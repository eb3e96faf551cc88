import pytest

from tests.support import tiny_vlm


@pytest.fixture(scope="session")
def _tiny_base_folder(tmp_path_factory):
    return tiny_vlm.save_base(tmp_path_factory.mktemp("tiny-base"))


@pytest.fixture(scope="module")
def tiny_base(_tiny_base_folder):
    """The encoder `smolvlm` is a tiny random model."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GROUPTALK_ENCODER_DIR", str(_tiny_base_folder))
        yield _tiny_base_folder


@pytest.fixture(scope="module")
def vlm_trainer(tiny_base, tmp_path_factory):
    return tiny_vlm.seeded_trainer(tmp_path_factory.mktemp("tiny-training"))


@pytest.fixture(scope="module")
def vlm_bundle(vlm_trainer, tmp_path_factory):
    return tiny_vlm.export(vlm_trainer, tmp_path_factory.mktemp("tiny-vlm") / "bundle").path
