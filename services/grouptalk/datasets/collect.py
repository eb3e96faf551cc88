"""Gathers the rows of all caption files by image, and says why a row is left out."""

import posixpath
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, field

from grouptalk.datasets.dataset import Example, Split
from grouptalk.datasets.files import FileIndex
from grouptalk.datasets.problems import quoted
from grouptalk.datasets.rows import CaptionFile, Row, check_caption_count
from grouptalk.datasets.splits import split_named, split_of_caption_file, split_of_folder
from grouptalk.errors import InvalidDataset
from grouptalk.limits import Limits
from grouptalk.text import is_splittable

# Terminal colours, control characters, and Excel's way of writing a line break.
_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f-\x9f\u200b]|_x000[AD]_")
_INVISIBLE = re.compile("[\xad\ufeff\u2060\ud800-\udfff]")
_ALPHANUMERIC = re.compile(r"[^\W_]")


@dataclass(slots=True)
class Entry:
    """What is known of one image."""

    file: str  # where it was first named
    line: int | None
    captions: list[str] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)  # a caption to the file that first gave it
    split: Split | None = None  # from a column or a list
    implied_split: Split | None = None  # from the name of a file or a folder
    group: str | None = None
    id: str | None = None
    named_with_caption: bool = False


class Collector:
    def __init__(self, files: FileIndex, limits: Limits) -> None:
        self.entries: dict[str, Entry] = {}
        self.layouts: set[str] = set()
        self._files = files
        self._limits = limits
        self._caption_count = 0
        self._last_reference = ("", "")
        self._last_image = ""

    def add(self, file: CaptionFile, row: Row, image: str | None = None) -> None:
        """`image` is the file that the row means, where that is known already."""
        self._caption_count += len(row.captions)
        check_caption_count(self._caption_count, self._limits)
        if row.captions:
            self.layouts.add(file.layout)
        try:
            image = image or self._find(file, row)
            entry = self.entries.get(image) or self._new_entry(file, row, image)
            entry.named_with_caption |= bool(row.captions)
            self._label(entry, row)
        except InvalidDataset as error:
            file.report(error.code, row.line, error.message)
            return
        for caption in row.captions:
            try:
                self._add_caption(entry, caption, file, row)
            except InvalidDataset as error:
                file.report(error.code, row.line, f"The caption of {quoted(row.image)} {error.message}")

    def has_captions(self, file: CaptionFile, row: Row) -> bool:
        with suppress(InvalidDataset, KeyError):
            return bool(self.entries[self._find(file, row)].captions)
        return False

    def examples(self, images: list[str]) -> list[Example]:
        entries = [self.entries[image] for image in images]
        # A lone `test/` folder or `captions_val2017.json` is all that there is to learn from.
        names_differ = len({entry.implied_split for entry in entries}) > 1
        return [
            Example(
                image,
                tuple(entry.captions),
                entry.split or (entry.implied_split if names_differ else None),
                entry.group,
                entry.id,
            )
            for image, entry in zip(images, entries, strict=True)
        ]

    def _find(self, file: CaptionFile, row: Row) -> str:
        if not row.image:
            raise InvalidDataset("The row names no image. Fill in the file's name.", code="missing_image")
        if (file.name, row.image) != self._last_reference:  # an image's rows mostly follow each other
            self._last_image = self._files.find(row.image, file.folder, self._split_of(file))
            self._last_reference = (file.name, row.image)
        return self._last_image

    def _split_of(self, file: CaptionFile) -> Split | None:
        return None if file.layout == "sidecars" else split_of_caption_file(self._files.within(file.name))

    def _new_entry(self, file: CaptionFile, row: Row, image: str) -> Entry:
        implied = self._split_of(file) or split_of_folder(posixpath.dirname(self._files.within(image)))
        entry = self.entries[image] = Entry(file.name, row.line, implied_split=implied)
        return entry

    def _label(self, entry: Entry, row: Row) -> None:
        split = split_named(row.split) if row.split else None
        if row.split and split is None:
            message = f"The split {quoted(row.split)} is unknown. Write train, dev (or val) or test."
            raise InvalidDataset(message, code="unknown_split")
        for kind, old, new in (("split", entry.split, split), ("group", entry.group, row.group)):
            if old and new and old != new:
                message = (
                    f"{quoted(row.image)} is in the {kind} {quoted(old)} already. Give each image one {kind}."
                )
                raise InvalidDataset(message, code=f"conflicting_{kind}")
        entry.split = entry.split or split
        entry.group = entry.group or row.group[:200] or None
        entry.id = entry.id or row.id[:200] or None

    def _add_caption(self, entry: Entry, text: str, file: CaptionFile, row: Row) -> None:
        caption = tidy_caption(text)
        if len(caption) > self._limits.max_caption_chars:
            error = self._limits.exceeded(
                "max_caption_chars", f"has {len(caption):,} characters", "Shorten it"
            )
            raise InvalidDataset(error.message, code="caption_too_long")
        if not _ALPHANUMERIC.search(caption):
            raise InvalidDataset("is empty. Write one, or remove the image.", code="empty_caption")
        if not caption.isascii() and not is_splittable(caption):
            message = (
                "is in a script without spaces between words, which the tokenizer cannot split. Add spaces."
            )
            raise InvalidDataset(message, code="unsupported_script")
        source = entry.sources.get(caption)
        if source is not None and not (row.numbered and source == file.name):
            raise InvalidDataset(
                f"was given in {quoted(source)} already, and counts once.", code="duplicate_caption"
            )
        entry.sources[caption] = file.name
        entry.captions.append(caption)


def tidy_caption(text: str) -> str:
    if not (text.isascii() and text.isprintable()) or "_x000" in text:
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", _CONTROL.sub(" ", text)))
    return " ".join(text.split())
