"""`metadata.jsonl` and `metadata.csv`, placed where Hugging Face's `datasets` reads them.

It takes folders with names such as `train` for splits, or failing those, files with such names. Then it
reads nothing else, not even the metadata above or beside them (`data_files.py` in its source).
"""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from grouptalk.errors import InvalidOptions
from grouptalk.results import CaptionResult
from grouptalk_cli.captioning.tables import Table
from grouptalk_cli.files import absolute, read_if_present
from grouptalk_cli.terminal import tell

_SPLIT = r"(?:^|[-._ 0-9])(?:train|training|validation|valid|dev|val|test|testing|eval|evaluation)"
_SPLIT_FOLDER = re.compile(_SPLIT + r"(?:$|[-._ 0-9])")
_SPLIT_FILE = re.compile(_SPLIT + r"[-._ 0-9]")


class ImageFolderTables:
    """A table in each split's folder, and the one at `path` for the other photos."""

    joins_dataset = True

    def __init__(self, path: Path, photos: Sequence[Path], open_table: Callable[..., Table]) -> None:
        self._root = absolute(path.parent)
        self._top = open_table(path, joins_dataset=True)
        self._splits: dict[Path, Table] = {}
        if b"data_files" in read_if_present(self._root / "README.md"):  # a dataset card names the files
            return
        inside = [photo for photo in photos if absolute(photo).is_relative_to(self._root)]
        split_of = {photo: folder for photo in inside if (folder := self._split_folder(photo))}
        if not split_of:
            self._check_names(path, inside)
            return
        if hidden := next(filter(self._top.lists_caption, split_of), None):
            folder = split_of[hidden].relative_to(self._root)
            raise InvalidOptions(
                f"`datasets` takes {folder} for a split, and ignores the {path.name} above it. "
                f"Move its rows into {folder / path.name}, or give the file another name."
            )
        self._splits = {
            folder: open_table(folder / path.name, joins_dataset=True, is_split=True)
            for folder in sorted(set(split_of.values()))
        }
        names = ", ".join(str(folder.relative_to(self._root)) for folder in self._splits)
        tell(f"`datasets` reads only the splits' folders, so each has its own {path.name}: {names}.")

    def save(self) -> None:
        with ExitStack() as stack:  # one that fails must not cost the others their rows
            for table in (self._top, *self._splits.values()):
                stack.callback(table.save)

    def has_caption(self, photo: Path) -> bool:
        return self._table(photo).has_caption(photo)

    def write(self, photo: Path, result: CaptionResult) -> None:
        self._table(photo).write(photo, result)

    def _table(self, photo: Path) -> Table:
        return self._splits.get(self._split_folder(photo) or self._root, self._top)

    def _split_folder(self, photo: Path) -> Path | None:
        below = (folder for folder in reversed(absolute(photo).parents) if self._root in folder.parents)
        return next((folder for folder in below if _SPLIT_FOLDER.search(folder.name)), None)

    def _check_names(self, path: Path, photos: Sequence[Path]) -> None:
        if _SPLIT_FOLDER.search(self._root.name):  # loaded from the folder above, where its name decides
            return
        files = sorted(file for folder in {photo.parent for photo in photos} for file in folder.glob("[!.]*"))
        if misread := next(
            (file for file in files if _SPLIT_FILE.search(file.name) and file.is_file()), None
        ):
            raise InvalidOptions(
                f"By its name, `datasets` would take {misread} for a split, and ignore {path.name}. "
                "Rename such files, move the photos into a folder called train, or choose another --output."
            )
