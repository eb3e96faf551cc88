"""Finds the bundle that a model reference stands for. The database is the truth about versions."""

import time

from grouptalk.bundles.bundle import read_manifest
from grouptalk.bundles.catalog import (
    ResolvedModel,
    missing_model,
    missing_version,
    parse_reference,
    resolve_shipped,
)
from grouptalk.errors import NotFound, Unavailable
from grouptalk.settings import Settings
from grouptalk.training import TrainingOptions
from grouptalk_store import Store
from grouptalk_store.database_faults import unreachable
from grouptalk_store.listing import Listing
from grouptalk_store.threads import start_in_own_thread

# How long a caption waits for the database, with and without an earlier answer to fall back on.
_SHORT_WAIT, _LONG_WAIT = 1.0, 5.0
_REST_AFTER_FAILURE = 3.0


class ModelCatalog:
    """Thread-safe. A trained model costs one query, and outlasts the database's absence."""

    def __init__(self, settings: Settings, store: Store | None = None) -> None:
        self._settings = settings
        self._store = store
        self._rest_until = 0.0
        self._last_failure = unreachable()
        self._wait = _LONG_WAIT  # the first query also connects, and checks the schema

    def resolve(self, ref: str | None = None) -> ResolvedModel:
        """None is the default model. Nothing is remembered, so a promotion shows at once."""
        ref = ref or self._settings.default_model
        if shipped := resolve_shipped(ref):
            return shipped
        parsed = parse_reference(ref)
        if parsed is None:
            message = f"There is no model {ref[:80]!r}. Ask for `name` or `name:3`."
            raise NotFound(message, code="model_not_found", param="model")
        name, version = parsed
        store = self._store = self._store or Store(self._settings)
        listing = self._listing(store, name) if store.database.exists() else None
        if listing is None:
            raise missing_model(name, param="model")
        version = listing.live if version is None else version
        if version not in listing.folders:
            raise missing_version(name, version, param="model")
        path = store.home.model(name) / listing.folders[version]
        return ResolvedModel(name, version, path, digest=listing.digests.get(version))

    def live_version(self, name: str) -> ResolvedModel | None:
        try:
            return self.resolve(name)
        except NotFound:
            return None

    def resolve_base(self, ref: str | None, options: TrainingOptions, name: str) -> ResolvedModel:
        """The model that training of `name` starts from.

        None is that name's live version, or else the default model, if it has the options' encoder.
        """
        model = self.resolve(ref) if ref else self.live_version(name) or self.resolve()
        if not ref and (other := options.base_in_place_of(read_manifest(model.path)[0].encoder.name)):
            return self.resolve(other)
        return model

    def _listing(self, store: Store, name: str) -> Listing | None:
        saved = Listing.load(store.home.model(name))

        def ask() -> Listing | None:
            listing = store.models.listing(name)
            if listing != saved:  # its writer was killed just after the commit
                store.models.save_listing(name)
            return listing

        if time.monotonic() >= self._rest_until:
            wait, self._wait = self._wait if saved else _LONG_WAIT, _SHORT_WAIT
            try:  # no driver setting times out a query to a frozen server
                return start_in_own_thread(ask).result(wait)
            except (TimeoutError, Unavailable) as error:
                self._last_failure = error if isinstance(error, Unavailable) else unreachable()
                self._rest_until = time.monotonic() + _REST_AFTER_FAILURE
        if saved is None:
            failure = self._last_failure
            raise Unavailable(f"Model {name!r} cannot be looked up. {failure.message}", code=failure.code)
        return saved
