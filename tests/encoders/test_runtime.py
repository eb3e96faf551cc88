import os

import pytest

from grouptalk.errors import EncoderUnavailable
from grouptalk.runtime import Runtime
from grouptalk.settings import Settings, cpu_quota, memory_quota

V1 = "4:cpu,cpuacct:/docker/abc\n3:memory:/docker/abc"


def with_control_groups(root, membership, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": membership} if membership else {})).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "250000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        ("0::/pod/app", {"pod/cpu.max": "300000 100000", "pod/app/cpu.max": "max 100000"}, 3),
        (V1, {"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        (V1, {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 16),
        (None, {}, 16),
    ],
)
def test_the_quota_is_the_least_of_affinity_and_control_groups(
    membership, files, cores, tmp_path, monkeypatch
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert cpu_quota(with_control_groups(tmp_path, membership, files)) == cores


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/pod/app", {"pod/memory.max": "5000\n", "pod/app/memory.max": "max\n"}),
        (V1, {"memory/memory.limit_in_bytes": "5000\n"}),
    ],
)
def test_memory_is_bounded_by_control_groups(membership, files, tmp_path):
    assert memory_quota(with_control_groups(tmp_path, membership, files)) == 5000


def test_threads_follow_the_quota_unless_they_are_set():
    assert Runtime(Settings(threads=None)).threads == cpu_quota()
    assert Runtime(Settings(threads=7)).threads == 7


def test_asking_for_cuda_without_it_is_an_error_not_a_move_to_the_cpu():
    if Runtime(Settings(device="auto")).device == "cuda":
        pytest.skip("this machine has CUDA")
    with pytest.raises(EncoderUnavailable, match="GROUPTALK_DEVICE is cuda, but"):
        Runtime(Settings(device="cuda"))
