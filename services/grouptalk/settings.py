"""Settings that every part shares, read from `GROUPTALK_*` environment variables."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path, user_data_path
from pydantic import Field, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict


class EnvironmentSettings(BaseSettings):
    """The base of every group of settings."""

    # Compose passes an unset variable on as an empty one.
    model_config = SettingsConfigDict(env_prefix="GROUPTALK_", env_ignore_empty=True, frozen=True)


class Settings(EnvironmentSettings):
    home: Path = Field(default_factory=lambda: user_data_path("grouptalk"))
    """The data folder: database, datasets, checkpoints and trained models."""
    cache: Path = Field(default_factory=lambda: user_cache_path("grouptalk"))
    """Downloaded encoders and other files that can be made again."""
    encoder_dir: Path | None = None
    """A folder of encoder weights, for hosts without a network and for `vgg16`."""
    default_model: str = "accurate"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "fp32", "fp16", "int8"] = "auto"
    """`auto` is int8 on a CPU and fp16 on CUDA."""
    threads: PositiveInt | None = None
    """CPU threads for a model; by default what the CPU affinity and the cgroup quota allow."""
    processes: PositiveInt | None = None
    """Among how many processes those threads are shared under load; by default chosen by cores and memory."""
    database_url: str | None = None
    broker_url: str | None = None


def cpu_quota(root: Path = Path("/")) -> int:
    """The cores that this process may really use. In a container, `os.cpu_count` gives the host's."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # Rounded down: a thread too many is throttled in the middle of an operator, and the others wait.
    return max(1, math.floor(min([allowed, *_cgroup_quotas(root)])))


def memory_quota(root: Path = Path("/")) -> int:
    """The bytes of memory that this process may use; 0 on Windows, which does not tell."""
    quotas = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 0]
    for folder, is_v2 in _cgroups(root, "memory"):
        with suppress(OSError, ValueError):  # no such file, or "max"
            quotas.append(int((folder / ("memory.max" if is_v2 else "memory.limit_in_bytes")).read_text()))
    return min(quotas)


def _cgroup_quotas(root: Path) -> Iterator[float]:
    """In cores."""
    for folder, is_v2 in _cgroups(root, "cpu"):
        files = ["cpu.max"] if is_v2 else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        with suppress(OSError, ValueError):  # no such file, or "max"
            quota, period = map(int, " ".join((folder / name).read_text() for name in files).split())
            if quota > 0:
                yield quota / period


def _cgroups(root: Path, controller: str) -> Iterator[tuple[Path, bool]]:
    """The folders of this process's control group and of each above it, and whether they are of version 2."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount, group = root / "sys/fs/cgroup" / (controllers and controller), Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                yield mount / folder, not controllers
