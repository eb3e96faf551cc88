"""The files of a dataset, and which of them a caption row means.

Names are only ever looked up in this listing, so no row can make GroupTalk open a file outside the dataset.
"""

import os
import posixpath
import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from grouptalk.datasets.archives import check_entry_count, is_absolute
from grouptalk.datasets.dataset import Split
from grouptalk.datasets.foreign import is_foreign
from grouptalk.datasets.problems import ProblemLog, quoted
from grouptalk.datasets.splits import split_of_folder
from grouptalk.errors import InvalidDataset
from grouptalk.images import IMAGE_SUFFIXES
from grouptalk.images.formats import SOURCE_SUFFIXES
from grouptalk.limits import Limits

TEXT_SIDECARS = (".txt", ".caption", ".captions", ".cap")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv", ".token", *TEXT_SIDECARS)
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
CAPTION_SUFFIXES = frozenset({*TABLE_SUFFIXES, *JSON_SUFFIXES, ".xmp"})

_CLUTTER = re.compile(r"\._.*|~\$.*|thumbs\.db|desktop\.ini", re.IGNORECASE)
_URL = re.compile(r"(?:https?|ftp|s3|gs)://|data:image/|www\.\S+/", re.IGNORECASE)
_FILE_URL = re.compile(r"^file:/+", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"0*(\d+?)(?:\.0)?")
_MAX_NAME_CHARS = 1024
_MAX_NAMESAKES = 16


def suffix_of(name: str) -> str:
    return name[name.rfind(".") :].lower() if "." in name else ""


def has_image_suffix(name: str) -> bool:
    return suffix_of(name) in IMAGE_SUFFIXES


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def _fold(name: str) -> str:
    """macOS stores accents apart from their letters, and neither it nor Windows minds case."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def plain_number(name: str) -> str | None:
    """`1` for `0001`, whose zeros Excel and COCO's ids drop, and for the `1.0` that pandas writes."""
    match = _WHOLE_NUMBER.fullmatch(name[:50])
    return match[1] if match else None


def _as_path(reference: str) -> str:
    return _FILE_URL.sub("/", reference.replace("\\", "/"))


def left_behind(reference: str, image: str) -> tuple[int, str] | None:
    """For a path that only ends like `image`: how many of its folders match, and all of its folders."""
    folder = _fold(posixpath.dirname(posixpath.normpath(_as_path(reference))))
    theirs = [name for name in folder.split("/") if name not in ("", "..")]
    ours = _fold(image).split("/")[:-1]
    shared = len(list(takewhile(bool, map(str.__eq__, reversed(theirs), reversed(ours)))))
    return (shared, folder) if shared < len(theirs) else None


def _exports(namesakes: list[str]) -> list[str]:
    """`a.jpg`, of `a.jpg` and `a.nef`."""
    exported = {name.rpartition(".")[0] for name in namesakes if suffix_of(name) not in SOURCE_SUFFIXES}
    return [
        name
        for name in namesakes
        if suffix_of(name) not in SOURCE_SUFFIXES or name.rpartition(".")[0] not in exported
    ]


