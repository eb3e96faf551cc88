"""Reads a dataset, and checks each of its images."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from grouptalk.datasets.archives import unpack_archive
from grouptalk.datasets.collect import Entry
from grouptalk.datasets.copies import THUMBNAIL_SIZE, find_copies
from grouptalk.datasets.dataset import Dataset
from grouptalk.datasets.files import CAPTION_SUFFIXES, FileIndex, has_image_suffix, list_files, suffix_of
from grouptalk.datasets.layouts import LayoutReader
from grouptalk.datasets.problems import ProblemLog, quoted
from grouptalk.datasets.shards import copy_unpacked, find_shards, unpack_shards_in_place
from grouptalk.datasets.subject_folders import SubjectFolders
from grouptalk.errors import GroupTalkError, InvalidDataset
from grouptalk.images.decode import Photo, decode_image
from grouptalk.limits import Limits
from grouptalk.settings import Settings, cpu_quota

_IMAGES_PER_TASK = 32
_MAX_THREADS = 8


def read_dataset(
    folder: str | os.PathLike[str],
    *,
    caption_column: str | None = None,
    subjects: bool = False,
    limits: Limits | None = None,
    known_problems: ProblemLog | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Dataset:
    """Read a folder in any layout. What cannot be used is left out and listed in `problems`.

    With `subjects`, each folder is a name and holds pictures of it, and no caption is read.
    `known_problems` are listed first, such as those of `unpack_archive`. `on_progress` gets the number
    of images checked and their total. Raises LimitExceeded, or InvalidDataset when there are no captions
    at all or their column is unclear. The result has no examples if every caption had a problem.
    """
    root = Path(folder)
    if not root.is_dir():
        raise InvalidDataset(f"There is no folder {str(root)!r}. Check the path.")
    limits = limits or Limits()
    problems = ProblemLog()
    if known_problems:
        problems.extend(known_problems.listed, known_problems.count)
    files = FileIndex(root, list_files(root, limits, problems))
    if subjects:
        folders = SubjectFolders(files, problems)
        images, copy_of = _check_images(root, folders.entries, limits, problems, on_progress)
        examples = folders.examples(images, copy_of)
        return Dataset(root, "subjects", examples, problems.listed, problems.count, copy_of)
    reader = LayoutReader(files, problems, limits, caption_column)
    reader.read()
    entries = reader.collector.entries
    captioned = {name: entry for name, entry in entries.items() if entry.captions}
    images, copy_of = _check_images(root, captioned, limits, problems, on_progress)
    for name in files.names:
        if name in entries and entries[name].named_with_caption:
            continue
        if has_image_suffix(name):
            problems.add("no_caption", name, None, "The image has no caption. Add one, or remove the image.")
        elif name in reader.unused:
            problems.add("unused_file", name, None, reader.unused[name])
    layout = "+".join(sorted(reader.collector.layouts))
    examples = reader.collector.examples(images, problems)
    return Dataset(root, layout, examples, problems.listed, problems.count, copy_of)


@contextmanager
def open_dataset(
    path: str | os.PathLike[str],
    *,
    caption_column: str | None = None,
    subjects: bool = False,
    limits: Limits | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Iterator[Dataset]:
    """As `read_dataset`, for a folder or an archive. Archives stay unpacked until the block ends."""
    path, limits = Path(path), limits or Limits()
    read = partial(
        read_dataset, caption_column=caption_column, subjects=subjects, limits=limits, on_progress=on_progress
    )
    if not path.exists():
        raise InvalidDataset(f"There is no folder or archive {str(path)!r}. Check the path.")
    shards = find_shards(path, limits) if path.is_dir() else []
    if not (shards or path.is_file()):
        yield read(path)
        return
    if not shards and suffix_of(path.name) in CAPTION_SUFFIXES:
        raise InvalidDataset(
            f"{path.name!r} is a caption file. Give the folder that holds it and the images."
        )
    with TemporaryDirectory(prefix="grouptalk-dataset-") as folder:
        if shards:
            problems = copy_unpacked(path, shards, Path(folder), limits)
        else:
            problems = unpack_archive(path, Path(folder), limits=limits)
            unpack_shards_in_place(Path(folder), path.stat().st_size, limits, problems)
        yield read(folder, known_problems=problems)


def _check_images(
    root: Path,
    entries: dict[str, Entry],
    limits: Limits,
    problems: ProblemLog,
    on_progress: Callable[[int, int], None] | None,
) -> tuple[list[str], dict[str, str]]:
    """The images that decode, and which of them are copies."""
    names = sorted(entries)
    thumbnails = np.empty((len(names), THUMBNAIL_SIZE, THUMBNAIL_SIZE, 3), dtype=np.uint8)
    sound: list[str] = []
    for done, (name, photo) in enumerate(zip(names, _thumbnails(root, names, limits), strict=True), 1):
        entry = entries[name]
        if isinstance(photo, GroupTalkError):
            problems.add(photo.code, entry.file, entry.line, f"{quoted(name)} was left out. {photo.message}")
        else:
            thumbnails[len(sound)] = photo.pixels
            sound.append(name)
            for notice in photo.warnings:
                problems.add(
                    notice.code, entry.file, entry.line, f"{quoted(name)} was kept. {notice.message}"
                )
        if on_progress:
            on_progress(done, len(names))
    return sound, find_copies(sound, thumbnails[: len(sound)])


def _thumbnails(root: Path, names: list[str], limits: Limits) -> Iterator[Photo | GroupTalkError]:
    """Every byte of an image is decoded, but a JPEG at an eighth of its size, which is much cheaper."""

    def decode(name: str) -> Photo | GroupTalkError:
        try:
            return decode_image(root / name, size=THUMBNAIL_SIZE, limits=limits)
        except GroupTalkError as error:
            # A copy, because the traceback would keep the file in memory.
            return GroupTalkError(error.message, code=error.code)

    threads = min(Settings().threads or cpu_quota(), _MAX_THREADS)
    tasks = [names[at : at + _IMAGES_PER_TASK] for at in range(0, len(names), _IMAGES_PER_TASK)]
    with ThreadPoolExecutor(threads) as pool:
        for photos in pool.map(lambda task: [decode(name) for name in task], tasks):
            yield from photos
