"""Decides what each file of a dataset is, and hands it to its reader."""

import posixpath
import re
from collections.abc import Iterator
from itertools import chain, islice

from grouptalk.datasets.charsets import explain_guess
from grouptalk.datasets.collect import Collector
from grouptalk.datasets.columns import UnclearColumns
from grouptalk.datasets.files import (
    JSON_SUFFIXES,
    TABLE_SUFFIXES,
    TEXT_SIDECARS,
    FileIndex,
    has_image_suffix,
    suffix_of,
)
from grouptalk.datasets.json_files import read_json
from grouptalk.datasets.problems import ProblemLog
from grouptalk.datasets.rows import CaptionFile, Row
from grouptalk.datasets.sidecars import owners_of, read_sidecar
from grouptalk.datasets.splits import split_of_file
from grouptalk.datasets.tables import read_table
from grouptalk.datasets.textfile import BrokenFile
from grouptalk.errors import InvalidDataset
from grouptalk.limits import Limits

_REMEDIES = {
    (
        ".xlsx",
        ".xls",
        ".xlsm",
        ".ods",
        ".numbers",
    ): "Spreadsheets are not read. Save the sheet as CSV (UTF-8).",
    (".parquet", ".arrow"): "Parquet and Arrow are not read. Export the images and a metadata.jsonl.",
    (".zip", ".tar", ".tgz", ".7z", ".rar"): "This archive inside the dataset was not opened. Unpack it.",
    (".docx", ".doc", ".rtf", ".odt"): "Documents are not read. Save the captions as plain text or CSV.",
}
# Paperwork, and the parts of the public datasets that hold no captions of their own.
_NO_CAPTIONS = re.compile(
    r"(?:readme|licen[cs]e|copying|citation|changelog)(?:\.\w+)?|.*\.md|dataset_infos?\.json|\d+_stats\.json"
    r"|(?:expert|crowdflower)annotations\.txt|(?:instances|person_keypoints|stuff|panoptic|image_info)_.*\.json",
    re.IGNORECASE,
)
_JSON_START = re.compile(r'\s*(?:\{\s*"|\[\s*\{|[\[{]\s*$)')
_NOT_CAPTIONS = (
    "Its text does not look like captions, and its images have some. If it is, make it a `caption` column."
)
_NO_USE = "It is no image, and pairs no image with a caption."
_ONLY_A_DESCRIPTION = "Its image has a caption in another file, which comes before a description."
_HOW_TO_CAPTION = (
    "Put a photo.txt beside each photo.jpg, or add a CSV file with the columns `image` and `caption`."
)


