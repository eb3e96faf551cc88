"""Who waits and who is refused, with work that ends when the test says so."""

import asyncio
import time
from concurrent.futures import Future
from functools import partial

import pytest

from grouptalk.engine.line import Line, Pace
from grouptalk.engine.pipeline import Call
from grouptalk.errors import QueueFull

MAX_WAIT = 15


class Gateway:
    """Two lanes, and a model that keeps its pace."""

    def __init__(self, pace):
        self.now, self.seconds, self.started, self.under_way = 0.0, pace, [], []
        self.line = Line(2, Pace(pace, lambda: self.now), MAX_WAIT)

    async def send(self, name, pictures=1, waited=0):
        async def request():
            with self.line.joined(pictures, call := Call(arrived=time.monotonic() - waited)):
                return await self.line.run([partial(self._start, name)] * pictures, call)

        task = asyncio.create_task(request())
        await self._settle()
        return task

    async def finish(self, pictures):
        for _ in range(pictures):
            self.now += self.seconds
            self.under_way.pop(0).set_result("caption")
            await self._settle()

    def _start(self, name):
        self.started.append(name)
        self.under_way.append(future := Future())
        future.set_running_or_notify_cancel()
        return future

    async def _settle(self):
        for _ in range(10):
            await asyncio.sleep(0)


def is_refused(task):
    return task.done() and isinstance(task.exception(), QueueFull)


@pytest.mark.parametrize(("pace", "admitted"), [(0.5, 26), (3, 6), (6, 4), (60, 3)])
def test_the_slower_the_model_the_shorter_the_line(pace, admitted):
    async def burst():
        gateway = Gateway(pace)
        tasks = [await gateway.send("single") for _ in range(40)]
        assert [is_refused(task) for task in tasks] == [False] * admitted + [True] * (40 - admitted)
        assert tasks[-1].exception().retry_after == min(max(1, pace), MAX_WAIT)

    asyncio.run(burst())


def test_a_request_whose_time_is_up_is_refused_unless_a_lane_is_free():
    async def after_a_slow_start():
        gateway = Gateway(0.1)
        tasks = [await gateway.send("single", waited=MAX_WAIT) for _ in range(3)]
        await gateway.finish(2)
        assert [is_refused(task) for task in tasks] == [False, False, True]
        assert len(gateway.started) == 2

    asyncio.run(after_a_slow_start())


@pytest.mark.parametrize(("pace", "waited"), [(6, 0), (60, MAX_WAIT)])
def test_a_long_batch_is_taken_and_lets_a_single_picture_pass(pace, waited):
    async def mixed():
        gateway = Gateway(pace)
        batch = await gateway.send("batch", 128)
        assert is_refused(await gateway.send("second batch", 2))
        single = await gateway.send("single", waited=waited)
        await gateway.finish(129)
        assert gateway.started.index("single") == 3
        assert (len(batch.result()), single.result()) == (128, ["caption"])

    asyncio.run(mixed())


def test_a_lane_stays_taken_until_the_work_of_a_caller_that_left_has_ended():
    async def leaving():
        gateway = Gateway(1)
        (await gateway.send("batch", 5)).cancel()
        await gateway.send("single")
        assert gateway.started == ["batch", "batch"]
        await gateway.finish(1)
        assert gateway.started == ["batch", "batch", "single"]

    asyncio.run(leaving())


def test_pictures_under_way_together_share_the_time_and_idle_time_does_not_count():
    times = iter([0, 100, 100, 112, 112])
    pace = Pace(1, lambda: next(times))
    first, second = pace.start(), pace.start()
    pace.finish(first, is_whole=True)
    pace.finish(second, is_whole=False)
    assert pace.seconds == pytest.approx(0.8 * 1 + 0.2 * 6)
