"""The models in memory: loaded on first use, a bounded number of them, and following promotions."""

import asyncio
import logging
import re
import time
from collections import OrderedDict
from pathlib import Path

from grouptalk.bundles.catalog import ResolvedModel, resolve_shipped
from grouptalk.engine.lanes import Lanes
from grouptalk.engine.line import Pace
from grouptalk.engine.pool import Pool
from grouptalk.errors import GroupTalkError, NotFound, Unavailable
from grouptalk.results import Notice
from grouptalk.settings import Settings
from grouptalk_store.catalog import ModelCatalog
from grouptalk_store.threads import in_own_thread

_SHORT_WAIT = 10.0  # for a model to load, if there is an earlier version to answer with
_RETRY_SECONDS = 10.0

# By their form, since new ones appear every few months.
_OPENAI_NAME = re.compile(
    r"(chat)?gpt-(\d+(\.\d+)?o?|audio|daybreak|oss|rosalind)(-[a-z0-9]+)*"
    r"|(o\d(-(mini|pro|preview|deep-research))*|computer-use-preview)(-\d{4}-\d\d-\d\d)?"
    r"|codex-mini-latest"
)

log = logging.getLogger(__name__)


class LoadedModels:
    """For use on the event loop only. Every request asks the catalog, so a promotion shows at once."""

    def __init__(self, settings: Settings, capacity: int, max_wait: float) -> None:
        self._settings = settings
        self._capacity, self._max_wait = capacity, max_wait
        self._catalog = ModelCatalog(settings)
        self._loaded: OrderedDict[Path, Lanes] = OrderedDict()  # least recently used first
        self._loading: dict[Path, asyncio.Task[Lanes | Unavailable]] = {}  # with recent failures
        self._last_served: dict[str, Path] = {}  # by reference

    def __len__(self) -> int:
        return len(self._loaded)

    async def resolve(self, ref: str | None, *, or_default: bool = False) -> tuple[str, ResolvedModel]:
        """The reference that is followed, and its model.

        With `or_default`, a name of OpenAI's that no model here has stands for the default model.
        """
        ref = ref or self._settings.default_model
        try:
            return ref, resolve_shipped(ref) or await asyncio.to_thread(self._catalog.resolve, ref)
        except (NotFound, Unavailable):
            if not (or_default and _OPENAI_NAME.fullmatch(ref)):
                raise
            return await self.resolve(None)

    async def get(
        self, ref: str | None, *, wait: bool = True, or_default: bool = False
    ) -> tuple[Lanes, tuple[Notice, ...]]:
        ref, resolved = await self.resolve(ref, or_default=or_default)
        outcome = self._loaded.get(resolved.path) or await self._wait_for(resolved, ref, wait)
        if not isinstance(outcome, Unavailable):
            self._mark_used(ref, resolved.path)
            return outcome, resolved.warnings
        previous = self._previous(ref)
        if previous is None:
            raise Unavailable(outcome.message, code=outcome.code)
        self._mark_used(ref, self._last_served[ref])
        notice = Notice(
            code="previous_version",
            message=f"{outcome.message} Version {previous.pipeline.info.version} answered.",
        )
        return previous, (notice,)

    async def finish_loading(self) -> None:
        """Wait for the loads that are under way."""
        if self._loading:
            await asyncio.wait(self._loading.values())

    def _previous(self, ref: str) -> Lanes | None:
        path = self._last_served.get(ref)
        return self._loaded.get(path) if path and path.exists() else None  # a deleted version never answers

    def _mark_used(self, ref: str, path: Path) -> None:
        if path in self._loaded:
            self._loaded.move_to_end(path)
            self._last_served[ref] = path

    async def _wait_for(self, resolved: ResolvedModel, ref: str, wait: bool) -> Lanes | Unavailable:
        if resolved.path not in self._loading:
            self._loading[resolved.path] = asyncio.create_task(self._load(resolved, ref))
        loading = self._loading[resolved.path]
        if wait:
            patience = min(_SHORT_WAIT, self._max_wait) if self._previous(ref) else self._max_wait
            await asyncio.wait([loading], timeout=patience)
        if loading.done():
            return loading.result()
        return Unavailable(
            f"Model {resolved.name}:{resolved.version} is still loading. Its first start downloads "
            "weights, which can take minutes.",
            code="model_loading",
        )

    async def _load(self, resolved: ResolvedModel, ref: str) -> Lanes | Unavailable:
        label = f"{resolved.name}:{resolved.version}"
        try:
            lanes = await in_own_thread(_open_and_try, resolved, self._settings, self._max_wait)
        except Exception as error:
            expected = isinstance(error, GroupTalkError)
            cause = str(error) if expected else "The server's log has the cause."
            log.error("Model %s does not load. %s", label, error, exc_info=not expected)
            asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._loading.pop, resolved.path)
            code = error.code if isinstance(error, Unavailable) else "model_unavailable"
            return Unavailable(f"Model {label} does not load. {cause}", code=code)
        log.info("Model %s is ready.", label)
        del self._loading[resolved.path]
        self._loaded[resolved.path] = lanes
        self._mark_used(ref, resolved.path)
        self._evict()
        return lanes

    def _evict(self) -> None:
        """Requests in flight keep their own reference, so an evicted model finishes its work."""
        default = self._last_served.get(self._settings.default_model)
        for path in [path for path in self._loaded if path != default][: -self._capacity]:
            del self._loaded[path]
        self._last_served = {ref: path for ref, path in self._last_served.items() if path in self._loaded}


def _open_and_try(resolved: ResolvedModel, settings: Settings, max_wait: float) -> Lanes:
    pool = Pool(resolved, settings)
    started = time.monotonic()
    pool.pipeline.warm_up()
    return Lanes(pool, Pace(time.monotonic() - started), max_wait)
