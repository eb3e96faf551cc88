import pytest

from grouptalk.runtime import Runtime
from grouptalk.settings import Settings
from tests.support.retraining import caption_with, ended_once, sidecar_files, submit, upload
from tests.support.server import running_server


@pytest.mark.gpu
@pytest.mark.parametrize("base", ["fast", "accurate"])
def test_a_model_is_trained_and_served_on_cuda(base):
    if Runtime(Settings(device="auto")).device != "cuda":
        pytest.skip("needs CUDA and onnxruntime-gpu")
    # With this setting, torch and ONNX Runtime fail rather than fall back to the CPU.
    with running_server(worker=True, device="cuda", default_model="fast") as server:
        dataset = upload(server.client, sidecar_files())["id"]
        submitted = submit(server.client, dataset, "birds", base_model=base, epochs=2)
        job = ended_once(server.client, submitted, "succeeded")
        answer = caption_with(server.client, "birds").json()
    assert answer["model"] == job["model"]
    assert answer["captions"]
    assert "zibbet" in job["metrics"]["new_words"]
