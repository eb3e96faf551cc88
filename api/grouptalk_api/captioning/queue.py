"""How much work the gateway holds at once. Past that it answers 503, if it can before it reads a body.

Each model's `Line` also refuses what would wait too long.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from starlette.requests import ClientDisconnect

from grouptalk.engine.lanes import Lanes
from grouptalk.engine.pipeline import Call
from grouptalk.errors import QueueFull
from grouptalk.limits import Limits
from grouptalk_api.bodies import stream_body
from grouptalk_api.captioning.loaded_models import LoadedModels


class Queue:
    """Counts photos and bytes apart, so that a slow upload holds no place, only the bytes it has sent."""

    def __init__(self, models: LoadedModels, limits: Limits) -> None:
        self.models = models
        self.limits = limits
        self.requests = self.photos = 0
        self.size = self.size_of_batches = 0  # bytes

    def check_room(self, *, for_batch: bool = False) -> None:
        """To a single photo a batch counts as one, so that a long batch cannot keep it out."""
        if (self.photos if for_batch else self.requests) >= self.limits.max_queue_photos:
            raise QueueFull(f"The server is full: {self.photos} photos are waiting. Try again shortly.")


@dataclass
class Ticket:
    """One request's share of the queue."""

    queue: Queue
    request: Request
    is_batch: bool = False
    photos: int = 0
    size: int = 0

    async def body(self, *, batch: bool = False) -> AsyncGenerator[bytes]:
        queue, self.is_batch = self.queue, batch
        queue.check_room(for_batch=batch)
        with self.request.state.timings.stage("read"):
            async for chunk in stream_body(self.request, "max_batch_bytes" if batch else "max_body_bytes"):
                self._hold(len(chunk))
                # A request always fits alone, and a single photo beside batches: its own limit then counts.
                others = queue.size - self.size - (0 if batch else queue.size_of_batches)
                if others and queue.size > queue.limits.max_queue_bytes:
                    raise QueueFull("The server is full of other uploads. Try again shortly.")
                yield chunk

    @asynccontextmanager
    async def hold(self, photos: int = 1) -> AsyncIterator[None]:
        """Queue a request whose body has been read. If its client leaves, the work is dropped.

        A batch joins whole while any place is free, so that single photos cannot starve it.
        """
        self.queue.check_room(for_batch=self.is_batch)
        self.photos = photos
        self.queue.photos += photos
        self.queue.requests += 1
        async with _while_connected(self.request):
            yield

    @asynccontextmanager
    async def join(
        self, model: str | None, photos: int = 1, *, or_default: bool = False
    ) -> AsyncIterator[tuple[Lanes, Call]]:
        """Hold places in the queue for a model's work."""
        arrived = time.monotonic()
        async with self.hold(photos):
            lanes, notices = await self.queue.models.get(model, or_default=or_default)
            yield lanes, Call(notices, self.queue.limits, self.request.state.timings, arrived=arrived)

    def give_back(self) -> None:
        self.queue.photos -= self.photos
        self.queue.requests -= bool(self.photos)
        self._hold(-self.size)

    def _hold(self, size: int) -> None:
        self.size += size
        self.queue.size += size
        self.queue.size_of_batches += size * self.is_batch


async def _ticket(request: Request) -> AsyncIterator[Ticket]:
    ticket = Ticket(request.app.state.queue, request)
    try:
        yield ticket
    finally:
        ticket.give_back()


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
