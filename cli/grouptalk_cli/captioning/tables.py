"""Captions in one file, a row per photo. The file may hold other rows and columns, which all stay."""

import os
import time
from contextlib import suppress
from pathlib import Path

from grouptalk.datasets.files import FileIndex, plain_path
from grouptalk.datasets.problems import ProblemLog
from grouptalk.datasets.rows import CaptionFile
from grouptalk.datasets.textfile import MAX_JSON_CHARS, BrokenFile, TextFile
from grouptalk.errors import GroupTalkError, InvalidInput, InvalidOptions
from grouptalk.limits import Limits
from grouptalk.results import CaptionResult
from grouptalk_cli.captioning.rows import CsvRows, JsonRows, Lines
from grouptalk_cli.files import replacing

_SECONDS_BETWEEN_SAVES = 2
_SHARE_OF_TIME_FOR_SAVES = 0.02


class Table:
    """Each save reads the file again and replaces it whole, so a reader never meets half a row, and what
    someone typed into it meanwhile is kept. Rows not yet saved at a kill come back from the journal."""

    def __init__(
        self, path: Path, *, several: bool, overwrite: bool, joins_dataset: bool, is_split: bool = False
    ) -> None:
        if path.suffix.lower() not in (".csv", ".jsonl"):
            raise InvalidOptions(f"--output takes a .csv or .jsonl file, not {path.name!r}.")
        if not path.parent.is_dir():
            raise InvalidOptions(f"--output: there is no folder {path.parent}.")
        self.joins_dataset = joins_dataset
        self._path = path
        self._is_split = is_split
        self._several = several
        self._overwrite = overwrite
        self._folders = [os.path.abspath(path.parent), os.path.realpath(path.parent)]  # noqa: PTH100
        self._unsaved: dict[str, CaptionResult] = {}
        self._next_save = time.monotonic() + _SECONDS_BETWEEN_SAVES
        self._captioned = {self._key(name) for name, captioned in self._read().photos() if captioned}

    def has_caption(self, photo: Path) -> bool:
        """Raises InvalidInput for a photo that this table cannot name."""
        name = self._name(photo)
        if any("\ud800" <= character <= "\udfff" for character in name):
            raise InvalidInput(
                f"This name is not UTF-8, so {self._path.name} cannot hold it. Rename the file."
            )
        if self._path.stem == "metadata" and Path(name).is_absolute():
            raise InvalidInput(f"{self._path.name} can list only photos in its own folder or below it.")
        return self.lists_caption(photo)

    def lists_caption(self, photo: Path) -> bool:
        return plain_path(self._name(photo)) in self._captioned

    def write(self, photo: Path, result: CaptionResult) -> None:
        self._unsaved[self._name(photo)] = result
        if (started := time.monotonic()) >= self._next_save:
            # A failure is not this photo's. It may pass, as when Excel holds the file; the last save tells.
            with suppress(GroupTalkError, OSError):
                self.save()
            cost = time.monotonic() - started
            self._next_save = started + max(_SECONDS_BETWEEN_SAVES, cost / _SHARE_OF_TIME_FOR_SAVES)

    def save(self) -> None:
        if not self._unsaved:
            return
        rows = self._read()
        row_of: dict[str, int] = {}
        captioned = set()
        for row, (name, has_caption) in enumerate(rows.photos()):
            row_of.setdefault(key := self._key(name), row)
            if has_caption:
                captioned.add(key)
        for name, result in self._unsaved.items():
            if self._overwrite or plain_path(name) not in captioned:
                rows.put(row_of.get(plain_path(name)), name, result)
        with replacing(self._path.resolve()) as file:
            file.write(rows.encode())
        self._unsaved.clear()

    def _read(self) -> CsvRows | JsonRows:
        try:
            file = CaptionFile(
                self._path.name, FileIndex(self._path.parent, []), ProblemLog(), Limits(), None
            )
            lines = _read_lines(file.text) if self._path.exists() else []
            if self._path.suffix.lower() == ".csv":
                # `datasets` wants the same types in every split, and gives an empty column another.
                return CsvRows(lines, file, captions_only=self._is_split)
            return JsonRows(lines, file, several=self._several, for_datasets=self._path.stem == "metadata")
        except BrokenFile as error:
            where = f"{self._path}, line {error.line}" if error.line else self._path
            raise InvalidInput(f"{where}: {error.message} Mend it, or choose another --output.") from error

    def _name(self, photo: Path) -> str:
        """The path from the table's folder; the absolute one for a photo that lies elsewhere."""
        for follow_links, folder in enumerate(self._folders):
            parent = os.path.realpath(photo.parent) if follow_links else os.path.abspath(photo.parent)  # noqa: PTH100
            path = Path(parent, photo.name)
            if path.is_relative_to(folder):
                return path.relative_to(folder).as_posix()
        return path.as_posix()

    def _key(self, written: str) -> str:
        return plain_path(
            self._name(self._path.parent / written.strip().replace("\\", "/").replace("\0", ""))
        )


def _read_lines(file: TextFile) -> Lines:
    lines = list(file.lines(MAX_JSON_CHARS))
    if file.fault:
        raise file.fault
    if file.guessed_encoding:  # writing back a wrong guess would garble the rows for good
        raise BrokenFile('The file is not UTF-8, which Excel saves as "CSV UTF-8".')
    return lines
