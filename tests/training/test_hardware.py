import pytest

from grouptalk_models.training.hardware import gains_from_bf16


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
