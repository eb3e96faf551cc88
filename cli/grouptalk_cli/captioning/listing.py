"""What a run tells its user: a line per photo, and a summary."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from grouptalk.errors import GroupTalkError
from grouptalk.results import CaptionResult
from grouptalk_cli.captioning.keywords import tag_line
from grouptalk_cli.captioning.photos import Found
from grouptalk_cli.terminal import counted, show, show_json, tell

Style = Literal["json", "captions", "paths and captions", "nothing"]
_MAX_NAMED = 8


class Listing:
    def __init__(self, style: Style) -> None:
        self._style = style
        self.counts: Counter[str] = Counter()

    def captioned(self, photo: Path, result: CaptionResult, *, keywords_only: bool) -> None:
        done = "got keywords and kept their caption" if keywords_only else "captioned"
        self.counts[done if result.captions else "left without a caption"] += 1
        if self._style == "json":
            show_json({"path": str(photo), **result.model_dump()})
            return
        for warning in result.warnings:
            tell(f"{photo}: warning: {warning.message}")
        texts = [caption.text for caption in result.captions]
        keywords = [] if result.keywords is None else [tag_line(result.keywords)]
        if self._style == "captions":
            for line in (*texts, *keywords):
                show(line)
        elif self._style == "paths and captions":
            for text in texts:
                show(photo, text, *keywords)

    def kept(self, photo: Path) -> None:
        self.counts["had a caption already (--overwrite replaces it)"] += 1
        if self._style == "json":
            show_json({"path": str(photo), "kept": True})

    def failed(self, photo: Path, error: GroupTalkError) -> None:
        self.counts["failed"] += 1
        tell(f"{photo}: {error.message}")
        if self._style == "json":
            body = {"code": error.code, "message": error.message, "param": error.param}
            show_json({"path": str(photo), "error": body})

    def summarise(self, found: Found, respected: Collection[Path]) -> None:
        """`respected` are the files that gave a photo its caption, and are no output."""
        if found.foreign:
            tell(f"Passed over what belongs to other programs: {some_of(found.foreign)}.")
        if respected:
            tell(f"Wrote no second caption beside those in {some_of(respected)}.")
        for path in sorted(found.unread):
            tell(f"Passed over {path}, a back-up or a picture in a format that is not read.")
        if passed_over := found.passed_over:
            endings = ", ".join(f"{ending} ({number:,})" for ending, number in passed_over.most_common(8))
            tell(f"Passed over {counted(passed_over.total(), 'file')} without a photo's ending: {endings}.")
        if self.counts.total() > 1 or self._style == "nothing":
            tell(", ".join(f"{number:,} {what}" for what, number in self.counts.most_common()) + ".")


def some_of(paths: Collection[Path]) -> str:
    names = sorted(map(str, paths))
    more = len(names) - _MAX_NAMED
    return ", ".join(names[:_MAX_NAMED]) + (f" and {more:,} more" if more > 0 else "")
