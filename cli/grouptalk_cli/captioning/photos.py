"""From the paths on a command line to the photos that they stand for."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from grouptalk.datasets.files import CAPTION_SUFFIXES
from grouptalk.datasets.foreign import is_foreign
from grouptalk.errors import GroupTalkError, NotFound, UnreadableImage
from grouptalk.images import IMAGE_SUFFIXES
from grouptalk.images.formats import HEAD_BYTES, UNREAD_PICTURES, is_read, kind_of

# Back-ups, unfinished downloads and a video's thumbnail.
_COPY_ENDINGS = ("_original", "~", ".bak", ".orig", ".tmp", ".part", ".crdownload", ".thm")


@dataclass
class Found:
    sets: list[list[Path]] = field(default_factory=list)  # the photos named singly, and each folder's
    failures: dict[Path, GroupTalkError] = field(default_factory=dict)
    passed_over: Counter[str] = field(default_factory=Counter)  # by ending
    unread: set[Path] = field(default_factory=set)  # pictures that are copies, or in an unread format
    foreign: set[Path] = field(default_factory=set)  # other programs' folders and pictures


def find_photos(paths: Sequence[Path]) -> Found:
    """Each photo once, in a fixed order. A file that is named outright is tried whatever its ending."""
    found = Found()
    named: list[Path] = []
    seen: set[tuple[str, str]] = set()

    def unseen(photos: list[Path]) -> Iterator[Path]:
        for photo in photos:
            if (identity := (os.path.realpath(photo.parent), photo.name)) not in seen:
                seen.add(identity)
                yield photo

    # A pattern such as `nas/*` or `**/*.jpg` names them unasked. What all paths share was meant.
    meant = len(os.path.commonprefix([path.parts for path in paths]))  # noqa: RUF071
    for path in paths:
        below = (Path(*path.parts[: depth + 1]) for depth in range(meant, len(path.parts)))
        if foreign := next(filter(is_foreign, below), None):
            found.foreign.add(foreign)
        elif os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises where a parent cannot be entered)
            folders = [photos for photos in _photos_by_folder(path, found) if photos]
            found.sets += filter(None, [list(unseen(photos)) for photos in folders])
            if not folders:
                found.failures.setdefault(path, NotFound("There are no photos in this folder or below it."))
        elif os.path.lexists(path):
            if not named:
                found.sets.append(named)
            named += unseen([path])
        else:
            found.failures[path] = NotFound("There is no such file or folder.")
    return found


def is_photo(path: Path) -> bool:
    """By its ending, or else by its first bytes: downloaders and chat apps leave any ending, or none."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return True
    return not path.suffix.lower().endswith(_COPY_ENDINGS) and is_read(_kind(path))


def _kind(path: Path) -> str | None:
    try:
        if path.suffix.lower() in CAPTION_SUFFIXES or not path.is_file():
            return None
        with path.open("rb") as file:
            return kind_of(file.read(HEAD_BYTES))
    except OSError:
        return None


def walk(top: Path, found: Found) -> Iterator[list[Path]]:
    """Each folder's files, without what is hidden or another program's."""

    def unreadable(error: OSError) -> None:
        found.failures[Path(error.filename)] = UnreadableImage(
            f"The folder cannot be read: {error.strerror}."
        )

    def own(folder: str, names: list[str]) -> Iterator[Path]:
        for path in (Path(folder, name) for name in sorted(names) if name[0] != "."):
            if is_foreign(path):
                found.foreign.add(path)
            else:
                yield path

    visited = set()
    for folder, subfolders, names in os.walk(top, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:  # a link has led back here
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = [path.name for path in own(folder, subfolders)]
        yield list(own(folder, names))


def _photos_by_folder(top: Path, found: Found) -> Iterator[list[Path]]:
    for files in walk(top, found):
        photos = []
        for file in files:
            if is_photo(file) and (os.path.isfile(file) or not os.path.exists(file)):  # noqa: PTH110, PTH113
                photos.append(file)  # a broken link too, to be reported; but a pipe would block for ever
            elif is_read(kind := _kind(file)) or kind in UNREAD_PICTURES:
                found.unread.add(file)
            elif file.suffix.lower() not in CAPTION_SUFFIXES:
                found.passed_over[file.suffix.lower() or "no ending"] += 1
        yield photos
