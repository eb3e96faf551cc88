"""How much work the gateway holds at once. Past that it answers 503 before it reads a body."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from starlette.requests import ClientDisconnect

from grouptalk.engine.pipeline import Call, Lanes
from grouptalk.limits import Limits
from grouptalk_api.bodies import stream_body
from grouptalk_api.captioning.loaded_models import LoadedModels
from grouptalk_api.errors import QueueFull


class Queue:
    """Counts photos and bytes apart, so that a slow upload holds no place, only the bytes it has sent."""

    def __init__(self, models: LoadedModels, limits: Limits) -> None:
        self.models = models
        self.limits = limits
        self.photos = 0
        self.size = 0  # bytes

    def check_room(self) -> None:
        if self.photos >= self.limits.max_queue_photos:
            raise QueueFull(f"The server is full: {self.photos} photos are waiting. Try again shortly.")


@dataclass
class Ticket:
    """One request's share of the queue."""

    queue: Queue
    request: Request
    photos: int = 0
    size: int = 0

    async def body(self, limit: str = "max_body_bytes") -> AsyncGenerator[bytes]:
        """The request's body, within the field `limit` of `Limits`."""
        queue = self.queue
        with self.request.state.timings.stage("read"):
            async for chunk in stream_body(self.request, limit):
                self.size += len(chunk)
                queue.size += len(chunk)
                # Alone, a request always fits: its own limit is then the one that counts.
                if queue.size > max(queue.limits.max_queue_bytes, self.size):
                    raise QueueFull("The server is full of other uploads. Try again shortly.")
                yield chunk

    @asynccontextmanager
    async def join(
        self, model: str | None, photos: int = 1, *, or_default: bool = False
    ) -> AsyncIterator[tuple[Lanes, Call]]:
        """Queue a request whose body has been read. If its client leaves, the work is dropped.

        A batch joins whole while any place is free, so that single photos cannot starve it.
        """
        queue = self.queue
        queue.check_room()
        self.photos += photos
        queue.photos += photos
        async with _while_connected(self.request):
            lanes, notices = await queue.models.get(model, or_default=or_default)
            yield lanes, Call(notices, queue.limits, self.request.state.timings)


async def _ticket(request: Request) -> AsyncIterator[Ticket]:
    queue: Queue = request.app.state.queue
    queue.check_room()
    ticket = Ticket(queue, request)
    try:
        yield ticket
    finally:
        queue.photos -= ticket.photos
        queue.size -= ticket.size


InQueue = Annotated[Ticket, Depends(_ticket, scope="function")]


@asynccontextmanager
async def _while_connected(request: Request) -> AsyncIterator[None]:
    async def expire_on_disconnect() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        deadline.reschedule(0)

    try:
        async with asyncio.timeout(None) as deadline:
            watcher = asyncio.create_task(expire_on_disconnect())
            try:
                yield
            finally:
                watcher.cancel()
    except TimeoutError:
        if deadline.expired():
            raise ClientDisconnect from None
        raise
