"""The models that come with the package."""

from pathlib import Path

# A shipped model that changes after a release gets the next number.
SHIPPED_VERSIONS = {"general": 1, "fast": 1}


def shipped_path(name: str) -> Path:
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "pretrained" / name
    return in_wheel if in_wheel.is_dir() else package.parents[1] / "models" / "pretrained" / name