class FileIndex:
    def __init__(self, root: Path, names: Iterable[str]) -> None:
        self.root = root
        self.names = sorted(names)
        common = posixpath.commonpath([posixpath.dirname(name) for name in self.names]) if self.names else ""
        self._enclosing = f"{common}/" if common else ""
        self._exact = {name: name for name in self.names}
        # Each image under its folded path, with and without its suffix, and under every tail of those.
        self._by_path: dict[str, list[str]] = defaultdict(list)
        self._by_tail: dict[str, list[str]] = defaultdict(list)
        self._by_number: dict[str | None, list[str]] = defaultdict(list)
        self._image_folders: set[str] = set()
        for name in filter(has_image_suffix, self.names):
            folded = _fold(self.within(name))
            self._image_folders.update(folded[: slash.end()] for slash in re.finditer("/", folded))
            number = plain_number(posixpath.basename(folded).rpartition(".")[0])
            if number and len(self._by_number[number]) <= _MAX_NAMESAKES:
                self._by_number[number].append(name)
            for key in (folded, folded.rpartition(".")[0]):
                self._by_path[key].append(name)
                while key := key.partition("/")[2]:
                    if len(self._by_tail[key]) <= _MAX_NAMESAKES:
                        self._by_tail[key].append(name)

    def within(self, name: str) -> str:
        """The name without the folders that enclose the whole dataset."""
        return name.removeprefix(self._enclosing)

    def images_at(self, name: str) -> list[str]:
        """The images with this path, in any case, with or without their suffix."""
        matches = self._by_path.get(_fold(self.within(name)), [])
        return _exports([match for match in matches if name in (match, match.rpartition(".")[0])] or matches)

    def images_from(self, start: str) -> list[str]:
        """Images whose path begins with `start`: enough to tell one from several."""
        first = bisect_left(self.names, start)
        following = self.names[first : first + _MAX_NAMESAKES]
        return [name for name in following if name.startswith(start) and has_image_suffix(name)]

    def knows(self, reference: str, folder: str) -> bool:
        return not is_url(reference) and bool(self._matches(_as_path(reference), folder))

    def find(self, reference: str, folder: str, split: Split | None) -> str:
        """What a caption file in `folder`, for `split`, means by `reference`. Raises InvalidDataset."""
        path = _as_path(reference)
        if is_url(path):
            message = (
                f"{quoted(reference)} is a URL, and GroupTalk fetches none. Download it and name the file."
            )
            raise InvalidDataset(message, code="image_url")
        climbs_out = ".." in path and _joined(folder, path).startswith("../")
        matches = _exports(
            self._matches(path, folder) or (self._matches(unquote(path), folder) if "%" in path else [])
        )
        if climbs_out or (is_absolute(path) and not matches):
            message = (
                f"{quoted(reference)} is outside the dataset. Put the image inside, and use a relative path."
            )
            raise InvalidDataset(message, code="outside_dataset")
        if not matches:
            message = f"The image {quoted(reference)} is not in the dataset. Add it, or correct the name."
            raise InvalidDataset(message, code="missing_image")
        if split and 1 < len(matches) <= _MAX_NAMESAKES:
            matches = [
                name for name in matches if split_of_folder(posixpath.dirname(name)) == split
            ] or matches
        if len(matches) > 1:
            message = (
                f"{quoted(reference)} could be {quoted(matches[0])} or {quoted(matches[1])}. Give its path."
            )
            raise InvalidDataset(message, code="ambiguous_image")
        return matches[0]

    def _matches(self, path: str, folder: str) -> list[str]:
        if not path or len(path) > _MAX_NAME_CHARS:
            return []
        if is_absolute(path):
            return self._by_longest_tail(posixpath.normpath(path), folder)
        for start, rest in ((folder, path), (folder, f"images/{path}"), (self._enclosing, path)):
            candidate = _joined(start, rest)
            if candidate in self._exact:
                return [self._exact[candidate]]
            if matches := self.images_at(candidate):
                return matches
        tail = _fold(posixpath.normpath(path))
        if matches := self._by_tail.get(tail) or self._by_number.get(plain_number(tail), []):
            if len(matches) > _MAX_NAMESAKES:
                return matches
            nearby = [name for name in matches if name.startswith(f"{folder}/")]
            # When `train/metadata.csv` has lost its `1.jpg`, `test/1.jpg` is another photo.
            is_local = "/" not in tail and _fold(self.within(f"{folder}/")) in self._image_folders
            return nearby if nearby or is_local else matches
        # The row may start with folders that were left behind when the dataset was packed.
        while "/" in tail:
            first, _, tail = tail.partition("/")
            if first == ".." or f"{first}/" in self._image_folders:
                break
            if matches := self._by_path.get(tail, []):
                return matches
        return []

    def _by_longest_tail(self, path: str, folder: str) -> list[str]:
        """For a path that was absolute on the exporter's machine."""
        tail = _fold(path)
        while "/" in tail:
            parent, _, tail = tail.partition("/")
            if "/" not in tail and f"{parent}/" in self._image_folders:
                break  # `cats/` is here and lacks it, so `dogs/` has only a namesake
            matches = self._by_path.get(tail, []) + self._by_tail.get(tail, [])
            if matches:
                return self.images_at(_joined(folder, tail)) or matches
        return []


def _joined(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def list_files(root: Path, limits: Limits, problems: ProblemLog) -> Iterator[str]:
    real_root = root.resolve()
    folders = [""]
    count = 0
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(root / folder) as entries:
                for entry in entries:
                    count += 1
                    check_entry_count(count, limits)
                    name = folder + entry.name
                    is_hidden = entry.name[0] == "." and not has_image_suffix(name)
                    if is_hidden or _CLUTTER.fullmatch(entry.name) or is_foreign(entry):
                        continue
                    if entry.is_symlink() and not Path(os.path.realpath(entry)).is_relative_to(real_root):
                        message = "A link that leaves the dataset is not followed. Copy the file itself in."
                        problems.add("outside_dataset", name, None, message)
                    elif entry.is_dir(follow_symlinks=False):
                        folders.append(f"{name}/")
                    elif entry.is_file(follow_symlinks=False) or os.path.isfile(entry):  # noqa: PTH113
                        yield name
                    else:
                        problems.add(
                            "unused_file", name, None, "Only plain files, and links to them, are read."
                        )
        except OSError as error:
            problems.add("unreadable_file", folder or ".", None, f"Cannot list the folder: {error.strerror}.")


def plain_path(written: str) -> str:
    """macOS stores accents apart from their letters, and Windows writes backslashes."""
    return unicodedata.normalize("NFC", written.strip().replace("\\", "/"))
