"""Finds the bundle that a model reference, `name` or `name:3`, stands for."""

import re
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from grouptalk.bundles import SHIPPED_VERSIONS, shipped_path
from grouptalk.errors import InvalidOptions, NotFound, Unavailable
from grouptalk.results import Notice
from grouptalk.settings import Settings
from grouptalk_store.threads import start_in_own_thread

if TYPE_CHECKING:
    from grouptalk_store import Store
    from grouptalk_store.listing import Listing

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
_REFERENCE = re.compile(rf"({NAME_PATTERN})(?::([0-9]{{1,9}}))?")

# How long a caption waits for the database, with and without an earlier answer to fall back on.
_SHORT_WAIT, _LONG_WAIT = 1.0, 5.0
_REST_AFTER_FAILURE = 3.0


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


class ModelCatalog:
    """Thread-safe. Shipped models need no database, and trained ones outlast its absence."""

    def __init__(self, settings: Settings, store: "Store | None" = None) -> None:
        """Without `store`, one is opened when a trained model is first asked for."""
        self._settings = settings
        self._lock = threading.Lock()
        self._store = store
        self._rest_until = 0.0

    def resolve(self, ref: str | None = None) -> ResolvedModel:
        """None is the default model. A trained model costs one query, so a promotion shows at once."""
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
        store = self._open_store()
        listing = self._look_up(store, name)
        if listing is None:
            raise missing_model(name, param="model")
        version = listing.live if version is None else version
        if version not in listing.folders:
            raise missing_version(name, version, param="model")
        return ResolvedModel(name, version, store.home.model(name) / listing.folders[version])

    def _open_store(self) -> "Store":
        with self._lock:
            if self._store is None:
                from grouptalk_store import Store

                self._store = Store(self._settings)
            return self._store

    def _look_up(self, store: "Store", name: str) -> "Listing | None":
        if not store.database.exists():
            return None
        last_answer = store.models.saved_listing(name)
        if time.monotonic() >= self._rest_until:
            # No driver setting times out a query to a frozen server.
            query = start_in_own_thread(lambda: store.models.listing(name))
            try:
                return query.result(_SHORT_WAIT if last_answer else _LONG_WAIT)
            except (TimeoutError, Unavailable):
                self._rest_until = time.monotonic() + _REST_AFTER_FAILURE
        if last_answer is None:
            raise Unavailable(
                f"The database does not answer, so model {name!r} cannot be looked up. Try again shortly.",
                code="database_unavailable",
            )
        return last_answer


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
