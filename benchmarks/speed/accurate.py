"""`accurate` against its targets. A request takes seconds, so each serves as many measures as it can."""

import asyncio
import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

from benchmarks.load import (
    Answer,
    Checks,
    Client,
    keep_busy,
    overload,
    overload_checks,
    print_checks,
    rate_of,
    same_captions_check,
    served,
    watch_checks,
    watched,
)
from benchmarks.speed.encoder import measure_tuned
from benchmarks.speed.gateway import peak_megabytes
from benchmarks.speed.interpreter import locked_share
from benchmarks.speed.peer import SMOLVLM_500M, fastest_peer
from benchmarks.speed.photos import web_photos
from grouptalk.bundles import Bundle, shipped_path
from grouptalk.settings import Settings, cpu_quota
from tests.support.server import Server, running_server

MODEL = "accurate"
_OVERLOAD = 10  # times the capacity
_PAUSE_SECONDS = 0.3  # torch's threads spin for a while after their work


@dataclass(frozen=True)
class Counts:
    photos: int  # for the peer, the best caption and all five
    soak: int  # answers under load: half at capacity, half overloaded
    tower_photos: int
    start_seconds: float  # of overload from the moment that a server listens


def measure_accurate(counts: Counts, pictures: Path | None) -> None:
    """Prints each result as soon as it is known."""
    warm_up, *photos = web_photos(counts.photos + 1, pictures)
    others = web_photos(max(1, counts.soak // 2), pictures)
    # A model remembers texts that it has ranked. With two servers, no timed request repeats a photo.
    with running_server(default_model=MODEL) as for_five:
        started = time.perf_counter()
        with running_server(default_model=MODEL) as server:
            seconds = time.perf_counter() - started
            print_checks({f"A warm start is ready in {seconds:.1f} s (at most 6)": seconds <= 6})
            alone = asyncio.run(_beside_the_peer(server, for_five, warm_up, photos))
            print_checks(_in_a_batch(server, alone))
            rate = asyncio.run(_under_load(server, alone, others, counts.tower_photos))
            peak = max(peak_megabytes(server), peak_megabytes(for_five))
            print_checks({f"Peak memory: {peak:.0f} MB (under 1500)": peak < 1500})
    if counts.start_seconds:
        with running_server(default_model=MODEL, ready=False) as server:
            client = Client(server.port, diverse=False)
            answers = asyncio.run(overload(client, others, _OVERLOAD * rate, counts.start_seconds))
        print_checks(overload_checks("Overloaded from the start", answers))
    share = locked_share(MODEL, [warm_up, *photos[:2]], diverse=False)
    print(f"The interpreter's lock is held for at most {share:.1%} of a best caption's CPU time.", flush=True)


async def _beside_the_peer(
    server: Server, for_five: Server, warm_up: bytes, photos: Sequence[bytes]
) -> dict[bytes, list[dict]]:
    """The three take turns, so that a drift in the machine's pace hits all. Returns the best captions."""
    peer, one, all_five = (
        fastest_peer(SMOLVLM_500M),
        Client(server.port, diverse=False),
        Client(for_five.port),
    )
    rounds: list[tuple[float, str, Answer, Answer]] = []
    for photo in (warm_up, *photos):
        started = time.perf_counter()
        text = peer.caption(photo)
        milliseconds = (time.perf_counter() - started) * 1000
        await asyncio.sleep(_PAUSE_SECONDS)
        answers = await one.caption_patiently(photo), await all_five.caption_patiently(photo)
        rounds.append((milliseconds, text, *answers))
    peer_times, peer_texts, best, five = zip(*rounds[1:], strict=True)

    texts = [answer.captions[0]["text"] for answer in best]
    for theirs, ours in zip(peer_texts, texts, strict=True):
        print(f"  SmolVLM-500M: {theirs}\n  accurate:     {ours}")
    digest = hashlib.sha256("\n".join(c["text"] for a in five for c in a.captions).encode()).hexdigest()
    print(f"Digest of all captions, to compare between CPUs: {digest[:12]}")
    peer_ms, words = median(peer_times), fmean(len(text.split()) for text in peer_texts)
    print(f"SmolVLM-500M ({peer.dtype}): {peer_ms:.0f} ms for one caption, of {words:.1f} words on average")
    checks = {}
    for what, answers, target in (("The best caption", best, 3.5), ("All five", five, 2.5)):
        ms = median(answer.milliseconds for answer in answers)
        encode, describe = (median(a.stages[stage] for a in answers) for stage in ("encode", "describe"))
        found = f"{ms:.0f} ms (encode {encode:.0f}, describe {describe:.0f}), {peer_ms / ms:.2f} times sooner"
        checks[f"{what}: {found} (at least {target})"] = peer_ms / ms >= target
    alone = {answer.photo: answer.captions for answer in best}
    firsts = ((answer.photo, answer.captions[:1]) for answer in five)
    print_checks(checks | same_captions_check("As the first of five", firsts, alone))
    return alone


def _in_a_batch(server: Server, alone: dict[bytes, list[dict]]) -> Checks:
    files = [("images", photo) for photo in alone]
    results = server.client.post("/caption/batch", files=files, timeout=None).raise_for_status().json()
    captions = [result["captions"] for result in results["results"]]
    return same_captions_check("In a batch", zip(alone, captions, strict=True), alone)


async def _under_load(
    server: Server, alone: dict[bytes, list[dict]], new_photos: list[bytes], tower_photos: int
) -> float:
    """Returns the photos a second at capacity. Only the overload, which is not timed, repeats photos."""
    tower = measure_tuned(Bundle.open(shipped_path(MODEL)).manifest.encoder.name, tower_photos)
    client, clients = Client(server.port, diverse=False), 2 * (Settings().threads or cpu_quota())
    await keep_busy(client, list(alone)[:clients], clients)  # the first load sets up what it needs
    async with watched(server) as watch:
        rate = rate_of(await keep_busy(client, new_photos, clients))
        answers = await overload(client, list(alone), _OVERLOAD * rate, len(new_photos) / rate)
    print(
        f"The tower alone: {tower.milliseconds:.0f} ms; photos a second: {tower.rate_one_at_a_time:.2f} "
        f"one at a time, {tower.rate_side_by_side:.2f} side by side"
    )
    print(f"The soak: {len(new_photos) + len(served(answers))} photos captioned")
    found = f"{rate:.2f} photos a second, {rate / tower.rate:.0%} of the tower's"
    print_checks(
        {
            f"Best captions for {clients} clients: {found} (at least 60%)": rate >= 0.6 * tower.rate,
            **overload_checks("Overloaded", answers),
            **same_captions_check("Overloaded", ((a.photo, a.captions) for a in served(answers)), alone),
            **watch_checks(watch),
        }
    )
    return rate
