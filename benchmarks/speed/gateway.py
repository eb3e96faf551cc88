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

from benchmarks.load import MEGABYTE, Answer, Checks, Client, keep_busy, rate_of
from benchmarks.speed.photos import median_ms, phone_photos, web_photos
from benchmarks.speed.release import compare_with_release
from tests.support.server import Server, running_server

CLIENTS = (1, 8, 64)
STAGES = ("decode", "encode", "describe")


@dataclass(frozen=True)
class Run:
    answers: list[Answer]

    def milliseconds(self, percentile: float) -> float:
        return float(np.percentile([answer.milliseconds for answer in self.answers], percentile))

    @property
    def rate(self) -> float:
        return rate_of(self.answers)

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
    beside_release: Checks


def measure_gateway(model: str, requests: int, release: Path | None) -> GatewayTimes:
    with running_server(default_model=model):
        pass  # makes the next start a warm one
    started = time.perf_counter()
    with running_server(default_model=model) as server:
        return asyncio.run(_measure(server, model, time.perf_counter() - started, requests, release))


async def _measure(
    server: Server, model: str, start_seconds: float, requests: int, release: Path | None
) -> GatewayTimes:
    await _run(server, web_photos(4), clients=1)
    runs = {n: await _run(server, web_photos(requests * (1 if n == 1 else 2)), clients=n) for n in CLIENTS}

    large = phone_photos(max(3, requests // 10))
    # The model's stages do not depend on the file's size, and their noise would hide the difference.
    model_stages = ("encode", "describe")
    phone_run = await _run(server, large, clients=1)
    added = phone_run.ms_outside(*model_stages) - runs[1].ms_outside(*model_stages)

    pillow_ms, peak = median_ms(_pillow_decode, large), peak_megabytes(server)
    checks = await compare_with_release(server, release, model, requests) if release else {}
    return GatewayTimes(start_seconds, runs, added, pillow_ms, peak, checks)


async def _run(server: Server, photos: list[bytes], *, clients: int) -> Run:
    return Run(await keep_busy(Client(server.port), photos, clients))


def peak_megabytes(server: Server) -> float:
    gateway = psutil.Process(server.process.pid)
    statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in (gateway, *gateway.children()))
    return sum(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses) * 1024 / MEGABYTE


def _pillow_decode(photo: bytes) -> None:
    with Image.open(io.BytesIO(photo)) as image:
        image.draft("RGB", (224, 224))
        image.load()
