"""Settings that every part shares, read from `GROUPTALK_*` environment variables."""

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
    default_model: str = "general"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "fp32", "fp16", "int8"] = "auto"
    """`auto` is int8 on a CPU and fp16 on CUDA."""
    threads: PositiveInt | None = None
    """CPU threads for a model; by default what the CPU affinity and the cgroup quota allow."""
    database_url: str | None = None
    broker_url: str | None = None
