"""A model served by this checkout and by one of a release, in turns."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import fmean, median
from unittest.mock import patch

from benchmarks.load import PEAK_CLIENTS, Checks, Client, keep_busy, rate_of
from benchmarks.speed.photos import web_photos
from tests.support.server import Server, running_server

_PACKAGE_FOLDERS = ("services", "models", "workers", "api", "cli")
_NOISE = 0.05


@contextmanager
def _released_server(checkout: Path, model: str) -> Iterator[Server]:
    """Its code, with the packages that are installed here."""
    path = os.pathsep.join(str((checkout / folder).resolve(strict=True)) for folder in _PACKAGE_FOLDERS)
    with ExitStack() as stack:
        with patch.dict(os.environ, PYTHONPATH=path):
            server = stack.enter_context(running_server(default_model=model))
        yield server


async def compare_with_release(server: Server, checkout: Path, model: str, requests: int) -> Checks:
    with _released_server(checkout, model) as released:
        ours, theirs = Client(server.port), Client(released.port)
        times, rates = {ours: [], theirs: []}, {ours: [], theirs: []}
        for client in (ours, theirs):
            await keep_busy(client, web_photos(PEAK_CLIENTS), PEAK_CLIENTS)  # warms up
        for photo in web_photos(requests):
            for client in (ours, theirs):
                times[client].append((await client.caption_patiently(photo)).milliseconds)
        photos = web_photos(requests)
        for client in (ours, theirs, theirs, ours):
            rates[client].append(rate_of(await keep_busy(client, photos, PEAK_CLIENTS)))
    ms, old_ms = median(times[ours]), median(times[theirs])
    rate, old_rate = fmean(rates[ours]), fmean(rates[theirs])
    return {
        f"`{model}`, 1 client: {ms:.0f} ms; the release: {old_ms:.0f}": ms <= (1 + _NOISE) * old_ms,
        f"`{model}`, {PEAK_CLIENTS} clients: {rate:.1f} photos a second; the release: {old_rate:.1f}": (
            rate >= (1 - _NOISE) * old_rate
        ),
    }
