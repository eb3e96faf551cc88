"""One run of `grouptalk caption`: what is still to do, in overlapping batches, to every output."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from grouptalk.errors import Conflict, GroupTalkError, NotFound
from grouptalk.options import CaptionOptions
from grouptalk.results import NOT_A_PHOTO, CaptionResult, Notice
from grouptalk_cli.captioning.dataset_captions import DatasetCaptions
from grouptalk_cli.captioning.engines import Engine, batches_of, open_engine, overlapped
from grouptalk_cli.captioning.imagefolder import ImageFolderTables
from grouptalk_cli.captioning.journal import Journal
from grouptalk_cli.captioning.keywords import tag_line, without
from grouptalk_cli.captioning.listing import Listing
from grouptalk_cli.captioning.sidecars import TextSidecars, XmpKeywords, XmpSidecars
from grouptalk_cli.captioning.tables import Table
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
            batches = batches_of(engine, to_do)
        with ProgressBar() as bar, closing(overlapped(engine, batches, distinct=self.distinct)) as outcomes:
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
        triggered = self._with_trigger(result)
        outputs = []
        if result.captions:
            # Asked again now: someone may have written a caption since the run began.
            own = [caption.text for caption in (*result.captions, *triggered.captions)]
            outputs = self._open_outputs(photo, [*own, tag_line(triggered.keywords or [])])
            for output in outputs:
                # The trigger is for training, and a photo manager would show it to people.
                output.write(photo, result if isinstance(output, XmpSidecars) else triggered)
        keywords_only = {type(output) for output in outputs} == {XmpKeywords}
        self.listing.captioned(photo, triggered, keywords_only=keywords_only)

    def _with_trigger(self, result: CaptionResult) -> CaptionResult:
        if not self.trigger:
            return result
        captions = [c.model_copy(update={"text": f"{self.trigger}, {c.text}"}) for c in result.captions]
        keywords = result.keywords and [self.trigger, *without(result.keywords, self.trigger.split(","))]
        return result.model_copy(update={"captions": captions, "keywords": keywords})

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

    def _engine_of_run(self) -> Engine:
        earlier = self.journal.model if self.journal else None
        if earlier is None:
            return open_engine(self.server, self.model, self.options, distinct=self.distinct)
        reference = f"{earlier.name}:{earlier.version}"
        tell(f"Going on from an interrupted run, with its model {reference}.")
        try:
            engine = open_engine(self.server, reference, self.options, distinct=self.distinct)
            if engine.model.digest == earlier.digest:
                return engine
        except NotFound:
            pass
        raise Conflict(
            f"{reference} is gone or has changed. To do the rest with another model, "
            "give its name and version with --model."
        )
