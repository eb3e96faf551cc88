"""What the retraining routes share. The database and the broker may hang, so nothing here waits for long."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated

from fastapi import Depends, FastAPI, Query, Request

from grouptalk.errors import Unavailable
from grouptalk_store import Store
from grouptalk_store.catalog import ModelCatalog
from grouptalk_store.checker import run_checks
from grouptalk_store.database_faults import unreachable
from grouptalk_store.home import explained_disk_errors
from grouptalk_store.threads import Arguments, Result, in_own_thread
from grouptalk_store.upkeep import Upkeep

log = logging.getLogger(__name__)


_DATABASE_PATIENCE = 25
_CHECKS_AT_ONCE = 2  # so that a small dataset does not wait behind a large one


class Retraining:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.catalog = ModelCatalog(store.settings, store)
        self.stopping = threading.Event()
        self.check_due = threading.Event()
        self._sending = threading.Lock()

    def start(self) -> None:
        never = threading.Event()
        chores: list[tuple[Callable[[], None], threading.Event]] = [(Upkeep(self.store).run, never)]
        chores += [(partial(run_checks, self.store, self.stopping), self.check_due)] * _CHECKS_AT_ONCE
        for chore in chores:
            threading.Thread(target=self._repeat, args=chore, daemon=True).start()

    def announce(self, job_id: str) -> None:
        """Tell the workers of a job, without waiting for the broker."""

        def send() -> None:
            with self._sending:
                self._send(job_id)

        threading.Thread(target=send, daemon=True).start()

    @asynccontextmanager
    async def scratch(self) -> AsyncIterator[Path]:
        """`Home.scratch`, with its removal off the event loop."""
        stack = ExitStack()
        try:
            with explained_disk_errors():
                yield stack.enter_context(self.store.home.scratch())
        finally:
            await in_own_thread(stack.close)

    @cached_property
    def _send(self) -> Callable[[str], None]:
        from grouptalk_store.broker import Broker  # here, so that a gateway starts without Celery

        return Broker(self.store).send

    def _repeat(self, chore: Callable[[], None], due: threading.Event) -> None:
        complained = False
        while not self.stopping.is_set():
            try:
                chore()
                complained = False
            except Exception as error:
                if not complained:
                    log.warning(
                        "Retraining is paused. %s", error, exc_info=not isinstance(error, Unavailable)
                    )
                complained = True
            due.wait(self.store.retraining.heartbeat_seconds)
            due.clear()


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    retraining = app.state.retraining = Retraining(app.state.store)
    retraining.start()
    try:
        yield
    finally:
        retraining.stopping.set()


async def ask(
    query: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    """Run a short call to the store off the event loop."""
    try:
        return await asyncio.wait_for(in_own_thread(query, *args, **kwargs), _DATABASE_PATIENCE)
    except TimeoutError:
        raise unreachable() from None


async def _retraining_of(request: Request) -> Retraining:
    retraining: Retraining = request.app.state.retraining
    return retraining


Service = Annotated[Retraining, Depends(_retraining_of)]
Cursor = Annotated[str | None, Query(description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=500, description="The most items on a page.")]
