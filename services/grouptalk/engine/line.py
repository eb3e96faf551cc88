"""The line in front of a model's lanes: who may join it, who goes next, and how long anyone waits."""

import asyncio
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import TypeVar

from grouptalk.engine.pipeline import Call
from grouptalk.errors import QueueFull

Result = TypeVar("Result")

# Of the longest wait. The rest absorbs errors in the pace, and leaves single pictures room beside batches.
_PLANNED_SHARE, _BATCHES_SHARE = 0.8, 0.5
_NEWEST_WEIGHT = 0.2


class Pace:
    """Seconds from one finished picture to the next on a busy machine, as a moving average.

    Pictures that are under way together share the time that passes.
    """

    def __init__(self, seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.seconds = seconds
        self._clock, self._read_at = clock, clock()
        self._under_way = 0
        self._each_has_had = 0.0

    def start(self) -> float:
        """Returns the mark to give to `finish`."""
        self._advance(+1)
        return self._each_has_had

    def finish(self, mark: float, *, is_whole: bool) -> None:
        self._advance(-1)
        if is_whole:
            self.seconds += _NEWEST_WEIGHT * (self._each_has_had - mark - self.seconds)

    def _advance(self, change: int) -> None:
        now = self._clock()
        self._each_has_had += (now - self._read_at) / max(1, self._under_way)
        self._read_at = now
        self._under_way += change


class Line:
    """For use on the event loop only.

    A request holds one place, however many pictures it has: a batch goes to the back after each of them.
    One that would wait longer than `max_wait` seconds is refused at once, or else when it has waited so long.
    """

    def __init__(self, lanes: int, pace: Pace, max_wait: float) -> None:
        self._free = asyncio.Semaphore(lanes)
        self._pace, self._max_wait = pace, max_wait
        self._singles = 0  # that wait
        self._batches = 0  # that are not answered yet

    @contextmanager
    def joined(self, pictures: int, call: Call) -> Iterator[None]:
        """Around all of a request's work. Raises QueueFull."""
        is_batch = pictures > 1
        if self._singles and self._is_long():
            raise self._refusal()
        if is_batch and self._batches and self._outlasts(self._batches + 1, _BATCHES_SHARE):
            raise self._refusal()
        self._batches += is_batch
        try:
            yield
        except BaseException:
            call.dropped.set()
            raise
        finally:
            self._batches -= is_batch

    async def run(self, starts: Sequence[Callable[[], Future[Result]]], call: Call) -> list[Result]:
        """Start the work on each picture when it gets a lane."""
        running: list[asyncio.Future[Result]] = []
        try:
            for start in starts:
                with call.timings.stage("queue"):
                    await (self._free.acquire() if running else self._first_lane(call, len(starts) == 1))
                running.append(self._in_lane(start, call))
            return await asyncio.gather(*running)
        finally:
            for future in running:
                future.cancel()

    async def _first_lane(self, call: Call, is_single: bool) -> None:
        # With a very slow model, even one batch's turn outlasts the wait, and would keep everyone else out.
        must_outwait_batches = is_single and self._batches and not self._singles and self._is_long()
        patience = None if must_outwait_batches else call.arrived + self._max_wait - time.monotonic()
        self._singles += is_single
        try:
            async with asyncio.timeout(patience):
                await self._free.acquire()
        except TimeoutError:
            raise self._refusal() from None
        finally:
            self._singles -= is_single

    def _in_lane(self, start: Callable[[], Future[Result]], call: Call) -> asyncio.Future[Result]:
        """The lane is free again when its thread is, which can be well after the caller has left."""

        def leave() -> None:
            self._pace.finish(mark, is_whole=not call.dropped.is_set())
            self._free.release()

        def tell_loop(_: object) -> None:
            with suppress(RuntimeError):  # the loop has ended
                loop.call_soon_threadsafe(leave)

        loop, future, mark = asyncio.get_running_loop(), start(), self._pace.start()
        future.add_done_callback(tell_loop)
        return asyncio.wrap_future(future)

    def _is_long(self) -> bool:
        return self._outlasts(self._singles + self._batches + 1, _PLANNED_SHARE)

    def _outlasts(self, places: int, share: float) -> bool:
        return places * self._pace.seconds > share * self._max_wait

    def _refusal(self) -> QueueFull:
        return QueueFull(
            "The server is busy with other photos. Try again shortly.",
            retry_after=math.ceil(min(self._pace.seconds, self._max_wait)),
        )
