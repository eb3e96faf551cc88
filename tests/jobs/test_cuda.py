import pytest

from grouptalk.runtime import Runtime
from grouptalk.settings import Settings
from tests.support.retraining import caption_with, ended_once, sidecar_files, submit, upload
from tests.support.server import running_server


@pytest.mark.gpu
def test_a_model_is_trained_and_served_on_cuda():
    if Runtime(Settings(device="auto")).device != "cuda":
        pytest.skip("needs CUDA and onnxruntime-gpu")
    # With this setting, torch and ONNX Runtime fail rather than fall back to the CPU.
    with running_server(worker=True, device="cuda", default_model="fast") as server:
        dataset = upload(server.client, sidecar_files())["id"]
        job = ended_once(server.client, submit(server.client, dataset, "birds", epochs=2), "succeeded")
        answer = caption_with(server.client, "birds").json()
    assert answer["model"] == job["model"]
    assert answer["captions"]
