"""Finds the bundle that a model reference, `name` or `name:3`, stands for."""

import re
from dataclasses import dataclass
from pathlib import Path

from grouptalk.bundles.listing import Listing
from grouptalk.bundles.shipped import SHIPPED_VERSIONS, shipped_path
from grouptalk.errors import InvalidOptions, NotFound
from grouptalk.results import Notice
from grouptalk.settings import Settings

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
_REFERENCE = re.compile(rf"({NAME_PATTERN})(?::([0-9]{{1,9}}))?")


@dataclass(frozen=True)
class ResolvedModel:
    name: str
    version: int
    path: Path
    warnings: tuple[Notice, ...] = ()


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


class Catalog:
    """The shipped models, and the trained ones that the data folder lists. It needs no database."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def resolve(self, ref: str | None = None) -> ResolvedModel:
        """None is the default model. Nothing is remembered, so a promotion shows at once."""
        ref = ref or self._settings.default_model
        parsed = parse_reference(ref)
        if parsed is None:
            raise NotFound(
                f"There is no model {ref[:80]!r}. Ask for `name` or `name:3`.",
                code="model_not_found",
                param="model",
            )
        name, version = parsed
        if name in SHIPPED_VERSIONS:
            return _resolve_shipped(name, version)
        listing = self._listing(name)
        if listing is None:
            raise missing_model(name, param="model")
        version = listing.live if version is None else version
        if version not in listing.folders:
            raise missing_version(name, version, param="model")
        return ResolvedModel(name, version, self._folder(name) / listing.folders[version])

    def _listing(self, name: str) -> Listing | None:
        return Listing.load(self._folder(name))

    def _folder(self, name: str) -> Path:
        return self._settings.home.absolute() / "models" / name


def _resolve_shipped(name: str, asked: int | None) -> ResolvedModel:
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
