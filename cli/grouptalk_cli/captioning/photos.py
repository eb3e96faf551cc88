"""From the paths on a command line to the photos that they stand for."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from grouptalk.errors import GroupTalkError, NotFound, UnreadableImage
from grouptalk.images import IMAGE_SUFFIXES
from grouptalk.images.formats import identify

# Thumbnails and bins that systems keep among people's photos.
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "#recycle", "$RECYCLE.BIN"}
_CAPTION_ENDINGS = {".txt", ".caption", ".xmp", ".jsonl", ".csv"}


@dataclass
class Found:
    sets: list[list[Path]] = field(default_factory=list)  # the photos named singly, and each folder's
    failures: dict[Path, GroupTalkError] = field(default_factory=dict)
    passed_over: Counter[str] = field(default_factory=Counter)  # by ending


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

    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises where a parent cannot be entered)
            folders = [photos for photos in _walk(path, found) if photos]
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
    """By its ending; a file without one, as downloaders and chat apps leave them, by its first bytes."""
    if path.suffix:
        return path.suffix.lower() in IMAGE_SUFFIXES
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return bool(identify(file.read(2048)))
    except (OSError, GroupTalkError):
        return False


def _walk(top: Path, found: Found) -> Iterator[list[Path]]:
    def unreadable(error: OSError) -> None:
        found.failures[Path(error.filename)] = UnreadableImage(
            f"The folder cannot be read: {error.strerror}."
        )

    visited = set()
    for folder, subfolders, names in os.walk(top, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:  # a link has led back here
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if name[0] != "." and name not in _SYSTEM_FOLDERS)
        photos = []
        for file in (Path(folder, name) for name in sorted(names) if name[0] != "."):
            if is_photo(file) and (os.path.isfile(file) or not os.path.exists(file)):  # noqa: PTH110, PTH113
                photos.append(file)  # a broken link too, to be reported; but a pipe would block for ever
            elif file.suffix.lower() not in _CAPTION_ENDINGS:
                found.passed_over[file.suffix.lower() or "no ending"] += 1
        yield photos
