"""One run of `grouptalk caption`: what is still to do, in overlapping batches, to every output."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from grouptalk.errors import Conflict, GroupTalkError, NotFound
from grouptalk.results import CaptionResult, Outcome
from grouptalk_cli.captioning.engines import Engine
from grouptalk_cli.captioning.journal import Journal
from grouptalk_cli.captioning.listing import Listing
from grouptalk_cli.captioning.output import Output
from grouptalk_cli.progress import ProgressBar
from grouptalk_cli.terminal import tell

BATCH_SIZE = 8


@dataclass(frozen=True)
class Run:
    open_engine: Callable[[str | None], Engine]
    model: str | None
    outputs: Sequence[Output]
    journal: Journal | None  # None when nothing is written, and so there is nothing to go on from
    listing: Listing
    trigger: str
    distinct: bool
    overwrite: bool

    def caption(self, sets: list[list[Path]]) -> None:
        to_do = [photo for photos in sets for photo in photos if not self._settle_without_model(photo)]
        if not to_do:
            return
        wanted = set(to_do)
        if self.distinct:  # a caption depends on the whole set, the photos that are done included
            batches = [photos for photos in sets if not wanted.isdisjoint(photos)]
        else:
            batches = [to_do[start : start + BATCH_SIZE] for start in range(0, len(to_do), BATCH_SIZE)]
        engine = self._open_engine()
        with ProgressBar() as bar, closing(self._overlapped(engine, batches)) as outcomes:
            for done, (photo, outcome) in enumerate((pair for pair in outcomes if pair[0] in wanted), 1):
                with self._failing_alone(photo):
                    if isinstance(outcome, GroupTalkError):
                        raise outcome
                    if self.journal:
                        self.journal.record(photo, outcome)
                    self._deliver(photo, outcome)
                bar.count("Captioning", done, len(to_do), "photos")

    def _settle_without_model(self, photo: Path) -> bool:
        with self._failing_alone(photo):
            if self.journal and (result := self.journal.recall(photo)):
                self._deliver(photo, result)
            elif self.outputs and not self._open_outputs(photo):
                self.listing.kept(photo)
            else:
                return False
        return True

    def _open_outputs(self, photo: Path) -> list[Output]:
        return [output for output in self.outputs if not output.has_caption(photo) or self.overwrite]

    def _deliver(self, photo: Path, result: CaptionResult) -> None:
        if self.trigger:
            captions = [c.model_copy(update={"text": f"{self.trigger}, {c.text}"}) for c in result.captions]
            result = result.model_copy(update={"captions": captions})
        if result.captions:
            # Asked again now: someone may have written a caption since the run began.
            for output in self._open_outputs(photo):
                output.write(photo, result)
        self.listing.captioned(photo, result)

    @contextmanager
    def _failing_alone(self, photo: Path) -> Iterator[None]:
        try:
            yield
        except GroupTalkError as error:
            self.listing.failed(photo, error)
        except OSError as error:
            if error.filename is None:  # a full disk or a closed pipe, which the next photo would meet too
                raise
            message = f"{Path(error.filename).name} cannot be used: {error.strerror}."
            self.listing.failed(photo, GroupTalkError(message, code="file_error"))

    def _open_engine(self) -> Engine:
        earlier = self.journal.model if self.journal else None
        if earlier is None:
            return self.open_engine(self.model)
        reference = f"{earlier.name}:{earlier.version}"
        tell(f"Going on from an interrupted run, with its model {reference}.")
        try:
            engine = self.open_engine(reference)
            if engine.model.digest == earlier.digest:
                return engine
        except NotFound:
            pass
        raise Conflict(
            f"{reference} is gone or has changed. To do the rest with another model, "
            "give its name and version with --model."
        )

    def _overlapped(
        self, engine: Engine, batches: list[list[Path]]
    ) -> Generator[tuple[Path, Outcome], None, None]:
        """Outcomes in order, with only a few batches in memory."""
        pool = ThreadPoolExecutor(engine.batches_at_once)
        started: deque[tuple[list[Path], Future[list[Outcome]]]] = deque()
        waiting = deque(batches)
        try:
            while waiting or started:
                while waiting and len(started) <= engine.batches_at_once:
                    batch = waiting.popleft()
                    started.append((batch, pool.submit(engine.caption, batch, distinct=self.distinct)))
                batch, future = started.popleft()
                yield from zip(batch, future.result(), strict=True)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
