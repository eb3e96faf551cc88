"""Blocking calls that may never return."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Generic, ParamSpec, TypeVar

from grouptalk.errors import GroupTalkError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_SHARED_WAIT_SECONDS = 3.0


def start_in_own_thread(call: Callable[[], Result]) -> Future[Result]:
    """Unlike a pool's thread, this one cannot hold up the exit with a download or a frozen database."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def in_own_thread(
    call: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> asyncio.Future[Result]:
    return asyncio.wrap_future(start_in_own_thread(lambda: call(*args, **kwargs)))


class SharedQuery(Generic[Result]):
    """Callers share the query under way, so that a frozen database ties up one thread, not many."""

    def __init__(self, query: Callable[[], Result]) -> None:
        self._query = query
        self._asked: asyncio.Future[Result | None] | None = None

    async def answer(self) -> Result | None:
        """None while the database does not answer."""
        if self._asked is None or self._asked.done():
            self._asked = in_own_thread(self._attempt)
        answered, _ = await asyncio.wait([self._asked], timeout=_SHARED_WAIT_SECONDS)
        return answered.pop().result() if answered else None

    def _attempt(self) -> Result | None:
        with suppress(GroupTalkError):
            return self._query()
        return None
