"""Turns what was uploaded, or a folder on the server, into the files of a dataset's part."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from grouptalk.datasets.archives import check_entry_count, check_unpacked_size, is_absolute, unpack_archive
from grouptalk.datasets.files import CAPTION_SUFFIXES
from grouptalk.datasets.problems import ProblemLog, quoted
from grouptalk.datasets.shards import unpack_shards_in_place
from grouptalk.errors import InvalidOptions, UnsupportedFormat
from grouptalk.images import IMAGE_SUFFIXES
from grouptalk.limits import Limits

_LOOSE_SUFFIXES = CAPTION_SUFFIXES | IMAGE_SUFFIXES


class SavedFile(NamedTuple):
    path: Path
    name: str = ""  # as the client gave it, and not to be trusted; empty for a raw body


def unpack_files(files: Sequence[SavedFile], target: Path, limits: Limits, *, loose: bool) -> ProblemLog:
    """With `loose`, a picture or a caption file may come as it is, and is stored under its file name."""
    problems, packed_size = ProblemLog(), sum(file.path.stat().st_size for file in files)
    names: set[str] = set()
    for file in files:
        try:
            skipped = unpack_archive(file.path, target, limits=limits)
            problems.extend(skipped.listed, skipped.count)
        except UnsupportedFormat:
            if not loose or PurePosixPath(file.name).suffix.lower() not in _LOOSE_SUFFIXES:
                raise
            if file.name in names:  # as curl sends a/1.jpg and b/1.jpg
                raise InvalidOptions(
                    f"Two files are called {quoted(file.name)}. Give each its path as its file name.",
                    param="file",
                ) from None
            names.add(file.name)
            _store_loose(file, target)
    unpack_shards_in_place(target, packed_size, limits, problems)
    return problems


def _store_loose(file: SavedFile, target: Path) -> None:
    name = file.name.replace("\\", "/")
    refusal = InvalidOptions(
        f"{quoted(name)} cannot be a file's path in a dataset. Give one such as images/a.jpg.", param="file"
    )
    if is_absolute(name) or ".." in name.split("/") or name.count("/") > 32:
        raise refusal
    try:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        file.path.replace(target / name)
    except (OSError, ValueError) as error:
        raise refusal from error


def copy_folder(name: str, import_dir: Path | None, home: Path, target: Path, limits: Limits) -> ProblemLog:
    """A copy, so that later changes to the folder reach no job. Links are not followed."""
    source = _locate(name, import_dir)
    if source.is_file():
        problems = unpack_archive(source, target, limits=limits)
        unpack_shards_in_place(target, source.stat().st_size, limits, problems)
        return problems
    problems, entries, size = ProblemLog(), 0, 0
    pending, home = [source], home.resolve()
    while pending:
        path = pending.pop()
        relative = path.relative_to(source)
        entries += 1
        check_entry_count(entries - 1, limits)
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            problems.add("outside_dataset", str(relative), None, "Left out: it is a link or a device.")
        elif not os.access(path, os.R_OK | (os.X_OK if path.is_dir() else 0)):
            problems.add("bad_entry", str(relative), None, "Left out: the server's user may not read it.")
        elif path.is_file():
            size += path.stat().st_size
            check_unpacked_size(size, size, limits)
            shutil.copyfile(path, target / relative)
        elif path != home:  # a data folder that lies inside would be copied into itself without end
            (target / relative).mkdir(exist_ok=True)
            pending += path.iterdir()
    unpack_shards_in_place(target, size, limits, problems)
    return problems


def _locate(name: str, import_dir: Path | None) -> Path:
    if import_dir is None:
        raise InvalidOptions(
            "This server imports no folders. Set GROUPTALK_IMPORT_DIR, or upload an archive.",
            code="import_disabled",
            param="folder",
        )
    try:
        source = (import_dir / name).resolve(strict=True)
        if source.is_relative_to(import_dir.resolve()):
            return source
    except (OSError, ValueError, RuntimeError):
        pass
    # One answer for a path that is missing and one that is outside, so that neither tells of the other.
    raise InvalidOptions(
        f"There is no folder {quoted(name)} below GROUPTALK_IMPORT_DIR. Give its path from there.",
        code="folder_not_found",
        param="folder",
    )
