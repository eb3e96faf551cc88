"""One run of `grouptalk alt`: find the pictures, caption each once, and fill the pages."""

import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from grouptalk.errors import GroupTalkError, NotFound
from grouptalk.results import NOT_A_PHOTO, Outcome
from grouptalk_cli.alt_text.markup import Gap
from grouptalk_cli.alt_text.pages import Page
from grouptalk_cli.alt_text.site import Left, Site
from grouptalk_cli.captioning.engines import Engine, batches_of, overlapped
from grouptalk_cli.captioning.journal import Journal
from grouptalk_cli.captioning.listing import some_of
from grouptalk_cli.progress import ProgressBar
from grouptalk_cli.terminal import counted, show, tell

# Blanks, spacers and rules, and drawings of which the model sees only a part.
_NOT_TO_DESCRIBE = (NOT_A_PHOTO, "tiny_image", "narrow_image", "linked_image_left_out")


class Run:
    def __init__(self, site: Site, min_confidence: float, *, write: bool) -> None:
        self._site = site
        self._min_confidence = min_confidence
        self._write = write
        self._pages: list[Path] = []  # those with a gap
        self._outcomes: dict[Path, Outcome] = {}
        self._counts: Counter[str] = Counter()

    @property
    def has_failures(self) -> bool:
        return bool(self._counts["failed"])

    def survey(self) -> list[Path]:
        """The files to caption."""

        def unreadable(error: OSError) -> None:
            self._report(Path(error.filename).relative_to(self._site.root), error)

        names = list(self._site.pages(unreadable))
        if not names:
            raise NotFound(f"There is no HTML or Markdown in {self._site.folder} or below it.")
        pictures: dict[Path, None] = {}
        for name in names:
            try:
                gaps = Page(self._site.root / name).gaps
            except (GroupTalkError, OSError) as error:
                self._report(name, error)
                continue
            if gaps:
                self._pages.append(name)
            for gap in gaps:
                with suppress(GroupTalkError):  # `fill` lists it
                    pictures[self._site.picture(name, gap)] = None
        return list(pictures)

    def caption(self, pictures: list[Path], engine: Engine, journal: Journal) -> None:
        for picture in pictures:
            if (result := journal.recall(picture)) and result.model.digest == engine.model.digest:
                self._outcomes[picture] = result
        to_do = [picture for picture in pictures if picture not in self._outcomes]
        outcomes = overlapped(engine, batches_of(engine, to_do), distinct=False)
        with ProgressBar() as bar, closing(outcomes):
            for done, (picture, outcome) in enumerate(outcomes, 1):
                self._outcomes[picture] = outcome
                if not isinstance(outcome, GroupTalkError):
                    journal.record(picture, outcome)
                bar.count("Captioning", done, len(to_do), "pictures")

    def fill(self) -> None:
        for name in self._pages:
            try:
                page = Page(self._site.root / name)  # again: someone may have edited it meanwhile
                captions = self._captions(name, page)
                if captions and self._write:
                    page.write(captions)
            except (GroupTalkError, OSError) as error:
                self._report(name, error)
                continue
            if not self._write:
                _show_diff(page.diff(captions, name.as_posix()))
            self._counts.update(filled=len(captions), pages=bool(captions))

    def summarise(self) -> None:
        counts = self._counts
        if self._site.passed_over:
            tell(f"Passed over what is not the site's own: {some_of(self._site.passed_over)}.")
        pictures, pages = counted(counts["filled"], "picture"), counted(counts["pages"], "page")
        parts = [f"{pictures} on {pages} {'got' if self._write else 'would get'} alt text"]
        parts += [f"{counts[what]:,} {what}" for what in ("left without", "failed") if counts[what]]
        hint = " --write applies this." if counts["filled"] and not self._write else ""
        tell(f"{', '.join(parts)}.{hint}" if counts.total() else "No picture lacks alt text.")

    def _captions(self, name: Path, page: Page) -> dict[Gap, str]:
        captions = {}
        for gap in page.gaps:
            try:
                captions[gap] = self._caption_of(self._site.picture(name, gap))
            except GroupTalkError as error:
                self._report(name, error, f":{page.line_of(gap)}")
        return captions

    def _caption_of(self, picture: Path) -> str:
        name, outcome = picture.relative_to(self._site.root), self._outcomes.get(picture)
        if outcome is None:
            raise Left(f"{name} was added during this run.")
        if isinstance(outcome, GroupTalkError):
            raise GroupTalkError(f"{name}: {outcome.message}")
        if warning := next((each for each in outcome.warnings if each.code in _NOT_TO_DESCRIBE), None):
            raise Left(f"{name}: {warning.message}")
        best = outcome.captions[0]
        if best.confidence < self._min_confidence:
            doubt = f"{best.confidence:g} is below --min-confidence {self._min_confidence:g}"
            raise Left(f"{name}: too doubtful ({doubt}): {best.text}")
        return best.text

    def _report(self, name: Path, error: GroupTalkError | OSError, line: str = "") -> None:
        self._counts["left without" if isinstance(error, Left) else "failed"] += 1
        message = error.message if isinstance(error, GroupTalkError) else f"{error.strerror}."
        tell(f"{self._site.folder / name}{line}: {message}")


def _show_diff(lines: Iterable[str]) -> None:
    """Safe on a terminal, and elsewhere exact, for `patch`."""
    for line in lines:
        if sys.stdout.isatty():
            show(*line.rstrip("\r\n").split("\t"))
        else:
            sys.stdout.buffer.write(line.encode(errors="replace"))
    sys.stdout.flush()
