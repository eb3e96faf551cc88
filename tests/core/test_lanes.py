"""The pipeline as the gateway drives it."""

import asyncio
import io
import threading

import pytest
from PIL import Image
from skimage import data

from grouptalk.captioner import find_model
from grouptalk.engine.lanes import Lanes
from grouptalk.engine.line import Pace
from grouptalk.engine.pipeline import Call
from grouptalk.engine.pool import Pool
from grouptalk.options import CaptionOptions
from grouptalk.settings import Settings


class Cat:
    def __init__(self):
        self.reads, self.go = [], threading.Event()
        Image.fromarray(data.chelsea()).save(file := io.BytesIO(), "JPEG")
        self.content = file.getvalue()

    def __call__(self):
        self.reads.append(None)
        self.go.wait()
        return self.content


@pytest.fixture
def watched(monkeypatch):
    """Lanes on one core, and how many pictures each call of `encode` and `propose` got."""
    settings, sizes = Settings(threads=1), {"encode": [], "propose": []}
    pool = Pool(find_model("fast", settings), settings)
    pipeline = pool.pipeline
    for name, seen in sizes.items():
        real = getattr(pipeline.model, name)
        monkeypatch.setattr(
            pipeline.model, name, lambda x, *rest, f=real, s=seen: s.append(len(x)) or f(x, *rest)
        )
    return Lanes(pool, Pace(0.1), max_wait=600), sizes


def test_pictures_that_wait_are_described_together(watched):
    (lanes, sizes), cat = watched, Cat()
    cat.go.set()
    results = asyncio.run(lanes.caption([cat] * 8, CaptionOptions(), Call()))
    assert len(sizes["propose"]) < sum(sizes["propose"]) == 8
    assert results == lanes.pipeline.caption([cat], CaptionOptions(), Call()) * 8


def test_a_caller_that_leaves_costs_no_more_than_the_stage_under_way(watched):
    (lanes, sizes), cat = watched, Cat()

    async def leave_and_come_back():
        task = asyncio.create_task(lanes.caption([cat] * 30, CaptionOptions(), Call()))
        while len(cat.reads) < 2:  # both turns are taken
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])
        cat.go.set()
        return await lanes.caption([cat], CaptionOptions(), Call())

    (result,) = asyncio.run(leave_and_come_back())
    assert result.captions
    assert (len(cat.reads), sizes) == (3, {"encode": [1], "propose": [1]})
