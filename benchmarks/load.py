"""Offers a gateway on loopback ten times what it can caption, and checks that it stays sound.

The exit status is 1 if a check fails.
"""

import argparse
import asyncio
import json
import random
import re
import statistics
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import cycle, takewhile

import psutil

from benchmarks.speed.photos import web_photos
from tests.support.server import Server, running_server

PEAK_CLIENTS = 8
MEGABYTE = 10**6
LONGEST_WAIT_SECONDS = 30

Checks = dict[str, bool]  # what was found, and whether it meets its target


@dataclass(frozen=True)
class Answer:
    status: int  # 0 when the connection failed
    head: bytes
    body: bytes
    photo: bytes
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

    def __init__(self, port: int, *, diverse: bool = True) -> None:
        self._port, self._diverse = port, diverse
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter, float]] = []

    async def ask(self, target: str, body: bytes = b"") -> Answer:
        sent = time.perf_counter()
        try:
            reader, writer = await self._connection()
            writer.write(
                f"{target} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
            )
            async with asyncio.timeout(180):
                head = await reader.readuntil(b"\r\n\r\n")
                content = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        except (OSError, EOFError):
            return Answer(0, b"", b"", body, sent, time.perf_counter())
        self._idle.append((reader, writer, received := time.perf_counter()))
        return Answer(int(head.split()[1]), head, content, body, sent, received)

    async def caption(self, photo: bytes) -> Answer:
        return await self.ask("POST /caption?diverse=true" if self._diverse else "POST /caption", photo)

    async def caption_patiently(self, photo: bytes) -> Answer:
        """Tries again while the queue is full, and fails on any other error."""
        while (answer := await self.caption(photo)).status != 200:
            if b"queue_full" not in answer.body:
                raise RuntimeError(f"The server answered {answer.status}: {answer.body!r}")
            await asyncio.sleep(1)
        return answer

    async def _connection(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        while self._idle:
            reader, writer, since = self._idle.pop()
            if time.perf_counter() - since < 10 and not reader.at_eof():  # the server drops idle ones
                return reader, writer
            writer.close()
        return await asyncio.open_connection("127.0.0.1", self._port)


@dataclass(frozen=True)
class Watch:
    probes: list[Answer] = field(default_factory=list)  # of /healthz
    megabytes: list[float] = field(default_factory=list)


@asynccontextmanager
async def watched(server: Server) -> AsyncIterator[Watch]:
    watch, client, gateway = Watch(), Client(server.port), psutil.Process(server.process.pid)

    async def keep_watching() -> None:
        while True:
            processes = [gateway, *gateway.children()]
            watch.megabytes.append(sum(process.memory_info().rss for process in processes) / MEGABYTE)
            watch.probes.append(await client.ask("GET /healthz"))
            await asyncio.sleep(0.25)

    async with asyncio.TaskGroup() as tasks:
        watcher = tasks.create_task(keep_watching())
        yield watch
        watcher.cancel()


async def keep_busy(client: Client, photos: Iterable[bytes], clients: int) -> list[Answer]:
    """Each client sends the next photo as soon as it has an answer."""
    waiting, answers = iter(photos), []

    async def keep_asking() -> None:
        for photo in waiting:
            answers.append(await client.caption_patiently(photo))

    await asyncio.gather(*(keep_asking() for _ in range(clients)))
    return answers


def rate_of(answers: Sequence[Answer]) -> float:
    return len(answers) / (max(a.received for a in answers) - min(a.sent for a in answers))


async def peak_rate(client: Client, photos: list[bytes], seconds: float) -> float:
    end = time.perf_counter() + seconds
    in_time = takewhile(lambda _: time.perf_counter() < end, cycle(photos))
    return rate_of(await keep_busy(client, in_time, PEAK_CLIENTS))


async def overload(client: Client, photos: list[bytes], rate: float, seconds: float) -> list[Answer]:
    """Requests go out on the clock, whether or not earlier ones were answered."""
    started, requests = time.perf_counter(), []
    for index, photo in enumerate(random.Random(0).choices(photos, k=max(1, int(rate * seconds)))):
        await asyncio.sleep(started + index / rate - time.perf_counter())
        requests.append(asyncio.create_task(client.caption(photo)))
    return await asyncio.gather(*requests)


def served(answers: Iterable[Answer]) -> list[Answer]:
    return [answer for answer in answers if answer.status == 200]


def overload_checks(when: str, answers: Sequence[Answer]) -> Checks:
    statuses = Counter(answer.status for answer in answers)
    longest = max((answer.milliseconds / 1000 for answer in served(answers)), default=float("nan"))
    return {
        f"{when}, every answer is 200 or 503: {dict(statuses)}": set(statuses) <= {200, 503},
        f"{when}, the slowest 200 took {longest:.1f} s (at most {LONGEST_WAIT_SECONDS})": (
            longest <= LONGEST_WAIT_SECONDS
        ),
    }


def same_captions_check(
    when: str, found: Iterable[tuple[bytes, list[dict]]], alone: Mapping[bytes, list[dict]]
) -> Checks:
    same = [captions == alone[photo] for photo, captions in found if photo in alone]
    return {f"{when}, the same captions as alone: {sum(same)} of {len(same)}": bool(same) and all(same)}


def watch_checks(watch: Watch) -> Checks:
    memory, probes = watch.megabytes, watch.probes
    quarter = max(1, len(memory) // 4)  # the queue fills in the first
    early, late = max(memory[: 2 * quarter]), max(memory[-quarter:])
    healthy, slowest = len(served(probes)), max(probe.milliseconds for probe in probes)
    return {
        f"Memory is flat: {early:.0f} MB in the first half, {late:.0f} MB in the last quarter": (
            late <= 1.05 * early
        ),
        f"/healthz: {healthy} of {len(probes)} answered, the slowest in {slowest:.0f} ms": (
            healthy == len(probes) and slowest < 1000
        ),
    }


def print_checks(checks: Checks) -> None:
    for check, holds in checks.items():
        print("ok    " if holds else "FAILED", check, flush=True)


async def measure(server: Server, photos: list[bytes], seconds: float, factor: float) -> Checks:
    client = Client(server.port)
    alone = {answer.photo: answer.captions for answer in await keep_busy(client, photos, 1)}
    peak = await peak_rate(client, photos, seconds / 4)
    print(f"Peak, with {PEAK_CLIENTS} clients: {peak:.1f} photos/s")

    async with watched(server) as watch:
        answers = await overload(client, photos, factor * peak, seconds)
    print(f"Offered: {len(answers) / seconds:.1f} requests/s for {answers[-1].sent - answers[0].sent:.0f} s")
    for status in (200, 503):
        if times := [answer.milliseconds for answer in answers if answer.status == status]:
            print(f"Median time to a {status}: {statistics.median(times):.1f} ms")
    rate = sum(answer.received <= answers[0].sent + seconds for answer in served(answers)) / seconds
    return {
        **overload_checks("Overloaded", answers),
        **same_captions_check("Overloaded", ((a.photo, a.captions) for a in served(answers)), alone),
        f"Rate of 200s: {rate:.1f}/s, {rate / peak:.0%} of the peak": rate >= 0.8 * peak,
        **watch_checks(watch),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="general")
    parser.add_argument("--photos", type=int, default=32, help="different ones, each first captioned alone")
    parser.add_argument("--seconds", type=float, default=48, help="how long the overload lasts")
    parser.add_argument("--factor", type=float, default=10, help="the offered rate over the peak rate")
    arguments = parser.parse_args()
    with running_server(default_model=arguments.model) as server:
        photos = web_photos(arguments.photos)
        checks = asyncio.run(measure(server, photos, arguments.seconds, arguments.factor))
    print_checks(checks)
    sys.exit(0 if all(checks.values()) else 1)


if __name__ == "__main__":
    main()
