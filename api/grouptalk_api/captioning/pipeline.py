"""A photo's way through decoder, encoder and describers, off the event loop.

A few photos are under way at once, each in a lane, so that no core waits and the describers can take
several together. The rest wait as they were sent, and cost nothing if their client leaves.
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
from numpy.typing import NDArray
from starlette.requests import ClientDisconnect

from grouptalk.errors import GroupTalkError
from grouptalk.images import decode_image
from grouptalk.limits import Limits
from grouptalk.options import CaptionOptions
from grouptalk.results import CaptionResult
from grouptalk_api.captioning.batching import Batcher
from grouptalk_api.captioning.loaded_models import LoadedModels, ServedModel
from grouptalk_api.captioning.queue import Queue, Ticket
from grouptalk_api.captioning.uploads import SentImage
from grouptalk_api.observing import Timings

if TYPE_CHECKING:
    from grouptalk.captioner import Captioner, Encoded, Outcome
    from grouptalk.encoders import Encoder

Result = TypeVar("Result")

# Beside a light encoder the describers are much of the work, and it pays to gather more photos for them.
# Beside a heavy one, more lanes would only keep a newcomer waiting longer behind another client's batch.
_GIGAFLOPS_PER_THREAD, _MIN_LANES_PER_THREAD = 64, 2


class Lanes:
    """One model's photos that are under way."""

    def __init__(self, pipeline: "Pipeline", encoder: "Encoder") -> None:
        each = max(_MIN_LANES_PER_THREAD, _GIGAFLOPS_PER_THREAD // encoder.gigaflops)
        # On a GPU, there is also room for a batch to gather while another runs.
        self.count = each * pipeline.threads + 2 * (encoder.batch_size - 1)
        self.free = asyncio.Semaphore(self.count)
        passes = pipeline.gpu_executor if encoder.device == "cuda" else pipeline.executor
        self.encoding: Batcher[NDArray[np.uint8], NDArray[np.float32]] = Batcher(passes, encoder.batch_size)
        self.describing: Batcher[tuple[Encoded, CaptionOptions], Outcome] = Batcher(
            pipeline.executor, max(each, encoder.batch_size)
        )


class Pipeline:
    def __init__(self, models: LoadedModels, limits: Limits, threads: int) -> None:
        self.models = models
        self.limits = limits
        self.threads = threads
        self.queue = Queue(limits)
        # One thread more than cores, so that none idles while a thread waits for the interpreter.
        self.executor = ThreadPoolExecutor(threads + 1, thread_name_prefix="pipeline")
        self.gpu_executor = ThreadPoolExecutor(1, thread_name_prefix="gpu")
        self._lanes: WeakKeyDictionary[Captioner, Lanes] = WeakKeyDictionary()

    @asynccontextmanager
    async def work(
        self, ticket: Ticket, model: str | None, photos: int = 1, *, or_default: bool = False
    ) -> AsyncIterator["Work"]:
        """Queue a request whose body has been read. If its client leaves, the work is dropped."""
        ticket.join(photos)
        async with _while_connected(ticket.request):
            served = await self.models.get(model, or_default=or_default)
            captioner = served.captioner
            if captioner not in self._lanes:
                self._lanes[captioner] = Lanes(self, captioner.encoder)
            yield Work(self, served, self._lanes[captioner], ticket.request.state.timings)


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

        async def encode(image: SentImage) -> "Encoded":
            async with self._encoded(image) as encoded:
                return encoded

        outcomes = await self._for_each(images, encode)
        good = [outcome for outcome in outcomes if not isinstance(outcome, GroupTalkError)]
        described = await self._run("describe", lambda: captioner.describe_distinct(good, options))
        results = (o if isinstance(o, GroupTalkError) else self._with_warnings(o) for o in described)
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
        describe = self.model.captioner.describe
        async with self._encoded(image) as encoded:
            if options.changes_search:  # its second search can be long, and a batch would wait for it
                (outcome,) = await self._run("describe", lambda: describe([(encoded, options)]))
            else:
                with self.timings.stage("describe"):
                    outcome = await self.lanes.describing.submit((encoded, options), describe)
        if isinstance(outcome, GroupTalkError):
            raise outcome
        return self._with_warnings(outcome)

    @asynccontextmanager
    async def _encoded(self, image: SentImage) -> AsyncIterator["Encoded"]:
        """Holds a lane until the caller is done with the photo."""
        encoder, limits = self.model.captioner.encoder, self.pipeline.limits
        with self.timings.stage("queue"):
            await self.lanes.free.acquire()
        try:
            with encoder.at_work():
                photo = await self._run("decode", lambda: decode_image(image.read(), limits=limits))
                with self.timings.stage("encode"):
                    features = await self.lanes.encoding.submit(
                        photo.pixels, lambda batch: list(encoder.encode(np.stack(batch)))
                    )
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
