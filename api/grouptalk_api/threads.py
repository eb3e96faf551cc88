"""Blocking calls that may never return, awaited from the event loop."""

import asyncio
from collections.abc import Callable

from grouptalk_store.threads import Result, start_in_own_thread


def in_own_thread(call: Callable[[], Result]) -> asyncio.Future[Result]:
    return asyncio.wrap_future(start_in_own_thread(call))
