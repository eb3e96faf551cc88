"""A real server, asked for all of a model's captions over HTTP."""

import asyncio
import io
import re
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from benchmarks.load import MEGABYTE, Answer, Client
from benchmarks.speed.photos import median_ms, phone_photos, web_photos
from tests.support.server import Server, running_server

CLIENTS = (1, 8, 64)
STAGES = ("decode", "encode", "describe")
_SOAK_ROUND = 250  # requests between two readings of the memory


@dataclass(frozen=True)
class Run:
    answers: list[Answer]

    def milliseconds(self, percentile: float) -> float:
        return float(np.percentile([answer.milliseconds for answer in self.answers], percentile))

    @property
    def rate(self) -> float:
        seconds = max(a.received for a in self.answers) - min(a.sent for a in self.answers)
        return len(self.answers) / seconds

    def stage_ms(self, stage: str) -> float:
        return statistics.median(answer.stages[stage] for answer in self.answers)

    def ms_outside(self, *stages: str) -> float:
        return statistics.median(
            a.milliseconds - sum(a.stages[name] for name in stages) for a in self.answers
        )


@dataclass(frozen=True)
class GatewayTimes:
    start_seconds: float
    runs: dict[int, Run]  # by the number of clients
    phone_photo_adds_ms: float
    pillow_ms: float
    peak_megabytes: float
    soak_megabytes: list[float]


def measure_gateway(model: str, requests: int, soak: int) -> GatewayTimes:
    with running_server(default_model=model):
        pass  # makes the next start a warm one
    started = time.perf_counter()
    with running_server(default_model=model) as server:
        return asyncio.run(_measure(server, time.perf_counter() - started, requests, soak))


async def _measure(server: Server, start_seconds: float, requests: int, soak: int) -> GatewayTimes:
    await _run(server, web_photos(4), clients=1)
    runs = {n: await _run(server, web_photos(requests * (1 if n == 1 else 2)), clients=n) for n in CLIENTS}

    large = phone_photos(max(3, requests // 10))
    # The model's stages do not depend on the file's size, and their noise would hide the difference.
    model_stages = ("encode", "describe")
    phone_run = await _run(server, large, clients=1)
    added = phone_run.ms_outside(*model_stages) - runs[1].ms_outside(*model_stages)

    process, memory = psutil.Process(server.process.pid), []
    for done in range(0, soak, _SOAK_ROUND):
        await _run(server, web_photos(min(_SOAK_ROUND, soak - done)), clients=8)
        memory.append(process.memory_info().rss / MEGABYTE)
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024
    return GatewayTimes(start_seconds, runs, added, median_ms(_pillow_decode, large), peak / MEGABYTE, memory)


async def _run(server: Server, photos: list[bytes], *, clients: int) -> Run:
    client, waiting, answers = Client(server.port), iter(photos), []

    async def keep_asking() -> None:
        for photo in waiting:
            answer = await client.caption(photo)
            if answer.status != 200:
                raise RuntimeError(f"The server answered {answer.status}: {answer.body!r}")
            answers.append(answer)

    await asyncio.gather(*(keep_asking() for _ in range(clients)))
    return Run(answers)


def _pillow_decode(photo: bytes) -> None:
    with Image.open(io.BytesIO(photo)) as image:
        image.draft("RGB", (224, 224))
        image.load()
