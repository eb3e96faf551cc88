"""What turns photos into captions: a model in this process, or a server.

An engine's `model` is fixed for the run, whatever is promoted meanwhile. Its `caption` gives an outcome per
photo, and raises only what would fail every other photo too.
"""

import io
import re
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from grouptalk.captioner import find_model
from grouptalk.engine.pipeline import Call, Pipeline
from grouptalk.engine.pool import Pool
from grouptalk.errors import GroupTalkError, InvalidInput, InvalidOptions, LimitExceeded, UnreadableImage
from grouptalk.limits import Limits
from grouptalk.options import CaptionOptions
from grouptalk.results import CaptionResult, Outcome
from grouptalk.settings import Settings
from grouptalk_cli.client import Client, timeout_for

_BATCH_SIZE = 8
# Of a server's work. A batch saves a slow model nothing, and its server takes only few batches at once.
_SECONDS_PER_BATCH = 2


class LocalEngine:
    def __init__(self, model: str | None, options: CaptionOptions) -> None:
        settings = Settings()
        resolved = find_model(model, settings)
        self._pool = Pool(resolved, settings)
        self._pipeline = self._pool.pipeline
        self._options, self._notices = options, resolved.warnings
        self._pipeline.check(options)
        self.model, self.batches_at_once = self._pipeline.info, self._pipeline.threads
        # Where a model takes its photos one by one, a batch would only hold back results and Ctrl-C.
        self.batch_size = _BATCH_SIZE if self._pipeline.batching.propose > 1 else 1

    def caption(self, photos: Sequence[Path], *, distinct: bool) -> list[Outcome]:
        limits = Limits()
        if distinct and len(photos) > limits.max_batch_images:  # each is compared with every other
            what = f"--distinct got a set of {len(photos):,} photos"
            return [limits.exceeded("max_batch_images", what, "Split it into folders")] * len(photos)
        work = partial(Pipeline.caption, images=photos, options=self._options, distinct=distinct)
        return self._pool.submit(work, Call(self._notices)).result()


class RemoteEngine:
    def __init__(self, client: Client, model: str | None, options: CaptionOptions, *, distinct: bool) -> None:
        self._client = client
        self._query: dict[str, Any] = options.model_dump(exclude_defaults=True)
        if options.exclude:
            self._query["exclude"] = ",".join(options.exclude)
        # One small picture checks the address and the key, names the live version and shows its pace.
        picture = io.BytesIO()
        Image.linear_gradient("L").save(picture, "PNG")
        query = {"model": model} if model else {}
        with client.stream(
            "POST", "caption", repeatable=True, params=query, content=picture.getvalue()
        ) as response:
            self.model = CaptionResult.model_validate(client.json_of(response)).model
        self.batch_size = batch_size_at(response.headers.get("Server-Timing", ""))
        self.batches_at_once = 1 if distinct and self.batch_size == 1 else 3
        self._query["model"] = f"{self.model.name}:{self.model.version}"

    def caption(self, photos: Sequence[Path], *, distinct: bool) -> list[Outcome]:
        try:
            return self._send(photos, distinct)
        except InvalidOptions:
            raise
        except (LimitExceeded, InvalidInput) as refusal:
            if distinct or len(photos) == 1:
                return [refusal] * len(photos)
            # The batch is too much for the server or its proxy, which says nothing about each photo.
            return [self.caption([photo], distinct=False)[0] for photo in photos]

    def _send(self, photos: Sequence[Path], distinct: bool) -> list[Outcome]:
        outcomes: dict[Path, Outcome] = {}
        with ExitStack() as stack:
            files = {}
            for photo in photos:
                try:
                    file = stack.enter_context(photo.open("rb"))
                    files[photo] = file if file.seekable() else io.BytesIO(file.read())  # /dev/stdin
                except OSError as error:
                    outcomes[photo] = UnreadableImage(f"The file cannot be read: {error.strerror}.")
            if files:
                answer = self._client.call(
                    "POST",
                    "caption/batch",
                    repeatable=True,
                    timeout=timeout_for(len(files)),
                    params=self._query | {"distinct": distinct},
                    files=[("images", ("photo", file)) for file in files.values()],
                )
                outcomes.update(zip(files, map(_outcome, answer["results"]), strict=True))
        return [outcomes[photo] for photo in photos]


Engine = LocalEngine | RemoteEngine


def open_engine(
    server: str | None, model: str | None, options: CaptionOptions, *, distinct: bool = False
) -> Engine:
    if server:
        return RemoteEngine(Client(server), model, options, distinct=distinct)
    return LocalEngine(model, options)


def batches_of(engine: Engine, photos: list[Path]) -> list[list[Path]]:
    return [photos[start : start + engine.batch_size] for start in range(0, len(photos), engine.batch_size)]


def overlapped(
    engine: Engine, batches: list[list[Path]], *, distinct: bool
) -> Generator[tuple[Path, Outcome], None, None]:
    """Outcomes in order, with only a few batches at work."""
    pool = ThreadPoolExecutor(engine.batches_at_once)
    try:
        results = pool.map(partial(engine.caption, distinct=distinct), batches)
        for batch, outcomes in zip(batches, results, strict=True):
            yield from zip(batch, outcomes, strict=True)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def batch_size_at(server_timing: str) -> int:
    """How many photos to send at once to a server that reports these times for one."""
    seconds = sum(map(float, re.findall(r"\b(?:encode|describe);dur=(\d+(?:\.\d+)?)", server_timing))) / 1000
    return max(1, min(_BATCH_SIZE, int(_SECONDS_PER_BATCH / seconds))) if seconds else _BATCH_SIZE


def _outcome(entry: dict[str, Any]) -> Outcome:
    if error := entry.get("error"):
        return GroupTalkError(error["message"], code=error["code"], param=error.get("param"))
    return CaptionResult.model_validate(entry)
