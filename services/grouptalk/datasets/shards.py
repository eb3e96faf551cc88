"""Datasets that keep their images in archives, such as a folder of WebDataset's shards."""

import posixpath
import re
import shutil
from pathlib import Path

from grouptalk.datasets.archives import unpack_archives
from grouptalk.datasets.files import has_image_suffix, list_files
from grouptalk.datasets.problems import ProblemLog
from grouptalk.datasets.splits import split_of_file
from grouptalk.limits import Limits

ARCHIVE_SUFFIX = re.compile(r"\.(?:zip|tgz|tar(?:\.(?:gz|bz2|xz))?)$", re.IGNORECASE)


def find_shards(folder: Path, limits: Limits) -> list[str]:
    """The folder's archives, unless it has images outside them: then an archive is a back-up."""
    shards = []
    for name in list_files(folder, limits, ProblemLog()):
        if has_image_suffix(name):
            return []
        if ARCHIVE_SUFFIX.search(name):
            shards.append(name)
    return sorted(shards)


def unpack_shards_in_place(folder: Path, packed_size: int, limits: Limits, problems: ProblemLog) -> None:
    """For a folder of our own, which came as `packed_size` bytes."""
    shards = find_shards(folder, limits)
    _unpack(folder, shards, folder, packed_size, limits, problems)
    for name in shards:
        (folder / name).unlink()


def copy_unpacked(folder: Path, shards: list[str], destination: Path, limits: Limits) -> ProblemLog:
    """For a user's folder, which stays as it is."""
    problems = ProblemLog()
    for name in set(list_files(folder, limits, problems)).difference(shards):
        try:
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / name, destination / name)
        except PermissionError as error:
            problems.add("unreadable_file", name, None, f"Cannot read the file: {error.strerror}.")
    packed_size = sum((folder / name).stat().st_size for name in shards)
    _unpack(folder, shards, destination, packed_size, limits, problems)
    return problems


def _unpack(
    folder: Path, shards: list[str], destination: Path, packed_size: int, limits: Limits, problems: ProblemLog
) -> None:
    skipped = unpack_archives(
        {folder / name: _folder_for(name) for name in shards}, destination, packed_size, limits
    )
    problems.extend(skipped.listed, skipped.count)


def _folder_for(shard: str) -> str:
    """Its own, as shards repeat names, and within that of its split: `train/cc3m-train-0000`."""
    parent, name = posixpath.split(ARCHIVE_SUFFIX.sub("", shard))
    return posixpath.join(parent, split_of_file(name) or "", name)
