"""Gathers the rows of all caption files by image, and says why a row is left out."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from grouptalk.datasets.captions import checked_caption
from grouptalk.datasets.dataset import Example, Split
from grouptalk.datasets.files import FileIndex, left_behind
from grouptalk.datasets.not_captions import is_question, without_settings
from grouptalk.datasets.problems import ProblemLog, quoted
from grouptalk.datasets.rows import CaptionFile, Row, check_caption_count
from grouptalk.datasets.splits import implied_splits, split_named, split_of_caption_file
from grouptalk.errors import InvalidDataset
from grouptalk.limits import Limits
from grouptalk.options import MAX_WORDS
from grouptalk.text import split_words

_MOSTLY = 0.8
_TAKEN_FOR_A_CATEGORY = (
    "It stands among other names, none of them `train`, so it was taken for a category and will be trained "
    "on. If it is a split, put the others in `train/`."
)


@dataclass(slots=True)
class Entry:
    """What is known of one image."""

    file: str  # where it was first named
    line: int | None
    captions: list[str] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)  # a caption to the file that first gave it
    unlearnable: dict[str, str] = field(default_factory=dict)  # likewise, those that training cannot use
    split: Split | None = None  # from a column or a list
    group: str | None = None
    id: str | None = None
    named_with_caption: bool = False


class Collector:
    def __init__(self, files: FileIndex, limits: Limits) -> None:
        self.entries: dict[str, Entry] = {}
        self.layouts: set[str] = set()
        self._files = files
        self._limits = limits
        self._sidecars: set[str] = set()
        self._caption_count = 0
        self._last_reference = ("", "")
        self._last_image = ""
        # Rows whose path only ends like their image's wait, as another row may fit it better.
        self._by_tail: dict[str, list[tuple[tuple[int, str], CaptionFile, Row]]] = defaultdict(list)

    def add(self, file: CaptionFile, row: Row, image: str | None = None) -> None:
        """`image` is the file that the row means, where that is known already."""
        self._caption_count += len(row.captions)
        check_caption_count(self._caption_count, self._limits)
        if row.captions:
            self.layouts.add(file.layout)
        try:
            image = image or self._find(file, row)
        except InvalidDataset as error:
            file.report(error.code, row.line, error.message)
            return
        if ("/" in row.image or "\\" in row.image) and (fit := left_behind(row.image, image)):
            self._by_tail[image].append((fit, file, row))
        else:
            self._add_row(file, row, image)

    def settle_tails(self) -> None:
        """Of `/x/cats/1.jpg` and `/x/dogs/1.jpg`, at most one is the dataset's `1.jpg`."""
        for image, claims in self._by_tail.items():
            best = max(shared for (shared, _), _, _ in claims)
            folders = {folder for (shared, folder), _, _ in claims if shared == best}
            for (shared, _), file, row in claims:
                if shared == best and len(folders) == 1:
                    self._add_row(file, row, image)
                else:
                    message = (
                        f"{quoted(row.image)} ends like {quoted(image)}, but so does a path in another "
                        "folder. Give its path in the dataset."
                    )
                    file.report("ambiguous_image", row.line, message)
        self._by_tail.clear()

    def drop_questions(self, problems: ProblemLog) -> None:
        """A caption may be a question, but not where nearly all of a file's are, or of the sidecars'."""
        total: Counter[str] = Counter()
        questions = defaultdict(list)
        for image, entry in self.entries.items():
            for caption, file in entry.sources.items():
                origin = "" if file in self._sidecars else file
                total[origin] += 1
                if caption.endswith(("?", "？", "<image>")) and is_question(caption):
                    questions[origin].append((image, caption, file))
        for origin, found in questions.items():
            for image, caption, file in found if len(found) >= max(2, _MOSTLY * total[origin]) else ():
                entry = self.entries[image]
                entry.captions = [other for other in entry.captions if other != caption]
                message = (
                    f"The text of {quoted(image)} is a question, like the others: {quoted(caption)}. "
                    "Write what the picture shows, or pick the captions with --caption-column."
                )
                problems.add("not_a_caption", file, None, message)

    def has_captions(self, file: CaptionFile, row: Row, image: str | None) -> bool:
        with suppress(InvalidDataset, KeyError):
            return bool(self.entries[image or self._find(file, row)].captions)
        return False

    def examples(self, images: list[str], problems: ProblemLog) -> list[Example]:
        entries = [self.entries[image] for image in images]
        within = self._files.within
        folders = [within(image)[: within(image).rfind("/") + 1] for image in images]
        files = ["" if entry.file in self._sidecars else within(entry.file) for entry in entries]
        by_folder, by_file = implied_splits(set(folders)), implied_splits(set(files))
        implied = [by_file[file] or by_folder[folder] for file, folder in zip(files, folders, strict=True)]
        taken_for_categories = {
            next((path for path in paths if split_of_caption_file(path) in ("dev", "test")), "")
            for entry, split, *paths in zip(entries, implied, folders, files, strict=True)
            if not (entry.split or split)
        }
        for path in sorted(taken_for_categories - {""}):
            problems.add("unclear_split", path, None, _TAKEN_FOR_A_CATEGORY)
        # A lone `test/` or `captions_val2017.json` is all that there is to learn from, and a `train/` with
        # nothing held back may be about trains.
        if len(set(implied)) == 1 or not {"dev", "test"} & {*implied, *(entry.split for entry in entries)}:
            implied = [None] * len(entries)
        return [
            Example(image, tuple(entry.captions), entry.split or split, entry.group, entry.id)
            for image, entry, split in zip(images, entries, implied, strict=True)
        ]

    def _add_row(self, file: CaptionFile, row: Row, image: str) -> None:
        if file.layout == "sidecars":
            self._sidecars.add(file.name)
        entry = self.entries.get(image) or self.entries.setdefault(image, Entry(file.name, row.line))
        entry.named_with_caption |= bool(row.captions)
        try:
            self._label(entry, row)
        except InvalidDataset as error:
            file.report(error.code, row.line, error.message)
            return
        for caption in row.captions:
            try:
                self._add_caption(entry, caption, file, row)
            except InvalidDataset as error:
                if error.code in ("caption_too_long", "garbled_caption"):
                    entry.unlearnable[caption[:200]] = file.name
                file.report(error.code, row.line, f"The caption of {quoted(row.image)} {error.message}")

    def _find(self, file: CaptionFile, row: Row) -> str:
        if not row.image:
            raise InvalidDataset("The row names no image. Fill in the file's name.", code="missing_image")
        if (file.name, row.image) != self._last_reference:  # an image's rows mostly follow each other
            self._last_image = self._files.find(row.image, file.folder, self._split_of(file))
            self._last_reference = (file.name, row.image)
        return self._last_image

    def _split_of(self, file: CaptionFile) -> Split | None:
        return None if file.layout == "sidecars" else split_of_caption_file(self._files.within(file.name))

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
        if row.fault:
            raise InvalidDataset(row.fault, code="not_a_caption")
        prompt = without_settings(text)
        caption = checked_caption(prompt or text, self._limits)
        source = entry.sources.get(caption)
        if source is not None and not (row.numbered and source == file.name):
            raise InvalidDataset(
                f"was given in {quoted(source)} already, and counts once.", code="duplicate_caption"
            )
        entry.sources[caption] = file.name
        entry.captions.append(caption)
        if prompt and prompt != text:
            message = f"Only the prompt of {quoted(row.image)} was kept, and not the generator's settings."
            file.report("not_a_caption", row.line, message)
        if len(caption) > MAX_WORDS and (length := len(split_words(caption))) > MAX_WORDS:
            message = (
                f"The caption of {quoted(row.image)} has {length} words and punctuation marks. `accurate` "
                f"learns them all, but an LSTM model, such as `general`, at most {MAX_WORDS}."
            )
            file.report("long_caption", row.line, message)
