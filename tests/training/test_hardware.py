import pytest
import torch

from grouptalk.errors import Unavailable
from grouptalk.settings import Settings
from grouptalk_models.training.hardware import gains_from_bf16, prepare_device


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        pytest.param("sse4a avx512_bf16", True, id="AMD Zen 4"),
        pytest.param("sse4a", False, id="AMD Zen 3"),
        pytest.param("avx512_bf16 amx_bf16", True, id="Intel with AMX"),
        pytest.param("avx512_bf16", False, id="Intel with AMX hidden from the guest"),
        pytest.param("neon", False, id="Arm"),
    ],
)
def test_bf16_is_used_only_on_cpus_where_it_is_faster(features, expected):
    assert gains_from_bf16(dict.fromkeys(features.split(), True)) is expected


def test_a_gpu_without_kernels_is_passed_over_unless_it_was_asked_for(monkeypatch, caplog):
    def fail(*shape, device):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with TORCH_USE_CUDA_DSA")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    assert prepare_device(Settings(device="auto")).type == "cpu"
    assert "no kernel image" in caplog.text
    with pytest.raises(Unavailable, match=r"cannot compute on the GPU \(.* is available\)"):
        prepare_device(Settings(device="cuda"))
