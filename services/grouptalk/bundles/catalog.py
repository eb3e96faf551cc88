"""Model references, `name` or `name:3`, and the shipped bundles that some of them stand for."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from grouptalk.errors import InvalidOptions, NotFound
from grouptalk.results import Notice

# A shipped model that changes after a release gets the next number.
SHIPPED_VERSIONS = {"accurate": 1, "general": 2, "fast": 2}
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
_REFERENCE = re.compile(rf"({NAME_PATTERN})(?::([0-9]{{1,9}}))?")


@dataclass(frozen=True)
class ResolvedModel:
    name: str
    version: int
    path: Path
    warnings: tuple[Notice, ...] = ()
    digest: str | None = None  # as it was stored


def parse_reference(reference: str) -> tuple[str, int | None] | None:
    """The name and the version in `name` or `name:3`; None for any other text."""
    match = _REFERENCE.fullmatch(reference)
    return (match[1], int(match[2]) if match[2] else None) if match else None


def check_model_name(name: str) -> None:
    """Raise InvalidOptions unless a trained model may take this name."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise InvalidOptions(
            "A model's name has 1 to 64 ASCII letters, digits, dots, hyphens or underscores, "
            "and starts with a letter or a digit.",
            code="invalid_name",
            param="name",
        )
    if name.lower() in SHIPPED_VERSIONS:
        raise InvalidOptions(
            f"{name!r} is reserved for a shipped model. Choose another name.",
            code="reserved_name",
            param="name",
        )


@cache
def shipped_path(name: str) -> Path:
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "pretrained" / name
    return in_wheel if in_wheel.is_dir() else package.parents[1] / "models" / "pretrained" / name


def resolve_shipped(reference: str) -> ResolvedModel | None:
    """None for any other model, which only the store's catalog can find."""
    name, asked = parse_reference(reference) or ("", None)
    if name not in SHIPPED_VERSIONS:
        return None
    current = SHIPPED_VERSIONS[name]
    if asked is None or asked == current:
        return ResolvedModel(name, current, shipped_path(name))
    if not 1 <= asked < current:
        raise missing_version(name, asked, param="model")
    notice = Notice(
        code="model_superseded",
        message=f"This release ships {name}:{current} in place of {name}:{asked}, and used that.",
    )
    return ResolvedModel(name, current, shipped_path(name), (notice,))


def missing_model(name: str, *, param: str | None = None) -> NotFound:
    return NotFound(
        f"There is no model {name[:80]!r}. The shipped ones are {', '.join(SHIPPED_VERSIONS)}; "
        "GET /models or `grouptalk model list` shows them all.",
        code="model_not_found",
        param=param,
    )


def missing_version(name: str, version: int, *, param: str | None = None) -> NotFound:
    return NotFound(
        f"Model {name!r} has no version {version}. "
        f"GET /models/{name} or `grouptalk model list` shows its versions.",
        code="model_not_found",
        param=param,
    )
