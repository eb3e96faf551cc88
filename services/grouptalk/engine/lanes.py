"""A model for an event loop."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from grouptalk.engine.line import Line, Pace
from grouptalk.engine.pipeline import Call, Encoded, Pipeline, Source
from grouptalk.engine.pool import Pool, Result, Work
from grouptalk.options import CaptionOptions
from grouptalk.results import CaptionResult, Outcome


class Lanes:
    """A few pictures are under way at once, each in a thread. The rest wait in line, as they were sent.

    Cancelling a task drops what is left of its work.
    """

    def __init__(self, pool: Pool, pace: Pace, max_wait: float) -> None:
        self.pipeline = pool.pipeline
        self._pool = pool
        self._line = Line(self.pipeline.batching.lanes, pace, max_wait)
        # A set is described in one piece, which would close a lane for minutes.
        self._sets = ThreadPoolExecutor(max(1, self.pipeline.threads // 2), thread_name_prefix="set")

    async def caption(
        self, images: Sequence[Source], options: CaptionOptions, call: Call, *, distinct: bool = False
    ) -> list[Outcome]:
        if options.exclude or options.neutral:  # these go through the whole vocabulary
            await asyncio.to_thread(self.pipeline.check, options)
        else:
            self.pipeline.check(options)
        with self._line.joined(len(images), call):
            if distinct and len(images) > 1:
                return await self._caption_set(images, options, call)
            works = [partial(Pipeline.caption, images=[image], options=options) for image in images]
            outcomes = await self._line.run([partial(self._pool.submit, work, call) for work in works], call)
            return [outcome for (outcome,) in outcomes]

    async def rank(self, image: Source, texts: Sequence[str], call: Call) -> list[float]:
        return await self._in_lane(partial(Pipeline.rank, image=image, texts=texts), call)

    async def caption_and_rank_keywords(
        self, image: Source, options: CaptionOptions, call: Call
    ) -> tuple[CaptionResult, list[float]]:
        self.pipeline.check(options)
        work = partial(Pipeline.caption_and_rank_keywords, image=image, options=options)
        return await self._in_lane(work, call)

    async def _in_lane(self, work: Work[Result], call: Call) -> Result:
        with self._line.joined(1, call):
            return (await self._line.run([partial(self._pool.submit, work, call)], call))[0]

    async def _caption_set(
        self, images: Sequence[Source], options: CaptionOptions, call: Call
    ) -> list[Outcome]:
        """In this process, since the pictures are compared with each other."""
        works = [partial(_encode, image=image, options=options) for image in images]
        pictures = await self._line.run([partial(self._pool.submit_here, work, call) for work in works], call)
        described = self._sets.submit(self.pipeline.describe, pictures, options, call, distinct=True)
        return await asyncio.wrap_future(described)


def _encode(pipeline: Pipeline, *, image: Source, options: CaptionOptions, call: Call) -> Encoded:
    with pipeline.model.at_work():
        return pipeline.encode([image], call, options.region)[0]
