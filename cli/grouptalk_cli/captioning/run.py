"""One run of `grouptalk caption`: what is still to do, in overlapping batches, to every output."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from grouptalk.errors import Conflict, GroupTalkError, NotFound
from grouptalk.options import CaptionOptions
from grouptalk.results import NOT_A_PHOTO, CaptionResult, Notice, Outcome
from grouptalk_cli.captioning.dataset_captions import DatasetCaptions
from grouptalk_cli.captioning.engines import Engine, LocalEngine, RemoteEngine
from grouptalk_cli.captioning.imagefolder import ImageFolderTables
from grouptalk_cli.captioning.journal import Journal
from grouptalk_cli.captioning.listing import Listing
from grouptalk_cli.captioning.sidecars import TextSidecars, XmpSidecars
from grouptalk_cli.captioning.tables import Table
from grouptalk_cli.client import Client
from grouptalk_cli.progress import ProgressBar
from grouptalk_cli.terminal import tell

# A GroupTalkError from an output fails that photo alone. One `joins_dataset` if the dataset reader would mix
# its captions with those in the photos' other files.
Output = TextSidecars | XmpSidecars | Table | ImageFolderTables
_LEFT_OUT = Notice(
    code=NOT_A_PHOTO, message="The model could not describe this picture, so no caption was written."
)


@dataclass(frozen=True)
class Run:
    server: str | None
    options: CaptionOptions
    model: str | None
    outputs: Sequence[Output]
    dataset: DatasetCaptions
    journal: Journal | None  # None when nothing is written, and so there is nothing to go on from
    listing: Listing
    trigger: str
    distinct: bool
    overwrite: bool

    def caption(self, sets: list[list[Path]]) -> None:
        to_do = [photo for photos in sets for photo in photos if not self._settle_without_model(photo)]
        if not to_do:
            return
        wanted, engine = set(to_do), self._engine_of_run()
        if self.distinct:  # a caption depends on the whole set, the photos that are done included
            batches = [photos for photos in sets if not wanted.isdisjoint(photos)]
        else:
            size = engine.batch_size
            batches = [to_do[start : start + size] for start in range(0, len(to_do), size)]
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

    def _open_outputs(self, photo: Path, own: Sequence[str] = ()) -> list[Output]:
        """`own` are this run's captions, which some outputs may have got before it was interrupted."""

        def has_caption(output: Output) -> bool:
            # An XMP output judges XMP itself, as only it knows the camera's name from a description.
            return output.has_caption(photo) or (
                output.joins_dataset
                and self.dataset.has_other(photo, own, outside_xmp=isinstance(output, XmpSidecars))
            )

        return [output for output in self.outputs if not has_caption(output) or self.overwrite]

    def _deliver(self, photo: Path, result: CaptionResult) -> None:
        if self.outputs and not result.is_describable:
            warnings = [_LEFT_OUT if warning.code == NOT_A_PHOTO else warning for warning in result.warnings]
            result = result.model_copy(update={"captions": [], "warnings": warnings})
        triggered = result
        if self.trigger:
            captions = [c.model_copy(update={"text": f"{self.trigger}, {c.text}"}) for c in result.captions]
            triggered = result.model_copy(update={"captions": captions})
        if result.captions:
            # Asked again now: someone may have written a caption since the run began.
            own = [caption.text for caption in (*result.captions, *triggered.captions)]
            for output in self._open_outputs(photo, own):
                # The trigger is for training, and a photo manager would show it to people.
                output.write(photo, result if isinstance(output, XmpSidecars) else triggered)
        self.listing.captioned(photo, triggered)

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

    def _engine(self, model: str | None) -> Engine:
        return (
            RemoteEngine(Client(self.server), model, self.options)
            if self.server
            else LocalEngine(model, self.options)
        )

    def _engine_of_run(self) -> Engine:
        earlier = self.journal.model if self.journal else None
        if earlier is None:
            return self._engine(self.model)
        reference = f"{earlier.name}:{earlier.version}"
        tell(f"Going on from an interrupted run, with its model {reference}.")
        try:
            engine = self._engine(reference)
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
        """Outcomes in order, with only a few batches at work."""
        pool = ThreadPoolExecutor(engine.batches_at_once)
        try:
            results = pool.map(partial(engine.caption, distinct=self.distinct), batches)
            for batch, outcomes in zip(batches, results, strict=True):
                yield from zip(batch, outcomes, strict=True)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
