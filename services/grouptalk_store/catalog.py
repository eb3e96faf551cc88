"""The catalog of a process that has the database, which is the truth about versions."""

import time

from grouptalk.bundles.catalog import Catalog
from grouptalk.bundles.listing import Listing
from grouptalk.errors import Unavailable
from grouptalk.settings import Settings
from grouptalk_store import Store
from grouptalk_store.threads import start_in_own_thread

# How long a caption waits for the database, with and without an earlier answer to fall back on.
_SHORT_WAIT, _LONG_WAIT = 1.0, 5.0
_REST_AFTER_FAILURE = 3.0


class ModelCatalog(Catalog):
    """Thread-safe. A trained model costs one query, and outlasts the database's absence."""

    def __init__(self, settings: Settings, store: Store | None = None) -> None:
        super().__init__(settings)
        self._store = store
        self._rest_until = 0.0

    def _listing(self, name: str) -> Listing | None:
        store = self._store = self._store or Store(self._settings)
        if not store.database.exists():
            return None
        saved = super()._listing(name)

        def ask() -> Listing | None:
            listing = store.models.listing(name)
            if listing != saved:  # its writer was killed just after the commit
                store.models.save_listing(name)
            return listing

        if time.monotonic() >= self._rest_until:
            try:  # no driver setting times out a query to a frozen server
                return start_in_own_thread(ask).result(_SHORT_WAIT if saved else _LONG_WAIT)
            except (TimeoutError, Unavailable):
                self._rest_until = time.monotonic() + _REST_AFTER_FAILURE
        if saved is None:
            raise Unavailable(
                f"The database does not answer, so model {name!r} cannot be looked up. Try again shortly.",
                code="database_unavailable",
            )
        return saved
