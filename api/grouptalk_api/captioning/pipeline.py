"""A photo's way through decoder, encoder and describers, off the event loop.

A few photos are under way at once, each in a lane, so that one is decoded or described while another is
in the encoder. The rest wait as they were sent, and cost nothing if their client leaves.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from fastapi import Request
from starlette.requests import ClientDisconnect

from grouptalk.errors import GroupTalkError
from grouptalk.images import Photo, decode_image
from grouptalk.limits import Limits
from grouptalk.options import CaptionOptions
from grouptalk.results import CaptionResult
from grouptalk_api.captioning.batching import Batcher, Features
from grouptalk_api.captioning.loaded_models import LoadedModels, ServedModel
from grouptalk_api.captioning.queue import Queue, Ticket
from grouptalk_api.captioning.uploads import SentImage
from grouptalk_api.observing import Timings

if TYPE_CHECKING:
    from grouptalk.encoders import Encoder

Result = TypeVar("Result")


class Lanes:
    """Enough for every thread and one more; on a GPU, also for a batch to gather while another runs."""

    def __init__(self, encoder: "Encoder", threads: int, executor: ThreadPoolExecutor) -> None:
        self.count = threads + 2 * encoder.batch_size - 1
        self.free = asyncio.Semaphore(self.count)
        self.batcher = Batcher(executor)


class Pipeline:
    def __init__(self, models: LoadedModels, limits: Limits, threads: int) -> None:
        self.models = models
        self.limits = limits
        self.queue = Queue(limits)
        self.executor = ThreadPoolExecutor(threads + 1, thread_name_prefix="pipeline")
        self._threads = threads
        self._lanes: WeakKeyDictionary[Encoder, Lanes] = WeakKeyDictionary()

    @asynccontextmanager
    async def work(
        self, ticket: Ticket, model: str | None, photos: int = 1, *, or_default: bool = False
    ) -> AsyncIterator["Work"]:
        """Queue a request whose body has been read. If its client leaves, the work is dropped."""
        ticket.join(photos)
        async with _while_connected(ticket.request):
            served = await self.models.get(model, or_default=or_default)
            encoder = served.captioner.encoder
            if encoder not in self._lanes:
                self._lanes[encoder] = Lanes(encoder, self._threads, self.executor)
            yield Work(self, served, self._lanes[encoder], ticket.request.state.timings)


@dataclass(frozen=True)
class Work:
    """What one request can ask of its model."""

    pipeline: Pipeline
    model: ServedModel
    lanes: Lanes
    timings: Timings

    async def caption(self, image: SentImage, options: CaptionOptions) -> CaptionResult:
        await self._check(options)
        return await self._caption(image, options)

    async def caption_each(
        self, images: Sequence[SentImage], options: CaptionOptions
    ) -> list[CaptionResult | GroupTalkError]:
        await self._check(options)
        return await self._for_each(images, lambda image: self._caption(image, options))

    async def caption_distinctly(
        self, images: Sequence[SentImage], options: CaptionOptions
    ) -> list[CaptionResult | GroupTalkError]:
        captioner = self.model.captioner
        await self._check(options)

        async def encode(image: SentImage) -> tuple[Photo, Features]:
            async with self._encoded(image) as encoded:
                return encoded

        outcomes = await self._for_each(images, encode)
        good = [outcome for outcome in outcomes if not isinstance(outcome, GroupTalkError)]
        described: list[CaptionResult] = []
        if good:
            photos, features = [photo for photo, _ in good], np.stack([row for _, row in good])
            described = await self._run(
                "describe", lambda: captioner.describe_distinct(photos, features, options)
            )
        results = map(self._with_warnings, described)
        return [outcome if isinstance(outcome, GroupTalkError) else next(results) for outcome in outcomes]

    async def rank(self, image: SentImage, texts: list[str]) -> list[float]:
        async with self._encoded(image) as (_, features):
            return await self._run("rank", lambda: self.model.captioner.score(features, texts))

    async def _check(self, options: CaptionOptions) -> None:
        if options.exclude or options.neutral:  # these go through the whole vocabulary
            await asyncio.to_thread(self.model.captioner.check, options)
        else:
            self.model.captioner.check(options)

    async def _caption(self, image: SentImage, options: CaptionOptions) -> CaptionResult:
        async with self._encoded(image) as (photo, features):
            describe = self.model.captioner.describe
            return self._with_warnings(
                await self._run("describe", lambda: describe(photo, features, options))
            )

    @asynccontextmanager
    async def _encoded(self, image: SentImage) -> AsyncIterator[tuple[Photo, Features]]:
        """Holds a lane until the caller is done with the photo."""
        with self.timings.stage("queue"):
            await self.lanes.free.acquire()
        try:
            photo = await self._run("decode", lambda: decode_image(image.read(), limits=self.pipeline.limits))
            with self.timings.stage("encode"):
                features = await self.lanes.batcher.encode(self.model.captioner.encoder, photo.pixels)
            yield photo, features
        finally:
            self.lanes.free.release()

    async def _run(self, stage: str, call: Callable[[], Result]) -> Result:
        with self.timings.stage(stage):
            return await asyncio.wrap_future(self.pipeline.executor.submit(call))

    async def _for_each(
        self, images: Sequence[SentImage], handle: Callable[[SentImage], Awaitable[Result]]
    ) -> list[Result | GroupTalkError]:
        # A batch lines up only a few photos at a time, so that other requests get their turns in between.
        turns = asyncio.Semaphore(self.lanes.count)

        async def attempt(image: SentImage) -> Result | GroupTalkError:
            try:
                async with turns:
                    return await handle(image)
            except GroupTalkError as error:
                # A copy, because the traceback would keep the half-decoded image in memory.
                return GroupTalkError(error.message, code=error.code, param=error.param)

        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(attempt(image)) for image in images]
        return [task.result() for task in tasks]

    def _with_warnings(self, result: CaptionResult) -> CaptionResult:
        if not self.model.warnings:
            return result
        return result.model_copy(update={"warnings": [*result.warnings, *self.model.warnings]})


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
