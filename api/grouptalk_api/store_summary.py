"""What `/metrics` and `/v1/models` read from the store. Both go on without it, so they wait only briefly."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from grouptalk.errors import GroupTalkError
from grouptalk_api.threads import in_own_thread
from grouptalk_store import Store
from grouptalk_store.records import every_item

Answer = TypeVar("Answer")

_WAIT_SECONDS = 3.0


class StoreSummary:
    """Each method gives None while the database does not answer."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._asked: dict[Callable[..., Any], asyncio.Future[Any]] = {}

    async def job_counts(self) -> dict[str, int] | None:
        return await self._ask(self._store.jobs.counts)

    async def model_names(self) -> list[str] | None:
        return await self._ask(self._all_model_names)

    def _all_model_names(self) -> list[str]:
        return [model.name for model in every_item(self._store.models.page)]

    async def _ask(self, question: Callable[[], Answer]) -> Answer | None:
        def attempt() -> Answer | None:
            try:
                return question()
            except GroupTalkError:
                return None

        # Callers share a query that is under way, so that a frozen database ties up one thread, not many.
        if question not in self._asked or self._asked[question].done():
            self._asked[question] = in_own_thread(attempt)
        answered, _ = await asyncio.wait([self._asked[question]], timeout=_WAIT_SECONDS)
        return answered.pop().result() if answered else None
