"""Offers a gateway on loopback ten times what it can caption, and checks that it stays sound.

The exit status is 1 if a check fails.
"""

import argparse
import asyncio
import io
import json
import re
import statistics
import sys
import time
from collections import Counter
from dataclasses import dataclass

import psutil
from PIL import Image
from skimage import data

from tests.support.server import Server, running_server

PEAK_CLIENTS = 8
MEGABYTE = 10**6


@dataclass(frozen=True)
class Answer:
    status: int  # 0 when the connection failed
    head: bytes
    body: bytes
    sent: float
    received: float

    @property
    def milliseconds(self) -> float:
        return (self.received - self.sent) * 1000

    @property
    def captions(self) -> list[dict]:
        return json.loads(self.body)["captions"]

    @property
    def stages(self) -> dict[str, float]:
        return {name: float(ms) for name, ms in re.findall(r"(\w+);dur=([\d.]+)", self.head.decode())}


class Client:
    """Bare sockets: this process shares the server's cores, and an HTTP library would take a good part."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def ask(self, target: str, body: bytes = b"") -> Answer:
        sent = time.perf_counter()
        try:
            self._idle = [link for link in self._idle if not link[1].is_closing() and not link[0].at_eof()]
            reader, writer = (
                self._idle.pop() if self._idle else await asyncio.open_connection("127.0.0.1", self._port)
            )
            writer.write(
                f"{target} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
            )
            async with asyncio.timeout(180):
                head = await reader.readuntil(b"\r\n\r\n")
                content = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        except (OSError, EOFError):
            return Answer(0, b"", b"", sent, time.perf_counter())
        self._idle.append((reader, writer))
        return Answer(int(head.split()[1]), head, content, sent, time.perf_counter())

    async def caption(self, photo: bytes) -> Answer:
        return await self.ask("POST /caption?diverse=true", photo)


def make_photos(count: int) -> list[bytes]:
    """Different 640-pixel crops of scikit-image's photos. The server caches no result."""
    sources = [Image.fromarray(load()) for load in (data.astronaut, data.chelsea, data.coffee, data.rocket)]
    photos = []
    for index in range(count):
        source, file = sources[index % len(sources)], io.BytesIO()
        source.resize((640, 480), box=(index, index, *source.size)).save(file, "JPEG", quality=85)
        photos.append(file.getvalue())
    return photos


async def peak_rate(client: Client, photos: list[bytes], seconds: float) -> float:
    started = time.perf_counter()

    async def keep_asking(index: int) -> int:
        answered = 0
        while time.perf_counter() - started < seconds:
            answered += (await client.caption(photos[(index + answered) % len(photos)])).status == 200
        return answered

    return sum(await asyncio.gather(*map(keep_asking, range(PEAK_CLIENTS)))) / (time.perf_counter() - started)


async def overload(client: Client, photos: list[bytes], rate: float, seconds: float) -> list[Answer]:
    """Requests go out on the clock, whether or not earlier ones were answered."""
    started, requests = time.perf_counter(), []
    for index in range(int(rate * seconds)):
        await asyncio.sleep(started + index / rate - time.perf_counter())
        requests.append(asyncio.create_task(client.caption(photos[index % len(photos)])))
    return await asyncio.gather(*requests)


async def watch(server: Server, seconds: float) -> tuple[list[Answer], list[float]]:
    """Answers of /healthz, and resident megabytes."""
    client, process, end = (
        Client(server.port),
        psutil.Process(server.process.pid),
        time.perf_counter() + seconds,
    )
    probes, memory = [], []
    while time.perf_counter() < end:
        probes.append(await client.ask("GET /healthz"))
        memory.append(process.memory_info().rss / MEGABYTE)
        await asyncio.sleep(0.1)
    return probes, memory


def print_idle_times(answers: list[Answer]) -> None:
    work = ("decode", "encode", "describe")
    stages = [f"{name} {statistics.median(answer.stages[name] for answer in answers):.1f}" for name in work]
    rest = statistics.median(
        answer.milliseconds - sum(answer.stages[name] for name in work) for answer in answers
    )
    print(f"Idle, median ms: {', '.join(stages)}, HTTP and client {rest:.1f}")


async def measure(server: Server, seconds: float, factor: float) -> bool:
    client, photos = Client(server.port), make_photos(32)
    idle = [await client.caption(photo) for photo in photos]
    print_idle_times(idle)
    peak = await peak_rate(client, photos, seconds / 4)
    print(f"Peak, with {PEAK_CLIENTS} clients: {peak:.1f} photos/s")

    started = time.perf_counter()
    answers, (probes, memory) = await asyncio.gather(
        overload(client, photos, factor * peak, seconds), watch(server, seconds)
    )
    print(f"Offered: {len(answers) / (answers[-1].sent - started):.1f} requests/s for {seconds:.0f} s")
    statuses = Counter(answer.status for answer in answers)
    served = {index: answer for index, answer in enumerate(answers) if answer.status == 200}
    changed = sum(answer.captions != idle[index % len(idle)].captions for index, answer in served.items())
    rate = sum(answer.received <= started + seconds for answer in served.values()) / seconds
    # The queue fills in the first quarter.
    quarter = len(memory) // 4
    early, late = max(memory[quarter : 2 * quarter]), max(memory[-quarter:])
    slowest_probe = max(probe.milliseconds for probe in probes)
    healthy = sum(probe.status == 200 for probe in probes)

    checks = {
        f"Every answer is 200 or 503: {dict(statuses)}": set(statuses) == {200, 503},
        f"Captions that differ from the idle server's: {changed} of {len(served)}": changed == 0,
        f"Rate of 200s: {rate:.1f}/s, {rate / peak:.0%} of the peak": rate >= 0.8 * peak,
        f"Memory: {early:.0f} MB in the second quarter, {late:.0f} MB in the last": late <= 1.05 * early,
        f"/healthz: {healthy} of {len(probes)} answered, the slowest in {slowest_probe:.0f} ms": (
            healthy == len(probes) and slowest_probe < 1000
        ),
    }
    for check, holds in checks.items():
        print("ok    " if holds else "FAILED", check)
    for status in (200, 503):
        if times := [answer.milliseconds for answer in answers if answer.status == status]:
            print(f"Median time to a {status}: {statistics.median(times):.1f} ms")
    return all(checks.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="general")
    parser.add_argument("--seconds", type=float, default=48, help="how long the overload lasts")
    parser.add_argument("--factor", type=float, default=10, help="the offered rate over the peak rate")
    arguments = parser.parse_args()
    started = time.perf_counter()
    with running_server(default_model=arguments.model) as server:
        print(f"{arguments.model} was ready {time.perf_counter() - started:.1f} s after the start")
        sound = asyncio.run(measure(server, arguments.seconds, arguments.factor))
    sys.exit(0 if sound else 1)


if __name__ == "__main__":
    main()