class LayoutReader:
    """Reads every caption file into the collector, so that a dataset may mix layouts and grow in parts."""

    def __init__(
        self, files: FileIndex, problems: ProblemLog, limits: Limits, caption_column: str | None
    ) -> None:
        self.collector = Collector(files, limits)
        self.unused: dict[str, str] = {}  # a file to the reason
        self._files = files
        self._problems = problems
        self._limits = limits
        self._caption_column = caption_column
        self._unclear: UnclearColumns | None = None
        self._with_sidecar: set[str] = set()
        self._doubtful: dict[str, None] | None = {}  # files to read last; None once their turn has come
        self._owners = {name: owners_of(name, files) for name in files.names if not has_image_suffix(name)}

    def read(self) -> None:
        """Raises InvalidDataset when no file holds captions."""
        # What a file is depends on the others: beside a text sidecar, JSON is only metadata, and among
        # sidecars, a text file without an image has lost it.
        for name in sorted(
            self._owners, key=lambda name: (_kind(name) in JSON_SUFFIXES, not self._owners[name])
        ):
            self._read_guarded(name)
        self.collector.settle_tails()
        doubtful, self._doubtful = self._doubtful or {}, None
        for name in doubtful:
            self._read_guarded(name)
            self.collector.settle_tails()
        if not self._caption_column:
            self.collector.drop_questions(self._problems)
        if not self.collector.layouts:
            raise self._unclear or self._no_captions()

    def _read_guarded(self, name: str) -> None:
        file = CaptionFile(name, self._files, self._problems, self._limits, self._caption_column)
        used = False
        try:
            used = self._read_file(file)
        except BrokenFile as error:
            file.text.fault = error
        except UnclearColumns as error:
            file.report(error.code, None, error.message)
            self._unclear = UnclearColumns(
                f"{file.name!r}: {error.message}", code=error.code, param=error.param
            )
        if fault := file.text.fault:
            file.report(fault.code, fault.line, fault.message)
        if not used and not file.has_problems:
            remedies = (remedy for suffixes, remedy in _REMEDIES.items() if _kind(file.name) in suffixes)
            self.unused[file.name] = next(remedies, file.why_unused or _NO_USE)
        elif (encoding := file.text.guessed_encoding) and not (file.is_doubtful and self._doubtful):
            file.report("guessed_encoding", None, explain_guess("The file", encoding))

    def _read_file(self, file: CaptionFile) -> bool:
        """False if nothing in the file was of use."""
        kind = _kind(file.name)
        if owners := self._owners[file.name]:
            return self._read_sidecar(file, owners)
        if _NO_CAPTIONS.fullmatch(posixpath.basename(file.name)) or self._is_flickr_lemmas(file.name):
            return True
        if kind not in (*JSON_SUFFIXES, *TABLE_SUFFIXES):
            return False
        start = next((text for _, text in file.text.pieces(200) if text.strip()), "")
        if not start:
            raise BrokenFile("The file is empty. Export it again, or remove it.")
        if kind in JSON_SUFFIXES or _JSON_START.match(start):
            return self._add(file, read_json(file))
        if self._add(file, read_table(file)) or self._add(file, self._split_list(file)):
            return True
        if kind in TEXT_SIDECARS and self._with_sidecar:
            file.report("missing_image", None, "No image has this file's name. Add one, or remove the file.")
            return True
        return False

    def _add(self, file: CaptionFile, rows: Iterator[Row], image: str | None = None) -> bool:
        used = False
        for row in rows:
            if not used and file.is_doubtful and row.captions:
                return self._add_doubtful(file, chain([row], rows), image)
            if row.captions or row.split or row.group:
                self.collector.add(file, row, image)
                used = True
        return used

    def _add_doubtful(self, file: CaptionFile, rows: Iterator[Row], image: str | None) -> bool:
        """Credits, notes and a model's results look like captions, but are of images that have some."""
        if self._doubtful is not None:
            self._doubtful[file.name] = None
            return True
        listed = list(islice(rows, self._limits.max_captions + 1))
        if any(self.collector.has_captions(file, row, image) for row in listed if any(row.captions)):
            self.unused[file.name] = _ONLY_A_DESCRIPTION if image else _NOT_CAPTIONS
            return True
        for row in listed:
            self.collector.add(file, row, image)
        return True

    def _read_sidecar(self, file: CaptionFile, images: list[str]) -> bool:
        if _kind(file.name) == ".json" and self._with_sidecar.issuperset(images):
            return True
        used = [image for image in images if self._add(file, read_sidecar(file, image), image)]
        if not file.is_doubtful:
            self._with_sidecar.update(used)
        return bool(used)

    def _split_list(self, file: CaptionFile) -> Iterator[Row]:
        """`train.txt`, with one image a line."""
        split = split_of_file(posixpath.basename(file.name))
        is_list = False
        for number, line in file.text.lines() if split else ():
            name = line.strip()
            is_list = is_list or file.image_likeness(name) > 1
            if name and is_list:
                yield Row(number, name, (), split or "")

    def _is_flickr_lemmas(self, name: str) -> bool:
        return name.endswith(".lemma.txt") and name.replace(".lemma.txt", ".token.txt") in self._files.names

    def _no_captions(self) -> InvalidDataset:
        images = sum(map(has_image_suffix, self._files.names))
        reasons = [f"{problem.file}: {problem.message}" for problem in self._problems.listed[:3]]
        if entry := next(iter(self.collector.entries.values()), None):
            reasons.append(f"{entry.file!r} names images, but has no column of captions.")
        by_use = sorted(
            self.unused.items(), key=lambda item: (item[1] not in _REMEDIES.values(), item[1] == _NO_USE)
        )
        reasons += [f"{name!r}: {reason}" for name, reason in by_use[:3]]
        found = f"{images:,} images, but no captions" if images else "no images and no captions"
        return InvalidDataset(
            " ".join([f"The dataset has {found}.", *reasons, _HOW_TO_CAPTION]), code="no_captions"
        )


def _kind(name: str) -> str:
    return suffix_of(name.lower().removesuffix(".gz"))
