"""The captions that the dataset reader finds for the photos, in whichever file they are."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from grouptalk.datasets.captions import tidy_caption
from grouptalk.datasets.files import FileIndex
from grouptalk.datasets.layouts import LayoutReader
from grouptalk.datasets.problems import ProblemLog
from grouptalk.datasets.sidecars import CAPTION_FOLDER
from grouptalk.datasets.splits import split_named
from grouptalk.errors import InvalidDataset
from grouptalk.limits import Limits
from grouptalk_cli.captioning.photos import Found, walk
from grouptalk_cli.files import absolute

_IMAGE_FOLDER = re.compile(r"(?:.*[ _-])?(?:image|img)s?", re.IGNORECASE)
_DATASET_FILES = ("metadata.jsonl", "metadata.csv", "captions", "captions.csv", "captions.txt")


class DatasetCaptions:
    def __init__(self, paths: Sequence[Path]) -> None:
        """`paths` are those of the command line."""
        self.respected: set[Path] = set()  # the files that made `has_other` true
        self._sources: dict[Path, dict[str, Path]] = defaultdict(dict)  # by photo and caption
        self._folders = {absolute(path) for path in paths if os.path.isdir(path)}  # noqa: PTH112
        self._by_root: dict[Path, set[Path]] = defaultdict(set)
        for folder in self._folders | {absolute(path).parent for path in paths if os.path.isfile(path)}:  # noqa: PTH113
            levels = list(_levels(folder))
            self._by_root[levels[-1]].update(levels)

    def holds(self, table: Path) -> bool:
        """False for a table that lies apart from the photos, as a report does."""
        return any(absolute(table).is_relative_to(root) for root in self._by_root)

    def read(self) -> None:
        """Call it before anything is written, so that one output does not shut out the next."""
        for root, levels in self._by_root.items():
            files = {file for folder in levels for file in self._files(folder) if os.path.isfile(file)}  # noqa: PTH113
            index = FileIndex(root, (file.relative_to(root).as_posix() for file in files))
            reader = LayoutReader(index, ProblemLog(), Limits(), None)
            with suppress(InvalidDataset):  # there are no captions
                reader.read()
            for image, entry in reader.collector.entries.items():
                sources = {caption: entry.sources[caption] for caption in entry.captions}
                for caption, file in (sources | entry.unlearnable).items():
                    self._sources[root / image][caption] = root / file

    def has_other(self, photo: Path, own: Sequence[str], *, outside_xmp: bool) -> bool:
        """Whether the photo had a caption that is not among `own`."""
        sources = self._sources.get(absolute(photo), {})
        if outside_xmp:
            sources = {caption: file for caption, file in sources.items() if file.suffix.lower() != ".xmp"}
        # In CSV, a caption that starts like a formula has an apostrophe before it.
        others = sources.keys() - {mark + tidy_caption(text) for text in own for mark in ("", "'")}
        self.respected.update(sources[caption] for caption in others)
        return bool(others)

    def _files(self, folder: Path) -> Iterator[Path]:
        """Of a folder that was not asked for, only its own files and its folders of captions."""
        tops = [folder]
        if folder not in self._folders:
            with suppress(OSError):
                tops = [path for path in folder.iterdir() if not path.name.startswith(".")]
            yield from tops
            tops = [path for path in tops if CAPTION_FOLDER.fullmatch(f"{path.name}/")]
        for top in tops:
            for files in walk(top, Found()):
                yield from files


def _levels(folder: Path) -> Iterator[Path]:
    """The folder, and those above it while it is a part of a dataset, as `images/train` is."""
    yield folder
    for parent in folder.parents:
        is_part = _IMAGE_FOLDER.fullmatch(folder.name) or split_named(folder.name)
        if not is_part and not any(os.path.lexists(parent / name) for name in _DATASET_FILES):
            return
        yield (folder := parent)
